"""Proving that a step conserves a total, such as the number of cars.

A clause that only moves things among its own cells is checked by itself. For a deterministic rule
of single cells, what it adds is summed over the torus: terms that are one another's shifts cancel,
and what is left must not depend on any one cell (the test of Hattori and Takesue, 1991).
"""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from fractions import Fraction
from math import lcm

import numpy as np

from cadsl.model import limits
from cadsl.model.automaton import Automaton
from cadsl.model.core.decision import split_by_cell, split_convolution
from cadsl.model.core.evaluate import REAL, evaluate, find_bounds
from cadsl.model.core.reduction import expand_counts, fold, fold_node, test_all
from cadsl.model.errors import CadslError, LimitError
from cadsl.model.expr import (
    FALSE,
    SELF,
    TRUE,
    Aggregate,
    Apply,
    Const,
    Convolve,
    Count,
    Expr,
    Member,
    Param,
    Read,
    State,
    Table,
    Total,
    apply,
    chain,
    rewrite,
    strip_names,
    walk,
)
from cadsl.model.layered.cases import Case, Changes, list_cases
from cadsl.model.layered.passes import STATE
from cadsl.model.layered.planes import Builder
from cadsl.model.layered.proving import is_impossible
from cadsl.model.layered.unfolding import check_unbound, unfold
from cadsl.model.neighborhood import CENTRE, Offset, negate_offset
from cadsl.model.rule import Rule

_TRIALS = 512
"""Random neighborhoods tried before a proof; most rules that conserve nothing fail on one."""
_MOST_CELLS = 32
"""A rule that reads more cells than this is not expanded cell by cell."""
_MOST_STATES, _LARGEST_LISTED = 16, 1000
"""With more states, or terms and table entries, a proof may take seconds and must be asked for."""


def is_conserved(automaton: Automaton, total: Expr) -> bool:
    """Whether it is proved that no step changes `total(E)` or `mean(E)`, from any start.

    E reads only the cell's own state and variable layers. Real totals are conserved up to rounding.
    """
    total = strip_names(total)
    if not isinstance(total, Aggregate) or total.op not in ("total", "mean"):
        raise CadslError("what is conserved is a `population`, a `density`, a `total` or a `mean`")
    builder = Builder(automaton)
    builder.begin_rule(in_place=True)
    amount = check_unbound(unfold(total.body, builder))
    own = {SELF, *(layer.read for layer in automaton.variable_layers)}
    leaves = {node for node in walk([amount]) if not node.children or isinstance(node, Count)}
    if any(not isinstance(leaf, Const | State | Param) for leaf in leaves - own):
        raise CadslError("a conserved total adds up what each cell itself holds")
    if automaton.update.scheme == "second_order":
        return False
    used = [automaton.rules[i] for i in automaton.phases] if automaton.allocation is None else []
    with suppress(LimitError):
        return all(_Proof(automaton, amount).holds(rule) for rule in used or automaton.rules)
    return False


def list_conserved(automaton: Automaton) -> list[Expr]:
    """Those proved conserved of the states' populations, their sum and the layers' totals."""
    nodes = walk(expr for rule in automaton.rules for expr in rule.expressions())
    entries = sum(node.diagram.entries for node in nodes if isinstance(node, Table))
    if len(nodes) + entries > _LARGEST_LISTED:
        return []
    values = automaton.states.values
    amounts: list[Expr] = []
    if 1 < len(values) <= _MOST_STATES:
        amounts += [Member(SELF, ((State(value), State(value)),)) for value in values]
    found = _select_conserved(automaton, amounts)
    if len(found) < len(values) > 2:
        found += _select_conserved(automaton, [SELF])
    variables = [layer.read for layer in automaton.variable_layers]
    return found + _select_conserved(automaton, variables)


def _select_conserved(automaton: Automaton, amounts: Iterable[Expr]) -> list[Expr]:
    totals = (Aggregate("total", amount) for amount in amounts)
    return [total for total in totals if is_conserved(automaton, total)]


class _Proof:
    """That one rule conserves the sum of an `amount` for each cell."""

    def __init__(self, automaton: Automaton, amount: Expr) -> None:
        self.automaton, self.amount, self.states = automaton, amount, automaton.states
        self.builder = Builder(automaton)
        self.builder.begin_rule(in_place=True)
        is_unbounded = all(edge.kind in ("periodic", "infinite") for edge in automaton.grid.edges)
        self.is_seamless = is_unbounded and self.states.outside is None

    def holds(self, rule: Rule) -> bool:
        if rule.is_block and not self.is_seamless:
            return False
        listed = (list_cases(clause, self.builder, rule.is_block) for clause in rule.clauses)
        cases = [case for some in listed for case in some]
        return self._holds_by_clause(cases) or (not rule.is_block and self._holds_by_flow(cases))

    def _holds_by_clause(self, cases: list[Case]) -> bool:
        unmatched: Expr = TRUE
        for case in cases:
            guard = self.builder.to_core(case.guard)
            for _, changes in case.options:
                gain = _add_terms(_list_terms(self._compute_gain(changes)))
                if not self._is_zero(gain, test_all([unmatched, guard])):
                    return False
            if case.place == CENTRE:
                unmatched = test_all([unmatched, fold("not", guard)])
        return True

    def _holds_by_flow(self, cases: list[Case]) -> bool:
        automaton = self.automaton
        is_uniform = automaton.allocation is None and "at random" not in automaton.manners
        is_certain = all(c.place == CENTRE and [p for p, _ in c.options] == [TRUE] for c in cases)
        if not (is_uniform and is_certain and self.is_seamless):
            return False
        if automaton.update.scheme not in ("synchronous", "margolus"):
            return False
        gain: Expr = FALSE
        for case in reversed(cases):
            guard = self.builder.to_core(case.guard)
            gain = fold("if", guard, self._compute_gain(case.options[0][1]), gain)
        if _reads_widely(gain):
            return False
        sums = (node.neighborhood for node in walk([gain]) if isinstance(node, Convolve))
        limits.SPELLED_TERMS.check(3 * sum(cells.size for cells in sums))  # Read, weigh and add.
        (gain,) = rewrite(expand_counts([gain], self.states), _split_reading)
        terms: dict[Expr, Fraction] = defaultdict(Fraction)
        for term, factor in _list_terms(gain).items():
            terms[self._move_home(term)] += factor
        rest = _add_terms(terms)
        return rest is FALSE or self._sums_to_zero(rest)

    def _compute_gain(self, changes: Changes) -> Expr:
        """What the changed cells hold afterwards, less what they held."""
        gain: Expr = FALSE
        for place, new in changes.items():

            def change(node: Expr, place: Offset = place, new: dict[str, Expr] = new) -> Expr:
                if node is not SELF and not isinstance(node, Read):
                    return node
                plane = node.plane if isinstance(node, Read) else STATE
                return new.get(plane) or self.builder.shift(node, place)

            after = rewrite([self.amount], change)[0]
            gain = apply("+", gain, apply("-", after, self.builder.shift(self.amount, place)))
        return self.builder.to_core(gain)

    def _move_home(self, term: Expr) -> Expr:
        """The one shift of a term that all its shifts share, if it reads nothing but cells."""
        places = [_get_place(cell) for cell in _list_cells(term)]
        is_movable = places and self._reads_only_cells(term)
        return self.builder.shift(term, negate_offset(min(places))) if is_movable else term

    def _sums_to_zero(self, rest: Expr) -> bool:
        """Whether a term is 0 on a blank grid, and its sum is the same whatever one cell holds."""
        cells = _list_cells(rest)
        bounds = find_bounds(cells)
        if len(cells) > _MOST_CELLS or REAL in bounds.values() or not self._reads_only_cells(rest):
            return False
        if evaluate([rest], lambda cell: np.asarray(bounds[cell][0]))[0]:
            return False

        def blank(node: Expr) -> Expr:
            is_centre = isinstance(node, Total | Read) and _get_place(node) == CENTRE
            return Const(find_bounds([node])[node][0]) if is_centre else fold_node(node)

        seen = [
            self.builder.shift(rest, negate_offset(p))
            for p in dict.fromkeys(map(_get_place, cells))
        ]
        change = chain("+", map(fold, "-" * len(seen), seen, rewrite(seen, blank)))
        return self._is_zero(change, TRUE)

    def _reads_only_cells(self, term: Expr) -> bool:
        layers = {layer.name for layer in self.automaton.layers}
        return all(
            isinstance(leaf, Const | Total) or (isinstance(leaf, Read) and leaf.plane in layers)
            for leaf in walk([term])
            if not leaf.children
        )

    def _is_zero(self, value: Expr, when: Expr) -> bool:
        fault = test_all([when, fold("!=", value, 0)])
        if fault is FALSE or _reads_widely(fault):
            return fault is FALSE
        (split,) = rewrite(expand_counts([fault], self.states), split_by_cell)
        bounds, rng = find_bounds([split]), np.random.default_rng(0)

        def draw(leaf: Expr) -> np.ndarray:
            low, high = bounds[leaf]
            return (
                rng.random(_TRIALS)
                if bounds[leaf] == REAL
                else rng.integers(low, high + 1, _TRIALS)
            )

        return not evaluate([split], draw)[0].any() and is_impossible(fault, self.states)


def _reads_widely(core: Expr) -> bool:
    reads = (node for node in walk([core]) if isinstance(node, Total | Count))
    return any(read.neighborhood.size > _MOST_CELLS for read in reads)


def _split_reading(node: Expr) -> Expr:
    return split_convolution(node) if isinstance(node, Convolve) else split_by_cell(node)


def _list_cells(term: Expr) -> list[Total | Read]:
    return [node for node in walk([term]) if isinstance(node, Total | Read)]


def _get_place(cell: Total | Read) -> Offset:
    return cell.offset if isinstance(cell, Read) else cell.neighborhood.cells[0][0]


def _list_terms(expr: Expr) -> dict[Expr, Fraction]:
    """A core expression as a sum of multiples of terms that are no sums. `TRUE` stands for 1."""
    factors: dict[Expr, Fraction] = defaultdict(Fraction, {expr: Fraction(1)})
    terms: dict[Expr, Fraction] = defaultdict(Fraction)
    for node in reversed(walk([expr])):
        factor = factors[node]
        match node:
            case Const(value):
                terms[TRUE] += factor * _make_fraction(value)
            case Apply("+" | "-" | "neg", (*others, last)):
                factors[last] += factor if node.op == "+" else -factor
                for other in others:
                    factors[other] += factor
            case Apply("*", (Const(value), other) | (other, Const(value))):
                factors[other] += factor * _make_fraction(value)
            case Apply("/", (other, Const(value))) if value:
                factors[other] += factor / _make_fraction(value)
            case _ if factor:
                terms[node] += factor
    return terms


def _make_fraction(value: float) -> Fraction:
    """A number as it was written, so that 0.1 and 0.9 add up to 1."""
    return Fraction(f"{value:.15g}" if isinstance(value, float) else value)


def _add_terms(terms: dict[Expr, Fraction]) -> Expr:
    """The sum, times a factor that makes its multiples whole."""
    common = lcm(*(factor.denominator for factor in terms.values()))
    return chain("+", (fold("*", term, int(f * common)) for term, f in terms.items() if f))
