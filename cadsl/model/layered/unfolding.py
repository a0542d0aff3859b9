"""Expressions over neighbors and over the whole grid, reduced to readings of planes."""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from math import hypot, pi

import numpy as np

from cadsl.model import limits
from cadsl.model.core.evaluate import DRAWS, REAL, evaluate, find_bounds
from cadsl.model.core.reduction import make_truth, to_core
from cadsl.model.errors import CadslError
from cadsl.model.expr import (
    FALSE,
    SELF,
    TRUE,
    Aggregate,
    Apply,
    At,
    Cell,
    Clusters,
    Const,
    Distance,
    Expr,
    Let,
    Other,
    Param,
    Random,
    Reduce,
    State,
    Table,
    Toward,
    apply,
    chain,
    contains,
    needs_neighbor,
    rewrite,
    walk,
)
from cadsl.model.layer import LARGEST_REAL
from cadsl.model.layered.passes import FAR
from cadsl.model.layered.planes import FEW_CELLS, Builder
from cadsl.model.neighborhood import CENTRE, Neighborhood, Offset
from cadsl.model.states import States


def unfold(expr: Expr, builder: Builder) -> Expr:
    """A written expression that `to_core` can take once `bind_neighbor` has said who `other` is."""

    def reduce(node: Expr) -> Expr:
        match node:
            case At(body, place):
                return _read_at(body, place, builder)
            case Random("random" | "normal", per_neighbor=False):
                return _draw_real(node, CENTRE, builder)
            case Reduce():
                is_sum = node.op in ("sum", "count", "mean")
                spelled = (_add_up if is_sum else _choose_neighbor)(node, builder)
                builder.spend(limits.SPELLED_TERMS, len(walk([spelled], {*walk([node])})))
                return spelled
            case Aggregate() | Distance() | Clusters():
                return _gather(node, builder)
        return node

    return rewrite([expr], reduce)[0]


def bind_neighbor(expr: Expr, place: Offset, builder: Builder) -> Expr:
    """An unfolded expression in which `other` is the cell at an offset."""

    def bind(node: Expr) -> Expr:
        match node:
            case Other(body):
                return _read_at(body, place, builder)
            case Toward(axis):
                return Const(hypot(*place) if axis == "r" else place["xyz".index(axis[1])])
            case Random():
                return _draw_real(node, place, builder)
        return node

    return rewrite([expr], bind)[0]


def check_unbound(expr: Expr) -> Expr:
    """An unfolded expression, refused if it reads a neighbor where there is none."""
    for node in walk([expr]):
        if needs_neighbor(node):
            word = node.axis if isinstance(node, Toward) else "other"
            raise CadslError(
                f"`{word}` needs a neighbor: use it in a move, `A to B -> …`, "
                "or in a function over neighbors, such as `sum(other.heat)`"
            )
    return expr


def weigh_cells(cells: Neighborhood, weight: Expr, states: States) -> Neighborhood:
    """A neighborhood with its weights multiplied by a formula in `r`, `dx`, `dy` and `dz`."""
    dx, dy, dz = np.array(list(cells.weights)).reshape(-1, 3).T
    axes = {"dx": dx, "dy": dy, "dz": dz, "r": np.sqrt(dx * dx + dy * dy + dz * dz)}

    def read(node: Expr) -> np.ndarray:
        if not isinstance(node, Toward):
            raise CadslError("a weight depends on `r`, `dx`, `dy` and `dz`, not on the cells")
        return axes[node.axis]

    (factors,) = evaluate(to_core([weight], states, 3), read)
    weights = factors * np.array(list(cells.weights.values()))
    if not np.isfinite(weights).all():
        place = list(cells.weights)[np.isfinite(weights).argmin()]
        raise CadslError(f"the weight at the offset {place[: cells.dims or 3]} is no number")
    return Neighborhood.of(dict(zip(cells.weights, weights.tolist(), strict=True)))


def test_inside(builder: Builder, cell: Expr = SELF) -> Expr:
    """Whether a cell is part of the world."""
    return TRUE if builder.states.outside is None else apply("!=", cell, builder.states.outside)


def _read_at(body: Expr, place: Offset, builder: Builder) -> Expr:
    """What the cell at an offset computes. If that is much, each cell works it out only once."""
    if body not in builder.shiftable:
        builder.shiftable[body] = _store_if_possible(body, builder)
    nodes = walk([builder.shiftable[body]])
    builder.spend(limits.SPELLED_TERMS, len(nodes) - 1)
    shapes = (node.neighborhood for node in nodes if hasattr(node, "neighborhood"))
    builder.spend(limits.SPELLED_CELLS, sum(cells.size for cells in shapes))
    return builder.shift(builder.shiftable[body], place)


def _store_if_possible(body: Expr, builder: Builder) -> Expr:
    if not any(map(_must_stay_in_view, walk([body]))) and not isinstance(body, Cell):
        core = builder.to_core(body)
        if core.children and builder.can_store(core):
            return builder.store(core)[0]
    return body


def _must_stay_in_view(node: Expr) -> bool:
    """Whether a node waits for its neighbor, or has a divisor or index for the verifier to see."""
    if isinstance(node, Apply) and node.op in ("/", "//", "%"):
        return not isinstance(node.args[1], Const | Param) or not node.args[1].value
    return needs_neighbor(node) or isinstance(node, Table)


def _draw_real(node: Random, place: Offset, builder: Builder) -> Expr:
    """A uniform number or, by the Box-Muller transform of two, a normal one."""
    first = apply("*", apply("+", builder.draw((node, place, 0)), 0.5), 1 / DRAWS)
    if node.kind == "random":
        return first
    angle = apply("*", builder.draw((node, place, 1)), 2 * pi / DRAWS)
    return apply("*", apply("sqrt", apply("*", -2, apply("log", first))), apply("cos", angle))


def _add_up(node: Reduce, builder: Builder) -> Expr:
    (term,), cells = node.args, node.neighborhood
    inside = test_inside(builder)
    factors = [make_truth(term)] if node.op == "count" else _list_factors(term)
    total = _convolve([*factors, *([] if inside is TRUE else [Other(inside)])], cells, builder)
    if node.op != "mean":
        return total
    if inside is TRUE:
        return apply("/", total, Const(sum(cells.weight_range)))
    weight = _convolve([Other(inside)], cells, builder)
    return apply("/", total, apply("if", apply("==", weight, 0), 1, weight))


def _list_factors(term: Expr) -> list[Expr]:
    factors: list[Expr] = []
    stack = [term]
    while stack and len(factors) < FEW_CELLS:
        match stack.pop():
            case Let(_, body):
                stack.append(body)
            case Apply("*", args):
                stack += args
            case factor:
                factors.append(factor)
    return factors + stack


def _convolve(factors: Sequence[Expr], cells: Neighborhood, builder: Builder) -> Expr:
    """The sum of a product over neighbors: one convolution, if its factors can be told apart."""
    kinds: dict[frozenset[type], list[Expr]] = {}
    for factor in factors:
        kinds.setdefault(_list_dependencies(factor), []).append(factor)
    if all(len(kind) < 2 for kind in kinds):
        theirs = chain("*", kinds.pop(frozenset({Other}), []), TRUE)
        core = builder.to_core(rewrite([theirs], _drop_other)[0])
        if builder.is_plane(core) or builder.can_store(core):
            if weights := kinds.pop(frozenset({Toward}), []):
                builder.spend(limits.SPELLED_CELLS, cells.size)
                cells = weigh_cells(cells, chain("*", weights), builder.states)
            own = [factor for listed in kinds.values() for factor in listed]
            return chain("*", [builder.convolve(core, cells), *own])
    product = chain("*", factors)
    limits.SPELLED_TERMS.check(cells.size * len(walk([product])))
    terms = ((bind_neighbor(product, place, builder), w) for place, w in cells.weights.items())
    return chain("+", (term if w == 1 else apply("*", term, w) for term, w in terms))


def _list_dependencies(factor: Expr) -> frozenset[type]:
    """`Other` if it reads the neighbor, `Toward` if the offset, and `Cell` if anything else."""
    others = {node for node in walk([factor]) if isinstance(node, Other)}
    is_drawn = contains([factor], Random)
    if is_drawn or any(map(needs_neighbor, walk(other.body for other in others))):
        return frozenset({Other, Toward})
    leaves = (n for n in walk([factor], others) if n in others or not n.children)
    varying = (leaf for leaf in leaves if not isinstance(leaf, Const | Param | State))
    return frozenset(type(n) if isinstance(n, Other | Toward) else Cell for n in varying)


def _drop_other(node: Expr) -> Expr:
    return node.body if isinstance(node, Other) else node


def _choose_neighbor(node: Reduce, builder: Builder) -> Expr:
    """The value at the least, the best or a random neighbor. With none, a cell takes its own."""
    value, rank = node.args[0], builder.draw(node.args[-1]) if node.op == "pick" else node.args[-1]
    limits.SPELLED_TERMS.check(node.neighborhood.size * len(walk(node.args)))
    weights = node.neighborhood.weights
    places = sorted(weights, key=lambda place: place != CENTRE)
    values = [bind_neighbor(value, place, builder) for place in places]
    present = [test_inside(builder, Cell(place)) for place in places]
    chosen = bind_neighbor(value, CENTRE, builder)
    found: Expr = FALSE
    if node.op == "pick":
        shares = [apply("*", there, weights[p]) for p, there in zip(places, present, strict=True)]
        for test, candidate in zip(draw_among(shares, rank)[::-1], values[::-1], strict=True):
            chosen = apply("if", test, candidate, chosen)
        return chosen
    if builder.states.outside is None and node.op != "best":
        return chain(node.op, values)
    record = bind_neighbor(rank, CENTRE, builder)
    for place, candidate, there in zip(places, values, present, strict=True):
        score = bind_neighbor(rank, place, builder)
        wins = there
        if found is not FALSE:
            wins = apply("<" if node.op == "min" else ">", score, record)
        if found is not FALSE and there is not TRUE:
            wins = apply("and", there, apply("or", wins, apply("not", found)))
        chosen, record = apply("if", wins, candidate, chosen), apply("if", wins, score, record)
        found = there if found is FALSE or there is TRUE else apply("or", found, there)
    return chosen


def draw_among(shares: Sequence[Expr], draw: Expr) -> list[Expr]:
    """Tests of which the first that holds picks by whole shares; none holds if all are 0."""
    sums = list(accumulate(shares, partial(apply, "+")))
    point = apply("//", apply("*", draw, sums[-1]), DRAWS)
    return [apply("<", point, below) for below in sums]


def _gather(node: Aggregate | Distance | Clusters, builder: Builder) -> Expr:
    body, inside = builder.to_core(check_unbound(node.body)), test_inside(builder)
    most = limits.CELLS.most

    def mask(otherwise: int | float) -> Expr:
        return builder.to_core(apply("if", inside, body, otherwise))

    if isinstance(node, Distance):
        return apply("sqrt", builder.gather("distance", mask(0), (0, FAR)))
    if isinstance(node, Clusters):
        return builder.gather(node.op, mask(0), (0, most), tuple(node.neighborhood.weights))
    low, high = bounds = find_bounds([body])[body]
    if node.op in ("max", "min"):
        neutral = max(low, -LARGEST_REAL) if node.op == "max" else min(high, LARGEST_REAL)
        return builder.gather(node.op, mask(neutral), None if bounds == REAL else bounds)
    if max(-low, high) * most > limits.MAGNITUDE.most:
        total = builder.gather("total", apply("*", mask(0), 1.0), None)
    else:
        total = builder.gather("total", mask(0), (min(low, 0) * most, max(high, 0) * most))
    if node.op == "total":
        return total
    cells = builder.gather("total", builder.to_core(inside), (0, most))
    return apply("/", total, apply("max", cells, 1))
