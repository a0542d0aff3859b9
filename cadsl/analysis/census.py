"""A spec's own measures that need only the number of cells in each state."""

import numpy as np

from cadsl.model.core.evaluate import evaluate
from cadsl.model.expr import Aggregate, Apply, Const, Coordinate, Expr, Table, Total, walk
from cadsl.model.states import States


def follows_from_counts(core: Expr) -> bool:
    """Whether a measure in core form asks of each cell only its state."""
    return all(
        isinstance(node, Const | Apply | Table)
        or (isinstance(node, Aggregate) and node.op in ("mean", "total"))
        or (isinstance(node, Coordinate) and node.axis == "t")
        or (isinstance(node, Total) and node.plane == "state" and node.is_own)
        for node in walk([core])
    )


def evaluate_on_counts(core: Expr, counts: np.ndarray, times: range, states: States) -> np.ndarray:
    """Such a measure for counts `[s, t, index]`, as `[s, t]`."""
    counts = counts[..., : len(states)]

    def read(node: Aggregate | Coordinate | Total) -> np.ndarray:
        if isinstance(node, Total):
            return np.array(node.scores[: len(states)], np.int64)
        if isinstance(node, Coordinate):
            return np.array(times)[:, None]
        totals = (counts * np.where(counts, value(node.body), 0)).sum(axis=-1, keepdims=True)
        with np.errstate(invalid="ignore"):
            return totals / counts.sum(axis=-1, keepdims=True) if node.op == "mean" else totals

    def value(expr: Expr) -> np.ndarray:
        return evaluate([expr], read, {n for n in walk([expr]) if isinstance(n, Aggregate)})[0]

    return np.broadcast_to(value(core), (*counts.shape[:2], 1))[..., 0]
