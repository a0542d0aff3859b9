"""Laying a raster on another's grid."""

import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import rasterio
from rasterio.crs import CRS
from rasterio.errors import CRSError
from rasterio.warp import Resampling, reproject, transform

from cadsl.model.cells.raster import Raster, RasterProfile
from cadsl.model.errors import CadslError

_SAME_PLACE = 0.01
"""Corners within this share of a cell are the same, as headers round their coordinates."""

_NAMES_FILE = re.compile(r"PARAMETERFILE|grids|\+(init|file|model)\b|GEOIDMODEL", re.IGNORECASE)
_ANY_PLANE = 'LOCAL_CS["plane",UNIT["metre",1]]'
"""Stands in where the rasters share a projection, so that only their transforms count."""

_FARTHEST = 1e11
"""Beyond the Earth in any unit down to millimetres. GDAL unwinds a longitude one turn at a time."""

_SAMPLES, _KERNEL_REACH = 65, 3
"""The points along a side that find a grid's place on another, and the cells to keep round it."""


def parse_projection(text: str) -> str:
    """A projection in any dialect of well-known text, as a profile holds it."""
    try:
        with rasterio.Env():  # Without one, GDAL prints its errors as well.
            return CRS.from_wkt(text).to_wkt()
    except CRSError:
        raise CadslError("the projection is not in well-known text") from None


def share_grid(profile: RasterProfile, target: RasterProfile) -> bool:
    """Whether two rasters have the same cells. One that lies nowhere needs only the same shape."""
    if profile.shape != target.shape or profile.transform is None or target.transform is None:
        return profile.shape == target.shape
    rows, columns = profile.shape
    corners = np.array([[0, columns, 0], [0, 0, rows], [1, 1, 1]])
    own, wanted = (np.reshape(each, (2, 3)) for each in (profile.transform, target.transform))
    cell = np.sqrt(abs(np.linalg.det(wanted[:, :2])))
    is_near = np.abs((own - wanted) @ corners).max() <= _SAME_PLACE * cell
    return bool(is_near) and not _differ_in_projection(profile, target)


def _differ_in_projection(profile: RasterProfile, target: RasterProfile) -> bool:
    if profile.crs is None or target.crs is None or profile.crs == target.crs:
        return False
    return CRS.from_wkt(profile.crs) != CRS.from_wkt(target.crs)


def _choose_projections(profile: RasterProfile, target: RasterProfile) -> list[str | None]:
    """The projections to warp from and to, if the rasters can be aligned."""
    if profile.transform is None or target.transform is None:
        sizes = [f"{columns}x{rows}" for rows, columns in (profile.shape, target.shape)]
        raise CadslError(
            f"this is {sizes[0]} cells and the first map {sizes[1]}; "
            "they cannot be aligned unless both say where they lie"
        )
    if not (np.abs([profile.transform, target.transform]) < _FARTHEST).all():
        raise CadslError("the coordinates of this map or the first are damaged")
    if not _differ_in_projection(profile, target):
        return [_ANY_PLANE, _ANY_PLANE]
    if _NAMES_FILE.search(f"{profile.crs} {target.crs}"):
        raise CadslError("a projection names a file of corrections; reproject the map in a GIS")
    return [profile.crs, target.crs]


def find_window(
    profile: RasterProfile, target: RasterProfile
) -> tuple[slice, slice, RasterProfile]:
    """The rows and columns that a raster needs to cover the target, and their own profile."""
    source_crs, target_crs = _choose_projections(profile, target)
    own, wanted = (np.reshape(it.transform or (), (2, 3)) for it in (profile, target))
    lines = [np.linspace(-_KERNEL_REACH, it + _KERNEL_REACH, _SAMPLES) for it in target.shape]
    points = wanted[:, :2] @ np.reshape(np.meshgrid(*lines[::-1]), (2, -1)) + wanted[:, 2:]
    first, end = np.zeros(2, int), np.array(profile.shape)
    with suppress(Exception), rasterio.Env(), np.errstate(all="raise"):  # Warping will say why.
        if is_reprojected := source_crs != target_crs:
            points = np.array(transform(target_crs, source_crs, *points))
        places = np.linalg.solve(own[:, :2], points - own[:, 2:])[::-1].reshape(2, _SAMPLES, -1)
        reach = _KERNEL_REACH + np.max([np.abs(np.diff(places, axis=it)).max() for it in (1, 2)])
        low, high = places.min(axis=(1, 2)), places.max(axis=(1, 2))
        if not is_reprojected or ((low >= 0) & (high <= end)).all():  # Longitudes may wrap round.
            first = (low - reach).clip(0, end - 1).astype(int)
            end = (high + reach).clip(first + 1, end).astype(int)
    (top, left), (bottom, right) = first.tolist(), end.tolist()
    moved = tuple((own @ [[1, 0, left], [0, 1, top], [0, 0, 1]]).ravel().tolist())
    window = replace(profile, shape=(bottom - top, right - left), transform=moved)
    return slice(top, bottom), slice(left, right), window


def align_raster(raster: Raster, target: RasterProfile, is_smooth: bool) -> tuple[Raster, str]:
    """The raster on the target's grid, with holes where it does not reach, and words that say so.

    Each cell takes the value under its centre or, if the raster `is_smooth`, an interpolated one.
    The words are to follow the raster's name in a note.
    """
    rows, columns, profile = find_window(raster.profile, target)
    source_crs, target_crs = _choose_projections(profile, target)
    places = {
        "src_transform": rasterio.Affine(*profile.transform or ()),
        "dst_transform": rasterio.Affine(*target.transform or ()),
        "src_crs": source_crs,
        "dst_crs": target_crs,
    }

    def warp(array: np.ndarray, **how: object) -> np.ndarray:
        result = np.zeros((*array.shape[:-2], *target.shape), array.dtype)
        try:
            reproject(array, result, **places, **how)
        except Exception as error:  # rasterio does not export the classes of GDAL's errors.
            raise CadslError(f"this cannot be aligned to the first map ({error})") from error
        return result

    values = raster.values[..., rows, columns]
    holes = np.broadcast_to(False, raster.values.shape) if raster.holes is None else raster.holes
    holes = holes[..., rows, columns]
    gaps = warp((~holes).view(np.uint8)) == 0
    if gaps.all():
        raise CadslError("this does not overlap the first map; check the projection of each")
    if is_smooth:
        values = np.where(holes, np.float32(np.nan), values)
        values = warp(values, resampling=Resampling.bilinear, src_nodata=np.nan, dst_nodata=np.nan)
        gaps |= np.isnan(values)
    else:
        values = warp(values)
    values[gaps] = 0
    what = "in another projection" if source_crs != target_crs else "on another grid"
    how = "bilinear interpolation" if is_smooth else "nearest neighbor"
    return Raster(values, gaps, target), f"is {what}, and is aligned by {how}"
