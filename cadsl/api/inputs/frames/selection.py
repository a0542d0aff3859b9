"""The option `frames`, which reads runs as if they held only some of their frames."""

import re
import sys
from dataclasses import replace

from cadsl.api.inputs.options import FrameOptions
from cadsl.model.cells.history import History
from cadsl.model.errors import CadslError


def parse_frames(options: FrameOptions) -> range:
    """The frames to keep. `A..B` includes both ends, and either may be left out."""
    stated = options.get("frames")
    if isinstance(stated, range):
        span = stated
    elif ends := re.fullmatch(r"(\d{0,18})\.\.(\d{0,18})", ".." if stated is None else f"{stated}"):
        span = range(int(ends[1] or 0), int(ends[2]) + 1 if ends[2] else sys.maxsize)
    else:
        span = range(0)
    if not span or span.start < 0 or span.step != 1:
        raise CadslError(f"--frames takes A..B, from a first frame to a last, not {stated!r}")
    return span


def check_frames(span: range, length: int) -> None:
    """Refuse a span that begins after the last of so many frames."""
    if span.start >= length:
        raise CadslError(f"--frames begins at {span.start}, but the last frame is {length - 1}")


def select_frames(run: History, span: range) -> History:
    """The frames of a run that lie in a span."""
    kept = slice(span.start, span.stop)
    hidden = None if run.hidden is None else run.hidden[:, kept]
    return replace(
        run,
        cells=run.cells[:, kept].copy(),
        hidden=hidden if hidden is not None and hidden.any() else None,
        layers={name: values[:, kept] for name, values in run.layers.items()},
    )
