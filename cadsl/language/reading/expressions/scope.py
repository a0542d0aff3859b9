"""What the names in a spec stand for."""

from collections import ChainMap, Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from math import pi
from typing import Literal

from lark import Token

from cadsl.formats.text import quote
from cadsl.language.arithmetic import Interpreter
from cadsl.language.syntax.source import Source, Syntax
from cadsl.language.syntax.words import FUNCTIONS, SHAPE_WORDS
from cadsl.model import limits
from cadsl.model.errors import CadslError, suggest_spelling
from cadsl.model.expr import OTHER, PREVIOUS, SELF, Const, Coordinate, Expr, Random, Toward
from cadsl.model.layer import Layer
from cadsl.model.neighborhood import Neighborhood
from cadsl.model.rule import list_block_cells
from cadsl.model.states import States

BUILT_IN: dict[str, Expr] = {
    "self": SELF,
    "previous": PREVIOUS,
    "x": Coordinate("x"),
    "y": Coordinate("y"),
    "z": Coordinate("z"),
    "t": Coordinate("t"),
    "other": OTHER,
    "dx": Toward("dx"),
    "dy": Toward("dy"),
    "dz": Toward("dz"),
    "r": Toward("r"),
    "pi": Const(pi),
}
"""The names that need no definition. A spec's own names hide all but `self`."""

_GUESSES = {
    **dict.fromkeys(("any", "otherwise", "default"), "write `_` for any state"),
    "rand": "give a chance as an outcome, `{STATE: 0.3}`, or draw `random()`",
    **dict.fromkeys(("true", "false"), "truth is 1 and falsehood 0"),
}


def make_default_neighborhood(dims: int, has_blocks: bool) -> Neighborhood:
    """What `count` and `sum` read where a spec does not say: the block, or Moore's cells."""
    return Neighborhood.of(list_block_cells(dims)) if has_blocks else Neighborhood("box", dims, 1)


@dataclass(frozen=True, eq=False)
class Macro:
    """A `let` with arguments, whose body is read anew, among `names`, for each different call."""

    definition: Syntax
    names: ChainMap
    calls: dict[tuple[Expr, ...], Expr] = field(default_factory=dict)


@dataclass
class Scope:
    """The names in force, and what is known so far of the world that expressions read.

    A name stands for an expression or, until it is first needed, for the syntax of its `let`,
    `param` or `measure` line: so statements may come in any order. `arithmetic`, `constants` and
    `per_cell` remember what has been worked out for each node, so that no `let` is visited twice.
    """

    source: Source
    overrides: dict[str, int | float]
    states: States = field(default_factory=lambda: States.numbered(2))
    dims: int = 2
    has_blocks: bool = False
    names: ChainMap[str, Expr | Macro | Syntax] = field(default_factory=ChainMap)
    layers: dict[str, Layer] = field(default_factory=dict)
    neighborhoods: dict[str, Neighborhood] = field(default_factory=dict)
    arithmetic: Interpreter = field(default_factory=Interpreter)
    constants: dict[Expr, Expr] = field(default_factory=dict)
    per_cell: dict[Expr, bool] = field(default_factory=dict)
    spent: Counter[str] = field(default_factory=Counter)

    def make_default_neighborhood(self) -> Neighborhood:
        """The default where a spec declares none."""
        return make_default_neighborhood(self.dims, self.has_blocks)

    def spend_on_neighbors(self, cells: int) -> None:
        """Count listed offsets against one limit for the whole spec: ranges make them cheap."""
        self.spent["neighbors"] += cells
        limits.NEIGHBORS.check(self.spent["neighbors"])

    def make_random(
        self, kind: Literal["random", "normal", "pick"], per_neighbor: bool = False
    ) -> Random:
        """A random number that is drawn apart from all the others."""
        self.spent["draws"] += 1
        return Random(kind, self.spent["draws"], per_neighbor)

    def inner(self) -> "Scope":
        """A scope for names that hold only within a rule or a clause."""
        return replace(self, names=self.names.new_child())

    def define(self, name: Token, meaning: Expr | Syntax) -> None:
        """Give a new name its meaning."""
        if name == "self":
            raise self.source.error(name, "`self` is the cell's own state; choose another name")
        if name in self.names:
            raise self.source.error(name, f"{quote(name)} is defined twice; choose another name")
        self.names[name.value] = meaning

    def unknown(self, name: Token, kind: str) -> CadslError:
        """The error for a name that stands for nothing. `kind` is "state" where one belongs."""
        place, guess = self.source.locate(name), _GUESSES.get(name.lower())
        if place.source_line[: place.column - 1].rstrip().endswith("//"):
            guess = "`//` divides, and a comment begins with `#`"
        if guess:
            hint = f"; {guess}"
        elif hint := suggest_spelling(name, self.states.names):
            kind = "state"
        elif not (hint := suggest_spelling(name, [*self.names, "self", "population"])):
            states = f"; the states are {self.states.describe()}"
            hint = states if kind == "state" else "; define it with `let`"
        return CadslError(f"no {kind} {quote(name)}{hint}", place)

    def settle(self, name: str, meaning: Expr | Macro) -> None:
        """Replace a definition's syntax by the expression that it came to."""
        next(level for level in self.names.maps if name in level)[name] = meaning

    def list_unsettled(self, name: str) -> Iterator[Syntax]:
        """The definitions that `name` still waits for, each after those it uses, its own last."""
        path = {name: self._list_own_uses(name)}
        while path:
            current = next(reversed(path))
            used = next((n for n in path[current] if isinstance(self.names.get(n), Syntax)), None)
            if used is None:
                path.popitem()
                yield self._get_definition(current)
            elif used in path:
                raise self.source.error(used, f"{quote(used)} is defined in terms of itself")
            else:
                path[used.value] = self._list_own_uses(used)

    def _get_definition(self, name: str) -> Syntax:
        definition = self.names[name]
        assert isinstance(definition, Syntax)
        return definition

    def _list_own_uses(self, name: str) -> Iterator[Token]:
        definition = self._get_definition(name)
        arguments = definition.children[1:-1]
        return (use for use in self.list_uses(definition) if use not in arguments)

    def list_uses(self, tree: Syntax) -> Iterator[Token]:
        """The names in some syntax that may stand for definitions."""
        taken = {"name": (), "call": FUNCTIONS, "shape": (*SHAPE_WORDS, *self.neighborhoods)}
        return (
            use.children[0] for use in tree.find(*taken) if use.children[0] not in taken[use.data]
        )
