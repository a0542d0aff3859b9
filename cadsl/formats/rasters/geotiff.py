"""TIFF files through rasterio, which is let open nothing but the file itself."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import product
from math import prod
from pathlib import Path

import numpy as np
import rasterio
from rasterio.enums import ColorInterp, Interleaving, MaskFlags
from rasterio.windows import Window

from cadsl.formats.rasters.stored_raster import STRIP_CELLS, StoredRaster, Strip, find_holes
from cadsl.formats.rasters.tiff_pages import PAGE_NAME, TiffPage, split_pages
from cadsl.formats.text import blame_file
from cadsl.model import limits
from cadsl.model.cells.raster import RasterProfile
from cadsl.model.errors import CadslError

SOFTWARE = "cadsl"
"""The software tag of the files that are written here."""

_SETTINGS = {
    "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR",  # No .ovr, .msk, .aux or world file is seen.
    "GDAL_PAM_ENABLED": "NO",
    "GDAL_GEOREF_SOURCES": "INTERNAL",
    "GDAL_CACHEMAX": 1 << 26,  # Each block is read once, and the default is a share of all memory.
}


@contextmanager
def open_page(path: Path, page: TiffPage | None = None) -> Iterator[rasterio.DatasetReader]:
    """The first image in a file or another of its pages."""
    with blame_file(path), rasterio.Env(**_SETTINGS), warnings.catch_warnings(action="ignore"):
        # GDAL takes a prefix such as `/vsicurl/`, `https:` or `GTIFF_DIR:` as an instruction.
        plain = str(path.resolve(strict=True))
        if plain.startswith("/vsi"):
            raise CadslError("GDAL would take this path for an address; move the file")
        try:
            name, opener = (PAGE_NAME, page.open) if page else (plain, None)
            with rasterio.open(name, driver="GTiff", opener=opener) as dataset:
                if any(key.upper() == "OVERVIEW_FILE" for key in dataset.tags(ns="OVERVIEWS")):
                    raise CadslError("this names another file for its overviews, which is refused")
                if "complex" in dataset.dtypes[0]:
                    raise CadslError("this holds complex numbers")
                block = prod(dataset.block_shapes[0]) * np.dtype(dataset.dtypes[0]).itemsize
                limits.CELLS.check(prod(dataset.shape))
                limits.DECODED_BYTES.check(block * dataset.count)
                yield dataset
        except Exception as error:
            # rasterio raises GDAL's errors, but exports no class for them.
            if not (isinstance(error, ValueError) or type(error).__module__.startswith("rasterio")):
                raise
            cause = str(error.__cause__ or error).replace(plain, path.name)
            raise CadslError(f"this TIFF is truncated or damaged ({cause})") from error


def open_geotiff(path: Path, is_scaled: bool) -> StoredRaster:
    """The bands of each page as frames. If it `is_scaled`, a stated scale and offset apply."""
    with open_page(path) as dataset:
        profile, pages, bands = _read_profile(dataset), list_pages(dataset), _list_bands(dataset)
        scales, offsets = (
            np.array(numbers[: len(bands)])[:, None, None]
            for numbers in (dataset.scales, dataset.offsets)
        )
        is_scaled = is_scaled and bool((scales != 1).any() or offsets.any())

        def read_strips() -> Iterator[Strip]:
            for number, listed in enumerate([*pages] or [None]):
                with open_page(path, listed) as page:
                    if page.shape != profile.shape or _list_bands(page) != bands:
                        raise CadslError(f"page {number + 1} differs in size from the first")
                    for band, row, values, holes in _read_page(page, bands, profile.nodata):
                        if is_scaled:
                            part = slice(band, band + len(values))
                            values = (values * scales[part] + offsets[part]).astype(np.float32)
                        yield Strip(number * len(bands) + band, row, values, holes)

        count = max(1, len(pages)) * len(bands)
        return StoredRaster(str(path), profile, count, read_strips, is_map(dataset))


def list_pages(dataset: rasterio.DatasetReader) -> list[TiffPage]:
    """The images of a file that has several, overviews and masks aside."""
    firsts = sorted(int(name.split(":")[1]) - 1 for name in dataset.subdatasets)
    return split_pages(Path(dataset.name), firsts)


def is_map(dataset: rasterio.DatasetReader) -> bool:
    """Whether a file has something that only a GIS writes."""
    has_overviews = bool(dataset.overviews(1))
    return _is_placed(dataset) or dataset.nodata is not None or has_overviews


def _is_placed(dataset: rasterio.DatasetReader) -> bool:
    return bool(dataset.crs) or not dataset.transform.is_identity


def _read_profile(dataset: rasterio.DatasetReader) -> RasterProfile:
    has_palette = dataset.colorinterp[0] == ColorInterp.palette
    palette = dataset.colormap(1) if has_palette else {}
    return RasterProfile(
        dataset.shape,
        dataset.dtypes[0],
        tuple(dataset.transform)[:6] if _is_placed(dataset) else None,
        dataset.crs.to_wkt() if dataset.crs else None,
        dataset.nodata,
        {code: f"#{bytes(color[:3]).hex()}" for code, color in palette.items()},
    )


def _list_bands(dataset: rasterio.DatasetReader) -> list[int]:
    """All but a mask beside one band. GDAL calls the last of any four bands of bytes alpha."""
    return [1] if dataset.colorinterp[1:] == (ColorInterp.alpha,) else list(dataset.indexes)


def _read_page(
    page: rasterio.DatasetReader, bands: list[int], nodata: float | None
) -> Iterator[Strip]:
    """Strips of whole blocks. Bands that lie apart in the file are read a few at a time."""
    are_apart = page.interleaving == Interleaving.band
    group = min(len(bands), max(1, STRIP_CELLS // prod(page.shape))) if are_apart else len(bands)
    rows, block = max(1, STRIP_CELLS // (page.width * group)), page.block_shapes[0][0]
    rows = rows - rows % block or rows
    has_mask = page.mask_flag_enums[0] == [MaskFlags.per_dataset] or len(bands) < page.count
    for band, row in product(range(0, len(bands), group), range(0, page.height, rows)):
        window = Window(0, row, page.width, min(rows, page.height - row))
        values = page.read(bands[band : band + group], window=window)
        holes = find_holes(values, nodata if page.nodata is None else page.nodata)
        if has_mask:
            holes |= page.read_masks(1, window=window) == 0
        yield Strip(band, row, values, holes)


def write_geotiff(
    path: Path,
    profile: RasterProfile,
    count: int,
    frames: Iterable[np.ndarray],
    names: Iterable[str] = (),
) -> None:
    """Write a band for each of `count` frames. Only a lone band of codes can hold the legend."""
    limits.RASTER_BANDS.check(count)
    has_palette = count == 1 and profile.legend and profile.dtype in ("uint8", "uint16")
    with (
        rasterio.Env(**_SETTINGS),
        warnings.catch_warnings(action="ignore"),
        rasterio.open(
            path.resolve(),
            "w",
            driver="GTiff",
            height=profile.shape[0],
            width=profile.shape[1],
            count=count,
            dtype=profile.dtype,
            crs=profile.crs,
            transform=profile.transform and rasterio.Affine(*profile.transform),
            nodata=profile.nodata,
            photometric="palette" if has_palette else "minisblack",
            interleave="band",
            compress="deflate",
            bigtiff="if_safer",
        ) as dataset,
    ):
        dataset.update_tags(TIFFTAG_SOFTWARE=SOFTWARE)
        if has_palette:
            codes = range(np.iinfo(profile.dtype).max + 1)
            legend = ((code, color) for code, color in profile.legend.items() if code in codes)
            dataset.write_colormap(1, {code: (*bytes.fromhex(c[1:]), 255) for code, c in legend})
        for band, name in enumerate(names, 1):
            dataset.set_band_description(band, name)
        for band, frame in enumerate(frames, 1):
            dataset.write(frame, band)
