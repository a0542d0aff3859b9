"""What clauses, expressions, neighborhoods and patterns mean."""

import numpy as np
import pytest

from cadsl.formats.rules.reader import read_rule
from cadsl.language.reader import parse_spec
from cadsl.model.core.reduction import to_core
from cadsl.model.verify import is_same_rule
from tests.language.helpers import stepped

LIVES = [
    "rule { 0 -> 1 when count(1) == 3; 1 -> 0 when count(1) not in {2, 3} }",
    "rule { 0 -> 1 when sum() == 3; 1 -> 0 when not 2 <= sum() <= 3; }",
    "rule { _ -> sum() in 3, 3..3 or self and sum() in (2, 3) }",
    "rule { _ -> 1 if sum(moore with self) == 3 else self if sum() + self == 4 else 0 }",
    "rule { _ -> sum([2 2 2; 2 1 2; 2 2 2]) in [5, 6, 7] }",
    "rule { _ -> sum({(-1..1, -1): 2, (-1, 0): 2, (0, 0), (1, 0): 2, (-1..1, 1): 2}) in 5..7 }",
    "rule life\n{\n let k = count(1 in radius 1)\n 0, 1 -> 1\n  when k == 3\n  or k == 2 and\n"
    "self\n 0 | 1 -> 0\n}",
    "rule { {0, 1} -> (n == 3) + (n == 2) * self }\nlet n = m\n - self\nlet m = (\nsum() + self\n)",
    "states off, on; let count = count(on); let sum = count\nrule rule { off -> on when sum == 3\n"
    "on -> off when count not in 2..3 }",
    "states x, e; let counter = count(e); rule step { x -> e when counter == 3; e -> x when "
    "counter < 2 or counter > 3 }",
    "states random, steps; let t = count(steps); rule { random -> steps when t == 3\n"
    "steps -> random when t not in 2..3 }",
    "states décédé, 生\nrule vie { décédé -> 生 when count(生) == 3; 生 -> décédé when "
    "count(生) not in 2..3 }",
    'rule "B3/S23"',
    "rule x = '23/3'",
    "rule totalistic = outer_totalistic 224",
]


@pytest.mark.parametrize("text", LIVES)
def test_ways_to_write_life(text):
    automaton = parse_spec(text).automaton
    assert automaton.grid.dims == 2
    assert is_same_rule(automaton.rules[0], read_rule("B3/S23").rule, automaton.states, 2)


@pytest.mark.parametrize(
    "expression",
    [
        "1 + 2 * 3 - 4", "10 - 3 - 2", "-7 // 2", "7 // -2", "-7 % 3", "7 % -3", "20 / 3 // 2",
        "2 * 7 // 4", "-2 ^ 2", "3 ^ 5", "1 < 2 < 2", "not 1 == 2", "(3 > 2) + (2 > 1)",
        "4 if 1 > 2 else 5 if 2 > 1 else 6", "min(4, 2, 3) + max(1, 5) + abs(-3)", "- - 3", "+3",
        "1 < 2 or 2 < 1 and 2 < 1", "1_000 // 7",
    ],
)  # fmt: skip
def test_whole_arithmetic_is_pythons(expression):
    wanted = eval(expression.replace("^", "**"))
    assert stepped(f"states -9..243; grid 1; rule {{ _ -> {expression} }}", [0]) == [wanted]


def probability(text, **params):
    automaton = parse_spec(text, params=params).automaton
    ((_, chance),) = automaton.rules[0].clauses[0].outcome.options
    return to_core([chance], automaton.states, 2)[0].value


def test_division_is_true_in_probabilities_and_in_their_conditions():
    assert probability("rule { _ -> {1: 1/3} }") == pytest.approx(1 / 3)
    assert probability("let p = 1/4; rule { _ -> {1: p} when p > 0 }") == 0.25
    assert probability("rule { _ -> {1: 1/2 if 3/2 > 1 else 0} }") == 0.5
    assert probability("rule { _ -> {1: 3//2 / 4} }") == 0.25
    assert probability("param p = 1/8; rule { _ -> {1: p} }") == 0.125


def test_a_real_param_stays_real_when_set_to_a_whole_number():
    assert probability("param T = 2.27; rule { _ -> {1: exp(-1 / T)} }", T=2) == np.exp(-0.5)
    text = "param T = 2.27; grid 2; rule { _ -> self / T > 0 }"
    assert stepped(text, [0, 1], params={"T": 2}) == [0, 1]


def test_a_whole_param_takes_a_whole_float_and_others_follow_it():
    spec = parse_spec(
        "param k = 3; param side = 4 * k; states k; grid side; rule {}", params={"k": 5.0}
    )
    assert (len(spec.automaton.states), spec.automaton.grid.size) == (5, (20,))
    assert spec.params == (("k", 5), ("side", 20))


def test_x_grows_rightward_and_y_downward():
    cells = [[0, 0, 0], [0, 1, 0], [0, 0, 0]]
    moved = [[0, 0, 0], [0, 0, 0], [1, 0, 0]]
    assert stepped("rule { _ -> cell(1, -1) }", cells) == moved
    assert stepped("rule { _ -> [_ _ 1; _ _ _; _ _ _] + 0 }", cells) == moved
    assert stepped("rule { _ -> sum([0 0 1; 0 0 0; 0 0 0]) }", cells) == moved


@pytest.mark.parametrize("cells", ["{(-1), (0)}", "{-1, 0}", "{-1..0}", "[1 1 0]", "{\n-1\n0,\n}"])
def test_neighborhoods_in_one_dimension(cells):
    text = f"states 3; grid 4; neighborhood {cells}\nrule {{ _ -> count(1, 2) }}"
    assert stepped(text, [2, 1, 0, 0]) == [1, 2, 1, 0]


def test_negative_states_in_patterns_and_at_the_start_of_a_line():
    text = "states -1, 1\ngrid 4\nrule {\n[1 -1 -1] -> 1\n-1 -> self\n1 -> -1\n}"
    assert stepped(text, [1, -1, -1, -1]) == [-1, 1, -1, -1]


def test_codes_follow_the_order_of_the_states():
    assert stepped("states 7, -2; grid 3; rule = wolfram 240", [-2, 7, 7]) == [7, -2, 7]


def test_a_code_uses_the_declared_states_and_neighborhood():
    automaton = parse_spec("states 3; neighborhood radius 2; rule = totalistic 12345").automaton
    wanted = read_rule("totalistic 12345 states 3 radius 2").rule
    assert is_same_rule(automaton.rules[0], wanted, automaton.states, automaton.grid.dims)


@pytest.mark.parametrize(
    ("symmetry", "matches"), [("", 1), ("mirror", 2), ("rotate", 4), ("isotropic", 8)]
)
def test_symmetries(symmetry, matches):
    knight = "[_ 1 _ _ _" + "; _ _ _ _ _" * 4 + "]"
    cells = np.pad([[1]], 3)
    assert np.sum(stepped(f"rule {{ {knight} {symmetry} -> 1; _ -> 0 }}", cells)) == matches


def test_a_symmetry_turns_a_pattern_with_its_variables():
    text = "states 3; grid 5; rule { [a 0 0] mirror -> a when a > 0 }"
    assert stepped(text, [0, 0, 2, 0, 0]) == [0, 2, 2, 2, 0]


def test_blocks():
    cells = [[1, 2], [3, 0]]
    assert stepped("states 4; rule { [a b; c d] -> [c a; d b] }", cells) == [[3, 1], [0, 2]]
    assert stepped("states 5; rule { _ -> [_ _; _ count(1..3)] }", cells) == [[1, 2], [3, 3]]
    turning = "rule { [1 0; 0 0] rotate -> [0 1; 0 0] }"
    assert stepped(turning, [[0, 1], [0, 0]]) == [[0, 0], [0, 1]]
    assert stepped("grid 2; rule { [a b] -> [b a] }", [1, 0]) == [0, 1]


def test_a_golly_file_gives_states_and_colours(tmp_path):
    (tmp_path / "rules").mkdir()
    (tmp_path / "rules" / "Fade.rule").write_text(
        "@RULE Fade\n@TABLE\nn_states:3\nneighborhood:vonNeumann\nsymmetries:none\n"
        "2,0,0,0,0,1\n@COLORS\n1 255 0 0\n"
    )
    spec = parse_spec('rule r = import "Fade.rule"', rules_dir=tmp_path / "rules")
    assert spec.automaton.states.colors[1] == "#ff0000"
    assert spec.files == (str(tmp_path / "rules" / "Fade.rule"),)
    text = 'states a, b, c; rule r = import "rules/Fade.rule"'
    assert stepped(text, [[2, 0], [0, 0]], folder=tmp_path) == [[1, 0], [0, 0]]


def test_not_before_states_means_the_others():
    assert stepped("states 3; grid 1d; rule { not 1 -> 1; _ -> 0 }", [0, 1, 2]) == [1, 0, 1]
    assert stepped("states 3; grid 1d; rule { 0 or 2 -> 1; _ -> 0 }", [0, 1, 2]) == [1, 0, 1]
    assert stepped("states 3; grid 1d; rule { _ -> count(not 0) }", [0, 1, 2]) == [2, 1, 1]


def test_an_offset_may_have_zeros_for_axes_that_the_grid_lacks():
    text = "grid 1d; neighborhood { (1, 0) }; rule { _ -> max(sum(), cell(-1, 0)) }"
    assert stepped(text, [0, 0, 1, 0, 0]) == [0, 1, 0, 1, 0]
