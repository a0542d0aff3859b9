"""Arrays that a spec names by a path from its own folder."""

from pathlib import Path

import numpy as np

from cadsl.formats.stored_frames import Frames
from cadsl.language.arrays import find_map_source, read_single_array
from cadsl.language.syntax.source import Source, Syntax, unquote
from cadsl.model.cells.raster import Raster
from cadsl.model.states import States


def read_path(file: Syntax, source: Source) -> Path:
    """The path in `from "PATH"`."""
    written = unquote(file.children[0])
    if not written.strip() or not written.isprintable():
        raise source.error(file, "a file's name belongs between these quotes")
    return source.folder / written


def read_array_file(file: Syntax, source: Source, states: States | None) -> Frames:
    """The array in `from "PATH"`: cells of `states` or, given none, a map of rules."""
    from cadsl.formats.frames import list_source_files

    path = read_path(file, source)
    with source.blame_file_at(file):
        frames = read_single_array(path if states else find_map_source(path), states)
        if states is None:
            frames.check_whole("this map")
    source.files.extend(list_source_files(path))
    return frames


def read_layer_file(file: Syntax, source: Source, name: str) -> np.ndarray | Raster:
    """The values in `from "PATH"` for the layer of that name."""
    from cadsl.formats.frames import list_source_files

    path = read_path(file, source)
    with source.blame_file_at(file):
        frames = read_single_array(find_map_source(path, name), as_levels=True)
    source.files.extend(list_source_files(path))
    return frames.make_raster() or frames.mark_holes()
