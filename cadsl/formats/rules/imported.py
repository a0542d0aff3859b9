"""What reading someone else's rule notation gives."""

from dataclasses import dataclass
from pathlib import Path

from cadsl.model import limits
from cadsl.model.automaton import Automaton, CaseAllocation, Update
from cadsl.model.core.relabel import relabel
from cadsl.model.errors import CadslError
from cadsl.model.expr import Coordinate, apply
from cadsl.model.grid import Grid
from cadsl.model.neighborhood import Neighborhood
from cadsl.model.rule import Rule
from cadsl.model.states import States

_IS_EVEN = apply("==", apply("%", apply("+", Coordinate("x"), Coordinate("y")), 2), 0)
_BY_PARITY = CaseAllocation(((0, _IS_EVEN), (1, None)))


@dataclass(frozen=True)
class ImportedRule:
    """A rule over the states 0, 1, 2, …, with what its notation says of the world around it.

    `grid` comes from a topology suffix such as `:T30,20`, and `path` is the file that was read.
    On a triangular grid, the cells where x + y is odd follow `odd_rule`. A rule from another spec
    is over that spec's own states, and brings its `update` and the `side_files` that were read.
    """

    rule: Rule
    states: States
    dims: int
    neighborhood: Neighborhood
    grid: Grid | None = None
    path: Path | None = None
    odd_rule: Rule | None = None
    update: Update | None = None
    side_files: tuple[Path, ...] = ()

    @property
    def files(self) -> tuple[Path, ...]:
        """All that were read for this rule."""
        return (self.path, *self.side_files) if self.path else ()

    def build_automaton(self, grid: Grid, states: States | None = None) -> Automaton:
        """The automaton of this rule alone, over its own states or as many others."""
        states = states or self.states
        rules = tuple(self._relabel(rule, states) for rule in (self.rule, self.odd_rule) if rule)
        allocation = _BY_PARITY if self.odd_rule else None
        return Automaton(states, grid, rules, allocation, neighborhoods=(("", self.neighborhood),))

    def fit_to(self, states: States, dims: int) -> Rule:
        """The rule for an automaton that has its own states and grid."""
        if self.odd_rule:
            raise CadslError(
                "a triangular rule is two rules and an allocation; "
                "`cadsl compile --rule RULE --emit ca` writes them as a spec"
            )
        if len(states) != len(self.states):
            raise CadslError(
                f"this rule has {len(self.states)} states, but the automaton has {len(states)}"
            )
        if dims != self.dims:
            raise CadslError(f"this rule is {self.dims}-D, but the grid is {dims}-D")
        return self._relabel(self.rule, states)

    def _relabel(self, rule: Rule, states: States) -> Rule:
        if self.update and states.labels == self.states.labels:
            return rule
        if self.update and (
            rule.layered_feature or not self.states.are_indices or self.states.outside is not None
        ):
            raise CadslError(f"this rule needs the states of its spec: {self.states.describe()}")
        return relabel(rule, states)


def check_state_count(k: int) -> int:
    """`k`, if a rule can have so many states."""
    limits.STATES.check(k)
    if k < 2:
        raise CadslError(f"a rule needs at least 2 states, not {k}")
    return k
