"""A run as a GIF or a film. That of a 1-D run is one frame, its spacetime diagram."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from cadsl.formats.pictures.cell_copy import append_cell_copy
from cadsl.formats.pictures.video import write_video
from cadsl.render.images import FRAME_MILLISECONDS, draw_film, make_sheets, save_gif
from cadsl.render.shading import Coloring


def write_gif(
    path: Path,
    chunks: Iterable[np.ndarray],
    coloring: Coloring,
    dims: int,
    scale: int | None = None,
) -> None:
    """Write consecutive pieces `[s, t, z, y, x]` of a run as a GIF."""
    sheets = make_sheets(chunks, coloring, dims, scale)
    with path.open("w+b") as file, append_cell_copy(file, sheets) as copied:
        save_gif(file, copied, coloring, scale)


def write_film(
    path: Path,
    suffix: str,
    chunks: Iterable[np.ndarray],
    coloring: Coloring,
    dims: int,
    scale: int | None = None,
) -> None:
    """Write the same as an `.mp4` or a `.webm`."""
    frames, comment = draw_film(make_sheets(chunks, coloring, dims, scale), coloring, scale)
    write_video(path, suffix, frames, FRAME_MILLISECONDS, comment)
