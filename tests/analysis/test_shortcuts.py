"""Measures of packed bits, of the engine's counts and of live cells equal those of whole frames."""

import json

import numpy as np
import pytest

import cadsl
from cadsl.analysis import cycles, readings, sparse
from cadsl.analysis.statistics import bits, counting, information
from cadsl.model.grid import Edge
from cadsl.model.states import States

SPINS = """states down = -1, up = 1
grid 40 x 30 {}
rule r {{ _ -> {{-self: 0.3}} when sum() > 0 }}
update {}
measure m = mean(self)
measure spread = mean((self - m) ^ 2) + t"""


def assert_same(found, wanted):
    found, wanted = (json.loads(analysis.to_json()) for analysis in (found, wanted))
    for part in ("densities", "measures"):
        found |= found.pop(part)
        wanted |= wanted.pop(part)
    for name, value in wanted.items():
        assert found[name] == value or found[name] == pytest.approx(value, rel=1e-9), name


@pytest.mark.parametrize("shape", [(1,), (3,), (64,), (130,), (1, 9), (7, 65), (8, 128), (2, 3, 4)])
def test_blocks_of_bits_are_those_of_bytes(shape, monkeypatch):
    rng = np.random.default_rng(shape)
    frames = rng.integers(2, size=(2, 3, *(1, 1, *shape)[-3:]), dtype=np.uint8)
    for side in 2 * list({1: (1, 2, 3, 4), 2: (1, 2), 3: (1,)}[len(shape)]):
        edges = tuple(Edge(rng.choice(["periodic", "fixed"])) for _ in shape)
        job = frames, States.numbered(2), edges, side
        with monkeypatch.context() as patch:
            patch.setattr(information, "MOST_BLOCK_CELLS", 0)
            wanted = information.compute_block_entropy(*job)
        np.testing.assert_allclose(information.compute_block_entropy(*job), wanted, atol=1e-12)


@pytest.mark.parametrize("update", ["synchronous", "checkerboard", "sequential"])
@pytest.mark.parametrize("times", [{}, {"skip": 3, "every": 4, "samples": 3}])
def test_the_engines_counts_give_the_measures_of_frames(update, times, monkeypatch):
    spins, options = cadsl.parse(SPINS.format("reflect", update)), {"steps": 30, **times}
    wanted = spins.analyze(measure="m,spread", **options)
    monkeypatch.setattr(readings, "_FEWEST_UPDATES", 0)
    monkeypatch.setattr("cadsl.analysis.runs.Simulated.pieces", None)
    found = spins.analyze(measure="m,spread", **options)
    assert_same(found, wanted)
    assert (found.block_entropy, found.compressed_size, found.damage) == (None, None, None)


@pytest.mark.parametrize(
    ("rule", "options"),
    [
        ("B3/S23", {"size": (130, 9), "samples": 3}),
        ("B3/S23", {"size": (64, 32), "boundary": "fixed", "skip": 2, "every": 3}),
        ("wolfram 110", {"size": 37, "samples": 5}),
        ("totalistic 100 moore", {"size": (5, 4, 3), "block": 1}),
        ("B2/S34/7", {"size": (70, 70), "samples": 2}),
    ],
)
def test_packed_frames_and_generated_counts_give_the_same_measures(rule, options, monkeypatch):
    wanted = cadsl.analyze(rule, steps=21, backend="reference", **options)
    monkeypatch.setattr(readings, "_FEWEST_UPDATES", 0)
    monkeypatch.setattr(readings, "_PIECE_BYTES", 2000)
    monkeypatch.setattr(bits, "_WORDS_WORTH_COMPILING", 0)
    monkeypatch.setattr(counting, "_CODES_WORTH_COMPILING", 1)
    assert_same(cadsl.analyze(rule, steps=21, **options), wanted)


@pytest.mark.parametrize("measure", ["density", "all"])
def test_a_family_is_tapped_too(measure, monkeypatch):
    options = {"rules": "random 16 life-like", "size": 33, "steps": 5, "samples": 2}
    wanted = cadsl.sweep(measure=measure, **options).measures
    monkeypatch.setattr(readings, "_FEWEST_UPDATES", 0)
    np.testing.assert_equal(cadsl.sweep(measure=measure, **options).measures, wanted)


@pytest.mark.parametrize("rule", ["B3/S23", "B2/S/3", "wolfram 184", "wolfram 110"])
@pytest.mark.parametrize("boundary", ["periodic", "fixed"])
def test_cycles_found_early_or_by_counts_are_the_same(rule, boundary, monkeypatch):
    def find():
        return cadsl.analyze(rule, size=14, steps=400, boundary=boundary, measure="cycle").cycle

    wanted = find()
    monkeypatch.setattr("cadsl.analysis.runs.BATCH_CELLS", 500)
    monkeypatch.setattr(cycles, "_FIRST_TRY", 4)
    assert find() == wanted
    monkeypatch.setattr(readings, "_FEWEST_UPDATES", 0)
    monkeypatch.setattr(readings, "_FEWEST_CELLS", 0)
    assert find() == wanted


@pytest.mark.parametrize("counters", [1 << 24, 300])
@pytest.mark.parametrize(
    ("text", "options"),
    [
        ('grid 2d infinite; rule r = "B3/S23"; init rle "b2o$2o$bo!"', {"skip": 1, "every": 2}),
        ('grid 2d infinite; rule r = "B3/S23"; init rle "2o!"', {"block": 3}),
        ('grid 2d infinite; rule r = "B2/S/3"; init rle "2o!"; measure n = total(x * self)', {}),
        ("grid 1d infinite; rule r = wolfram 73; init single", {}),
    ],
)
def test_live_cells_give_the_measures_of_their_window(text, options, counters, monkeypatch):
    monkeypatch.setattr(information, "_PAIR_COUNTERS", counters)
    wanted = cadsl.parse(text).analyze(steps=14, **options)
    monkeypatch.setattr(sparse, "_FEWEST_CELLS", 0)
    monkeypatch.setattr(sparse, "_CELLS_FOR_A_LIVE_ONE", 0)
    monkeypatch.setattr(sparse, "BATCH_CELLS", 16)
    monkeypatch.setattr("cadsl.analysis.runs.Simulated.pieces", None)
    assert_same(cadsl.parse(text).analyze(steps=14, **options), wanted)


@pytest.mark.parametrize(("steps", "is_found"), [(130, False), (131, True), (170, True)])
def test_a_cycle_on_the_plane_shows_at_its_first_return(steps, is_found):
    diehard = cadsl.parse('grid 2d infinite; rule r = "B3/S23"; init rle "6bo$2o$bo3b3o!"')
    cycle = diehard.analyze(steps=steps, every=steps, measure="cycle").cycle
    assert (cycle and (cycle.transient, cycle.period)) == ((130, 1) if is_found else None)


def test_a_glider_is_measured_far_from_its_twin():
    glider = cadsl.parse('grid 2d infinite; rule r = "B3/S23"; init rle "bo$2bo$3o!"')
    found = glider.analyze(steps=10**7)
    assert (found.population.tolist(), found.cycle.period) == ([5], 4)


def test_an_unknown_measure_is_named():
    with pytest.raises(cadsl.CadslError, match="did you mean `cycle`"):
        cadsl.analyze("B3/S23", measure="cylce")
