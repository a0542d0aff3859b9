"""From the syntax of an expression to the IR."""

import math
from collections.abc import Iterable
from dataclasses import replace

from lark import Token

from cadsl.language.arithmetic import Meanings, describe_quotient
from cadsl.language.reading.expressions.forms import list_items, read_literal, read_operation
from cadsl.language.reading.expressions.functions import read_call
from cadsl.language.reading.expressions.neighbors import find_condition, read_count, read_sum
from cadsl.language.reading.expressions.pictures import read_test
from cadsl.language.reading.expressions.scope import BUILT_IN, Macro, Scope
from cadsl.language.syntax.source import Syntax
from cadsl.language.syntax.words import FUNCTIONS
from cadsl.model import limits
from cadsl.model.core.ratios import to_exact_core
from cadsl.model.errors import CadslError
from cadsl.model.expr import (
    FALSE,
    TRUE,
    Apply,
    Const,
    Expr,
    Let,
    Member,
    Other,
    Param,
    Read,
    State,
    apply,
    chain,
)
from cadsl.model.neighborhood import Offset, make_offset

_CHAINS = {"disjunction": "or", "conjunction": "and"}
_MISPLACED = {
    "any": "`_` stands only before `->` or in a pattern",
    "range": "a range stands only after `in` or in a list of states",
    "choice": "`|` lists states; to join conditions write `or`",
    "pair": "`A to B` stands only in a move",
    "tuple": "a list in round brackets is no number; a neighbor's state is `cell(dx, dy)`",
    "quoted": "text in quotes is no number; names go without quotes",
    "braces": "no braces belong here; a set follows `in`, and chances stand alone after `->`",
}


class Expressions:
    """Reads expressions, constants and lists of states in a scope."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.source = scope.source
        self._depth = 0

    def meanings(self, tree: Syntax) -> Meanings:
        """The expression as it is read in each setting."""
        with self.source.blame(tree):
            if not self._depth:
                for use in self.scope.list_uses(tree):
                    self.settle(use)
            return self.scope.arithmetic.interpret(self.written(tree))

    def read_in_rule(self, tree: Syntax) -> Meanings:
        """The same for a rule or a constant, where some operations take no fraction."""
        meanings = self.meanings(tree)
        if meanings.misuse:
            raise self.source.error(tree, describe_quotient(meanings.misuse))
        return meanings

    def whole(self, tree: Syntax) -> Expr:
        """The expression as a guard or an outcome."""
        return self.read_in_rule(tree).whole

    def guard(self, tree: Syntax) -> Expr:
        """The condition after `when`."""
        guard = self.whole(tree)
        return guard if guard in (FALSE, TRUE) else self._check_condition(tree, guard)

    def number(self, tree: Syntax) -> int | float:
        """A constant. It is an `int` if it comes out whole and no real number takes part."""
        meanings = self.read_in_rule(tree)
        real = self._compute_constant(meanings.chance, tree)
        if isinstance(real, float) and not math.isfinite(real):
            raise self.source.error(tree, f"this comes to {real}, which is no number")
        if meanings.has_reals or real != int(real):
            return real
        return int(self._compute_constant(meanings.whole, tree))

    def integer(self, tree: Syntax) -> int:
        """A constant whole number."""
        value = self._compute_constant(self.whole(tree), tree)
        if isinstance(value, float) and not value.is_integer():
            if self.meanings(tree).has_quotient:
                raise self.source.error(tree, describe_quotient("this"))
            raise self.source.error(tree, f"a whole number belongs here, not {value}")
        return int(value)

    def integers(self, tree: Syntax) -> range:
        """The whole numbers in a constant range, or a single one."""
        ends = tree.children if tree.data == "range" else [tree]
        first, last = self.integer(ends[0]), self.integer(ends[-1])
        if first > last:
            raise self.source.error(tree, f"this range runs backward; write {last}..{first}")
        limits.MAGNITUDE.check(max(last - first, abs(first), abs(last)), self.source.locate(tree))
        return range(first, last + 1)

    def offset(self, tree: Syntax, parts: list[Syntax] | None = None) -> Offset:
        """A number for each axis of the grid: `tree` itself, or `parts` of it."""
        if parts is None:
            parts = tree.children if tree.data == "tuple" else [tree]
        place = make_offset(*map(self.integer, self.on_axes(tree, parts)))
        limits.GRID_SIDE.check(max(map(abs, place)), self.source.locate(tree))
        return place

    def on_axes(self, tree: Syntax, parts: list[Syntax]) -> list[Syntax]:
        """The parts of a position, one for each axis. Zeros for further axes may follow."""
        dims = self.scope.dims
        if not dims <= len(parts) <= 3 or any(part.children != ["0"] for part in parts[dims:]):
            form = ("one number", "two numbers, (x, y)", "three numbers, (x, y, z)")[dims - 1]
            raise self.source.error(tree, f"on a {dims}-D grid this takes {form}")
        return parts[:dims]

    def check_state_name(self, tree: Syntax) -> None:
        """Refuse an unknown name in words that suit a place where a state belongs."""
        if tree.data == "name":
            self.settle(tree.children[0])
            self._look_up(tree, kind="state")

    def state(self, tree: Syntax) -> int:
        """The value of a state, or the outside value."""
        self.check_state_name(tree)
        value = self.integer(tree)
        with self.source.blame(tree):
            self.scope.states.index(value)
        return value

    def states(self, trees: Iterable[Syntax]) -> tuple[int, ...]:
        """The values in a list of states and ranges. `_` is all, and `not STATES` the others."""
        values = self.scope.states.values
        found: list[int] = []
        for item in list_items(trees):
            if item.data == "any":
                found += values
            elif item.data == "inverse":
                excluded = self.states(item.children)
                found += [value for value in values if value not in excluded]
            elif item.data == "range":
                for end in item.children:
                    self.state(end)
                within = self.integers(item)
                found += [value for value in values if value in within]
            else:
                found.append(self.state(item))
        return tuple(dict.fromkeys(found))

    def targets(self, trees: Iterable[Syntax]) -> tuple[Expr, ...]:
        """The states to count, which may vary from cell to cell."""
        found: list[Expr] = []
        for item in list_items(trees):
            if item.data in ("any", "range", "inverse") and not self._negates_test(item):
                found += map(State, self.states([item]))
                continue
            self.check_state_name(item)
            target = self.written(item)
            if isinstance(target, Apply) and target.op == "+" and _are_states(target.args):
                raise self.source.error(item, "to count several states, list them with commas")
            is_constant = isinstance(target, Const | State | Param)
            if is_constant and self.state(item) == self.scope.states.outside:
                raise self.source.error(item, "outside cells are never counted")
            found.append(State(self.state(item)) if isinstance(target, Const) else target)
        return tuple(found)

    def _negates_test(self, item: Syntax) -> bool:
        """Whether an item of a list of states is `not` before a layer or a named condition."""
        if item.data != "inverse" or item.children[0].data != "name":
            return False
        meaning = self.scope.names.get(item.children[0].children[0])
        return isinstance(meaning, Read) or (
            isinstance(meaning, Let) and find_condition([meaning]) is not None
        )

    def settle(self, name: str) -> None:
        """Work out the definition of `name`, if it has one that is still only syntax."""
        if not isinstance(self.scope.names.get(name), Syntax):
            return
        for definition in self.scope.list_unsettled(name):
            token, *_, body = definition.children
            if definition.data == "function":
                self.scope.settle(token, self._make_function(definition))
            elif definition.data == "param":
                self.scope.settle(token, Param(token.value, self._read_param(token, body)))
            else:
                self.scope.settle(token, Let(token.value, self.written(body)))

    def call(self, function: Macro, values: tuple[Expr, ...]) -> Expr:
        """A function's body with values for its arguments. Each call makes draws of its own."""
        name, *arguments, body = function.definition.children
        if len(values) != len(arguments):
            raise CadslError(f"`{name}` takes ({', '.join(arguments)}), not {len(values)} numbers")
        if values in function.calls:
            return function.calls[values]
        spent = self.scope.spent
        spent["calls"] += sum(1 for _ in body.iter_subtrees())
        limits.EXPRESSION_NODES.check(spent["calls"])
        names = function.names.new_child(dict(zip(map(str, arguments), values, strict=True)))
        reader, draws = Expressions(replace(self.scope, names=names)), spent["draws"]
        reader._depth = self._depth
        result = reader.written(body)
        if spent["draws"] == draws:
            function.calls[values] = result
        return result

    def _make_function(self, definition: Syntax) -> Macro:
        name, *arguments, _ = definition.children
        if name in FUNCTIONS:
            raise self.source.error(name, f"`{name}` is a function already; choose another name")
        if len({"self", *arguments}) <= len(arguments):
            raise self.source.error(name, "each argument needs a name of its own")
        return Macro(definition, self.scope.names)

    def written(self, tree: Syntax) -> Expr:
        """The expression just as it stands. Its names must have been settled."""
        self._depth += 1
        try:
            limits.NESTING.check(self._depth)
            return self._read_node(tree)
        except CadslError as error:
            raise error.at(self.source.locate(tree)) from None
        finally:
            self._depth -= 1

    def _read_node(self, tree: Syntax) -> Expr:
        kind, parts = tree.data, tree.children
        if kind in _MISPLACED:
            raise CadslError(_MISPLACED[kind])
        if kind in _CHAINS:
            return chain(
                _CHAINS[kind], [self._check_condition(part, self.written(part)) for part in parts]
            )
        match kind:
            case "number":
                return Const(read_literal(parts[0]))
            case "name":
                return self._look_up(tree)
            case "call":
                return read_call(tree, self)
            case "count":
                return read_count(parts[:-1], parts[-1], self)
            case "sum":
                return read_sum(parts[0], self)
            case "neighbor":
                return Other(self.written(parts[0]))
            case "picture":
                return read_test(tree, self)
            case "inside":
                return self._read_member(parts[0], parts[1:])
            case "not_inside":
                return apply("not", self._read_member(parts[0], parts[1:]))
        operands = [self.written(part) for part in parts if isinstance(part, Syntax)]
        _refuse_slips(tree, operands)
        return read_operation(
            kind, operands, [part.value for part in parts if isinstance(part, Token)]
        )

    def _check_condition(self, tree: Syntax, condition: Expr) -> Expr:
        """A condition, refused if it is a mere value that would always count as true."""
        meanings = self.scope.arithmetic.interpret(condition)
        if meanings.has_quotient:
            raise self.source.error(tree, describe_quotient("a condition with no comparison"))
        if meanings.is_real:
            message = "this is a real number, not a condition; give a chance as `{STATE: 0.3}`"
            raise self.source.error(tree, message)
        if meanings.is_mere_value:
            message = "this is a value, not a condition; compare something with it, as in "
            forms = "`n in {2, 3}`" if isinstance(condition, Const) else "`count(STATE) > 0`"
            raise self.source.error(tree, message + forms)
        return condition

    def _read_member(self, value: Syntax, items: list[Syntax]) -> Expr:
        ranges = []
        for item in list_items(items):
            if [getattr(part, "data", part) for part in item.children] == ["number", "-", "number"]:
                raise self.source.error(item, "write a range with two dots, as in `2..3`")
            ends = [
                self.written(end) for end in (item.children if item.data == "range" else [item])
            ]
            if all(isinstance(end, Const) and isinstance(end.value, int) for end in ends):
                self.integers(item)
            ranges.append((ends[0], ends[-1]))
        return Member(self.written(value), tuple(ranges))

    def _look_up(self, tree: Syntax, kind: str = "name") -> Expr:
        (name,) = tree.children
        meaning = self.scope.names.get(name, BUILT_IN.get(name))
        if isinstance(meaning, Expr):
            return meaning
        if name in ("population", "density"):
            return read_call(tree, self)
        if name in FUNCTIONS or isinstance(meaning, Macro):
            raise self.source.error(tree, f"`{name}` is a function; write `{name}(…)`")
        raise self.scope.unknown(name, kind)

    def _compute_constant(self, expr: Expr, tree: Syntax) -> int | float:
        known = self.scope.constants
        if expr not in known:
            with self.source.blame(tree):
                (known[expr],) = to_exact_core([expr], self.scope.states, self.scope.dims)
        value = known[expr]
        if not isinstance(value, Const):
            raise self.source.error(tree, "a constant belongs here, but this varies")
        return value.value

    def _read_param(self, name: Token, body: Syntax) -> int | float:
        """The value that `--set` gives, or else the spec's. A real param stays real.

        A whole one takes 2.0 as 2, which computes the same and can also serve as a state.
        """
        declared = self.number(body)
        value = self.scope.overrides.get(name, declared)
        if isinstance(declared, float):
            limits.MAGNITUDE.check(abs(value) if isinstance(value, int) else 0)
            return float(value)
        return int(value) if value == int(value) else value


def _are_states(operands: Iterable[Expr]) -> bool:
    return all(isinstance(operand, State) for operand in operands)


def _refuse_slips(tree: Syntax, operands: list[Expr]) -> None:
    """Refuse `fire > 0`, `a == 1 & b == 2` and `(tree | fire)`, which are not what they seem."""
    kinds = {type(operand) for operand in operands}
    if tree.data == "comparison" and kinds == {State, Const}:
        raise CadslError(
            "a state's name is only its number, so this never varies; "
            "to count neighbors write `count(STATE)`, and to test the cell `self == STATE`"
        )
    inner = tree.children[2:-2:2] if tree.data == "comparison" else []
    if any(part.data in ("bit_and", "bit_xor") for part in inner):
        raise CadslError("this joins the bits of two numbers; join conditions with `and` or `or`")
    if tree.data == "bit_or" and kinds == {State}:
        raise CadslError("this joins the bits of states; for either state write `in {A, B}`")
