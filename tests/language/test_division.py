"""`/` divides truly everywhere, and the other small specs that must give their right values."""

import math
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import cadsl
from cadsl.language.reader import parse_spec
from cadsl.model.core.evaluate import REAL, find_bounds
from cadsl.model.program import lower
from tests.language.helpers import refusal, stepped

CASES = Path(__file__).parents[1] / "cases" / "specs"


@pytest.mark.parametrize("backend", ["reference", "native"])
@pytest.mark.parametrize("name", ["share", "random-blocks"])
def test_a_case_meets_its_expectations(name, backend):
    assert cadsl.load(CASES / f"{name}.ca").check(backend=backend).passed


@pytest.mark.parametrize("value", [1.5, 2, 2.0, 2.5])
def test_a_param_divides_alike_whether_whole_or_real(value):
    assert cadsl.load(CASES / "real-param.ca").replace(set={"T": value}).run()[-1].all()


def test_an_odd_periodic_checkerboard_is_refused():
    with pytest.raises(cadsl.CadslError, match=r"checkerboard cannot tile .* 15x15"):
        cadsl.load(CASES / "odd-checkerboard.ca").replace(set={"L": 15}).run()


def test_real_states_are_refused():
    assert "whole numbers" in refusal((CASES / "real-states.ca").read_text()).message


@pytest.mark.parametrize("grid", ["8 x 6", "2d infinite"])
@pytest.mark.parametrize("allocation", ["random cw, ccw", "{ cw when (x + 2 * y) % 3 == 0; ccw }"])
def test_a_block_follows_one_rule(grid, allocation):
    rules = "rule cw { [a b; c d] -> [c a; d b] }; rule ccw { [a b; c d] -> [b d; a c] }"
    frames = cadsl.parse(f"grid {grid}; {rules}; allocate {allocation}").run(steps=9)
    assert len(set(frames.sum(axis=(1, 2)))) == 1


@pytest.mark.parametrize(
    "test",
    [
        "a / 10 * 3 <= 9 / 10", "a / b > 1 / 3", "1 / b + a / 7 >= 1", "a * (1 / 10) > 3 / 10",
        "min(a / 3, 2 / b) < 1 / 2", "floor(a / b) == -1", "ceil(a / b) == 1", "a / 2 // b == 1",
        "(a / 3 if b > 0 else -a / b) > 1",
    ],
)  # fmt: skip
def test_ratios_are_exact_and_need_no_real_numbers(test):
    text = f"states 10; grid 1d; let a = self; let b = 2 * cell(1) - 9; rule {{ _ -> {test} }}"
    cells = [n for a in range(10) for b in range(10) for n in (a, b)]
    exact = test.replace("1 /", "Fraction(1) /").replace("/ 10", "/ Fraction(10)")
    names = {"Fraction": Fraction, "floor": math.floor, "ceil": math.ceil}
    wanted = [
        eval(exact, names | {"a": Fraction(a), "b": Fraction(2 * b - 9)})
        for a, b in zip(cells, cells[1:] + cells[:1], strict=True)
    ]
    assert stepped(text, cells) == wanted
    (step,) = lower(parse_spec(text).automaton).stages[0].transitions
    assert REAL not in find_bounds(step.expressions).values()


@pytest.mark.parametrize("backend", ["reference", "native"])
@pytest.mark.parametrize("half", ["self / 2", "self * 0.5"])
def test_rounding(half, backend):
    for name, wanted in (("floor", [0, 0, 1, 1]), ("ceil", [0, 1, 1, 2]), ("round", [0, 1, 1, 2])):
        rule = cadsl.parse(f"states 4; grid 1d; rule {{ _ -> {name}({half}) }}")
        assert rule.run(np.arange(4), 1, backend=backend)[1].tolist() == wanted


@pytest.mark.parametrize(
    "clause",
    [
        "_ -> self / 2", "_ -> 1 when self / 2 == 1", "_ -> 1 when self / 2 + 1 in 1..2",
        "_ -> 1 when self / 2 % 2 > 0", '_ -> table(self / 2) "01"', "_ -> 1 when self / 2",
        "_ -> {1: 0.5 if self / 2 != 1 else 0}", "_ -> cell(3 / 2, 0)", "_ -> count(self / 2) > 0",
        "_ -> 1 when not count(1) / 3",
    ],
)  # fmt: skip
def test_a_quotient_is_refused_where_a_whole_number_is_needed(clause):
    assert "write `//`" in refusal(f"states 4; rule {{ {clause} }}").message


def test_a_cleared_fraction_still_has_its_divisor_checked():
    assert "divisor can be zero" in refusal("rule { _ -> 1 when 1 / count(1) > 0.3 }").message
