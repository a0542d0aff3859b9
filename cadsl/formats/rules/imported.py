"""What reading someone else's rule notation gives."""

from dataclasses import dataclass
from pathlib import Path

from cadsl.model import limits
from cadsl.model.errors import CadslError
from cadsl.model.grid import Grid
from cadsl.model.neighborhood import Neighborhood
from cadsl.model.relabel import relabel
from cadsl.model.rule import Rule
from cadsl.model.states import States


@dataclass(frozen=True)
class ImportedRule:
    """A rule over the states 0, 1, 2, …, with what its notation says of the world around it.

    `grid` comes from a topology suffix such as `:T30,20`, and `path` is the file that was read.
    """

    rule: Rule
    states: States
    dims: int
    neighborhood: Neighborhood
    grid: Grid | None = None
    path: Path | None = None

    def fitted(self, states: States, dims: int) -> Rule:
        """The rule for an automaton that has its own states and grid."""
        if len(states) != len(self.states):
            raise CadslError(
                f"this rule has {len(self.states)} states, but the automaton has {len(states)}"
            )
        if dims != self.dims:
            raise CadslError(f"this rule is {self.dims}-D, but the grid is {dims}-D")
        return relabel(self.rule, states)


def check_state_count(k: int) -> int:
    """`k`, if a rule can have so many states."""
    limits.STATES.check(k)
    if k < 2:
        raise CadslError(f"a rule needs at least 2 states, not {k}")
    return k
