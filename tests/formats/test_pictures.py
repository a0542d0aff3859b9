import tracemalloc
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps
from scipy import ndimage

import cadsl
from benchmarks.figures import draw_figure, judge_reading
from cadsl.api.outputs.pictures import write_pictures
from cadsl.formats.frames import read_frames
from cadsl.formats.rules.reader import read_rule
from cadsl.model import limits
from cadsl.model.errors import CadslError, LimitError
from cadsl.model.states import States
from tests.formats.support import automaton_of, elementary, history

CASES = Path(__file__).parent.parent / "cases" / "pictures"
RANDOM_ROW = np.random.default_rng(0).integers(2, size=70)
DIAGRAMS = {
    "chaos": elementary(30, RANDOM_ROW, 44),
    "triangle": elementary(90, np.arange(63) == 31, 31),
    "three states": np.random.default_rng(1).integers(3, size=(30, 40), dtype=np.uint8),
}
GLIDER = np.pad([[0, 1, 0], [0, 0, 1], [1, 1, 1]], ((1, 8), (2, 9))).astype(np.uint8)


def drawn(cells, scale=1, margin=0, paper=255, line=0, ink=180, noise=0, blur=False, frame=False):
    """A diagram in greys on white."""
    greys = Image.fromarray((255 - cells * (255 // max(1, cells.max()))).astype(np.uint8))
    resampling = Image.Resampling.BICUBIC if blur else Image.Resampling.NEAREST
    size = round(greys.width * scale), round(greys.height * scale)
    pixels = np.pad(greys.resize(size, resampling), (0, line))
    for i in range(line):
        pixels[i::scale] = pixels[:, i::scale] = ink
    pixels = np.pad(pixels, margin, constant_values=paper)
    if frame:
        pixels = np.pad(np.pad(pixels, 1, constant_values=0), 9, constant_values=255)
    noisy = pixels + np.random.default_rng(2).normal(0, noise, pixels.shape)
    return Image.fromarray(noisy.clip(0, 255).round().astype(np.uint8))


def read(folder, image, name="a.png", **options):
    image.save(folder / name)
    return read_frames([folder / name], **options)[0]


def life(start, steps):
    return history(automaton_of(read_rule("B3/S23"), *start.shape[::-1]), start, steps)


STYLES = [
    {},
    {"scale": 2},
    {"scale": 2.3},
    {"scale": 3, "margin": 7},
    {"scale": 4, "margin": 20},
    {"scale": 4, "margin": 8, "paper": 200},
    {"scale": 5.7, "margin": 11},
    {"scale": 4, "line": 1},
    {"scale": 10, "line": 2, "ink": 0, "margin": 13},
    {"scale": 8, "line": 1, "ink": 255, "margin": 12},
    {"scale": 6.3, "blur": True},
    {"scale": 5, "noise": 12, "margin": 12},
    {"scale": 3.45, "frame": True},
    {"scale": 10, "line": 4, "ink": 90},
]


@pytest.mark.parametrize("style", STYLES, ids=str)
@pytest.mark.parametrize("diagram", DIAGRAMS)
@pytest.mark.slow
def test_a_picture_of_a_diagram_is_reduced_to_its_cells(tmp_path, diagram, style):
    frames = read(tmp_path, drawn(DIAGRAMS[diagram], **style))
    np.testing.assert_array_equal(frames.array, DIAGRAMS[diagram])
    assert frames.reduced == ("scale" in style)


@pytest.mark.parametrize(
    ("width", "options", "axis"),
    [
        (70, {"cmap": "Greys"}, "on"),
        (200, {"cmap": "Greys"}, "on"),
        (200, {"cmap": "Greys", "interpolation": "none", "aspect": "auto"}, "on"),
        (90, {"cmap": "viridis"}, "on"),
        (90, {"cmap": "Greys"}, "off"),
    ],
    ids=str,
)
def test_a_figure_by_matplotlib(tmp_path, width, options, axis):
    from matplotlib.figure import Figure

    cells = elementary(110, np.random.default_rng(3).integers(2, size=width), 60)
    figure = Figure()
    axes = figure.subplots()
    axes.imshow(cells, **options)
    axes.set_title("Rule 110 from a random row")
    axes.axis(axis)
    figure.savefig(tmp_path / "figure.png")
    np.testing.assert_array_equal(read_frames([tmp_path / "figure.png"])[0].array, cells)


def frames_that_look_enlarged():
    rng = np.random.default_rng(4)
    yield np.pad(np.ones((2, 2), np.uint8), 8)
    yield np.pad(np.ones((10, 10), np.uint8), 10)
    yield np.pad(np.kron([[1, 0, 1], [0, 0, 0], [0, 1, 0]], np.ones((2, 2), np.uint8)), 4)
    yield np.tile(np.pad(np.ones((2, 2), np.uint8), (0, 1)), (12, 12))
    yield np.kron(rng.integers(2, size=(12, 12)), np.pad([[1]], (0, 3)))
    yield np.tile([0, 0, 1, 1], (30, 10))
    yield GLIDER
    yield (ndimage.gaussian_filter(rng.normal(size=(150, 150)), 6) > 0).astype(np.uint8)
    for code in range(0, 256, 15):
        yield elementary(code, np.arange(33) == 16, 16)
        yield elementary(code, rng.integers(2, size=32), 16)
    for _ in range(5):
        yield life(rng.integers(2, size=(24, 24)), 60)[-1]


def test_one_pixel_to_a_cell_is_left_alone(tmp_path):
    for cells in frames_that_look_enlarged():
        assert read(tmp_path, drawn(cells)).array.tolist() in (cells.tolist(), (1 - cells).tolist())


def test_speckles_and_heavy_noise(tmp_path):
    rng, cells = np.random.default_rng(8), DIAGRAMS["chaos"]
    pixels = np.asarray(drawn(cells, 5))
    chances = rng.random(pixels.shape)
    light, speckled = (
        Image.fromarray(np.where(chances < p, ~pixels, pixels)) for p in (0.03, 0.06)
    )
    np.testing.assert_array_equal(read(tmp_path, light).array, cells)
    with pytest.raises(CadslError, match="--cell-size, --crop and --states"):
        read(tmp_path, speckled)
    assert np.mean(read(tmp_path, speckled, cell_size=5, states=2).array != cells) < 0.02
    with pytest.raises(CadslError, match="in 2 groups, which may be noise"):
        read(tmp_path, drawn(cells, noise=10))
    grainy = (200 - 140 * cells + rng.normal(0, 28, cells.shape)).clip(0, 255).astype(np.uint8)
    assert np.mean(read(tmp_path, Image.fromarray(grainy), states=2).array != cells) < 0.02


def test_a_small_pattern_keeps_the_room_around_it(tmp_path):
    np.testing.assert_array_equal(read(tmp_path, drawn(GLIDER, 10)).array, GLIDER)


def test_cell_size_and_crop_override(tmp_path):
    block = np.pad(np.ones((1, 1), np.uint8), 2)
    assert read(tmp_path, drawn(block, 6), cell_size=6).array.tolist() == block.tolist()
    assert read(tmp_path, drawn(GLIDER, 10), cell_size=1).array.shape == (120, 140)
    cells = DIAGRAMS["chaos"]
    image = drawn(cells, 3.66, margin=9)
    np.testing.assert_array_equal(read(tmp_path, image, cell_size=3.7).array, cells)
    crop = (9, 9, image.width - 9, image.height - 9)
    np.testing.assert_array_equal(read(tmp_path, image, cell_size=3.7, crop=crop).array, cells)
    part = read(tmp_path, drawn(cells, 4), crop=(8, 0, 168, 120))
    np.testing.assert_array_equal(part.array, cells[:30, 2:42])
    with pytest.raises(CadslError, match="within 280x180 pixels"):
        read(tmp_path, drawn(cells, 4), crop=(0, 0, 500, 10))


def test_stills_are_one_run_in_natural_order_on_one_lattice(tmp_path):
    run = np.concatenate([life(GLIDER, 11), np.zeros((1, *GLIDER.shape), np.uint8)])
    for step, frame in enumerate(run):
        drawn(frame, 5).convert(("RGB", "L", "P", "1")[step % 4]).save(tmp_path / f"t{step}.png")
    (tmp_path / "notes.txt").write_text("taken on Monday")
    for sources in ([tmp_path], sorted(tmp_path.glob("*.png"))):
        (frames,) = read_frames(sources)
        np.testing.assert_array_equal(frames.array, run)
    drawn(GLIDER, 4).save(tmp_path / "t99.png")
    with pytest.raises(CadslError, match=r"t99\.png: this is 56x48 pixels, but t0\.png is 70x60"):
        read_frames([tmp_path])


@pytest.mark.parametrize("name", ["run.gif", "run.tiff"])
def test_animations_with_repeats_and_changing_palettes(tmp_path, name):
    run = np.random.default_rng(5).integers(3, size=(7, 9, 8))
    run[1] %= 2
    run[3] = run[4] = run[2]
    colors = np.array([[255, 255, 255], [250, 160, 0], [0, 0, 120]], np.uint8)
    run[-1, :6] = 0
    first, *rest = (Image.fromarray(colors[frame]) for frame in run)
    first.save(tmp_path / name, save_all=True, append_images=rest, duration=50)
    (frames,) = read_frames([tmp_path / name])
    np.testing.assert_array_equal(frames.array, run)
    assert frames.colors == ("#ffffff", "#faa000", "#000078")
    assert "#ffffff = 0, #faa000 = 1, #000078 = 2" in frames.notes[-1]


def test_our_own_gif_gives_its_values_back(tmp_path):
    run = life(np.pad(np.ones((2, 2), np.uint8), 2), 3)
    write_pictures(tmp_path / "run.gif", [run[None, :, None]], States((1, -1)), dims=2, scale=3)
    np.testing.assert_array_equal(
        read_frames([tmp_path / "run.gif"])[0].array, 1 - 2 * run.astype(int)
    )


def test_colours_can_be_matched_with_a_specs(tmp_path):
    image = Image.fromarray(np.array([[[250, 5, 0], [0, 0, 0], [0, 0, 0]]], np.uint8))
    colors = ("#000000", "#00ff00", "#ff0000")
    assert read(tmp_path, image, colors=colors).array.tolist() == [[2, 0, 0]]
    assert read(tmp_path, image, colors=(None, *colors[1:])).array.tolist() == [[2, 0, 0]]
    assert read(tmp_path, image, colors=(colors[2], None)).array.tolist() == [[0, 1, 1]]
    assert read(tmp_path, image).array.tolist() == [[1, 0, 0]]


def test_transparency_is_white(tmp_path):
    stencil = np.zeros((*GLIDER.shape, 4), np.uint8)
    stencil[..., 3] = 255 * GLIDER
    np.testing.assert_array_equal(read(tmp_path, Image.fromarray(stencil)).array, GLIDER)


def test_a_gradient_of_states_is_not_taken_for_noise(tmp_path):
    rng = np.random.default_rng(6)
    cells = rng.integers(40, size=(64, 64)) * (rng.random((64, 64)) < 0.3)
    np.testing.assert_array_equal(read(tmp_path, drawn(cells)).array, cells)


def test_bad_pictures(tmp_path):
    photo = Image.fromarray(
        np.random.default_rng(7).integers(256, size=(40, 40, 3), dtype=np.uint8)
    )
    with pytest.raises(CadslError, match="--states"):
        read(tmp_path, photo)
    (tmp_path / "cut.png").write_bytes((tmp_path / "a.png").read_bytes()[:2000])
    with pytest.raises(CadslError, match=r"cut\.png: this picture is truncated"):
        read_frames([tmp_path / "cut.png"])
    for side in (9000, 10**6):
        (tmp_path / "huge.pbm").write_text(f"P1 {side} {side} 0")
        with pytest.raises(LimitError, match="pixels in a picture"):
            read_frames([tmp_path / "huge.pbm"])
    first, later = (b",\0\0\0\0" + 2 * side + b"\0\2\2L\1\0" for side in (b"\1\0", b"\0\x30"))
    (tmp_path / "grows.gif").write_bytes(b"GIF89a\1\0\1\0\0\0\0" + first + later + b";")
    with pytest.raises(LimitError, match="pixels in a picture"):
        read_frames([tmp_path / "grows.gif"])


@pytest.mark.parametrize("name", ["glider-figure.png", "glider.jpg", "glider-on-black.png"])
def test_a_glider_alone_on_any_ground(name):
    cells = read_frames([CASES / name])[0].array
    assert (cells.shape, cells.sum()) == ((20, 24), 5)


@pytest.mark.parametrize(
    ("name", "count"),
    [("life-on-black.gif", 10), ("life-thick-lines.gif", 10), ("merged-30fps.gif", 11)],
)
def test_animations_that_others_wrote(name, count):
    run = read_frames([CASES / name])[0].array
    assert run.shape == (count, 30, 40)
    np.testing.assert_array_equal(run[:3], life(run[0], 2))


def test_a_photograph_is_turned_upright_and_its_ground_is_in_doubt():
    (frames,) = read_frames([CASES / "rotated.jpg"])
    np.testing.assert_array_equal(frames.array, elementary(30, frames.array[0], 39))
    assert any("complement" in note for note in frames.notes)


@pytest.mark.parametrize("number", [0, 1, 4, 5, 11, 17])
def test_drawn_figures(tmp_path, number):
    path, cells, (_, content, _) = draw_figure(0, number, tmp_path)
    assert judge_reading(path, cells, content)[0] == "exact"


def plotted(folder, cells, dress, style="default", panels=1):
    from matplotlib.figure import Figure
    from matplotlib.style import context

    with context(style):
        figure = Figure(dpi=72)
        for axes in np.ravel(figure.subplots(1, panels)):
            axes.imshow(cells, cmap="viridis")
            dress(axes)
        figure.savefig(folder / "plot.png")
    return read_frames([folder / "plot.png"])[0]


@pytest.mark.parametrize("style", ["default", "ggplot"])
def test_lines_from_the_ticks_are_seen_through(tmp_path, style):
    frames = plotted(tmp_path, GLIDER, lambda axes: axes.grid(True), style)
    np.testing.assert_array_equal(frames.array, GLIDER)


def test_ticks_that_point_inwards_are_no_labels(tmp_path):
    cells = DIAGRAMS["chaos"][:30, :40]
    frames = plotted(
        tmp_path, cells, lambda axes: axes.images[0].set_interpolation("none"), "classic"
    )
    np.testing.assert_array_equal(frames.array, cells)


MISLEADING = {
    "a rim cell is a little darker": (28, 137, "exact"),
    "JPEG tints some cells of a state": (28, 467, "exact"),
    "the ground round a patch is tinted": (28, 455, "exact"),
    "one row is drawn, and is not square": (27, 322, "refused"),
    "a patch fits two counts of blank cells": (26, 231, "refused"),
    "a blur hides the pitch": pytest.param(27, 66, "refused", marks=pytest.mark.slow),
    "one cell lies between two states": pytest.param(27, 309, "refused", marks=pytest.mark.slow),
}


@pytest.mark.parametrize(("seed", "number", "least"), MISLEADING.values(), ids=MISLEADING)
def test_a_misleading_figure_is_not_misread(tmp_path, seed, number, least):
    path, cells, (_, content, _) = draw_figure(seed, number, tmp_path)
    assert judge_reading(path, cells, content)[0] in ("exact", least)


def test_the_ticks_count_the_rows_of_a_diagram_that_dies_out(tmp_path):
    cells = np.pad([RANDOM_ROW], ((0, 36), (0, 0)))
    frames = plotted(tmp_path, cells, lambda axes: axes.set_aspect("auto"))
    np.testing.assert_array_equal(frames.array, cells)


def test_a_cell_set_from_outside_is_not_explained_away_by_a_crop(shared_data):
    assert cadsl.discover(shared_data / "figures" / "wireworld-diodes.gif").verdict == "exact"


def test_cells_under_a_legend_are_holes(tmp_path):
    cells = DIAGRAMS["chaos"]
    frames = plotted(tmp_path, cells, lambda axes: axes.legend(axes.plot([]), ["alive"], loc=1))
    assert 0 < frames.hidden.sum() == frames.hidden[:15, -25:].sum()
    seen = ~frames.hidden
    np.testing.assert_array_equal(frames.array[seen], cells[seen])


def test_several_panels_are_refused_with_crops_that_read_them(tmp_path):
    cells = DIAGRAMS["chaos"][:20, :20]
    with pytest.raises(CadslError, match="several panels") as refusal:
        plotted(tmp_path, cells, lambda axes: None, panels=2)
    crop = str(refusal.value).split()[-1]
    found = read_frames([tmp_path / "plot.png"], crop=crop)[0].array
    assert found.tolist() in (cells.tolist(), (1 - cells).tolist())


def test_a_screenshot_with_doubled_pixels(tmp_path):
    cells = DIAGRAMS["chaos"]
    image = drawn(cells, 2.48, frame=True)
    doubled = image.resize((2 * image.width, 2 * image.height), Image.Resampling.HAMMING)
    np.testing.assert_array_equal(read(tmp_path, doubled).array, cells)


def test_a_narrow_blank_rim_is_cells_and_its_rival_has_none(tmp_path):
    cells = DIAGRAMS["chaos"]
    frames = read(tmp_path, drawn(np.pad(cells, 1), 5))
    np.testing.assert_array_equal(frames.array, np.pad(cells, 1))
    np.testing.assert_array_equal(frames.rivals[0].array, cells)


def test_the_rule_tells_the_background(tmp_path):
    run = life(np.random.default_rng(11).integers(2, size=(40, 40)), 1)
    for step, frame in enumerate(run):
        drawn(1 - frame, 3).save(tmp_path / f"{step}.png")
    np.testing.assert_array_equal(read_frames([tmp_path])[0].array, 1 - run)
    assert cadsl.discover(tmp_path).name == "B3/S23"


def test_close_colours_of_a_lossless_picture_stay_apart(tmp_path):
    cells = DIAGRAMS["three states"]
    image = Image.fromarray(np.array([255, 252, 0], np.uint8)[cells].repeat(5, 0).repeat(5, 1))
    np.testing.assert_array_equal(read(tmp_path, image).array, cells)


def test_our_own_gif_is_read_without_its_pixels_until_it_is_edited(tmp_path, monkeypatch):
    run, path = life(GLIDER, 40), tmp_path / "run.gif"
    write_pictures(path, [run[None, :, None]], States((0, 1)), dims=2, scale=4)
    with monkeypatch.context() as patch:
        patch.delattr("cadsl.formats.pictures.decoding.PictureFile.decode")
        np.testing.assert_array_equal(read_frames([path])[0].array, run)
    with Image.open(path) as image:
        image.seek(5)
        image.save(tmp_path / "one.gif")
    np.testing.assert_array_equal(read_frames([tmp_path / "one.gif"])[0].array, run[5])


def test_our_own_sheet_of_samples_gives_its_tiles_back(tmp_path):
    tiles = np.random.default_rng(9).integers(2, size=(5, 6, 7), dtype=np.uint8)
    write_pictures(tmp_path / "a.png", [tiles[:, None, None]], States((0, 1)), dims=2)
    np.testing.assert_array_equal(read_frames([tmp_path / "a.png"])[0].array, tiles)


@pytest.mark.parametrize("suffix", [".mp4", ".webm"])
def test_films(tmp_path, suffix):
    run = np.random.default_rng(10).integers(4, size=(6, 15, 21), dtype=np.uint8)
    path = tmp_path / f"run{suffix}"
    write_pictures(path, [run[None, :, None]], States((0, 1, 2, 7)), dims=2, scale=6)
    np.testing.assert_array_equal(read_frames([path])[0].array, np.array([0, 1, 2, 7])[run])
    found = read_frames([path], crop=(0, 0, 126, 90))[0].array
    assert len(np.unique(found * 4 + run)) == len(np.unique(found)) == 4
    playlist = tmp_path / f"list{suffix}"
    playlist.write_text(f"ffconcat version 1.0\nfile {path.name}\n")
    with pytest.raises(CadslError, match="film, or a damaged one"):
        read_frames([playlist])


def test_cells_drawn_as_dots_are_not_taken_for_pixels(tmp_path):
    cells = DIAGRAMS["chaos"][:20, :30]
    dot = np.hypot(*np.mgrid[-4.5:5, -4.5:5]) < 4.2
    image = drawn(np.kron(cells, dot))
    with suppress(CadslError):
        np.testing.assert_array_equal(read(tmp_path, image).array, cells)
    np.testing.assert_array_equal(read(tmp_path, image, cell_size=10).array, cells)


SOUP = life((np.random.default_rng(12).random((20, 24)) < 0.35).astype(np.uint8), 8)


def animate(folder, images, **options):
    first, *rest = images
    first.save(folder / "a.gif", save_all=True, append_images=rest, duration=100)
    return read_frames([folder / "a.gif"], **options)[0]


def paint(cells, colors, scale):
    return Image.fromarray(np.array(colors, np.uint8)[cells].repeat(scale, 0).repeat(scale, 1))


def test_a_dithered_gif(tmp_path):
    images = (paint(frame, [(244, 236, 216), (42, 111, 151)], 8) for frame in SOUP)
    frames = animate(tmp_path, [it.convert("P", palette=Image.Palette.WEB) for it in images])
    np.testing.assert_array_equal(frames.array, SOUP)


@pytest.mark.parametrize("border", [(20, 20, 20, 20), (0, 0, 0, 20), (0, 0, 0, 25)])
def test_margins_and_a_caption_round_an_animation_are_no_cells(tmp_path, border):
    images = [ImageOps.expand(drawn(frame, 10), border, 255) for frame in SOUP]
    for step, image in enumerate(images):
        ImageDraw.Draw(image).text((4, image.height - 14), f"step {step}", 0)
    frames = animate(tmp_path, images)
    np.testing.assert_array_equal(frames.array, SOUP)


def test_a_shade_that_goes_with_the_place_is_no_state_but_one_that_goes_with_age_is(tmp_path):
    def draw_shaded(is_dim):
        levels = SOUP * (230 - 14 * is_dim)
        noise = np.random.default_rng(14).integers(2, size=(len(SOUP), 120, 144))
        return map(Image.fromarray, np.uint8(levels.repeat(6, 1).repeat(6, 2) + noise))

    np.testing.assert_array_equal(animate(tmp_path, draw_shaded(np.arange(24) < 9)).array, SOUP)
    assert len(animate(tmp_path, draw_shaded(np.roll(SOUP, 1, 0))).colors) == 3


def test_the_rule_tells_blanks_and_marks_between_cells_from_cells(tmp_path):
    spaced = np.kron(SOUP, np.uint8([[1, 1, 0, 0, 0], [0, 0, 0, 0, 0]]))
    spaced[:, ::2, 3::5] = 1
    with pytest.raises(CadslError, match="equally well"):
        animate(tmp_path, [drawn(frame, 4) for frame in spaced])
    np.testing.assert_array_equal(read_frames([tmp_path / "a.gif"], keeps_ties=True)[0].array, SOUP)
    assert read_frames([tmp_path / "a.gif"], cell_size=4)[0].array.shape[2] == spaced.shape[2]


def test_the_shades_that_a_film_leaves_in_a_gif_are_no_states(tmp_path):
    is_off = np.random.default_rng(15).random(SOUP.shape) < 0.05
    colors = [(level,) * 3 for level in (255, 0, 253, 3)]
    images = [paint(frame, colors, 8) for frame in SOUP + 2 * is_off]
    with pytest.raises(CadslError, match="4 colours in 2 groups"):
        animate(tmp_path, images)
    np.testing.assert_array_equal(animate(tmp_path, images, states=2).array, SOUP)


def test_a_long_run_of_single_pixels_is_refused_before_it_is_searched(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "DECODED_BYTES", limits.Limit("bytes", 10_000))
    monkeypatch.delattr("cadsl.formats.pictures.grid.areas._measure_depth")
    with pytest.raises(LimitError):
        animate(tmp_path, [drawn(frame, margin=30) for frame in SOUP])


def test_a_large_picture_takes_a_few_bytes_for_each_pixel(tmp_path):
    drawn(DIAGRAMS["chaos"], 16).save(tmp_path / "a.png")
    read_frames([tmp_path / "a.png"])
    tracemalloc.start()
    read_frames([tmp_path / "a.png"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (1 << 24) + 16 * 16**2 * DIAGRAMS["chaos"].size


def test_a_grid_with_no_frame_reaches_as_far_as_any_frame_draws(tmp_path):
    run = np.zeros((14, 9, 9), np.uint8)
    run[::2, 3:6, 3:6], run[1::2, 3:6, 3:6] = GLIDER[1:4, 2:5], GLIDER[1:4, 2:5].T
    run[2, [0, -1], [0, -1]] = 1
    frames = animate(tmp_path, [drawn(frame, 10, margin=15) for frame in run])
    np.testing.assert_array_equal(frames.array, run)


def test_a_diagram_that_is_drawn_row_by_row_is_one_diagram(tmp_path):
    cells = DIAGRAMS["chaos"][:12, :30]
    stages = [cells * (np.arange(12) <= step)[:, None] for step in range(12)]
    frames = animate(tmp_path, [drawn(stage, 4) for stage in stages])
    np.testing.assert_array_equal(frames.array, cells)


def test_colours_that_go_round_a_cycle_are_numbered_along_it(tmp_path):
    start = np.random.default_rng(13).choice(3, (24, 24), p=[0.7, 0.2, 0.1])
    run = history(automaton_of(read_rule("B2/S/C3"), 24, 24), start, 6)
    images = [paint(frame, [(0, 0, 0), (255, 255, 255), (0, 0, 255)], 3) for frame in run]
    np.testing.assert_array_equal(animate(tmp_path, images).array, run)


def test_the_rule_chooses_among_tied_grids_and_nothing_else_does(tmp_path, monkeypatch):
    from cadsl.formats.pictures import reader

    def tie(frames, run, hints):
        sizes = (replace(hints, cell_size=size) for size in (12, 6))
        return [choose_layouts(frames, run, it)[0] for it in sizes]

    choose_layouts = reader.choose_layouts
    monkeypatch.setattr(reader, "choose_layouts", tie)
    with pytest.raises(CadslError, match="equally well"):
        animate(tmp_path, [drawn(frame, 6) for frame in SOUP])
    found = cadsl.discover(tmp_path / "a.gif", time_limit=60)
    assert (found.name, found.automaton.spec.automaton.grid.size) == ("B3/S23", (24, 20))


def test_a_row_that_the_frame_of_a_screenshot_tints_is_not_misread(shared_data):
    (frames,) = read_frames([shared_data / "figures" / "rule30.png"])
    is_wrong = frames.array != elementary(30, np.arange(200) == 100, 99)
    assert not (is_wrong & ~frames.hidden).any()
