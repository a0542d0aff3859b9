"""Measures by name: one pass over a batch of runs gives all that need only its frames."""

from collections.abc import Callable, Collection, Mapping
from functools import partial

import numpy as np

from cadsl.analysis.aggregates import FrameBatch, evaluate_measure
from cadsl.analysis.damage import Twins
from cadsl.analysis.information import (
    DEFAULT_BLOCK,
    CellHistories,
    CompressedSize,
    compute_block_entropy,
)
from cadsl.analysis.runs import Runs, Simulated
from cadsl.model.expr import Expr

PER_FRAME = ("population", "density", "block_entropy", "damage")
PER_RUN = ("cell_entropy", "mutual_information", "compressed_size")
STATE_DENSITIES = "state densities"

Series = Callable[[FrameBatch], np.ndarray]


def measure(
    runs: Runs,
    names: Collection[str],
    own: Mapping[str, Expr],
    block: int | None = None,
    on_piece: Callable[[np.ndarray], object] | None = None,
) -> dict[str, np.ndarray]:
    """The built-in measures in `names`, and a spec's `own`, which hide any of the same name.

    Those of `PER_FRAME` and `own` are `[s, t]`, those of `PER_RUN` are `[s]`, and
    `STATE_DENSITIES` is `[s, t, state]`. `on_piece` is shown the frames as they pass.
    """
    names = set(names) - set(own)
    series = {name: f for name, f in _measure_series(block).items() if name in names}
    series |= {name: partial(evaluate_measure, expression) for name, expression in own.items()}
    if "damage" in names and isinstance(runs, Simulated):
        series["damage"] = Twins(runs).damage
    histories = CellHistories(runs.states, runs.box.size)
    compressed = CompressedSize(runs.states, len(runs.times))
    listeners = [on_piece] if on_piece else []
    listeners += [histories.add] if names & {"cell_entropy", "mutual_information"} else []
    listeners += [compressed.add] if "compressed_size" in names else []

    parts: dict[str, list[np.ndarray]] = {name: [] for name in series}
    times = runs.times
    for piece in runs.pieces() if series or listeners else ():
        scene = FrameBatch(piece, times[: piece.shape[1]], runs.states, runs.edges, runs.box.corner)
        times = times[piece.shape[1] :]
        for name, function in series.items():
            parts[name].append(function(scene))
        for listener in listeners:
            listener(piece)

    found = {name: np.concatenate(values, axis=1) for name, values in parts.items()}
    finishers = {
        "cell_entropy": histories.cell_entropy,
        "mutual_information": histories.mutual_information,
        "compressed_size": lambda: compressed.sizes,
    }
    return found | {name: finish() for name, finish in finishers.items() if name in names}


def _measure_series(block: int | None) -> dict[str, Series]:
    return {
        "population": lambda scene: _measure_counts(scene)[..., 1:].sum(axis=-1),
        "density": lambda scene: _measure_densities(scene)[..., 1:].sum(axis=-1),
        STATE_DENSITIES: _measure_densities,
        "block_entropy": lambda scene: compute_block_entropy(
            scene.cells, scene.states, scene.edges, block or DEFAULT_BLOCK[len(scene.edges)]
        ),
    }


def _measure_counts(scene: FrameBatch) -> np.ndarray:
    return scene.counts[..., : len(scene.states)]


def _measure_densities(scene: FrameBatch) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return _measure_counts(scene) / _measure_counts(scene).sum(axis=-1, keepdims=True)
