from dataclasses import replace

import numpy as np
import pytest

from cadsl.formats.rules.naming import find_usual_name
from cadsl.formats.rules.reader import read_rule
from cadsl.model.core.relabel import relabel
from cadsl.model.expr import SELF, Cell, Count, Match, State, Sum, apply
from cadsl.model.neighborhood import Neighborhood, make_offset
from cadsl.model.rule import Clause, Rule
from cadsl.model.states import States
from tests.random_rules import random_automaton

TWO = States.numbered(2)


def name_of(text, **hints):
    imported = read_rule(text, **hints)
    return find_usual_name(replace(imported.rule, notation=None), imported.states, imported.dims)


@pytest.mark.parametrize(
    "name",
    [
        "B36/S23", "B2/S", "B013568/S01", "B2/S34H", "B13/S012V", "345/2/4", "/2/3", "12/2/9H",
        "B2-a/S12", "B2ein3cijn4cnrwy5cnq6e/S1c2-ai3acny4anqy5c6ek8", "2-a3/2ce3i/4",
        "R5,C0,M1,S34..58,B34..45,NM", "R10,C255,M1,S2..3,B3..3,NM", "R3,C0,M1,S4..9,B5..8,NN",
        "R2,C2,S6-9,11,B7-8", "R3,C3,S6,B7,9,NC", "R2,C2,S,B3", "R3,C2,S2,B3,N+", "R2,C4,S1,B2,N3",
        "B2o/S2m34H", "totalistic 777 states 3",
        "totalistic 20 radius 2", "wolfram 2361183241 radius 2", "wolfram 98765432101 states 3",
        "totalistic 7777 hex states 3", "outer_totalistic 123456789 von_neumann states 3",
    ],
)  # fmt: skip
def test_a_usual_name_names_itself(name):
    assert name_of(name) == name


def test_every_elementary_rule():
    assert [name_of(f"wolfram {n}") for n in range(256)] == [f"wolfram {n}" for n in range(256)]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("outer_totalistic 224", "B3/S23"),
        ("R1,C0,M1,S1..1,B1..1,NN", "B1/S0V"),
        ("R5,C0,M0,S33..57,B34..45,NM", "R5,C0,M1,S34..58,B34..45,NM"),
        ("totalistic 10", "wolfram 150"),
        (f"wolfram {0xFF00FF00} radius 2", "wolfram 240"),
        ("W30", None),
    ],
)
def test_the_plainest_notation_wins(text, name):
    assert name_of(text) == name


def test_clauses_and_state_values_do_not_matter():
    total = Sum(Neighborhood("box", 2, 1, centre=True))
    life = Rule(
        "life",
        (
            Clause(None, State(1), apply("==", total, 3)),
            Clause(None, SELF, apply("==", total, 4)),
            Clause(None, State(0)),
        ),
    )
    assert find_usual_name(life, TWO, 2) == "B3/S23"
    assert find_usual_name(relabel(life, States((-1, 1))), States((-1, 1)), 2) == "B3/S23"
    parity = Clause(None, apply("%", apply("+", Cell(make_offset(-1)), Cell(make_offset(1))), 2))
    assert find_usual_name(Rule("parity", (parity,)), TWO, 1) == "wolfram 90"


def test_one_rare_exception_costs_the_name():
    cells = tuple((place, (1,)) for place in Neighborhood("box", 2, 2).weights)
    exception = Clause(None, State(1), Match((*cells[:-1], (cells[-1][0], (0,)))))
    life = read_rule("B3/S23").rule
    assert find_usual_name(replace(life, clauses=(exception, *life.clauses)), TWO, 2) is None


def test_rules_with_no_name():
    following = apply("%", apply("+", SELF, 1), 3)
    cyclic = Clause(None, following, apply(">=", Count((following,), Neighborhood("box", 2, 1)), 3))
    assert find_usual_name(Rule("cyclic", (cyclic,)), States.numbered(3), 2) is None
    for family in ("chance", "margolus", "memory"):
        automaton = random_automaton(np.random.default_rng(0), family, dims=2)
        assert find_usual_name(automaton.rules[0], automaton.states, 2) is None
