"""A weighted sample of updates, with the predictors at each and the blocks that they lie in.

Changes are rare in most real data, so every outcome of every state gets a share of its own, and
weights undo that choice.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil, prod

import numpy as np

from cadsl.discovery.budget import Budget
from cadsl.discovery.data.observations import Observations, ObservedRun
from cadsl.discovery.data.planes import compute_planes
from cadsl.discovery.data.windows import StepSpan, read_slab, split_spans
from cadsl.discovery.revisers.formulas.predictors import RADII
from cadsl.model.arrays import FrozenArray
from cadsl.model.core.evaluate import evaluate
from cadsl.model.expr import SELF, Aggregate, Distance, Expr

_CELLS_READ = 1 << 21
"""The most updates whose predictors are computed, which takes some seconds."""

_STRIP = 120
"""The width of the strips that are kept of a larger frame, along each axis."""

_SAMPLED = 120_000
"""The most updates in a sample. Twice as many would narrow no interval by much."""


@dataclass(frozen=True, eq=False)
class Updates:
    """Some updates: the `own` state index, the outcome, and the `places` `[t, z, y, x, update]`.

    Each stands for `weights` of those in the data. `columns` has the predictors' values.
    """

    own: np.ndarray
    outcomes: np.ndarray
    places: np.ndarray
    weights: np.ndarray
    columns: Mapping[Expr, np.ndarray]

    def select(self, chosen: np.ndarray) -> "Updates":
        """The updates that a mask or an index picks."""
        columns = {expr: values[chosen] for expr, values in self.columns.items()}
        arrays = (self.own, self.outcomes, self.places, self.weights)
        own, outcomes, places, weights = (it[..., chosen] for it in arrays)
        return Updates(own, outcomes, places, weights, columns)

    def evaluate(self, expr: Expr) -> np.ndarray:
        """Arithmetic on the predictors."""
        return evaluate([expr], self.columns.__getitem__, self.columns)[0]


@dataclass(frozen=True, eq=False)
class _Piece:
    """A span, the lines along z, y and x that are kept of it, and the flat updates chosen there."""

    span: StepSpan
    lines: tuple[np.ndarray, ...]
    chosen: np.ndarray

    def thin(self, array: np.ndarray) -> np.ndarray:
        """Only the lines kept, of an array `[..., z, y, x]`."""
        for axis, lines in enumerate(self.lines, start=-3):
            array = array if len(lines) == array.shape[axis] else array.take(lines, axis)
        return array


class Sampler:
    """Chooses updates once, and reads predictors at them under any edges."""

    def __init__(self, observations: Observations, budget: Budget) -> None:
        spans = split_spans(observations)
        cells = sum(run.cells[:, 1:].size for run in observations.runs)
        # Many short spans are thinned in time, and large frames in space.
        count = max(min(len(spans), 8), len(spans) * _CELLS_READ // cells)
        spans = [spans[i] for i in np.unique(np.linspace(0, len(spans) - 1, count).astype(int))]
        pieces = [_find_complete(observations, it, _CELLS_READ // len(spans)) for it in spans]
        own, outcomes = (
            np.concatenate([_pick(it, it.span.run.cells, later) for it in pieces])
            for later in (0, 1)
        )
        kinds = own.astype(np.intp) * len(observations.states) + outcomes
        counts = np.bincount(kinds, minlength=1)
        rates = np.minimum(1, _find_quota(counts) / np.maximum(counts, 1))
        is_kept = budget.rng.random(len(kinds)) < rates[kinds]
        ends = np.cumsum([len(it.chosen) for it in pieces])
        parts = zip(pieces, np.split(is_kept, ends[:-1]), strict=True)
        self._pieces = [replace(it, chosen=it.chosen[kept]) for it, kept in parts]
        kinds = kinds[is_kept]
        weights = counts[kinds] / np.bincount(kinds)[kinds]
        places = np.concatenate([_locate(it) for it in self._pieces], axis=1)
        self._updates = Updates(own[is_kept], outcomes[is_kept], places, weights, {})
        self.share = len(own) / max(1, observations.census.targets)

    @property
    def is_ordered(self) -> bool:
        """Whether there are four states or more, and changes go to the next one up and down."""
        it = self._updates
        leaps = it.outcomes.astype(int) - it.own
        up, down, every = (it.weights @ marks for marks in (leaps == 1, leaps == -1, leaps != 0))
        return bool(len(np.unique(it.own)) > 3 and min(up, down) > every / 3)

    def read(self, observations: Observations, predictors: Sequence[Expr]) -> Updates:
        """The updates with some predictors, under the edges of these observations."""
        parts = [dict(_read_piece(observations, it, predictors)) for it in self._pieces]
        columns = {it: np.concatenate([part[it] for part in parts]) for it in predictors}
        return replace(self._updates, columns=columns)


def _find_quota(counts: np.ndarray) -> float:
    """The most that any kind may give, if the rarer ones give all and the total is `_SAMPLED`."""
    rising = np.sort(counts)
    quotas = (_SAMPLED - (np.cumsum(rising) - rising)) / np.arange(len(rising), 0, -1)
    return float(
        next((quota for quota, n in zip(quotas, rising, strict=True) if quota < n), rising[-1])
    )


def _find_complete(observations: Observations, span: StepSpan, most: int) -> _Piece:
    """All updates of a span that were seen or, of a large frame, those well inside some strips."""
    complete = read_slab(observations, span, (SELF,))[1]
    shape, margin = complete.shape[2:], max(RADII)
    share = min(1, most / prod(shape)) ** (1 / observations.dims)
    lines = []
    for axis, side in enumerate(shape, start=-3):
        count = ceil(side * share / _STRIP)
        is_inner = is_kept = np.ones(side, bool)
        if count * (_STRIP + 2 * margin) < side:
            away = np.abs(np.arange(side) % (side / count) - side / count / 2)
            is_inner, is_kept = away < _STRIP / 2, away < _STRIP / 2 + margin
        lines.append(np.flatnonzero(is_kept))
        complete = complete.take(lines[-1], axis) & is_inner[is_kept].reshape(
            -1, *[1] * (-1 - axis)
        )
    return _Piece(span, tuple(lines), np.flatnonzero(complete))


def _pick(piece: _Piece, frames: np.ndarray, later: int) -> np.ndarray:
    times = slice(piece.span.times.start + later, piece.span.times.stop + later)
    return piece.thin(frames[piece.span.samples, times]).ravel()[piece.chosen]


def _locate(piece: _Piece) -> np.ndarray:
    span = piece.span
    axes = [np.arange(span.times.start, span.times.stop), *piece.lines]
    shape = (len(span.run.cells[span.samples]), *map(len, axes))
    indices = np.unravel_index(piece.chosen, shape)[1:]
    return np.array([axis[index] for axis, index in zip(axes, indices, strict=True)])


def _read_piece(
    observations: Observations, piece: _Piece, predictors: Sequence[Expr]
) -> Iterator[tuple[Expr, np.ndarray]]:
    """Predictors that see only their window are computed on the strips, laid side by side."""
    layers = tuple(
        replace(it, values=it.values and FrozenArray(piece.thin(it.values.array), copy=False))
        for it in observations.layers
    )
    span, first = piece.span, max(0, piece.span.times.start - 1)
    run = span.run.crop(np.s_[span.samples, first : span.times.stop])
    strips = ObservedRun(piece.thin(run.cells), origin=run.origin)
    times = slice(span.times.start - first, span.times.stop - first)
    views = {
        False: (replace(observations, layers=layers), StepSpan(strips, slice(None), times)),
        True: (observations, span),
    }
    for is_global, (view, part) in views.items():
        listed = [it for it in predictors if isinstance(it, Distance | Aggregate) == is_global]
        for expr, plane in compute_planes(view, part, listed):
            yield expr, piece.thin(plane).ravel()[piece.chosen].astype(float)
