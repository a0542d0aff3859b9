"""Rules that differ from place to place."""

import numpy as np
import pytest

import cadsl
from cadsl.discovery.synthesis.regions import write_regions


def mixture(grid, rules, allocation):
    lines = [f"rule {name} = {rule}" for name, rule in zip("abcdefgh", rules, strict=False)]
    return cadsl.parse("\n".join(["states 2", f"grid {grid}", *lines, f"allocate {allocation}"]))


def starts(*shape, seed=0):
    return np.random.default_rng(seed).integers(2, size=shape)


@pytest.mark.parametrize("count", [2, 8])
@pytest.mark.slow
def test_random_elementary_rules_are_recovered(count):
    numbers = np.random.default_rng(count).choice(256, count, replace=False)
    names = ", ".join("abcdefgh"[:count])
    truth = mixture(64, [f"wolfram {number}" for number in numbers], f"random {names}")
    found = cadsl.discover(truth.run(starts(32, 64), 31))
    assert (found.verdict, found.summary()["rules"]) == ("exact", count)
    fresh = starts(50, 64, seed=1)
    alike = cadsl.parse(found.source).run(fresh, 1) == truth.run(fresh, 1)
    assert (alike | found.undetermined).all()
    assert found.undetermined.sum() < 8


def test_two_regions_are_written_as_a_test_and_open_cells_are_listed():
    truth = mixture("64 x 48", ['"B3/S23"', '"B36/S23"'], "{ a when x < 32; b }")
    found = cadsl.discover(truth.run(starts(48, 64), 12))
    assert found.verdict == "exact"
    assert "x < 32" in found.source or "x >= 32" in found.source
    assert len(found.summary()["undetermined_cells"]) == found.undetermined.sum() > 0
    assert any("does not determine" in doubt for doubt in found.doubts)


def test_rules_may_take_turns_in_time():
    truth = mixture(80, ["wolfram 30", "wolfram 110"], "{ a when t % 3 == 0; b }")
    found = cadsl.discover(truth.run(starts(80), 30))
    fresh = starts(50, seed=1)
    assert np.array_equal(found.automaton.run(fresh, 50), truth.run(fresh, 50))
    assert (found.summary()["rules"], found.summary()["undetermined_cells"]) == (2, [])


@pytest.mark.slow
def test_a_mixture_is_found_through_noise():
    truth = mixture(32, ["wolfram 30", "wolfram 110"], "random a, b")
    frames = truth.run(starts(12, 32), 20)
    found = cadsl.discover(frames ^ (np.random.default_rng(1).random(frames.shape) < 0.03))
    assert found.verdict == "noisy"
    assert found.noise == pytest.approx(0.03, abs=0.01)
    assert np.array_equal(found.automaton.run(frames[:, 0], 20), frames)


def test_one_random_rule_is_not_taken_for_several():
    truth = cadsl.parse("states 2\ngrid 64\nrule r = wolfram 90\nupdate async 0.6")
    found = cadsl.discover(truth.run(starts(8, 64), 20), evaluations=0)
    assert (found.verdict, found.summary()["rules"]) == ("stochastic", 1)


Y, X = np.indices((40, 60))


@pytest.mark.parametrize(
    "labels",
    [
        X // 20,
        Y % 7 < 3,
        (X + Y) % 3,
        (X // 5 + Y // 5) % 2,
        (X > 10) & (X < 33) & (Y >= 25),
        (X - 22) ** 2 + (Y - 18) ** 2 < 150,
        X > Y,
    ],
    ids=["thirds", "stripes", "diagonals", "checks", "box", "disc", "triangle"],
)
def test_simple_regions_have_expressions(labels):
    allowed = np.equal.outer(range(int(labels.max()) + 1), labels)[:, None, None]
    _, given, _ = write_regions(allowed)
    assert np.array_equal(given[0, 0], labels)


def test_a_random_map_has_no_expression():
    assert write_regions(np.equal.outer([0, 1], starts(40, 60))[:, None, None]) is None
