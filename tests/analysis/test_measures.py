import json
import zlib
from collections import Counter
from itertools import product

import cellpylib
import numpy as np
import pytest
from typer.testing import CliRunner

import cadsl
from cadsl.analysis import runs
from cadsl.analysis.statistics import information
from cadsl.cli.main import app

GLIDER = 'grid {}\nrule life = "B3/S23"\ninit rle "bo$2bo$3o!"\nsteps 12'


def plain_block_entropy(frame, side):
    moves = product(range(side), repeat=frame.ndim)
    blocks = np.stack([np.roll(frame, move, range(frame.ndim)).ravel() for move in moves], axis=1)
    whole = [tuple(block) for block in blocks if not np.isnan(block).any()]
    shares = np.array(list(Counter(whole).values())) / len(whole)
    return -(shares * np.log2(shares)).sum() / side**frame.ndim


@pytest.mark.parametrize("rule", ["wolfram 30", "wolfram 110", "totalistic 123456789 states 7"])
def test_entropies_equal_cellpylibs(rule):
    frames = cadsl.rule(rule).run(steps=60, size=40)
    found = cadsl.analyze(rule, steps=60, size=40, block=1)
    assert found.cell_entropy == pytest.approx(cellpylib.average_cell_entropy(frames))
    assert found.mutual_information == pytest.approx(cellpylib.average_mutual_information(frames))
    rows = [cellpylib.shannon_entropy("".join(map(str, row))) for row in frames]
    assert found.block_entropy == pytest.approx(rows)


@pytest.mark.parametrize("holes", [0, 0.05])
@pytest.mark.parametrize(
    ("shape", "states", "side"),
    [((50,), 2, 4), ((1100,), 2, 3), ((40,), 2, 8), ((60,), 30, 3), ((9, 7), 3, 2),
     ((20, 20), 4, 2), ((4, 5, 6), 2, 2), ((3,), 2, 5)],
)  # fmt: skip
def test_block_entropy_and_density_equal_plain_counts(shape, states, side, holes):
    rng = np.random.default_rng(side)
    frames = rng.integers(states, size=(3, *shape)).astype(float)
    frames[rng.random(frames.shape) < holes * (len(frames[0]) > 3)] = np.nan
    found = cadsl.analyze(frames, block=side)
    assert found.block_entropy == pytest.approx([plain_block_entropy(f, side) for f in frames])
    assert found.density == pytest.approx([(f > 0).sum() / (f >= 0).sum() for f in frames])


def test_compressed_size_is_zlibs():
    frames = cadsl.rule("wolfram 110").run(steps=99, size=80)
    wanted = len(zlib.compress(np.packbits(frames).tobytes(), 1))
    assert cadsl.analyze(frames).compressed_size == wanted


def test_measures_do_not_depend_on_how_runs_are_cut(monkeypatch):
    options = {"size": (12, 10), "steps": 41, "samples": 3, "skip": 2, "every": 3}
    whole = json.loads(cadsl.analyze("B2/S/3", **options).to_json())
    monkeypatch.setattr(runs, "BATCH_CELLS", 300)
    cut = json.loads(cadsl.analyze("B2/S/3", **options).to_json())
    assert cut.pop("densities").keys() == whole.pop("densities").keys()
    for name, value in whole.items():
        assert cut[name] == value or cut[name] == pytest.approx(value), name


def test_cells_are_sampled_where_counters_would_not_fit(monkeypatch):
    whole = cadsl.analyze("B3/S23", size=128, steps=30)
    monkeypatch.setattr(information, "_PAIR_COUNTERS", 1 << 14)
    sampled = cadsl.analyze("B3/S23", size=128, steps=30)
    assert sampled.cell_entropy != whole.cell_entropy
    assert sampled.cell_entropy == pytest.approx(whole.cell_entropy, rel=0.03)


def test_a_specs_own_measures_equal_numpy():
    automaton = cadsl.parse("""states down = -1, up = 1
        grid 16 x 12 periodic
        neighborhood von_neumann
        neighborhood slope = { (1, 0): -3, (0, 1): 2 }
        rule r { _ -> {-self: 0.3} }
        measure m = mean(self)
        measure energy = mean(-self * sum() / 2)
        measure slant = total(abs(sum(slope)))
        measure variance = mean((self - m) ^ 2)
        measure moment = total(y * self) + t""")
    f = automaton.run(steps=9).astype(float)
    right, below = np.roll(f, -1, 2), np.roll(f, -1, 1)
    wanted = {
        "m": f.mean((1, 2)),
        "energy": -(f * (right + below)).mean((1, 2)),
        "slant": abs(2 * below - 3 * right).sum((1, 2)),
        "variance": f.var((1, 2)),
        "moment": f.sum(2) @ np.arange(12) + np.arange(10),
    }
    found = automaton.analyze(steps=9, skip=1, every=2).measures
    for name, values in wanted.items():
        assert found[name] == pytest.approx(values[1::2]), name


@pytest.mark.parametrize("boundary", ["periodic", "infinite"])
def test_damage_under_rule_90_is_goulds_sequence(boundary):
    found = cadsl.analyze("wolfram 90", size=101, steps=40, boundary=boundary)
    assert found.damage.tolist() == [2 ** t.bit_count() for t in range(41)]


def test_damage_may_spread_past_the_pattern_of_an_infinite_grid():
    block = cadsl.parse('grid 2d infinite; rule life = "B3/S23"; init rle "b2o$2o$b2o!"')
    start = np.pad(block.run(steps=0)[0], 40)
    twin = start.copy()
    twin[41, 41] ^= 1
    life = cadsl.rule("B3/S23")
    wanted = (life.run(start, 30) != life.run(twin, 30)).sum(axis=(1, 2))
    assert block.analyze(steps=30, skip=2, every=4).damage.tolist() == wanted[2::4].tolist()


def test_a_large_window_is_measured_at_fewer_frames_unless_all_are_asked_for(monkeypatch):
    glider = cadsl.parse(GLIDER.format("2d infinite"))
    monkeypatch.setattr(runs, "_WINDOW_CELLS", 2000)
    thinned, whole = glider.analyze(steps=41), glider.analyze(steps=41, every=1)
    assert whole.steps.tolist() == list(range(42))
    assert thinned.steps.tolist() == list(range(1, 42, 5))
    assert "1 frame in 5" in thinned.notes[-1]
    assert thinned.damage.tolist() == whole.damage[1::5].tolist()
    assert thinned.cycle == whole.cycle


def test_a_pattern_that_an_allocation_pins_has_no_moving_cycle():
    text = "grid 1d infinite; rule a = wolfram 2; rule b = wolfram 4; init single"
    stopped = cadsl.parse(text + "; allocate { a when x > -9; b }").analyze(steps=20)
    assert (stopped.cycle.transient, stopped.cycle.displacement) == (9, (0,))
    assert cadsl.parse(text + "; allocate { a when x > -99; b }").analyze(steps=20).cycle is None


def test_twins_draw_the_same_numbers():
    coins = cadsl.parse("states 2\ngrid 50 periodic\nrule r { _ -> {0: 0.5, 1: 0.5} }")
    assert coins.analyze(steps=3, samples=2).damage.tolist() == [1, 0, 0, 0]


@pytest.mark.parametrize(
    ("grid", "in_place"), [("2d infinite", None), ("6 x 8 periodic", 96), ("30 x 30 periodic", 120)]
)
def test_the_gliders_cycle(grid, in_place):
    cycle = cadsl.parse(GLIDER.format(grid)).analyze().cycle
    assert vars(cycle) == {
        "transient": 0, "period": 4, "displacement": (1, 1), "period_in_place": in_place,
    }  # fmt: skip


def test_a_glider_in_a_box_ends_as_a_block():
    boxed = cadsl.parse(GLIDER.format("9 x 9 fixed 0"))
    assert boxed.analyze().cycle is None
    assert boxed.analyze(steps=60).cycle.period == 1


def plain_cycle(states):
    """The first state that comes back, rolled or not."""
    seen = {}
    for step, state in enumerate(states):
        key = min(np.roll(state, n, -1).tobytes() for n in range(state.shape[-1]))
        if key in seen:
            return seen[key], step - seen[key]
        seen[key] = step
    return None


@pytest.mark.parametrize("update", ["synchronous", "second_order"])
def test_cycles_equal_those_of_a_plain_search(update):
    for code in range(2, 256, 13):
        automaton = cadsl.parse(f"grid 8 periodic\nrule r = wolfram {code}\nupdate {update}")
        frames = automaton.run(steps=70, seed=code)
        states = frames if update == "synchronous" else np.stack([frames[:-1], frames[1:]], axis=1)
        cycle = automaton.analyze(steps=70, seed=code).cycle
        assert (cycle and (cycle.transient, cycle.period)) == plain_cycle(states), code


def test_rule_30_on_a_ring_of_11_has_wolframs_period():
    assert cadsl.analyze("wolfram 30", size=11, init="single").cycle.period_in_place == 154


def test_the_command_prints_a_table_or_json(tmp_path):
    np.save(tmp_path / "[b].npy", cadsl.parse(GLIDER.format("8 x 8 periodic")).run())
    table = CliRunner().invoke(app, ["analyze", str(tmp_path / "[b].npy")])
    assert "[b].npy" in table.stdout.replace("\n", "")
    assert "period 4, displacement (1, 1)" in table.stdout
    assert "read as tyx" in table.stderr

    found = json.loads(
        CliRunner().invoke(app, ["analyze", "wolfram 110", "--steps=0", "--json"]).stdout
    )
    assert found["mutual_information"] is None
    assert found["rules"][0]["equivalents"] == [110, 124, 137, 193]


@pytest.mark.parametrize(
    ("subject", "options", "said"),
    [
        ("B3/S23", {"skip": 101}, "leaves no frame"),
        ("B3/S23", {"block": 9}, "smaller --block"),
        ("B3/S23", {"steps": 10**12}, "past the limit"),
        ("B3/S23", {"axes": "tx"}, "describes an array"),
        (np.zeros((4, 4)), {"size": 8}, "these are frames"),
    ],
)
def test_bad_options_are_refused(subject, options, said):
    with pytest.raises(cadsl.CadslError, match=said):
        cadsl.analyze(subject, **options)


def test_measures_may_read_layers_and_the_previous_frame():
    aging = cadsl.parse("""states 2; grid 30; layer age in 0..99
        rule r { _ -> 1 - self, age = min(age + self, 99) }
        measure years = total(age)
        measure flips = total(self != previous)""")
    frames = aging.run(steps=6, samples=2)
    years = (frames.cumsum(axis=1) - frames).sum(axis=2)
    found = aging.analyze(steps=6, every=3, samples=2)
    assert found.measures["years"].tolist() == years.mean(axis=0)[::3].tolist()
    assert found.measures["flips"].tolist() == [0, 30, 30]
    assert (found.cycle, found.is_stochastic) == (None, False)
    swept = aging.sweep(steps=6, final=True, samples=2).measures
    assert swept["years"].tolist() == years[:, -1].tolist()
