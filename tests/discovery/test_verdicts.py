"""What is claimed, what is doubted, and what is refused."""

from pathlib import Path
from typing import get_args

import numpy as np
import pytest

import cadsl
from cadsl import CadslError
from cadsl.api.discovery import search
from cadsl.api.discovery.sentences import DOUBTS, NOTES
from cadsl.discovery.budget import Budget, OutOfTime, check_time
from cadsl.discovery.remarks import Topic

LIFE = cadsl.rule("B3/S23")


def soup(size=40, steps=6, **options):
    return LIFE.run(steps=steps, size=(size, size), **options)


def test_random_and_shuffled_frames_have_no_rule(tmp_path):
    rng = np.random.default_rng(0)
    diagram = cadsl.rule("wolfram 30").run(steps=40, size=81, init="single")
    for frames in (rng.integers(3, size=(30, 60)), rng.permuted(diagram, axis=1)):
        found = cadsl.discover(frames, output=tmp_path / "rules.ca")
        assert (found.verdict, found.complete, found.has_rule) == ("no-rule", True, False)
        assert not list(tmp_path.iterdir())
        with pytest.raises(CadslError, match="state frequencies"):
            _ = found.automaton


def test_a_rule_that_never_got_to_act_is_doubted():
    found = cadsl.discover(cadsl.rule("R3,C0,M1,S45..49,B44..48,NM").run(steps=3, size=(64, 64)))
    assert found.verdict == "exact" and "No neighbor matters" in " ".join(found.doubts)


def test_frames_of_one_value_have_no_rule():
    assert cadsl.discover(np.zeros((5, 8, 8))).verdict == "no-rule"


def test_the_unseen_cases_of_the_reference_life(shared_data):
    found = cadsl.discover(f"{shared_data}/reference-diagrams.npz:game_of_life")
    assert (found.name, found.summary()["unseen_cases"]) == ("B3/S23", 4)
    assert "0 -> 0 when n in {6, 8}\n1 -> 0 when n in 7..8" in found.source


def test_the_probe_settles_the_unseen_cases(tmp_path):
    truth = cadsl.rule("B38/S238")
    sparse = truth.run(steps=2, size=(64, 64), init="random 0.2")
    found = cadsl.discover(sparse, probe=tmp_path / "probe.npy")
    assert found.name != "B38/S238" and any("never showed" in doubt for doubt in found.doubts)
    again = cadsl.discover([sparse, truth.run(np.load(tmp_path / "probe.npy"), 1)])
    assert (again.name, again.summary()["unseen_cases"], again.probe) == ("B38/S238", 0, None)


@pytest.mark.parametrize("seed", range(6))
def test_too_little_data_never_gives_a_wrong_rule_without_a_doubt_that_says_so(seed):
    found = cadsl.discover(soup(size=8, steps=1, seed=seed), evaluations=0)
    if not found.has_rule or found.name == "B3/S23":
        return
    lacks_data = ("never showed", "shows only about", "More data would tell", "cannot rule out")
    assert any(words in doubt for doubt in found.doubts for words in lacks_data)
    assert found.verdict != "noisy"


def test_a_mask_that_the_data_does_not_pin_down_has_rivals():
    mask = "; ".join(
        " ".join(map(str, row)) for row in np.random.default_rng(0).integers(1, 60, (3, 3))
    )
    rule = "rule r { _ -> 1 when sum() > 135; _ -> 0 }"
    truth = cadsl.parse(f"states 2\ngrid 14 x 14\nneighborhood [{mask}]\n{rule}")
    found = cadsl.discover(truth.run(steps=1, samples=2), axes="styx")
    assert found.rivals and "fits every cell too" in found.rivals[0]


@pytest.mark.parametrize("stop", ["interrupt", "time limit"])
def test_a_search_that_is_cut_short_keeps_its_best_rule(stop, tmp_path):
    def interrupt(activity):
        if "radius 2" in activity:
            raise KeyboardInterrupt

    frames = cadsl.rule("R5,C0,M1,S34..58,B34..45,NM").run(steps=5, size=(60, 60))
    options = {"progress": interrupt} if stop == "interrupt" else {"time_limit": 1e-9}
    found = cadsl.discover(frames, axes="tyx", output=tmp_path / "best.ca", **options)
    assert (found.verdict, found.complete) == ("undecided", False)
    if stop == "interrupt":
        assert "best rule so far" in (tmp_path / "best.ca").read_text(encoding="utf-8")
        assert cadsl.load(tmp_path / "best.ca").run(frames[0], 1).shape == (2, 60, 60)


def test_a_rule_beyond_the_search_is_not_called_chance():
    rng = np.random.default_rng(0)
    table = rng.integers(2, size=1 << 9)
    rows = [rng.integers(2, size=1500)]
    for _ in range(10):
        rows.append(table[sum(np.roll(rows[-1], 4 - i) << i for i in range(9))])
    assert cadsl.discover(np.array(rows)).verdict == "exact"
    narrow = cadsl.discover(np.array(rows), radius=2, evaluations=0)
    assert narrow.verdict != "exact" and (narrow.doubts or not narrow.has_rule)


def test_the_same_seed_gives_the_same_text():
    frames = soup()
    first, second = (cadsl.discover(frames, population="random", seed=3) for _ in range(2))
    assert first.source == second.source


def test_every_remark_has_a_sentence():
    assert {*DOUBTS, *NOTES} == set(get_args(Topic))


def test_the_tree_that_is_drawn_is_the_rule_that_is_written():
    found = cadsl.discover(soup())
    tree = found.report.rules[0].tree
    drawn = [(top.test, leaf.test, leaf.outcome) for top in tree.children for leaf in top.children]
    assert drawn == [("self == 0", "n == 3", "1"), ("self == 1", "n not in 2..3", "0")]
    assert "0 -> 1 when n == 3\n  1 -> 0 when n not in 2..3" in found.source


def test_the_report_names_the_proposer_of_each_condition():
    def list_proposers(found):
        return {each["proposer"] for each in found.summary()["conditions"]}

    parity = cadsl.parse("states 2\ngrid 300\nrule r { _ -> (cell(-5) + cell(3)) % 2 }")
    assert list_proposers(cadsl.discover(soup())) == {"catalog"}
    assert "modular algebra" in list_proposers(cadsl.discover(parity.run(steps=8)))
    assert "genetic programming" in list_proposers(cadsl.discover(soup(), population="random"))


def test_time_that_is_reserved_for_printing_ends_the_search_early():
    now = [0.0]
    with Budget(time_limit=10, clock=lambda: now[0], started=0).enforce():
        with pytest.raises(OutOfTime):
            check_time(reserve=11)
        check_time(reserve=4)
        now[0] = 7
        with pytest.raises(OutOfTime):
            check_time()


def test_inner_loops_heed_the_budget():
    frames = soup(steps=7)
    found = cadsl.discover(
        frames ^ (np.random.default_rng(0).random(frames.shape) < 0.01), radius=1
    )
    with Budget(time_limit=-1).enforce(), pytest.raises(OutOfTime):
        _ = found.cleaned
    assert np.mean(found.cleaned != frames) < 0.002


def test_noise_of_many_states_has_no_rule_and_a_long_sum_has_a_formula():
    recordings = Path(__file__).parents[1] / "cases" / "recordings"
    assert cadsl.discover(recordings / "200-state-noise.npz").verdict == "no-rule"
    found = cadsl.discover(recordings / "64-states.npz")
    assert (found.verdict, found.summary()["clauses"]) == ("exact", 2)


def test_a_search_cut_short_keeps_its_report_if_holes_stay_unfilled(tmp_path, monkeypatch):
    frames = cadsl.rule("wolfram 30").run(steps=40, size=81, init="random", backend="reference")
    frames = np.where(np.random.default_rng(0).random(frames.shape) < 0.2, np.nan, frames)
    now = [0.0]
    monkeypatch.setattr(
        search, "Budget", lambda **it: Budget(**it | {"clock": lambda: now[0], "started": 0})
    )

    def run_out(activity):
        now[0] = 5.01 if "misread" in activity else now[0]

    found = cadsl.discover(frames, cleaned=tmp_path / "c.npy", time_limit=5, progress=run_out)
    assert "were not written" in " ".join(found.doubts) and not list(tmp_path.iterdir())
