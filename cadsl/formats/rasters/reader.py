"""Raster files as frames: joined into runs, aligned to the first, and stored in little room."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from cadsl.formats.rasters.alignment import align_raster, find_window, share_grid
from cadsl.formats.rasters.ascii_grid import open_ascii_grid
from cadsl.formats.rasters.geotiff import open_geotiff
from cadsl.formats.rasters.stored_raster import StoredRaster, Strip
from cadsl.formats.stored_frames import Frames, name_run, remark_on_run
from cadsl.formats.text import blame_file
from cadsl.model import limits
from cadsl.model.arrays import find_integer_type, has_fractions
from cadsl.model.cells.raster import Raster, RasterProfile


def read_rasters(paths: Sequence[Path], as_levels: bool, folder: Path | None) -> list[Frames]:
    """The files of one frame as one run, and each other file as a run.

    With `as_levels` the values are a layer's: scaled as the file says, and real if stored so.
    """
    files = [
        open_geotiff(path, as_levels) if ".tif" in path.suffix.lower() else open_ascii_grid(path)
        for path in paths
    ]
    runs = [_read_run([file], file.name, as_levels) for file in files if file.count > 1]
    if maps := [file for file in files if file.count == 1]:
        name = str(folder or name_run([Path(file.name) for file in maps]))
        runs.insert(0, _read_run(maps, name, as_levels))
    return runs


def join_maps(maps: Sequence[Frames], name: str, as_levels: bool) -> Frames:
    """Maps of one frame each, which have been read already, as one run."""

    def wrap(frames: Frames) -> StoredRaster:
        raster = frames.make_raster()
        assert raster is not None
        shape = (1, *raster.profile.shape)
        holes = np.zeros(shape, bool) if raster.holes is None else raster.holes.reshape(shape)
        strip = Strip(0, 0, raster.values.reshape(shape), holes)
        return StoredRaster(frames.name, raster.profile, 1, lambda: iter([strip]))

    return _read_run(list(map(wrap, maps)), name, as_levels)


def _read_run(files: Sequence[StoredRaster], name: str, as_levels: bool) -> Frames:
    first, notes = files[0], remark_on_run([Path(file.name) for file in files], "maps")
    stack, start = _Stack(sum(file.count for file in files), first.profile, as_levels), 0
    for file in files:
        with blame_file(file.name):
            if share_grid(file.profile, first.profile):
                stack.fill(file, start)
            else:
                how = stack.fill_aligned(file, start)
                notes.append(f"{Path(file.name).name} {how} to {Path(first.name).name}")
        start += file.count
    legend = {code: color for file in files[::-1] for code, color in file.profile.legend.items()}
    profile = replace(first.profile, legend=legend)
    axes = "tyx" if first.is_map or stack.has_holes or len(files) > 1 else None
    holes = stack.holes if stack.has_holes else None
    frames = Frames(stack.values, name, notes, hidden=holes, axes=axes, profile=profile)
    if start == 1:
        frames = replace(frames.map_arrays(lambda array: array[0]), axes=axes and "yx")
    return frames if as_levels else frames.split_nodata()


class _Stack:
    """Frames in the narrowest type that holds their codes, with 0 in the holes.

    So maps of classes take a byte to a cell, whatever type their files have.
    """

    def __init__(self, count: int, profile: RasterProfile, keeps_reals: bool) -> None:
        limits.HISTORY_BYTES.check(count * profile.shape[0] * profile.shape[1])
        self.values = np.zeros((count, *profile.shape), np.uint8)
        self.holes = np.zeros(self.values.shape, bool)  # Takes no memory until it is written to.
        self.has_holes = False
        self._profile, self._keeps_reals = profile, keeps_reals

    def fill(self, file: StoredRaster, start: int) -> None:
        """Read a file into the frames from `start` on."""
        for strip in file.read_strips():
            self._put(strip._replace(frame=start + strip.frame))

    def fill_aligned(self, file: StoredRaster, start: int) -> str:
        """The same for a file on another grid, cut to what is needed. Say how it was aligned."""
        rows, columns, window = find_window(file.profile, self._profile)
        own = _Stack(file.count, window, self._keeps_reals)
        for frame, row, values, holes in file.read_strips():
            part = np.s_[:, max(0, rows.start - row) : max(0, rows.stop - row), columns]
            if values[part].size:
                own._put(Strip(frame, max(0, row - rows.start), values[part], holes[part]))
        raster = Raster(own.values, own.holes, window)
        aligned, how = align_raster(raster, self._profile, has_fractions(own.values))
        del own, raster
        assert aligned.holes is not None
        self._put(Strip(start, 0, aligned.values, aligned.holes))
        return how

    def _put(self, strip: Strip) -> None:
        frame, row, values, holes = strip
        place = np.s_[frame : frame + len(values), row : row + values.shape[1]]
        if holes.any():
            values[holes], self.holes[place], self.has_holes = 0, holes, True
        dtype = np.result_type(self.values, self._find_type(values))
        if dtype != self.values.dtype:
            limits.HISTORY_BYTES.check(self.values.size * dtype.itemsize)
            self.values = self.values.astype(dtype)
        self.values[place] = values

    def _find_type(self, values: np.ndarray) -> np.dtype:
        low, high = values.min().item(), values.max().item()
        is_real = values.dtype.kind == "f" and (self._keeps_reals or has_fractions(values))
        if is_real or max(-low, high) > limits.MAGNITUDE.most:
            return values.dtype
        return find_integer_type(int(low), int(high))
