"""Arrays whose axes have names: NetCDF files, Zarr stores and `xarray.DataArray`s."""

import json
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import xarray

from cadsl.formats.arrays.numpy_files import choose_key
from cadsl.formats.rasters.chunks import check_chunks
from cadsl.formats.rasters.stored_raster import find_holes
from cadsl.formats.stored_frames import Frames
from cadsl.formats.text import read_text
from cadsl.model import limits
from cadsl.model.cells.raster import RasterProfile
from cadsl.model.errors import CadslError

_AXIS_NAMES = {
    "s": ("s", "sample", "run", "member", "batch"),
    "t": ("t", "time", "step", "frame", "year", "date", "band", "generation"),
    "z": ("z", "depth", "level"),
    "y": ("y", "lat", "latitude", "northing", "row"),
    "x": ("x", "lon", "longitude", "easting", "col", "column"),
}
_AXES = {name: axis for axis, names in _AXIS_NAMES.items() for name in names}
_NAMED_READINGS = re.compile("s?t?(x|xy|xyz)")
_CELL_NUMBERS = (1, 0, -0.5, 0, 1, -0.5)
"""The transform of coordinates that only count the cells from 0."""

_ZARR_METADATA = (".zarray", ".zmetadata", "zarr.json")


def read_labelled_array(path: Path, key: str, name: str) -> Frames:
    """The variable `key` of a file or store or, with no key, its `frames` or its only array."""
    with _open(path) as dataset:
        keys = [str(each) for each, array in dataset.data_vars.items() if array.ndim > 1]
        keys = [each for each in keys if not each.endswith(("_bnds", "_bounds"))]
        array = dataset[key if key in dataset.data_vars else choose_key(path, keys, key)]
        for part in (array, *array.coords.values()):
            chunk = part.encoding.get("chunks") or part.encoding.get("chunksizes") or ()
            limits.DECODED_BYTES.check(max(part.size, prod(chunk)) * part.dtype.itemsize)
            # HDF5 and Zarr spend some kilobytes on each chunk before they read any.
            limits.ARRAY_CHUNKS.check(
                prod(-(-side // its) for side, its in zip(part.shape, chunk, strict=False))
            )
            if chunk:
                check_chunks(path, str(part.name), prod(part.encoding.get("shards") or chunk))
        if (mapping := array.attrs.get("grid_mapping")) in dataset.data_vars:
            array = array.assign_coords({mapping: ((), 0, dataset[mapping].attrs)})
        return wrap_labelled_array(array, name)


def wrap_labelled_array(array: xarray.DataArray, name: str) -> Frames:
    """Frames with the axes that the dimensions name, and the place that the coordinates give."""
    array = _run_forward(array)
    values, stated = array.to_numpy(), array.encoding | array.attrs
    axes = "".join(_AXES.get(str(dim).lower(), "?") for dim in array.dims)
    in_order = "".join(sorted(axes, key="stxyz?".index))
    frames = Frames(values, name, axes=axes if _NAMED_READINGS.fullmatch(in_order) else None)
    if values.dtype.kind not in "iuf":
        return frames
    fills = (np.ravel(stated.get(key, ())) for key in ("_FillValue", "missing_value", "nodata"))
    nodata = next((float(it[0]) for it in fills if it.size and it.dtype.kind in "iuf"), None)
    holes = find_holes(values, nodata)
    if values.dtype.kind == "i" and array.attrs.get("_Unsigned") == "true":
        values = values.astype(f"u{values.itemsize}")  # Classic NetCDF has no unsigned types.
        nodata = None if nodata is None else nodata % 256**values.itemsize
    scale, offset = array.attrs.get("scale_factor", 1), array.attrs.get("add_offset", 0)
    values = values if (scale, offset) == (1, 0) else values * scale + offset
    crs = _find_projection(array)
    hidden = holes if holes.any() else None
    unplaced = Frames(values, name, hidden=hidden, axes=frames.axes)
    if frames.axes is None or not in_order.endswith("xy"):
        return unplaced
    y, x = (array.dims[axes.index(axis)] for axis in "yx")
    shape, transform = (array.sizes[y], array.sizes[x]), _find_transform(array, x, y)
    if nodata is None and crs is None and transform in (None, _CELL_NUMBERS):
        return unplaced
    profile = RasterProfile(shape, values.dtype.name, transform, crs, nodata)
    values = values if hidden is None else np.where(holes, 0, values)
    return Frames(values, name, hidden=hidden, axes=axes, profile=profile).split_nodata()


def _run_forward(array: xarray.DataArray) -> xarray.DataArray:
    """The array with time reversed, if its times are numbers or dates that only fall."""
    for dim in array.dims:
        is_time = _AXES.get(str(dim).lower()) == "t" and dim in array.coords
        if is_time and array[dim].dtype.kind in "iufmM":
            times = array[dim].to_numpy()
            if (times[1:] < times[:-1]).all():
                return array.isel({dim: slice(None, None, -1)})
    return array


def _find_projection(array: xarray.DataArray) -> str | None:
    """The text that the CF conventions, GDAL and rioxarray leave on a coordinate."""
    texts = (
        it.attrs.get(key) for it in array.coords.values() for key in ("crs_wkt", "spatial_ref")
    )
    if (text := next((text for text in texts if isinstance(text, str) and text), None)) is None:
        return None
    from cadsl.formats.rasters.alignment import parse_projection

    return parse_projection(text)


def _find_transform(array: xarray.DataArray, x: Any, y: Any) -> tuple[float, ...] | None:
    """The transform of cells whose centres are evenly spaced."""
    lines = []
    for dim in (x, y):
        if dim not in array.coords or array[dim].dtype.kind not in "iuf" or array.sizes[dim] < 2:
            return None
        centres = array[dim].to_numpy().astype(float)
        side = (centres[-1] - centres[0]) / (len(centres) - 1)
        if not side or not np.allclose(np.diff(centres), side, rtol=0.01, atol=0):
            return None
        lines.append((float(side), float(centres[0] - side / 2)))
    (dx, left), (dy, top) = lines
    return dx, 0, left, 0, dy, top


@contextmanager
def _open(path: Path) -> Iterator[xarray.Dataset]:
    """A dataset of which nothing is loaded or decoded yet."""
    lazy: dict[str, Any] = {"decode_cf": False, "create_default_indexes": False}
    path.stat()
    try:
        with warnings.catch_warnings(action="ignore"):
            dataset = _open_zarr(path, lazy) if path.is_dir() else _open_netcdf(path, lazy)
            with dataset:
                yield dataset
    except CadslError:
        raise
    except Exception as error:  # Each library and codec beneath xarray has errors of its own.
        kind = "Zarr store" if path.is_dir() else "NetCDF file"
        raise CadslError(f"this is no {kind}, or a damaged one ({error})") from error


def _open_zarr(path: Path, lazy: dict[str, Any]) -> xarray.Dataset:
    import dask.array
    import zarr

    for file in path.rglob("*"):
        if file.is_symlink():
            raise CadslError(f"{file.relative_to(path)} is a link, which is not followed")
        if file.name in _ZARR_METADATA and _names_pickle(read_text(file)):
            raise CadslError("this holds pickled Python objects, which cadsl never loads")
    node = zarr.open(zarr.storage.LocalStore(path, read_only=True), mode="r")
    if isinstance(node, zarr.Group):
        if all(_name_dimensions(array) or not array.ndim for array in node.array_values()):
            return xarray.open_dataset(node.store, engine="zarr", **lazy)  # type: ignore[arg-type]
        arrays = dict(node.arrays())
    else:
        arrays = {"frames": node}
    return xarray.Dataset(
        {
            key: xarray.Variable(
                _name_dimensions(array) or [f"{key}_{axis}" for axis in range(array.ndim)],
                dask.array.from_array(array, chunks=-1, name=False),
                encoding={"chunks": array.chunks, "shards": array.shards},
            )
            for key, array in arrays.items()
        }
    )


def _name_dimensions(array: Any) -> Any:
    return getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS")


def _names_pickle(metadata: str) -> bool:
    """Whether any codec is the one that would run what a chunk tells it to."""
    names: list[object] = []
    json.loads(metadata, object_hook=lambda it: names.extend([it.get("id"), it.get("name")]))
    return any(name in ("pickle", "numcodecs.pickle") for name in names)


def _open_netcdf(path: Path, lazy: dict[str, Any]) -> xarray.Dataset:
    import h5py

    if not h5py.is_hdf5(path):
        return xarray.open_dataset(path.resolve(), engine="scipy", **lazy)
    with h5py.File(path) as file:
        links: list[tuple[str, object]] = []
        file.visititems_links(lambda name, link: links.append((name, link)))
        leads_out = any(isinstance(link, h5py.ExternalLink) for _, link in links) or any(
            isinstance(item := file[name], h5py.Dataset) and (item.external or item.is_virtual)
            for name, _ in links
        )
    if leads_out:
        raise CadslError("this keeps cells in other files, which are not opened")
    return xarray.open_dataset(path.resolve(), engine="h5netcdf", phony_dims="sort", **lazy)
