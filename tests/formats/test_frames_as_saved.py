"""Maps and pictures whose order, place or codec must be taken from the file."""

import numpy as np
import pytest
import rasterio
import xarray
from matplotlib.figure import Figure
from PIL import Image

from cadsl.api.inputs.frames.reader import load_frames
from cadsl.formats.arrays.number_text import parse_numbers
from cadsl.model.errors import CadslError

CELLS = np.random.default_rng(0).integers(0, 2, (4, 24, 32), dtype=np.uint8)
CODES = CELLS * 100 + 111
PLACES = {"y": 705 - 30 * np.arange(24), "x": 15 + 30 * np.arange(32)}
MAPS = xarray.DataArray(CODES, {"time": np.arange(4), **PLACES}, ("time", "y", "x"), "use")


def read(given):
    (frames,) = load_frames(given, {})
    return frames.array


def write_map(path, bands):
    transform = rasterio.Affine(30, 0, 0, 0, -30, 720)
    with rasterio.open(path, "w", "GTiff", 32, 24, len(bands), None, transform, "uint8") as file:
        file.write(bands)
    return path


def test_coordinates_alone_align_maps():
    assert np.array_equal(read([MAPS[0], MAPS[1, ::-1]]), CODES[:2])


def test_falling_times_run_forward():
    assert np.array_equal(read(MAPS[::-1]), CODES)


def test_maps_of_several_formats_keep_their_order(tmp_path):
    MAPS[1].to_netcdf(tmp_path / "b.nc")
    first, last = write_map(tmp_path / "a.tif", CODES[:1]), write_map(tmp_path / "c.tif", CODES[3:])
    assert np.array_equal(read([first, tmp_path / "b.nc", last]), CODES[[0, 1, 3]])


@pytest.mark.parametrize("count", [3, 4])
def test_bands_of_high_codes_are_no_colours(tmp_path, count):
    assert np.array_equal(read(write_map(tmp_path / "a.tif", CODES[:count])), CODES[:count])


def test_classic_netcdf_has_unsigned_bytes(tmp_path):
    signed = xarray.DataArray(CODES[0].view(np.int8), dims=("y", "x"), attrs={"_Unsigned": "true"})
    signed.to_netcdf(tmp_path / "a.nc", engine="scipy")
    assert np.array_equal(read(tmp_path / "a.nc"), CODES[0])


def test_noise_of_a_lossy_webp_makes_no_states(tmp_path):
    Image.fromarray(255 - 255 * CELLS[0].repeat(6, 0).repeat(6, 1)).save(tmp_path / "a.webp")
    assert np.array_equal(read(tmp_path / "a.webp"), CELLS[0])


def test_white_cells_show_on_a_transparent_ground(tmp_path):
    cells = CELLS[0] & CELLS[1]
    Image.fromarray(np.dstack([255 * cells.repeat(6, 0).repeat(6, 1)] * 4)).save(tmp_path / "a.png")
    assert np.array_equal(read(tmp_path / "a.png"), cells)


def test_a_title_over_a_plot_without_axes_is_no_cells(tmp_path):
    figure = Figure((4, 3))
    axes = figure.subplots()
    axes.imshow(CELLS[0], cmap="binary")
    axes.set_title("Generation 0")
    axes.axis("off")
    figure.savefig(tmp_path / "a.png")
    assert np.array_equal(read(tmp_path / "a.png"), CELLS[0])


@pytest.mark.parametrize(
    ("text", "cells"),
    [(",0\n0,1\n1,1\n2,0\n", [[1], [1], [0]]), (",0,1\n0,1,1\n", [1, 1]), (",0\n0,1\n", [1])],
)
def test_the_smallest_tables_of_pandas_lose_their_index(text, cells):
    assert parse_numbers(text, "tiny.csv").array.tolist() == cells


def test_one_row_under_a_short_header_is_ambiguous():
    with pytest.raises(CadslError, match="--headers column"):
        parse_numbers("V1 V2 V3\n1 0 1 1\n", "tiny.txt")
