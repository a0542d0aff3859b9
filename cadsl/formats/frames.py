"""Frames from files of any kind, for starts and for discovery."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np

from cadsl.formats.arrays.number_text import parse_numbers
from cadsl.formats.arrays.numpy_files import read_npy, read_npz
from cadsl.formats.patterns.files import is_pattern_file, read_pattern
from cadsl.formats.stored_frames import Crop, Frames, Headers, name_run, remark_on_run
from cadsl.formats.text import blame_file, read_text
from cadsl.model import limits
from cadsl.model.errors import CadslError, Location

_TIFFS, _FILMS = (".tif", ".tiff"), (".mp4", ".webm")
_BITMAPS = (".bmp", ".pbm", ".pgm", ".ppm")
_PICTURES = (".png", ".gif", ".jpg", ".jpeg", ".webp", *_BITMAPS, *_TIFFS, *_FILMS)
_TABLES = (".npy", ".csv", ".tsv", ".txt", ".dat")
_LABELLED = (".nc", ".nc4", ".zarr")
_ZARR_ROOTS = ("zarr.json", ".zgroup", ".zarray")
_SUFFIXES = (".npz", ".asc", *_LABELLED, *_TABLES, *_PICTURES)
_KEYED = re.compile(r"(.*?\.(?:npz|nc4?|zarr))/?:(.*)", re.IGNORECASE)
_GRID_HEADER = re.compile(rb"(\xef\xbb\xbf)?\s*n(cols|rows)\s+\d", re.IGNORECASE)


def read_frames(
    sources: Sequence[str | Path],
    cell_size: float | None = None,
    crop: Crop | str | None = None,
    colors: Sequence[str | None] = (),
    headers: Headers | None = None,
    as_levels: bool = False,
    states: int | None = None,
    keeps_ties: bool = False,
) -> list[Frames]:
    """One `Frames` for each run in some files and folders, pictures last.

    Maps or still pictures are the frames of one run, and so are the files of a folder.
    `cell_size`, `crop` and `states` override what is found in pictures. `colors` has the `#rrggbb`
    of each state, if a picture is to be matched with them. `headers` settles what a table leaves
    open. `as_levels` takes a gray picture as the numbers of a layer. Unless the caller
    `keeps_ties`, a picture that has several readings as good is refused.
    """
    runs, groups = [], []
    for _, alike in groupby(_order_sources(sources), _is_array_source):
        arrays, images = _read_arrays(alike, headers)
        runs += arrays
        for folder, paths in images.items():
            rasters = _select_rasters(paths, trusts_looks=(cell_size, crop, states) == (None,) * 3)
            if rasters:
                from cadsl.formats.rasters.reader import read_rasters

                runs += read_rasters(rasters, as_levels, folder)
            # Pictures in a folder of maps are their previews.
            if not (rasters and folder) and (pictures := [it for it in paths if it not in rasters]):
                groups.append((str(folder or name_run(pictures)), pictures))
    if groups:
        from cadsl.formats.pictures.reader import read_pictures

        box = None if crop is None else _parse_box(crop)
        runs += read_pictures(groups, cell_size, box, colors, as_levels, states)
        for run in runs:
            if run.tie and not (keeps_ties and len(runs) == 1):
                raise CadslError(run.tie, Location(run.name))
        return runs
    if cell_size is not None or crop is not None or states is not None:
        raise CadslError("--cell-size, --crop and --states are for pictures, and there are none")
    return runs


def _is_array_source(source: str | Path) -> bool:
    path = _parse_source_path(source)
    return path.suffix.lower() in (".npy", ".npz", ".csv", ".tsv", *_LABELLED)


def _read_arrays(
    sources: Iterable[str | Path], headers: Headers | None
) -> tuple[list[Frames], dict[Path | None, list[Path]]]:
    """The arrays among some sources, and the maps and pictures, unread, by their folder."""
    runs = []
    images: dict[Path | None, list[Path]] = {None: []}
    for source in sources:
        path = _parse_source_path(source)
        with blame_file(path):
            if not _is_folder(path):
                if path.suffix.lower() in _PICTURES or _is_ascii_grid(path):
                    images[None].append(path)
                else:
                    runs.append(_read_array(source, headers))
            elif listed := _list_images(path):
                images[path] = listed
            elif listed := _list_files(path, _LABELLED):
                runs += [_read_array(file, headers) for file in listed]
            else:
                runs.append(_read_folder(path, headers))
    return runs, images


def is_frames_source(source: str | Path) -> bool:
    """Whether the name is that of an array, a table, a map, a picture or a folder."""
    path = _parse_source_path(source)
    return path.suffix.lower() in _SUFFIXES or path.is_dir()


def list_source_files(source: str | Path) -> list[Path]:
    """The file of a source or, for a folder, its files of any kind that frames come in."""
    path = _parse_source_path(source)
    with blame_file(path):
        return _list_files(path, _SUFFIXES) if _is_folder(path) else [path]


def _parse_source_path(source: str | Path) -> Path:
    """The file of a source, which may be `data.npz:key`."""
    keyed = _KEYED.fullmatch(str(source))
    return Path(keyed[1] if keyed else source)


def _is_folder(path: Path) -> bool:
    """Whether a path is a folder of frames, which a Zarr store is not."""
    return path.is_dir() and not any((path / name).exists() for name in _ZARR_ROOTS)


def _is_ascii_grid(path: Path) -> bool:
    if path.suffix.lower() not in (".txt", ".grd") or not path.is_file():
        return path.suffix.lower() == ".asc"
    with path.open("rb") as file:
        return bool(_GRID_HEADER.match(file.read(256)))


def _list_images(folder: Path) -> list[Path]:
    """The maps and pictures in a folder."""
    files = _list_files(folder, (*_PICTURES, ".asc", ".txt", ".grd"))
    return [path for path in files if path.suffix.lower() in _PICTURES or _is_ascii_grid(path)]


def _select_rasters(paths: Sequence[Path], trusts_looks: bool) -> list[Path]:
    """The ASCII grids, and the TIFFs unless they are pictures."""
    pictures = set(_PICTURES)
    if tiffs := [path for path in paths if path.suffix.lower() in _TIFFS]:
        from cadsl.formats.rasters.tiff_kinds import hold_numbers

        if hold_numbers(tiffs, trusts_looks):
            pictures -= set(_TIFFS)
    return [path for path in paths if path.suffix.lower() not in pictures]


def _order_sources(sources: Sequence[str | Path]) -> Sequence[str | Path]:
    """The sources as listed, unless a shell has put `t10` before `t2`.

    A shell sorts by character or, in most languages, by letters and digits alone.
    """
    names = list(map(str, sources))
    parts = [re.split(r"([0-9]+)", name) for name in names]
    if len(set(map(len, parts))) != 1:
        return sources
    varying = [place for place, each in enumerate(zip(*parts, strict=True)) if len(set(each)) > 1]
    is_sorted = names in (sorted(names), sorted(names, key=lambda name: re.sub(r"\W|_", "", name)))
    if len(varying) != 1 or varying[0] % 2 == 0 or not is_sorted:
        return sources
    return sorted(sources, key=lambda source: _make_natural_key(Path(source)))


def _make_natural_key(path: Path) -> list[str | int]:
    """A sort key that puts `frame2` before `frame10`."""
    parts = re.split(r"([0-9]+)", str(path).lower())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)]


def _list_files(folder: Path, suffixes: Sequence[str]) -> list[Path]:
    files = (path for path in folder.iterdir() if path.suffix.lower() in suffixes)
    return sorted((path for path in files if not path.name.startswith(".")), key=_make_natural_key)


def _read_folder(folder: Path, headers: Headers | None) -> Frames:
    paths = next(filter(None, (_list_files(folder, [suffix]) for suffix in _TABLES)), None)
    if paths is None:
        raise CadslError(f"this folder has no maps, no pictures and no {', '.join(_TABLES)} files")
    parts = [_read_array(path, headers) for path in paths]
    for part in parts:
        if part.array.shape != parts[0].array.shape:
            raise CadslError(
                f"this has shape {part.array.shape}, but {paths[0].name} has "
                f"{parts[0].array.shape}; a folder is one run, so name several runs one by one",
                Location(part.name),
            )
    limits.HISTORY_BYTES.check(sum(part.array.nbytes for part in parts))
    array = np.stack([part.array for part in parts]) if len(parts) > 1 else parts[0].array
    return Frames(array, str(folder), remark_on_run(paths, "files") + parts[0].notes)


def _read_array(source: str | Path, headers: Headers | None) -> Frames:
    path, name = _parse_source_path(source), str(source)
    key = keyed[2] if (keyed := _KEYED.fullmatch(name)) else ""
    with blame_file(name):
        if path.suffix.lower() == ".npy":
            frames = Frames(read_npy(path), name)
        elif path.suffix.lower() == ".npz":
            frames = Frames(read_npz(path, key), name)
        elif path.suffix.lower() in _LABELLED or path.is_dir():
            from cadsl.formats.rasters.labelled_arrays import read_labelled_array

            frames = read_labelled_array(path, key, name)
        elif is_pattern_file(path):
            frames = Frames(read_pattern(path).pattern.dense()[0], name)
        else:
            frames = parse_numbers(
                read_text(path, limits.TEXT_BYTES, errors="replace"), name, headers
            )
        if frames.array.dtype.kind not in "biuf":
            raise CadslError(f"cells are whole numbers, and this holds {frames.array.dtype}")
        if not frames.array.size or not frames.array.ndim:
            raise CadslError(f"this holds no frames: its shape is {frames.array.shape}")
        return frames


def _parse_box(crop: Crop | str) -> Crop:
    try:
        left, top, right, bottom = map(int, crop.split(",") if isinstance(crop, str) else crop)
    except (TypeError, ValueError):
        raise CadslError(f"cannot read the crop {crop!r}; write LEFT,TOP,RIGHT,BOTTOM") from None
    return left, top, right, bottom
