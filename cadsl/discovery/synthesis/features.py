"""The shortest test on one condition that passes some rows of a table and fails others.

Sets of rows are the bits of a Python integer. Lengths are in tokens of the printed rule. Values
that no row insists on go whichever way makes the test shortest, which is how a rule comes to
say something of cases that were never seen.
"""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from cadsl.discovery.conditions.arrangements import decode_digits, find_symmetry
from cadsl.discovery.conditions.catalog import make_count, name_neighborhood
from cadsl.discovery.tables.contingency import ContingencyTable
from cadsl.model.core.evaluate import TESTS
from cadsl.model.core.reduction import test_membership
from cadsl.model.expr import SELF, Apply, Cell, Const, Expr, Match, State, apply, chain
from cadsl.model.neighborhood import Neighborhood, Symmetry

Rows = int
Range = tuple[int, int]

_MODULI = range(2, 8)
"""The divisors whose remainders a test may take; larger ones fit a few values by luck."""

_PAIRED_UP_TO = 4
"""Among more features than this, their pairs would be too many to try in every guard."""


def pack_rows(mask: np.ndarray) -> Rows:
    """The rows that a mask marks."""
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")


class Test(NamedTuple):
    """The rows that pass a test, its length, and a way to make its expression."""

    rows: Rows
    tokens: float
    expr: Callable[[], Expr]


class Feature:
    """A condition whose values have an order, such as a count."""

    def __init__(self, expr: Expr, table: ContingencyTable) -> None:
        self.expr, self.states, self.dims = expr, table.examples.states, table.examples.dims
        self.values = table.examples.evaluate(expr).astype(np.int64)
        self.levels = {v: pack_rows(self.values == v) for v in np.unique(self.values).tolist()}
        self.tokens = count_mention_tokens(expr, self.dims)
        self._tests: dict[tuple[tuple[int, ...], tuple[int, ...]], Test] = {}

    def test(self, wanted: Rows, barred: Rows) -> Test:
        """A test that no barred row passes, and all wanted rows do that the values allow."""
        passing: tuple[int, ...] = ()
        failing: tuple[int, ...] = ()
        for value, rows in self.levels.items():
            if rows & barred:
                failing += (value,)
            elif rows & wanted:
                passing += (value,)
        if (passing, failing) not in self._tests:
            self._tests[passing, failing] = min(
                self._list_forms(passing, failing), key=lambda test: test.tokens
            )
        return self._tests[passing, failing]

    def _find_rows(self, passes: Callable[[int], bool]) -> Rows:
        return sum(rows for value, rows in self.levels.items() if passes(value))

    def _list_forms(self, passing: Sequence[int], failing: Sequence[int]) -> list[Test]:
        inside, outside = cover_with_ranges(passing, failing), cover_with_ranges(failing, passing)
        forms = [
            self._write_ranges(inside, negated=False),
            self._write_ranges(outside, negated=True),
        ]
        if passing[0] > failing[-1]:
            forms.insert(len(passing) == 1, self._compare(">=", passing[0]))
        if passing[-1] < failing[0]:
            forms.insert(len(passing) == 1, self._compare("<=", passing[-1]))
        if len(inside) > 2:
            forms += self._list_remainders(passing, failing)
        return forms

    def _write_constant(self, value: int) -> Expr:
        return Const(value)

    def _compare(self, op: str, bound: int) -> Test:
        rows = self._find_rows(lambda value: bool(TESTS[op](value, bound)))
        return Test(rows, self.tokens + 2, lambda: apply(op, self.expr, bound))

    def _write_ranges(self, ranges: list[Range], negated: bool) -> Test:
        rows = self._find_rows(lambda value: any(a <= value <= b for a, b in ranges) != negated)
        ends = sum(2 if a == b else 3 for a, b in ranges)
        # Half a token for each negation, since what is listed reads more easily than what is not.
        tokens = self.tokens + ends + negated / 2

        def write() -> Expr:
            test = test_membership(self.expr, ranges, self._write_constant)
            return negate(test) if negated else test

        return Test(rows, tokens, write)

    def _list_remainders(self, passing: Sequence[int], failing: Sequence[int]) -> list[Test]:
        for modulus in _MODULI:
            left = sorted({value % modulus for value in passing})
            if not any(value % modulus in left for value in failing):
                return (
                    [self._write_remainder(modulus, left)] if 2 * len(left) < len(passing) else []
                )
        return []

    def _write_remainder(self, modulus: int, left: list[int]) -> Test:
        remainder, ranges = apply("%", self.expr, modulus), [(value, value) for value in left]
        rows = self._find_rows(lambda value: value % modulus in left)
        tokens = self.tokens + 2 + 2 * len(left)
        return Test(rows, tokens, lambda: test_membership(remainder, ranges))


class CellFeature(Feature):
    """One cell's state. A cell outside the world is in no state, so only a negation passes it."""

    def _write_constant(self, value: int) -> Expr:
        return State(value)

    def _list_forms(self, passing: Sequence[int], failing: Sequence[int]) -> list[Test]:
        if self.states > 4 and self.states not in self.levels:
            return super()._list_forms(passing, failing)
        return [
            self._write_ranges([(value, value) for value in listed], negated)
            for listed, negated in ((passing, False), (failing, True))
            if self.states not in listed
        ]


class TruthFeature(Feature):
    """A comparison, which is a test as it stands or once turned round."""

    def _list_forms(self, passing: Sequence[int], failing: Sequence[int]) -> list[Test]:
        expr = self.expr if passing[0] else negate(self.expr)
        return [Test(self.levels[passing[0]], self.tokens, lambda: expr)]


class PatternFeature(Feature):
    """The class of an arrangement of cells under a symmetry, tested by positional patterns."""

    def __init__(
        self, expr: Expr, table: ContingencyTable, cells: Neighborhood, symmetry: Symmetry
    ) -> None:
        super().__init__(expr, table)
        self.cells, self.symmetry = cells, symmetry

    def _list_forms(self, passing: Sequence[int], failing: Sequence[int]) -> list[Test]:
        each = self.cells.size + 6
        return [
            Test(
                self._find_rows(passing.__contains__),
                each * len(passing),
                lambda: self._match_any(passing),
            ),
            Test(
                self._find_rows(lambda value: value not in failing),
                each * len(failing) + 3,
                lambda: negate(self._match_any(failing)),
            ),
        ]

    def _match_any(self, codes: Sequence[int]) -> Expr:
        return test_any_pattern(codes, self.cells, self.symmetry, self.states)


def test_any_pattern(
    codes: Sequence[int], cells: Neighborhood, symmetry: Symmetry, states: int
) -> Expr:
    """Whether some cells show an image of any of the arrangements with these codes."""
    patterns = []
    for shown in decode_digits(np.array(codes), cells.size, states).tolist():
        listed = tuple((place, (state,)) for place, state in zip(cells.weights, shown, strict=True))
        patterns.append(Match(listed, symmetry))
    return chain("or", patterns)


def list_features(table: ContingencyTable) -> list[Feature]:
    """The table's conditions, and simple things that follow from them."""
    states, dims = table.examples.states, table.examples.dims
    features: list[Feature] = []
    for condition in table.conditions:
        if classes := find_symmetry(condition, states, dims):
            shape = name_neighborhood(Neighborhood.of(list(classes[0].weights)), dims)
            features += [Feature(make_count(state, shape), table) for state in range(1, states)]
            features.append(PatternFeature(condition, table, *classes))
        elif isinstance(condition, Apply) and condition.op in TESTS:
            features.append(TruthFeature(condition, table))
        else:
            kind = CellFeature if isinstance(condition, Cell) else Feature
            features.append(kind(condition, table))
    if len(features) <= _PAIRED_UP_TO:
        features += _combine_pairs(features, table)
    return features


def _combine_pairs(features: list[Feature], table: ContingencyTable) -> list[Feature]:
    """Whether two cells are alike, which of two numbers is greater, and their sum."""
    cells = [f.expr for f in features if type(f) is CellFeature and f.states not in f.levels]
    numbers = [f.expr for f in features if type(f) is Feature]
    found: list[Feature] = [
        TruthFeature(apply("==", *two), table) for two in combinations(cells, 2)
    ]
    for a, b in combinations(numbers, 2):
        found += [TruthFeature(apply(op, a, b), table) for op in "<>"]
        found.append(Feature(apply("+", a, b), table))
        found[-1].tokens += 2
    return found


def count_mention_tokens(expr: Expr, dims: int) -> int:
    """What it takes to mention a condition. One that is no cell or comparison gets a name."""
    if isinstance(expr, Apply) and expr.op in TESTS:
        return 1 + sum(count_mention_tokens(arg, dims) for arg in expr.args)
    return 2 + 2 * dims if isinstance(expr, Cell) and expr is not SELF else 1


def cover_with_ranges(listed: Sequence[int], barred: Sequence[int]) -> list[Range]:
    """The fewest ranges that hold the listed values and no barred one, each as tight as can be."""
    found: list[Range] = []
    gaps = np.searchsorted(barred, listed).tolist()
    for i, value in enumerate(listed):
        if i and gaps[i] == gaps[i - 1]:
            found[-1] = found[-1][0], value
        else:
            found.append((value, value))
    return found


_OPPOSITES = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}


def negate(test: Expr) -> Expr:
    """The opposite test."""
    if isinstance(test, Apply) and test.op in _OPPOSITES:
        return Apply(_OPPOSITES[test.op], test.args)
    return apply("not", test)
