"""Laying a raster on another's grid."""

import re

import numpy as np
import rasterio
from rasterio.crs import CRS
from rasterio.errors import CRSError
from rasterio.warp import Resampling, reproject

from cadsl.model.cells.raster import Raster, RasterProfile
from cadsl.model.errors import CadslError

_SAME_PLACE = 0.01
"""Corners within this share of a cell are the same, as headers round their coordinates."""

_NAMES_FILE = re.compile(r"PARAMETERFILE|grids|\+(init|file|model)\b|GEOIDMODEL", re.IGNORECASE)
_ANY_PLANE = 'LOCAL_CS["plane",UNIT["metre",1]]'
"""Stands in where the rasters share a projection, so that only their transforms count."""

_FARTHEST = 1e11
"""Beyond the Earth in any unit down to millimetres. GDAL unwinds a longitude one turn at a time."""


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


def align_raster(raster: Raster, target: RasterProfile, is_smooth: bool) -> tuple[Raster, str]:
    """The raster on the target's grid, with holes where it does not reach, and words that say so.

    Each cell takes the value under its centre or, if the raster `is_smooth`, an interpolated one.
    The words are to follow the raster's name in a note.
    """
    profile = raster.profile
    if profile.transform is None or target.transform is None:
        sizes = [f"{columns}x{rows}" for rows, columns in (profile.shape, target.shape)]
        raise CadslError(
            f"this is {sizes[0]} cells and the first map {sizes[1]}; "
            "they cannot be aligned unless both say where they lie"
        )
    if not (np.abs([profile.transform, target.transform]) < _FARTHEST).all():
        raise CadslError("the coordinates of this map or the first are damaged")
    source_crs, target_crs = profile.crs, target.crs
    if not (is_reprojected := _differ_in_projection(profile, target)):
        source_crs = target_crs = _ANY_PLANE
    elif _NAMES_FILE.search(f"{source_crs} {target_crs}"):
        raise CadslError("a projection names a file of corrections; reproject the map in a GIS")
    places = {
        "src_transform": rasterio.Affine(*profile.transform),
        "dst_transform": rasterio.Affine(*target.transform),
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

    holes = np.zeros(raster.values.shape, bool) if raster.holes is None else raster.holes
    gaps = warp((~holes).view(np.uint8)) == 0
    if gaps.all():
        raise CadslError("this does not overlap the first map; check the projection of each")
    if is_smooth:
        values = np.where(holes, np.float32(np.nan), raster.values)
        values = warp(values, resampling=Resampling.bilinear, src_nodata=np.nan, dst_nodata=np.nan)
        gaps |= np.isnan(values)
    else:
        values = warp(raster.values)
    values[gaps] = 0
    what = "in another projection" if is_reprojected else "on another grid"
    how = "bilinear interpolation" if is_smooth else "nearest neighbor"
    return Raster(values, gaps, target), f"is {what}, and is aligned by {how}"
