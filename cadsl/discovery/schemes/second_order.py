"""Second-order updates, Fredkin's way to make any rule reversible."""

import numpy as np

from cadsl.discovery.data.scheme import UpdateScheme
from cadsl.model.expr import PREVIOUS
from cadsl.model.states import States


class SecondOrder(UpdateScheme):
    """The new state is the rule's outcome less the previous state, modulo the number of states."""

    name = "second_order"
    operand = PREVIOUS

    def is_possible(self, states: States, dims: int, steps: int) -> bool:
        return steps > 1

    def find_outcomes(self, new: np.ndarray, operand: np.ndarray, states: int) -> np.ndarray:
        return ((new.astype(np.uint16) + operand) % states).astype(np.uint8)
