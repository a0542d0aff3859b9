"""What a rule is like, whatever it runs on: Langton's λ, its symmetries and its equivalents."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from cadsl.model.automaton import Update
from cadsl.model.core.conditions import compute_table_moves
from cadsl.model.core.decision import SMALL_TABLE, Decision, decide_by_cell
from cadsl.model.core.reduction import expand_counts, scale, select_value
from cadsl.model.errors import LimitError
from cadsl.model.expr import Expr, Total, rewrite
from cadsl.model.neighborhood import ELEMENTARY_CELLS, Neighborhood, Offset, make_offset
from cadsl.model.program import Transition, lower_transition
from cadsl.model.rule import Rule, list_block_cells
from cadsl.model.states import States
from cadsl.model.verify import is_same_transition

_Isometry = Callable[[int, int, int], Offset]

_MOVES: dict[int, dict[str, _Isometry]] = {
    1: {"mirror": lambda x, y, z: (-x, y, z)},
    2: {
        "mirror x": lambda x, y, z: (-x, y, z),
        "mirror y": lambda x, y, z: (x, -y, z),
        "mirror diagonal": lambda x, y, z: (y, x, z),
        "mirror antidiagonal": lambda x, y, z: (-y, -x, z),
        "half turn": lambda x, y, z: (-x, -y, z),
        "quarter turn": lambda x, y, z: (-y, x, z),
        "sixth turn": lambda x, y, z: (x - y, x, z),
    },
    3: {
        "mirror x": lambda x, y, z: (-x, y, z),
        "mirror y": lambda x, y, z: (x, -y, z),
        "mirror z": lambda x, y, z: (x, y, -z),
        "quarter turn about x": lambda x, y, z: (x, -z, y),
        "quarter turn about y": lambda x, y, z: (z, y, -x),
        "quarter turn about z": lambda x, y, z: (-y, x, z),
    },
}


@dataclass(frozen=True)
class Traits:
    """A rule's traits. A trait is None if the rule is too large to tell.

    `equivalents` are the codes of an elementary rule, its mirror image, its complement and both
    together, in ascending order without repeats; other rules have none.
    """

    name: str
    langton_lambda: float | None
    symmetries: tuple[str, ...] | None
    equivalents: tuple[int, ...]


def find_traits(rule: Rule, states: States, dims: int) -> Traits:
    """The traits of a rule as written, without its automaton's update scheme."""
    lowered = lower_transition(rule, states, dims, Update("margolus") if rule.is_block else None)
    lowered = _rewrite_reads(lowered, lambda total: total)
    activity = symmetries = None
    with suppress(LimitError):
        activity = compute_langton_lambda(lowered)
    with suppress(LimitError):
        symmetries = tuple(_find_symmetries(lowered, dims, rule.is_block))
    name = (rule.notation or rule.name).strip('"')
    return Traits(name, activity, symmetries, _find_equivalents(lowered, dims))


def compute_langton_lambda(rule: Transition) -> float:
    """The chance that a uniformly random neighborhood leads to a state other than the first."""
    decision = rule.decision
    if decision.table_size <= SMALL_TABLE:
        leaves = decision.diagram.table().ravel()
        weights = np.bincount(
            leaves, _compute_table_shares(decision, rule.states), len(decision.leaves)
        )
    else:
        decision = decide_by_cell(rule.expressions, rule.states, ())
        weights = _compute_leaf_shares(decision, rule.states)
    return round(abs(1 - float(weights @ rule.chances(decision.leaves)[:, 0])), 9)


def _compute_table_shares(decision: Decision, states: States) -> np.ndarray:
    """The share of neighborhoods at each entry of the table, by convolving those of the cells."""
    size, (start, moves) = decision.table_size, compute_table_moves(decision.conditions)
    kinds = Counter(
        tuple(_list_scores(move, cell[0], states).tolist()) for cell, move in moves.items()
    )
    spectrum = np.ones(size // 2 + 1, complex)
    for options, cells in kinds.items():
        shares = np.bincount(np.mod(options, size), minlength=size) / len(options)
        spectrum *= np.fft.rfft(shares) ** cells
    return np.roll(np.fft.irfft(spectrum, size), start)


def _compute_leaf_shares(decision: Decision, states: States) -> np.ndarray:
    """The share of neighborhoods at each leaf of a diagram that reads one cell to a level."""
    shares: np.ndarray = np.ones(1)
    for condition, level in zip(decision.conditions, decision.diagram.levels, strict=True):
        (((plane, _), scores),) = condition.scores().items()
        branches = level[:, _list_scores(scores, plane, states)]
        weights = np.repeat(shares / branches.shape[1], branches.shape[1])
        shares = np.bincount(branches.ravel(), weights, level.max() + 1)
    return shares


def _list_scores(scores: np.ndarray, plane: str, states: States) -> np.ndarray:
    """The scores of what a cell inside the world can hold."""
    return scores if plane == "phase" else scores[: len(states)]


def _find_symmetries(rule: Transition, dims: int, is_block: bool) -> Iterator[str]:
    for name, move in _MOVES[dims].items():
        if name == "sixth turn" and (is_block or not _is_hexagonal(rule)):
            continue
        if _is_same(rule, _transform_rule(rule, move, dims, is_hexagonal=name == "sixth turn")):
            yield name
    order = list(range(len(rule.states)))
    if len(order) > 1 and _is_same(rule, _permute_states(rule, order[::-1])):
        yield "complement"
    if len(order) > 2 and _is_same(rule, _permute_states(rule, [*order[1:], 0])):
        yield "cyclic shift of states"


def _is_hexagonal(rule: Transition) -> bool:
    """Whether the rule reads neighbors, but none that the hexagon of its reach lacks."""
    radius = max(rule.reach)
    spans = [span for read in rule.reads for span in read.neighborhood.spans]
    return radius > 0 and all(s.dy - radius <= s.first and s.last <= s.dy + radius for s in spans)


def _is_same(a: Transition, b: Transition) -> bool:
    return a == b or is_same_transition(a, b)


def _rewrite_reads(rule: Transition, change: Callable[[Total], Expr]) -> Transition:
    """The transition with every reading of the grid changed."""
    expressions = expand_counts(rule.expressions, rule.states)
    new = rewrite(expressions, lambda node: change(node) if isinstance(node, Total) else node)
    count = len(rule.outcomes)
    return Transition(rule.states, tuple(new[:count]), tuple(new[count:]))


def _transform_rule(
    rule: Transition, move: _Isometry, dims: int, is_hexagonal: bool = False
) -> Transition:
    """The rule turned or reflected. A cell's place in a Margolus block moves with it."""
    unchanged = ("hex",) if is_hexagonal else ("box", "diamond", "disc")

    def change(total: Total) -> Expr:
        around = total.neighborhood
        if total.plane == "phase":
            corners = [
                make_offset(*(2 * part - 1 for part in p[:dims])) for p in list_block_cells(dims)
            ]
            images = [move(*corner) for corner in corners]
            return replace(total, scores=tuple(total.scores[images.index(c)] for c in corners))
        if around.shape in unchanged:
            return total
        moved = {move(*place): weight for place, weight in around.weights.items()}
        return (
            total
            if moved == around.weights
            else replace(total, neighborhood=Neighborhood.of(moved))
        )

    return _rewrite_reads(rule, change)


def _permute_states(rule: Transition, order: Sequence[int]) -> Transition:
    """The rule that treats state i as this one treats `order[i]`."""
    order = [*order, len(order)][: len(rule.states.labels)]

    def change(total: Total) -> Expr:
        if total.plane == "phase":
            return total
        scores, top = tuple(total.scores[i] for i in order), max(total.scores)
        if scores == tuple(top - score for score in total.scores):
            # As a function of the same total, this can be compared however many cells it has.
            return scale(total, -1, top * sum(total.neighborhood.weight_range))
        return replace(total, scores=scores)

    seen, back = _rewrite_reads(rule, change), np.argsort(order).tolist()
    return replace(seen, outcomes=tuple(select_value(outcome, back) for outcome in seen.outcomes))


def _find_equivalents(rule: Transition, dims: int) -> tuple[int, ...]:
    planes = {getattr(read, "plane", "state") for read in rule.reads}
    is_plain = not rule.thresholds and planes <= {"state"}
    if not (is_plain and dims == 1 and len(rule.states.labels) == 2 and rule.reach[0] <= 1):
        return ()
    decision = decide_by_cell(rule.expressions, rule.states, ELEMENTARY_CELLS)
    table = decision.leaves[decision.diagram.table(), 0]
    images = product((table, table.T), (False, True))
    tables = (1 - np.flip(image) if complement else image for image, complement in images)
    return tuple(sorted({int(t.ravel() @ (1 << np.arange(8))) for t in tables}))
