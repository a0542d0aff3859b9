"""Finding the cells at which most of a pass comes to nothing, such as those far from a fire."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import product
from math import nan
from typing import NamedTuple

import numpy as np

from cadsl.engine.native.layered.terms import Terms
from cadsl.model.core.evaluate import TESTS, operate
from cadsl.model.expr import Apply, Const, Expr, Read, Table, chain, is_choice
from cadsl.model.layered.passes import ALLOCATION, PREVIOUS_STATE, STATE, Buffer
from cadsl.model.neighborhood import CENTRE

_MOST_GUESSES = 6
"""Each guess takes a walk over the expressions, so only the most used conditions are tried."""

_MOST_VALUES = 4
"""A node's possible values are followed while they are this few, since operands multiply them."""
_ZERO_TIMES_REAL = (0.0, -0.0, nan)

_WORTH_A_TEST = 0.5
"""A shortcut, with its test, must cost less than this share of the whole."""

_Values = Sequence[int | float]


class Shortcut(NamedTuple):
    """Wherever `busy` is 0, the `quiet` expressions are equal to the whole ones."""

    busy: Expr
    quiet: tuple[Expr, ...]


def find_shortcut(
    roots: Sequence[Expr], buffers: Mapping[str, Buffer], is_scalar: bool
) -> Shortcut | None:
    """The cheapest of some guesses at what is mostly 0, if it saves enough.

    Other conditions that lead to the same end join its test, since the whole needs them anyway.
    """
    terms = Terms([(None, root) for root in roots])
    most = _WORTH_A_TEST * terms.estimate_cost(roots, is_scalar)
    costs, conditions = {}, []
    for zeros in _guess_zeros(terms, buffers):
        guess = Shortcut(chain("or", zeros), _assume_zero(roots, set(zeros), terms))
        if (cost := _estimate_cost([guess.busy, *guess.quiet], is_scalar)) < most:
            costs[guess] = cost
            conditions += [guess] * (len(zeros) == 1)
    if not costs:
        return None
    best = min(costs, key=costs.__getitem__)
    tests = [one.busy for one in conditions if one.quiet == best.quiet and one is not best]
    return Shortcut(chain("and", [best.busy, *tests]), best.quiet)


def _estimate_cost(roots: Sequence[Expr], is_scalar: bool) -> int:
    return Terms([(None, root) for root in roots]).estimate_cost(roots, is_scalar)


def _guess_zeros(terms: Terms, buffers: Mapping[str, Buffer]) -> Iterator[list[Expr]]:
    """Sets of nodes that may well be 0 at most cells.

    These are the whole factors of real products; the tests of a scratch plane for some signal, such
    as the heading of a move; the cell's own signals; and each condition with many uses.
    """
    factors: dict[Expr, None] = {}
    signals: dict[Expr, None] = {}
    tests: dict[str, list[Expr]] = defaultdict(list)
    uses = Counter[Expr]()
    for node in (node for node in terms.bounds if isinstance(node, Apply)):
        uses.update(arg for arg in node.args if getattr(arg, "op", "") in TESTS)
        wholes = [arg for arg in node.args if not terms.is_real(arg)]
        if node.op == "*" and terms.is_real(node):
            factors |= dict.fromkeys(arg for arg in wholes if not isinstance(arg, Const))
        match node.op, wholes:
            case "==", [Read(plane, _, offset) as read, Const(value)] if value:
                if plane not in (STATE, PREVIOUS_STATE, ALLOCATION) and not buffers[plane].layer:
                    tests[plane].append(node)
                    signals |= {read: None} if offset == CENTRE else {}
    yield from filter(None, [list(factors), list(signals)])
    yield from sorted(tests.values(), key=len, reverse=True)[:_MOST_GUESSES]
    yield from ([node] for node, count in uses.most_common(_MOST_GUESSES) if count > 2)


def _assume_zero(roots: Sequence[Expr], zeros: Collection[Expr], terms: Terms) -> tuple[Expr, ...]:
    """The roots simplified, by following the few values that each node may then have."""
    values: dict[Expr, _Values] = {}
    new: dict[Expr, Expr] = {}
    for node in terms.bounds:
        same = _find_branch(node, values, new)
        if same is not None and terms.is_real(same) == terms.is_real(node):
            values[node], new[node] = values[same], new[same]
            continue
        values[node] = (0,) if node in zeros else _list_values(node, values, terms)
        # Only whole numbers are replaced, since 0.0 and -0.0 would be one constant.
        if len(values[node]) == 1 and not terms.is_real(node):
            new[node] = Const(values[node][0])
        else:
            new[node] = node.with_children([new[child] for child in node.children])
    return tuple(new[root] for root in roots)


def _find_branch(node: Expr, values: dict[Expr, _Values], new: dict[Expr, Expr]) -> Expr | None:
    """The side that an `if` is sure to be equal to."""
    if not is_choice(node):
        return None
    condition, then, otherwise = node.children
    if len(values[condition]) == 1:
        return then if values[condition][0] else otherwise
    return then if new[then] is new[otherwise] else None


def _list_values(node: Expr, values: dict[Expr, _Values], terms: Terms) -> _Values:
    """All that a node may be, or nothing if that is not known."""
    if isinstance(node, Const):
        return (node.value,)
    if not isinstance(node, Apply | Table):
        return ()
    args = [values[child] for child in node.children]
    if all(args):
        columns = map(np.array, zip(*product(*args), strict=True))
        found = {repr(value): value for value in operate(node, list(columns)).tolist()}
        return tuple(found.values()) if len(found) <= _MOST_VALUES else ()
    op = getattr(node, "op", "")
    vanishes = [bool(some) and all(v == 0 or v != v for v in some) for some in args]
    if (op == "*" and any(vanishes)) or (op == "/" and vanishes[0]):
        return _ZERO_TIMES_REAL if terms.is_real(node) else (0,)
    if op == "and" and (0,) in args:
        return (0,)
    if op in ("<", ">"):
        lesser, greater = node.children[:: 1 if op == "<" else -1]
        if len(values[greater]) == 1 and values[greater][0] <= terms.bounds[lesser][0]:
            return (0,)
    return ()
