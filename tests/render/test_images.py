import tracemalloc

import numpy as np
import pytest
from PIL import Image, ImageSequence

import cadsl
from cadsl.api.outputs.pictures import write_pictures
from cadsl.formats.frames import read_frames
from cadsl.model.errors import CadslError, LimitError
from cadsl.model.states import States
from cadsl.render.palette import choose_state_colors

BINARY = States.numbered(2)


def run_of(states, *shape):
    return np.random.default_rng(2).integers(len(states.labels), size=shape, dtype=np.uint8)


def shown(path):
    """Each frame's colours, as any viewer composes them."""
    with Image.open(path) as image:
        return np.stack([frame.convert("RGB") for frame in ImageSequence.Iterator(image)])


def colored(cells, states, scale=1):
    colors = np.array([list(bytes.fromhex(color[1:])) for color in choose_state_colors(states)])
    return colors[cells.repeat(scale, -1).repeat(scale, -2)]


@pytest.mark.parametrize("states", [BINARY, States((-1, 1, 5), outside=9), States.numbered(256)])
@pytest.mark.parametrize("scale", [1, 3])
def test_a_gif_has_every_frame_even_those_that_repeat(tmp_path, states, scale):
    frames = run_of(states, 4, 7, 9)[[0, 0, 1, 2, 2, 2, 3, 3]]
    frames[4, 3, 5] ^= 1
    frames[6:] = 0
    chunks = np.split(frames[None, :, None], [1, 5], axis=1)
    write_pictures(path := tmp_path / "run.gif", chunks, states, 2, scale)
    assert (shown(path) == colored(frames, states, scale)).all()
    assert np.array_equal(read_frames([path])[0].array, states.decode(frames))


@pytest.mark.parametrize("name", ["run.png", "run.gif"])
def test_a_1d_run_is_its_diagram_with_states_as_palette_indices(tmp_path, name):
    states = States.numbered(5)
    rows = run_of(states, 10, 13)
    write_pictures(tmp_path / name, np.split(rows[None, :, None, None], [3], axis=1), states, 1, 1)
    with Image.open(tmp_path / name) as image:
        assert np.array_equal(image, rows)
    assert np.array_equal(read_frames([tmp_path / name])[0].array, rows)


def test_a_png_is_the_last_frame_black_on_white_and_large_enough_to_see(tmp_path):
    frames = run_of(BINARY, 1, 3, 1, 40, 64)
    write_pictures(tmp_path / "run.png", [frames], BINARY, 2)
    expected = 255 - 255 * frames[0, -1, 0].repeat(8, 0).repeat(8, 1)
    assert (shown(tmp_path / "run.png")[0] == expected[..., None]).all()


def test_samples_are_rows_and_slices_are_columns(tmp_path):
    frames = run_of(BINARY, 2, 1, 3, 4, 5)
    write_pictures(tmp_path / "run.png", [frames], BINARY, 3, 1)
    with Image.open(tmp_path / "run.png") as image:
        sheet = np.array(image)
    assert sheet.shape == (9, 17)
    assert np.array_equal(sheet[5:, 6:11], frames[1, 0, 1])
    assert (sheet[4] == 2).all()


def test_a_long_gif_does_not_pile_up_in_memory(tmp_path):
    two = run_of(BINARY, 1, 2, 1, 128, 128)
    write_pictures(tmp_path / "run.gif", [two], BINARY, 2, 1)
    tracemalloc.start()
    write_pictures(tmp_path / "run.gif", (two for _ in range(300)), BINARY, 2, 1)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < (tmp_path / "run.gif").stat().st_size


def test_impossible_pictures_are_refused(tmp_path):
    frames = [run_of(BINARY, 1, 2, 1, 1, 30_000)]
    with pytest.raises(LimitError, match="pixels in a picture"):
        write_pictures(tmp_path / "run.png", frames, BINARY, 2, 1000)
    with pytest.raises(LimitError, match="side of a GIF"):
        write_pictures(tmp_path / "run.gif", frames, BINARY, 2, 3)
    with pytest.raises(CadslError, match="at least 1"):
        write_pictures(tmp_path / "run.png", frames, BINARY, 2, 0)


def test_a_travelling_pattern_is_filmed_in_one_box(tmp_path):
    glider = cadsl.parse('grid 2d infinite\nrule life = "B3/S23"\ninit rle "bo$2bo$3o!"')
    glider.write(tmp_path / "glider.gif", steps=12)
    assert np.array_equal(read_frames([tmp_path / "glider.gif"])[0].array, glider.run(steps=12))


@pytest.mark.parametrize(
    ("names", "colors"),
    [
        ("empty, red, other, blue", ["#ffffff", "#e5484d", "#e8710a", "#2f81f7"]),
        ("blue, other", ["#2f81f7", "#e8710a"]),
        ("black, white", ["#000000", "#ffffff"]),
    ],
)
def test_a_state_that_is_named_for_a_colour_has_it(names, colors):
    states = cadsl.parse(f"states {names}; rule {{}}").spec.automaton.states
    assert choose_state_colors(states) == colors
