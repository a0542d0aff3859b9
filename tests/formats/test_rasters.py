import warnings
from pathlib import Path

import numpy as np
import pytest
import rasterio
from PIL import Image
from rasterio import Affine
from rasterio.crs import CRS
from rasterio.warp import reproject
from rasterio.warp import transform as project

import cadsl
from cadsl.api.inputs.frames.reader import read_histories
from cadsl.formats.frames import read_frames
from cadsl.model import limits
from cadsl.model.errors import CadslError, LimitError

pytestmark = pytest.mark.usefixtures("folder")

CASES = Path(__file__).parents[1] / "cases" / "rasters"
PLACE = Affine(30, 0, 500_000, 0, -30, 4_700_000)
LEGEND = {1: (0, 100, 0, 255), 2: (255, 0, 0, 255), 3: (0, 0, 255, 255), 7: (9, 9, 9, 255)}
LAND = np.random.default_rng(0).integers(1, 4, (3, 20, 24)).astype(np.uint8)
SEA = np.add.outer(np.arange(20), np.arange(24)) < 6
GROWTH = "states 1, 2, 3\noutside -1\ngrid 2d\n%s\nrule { 1 -> 2 when %s }"
STILL = cadsl.parse(GROWTH % ("", "count(2) > 8"))


def save(name, cells, transform=PLACE, crs="EPSG:32619", legend=None, driver="GTiff", **options):
    bands = np.reshape(cells, (-1, *cells.shape[-2:]))
    count, height, width = bands.shape
    place = {"crs": crs, "transform": transform, "dtype": bands.dtype}
    with rasterio.open(name, "w", driver, width, height, count, **place, **options) as file:
        file.write(bands)
        if legend:
            file.write_colormap(1, legend)
    return name


def shifted(columns):
    return Affine(30, 0, PLACE.c + 30 * columns, 0, -30, PLACE.f)


def read(data, **options):
    (run,) = read_histories(data, options)
    return run


def values(data, **options):
    run = read(data, **options)
    return run.states.decode(run.cells[0, :, 0])


@pytest.mark.parametrize("name", sorted({p.stem for p in CASES.iterdir()} - {"overview"}))
def test_recorded_cases_follow_their_rule(name):
    run = read(CASES / f"{name}.tif")
    assert run.cells.shape == (1, 10, 1, 30, 40)
    assert run.states.values == tuple(range(8 if "classes8" in name else 2))
    assert run.states.outside == (255 if "255" in name else None)
    assert (run.hidden is not None) == name.startswith("nodata")
    rule = cadsl.rule("345/2/8" if "classes8" in name else "B3/S23")
    score = rule.check(CASES / f"{name}.tif").score
    assert score.scored > 5000 and not score.mismatches


def test_an_overview_is_no_frame():
    with pytest.raises(CadslError, match=r"\(30, 40\) holds one frame"):
        cadsl.discover(CASES / "overview.tif")


@pytest.mark.parametrize(
    ("dtype", "nodata", "options"),
    [
        ("uint8", 255, {"legend": LEGEND}),
        ("uint8", 0, {"compress": "lzw", "tiled": True, "blockxsize": 16, "blockysize": 16}),
        ("int8", -128, {"compress": "zstd"}),
        ("int16", -9999, {"endianness": "big", "bigtiff": "yes"}),
        ("uint32", 2**32 - 1, {}),
        ("int64", -1, {}),
        ("float32", -3.4028234663852886e38, {}),
        ("float64", np.nan, {"driver": "COG"}),
        ("int32", -9999, {"driver": "AAIGrid"}),
        ("float32", -3.4028234663852886e38, {"driver": "AAIGrid"}),
    ],
)
def test_codes_and_place_come_back(dtype, nodata, options):
    maps = LAND.astype(dtype)
    maps[:, SEA] = nodata
    suffix = "asc" if options.get("driver") == "AAIGrid" else "tif"
    names = [save(f"{t}.{suffix}", it, nodata=nodata, **options) for t, it in enumerate(maps)]
    run = read(names)
    assert run.hidden is None and run.states.values == (1, 2, 3)
    assert np.array_equal(values(names), np.where(SEA, run.states.outside, LAND.astype(int)))
    STILL.write("next.tif", init=names[1], steps=1, final=True)
    with rasterio.open("next.tif") as written:
        assert (written.transform, written.crs.to_epsg()) == (PLACE, 32619)
        assert np.array_equal(written.read(1), maps[1], equal_nan=True)
        assert np.array_equal(written.read_masks(1) == 0, SEA)
        if "legend" in options:
            assert run.states.colors == ("#006400", "#ff0000", "#0000ff")
            assert LEGEND.items() <= written.colormap(1).items()


@pytest.mark.parametrize("count", [2, 3, 4, 5])
def test_bands_are_frames_whatever_gdal_calls_them(count, monkeypatch):
    monkeypatch.setattr("cadsl.formats.rasters.geotiff.STRIP_CELLS", 1000)
    maps = np.resize(LAND, (count, 20, 24)) * 10 - 10
    for interleave in "pixel", "band":
        assert np.array_equal(values(save("a.tif", maps, interleave=interleave)), maps)


def test_a_layer_takes_its_scale_and_offset():
    with rasterio.open(save("a.tif", LAND[0]), "r+") as file:
        file.scales, file.offsets = [0.5], [-1]
    assert np.array_equal(read_frames(["a.tif"], as_levels=True)[0].array, LAND[0] / 2 - 1)
    assert np.array_equal(values("a.tif")[0], LAND[0])


@pytest.mark.parametrize("options", [{}, {"bigtiff": "yes", "endianness": "big"}])
def test_pages_keep_their_order_past_nine(options):
    maps = np.resize(LAND, (12, 20, 24)) + np.arange(12, dtype=np.uint8)[:, None, None]
    save("a.tif", maps[0], **options)
    for cells in maps[1:]:
        save("a.tif", cells, append_subdataset="yes", **options)
    assert np.array_equal(values("a.tif"), maps)


def test_a_whole_run_is_written_as_bands_and_read_back():
    life = cadsl.rule("B3/S23")
    life.write("run.tif", init=LAND[0] % 2, steps=3)
    assert np.array_equal(values("run.tif"), life.run(LAND[0] % 2, steps=3))
    with pytest.raises(CadslError, match="one run of 2 dimensions"):
        life.write("batch.tif", init=LAND % 2, steps=1)


def test_nodata_that_moves_is_a_hole_and_options_rule_over_it():
    maps = np.where(SEA, np.uint8(255), LAND)
    maps[0][maps[0] == 3], maps[1, 9, 9] = 1, 255
    save("a.tif", maps, nodata=255)
    for run in read("a.tif"), read("a.tif", outside=255):
        assert np.argwhere(run.hidden[0, :, 0]).tolist() == [[1, 9, 9]]
        assert (run.cells[0, :, 0] == 3).sum() == 3 * SEA.sum()
    assert read("a.tif", missing=255).hidden.sum() == 3 * SEA.sum() + 1
    assert np.array_equal(values("a.tif", labels="255=0"), maps % 255)
    for option in {"outside": 254}, {"missing": 0}, {"labels": "9=sea"}:
        with pytest.raises(CadslError, match="matches no cell"):
            read("a.tif", **option)
    with pytest.raises(CadslError, match="missing"):
        STILL.run("a.tif", frame=1)
    with pytest.raises(CadslError, match="`outside -1`"):
        cadsl.rule("B3/S23").run(save("b.tif", np.where(SEA, 9, LAND[0] % 2), nodata=9))


def test_a_mask_is_nodata():
    with rasterio.open(save("a.tif", LAND[0]), "r+") as file:
        file.write_mask(~SEA)
    assert np.array_equal(values("a.tif")[0] == -1, SEA)


@pytest.mark.parametrize(
    ("listed", "order"),
    [
        ("init final", "init final"),
        ("t2 t1", "t2 t1"),
        ("t1 t10 t2", "t1 t2 t10"),
        ("t10 t1 t2", "t1 t2 t10"),
        ("t2 t10 t1", "t2 t10 t1"),
        ("a10 b2", "a10 b2"),
    ],
)
def test_listed_files_keep_their_order_unless_a_shell_sorted_them(listed, order):
    maps = dict(zip(order.split(), LAND, strict=False))
    names = [save(f"{name}.tif", maps[name]) for name in listed.split()]
    assert np.array_equal(values(names), LAND[: len(maps)])


def test_a_folder_is_in_natural_order():
    for name, cells in zip(("t1", "t2", "t10"), LAND, strict=True):
        save(f"{name}.txt", cells, driver="AAIGrid")
    assert np.array_equal(values("."), LAND)


def test_maps_are_aligned_to_the_first():
    save("first.tif", LAND[0])
    finer = LAND[1, :, 2:].repeat(3, 0).repeat(3, 1)
    save("finer.tif", finer, Affine(10, 0, 500_060, 0, -10, 4_700_000))
    degrees = Affine(2e-5, 0, -69.002, 0, -2e-5, 42.455)
    lon, lat = np.meshgrid(np.arange(0.5, 700) * 2e-5 - 69.002, 42.455 - np.arange(0.5, 500) * 2e-5)
    east, north = np.array(project("EPSG:4326", "EPSG:32619", lon.ravel(), lat.ravel()))
    x, y = (east - PLACE.c) / 30, (PLACE.f - north) / 30
    cells = LAND[2][y.astype(int).clip(0, 19), x.astype(int).clip(0, 23)].reshape(lon.shape)
    names = ["first.tif", "finer.tif", save("degrees.tif", cells, degrees, "EPSG:4326")]
    run = read(names)
    assert run.hidden.sum() == 40 and run.hidden[0, 1, 0, :, :2].all()
    assert np.array_equal(values(names)[..., 2:], LAND[..., 2:])
    assert "degrees.tif is in another projection" in run.notes[-1]
    with pytest.raises(CadslError, match=r"far\.tif: this does not overlap"):
        read(["first.tif", save("far.tif", LAND[1], shifted(99))])
    with pytest.raises(CadslError, match="the first are damaged"):
        read(["first.tif", save("wild.tif", LAND[1], shifted(1e150), "EPSG:3857")])


@pytest.mark.parametrize("in_spec", [False, True])
def test_a_layer_is_laid_on_the_start_and_resumed_there(in_spec):
    save("start.tif", np.where(SEA, 255, 1).astype(np.uint8), nodata=255)
    slope = np.tile(np.arange(-4, 28, dtype=np.float32) + 0.25, (20, 1))
    slope[:, 4:28][SEA], slope[12, 27] = -9999, -9999
    save("slope.tif", slope, shifted(-4), nodata=-9999)
    lines = (
        'layer slope from "slope.tif"\ninit from "start.tif"' if in_spec else "layer slope given"
    )
    options = {} if in_spec else {"init": "start.tif", "layers": {"slope": "slope.tif"}}
    spec = cadsl.parse(GROWTH % (lines, "slope < 4 * t + 4"))
    spec.run(steps=1, save_state="half.npz", **options)
    spec.write("end.tif", steps=1, final=True, resume="half.npz")
    with rasterio.open("end.tif") as end:
        assert end.transform == PLACE
        assert np.array_equal(end.read(1), np.where(SEA, 255, 1 + (np.arange(24) < 8)))
    layers = options.get("layers")
    score = spec.check(["start.tif", "end.tif"], layers=layers).score
    assert score.mismatches == (~SEA)[:, 4:8].sum()
    save("half.tif", slope[:, :16], nodata=-9999)
    with pytest.raises(CadslError, match=r"`slope`, \d+ cells within the start have no value"):
        spec.run("start.tif", layers={"slope": "half.tif"})


def test_a_previous_frame_and_an_allocation_are_laid_on_the_start():
    save("start.tif", np.where(SEA, np.uint8(9), LAND[0]), nodata=9)
    wide = np.pad(np.where(SEA, np.uint8(9), LAND[1] % 2), ((0, 0), (3, 0)))
    save("wide.tif", wide, shifted(-3), nodata=9)
    head = "states 0, 1, 2, 3\noutside 9\ngrid 2d\n"
    back = cadsl.parse(head + "rule { _ -> 1 when previous == 1\n _ -> 0 }")
    either = cadsl.parse(head + "rule a { _ -> 0 }\nrule b { _ -> 1 }")
    for spec, option in (back, "previous"), (either, "allocation"):
        last = spec.run("start.tif", steps=1, final=True, **{option: "wide.tif"})
        assert np.array_equal(last, wide[:, 3:])


def test_plum_island_is_forecast_in_place(shared_data):
    folder = shared_data / "plum-island"
    maps = [folder / f"{year}.tif" for year in (1985, 1991, 1999)]
    truth = np.load(shared_data / "plum-island.npz")["land_use"]
    assert np.array_equal(values(maps), truth.astype(int) % 256)
    spec = cadsl.parse(GROWTH % ("layer slope given", "slope < 2.5"))
    spec.write("a.tif", init=maps[1], layers={"slope": folder / "slope.tif"}, steps=1, final=True)
    with rasterio.open("a.tif") as a, rasterio.open(folder / "slope.tif") as slope:
        assert (a.crs, a.transform, a.nodata) == (slope.crs, slope.transform, 255)
        grown = np.where((truth[1] == 1) & (slope.read(1) < 2.5), 2, truth[1].astype(np.uint8))
        assert np.array_equal(a.read(1)[slope.read_masks(1) > 0], grown[slope.read_masks(1) > 0])


@pytest.mark.parametrize("mode", ["RGB", "L", "P", "1"])
def test_a_figure_is_a_picture(mode):
    cells = LAND[0] % 2
    colors = np.array([[255, 255, 255], [0, 0, 0 if mode in "L1" else 153]], np.uint8)
    Image.fromarray(colors[cells.repeat(6, 0).repeat(6, 1)]).convert(mode).save("a.tif")
    (frames,) = read_frames(["a.tif"])
    assert frames.profile is None and frames.array.shape == cells.shape


@pytest.mark.parametrize("has_palette", [False, True])
def test_codes_with_no_place_are_still_codes(has_palette):
    image = Image.fromarray(LAND[0])
    if has_palette:
        image.putpalette([0, 0, 0, 0, 99, 0, 255, 0, 0, 0, 0, 255])
    image.save("a.tif")
    assert np.array_equal(read_frames(["a.tif"])[0].array, LAND[0])


HEADER = "ncols 3\nnrows 2\nxllcorner 10\nyllcorner 20\ncellsize 2\nNODATA_value -9\n"


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "1 2 3\n3 -9 1",
        "\ufeff" + (HEADER.upper() + "\n 1\t2\n3 3\n-9.0 1,0 \n\n").replace("\n", "\r\n"),
        HEADER.replace("corner 10", "center 11") + "1 2 3 3 -9 1\n",
    ],
)
def test_ascii_grids_as_people_save_them(text):
    Path("a.asc").write_text(text, encoding="utf-8", newline="")
    assert values("a.asc").tolist() == [[[1, 2, 3], [3, -9, 1]]]
    assert read_frames(["a.asc"])[0].profile.transform == (2, 0, 10, 0, -2, 24)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "1 2 3\n3 x 1", "`x` at row 2, column 2"),
        (HEADER + "1 2 3\n3 1", "6, and 5 follow"),
        (HEADER + "1 2 3\n3 1 1\n1 1 1", "6, and 9 follow"),
        (HEADER.replace("nrows 2\n", ""), "no `nrows`"),
        (HEADER.replace("3", "3000000000"), "past the limit"),
    ],
)
def test_bad_ascii_grids(text, message):
    Path("a.asc").write_text(text)
    with pytest.raises(CadslError, match=f"a.asc: .*{message}"):
        read_frames(["a.asc"])


def test_huge_and_damaged_tiffs_are_refused():
    options = {"dtype": "uint8", "transform": PLACE, "tiled": True, "sparse_ok": True}
    rasterio.open("huge.tif", "w", "GTiff", 40_000, 40_000, 1, **options).close()
    with pytest.raises(LimitError, match="cells in one frame"):
        read_frames(["huge.tif"])
    bands = Path(save("a.tif", LAND, compress="lzw")).read_bytes()
    pages = (CASES / "classes8-clean.tif").read_bytes()
    for whole, length in [
        (it, n) for it in (bands, pages) for n in range(4, len(it), len(it) // 9)
    ][:-1]:
        Path("cut.tif").write_bytes(whole[:length])
        with pytest.raises(CadslError, match=r"cut\.tif"):
            read_frames(["cut.tif"])


def test_a_damaged_header_is_read_or_refused(monkeypatch):
    monkeypatch.setattr(limits, "DECODED_BYTES", limits.Limit("bytes", 1 << 20))
    rng, refused = np.random.default_rng(1), 0
    for _ in range(100):
        data = bytearray((CASES / "overview.tif").read_bytes())
        data[rng.choice([rng.integers(8, 200), -rng.integers(1, 900)])] = rng.integers(256)
        Path("a.tif").write_bytes(data)
        try:
            read_frames(["a.tif"])
        except CadslError as error:
            refused += error.location.file == "a.tif"
    assert refused


def test_no_raster_leads_to_another_file():
    other = Path(save("other.tif", LAND[1])).resolve()
    source = f"<SimpleSource><SourceFilename>{other}</SourceFilename></SimpleSource>"
    band = f'<VRTRasterBand dataType="Byte" band="1">{source}</VRTRasterBand>'
    virtual = f'<VRTDataset rasterXSize="24" rasterYSize="20">{band}</VRTDataset>'
    for name in "v.tif", "v.asc", "v.vrt", "v.nc":
        Path(name).write_text(virtual)
        with pytest.raises(CadslError):
            read_frames([name])
    for name in f"/vsisubfile/0,{other}", f"GTIFF_DIR:1:{other}", f"file://{other}":
        with pytest.raises(CadslError, match="no such file"):
            read_frames([name])
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False), rasterio.open(other, "r+") as file:
        file.write_mask(~SEA)
    band = '<PAMRasterBand band="1"><NoDataValue>1</NoDataValue></PAMRasterBand>'
    Path("other.tif.aux.xml").write_text(f"<PAMDataset>{band}</PAMDataset>")
    assert Path("other.tif.msk").exists() and np.array_equal(values(other)[0], LAND[1])
    with rasterio.open(save("a.tif", LAND[0]), "r+") as file:
        file.update_tags(ns="OVERVIEWS", OVERVIEW_FILE=str(other))
    with pytest.raises(CadslError, match="names another file"):
        read_frames(["a.tif"])


@pytest.fixture
def labelled():
    import xarray

    coords = {
        "x": 500_015 + 30 * np.arange(24),
        "y": 4_699_985 - 30 * np.arange(20),
        "crs": ((), 0, {"crs_wkt": CRS.from_epsg(32619).to_wkt()}),
    }
    cells = np.where(SEA, np.int16(-9), LAND).transpose(2, 1, 0)
    attrs = {"_FillValue": np.int16(-9), "grid_mapping": "crs"}
    return xarray.DataArray(cells, coords, ("x", "y", "time"), "use", attrs)


@pytest.mark.parametrize("kind", ["memory", "h5netcdf", "scipy", 2, 3])
def test_labelled_arrays_are_frames(kind, labelled):
    data, dataset = labelled, labelled.reset_coords("crs")
    if kind in (2, 3):
        with warnings.catch_warnings(action="ignore"):
            dataset.to_zarr(data := "a.zarr", zarr_format=kind)
    elif kind != "memory":
        dataset.assign(other=labelled.drop_vars("crs")).to_netcdf("a.nc", engine=kind)
        with pytest.raises(CadslError, match=r"pick one, as in a\.nc:"):
            read("a.nc")
        data = "a.nc:use"
    assert np.array_equal(values(data), np.where(SEA, np.int16(-9), LAND))
    STILL.write("a.tif", init=data, frame=-1, steps=1, final=True)
    with rasterio.open("a.tif") as written:
        assert (written.transform, written.crs.to_epsg(), written.nodata) == (PLACE, 32619, -9)


def test_labelled_maps_of_one_frame_are_one_run(labelled):
    first, second = labelled[..., :1], labelled[2:, ::-1, 1:2]
    first.to_netcdf("t9.nc", engine="scipy")
    second.to_netcdf("t10.nc", engine="scipy")
    for data in [first, second], ".":
        assert read(data).hidden[0, :, 0].sum(axis=(1, 2)).tolist() == [0, (~SEA[:, :2]).sum()]
        assert np.array_equal(values(data)[..., 2:], np.where(SEA, np.int16(-9), LAND)[:2, :, 2:])


def test_bare_and_unsafe_stores():
    import h5netcdf
    import h5py
    import numcodecs
    import zarr

    zarr.save_array("bare.zarr", LAND - 1)
    assert np.array_equal(read_frames(["bare.zarr"])[0].array, LAND - 1)
    zarr.create_array("huge.zarr", shape=(9, 40_000, 40_000), dtype="u1")
    zarr.create_array("p.zarr", shape=(2, 2), dtype="u1", zarr_format=2, filters=numcodecs.Pickle())
    with h5py.File("other.nc", "w") as other, h5py.File("linked.nc", "w") as linked:
        other["frames"], linked["frames"] = LAND, h5py.ExternalLink("other.nc", "frames")
    zarr.create_array("crumbs.zarr", shape=(4, 4000, 4000), chunks=(1, 1, 1), dtype="u1")
    with h5netcdf.File("long.nc", "w") as long:
        long.dimensions = {"y": 1, "x": 200_000_000}
        long.create_variable("frames", ("y", "x"), "u1", chunks=(1, 1 << 20))
        long.create_variable("x", ("x",), "f8", chunks=(1 << 20,))
    causes = {"huge.zarr": "limit", "p.zarr": "pickled", "linked.nc": "other f"}
    for name, cause in (causes | {"crumbs.zarr": "chunks", "long.nc": "bytes decoded"}).items():
        with pytest.raises(CadslError, match=cause):
            read_frames([name])


@pytest.mark.parametrize("codec", ["GZip", "Zlib", "BZ2", "LZMA", "Zstd", "Blosc", "HDF5"])
def test_a_chunk_that_unpacks_past_its_cells_is_refused(codec, monkeypatch):
    import h5py
    import numcodecs
    import zarr

    monkeypatch.setattr("cadsl.formats.rasters.chunks._SPARE_BYTES", 0)
    packer = getattr(numcodecs, codec, numcodecs.Zlib)()
    for content in LAND, bytes(1 << 16):
        if codec == "HDF5":
            with h5py.File(name := "a.nc", "w") as file:
                file.create_dataset("frames", data=LAND, chunks=LAND.shape, compression="gzip")
                file["frames"].id.write_direct_chunk((0, 0, 0), packer.encode(content))
        else:
            options = {"zarr_format": 2, "compressors": packer, "overwrite": True}
            zarr.create_array(name := "a.zarr", data=LAND, chunks=LAND.shape, **options)
            Path("a.zarr/0.0.0").write_bytes(packer.encode(content))
        if content is LAND:
            assert np.array_equal(read_frames([name])[0].array, LAND)
    with pytest.raises(LimitError, match="unpacks to more"):
        read_frames([name])


@pytest.mark.parametrize("crs", ["EPSG:32619", "EPSG:32618"])
def test_only_the_part_of_a_wide_map_that_covers_the_first_is_kept(crs, monkeypatch):
    (x,), (y,) = project("EPSG:32619", crs, [PLACE.c], [PLACE.f])
    wide = np.random.default_rng(2).integers(1, 4, (400, 400), np.uint8)
    files = [
        save("a.tif", LAND[0]),
        save("b.tif", wide, Affine(30, 0, x - 6e3, 0, -30, y + 3e3), crs),
    ]
    wanted = np.zeros_like(LAND[0])
    with rasterio.open("b.tif") as file:
        reproject(rasterio.band(file, 1), wanted, dst_transform=PLACE, dst_crs="EPSG:32619")
    monkeypatch.setattr(limits, "HISTORY_BYTES", limits.Limit("bytes", wide.size // 10))
    monkeypatch.setattr("cadsl.formats.rasters.geotiff.STRIP_CELLS", 400 * 7)
    assert np.array_equal(read_frames(files)[0].array[1], wanted)
