"""A run as a PNG, a GIF or a film. That of a 1-D run is one picture, its spacetime diagram."""

from collections import deque
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from cadsl.formats.pictures import video
from cadsl.formats.pictures.cell_copy import append_cell_copy
from cadsl.render.images import FRAME_MILLISECONDS, draw_film, make_sheets, save_gif, save_png
from cadsl.render.shading import Coloring


def write_pictures(
    path: Path,
    chunks: Iterable[np.ndarray],
    coloring: Coloring,
    dims: int,
    scale: int | None = None,
) -> None:
    """Write consecutive pieces `[s, t, z, y, x]` of a run, in the format that the path names.

    A PNG has room for the last frame alone.
    """
    sheets, suffix = make_sheets(chunks, coloring, dims, scale), path.suffix.lower()
    if suffix in video.SUFFIXES:
        frames, comment = draw_film(sheets, coloring, scale)
        video.write_video(path, frames, FRAME_MILLISECONDS, comment)
    elif suffix == ".gif":
        with path.open("w+b") as file, append_cell_copy(file, sheets) as copied:
            save_gif(file, copied, coloring, scale)
    else:
        with path.open("w+b") as file:
            save_png(file, deque(sheets, maxlen=1).pop(), coloring, scale)
