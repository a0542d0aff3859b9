"""Rules with memory: synchronous updates that also read the cell's previous state."""

from cadsl.discovery.data.scheme import UpdateScheme
from cadsl.model.expr import PREVIOUS
from cadsl.model.states import States


class Memory(UpdateScheme):
    """The previous state is one more cell of the window, so the spec needs no `update` line."""

    context = (PREVIOUS,)

    def is_possible(self, states: States, dims: int, steps: int) -> bool:
        return steps > 1
