import numpy as np
import pytest
from rich.cells import cell_len

from cadsl.model.neighborhood import Neighborhood
from cadsl.model.states import States
from cadsl.render.palette import choose_state_colors, make_state_palette
from cadsl.render.pictures import Legend, draw_allocation, draw_frame
from cadsl.render.rules.neighborhoods import NeighborhoodPicture
from cadsl.render.rules.tree import MOST_BRANCHES, Branch, TreePicture
from cadsl.render.terminal.scaling import resample
from tests.render.terminals import pixels, text_of

BINARY = States.numbered(2)


def soup(states, *shape):
    return np.random.default_rng(1).integers(len(states.labels), size=shape, dtype=np.uint8)


def luminance(color):
    """Relative luminance as WCAG 2 defines it."""
    channels = np.array(list(bytes.fromhex(color[1:]))) / 255
    linear = np.where(channels <= 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4)
    return linear @ (0.2126, 0.7152, 0.0722)


@pytest.mark.parametrize(
    "states",
    [
        BINARY,
        States((0, 1), colors=("#101010", "#ffee00")),
        States((0, 1), colors=("#101010", None)),
        States((0, 1), outside=-1),
        States((7,)),
        States((7,), colors=("#123456",)),
        States((0, 1, 2), colors=("#000080", None, "#ff0000")),
        States.numbered(5),
        States.numbered(256),
    ],
)
@pytest.mark.parametrize("height", [23, 24])
def test_every_cell_is_on_screen_in_its_colour(states, height):
    cells = soup(states, height, 61)
    own = ("paper", "ink")
    colors = [c[1:] if c else own[i] for i, c in enumerate(make_state_palette(states).colors)]
    drawn = pixels(draw_frame(cells, states))[2:, 1:62]
    assert (drawn[:height] == np.array(colors)[cells]).all()
    assert (drawn[height] == "paper").all()


def test_braille_has_a_dot_for_each_live_cell():
    cells = soup(BINARY, 70, 151)
    lines = text_of(draw_frame(cells, BINARY)).splitlines()[1:-1]
    dot_of = {
        0: (0, 0),
        1: (1, 0),
        2: (2, 0),
        3: (0, 1),
        4: (1, 1),
        5: (2, 1),
        6: (3, 0),
        7: (3, 1),
    }
    read = np.zeros((72, 152), np.uint8)
    for y, line in enumerate(lines):
        for x, char in enumerate(line.strip("│").replace(" ", "\u2800")):
            for bit, (dy, dx) in dot_of.items():
                read[4 * y + dy, 2 * x + dx] = ord(char) >> bit & 1
    assert (read == np.pad(cells, ((0, 2), (0, 1)))).all()


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize("count", [2, 3, 100])
def test_a_picture_fits_and_says_when_it_is_scaled(plain, count):
    states = States.numbered(count)
    for shape in [(5, 5), (900, 700), (3, 5000), (5000, 3), (1,), (40, 30, 30)]:
        for columns in (30, 80):
            picture = draw_frame(soup(states, *shape), states)
            text = text_of(picture, columns=columns, plain=plain)
            assert max(map(cell_len, text.splitlines())) <= columns
            assert len(text.splitlines()) <= 24
            if len(shape) < 3:
                assert ("scaled 1:" in text) == (max(shape) > 100)


def test_a_lone_cell_survives_scaling_and_a_soup_keeps_its_density():
    cells = np.zeros((1000, 777), np.uint8)
    cells[999, 776] = 1
    assert np.argwhere(resample(cells, 12, 12)).tolist() == [[83, 64]]
    assert resample(soup(BINARY, 1000, 777), 12, 12).mean() == pytest.approx(0.5, abs=0.05)


def test_plain_pictures_use_the_glyphs_of_the_spec():
    states = States((0, 1, 2), glyphs=(None, "T", "🔥"), outside=-1)
    text = text_of(draw_frame(np.array([[0, 1, 2, 3, 1]], np.uint8), states), plain=True)
    assert text == ". T 🔥  T"
    assert make_state_palette(states, ascii_only=True).glyphs == (".", "1", "2", " ")


@pytest.mark.parametrize("count", [3, 4, 11, 12, 62, 63, 255, 256])
def test_default_colours_and_glyphs_are_distinct_and_read_on_black_and_white(count):
    palette = make_state_palette(States.numbered(count))
    assert len(set(palette.colors)) == len(set(palette.glyphs)) == count
    for color in palette.colors[1:]:
        assert (luminance(color) + 0.05) / 0.05 > 3
        assert 1.05 / (luminance(color) + 0.05) > 2


def test_colours_in_files():
    assert choose_state_colors(BINARY) == ["#ffffff", "#000000"]
    assert choose_state_colors(States((0, 1), colors=(None, "#ffffff"))) == ["#000000", "#ffffff"]
    assert (
        len(set(choose_state_colors(States(tuple(range(256)), colors=("#ff0000",) * 256)))) == 256
    )


def test_names_stay_text():
    states = States((0, 1), ("[red]", "<b>"))
    assert text_of(Legend(states), plain=True) == ". [red]   # <b>"
    picture = draw_allocation(np.array([0, 0, 1], np.uint8), ["[red]", ":x:"], "[b]")
    assert text_of(picture, plain=True) == "[b]\n001\n0 [red]   1 :x:"


@pytest.mark.parametrize(
    ("cells", "dims", "expected"),
    [
        (Neighborhood("hex", 2, 1), 2, "   # #\n  #[ ]#\n   # #"),
        (Neighborhood.of([(0, 0, 0), (2, 0, 0)]), 1, " . .[#]. #"),
        (Neighborhood.of({(0, -1, 0): 12, (1, 0, 0): -1}), 2, "  . 12  .\n  .[ .]-1\n  .  .  ."),
        (
            Neighborhood("diamond", 3, 1),
            3,
            " . . .   . # .   . . .\n . # .   #[.]#   . # .\n . . .   . # .   . . .",
        ),
    ],
)
def test_neighborhoods(cells, dims, expected):
    assert text_of(NeighborhoodPicture(cells, dims), plain=True) == expected


def test_a_huge_neighborhood_is_a_silhouette():
    assert "scaled" in text_of(NeighborhoodPicture(Neighborhood("disc", 2, 500), 2))


def test_a_tree_names_its_outcomes_and_is_cut_short():
    states = States((-1, 1), ("down", "up"))
    root = Branch("", -1, children=(Branch("n == 3", 1, "12 cells"), Branch("[red]", "stays")))
    assert text_of(TreePicture(root, states), plain=True).splitlines() == [
        "down",
        "├── n == 3 → up   12 cells",
        "└── [red] → stays",
    ]
    wide = Branch("root", children=tuple(Branch(f"test {i}") for i in range(MOST_BRANCHES + 7)))
    assert text_of(TreePicture(wide, states)).endswith("… 7 more")
