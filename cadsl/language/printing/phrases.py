"""Expressions as text, with the `let` and `neighborhood` lines that the text relies on."""

from collections import Counter
from collections.abc import Iterable, Sequence
from enum import IntEnum
from textwrap import fill
from typing import NamedTuple

from cadsl.language.numbers import format_arrays
from cadsl.language.printing.spelling import (
    EXPECT_WORDS,
    Namer,
    find_box_around,
    format_neighborhood,
    format_picture,
    format_string,
)
from cadsl.language.reading.expressions.neighborhoods import DEFAULT, SHAPES
from cadsl.language.reading.expressions.scope import BUILT_IN, make_default_neighborhood
from cadsl.model import expr as ir
from cadsl.model.automaton import Automaton
from cadsl.model.diagram import Diagram
from cadsl.model.expr import Expr, walk
from cadsl.model.neighborhood import CENTRE, Neighborhood, Offset
from cadsl.model.rule import list_block_cells

Level = IntEnum("Level", "IF OR AND NOT COMPARE XOR MASK SHIFT SUM PRODUCT UNARY POWER ATOM")
"""How tightly each form binds, loosest first."""

_INFIX = {
    "or": Level.OR,
    "and": Level.AND,
    **dict.fromkeys(("==", "!=", "<", "<=", ">", ">="), Level.COMPARE),
    "xor": Level.XOR,
    "&": Level.MASK,
    **dict.fromkeys(("<<", ">>"), Level.SHIFT),
    **dict.fromkeys(("+", "-"), Level.SUM),
    **dict.fromkeys(("*", "/", "//", "%"), Level.PRODUCT),
}
_CLAIMED = (*BUILT_IN, "population", "density", "swap", *EXPECT_WORDS)
_WORTH_SHARING = 60
_LONGEST = 2_000
_DEEPEST = 30
"""Past these, a text gets a `let`: the length of a shared one, that of any, and its depth."""
_SMALL_TABLE = 400
"""A function of two inputs with up to so many entries is printed as a grid."""


class Phrase(NamedTuple):
    """An expression's text, how tightly it binds, and how deeply it nests."""

    text: str
    level: Level = Level.ATOM
    depth: int = 0

    def within(self, level: int) -> str:
        """The text, in brackets if it binds more loosely than `level`."""
        return self.text if self.level >= level else f"({self.text})"

    @property
    def listed(self) -> str:
        """The text, in brackets if an `in` at its end might take the comma that follows."""
        return self.within(Level.SUM if " in " in self.text else Level.IF)


class Phrases:
    """The text of some expressions that `Restater` has been through.

    What is long and shared, or nests deeply, gets a `let` of its own, so the text grows with the
    number of distinct nodes. A `brief` text is for display: it defines nothing and elides instead.
    """

    def __init__(self, automaton: Automaton, params: Iterable[str], brief: bool = False) -> None:
        self.dims, self.brief = automaton.grid.dims, brief
        self.has_blocks = automaton.update.scheme == "margolus"
        self.namer = Namer([*params, *(layer.name for layer in automaton.layers)])
        states = automaton.states
        self.state_names = {
            value: self.namer.fresh(name)
            for value, name in zip(states.values, states.names, strict=False)
            if name != str(value)
        }
        self._hiding = self.namer.taken & set(BUILT_IN)
        self._first_state = ir.State(states.values[0])
        self.namer.taken.update(_CLAIMED)
        named = dict(automaton.neighborhoods)
        self.default = named.pop(DEFAULT, make_default_neighborhood(self.dims, self.has_blocks))
        self._region_namer = Namer(SHAPES)
        self.regions = {cells: self._region_namer.fresh(name) for name, cells in named.items()}
        self.lets: dict[str, str] = {}
        self.known: dict[Expr, Phrase] = {}
        self._drawing: set[Expr] = set()

    def add(self, roots: Sequence[Expr]) -> None:
        """Work out the text of these expressions."""
        nodes = [node for node in walk(roots, self.known) if node not in self.known]
        uses = Counter([*roots, *(child for node in nodes for child in _list_distinct(node))])
        wanted = set(roots)
        for node in nodes:
            phrase = self._make_phrase(node)
            if self.brief and len(phrase.text) > _LONGEST:
                phrase = Phrase(f"{phrase.text[: _LONGEST // 4]} …", Level.IF)
            elif not self.brief and self._needs_name(node, phrase, uses[node], node in wanted):
                phrase = self._define("part", phrase)
            self.known[node] = phrase

    def _needs_name(self, node: Expr, phrase: Phrase, uses: int, is_root: bool) -> bool:
        """Whether a text is unwieldy, or would draw its random number anew if written twice."""
        if isinstance(node, ir.Joint | ir.Let):
            return False
        draws = isinstance(node, ir.Random) or not self._drawing.isdisjoint(node.children)
        if uses > 1 and (draws or len(phrase.text) > _WORTH_SHARING):
            return True
        if draws:
            self._drawing.add(node)
        return not is_root and (len(phrase.text) > _LONGEST or phrase.depth > _DEEPEST)

    def __getitem__(self, node: Expr) -> Phrase:
        return self.known[node]

    def state(self, value: int) -> str:
        """A state's name, or its number."""
        return self.state_names.get(value, str(value))

    def pattern(self, pattern: ir.Match) -> str:
        """A pattern as a picture: of a block, if it tests one, or else around the cell."""
        entries = {place: "|".join(map(self.state, ok)) for place, ok in pattern.cells}
        if self.is_block(pattern):
            return format_picture(entries, self.block_box())
        symmetry = "" if pattern.symmetry == "none" else f" {pattern.symmetry}"
        return format_picture(entries, find_box_around(entries)) + symmetry

    def is_block(self, pattern: ir.Match) -> bool:
        """Whether a pattern tests the cells of a Margolus block."""
        inside = {place for place, _ in pattern.cells} <= set(list_block_cells(self.dims))
        return self.has_blocks and inside and pattern.symmetry == "none"

    def block_box(self) -> list[range]:
        """The offsets of a block along x, y and z."""
        return [range(2 if axis < self.dims else 1) for axis in range(3)]

    def _define(self, wanted: str, body: Phrase) -> Phrase:
        name = self.namer.fresh(wanted)
        self.lets[name] = body.text
        return Phrase(name)

    def _make_phrase(self, node: Expr) -> Phrase:
        if not node.children:
            text = self.leaf(node)
            return Phrase(text, Level.UNARY if text.startswith("-") else Level.ATOM)
        parts = [self.known[child] for child in node.children]
        if isinstance(node, ir.Let):
            return Phrase(node.name) if self.brief else self._define(node.name, parts[0])
        text, level = self._format_compound(node, parts)
        continues = parts[0].level == level and level in _INFIX.values()
        return Phrase(
            text, level, max(parts[0].depth - continues, *(p.depth for p in parts[1:]), 0) + 1
        )

    def leaf(self, node: Expr) -> str:
        """The text of an expression that has no other within it."""
        match node:
            case ir.Const(value):
                return repr(float(value) if isinstance(value, float) else int(value))
            case ir.State(value):
                return self.state(value)
            case ir.Param(name) | ir.Coordinate(name) | ir.Toward(name):
                return name
            case ir.Cell(place, "state") if place == CENTRE:
                return "self"
            case ir.Cell(place, "previous") if place == CENTRE and "previous" not in self._hiding:
                return "previous"
            case ir.Cell(place, plane):
                return f"{'cell' if plane == 'state' else plane}({self._format_place(place)})"
            case ir.Read(name, _, place):
                return name if place == CENTRE else f"{name}({self._format_place(place)})"
            case ir.Random(kind, _, per_neighbor):
                return f"{kind}({'other' if per_neighbor else ''})"
            case ir.Sum(cells):
                return f"sum({self._format_region(cells)})"
        assert isinstance(node, ir.Match), node
        return self.pattern(node)

    def _format_compound(self, node: Expr, parts: list[Phrase]) -> tuple[str, Level]:
        match node:
            case ir.Count(_, cells):
                counted = ", ".join(part.within(Level.SUM) for part in parts)
                region = self._format_region(cells)
                return f"count({counted}{' in ' + region if region else ''})", Level.ATOM
            case ir.Member() | ir.Apply("not", (ir.Member(),)) if self._is_inline(node):
                return self._format_member(node), Level.COMPARE
            case ir.Table(_, diagram):
                inputs = ", ".join(part.listed for part in parts)
                return self._format_table(diagram, inputs), Level.ATOM
            case ir.Aggregate(op, body):
                return self._format_aggregate(op, body), Level.ATOM
            case ir.Apply(op):
                return _print_operation(op, parts)
        return self._format_layered(node, parts), Level.ATOM

    def _format_layered(self, node: Expr, parts: list[Phrase]) -> str:
        match node:
            case ir.Other(ir.SELF):
                return "other.self" if "other" in self._hiding else "other"
            case ir.Other():
                is_word = parts[0].level == Level.ATOM and parts[0].text[0] not in "0123456789["
                return f"other.{parts[0].text if is_word else f'({parts[0].text})'}"
            case ir.At(body, place):
                is_named = isinstance(body, ir.Let) or self.brief
                name = parts[0] if is_named else self._define("part", parts[0])
                return f"{name.text}({self._format_place(place)})"
            case ir.Reduce(op, _, cells):
                shown = parts[:1] if op == "pick" else parts
                arguments = ", ".join(part.listed for part in shown)
                if op == "count":
                    arguments = _format_test(parts[0])
                return f"{op}({arguments}{self.format_over(cells, always=op == 'count')})"
            case ir.Distance(body):
                return f"distance({self._format_cells_where(body)})"
            case ir.Clusters(body, op, cells):
                return f"{op}({self._format_cells_where(body)}{self.format_over(cells)})"
        return " to ".join(part.within(Level.SUM) for part in parts)

    def format_over(self, cells: Neighborhood, always: bool = False) -> str:
        """` over CELLS`, or nothing for the default neighborhood."""
        region = self._format_region(cells)
        if not region and always:
            region = format_neighborhood(cells, self.dims, one_line=True)
        return f" over {region}" if region else ""

    def _format_place(self, place: Offset) -> str:
        return ", ".join(map(str, place[: self.dims]))

    def _format_cells_where(self, test: Expr) -> str:
        """The states that a test asks for, or else the test."""
        match test:
            case ir.Member(ir.SELF, ranges) if all(low is high for low, high in ranges):
                return ", ".join(self.known[low].listed for low, _ in ranges)
        return _format_test(self.known[test])

    def _is_inline(self, node: Expr) -> bool:
        """False for the negation of a membership that has been given a name."""
        return isinstance(node, ir.Member) or self.known[node.children[0]].level == Level.COMPARE

    def _format_member(self, node: Expr) -> str:
        test = node if isinstance(node, ir.Member) else node.children[0]
        assert isinstance(test, ir.Member)
        items = [
            "..".join(self.known[end].within(Level.SUM) for end in dict.fromkeys(ends))
            for ends in test.ranges
        ]
        (low, high), *others = test.ranges
        among = f"{{{', '.join(items)}}}" if others or low is high else items[0]
        word = "in" if test is node else "not in"
        return f"{self.known[test.value].within(Level.SUM)} {word} {among}"

    def _format_aggregate(self, op: str, body: Expr) -> str:
        word = "population" if op == "total" else "density"
        match body if op in ("total", "mean") else None:
            case ir.Apply("!=", (ir.SELF, self._first_state)):
                return f"{word}()" if word in self.state_names.values() else word
            case ir.Member(ir.SELF, ranges) if all(low is high for low, high in ranges):
                return f"{word}({', '.join(self.known[low].listed for low, _ in ranges)})"
        return f"{op}({self.known[body].text})"

    def _format_region(self, cells: Neighborhood) -> str:
        """What stands for a neighborhood in `count` and `sum`: nothing, if it is the default."""
        if cells == self.default:
            return ""
        if cells not in self.regions:
            text = format_neighborhood(cells, self.dims, one_line=True)
            if self.brief or len(text) <= _WORTH_SHARING:
                return text
            self.regions[cells] = self._region_namer.fresh("mask")
        return self.regions[cells]

    def _format_table(self, diagram: Diagram, inputs: str) -> str:
        arities = diagram.arities
        if self.brief and diagram.entries > _WORTH_SHARING:
            return f'table({inputs}) "… {diagram.entries:,} entries"'
        if len(arities) == 1:
            entries = fill(format_arrays(diagram.levels), width=90)
        elif len(arities) == 2 and 1 < arities[0] <= _SMALL_TABLE // arities[1]:
            entries = format_arrays([diagram.table()])
        else:
            entries = format_arrays(diagram.levels)
            entries = entries.replace("\n", " / ") if self.brief else entries
            return f"diagram({inputs}) {format_string(entries)}"
        if self.brief or len(entries) <= _WORTH_SHARING:
            entries = entries.replace("\n", " / ")
        return f"table({inputs}) {format_string(entries)}"


def _list_distinct(node: Expr) -> Iterable[Expr]:
    """The children, with a lone item of a list counted once though it is both ends of a range."""
    if not isinstance(node, ir.Member):
        return node.children
    return [node.value, *(end for ends in node.ranges for end in dict.fromkeys(ends))]


def _format_test(phrase: Phrase) -> str:
    """A condition in a form that cannot be taken for a state."""
    is_test = phrase.level in (Level.COMPARE, Level.AND)
    return phrase.text if is_test else f"{phrase.within(Level.SUM)} != 0"


def _print_operation(op: str, parts: list[Phrase]) -> tuple[str, Level]:
    first, last = parts[0], parts[-1]
    if level := _INFIX.get(op):
        left = first.within(level + 1 if level == Level.COMPARE else level)
        return f"{left} {op} {last.within(level + 1)}", level
    match op:
        case "if":
            then, test = parts[1].within(Level.OR), first.within(Level.OR)
            return f"{then} if {test} else {last.text}", Level.IF
        case "not":
            return f"not {first.within(Level.NOT)}", Level.NOT
        case "|":
            return f"({first.listed} | {last.listed})", Level.ATOM
        case "neg":
            return f"-{first.within(Level.POWER)}", Level.UNARY
        case "^":
            return f"{first.within(Level.ATOM)} ^ {last.within(Level.UNARY)}", Level.POWER
    return f"{op}({', '.join(part.listed for part in parts)})", Level.ATOM
