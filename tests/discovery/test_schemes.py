"""Update schemes, alone and together with each fault of a recording."""

from pathlib import Path

import numpy as np
import pytest

import cadsl
from benchmarks.schemes import FAULTS, SCHEMES, is_exact, record

RECORDINGS = Path(__file__).parents[1] / "cases" / "recordings"


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.slow
def test_every_scheme_is_found_through_every_fault(scheme, fault):
    rng = np.random.default_rng([1, 0, *f"{scheme}/{fault}".encode()])
    recording = record(scheme, fault, 1, rng)
    found = cadsl.discover(recording.data, radius=1, evaluations=0, gap=recording.gap)
    assert is_exact(found, recording.truth, rng, recording.gap)


def test_one_flipped_cell_leaves_second_order_life_its_scheme():
    truth = cadsl.parse('states 2\ngrid 32 x 32\nrule r = "B3/S23"\nupdate second_order')
    frames = truth.run(steps=12)
    frames[6, 10, 20] ^= 1
    found = cadsl.discover(frames, radius=1)
    assert (found.verdict, found.name) == ("noisy", "B3/S23")
    assert found.summary()["update"] == "second_order"
    assert np.array_equal(found.cleaned, truth.run(steps=12))


@pytest.mark.slow
def test_an_ising_model_is_a_stochastic_checkerboard_rule():
    truth = cadsl.parse(
        """states 2\ngrid 48 x 48\nneighborhood von_neumann\nupdate checkerboard
        let p = 1 / (1 + exp(2.4 - 1.2 * count(1)))
        rule r { _ -> {1: p, 0: 1 - p} }"""
    )
    frames = truth.run(steps=20)
    found = cadsl.discover(frames, radius=1, evaluations=0)
    assert (found.verdict, found.summary()["update"]) == ("stochastic", "checkerboard")
    around = sum(np.roll(frames[0], by, axis) for by in (-1, 1) for axis in (0, 1))
    updated = np.indices((48, 48)).sum(axis=0) % 2 == 0
    chances = np.where(updated, 1 / (1 + np.exp(2.4 - 1.2 * around)), frames[0])
    assert found.predict_proba(frames[0])[..., 1] == pytest.approx(chances, abs=0.03)


def test_a_lattice_gas_is_written_bit_by_bit():
    frames = np.load(RECORDINGS / "hpp-gas.npz")["frames"]
    found = cadsl.discover(frames)
    assert found.verdict == "exact" and found.automaton.text.count("let bit") == 4
    assert np.array_equal(found.automaton.run(frames[0], len(frames) - 1), frames)


def test_a_sweep_from_left_to_right_is_named():
    found = cadsl.discover(RECORDINGS / "sequential.npz")
    assert (found.verdict, found.name) == ("exact", "wolfram 110")
    assert found.summary()["update"] == "sequential"


@pytest.mark.parametrize(
    ("scheme", "fault", "number"),
    [
        ("memory", "none", 2),  # only the first step reads the previous state
        ("Margolus", "two regions", 8),  # turned on its side, it is two rules that take turns
        ("sequential", "gap of 2", 2),  # inside its edges, the run only drifts
        ("checkerboard", "5% noise", 10),  # so does this, and its first step looks like a cut
    ],
)
def test_a_rule_is_told_from_one_that_mimics_its_settled_run(scheme, fault, number):
    rng = np.random.default_rng([1, number, *f"{scheme}/{fault}".encode()])
    recording = record(scheme, fault, 1, rng)
    found = cadsl.discover(recording.data, gap=recording.gap)
    assert is_exact(found, recording.truth, rng)


def test_a_sweep_is_replayed_though_every_update_waits_for_a_hole():
    truth = cadsl.parse("states 2\ngrid 64\nrule r = wolfram 105\nupdate sequential")
    frames = truth.run(steps=30).astype(float)
    frames[:, 0] = np.nan
    found = cadsl.discover(frames, radius=1, axes="tx")
    assert (found.verdict, found.name) == ("exact", "wolfram 105")


@pytest.mark.parametrize(
    "rule", ["_ -> 1 - self when count(1) > 0", "_ -> {0: 0.1 + cell(1) / 2, 1: 0.3}"]
)
def test_a_checkerboard_may_begin_with_its_odd_cells(rule):
    truth = cadsl.parse(f"states 2\ngrid 200\nrule r {{ {rule} }}\nupdate checkerboard")
    frames = truth.run(np.random.default_rng(0).integers(2, size=200), 21, backend="reference")[1:]
    found = cadsl.discover(frames, axes="tx")
    assert found.verdict in ("exact", "stochastic") and "updates the odd cells" in found.source
    assert np.array_equal(found.automaton.run(frames[0], 1)[1, ::2], frames[0, ::2])
