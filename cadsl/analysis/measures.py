"""Measures by name: one pass over a batch of runs gives all that need only its frames."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial, reduce
from math import prod
from typing import Any

import numpy as np

from cadsl.analysis import census, readings
from cadsl.analysis.aggregates import FrameBatch, evaluate_measure, lower_measure
from cadsl.analysis.damage import Twins, make_twin_start
from cadsl.analysis.runs import BATCH_CELLS, Runs, Simulated
from cadsl.analysis.sparse import is_sparse, measure_sparse
from cadsl.analysis.statistics.bits import MOST_BLOCK_CELLS, count_ones
from cadsl.analysis.statistics.information import (
    DEFAULT_BLOCK,
    CellHistories,
    CompressedSize,
    compute_bit_block_entropy,
    compute_block_entropy,
)
from cadsl.engine.native.codegen.threads import count_threads
from cadsl.model.errors import CadslError, suggest_spelling
from cadsl.model.expr import Expr
from cadsl.model.rule import find_layered_measure

PER_FRAME = ("population", "density", "block_entropy", "damage")
PER_RUN = ("cell_entropy", "mutual_information", "compressed_size")
STATE_DENSITIES = "state densities"

_OF_COUNTS = {"population", "density", STATE_DENSITIES}
_COUNTS = "state counts"

_PIECE_CELLS = 1 << 18
"""The cells in a piece of frames that are fetched one by one."""

Found = dict[str, np.ndarray]
Listener = Callable[[np.ndarray], object]
LayerListener = Callable[[Mapping[str, np.ndarray]], object]
Progress = Callable[[int], object]
Series = dict[str, Callable[[Any], np.ndarray]]


def choose_measures(given: str | Sequence[str] | None, known: Sequence[str]) -> tuple[str, ...]:
    """The names in a list, or in a text with commas. `all` stands for all that are known."""
    names = ",".join([given] if isinstance(given, str) else given or []).replace(",", " ").split()
    for name in names:
        if name not in (*known, "all"):
            hint = suggest_spelling(name, known) or f"; choose from {', '.join(known)}"
            raise CadslError(f"no measure `{name}`{hint}")
    return tuple(dict.fromkeys(known if "all" in names else names))


def measure(
    runs: Runs,
    names: Collection[str],
    own: Mapping[str, Expr],
    block: int | None = None,
    on_piece: Listener | None = None,
    on_frames: Progress = lambda count: None,
    on_layers: LayerListener | None = None,
) -> Found:
    """The built-in measures in `names`, and a spec's `own`, which hide any of the same name.

    Those of `PER_FRAME` and `own` are `[s, t]`, those of `PER_RUN` are `[s]`, and
    `STATE_DENSITIES` is `[s, t, state]`. `on_piece` is shown the frames as they pass, and
    `on_frames` is told how many more are done. `on_layers` is shown each frame's layers.
    """
    names = set(names) & {*PER_FRAME, *PER_RUN, STATE_DENSITIES} - set(own)
    side = block or DEFAULT_BLOCK[len(runs.edges)]
    if not (names or own or on_piece or on_layers):
        return {}
    unseen = runs if isinstance(runs, Simulated) and not on_piece else None
    if isinstance(runs, Simulated) and (on_layers or find_layered_measure(own.values())):
        measured = _MeasuredRun(runs, own, on_layers)
        found = _measure_frames(runs, measured.pieces(), names, {}, side, on_piece, on_frames)
        found |= measured.collect()
    elif unseen and is_sparse(unseen):
        counts, found = measure_sparse(unseen, names, own, side, on_frames)
        found[_COUNTS] = counts
    elif unseen and (cores := _choose_tap(unseen, names, own, side)) is not None:
        found = _measure_readings(unseen, names, side, on_frames)
        for name, core in cores.items():
            found[name] = census.evaluate_on_counts(core, found[_COUNTS], runs.times, runs.states)
    else:
        found = _measure_frames(runs, runs.pieces(), names, own, side, on_piece, on_frames)
    if names & _OF_COUNTS:
        found = _derive_from_counts(found[_COUNTS][..., : len(runs.states)]) | found
    return {name: values for name, values in found.items() if name in names or name in own}


def _derive_from_counts(counts: np.ndarray) -> Found:
    by_state = np.moveaxis(counts, -1, 0)
    cells = reduce(np.add, by_state)
    with np.errstate(invalid="ignore"):
        shares = counts / cells[..., None]
    density = shares[..., 1] if len(by_state) == 2 else shares[..., 1:].sum(axis=-1)
    return {"population": cells - by_state[0], "density": density, STATE_DENSITIES: shares}


def _choose_tap(
    runs: Simulated, names: set[str], own: Mapping[str, Expr], side: int
) -> dict[str, Expr] | None:
    """The spec's measures in core form, if the engine's counts or bits will do for all measures."""
    has_small_blocks = "block_entropy" not in names or side ** len(runs.edges) <= MOST_BLOCK_CELLS
    if not (_are_counted(runs, names) or (has_small_blocks and readings.can_pack(runs))):
        return None
    cores = {name: lower_measure(e, runs.states, len(runs.edges)) for name, e in own.items()}
    return cores if all(map(census.follows_from_counts, cores.values())) else None


def _are_counted(runs: Simulated, names: set[str]) -> bool:
    return names <= _OF_COUNTS and readings.can_count(runs)


def _measure_readings(runs: Simulated, names: set[str], side: int, on_frames: Progress) -> Found:
    if _are_counted(runs, names):
        pieces = readings.stream_counts(runs)
        return _pass_over(runs, pieces, {_COUNTS: lambda counts: counts}, [], on_frames)
    width, cells = runs.box.size[0], prod(runs.box.size)

    def count(words: np.ndarray) -> np.ndarray:
        ones = count_ones(words)
        return np.stack([cells - ones, ones], axis=-1)

    series: Series = {_COUNTS: count}
    if "block_entropy" in names:
        series["block_entropy"] = lambda w: compute_bit_block_entropy(w, width, runs.edges, side)
    if "damage" in names:
        twins = readings.stream_bits(runs, make_twin_start(runs))
        series["damage"] = lambda words: count_ones(words ^ next(twins))
    with _follow_history(runs, names, width) as (listeners, of_runs):
        found = _pass_over(runs, readings.stream_bits(runs), series, listeners, on_frames)
    return of_runs | found


def _measure_frames(
    runs: Runs, pieces: Iterator[np.ndarray], names: set[str], own: Mapping[str, Expr], side: int,
    on_piece: Listener | None, on_frames: Progress,
) -> Found:  # fmt: skip
    series: Series = {name: partial(evaluate_measure, expr) for name, expr in own.items()}
    if names & _OF_COUNTS:
        series[_COUNTS] = lambda batch: batch.counts
    if "block_entropy" in names:
        series["block_entropy"] = lambda s: compute_block_entropy(s.cells, s.states, s.edges, side)
    if "damage" in names and isinstance(runs, Simulated):
        series["damage"] = Twins(runs).damage

    def place(piece: np.ndarray, times: range) -> FrameBatch:
        return FrameBatch(piece, times, runs.states, runs.edges, runs.box.corner)

    with _follow_history(runs, names, None) as (listeners, of_runs):
        listeners += [on_piece] if on_piece else []
        found = _pass_over(runs, pieces, series, listeners, on_frames, place)
    return of_runs | found


class _MeasuredRun:
    """Frames whose simulation itself takes the measures that need more than a frame shows."""

    def __init__(
        self, runs: Simulated, measures: Mapping[str, Expr], on_layers: LayerListener | None
    ) -> None:
        self._runs, self._measures, self._on_layers = runs, measures, on_layers
        self._values: list[list[np.ndarray]] = []

    def pieces(self) -> Iterator[np.ndarray]:
        simulation, frames = self._runs.begin(), []
        for step in self._runs.times:
            simulation.advance_to(step)
            self._values.append(simulation.measure(list(self._measures.values())))
            if self._on_layers:
                self._on_layers(simulation.layers)
            frames.append(simulation.cells)
            if step == self._runs.times[-1] or len(frames) * frames[0].size >= _PIECE_CELLS:
                yield np.stack(frames, axis=1)
                frames = []

    def collect(self) -> Found:
        """The measures of all frames that have been given."""
        columns = (np.stack(column, axis=1) for column in zip(*self._values, strict=True))
        return dict(zip(self._measures, columns, strict=True))


def _pass_over(
    runs: Runs, pieces: Iterator[np.ndarray], series: Series, listeners: list[Listener],
    on_frames: Progress, place: Callable[[np.ndarray, range], Any] = lambda piece, _: piece,
) -> Found:  # fmt: skip
    """Show the pieces `[s, t, ...]` to the listeners and, after `place`, to each series."""
    parts: dict[str, list[np.ndarray]] = {name: [] for name in series}
    times = runs.times
    for piece in pieces:
        placed, times = place(piece, times[: piece.shape[1]]), times[piece.shape[1] :]
        for listener in listeners:
            listener(piece)
        for name, function in series.items():
            parts[name].append(function(placed))
        on_frames(piece.shape[0] * piece.shape[1])
    return {name: np.concatenate(values, axis=1) for name, values in parts.items()}


@contextmanager
def _follow_history(
    runs: Runs, names: set[str], packed_width: int | None
) -> Iterator[tuple[list[Listener], Found]]:
    """Listeners for the measures of `PER_RUN`, and where those will be once the block ends."""
    histories = CellHistories(runs.states, runs.box.size)
    compressed = CompressedSize(runs.states, len(runs.times))
    follow: Listener = histories.add
    compress: Listener = compressed.add
    if width := packed_width:
        follow = partial(histories.add_bits, width=width)
        compress = partial(compressed.add_bits, width=width)
    has_histories, found = bool(names & {"cell_entropy", "mutual_information"}), Found()
    with ExitStack() as stack:
        listeners = [follow] if has_histories else []
        if "compressed_size" in names:
            is_long = len(runs.times) * prod(runs.box.size) > BATCH_CELLS and count_threads() > 1
            listeners.append(stack.enter_context(_listen_aside(compress)) if is_long else compress)
        yield listeners, found
        found |= histories.finish() if has_histories else {}
    found["compressed_size"] = compressed.sizes


@contextmanager
def _listen_aside(listener: Listener) -> Iterator[Listener]:
    """The listener on a thread of its own, at most one piece behind."""
    pending: list[Future] = []

    def hand_over(piece: np.ndarray) -> None:
        if pending:
            pending.pop().result()
        pending.append(pool.submit(listener, piece))

    with ThreadPoolExecutor(1) as pool:
        yield hand_over
        for future in pending:
            future.result()
