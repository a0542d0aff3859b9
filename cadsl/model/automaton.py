"""The automaton: everything that says how one frame leads to the next."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from cadsl.model.arrays import FrozenArray
from cadsl.model.errors import CadslError, Location
from cadsl.model.expr import Expr
from cadsl.model.grid import Grid
from cadsl.model.layer import Layer
from cadsl.model.neighborhood import Neighborhood
from cadsl.model.rule import Rule
from cadsl.model.states import States


@dataclass(frozen=True)
class RandomAllocation:
    """Each cell draws one of `rules`, which index the automaton's rules, from the seed."""

    rules: tuple[int, ...]
    per_sample: bool = False
    per_step: bool = False
    location: Location | None = field(default=None, compare=False)


@dataclass(frozen=True)
class MapAllocation:
    """Rule indices as `[t, s, z, y, x]`. Time cycles, and one sample may stand for all."""

    cells: FrozenArray
    location: Location | None = field(default=None, compare=False)


@dataclass(frozen=True)
class CaseAllocation:
    """Pairs of a rule index and a guard on coordinates. The first that holds decides."""

    cases: tuple[tuple[int, Expr | None], ...]
    location: Location | None = field(default=None, compare=False)


Allocation = RandomAllocation | MapAllocation | CaseAllocation

Scheme = Literal[
    "synchronous", "async", "checkerboard", "margolus", "second_order", "sequential", "random_order"
]
SWEEPS = ("sequential", "random_order")
"""The schemes that update cells in place, one after another."""


@dataclass(frozen=True)
class Update:
    """Which cells a step updates, and from what.

    - `async`: each cell, with the constant probability `rate`.
    - `checkerboard`: the cells where x + y + z + t is even.
    - `margolus`: blocks two cells wide, which start at even coordinates when t is even and at odd
      ones when it is odd.
    - `second_order`: all cells; the new index is the rule's less the previous frame's, modulo the
      number of states.
    - `sequential`, `random_order`: every cell once, in place, in reading order or shuffled.
    """

    scheme: Scheme = "synchronous"
    rate: Expr | None = None


Manner = Literal["once", "at random", "until stable"]
"""How a phase applies its rule: to all cells, to one that it matches, or until nothing changes."""

ALLOCATED = -1
"""In `Automaton.phases`: whichever rule the allocation gives each cell."""


@dataclass(frozen=True)
class Automaton:
    """States, a grid and rules.

    A step applies `phases`, which index `rules`, one after another. With no phases it applies the
    allocated rules or, with no allocation either, the only rule. `neighborhoods` gives names for
    the printer, the empty name marking the one that `count` and `sum` use by default.
    `manners` has an entry for each phase, or none if all are `once`.
    """

    states: States
    grid: Grid
    rules: tuple[Rule, ...]
    allocation: Allocation | None = None
    update: Update = field(default_factory=Update)
    phases: tuple[int, ...] = ()
    neighborhoods: tuple[tuple[str, Neighborhood], ...] = ()
    layers: tuple[Layer, ...] = ()
    manners: tuple[Manner, ...] = ()

    @cached_property
    def layered_feature(self) -> str | None:
        """What needs a layered program, in words; None if one plane of states is all there is."""
        if self.layers:
            return "layers"
        if self.manners:
            return "steps `at random` or `until stable`"
        if len({rule.is_block for rule in self.rules if rule.clauses}) > 1:
            return "block and cell rules together"
        return next((rule.layered_feature for rule in self.rules if rule.layered_feature), None)

    @property
    def first_rule(self) -> Rule:
        """The rule that a step begins with, where it has no allocation."""
        return self.rules[self.phases[0] if self.phases else 0]

    @property
    def default_neighborhood(self) -> Neighborhood | None:
        """The one that is declared for `count` and `sum`, if any is."""
        return dict(self.neighborhoods).get("")

    @cached_property
    def variable_layers(self) -> tuple[Layer, ...]:
        """The layers that rules may change."""
        return tuple(layer for layer in self.layers if not layer.is_given)

    def list_phases(self) -> tuple[int, ...]:
        """`phases`, or else the one phase that goes without saying."""
        return self.phases or ((0,) if self.allocation is None else (ALLOCATED,))

    def require_plain(self, user: str) -> None:
        """Refuse, in the name of `user`, an automaton that needs a layered program."""
        refuse_layered(self.layered_feature, user)


def refuse_layered(feature: str | None, user: str) -> None:
    """Raise the one message for a feature, if there is any, that `user` cannot hold."""
    if feature:
        raise CadslError(f"{user} cannot hold {feature}")
