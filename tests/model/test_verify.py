import itertools

import numpy as np
import pytest

import cadsl
from cadsl.model.core.evaluate import evaluate, find_bounds
from cadsl.model.core.reduction import to_core
from cadsl.model.expr import Cell, Const, apply
from cadsl.model.neighborhood import Neighborhood, list_images
from cadsl.model.states import States
from cadsl.model.verify import find_dead_clauses, is_same_rule


def automaton(clauses, states="3", grid="8 x 8"):
    return cadsl.parse(f"states {states}\ngrid {grid}\nrule r {{\n{clauses}\n}}").spec.automaton


@pytest.mark.parametrize(
    ("clauses", "cause"),
    [
        ("_ -> self + 1", "can be 3"),
        ("_ -> 2 // count(1)", "divisor"),
        ("_ -> 1 when 5 % self == 0", "divisor"),
        ("_ -> {1: count(1) / 4}", "more than 1"),
        ("_ -> {1: 0.6, 2: 0.6}", "more than 1"),
        ("_ -> {1: 0.5 - count(2) / 8}", "negative"),
    ],
)
def test_a_clause_that_can_go_wrong_is_refused_at_its_line(clauses, cause):
    with pytest.raises(cadsl.CadslError, match=cause) as caught:
        automaton(clauses)
    assert caught.value.location.line == 4


@pytest.mark.parametrize(
    "clauses",
    [
        "_ -> self + 1 when self < 2",
        "2 -> 0\n_ -> self + 1",
        "_ -> 2 // count(1) when count(1) > 0",
        "_ -> 2 // count(1) if count(1) > 0 else 0",
        "_ -> 1 when self != 0 and 5 % self == 0",
        "_ -> (count(1) + count(2)) // 4",
        "_ -> {1: count(1) / 8, 2: count(2) / 8}",
    ],
)
def test_guards_and_impossible_counts_make_a_clause_safe(clauses):
    frames = cadsl.parse(f"states 3\ngrid 30 x 30\nrule r {{\n{clauses}\n}}").run(steps=3)
    assert set(np.unique(frames)) <= {0, 1, 2}


def test_dead_clauses_are_the_shadowed_and_the_impossible():
    made = automaton("0 -> 1 when count(1) > 2\n0 -> 2 when count(1) == 4\n"
                     "1 -> 2 when count(1) + count(2) > 8\n1 -> 0")  # fmt: skip
    assert find_dead_clauses(made.rules[0], made.states, 2) == list(made.rules[0].clauses[1:3])


def test_rules_are_compared_by_what_they_do():
    bosco = cadsl.rule("R5,C0,M1,S34..58,B34..45,NM").spec.automaton
    for survival, same in (("33..57", True), ("33..58", False)):
        written = automaton(
            "0 -> 1 when count(1 in moore 5) in 34..45\n"
            f"1 -> 0 when count(1 in moore 5) not in {survival}",
            states="2",
        )
        assert is_same_rule(written.rules[0], bosco.rules[0], bosco.states, 2) == same


@pytest.mark.parametrize("op", ["+", "-", "*", "//", "%", "min", "max"])
def test_bounds_hold_every_value(op):
    states = States((-7, -2, 0, 3))
    for shift in (-9, 0, 9):
        written = apply(
            op, apply("abs", apply("-", Cell(), 1)), apply("+", Cell((1, 0, 0)), Const(shift))
        )
        (core,) = to_core([apply(op, apply("neg", written), Cell())], states, 1)
        low, high = find_bounds([core])[core]
        for pair in itertools.product(range(4), repeat=2):
            (value,) = evaluate(
                [core], lambda total, p=pair: np.array(p[total.neighborhood.reach[0]])
            )
            assert low <= value <= high


@pytest.mark.parametrize(
    ("shape", "dims", "radius", "size"),
    [
        ("box", 2, 5, 120),
        ("diamond", 2, 2, 12),
        ("hex", 2, 2, 18),
        ("disc", 2, 2, 20),
        ("diamond", 3, 1, 6),
    ],
)
def test_shapes_have_their_known_sizes(shape, dims, radius, size):
    assert len(Neighborhood(shape, dims, radius).weights) == size


@pytest.mark.parametrize(
    ("symmetry", "dims", "order"),
    [
        ("mirror", 2, 2),
        ("rotate", 2, 4),
        ("isotropic", 2, 8),
        ("rotate", 3, 24),
        ("isotropic", 3, 48),
    ],
)
def test_symmetry_groups_have_their_orders(symmetry, dims, order):
    assert len(list_images([(1, 2, 3 * (dims == 3))], symmetry, dims)) == order
