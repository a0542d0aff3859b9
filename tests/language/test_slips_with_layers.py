"""What a modeller writes without a second thought means what it seems to, or is refused."""

import numpy as np
import pytest

import cadsl
from tests.language.helpers import refusal

ROAD = """states 2; grid 6; layer road in 0..1; layer n in 0..999; init road = x == 2; init all 0
          let paved = road > 0; let over(k) = road > k; let full = self == 1
          rule {{ _ -> n = {} }}"""


def last(text, name="frames", steps=1, **options):
    """A layer after some steps, on which the back ends and the printed spec agree."""
    automaton = cadsl.parse(text, **options)
    found = automaton.run_layers(steps=steps, final=True, backend="reference")[name]
    printed = cadsl.parse(automaton.source, **options)
    assert np.array_equal(printed.run_layers(steps=steps, final=True)[name], found)
    return found


@pytest.mark.parametrize(
    ("outcome", "share"),
    [
        ("count(other == 1 and random() < 0.3) > 0", 1 - 0.7**8),
        ("count(infects) > 0", 1 - 0.7**8),
        ("count(0.1 < random() < 0.4) > 0", 1 - 0.7**8),
        ("count(other == 1 and luck < 0.3) > 0", 0.3),
        ("best(dx, other + random()) == 1", 3 / 8),
        ("sum(other * normal()) > sqrt(8)", 0.1587),
        ("coin(0.5) != coin(0.5)", 0.5),
    ],
)
def test_draws_are_apart_unless_a_cell_names_one(outcome, share):
    lets = "let luck = random(); let coin(p) = random() < p; let infects = other and random() < 0.3"
    text = f"grid 64 x 64; init all 1; {lets}; rule {{ _ -> {outcome} }}"
    assert last(text).mean() == pytest.approx(share, abs=0.025)


@pytest.mark.parametrize(
    "rule", ["_ -> count(other.spark) > 0", "[0 0; 0 0] -> {[1 1; 1 1]: 0.000001}"]
)
def test_rare_events_are_rare_at_a_fixed_edge(rule):
    text = f"grid 4 x 4 fixed; init all 0; let spark = random() < 0.000001; rule {{ {rule} }}"
    assert not last(text, steps=2).any()


def test_a_block_that_hangs_over_the_edge_draws_once():
    text = (
        "grid 400 x 2 periodic, fixed; init all 0; rule { [0 0; 0 0] -> {[1 1; 1 1]: t % 2 / 2} }"
    )
    pairs = last(text, steps=2)[:, 1:-1].reshape(2, -1, 2)
    assert np.array_equal(pairs[..., 0], pairs[..., 1])
    assert pairs.mean(axis=(1, 2)) == pytest.approx([0.5, 0.5], abs=0.12)
    assert not np.array_equal(pairs[0], pairs[1])


@pytest.mark.parametrize(
    ("value", "wanted"),
    [
        ("count(paved)", [0, 1, 0, 1, 0, 0]),
        ("count(not paved)", [2, 1, 2, 1, 2, 2]),
        ("count(over(0) in radius 2)", [1, 1, 0, 1, 1, 0]),
        ("min(population(paved or full), 9)", [1] * 6),
        ("floor(min(distance(paved), 9))", [2, 1, 0, 1, 2, 3]),
    ],
)
def test_a_named_condition_is_no_state(value, wanted):
    assert last(ROAD.format(value), "n").tolist() == wanted


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("count(road)", "`road > 0`"),
        ("distance(road) > 2", "`road > 0`"),
        ("count(full)", "`count(other.NAME)`"),
        ("count(paved, 1)", "both states and conditions"),
    ],
)
def test_what_may_be_a_state_or_a_condition_is_refused(value, words):
    assert words in refusal(ROAD.format(value)).message


def test_layers_go_with_a_numbered_state():
    text = 'states 2; grid 1d; layer a in 0..9; init cells "100"; init a = 5 * self'
    assert last(text + "; rule { 1 to 0 at 1 -> 0 to 1 }", "a").tolist() == [0, 5, 0]


def test_a_cell_is_not_its_own_partner_on_a_thin_grid():
    text = "states 3; grid 4 x 1; init all 1; update sequential"
    assert last(text + "; rule { 1 to 1 at (0, 1) -> 0 to 2 }").sum() == 4


@pytest.mark.parametrize("chance", ["h", "sqrt(h)"])
def test_a_chance_that_is_cut_off_leaves_the_next_whole(chance):
    text = "states 3; grid 64 x 64; layer h real; init h = -0.5; init all 0"
    cells = last(f"{text}; rule {{ 0 -> {{1: {chance}, 2: 0.6}} }}")
    assert (cells == 2).mean() == pytest.approx(0.6, abs=0.03) and not (cells == 1).any()


@pytest.mark.parametrize("test", ["h >= 0.7", "h > 0.1", "h == 0.3", "h <= 0.1"])
def test_a_real_layer_meets_a_constant_in_its_own_precision(test):
    h = np.arange(10) / 10
    wanted = {"h >= 0.7": h >= 0.7, "h > 0.1": h > 0.1, "h == 0.3": h == 0.3, "h <= 0.1": h <= 0.1}
    cells = last(f"states 2; grid 1d; layer h given; rule {{ _ -> {test} }}", layers={"h": h})
    assert np.array_equal(cells, wanted[test])


def test_an_undefined_outcome_is_still_a_state():
    text = "states 1..5; grid 3; layer h real; init h = 9 * (x - 1)"
    assert last(text + "; rule { _ -> floor(clamp(sqrt(h), 2, 5)) }").tolist() == [1, 2, 3]


def test_rounding_that_would_cap_a_wide_layer_is_refused():
    text = "layer h in 0..4294967295; rule { _ -> h = floor(h * 0.9) }"
    assert "at most 2147483647" in refusal(text).message


def test_coordinates_count_on_past_a_fixed_edge():
    text = (
        "grid 3 x 2 periodic, fixed; layer u real; let h = 10 * x + y; rule { _ -> u = h(1, -1) }"
    )
    assert last(text, "u").tolist() == [[9, 19, -1], [10, 20, 0]]


def test_a_start_that_reads_a_later_one_is_refused():
    text = "layer a real; layer b real; init b = 5; init a = b + 1; rule { _ -> a = b }"
    assert "declare that one first" in refusal(text).message


def test_offsets_of_offsets_stay_within_the_largest_radius():
    text = "grid 8 fixed; layer u real; let far = u(500) + x; rule { _ -> u = far(500) }"
    assert "radius: 1,000" in refusal(text).message


def test_layers_of_two_sizes_are_both_named():
    text = "layer a given; layer b given; states 2; rule { _ -> a < b }"
    with pytest.raises(
        cadsl.CadslError, match="`b` is 2x3, but the grid is 3x2, like the layer `a`"
    ):
        cadsl.parse(text, layers={"a": np.ones((2, 3)), "b": np.ones((3, 2))}).run(steps=1)


@pytest.mark.parametrize("edge", ["periodic", "fixed", "reflect"])
def test_an_unused_layer_changes_no_allocated_block(edge):
    text = f"""states 3; grid 6 x 4 {edge}; allocate random left, right per step
               rule left {{ [a b; c d] -> [b d; a c] }}
               rule right {{ [a b; c d] -> [c a; d b] }}"""
    layered = last(f"layer n in 0..1; {text}", steps=4)
    assert np.array_equal(layered, cadsl.parse(text).run(steps=4, final=True))
