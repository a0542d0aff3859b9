import base64
import io
import re
import sys
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image

import cadsl
from cadsl.analysis.tracing import trace_visits
from cadsl.api.automaton import CellularAutomaton
from cadsl.language.printer import print_clause, print_expr
from cadsl.model.expr import SELF
from cadsl.model.neighborhood import make_offset
from cadsl.model.rule import list_block_cells
from cadsl.model.spec import RandomStart, Spec
from cadsl.render.rules.firing import Firing, explain_update
from cadsl.render.rules.wording import Wording
from tests.conftest import ROOT
from tests.random_rules import FAMILIES, SWEEPS, random_automaton

LIFE = """
states dead, alive
grid 5 x 5
let n = count(alive)
rule life {
  dead  -> alive when n == 3
  alive -> dead  when n not in 2..3
}
init rle "3o!"
"""


@pytest.fixture
def shown(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")

    def show(*args, **options):
        cadsl.show(*args, **options)
        return "\n".join(line.rstrip() for line in capsys.readouterr().out.splitlines())

    return show


class Markup(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.images = set(), "", []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "img":
            data = dict(attributes)["src"].split(";base64,")[1]
            self.images.append(Image.open(io.BytesIO(base64.b64decode(data))))

    def handle_data(self, data):
        self.text += data


def test_an_elementary_rule_is_drawn_as_wolfram_draws_it(shown):
    lines = shown("wolfram 110").splitlines()
    row = next(i for i, line in enumerate(lines) if line.startswith(" # # #"))
    assert lines[row].replace(" ", "") == "#####.#.##...##.#...#..."
    assert lines[row + 1].replace(" ", "").replace(".", "0").replace("#", "1") == f"{110:08b}"


def test_the_tree_and_the_cards_of_life(shown):
    text = shown(cadsl.parse(LIFE))
    assert (
        "rule life\n"
        "├── self == dead\n"
        "│   ├── n == 3 → alive\n"
        "│   └── otherwise → stays\n"
        "└── self == alive\n"
        "    ├── n not in 2..3 → dead\n"
        "    └── otherwise → stays\n"
    ) in text
    cards = re.findall(r"\[(.)\]. +→ +(.)", text)
    counts = [int(n) for n in re.findall(r"n = (\d)", text)]
    assert counts == [*range(9)] * 2
    for (own, new), n in zip(cards, counts, strict=True):
        assert (new == "#") == (n == 3 or (n == 2 and own == "#"))


def test_text_that_options_override_is_marked(shown):
    assert "override" not in shown(cadsl.parse(LIFE))
    assert "override" in shown(cadsl.parse(LIFE), rule="B36/S23")


def test_a_cell_is_explained(shown):
    text = shown(cadsl.parse(LIFE), cell="2, 1", step=1)
    assert text.startswith("Cell 2,1 from step 1 to 2\n . . .\n .[#]. → .\n . # .\n")
    assert re.search(r"n += 1 +count\(alive\)", text)
    assert re.search(r"no +dead -> alive when n == 3\n fired +alive -> dead when", text)
    assert text.endswith("Result: dead")


def some_spec(rng, family):
    automaton = random_automaton(rng, family)
    shares = (1 / len(automaton.states),) * len(automaton.states)
    return Spec(automaton, RandomStart(shares), seed=int(rng.integers(99)))


@pytest.mark.parametrize("family", FAMILIES + SWEEPS)
def test_explanations_agree_with_the_engine(family):
    rng = np.random.default_rng(list(family.encode()))
    for _ in range(3):
        spec = some_spec(rng, family)
        ca, automaton, step = CellularAutomaton.of(spec), spec.automaton, int(rng.integers(1, 3))
        frames, states = ca.run(steps=step + 1, backend="reference"), automaton.states
        for _ in range(3):
            cell = tuple(int(rng.integers(side)) for side in automaton.grid.size)
            wording = Wording(automaton, print_expr, print_clause)
            *_, visit = trace_visits(spec, ca.simulation("reference"), cell, step)
            last = Firing(visit, wording)
            before, own, new = frames[step - 1 :, *cell[::-1]]
            assert visit.result == new
            place = 0
            if family == "margolus":
                place = list_block_cells(len(cell)).index(
                    make_offset(*((c + step) % 2 for c in cell))
                )
            [options] = last.patch.list_outcomes(last.rule)
            possible = {news[place] for news, _ in options}
            if sum(chance for _, chance in options) < 1 or family == "async":
                possible.add(last.patch.evaluate([SELF])[0][0])
            if family == "second_order":
                possible = {(value - int(before)) % len(states) for value in possible}
            assert new in possible or (
                "rests" in explain_update(last.visit, last.wording) and new == own
            )


@pytest.mark.parametrize("family", FAMILIES + SWEEPS)
def test_every_family_is_drawn(shown, family):
    spec = some_spec(np.random.default_rng(list(family.encode())), family)
    ca = CellularAutomaton.of(spec)
    assert re.search("All \\d+ neighborhoods|example", shown(ca))
    assert "Result:" in shown(ca, cell=[0] * spec.automaton.grid.dims)


@pytest.mark.parametrize("path", sorted((ROOT / "specs").glob("*.ca")), ids=lambda path: path.stem)
def test_every_spec_of_the_gallery_is_drawn(shown, path):
    text = shown(path)
    assert path.read_text().splitlines()[0].strip("# ") in text
    assert ("Decision tree" in text or "Clauses, in" in text) == (path.stem != "discover")


def test_a_rule_may_be_too_long_for_a_file_name(shown):
    assert "Neighborhood: 11 cells" in shown(f"wolfram {3**1000} radius 5")


def test_a_cell_far_out_on_an_infinite_grid_sees_the_background(shown):
    flipping = cadsl.rule("wolfram 1").replace(boundary="infinite", init="single")
    assert "\n # # #\n   .\n" in shown(flipping, cell=-(10**6), step=1)


def test_frames_are_read_as_their_axes_say(shown, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save(path := "data.npy", np.array([[[-1, 1, 1], [1, 1, -1]]] * 2))
    assert "2 frames of 3x2 cells; read as tyx\nstep 0, population 4\n.##\n##.\n" in shown(path)
    assert "2 runs of 2 frames of 3 cells; read as stx\n.##\n##.\n" in shown(path, axes="stx")
    assert re.findall(r"step \d", shown(path, step=1)) == ["step 1"]
    assert "\n. #\n" in shown([0, np.nan, 1])


@pytest.mark.parametrize(
    ("subject", "options", "message"),
    [
        ("B3/S23", {"cell": "3"}, "given as X,Y"),
        ("B3/S23", {"cell": "a,b"}, "cannot read the cell"),
        ("B3/S23", {"cell": (1.5, 2)}, "cannot read the cell"),
        ("B3/S23", {"cell": (0, 9), "size": "9x9"}, "y runs from 0 to 8"),
        ("B3/S23", {"step": -1}, "step"),
        ("absent.ca", {}, "absent.ca"),
        (None, {}, "give a spec"),
        ([[0.5, 1]], {}, "continuous"),
        ([[0, 1], [1]], {}, "differ in shape"),
        (np.append(np.arange(256), np.nan), {}, "257"),
        (np.array(3), {}, "holds no frames"),
        (110, {}, "write `wolfram 110`"),
        (np.arange(300), {}, "300 different values"),
        (np.zeros((2, 2)), {"axes": "tyx"}, "tyx are 3"),
        (np.zeros((2, 2)), {"axes": "tq"}, "cannot read the axes"),
        (np.zeros((2, 2)), {"step": 2}, "no frame 2"),
        (np.zeros((2, 2)), {"cell": 1}, "needs a rule"),
    ],
)
def test_bad_input_is_named(subject, options, message):
    with pytest.raises(cadsl.CadslError, match=message):
        cadsl.show(subject, **options)


HOSTILE = "<b>bold</b> [red]x[/red] <script>alert(1)</script>"


def test_users_text_stays_text(shown):
    prose = f"# {HOSTILE}\n\n{HOSTILE} ![a](a.png) [a](javascript:b)\x1b[2J"
    ca = cadsl.parse(f"{prose}\n\n```ca\n{LIFE}# {HOSTILE}\n```\n")
    named = replace(ca.spec.automaton.states, names=("<b>", "[red]"))
    spec = replace(ca.spec, automaton=replace(ca.spec.automaton, states=named))
    ca = CellularAutomaton.of(spec, ca.text)
    text, page = shown(ca), Markup(ca._repr_html_())
    assert text.count(HOSTILE) == page.text.count(HOSTILE) == 3
    assert ". <b>   # [red]" in text
    assert "\x1b" not in text
    assert not page.tags & {"b", "script"}
    assert 'href="javascript' not in ca._repr_html_()
    assert len(page.images) == 1


def test_frames_in_a_notebook_are_an_animation_or_a_diagram():
    life = cadsl.parse(LIFE + "colors blue, yellow")
    [movie] = Markup(cadsl.show(life.run(steps=3), life)._repr_html_()).images
    assert (movie.n_frames, movie.convert("RGB").getpixel((0, 0))) == (4, (0, 0, 255))
    rows = cadsl.rule("wolfram 30").run(size=600, steps=9)
    [diagram] = Markup(cadsl.show(rows)._repr_html_()).images
    assert np.array_equal(diagram, rows)


def test_a_notebook_gets_each_picture_once_and_errors_without_a_traceback(monkeypatch, tmp_path):
    from IPython.core.interactiveshell import InteractiveShell
    from IPython.utils.capture import capture_output

    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setattr("rich.console._is_jupyter", lambda: True)
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    shell = InteractiveShell.instance()

    def run_cell(code):
        with capture_output() as shown:
            shell.run_cell(code, store_history=True)
        return shown

    try:
        loop = "import cadsl\nfor n in 1, 2: last = cadsl.show([[0, n], [1, 0]])"
        assert len(run_cell(loop).outputs) == 2
        assert len(run_cell("last").outputs) == len(run_cell("cadsl.show('B3/S23')").outputs) == 1
        assert run_cell("cadsl.parse('rule { 0 -> 7 }')").stdout.startswith("CadslError: <text>:1")
    finally:
        InteractiveShell.clear_instance()
