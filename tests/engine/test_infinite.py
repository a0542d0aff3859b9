from dataclasses import replace

import numpy as np
import pytest

import cadsl
from cadsl.engine import reference
from cadsl.engine.infinite import dense, windows
from cadsl.engine.simulation import Simulation
from cadsl.model.arrays import FrozenArray
from cadsl.model.grid import Edge, Grid
from cadsl.model.spec import ArrayStart

LIFE = 'rule life = "B3/S23"'
GLIDER = 'init rle "bo$2bo$3o!" at (0, 0)'
SPECS = {
    "life": f"grid 2d infinite\n{LIFE}",
    "flipping plane": 'grid 2d infinite\nrule r = "B013/S2"',
    "generations": 'grid 2d infinite\nrule r = "345/2/4"',
    "radius 3": 'grid 2d infinite\nrule r = "R3,C0,M1,S14..23,B12..18,NM"',
    "cylinder": f"grid _ x 9 infinite, periodic\n{LIFE}",
    "channel": f"grid 9 x _ fixed 0, infinite\n{LIFE}",
    "line": "grid 1d infinite\nrule r = wolfram 30",
    "flipping line": "grid 1d infinite\nrule r = wolfram 73",
    "filling line": "grid 1d infinite\nrule r = wolfram 225",
    "second order": "grid 1d infinite\nrule r = wolfram 151\nupdate second_order",
    "space": "states 2\ngrid 3d infinite\nrule r { _ -> count(1) in 4..5 }",
    "checkerboard": f"grid 2d infinite\n{LIFE}\nupdate checkerboard",
    "blocks": "states 2\ngrid 2d infinite\nrule r { [a b; c d] -> [1-d 1-c; 1-b 1-a] }",
    "allocated": "grid 1d infinite\nrule a = wolfram 30\nrule b = wolfram 90\n"
    "allocate { a when (x + t) % 4 < 2; b }",
}


@pytest.mark.parametrize("name", SPECS)
def test_an_infinite_grid_matches_a_finite_one_too_large_to_matter(name):
    spec = cadsl.parse(SPECS[name]).spec
    grid, rng = spec.automaton.grid, np.random.default_rng(1)
    steps = {1: 300, 2: 70, 3: 10}[grid.dims]
    margin = 4 * -(-steps * max(cadsl.parse(SPECS[name]).program.reach) // 4) + 4
    soup = rng.integers(2, size=(2, *(1, 1, 9, 9, 9)[grid.dims - 1 :][:3]), dtype=np.uint8)
    margins = [margin * (edge.kind == "infinite") for edge in grid.edges] + [0] * (3 - grid.dims)
    soup = soup[..., :8] if name in ("blocks", "checkerboard") else soup
    soup = soup[:, :, :8] if name in ("blocks", "checkerboard") else soup
    padded = np.pad(soup, [(0, 0), *((m, m) for m in reversed(margins))])
    closed = tuple(Edge() if edge.kind == "infinite" else edge for edge in grid.edges)
    finite = replace(spec.automaton, grid=Grid((0,) * grid.dims, closed))
    bounded = Simulation(replace(spec, automaton=finite, start=ArrayStart(FrozenArray(padded))))
    unbounded = Simulation(replace(spec, start=ArrayStart(FrozenArray(soup))))
    for stretch in (1, 1, steps - 3, 1):
        bounded.advance(stretch)
        unbounded.advance(stretch)
        box = unbounded.box
        spans = zip(box.corner, box.size, margins, strict=True)
        window = (slice(None), *[slice(c + m, c + m + n) for c, n, m in spans][::-1])
        expected = np.full_like(padded, unbounded.background)
        expected[window] = unbounded.cells
        assert (bounded.cells == expected).all()


@pytest.mark.parametrize(
    ("name", "shape"),
    [("life", (70, 101)), ("cylinder", (9, 101)), ("second order", (300,)), ("space", (9, 20, 17))],
)
def test_a_start_that_spans_several_blocks_is_laid_out_as_given(name, shape):
    automaton = cadsl.parse(SPECS[name])
    start = np.random.default_rng(2).integers(2, size=(2, *shape), dtype=np.uint8)
    start[0, ..., :-3] = 0
    np.testing.assert_array_equal(automaton.run(start, 0, final=True), start)


def test_a_glider_travels_on_while_a_block_stays():
    run = cadsl.parse(
        f'grid 2d infinite\n{LIFE}\n{GLIDER}\ninit rle "2o$2o!" at (-50, 0)'
    ).simulation()
    run.advance(4000)
    assert run.pattern().population == 9
    assert (run.box.corner, run.box.size) == ((-50, 0, 0), (1053, 1003, 1))


def test_frames_share_the_box_around_them_all():
    frames = cadsl.rule("wolfram 30").run(init="single", boundary="infinite", steps=100)
    ring = cadsl.rule("wolfram 30").run(init="single", size=201, steps=100)
    assert np.array_equal(frames, ring)


def test_random_numbers_follow_the_cells_not_the_tiles():
    text = "states 2\ngrid 2d infinite\nrule r { 0 -> {1: 0.3} when count(1) > 0 }\n"
    growth = cadsl.parse(text + "init single at (40, 40)")
    finite = cadsl.parse(text.replace("2d infinite", "81 x 81") + "init single at (40, 40)")
    run = Simulation(growth.spec, backend=reference.advance)
    run.advance(35)
    other = finite.simulation()
    other.advance(35)
    assert run.pattern().population > 500
    assert run.pattern() == other.pattern().crop()


def test_a_pattern_that_dies_leaves_one_empty_cell():
    assert cadsl.parse(f"grid 2d infinite\n{LIFE}\ninit single").run(final=True).tolist() == [[0]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("states 2\ngrid 2d infinite\nrule r { 0 -> {1: 0.1} }", "must stay uniform"),
        (f"grid 2d infinite\n{LIFE}\nupdate sequential", "needs a finite grid"),
        (f"grid 9 x _ fixed 1, infinite\n{LIFE}", "fixed edge"),
    ],
)
def test_what_cannot_be_finite_is_refused(text, cause):
    with pytest.raises(cadsl.CadslError, match=cause):
        cadsl.parse(text).run(steps=2)


@pytest.mark.parametrize("name", ["flipping plane", "second order", "space", "allocated"])
def test_one_window_around_everything_gives_what_tiles_give(name, monkeypatch):
    automaton = cadsl.parse(SPECS[name])
    start = np.random.default_rng(2).integers(2, size=(2, *[7] * automaton.program.dims))
    tiled = automaton.run(start, 9, final=True)
    monkeypatch.setattr(
        windows.WindowRounds, "_cover", lambda _, blocks, __: windows._cover_whole(blocks, np.inf)
    )
    assert np.array_equal(automaton.run(start, 9, final=True), tiled)


@pytest.mark.parametrize("rule", ["345/2/4", "B678/S", "R2,C0,M1,S7..12,B8..11,NM"])
def test_a_busy_soup_is_stepped_densely_and_gives_the_same_cells(rule, monkeypatch):
    monkeypatch.setattr(dense, "LEAST_CELLS", 1000)
    monkeypatch.setattr(dense, "STEPS_PER_PROBE", 1)
    spec = cadsl.parse(f'grid 2d infinite\nrule r = "{rule}"').spec
    soup = np.random.default_rng(3).integers(2, size=(1, 1, 161, 170), dtype=np.uint8)
    spec = replace(spec, start=ArrayStart(FrozenArray(soup)))
    native, plain, forms = Simulation(spec), Simulation(spec, backend=reference.advance), []
    for steps, share in ((1, 0.4), (13, 0.4), (3, 1), (4, 0.1), (2, 1)):
        monkeypatch.setattr(dense, "LEAST_SHARE", share)
        native.advance(steps)
        plain.advance(steps)
        forms.append(isinstance(native._grid.store, dense.DenseCells))
        assert native.box == plain.box and native.pattern() == plain.pattern()
        np.testing.assert_array_equal(native.cells, plain.cells)
    assert forms[0] and forms[2:] == [False, rule != "B678/S", False]
