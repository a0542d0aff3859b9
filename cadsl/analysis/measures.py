"""Measures by name: one pass over a batch of runs gives all that need only its frames."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial, reduce
from math import prod

import numpy as np

from cadsl.analysis import census
from cadsl.analysis.aggregates import FrameBatch, evaluate_measure, lower_measure
from cadsl.analysis.damage import Twins
from cadsl.analysis.information import (
    DEFAULT_BLOCK,
    CellHistories,
    CompressedSize,
    compute_block_entropy,
)
from cadsl.analysis.runs import BATCH_CELLS, Runs, Simulated
from cadsl.analysis.sparse import is_sparse, measure_sparse
from cadsl.engine.native.codegen.threads import count_threads
from cadsl.model.errors import CadslError, suggest_spelling
from cadsl.model.expr import Expr

PER_FRAME = ("population", "density", "block_entropy", "damage")
PER_RUN = ("cell_entropy", "mutual_information", "compressed_size")
STATE_DENSITIES = "state densities"

_OF_COUNTS = {"population", "density", STATE_DENSITIES}
_COUNTS = "state counts"

Found = dict[str, np.ndarray]
Listener = Callable[[np.ndarray], object]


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
    on_frames: Callable[[int], object] = lambda count: None,
) -> Found:
    """The built-in measures in `names`, and a spec's `own`, which hide any of the same name.

    Those of `PER_FRAME` and `own` are `[s, t]`, those of `PER_RUN` are `[s]`, and
    `STATE_DENSITIES` is `[s, t, state]`. `on_piece` is shown the frames as they pass, and
    `on_frames` is told how many more are done.
    """
    names = set(names) & {*PER_FRAME, *PER_RUN, STATE_DENSITIES} - set(own)
    side = block or DEFAULT_BLOCK[len(runs.edges)]
    if not (names or own or on_piece):
        return {}
    unseen = runs if isinstance(runs, Simulated) and not on_piece else None
    if unseen and is_sparse(unseen):
        counts, found = measure_sparse(unseen, names, own, side, on_frames)
        found[_COUNTS] = counts
    elif unseen and names <= _OF_COUNTS and (cores := _lower_for_census(runs, own)) is not None:
        found = _measure_counts(unseen, cores, on_frames)
    else:
        found = _measure_frames(runs, names, own, side, on_piece, on_frames)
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


def _lower_for_census(runs: Runs, own: Mapping[str, Expr]) -> dict[str, Expr] | None:
    """The measures in core form, if the engine's counts will do for them and for these runs."""
    if not census.suits_census(runs):
        return None
    cores = {name: lower_measure(e, runs.states, len(runs.edges)) for name, e in own.items()}
    return cores if all(map(census.follows_from_counts, cores.values())) else None


def _measure_counts(
    runs: Simulated, cores: Mapping[str, Expr], on_frames: Callable[[int], object]
) -> Found:
    parts = []
    for part in census.stream_counts(runs):
        parts.append(part)
        on_frames(part.shape[0] * part.shape[1])
    counts = np.concatenate(parts, axis=1)
    evaluate = partial(census.evaluate_on_counts, counts=counts, times=runs.times)
    return {_COUNTS: counts} | {n: evaluate(core, states=runs.states) for n, core in cores.items()}


def _measure_frames(
    runs: Runs, names: set[str], own: Mapping[str, Expr], side: int, on_piece: Listener | None,
    on_frames: Callable[[int], object],
) -> Found:  # fmt: skip
    series: dict[str, Callable[[FrameBatch], np.ndarray]]
    series = {name: partial(evaluate_measure, expression) for name, expression in own.items()}
    if names & _OF_COUNTS:
        series[_COUNTS] = lambda scene: scene.counts
    if "block_entropy" in names:
        series["block_entropy"] = lambda s: compute_block_entropy(s.cells, s.states, s.edges, side)
    if "damage" in names and isinstance(runs, Simulated):
        series["damage"] = Twins(runs).damage
    histories = CellHistories(runs.states, runs.box.size)
    compressed = CompressedSize(runs.states, len(runs.times))
    has_histories = bool(names & {"cell_entropy", "mutual_information"})
    listeners = [on_piece] if on_piece else []
    listeners += [histories.add] if has_histories else []

    parts: dict[str, list[np.ndarray]] = {name: [] for name in series}
    times = runs.times
    with ExitStack() as stack:
        if "compressed_size" in names:
            is_long = len(times) * prod(runs.box.size) > BATCH_CELLS and count_threads() > 1
            add = stack.enter_context(_listen_aside(compressed.add)) if is_long else compressed.add
            listeners.append(add)
        for piece in runs.pieces():
            now, times = times[: piece.shape[1]], times[piece.shape[1] :]
            scene = FrameBatch(piece, now, runs.states, runs.edges, runs.box.corner)
            for listener in listeners:
                listener(piece)
            for name, function in series.items():
                parts[name].append(function(scene))
            on_frames(piece.shape[0] * piece.shape[1])
    found = histories.finish() if has_histories else {}
    found["compressed_size"] = compressed.sizes
    return found | {name: np.concatenate(values, axis=1) for name, values in parts.items()}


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
