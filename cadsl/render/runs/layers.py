"""The layers of a run, frame by frame."""

from collections.abc import Iterable, Iterator

import numpy as np

from cadsl.model.layer import Layer
from cadsl.render.runs.steppable import Steppable
from cadsl.render.shading import Shading

_MOST_HELD_BYTES = 1 << 28
"""Enough for a film of a thousand frames of 256 × 256 real numbers."""


def visit_frames(run: Steppable, steps: int, every: int) -> Iterator[int]:
    """Take a run on by `steps`, pausing at the current frame and at each `every`-th after it."""
    end = run.step + steps
    for step in range(run.step, end + 1, every):
        run.advance(step - run.step)
        yield step
    run.advance(end - run.step)


def read_layer(run: Steppable, layer: Layer) -> np.ndarray:
    """A variable or given layer as it stands, `[s, z, y, x]`."""
    if layer.is_given and layer.values:
        frames = layer.values.array
        return np.broadcast_to(frames[run.step % len(frames)], run.cells.shape)
    return run.layers[layer.name]


def stream_layer(run: Steppable, layer: Layer, steps: int, every: int) -> Iterator[np.ndarray]:
    """A layer's frames in pieces `[s, t, z, y, x]`."""
    return (read_layer(run, layer)[:, None] for _ in visit_frames(run, steps, every))


def stream_levels(run: Steppable, shading: Shading, steps: int, every: int) -> Iterator[np.ndarray]:
    """The same frames shaded on one scale.

    If the scale has no stated ends, the frames are held until the last has shown them. Where they
    are too many for that, a twin of the run goes ahead instead.
    """
    frames: Iterable[np.ndarray] = stream_layer(run, shading.layer, steps, every)
    if not shading.is_fixed:
        if (steps // every + 1) * read_layer(run, shading.layer).nbytes <= _MOST_HELD_BYTES:
            shading.widen(frames := [frame.copy() for frame in frames])
        else:
            shading.widen(stream_layer(run.fork(), shading.layer, steps, every))
    return map(shading.shade, frames)
