import base64
import re

import numpy as np
import pytest

from cadsl.formats.rules.reader import read_rule
from cadsl.formats.rules.strings.isotropic import HENSEL
from cadsl.model.errors import CadslError
from cadsl.model.grid import Edge, Grid
from cadsl.model.neighborhood import Neighborhood, make_offset
from cadsl.model.states import States
from cadsl.model.verify import is_same_rule
from tests.formats.support import (
    automaton_of,
    bgolly_on_torus,
    elementary,
    evolved,
    history,
    live_cells,
)

LIFE_MAP = (
    "MAPARYXfhZofugWaH7oaIDogBZofuhogOiAaIDogIAAgAAWaH7oaIDogGiA6ICAAIAAaIDogIAAgACAAIAAAAAAAA"
)
SPELLINGS = {
    "B3/S23": [
        "b3s23", "S23/B3", "23/3", "B3_S23", '"B3/S23"', "B3 / S32", "B3/23", "23/3/2", "Life",
        "B3aceijknqry/S2-3", "1,3,3,3,4", "R1,C0,M0,S2..3,B3..3,NM", "r1,c1,m1,s3..4,b3..3,nm",
        "R1,C2,S2-3,B3", "R1,C2,S2,3,B3,NM", "outer_totalistic 224", LIFE_MAP, LIFE_MAP + "==",
    ],
    "/2/3": ["B2/S/C3", "g3b2s", "B2/S/3", "B2/S/G3", "R1,C3,S,B2"],
    "B2/S": ["B2", "/2", "b2s"],
    "B1/S12V": ["12/1v", "R1,C2,S1-2,B1,NN", "R1,C2,S1-2,B1,N+"],
    "B2-a/S12": ["B2cekin/S12", "B2ce2kin/S121"],
    "B2/S34H": ["B2omp/S3omp4H", "R1,C2,S3-4,B2,NA", "R1,C2,S3-4,B2,N@dbH"],
    "LifeHistory": ["B3/S23History", "b3s23history", "B0123478/S01234678History"],
}  # fmt: skip


@pytest.mark.parametrize(("usual", "other"), [(a, b) for a in SPELLINGS for b in SPELLINGS[a]])
def test_spellings_of_one_rule_agree(usual, other):
    a, b = read_rule(usual), read_rule(other)
    assert a.states == b.states
    assert is_same_rule(a.rule, b.rule, a.states, 2)


def _random_map(rng, cells):
    bits = np.append(0, rng.integers(2, size=2**cells - 1))
    return "MAP" + base64.b64encode(np.packbits(bits)).decode().rstrip("=")


def _strings_that_golly_runs():
    rng = np.random.default_rng(0)
    for rule in ("B36/S23", "B2/S34H", "B13/S012V", "W110", "W30"):
        yield rule, "QuickLife"
    for rule in ("345/2/4", "/2/3", "12/2/9H", "1/1/5V", "2-a3/2ce3i/4"):
        yield rule, "Generations"
    for cells in (9, 7, 5):
        yield _random_map(rng, cells), "QuickLife"
        yield _random_map(rng, cells) + "/2", "Generations"
        yield _random_map(rng, cells) + "/5", "Generations"
    for rule in (
        "R2,C0,M1,S7..12,B8..11,NM",
        "R3,C4,M0,S3..9,B5..8,NN",
        "R4,C0,M1,S20..33,B25..31,NC",
    ):
        yield rule, "Larger than Life"


@pytest.mark.parametrize(("text", "algorithm"), list(_strings_that_golly_runs()))
def test_rule_strings_run_as_in_golly(golly, tmp_path, text, algorithm):
    imported = read_rule(text)
    start = np.random.default_rng(1).integers(len(imported.states), size=(24, 31), dtype=np.uint8)
    theirs = bgolly_on_torus(text, start, 2, tmp_path, algorithm)
    assert theirs.population
    assert live_cells(evolved(imported, start, 2)) == theirs


@pytest.mark.parametrize("letter", HENSEL.list_letters(4))
def test_each_hensel_letter_means_what_it_does_in_golly(golly, tmp_path, letter):
    counts = [count for count in range(9) if letter in HENSEL.list_letters(count)]
    text = "B{}/S{}".format(*("".join(f"{n}{sign}{letter}" for n in counts) for sign in ("", "-")))
    rng = np.random.default_rng(2)
    start = (rng.random((64, 64)) < np.linspace(0.1, 0.9, 64)).astype(np.uint8)
    assert live_cells(evolved(read_rule(text), start)) == bgolly_on_torus(text, start, 1, tmp_path)


@pytest.mark.parametrize(
    ("letters", "ring"),
    [
        ("2o", "110000"), ("2m", "101000"), ("2p", "100100"), ("3o", "111000"), ("3m", "110100"),
        ("3p", "101010"), ("4o", "111100"), ("4m", "111010"), ("4p", "110110"),
    ],
)  # fmt: skip
def test_each_hexagonal_letter_means_what_a_golly_table_does(golly, tmp_path, letters, ring):
    head = "@RULE Mine\n@TABLE\nn_states:2\nneighborhood:hexagonal\nsymmetries:rotate6reflect\n"
    (tmp_path / "Mine.rule").write_text(f"{head}0{ring}1\n1{ring}0\n")
    others = "0123456".replace(letters[0], "-".join(letters))
    start = np.random.default_rng(2).integers(2, size=(32, 32), dtype=np.uint8)
    theirs = bgolly_on_torus("Mine", start, 1, tmp_path, "RuleLoader")
    assert live_cells(evolved(read_rule(f"B{letters}/S{others}H"), start)) == theirs


def test_life_history_is_the_rule_that_golly_once_held_in_a_file(golly, tmp_path):
    (tmp_path / "LifeHistory.rule").symlink_to(golly / "Rules" / "LifeHistory.rule")
    start = np.random.default_rng(2).choice(7, (48, 48), p=[0.3, 0.15, 0.15, 0.1, 0.15, 0.1, 0.05])
    theirs = bgolly_on_torus("LifeHistory", start.astype(np.uint8), 3, tmp_path, "RuleLoader")
    assert live_cells(evolved(read_rule("LifeHistory"), start, 3)) == theirs


def test_a_file_may_have_a_name_that_is_nearly_a_rule_string(tmp_path):
    for name in ("B2o", "MyHistory", "Life_v1.2"):
        table = "@TABLE\nn_states:5\nneighborhood:Moore\nsymmetries:none"
        (tmp_path / f"{name}.rule").write_text(table)
        assert len(read_rule(name, folders=[tmp_path]).states) == 5


def test_b0_is_run_truthfully():
    frames = history(automaton_of(read_rule("B0/S:T4")), np.zeros((4, 4)), 3)
    assert frames.mean(axis=(1, 2)).tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize(
    ("letter", "cells"),
    list(zip("MNCH+X*#BD2A3L", (24, 12, 20, 18, 8, 8, 16, 16, 12, 12, 12, 12, 6, 36), strict=True)),
)
def test_hrot_neighborhoods(letter, cells):
    assert read_rule(f"R2,C2,S1,B1,N{letter}").neighborhood.size == cells


def test_a_radius_of_500_stays_a_shape():
    around = read_rule("R500,C0,M1,S256694..390374,B231893..306545,NM").neighborhood
    assert around == Neighborhood("box", 2, 500, centre=True)


@pytest.mark.parametrize("code", [0, 30, 54, 110, 255])
def test_elementary_codes(code):
    expected = elementary(code, np.random.default_rng(code).integers(2, size=40), 5)
    imported = read_rule(f"wolfram {code}")
    assert (history(automaton_of(imported, 40), expected[0], 5) == expected).all()


def test_a_code_may_exceed_64_bits():
    rng = np.random.default_rng(3)
    digits = rng.integers(3, size=3**5)
    code = sum(int(digit) * 3**i for i, digit in enumerate(digits))
    row = rng.integers(3, size=200)
    index = sum(3**i * np.roll(row, i - 2) for i in range(5))
    assert (evolved(read_rule(f"wolfram {code} states 3 radius 2"), row) == digits[index]).all()


@pytest.mark.parametrize(
    ("key", "text"),
    [
        ("rule225_random", "wolfram 225"),
        ("tot3_rule777_random", "totalistic 777 states 3"),
        ("tot4_rule107396_random", "totalistic 107396 states 4"),
        ("tot_rule26_2d_n5_simple", "totalistic 26 von_neumann"),
        ("tot_rule126_2d_n9_simple", "totalistic 126 moore"),
        ("game_of_life", "outer_totalistic 224"),
    ],
)
def test_codes_reproduce_the_reference_diagrams(shared_data, key, text):
    frames = np.load(shared_data / "reference-diagrams.npz")[key]
    automaton = automaton_of(read_rule(text), *frames.shape[:0:-1])
    assert (history(automaton, frames[0], len(frames) - 1) == frames).all()


def test_the_spec_fills_in_what_a_code_leaves_open():
    assert read_rule("totalistic 777", states=3).rule.notation == "totalistic 777 states 3"
    assert read_rule("totalistic 6", dims=3).dims == 3
    assert read_rule("totalistic 6", dims=2).rule.notation is None
    assert read_rule("wolfram 30", dims=2).dims == 1
    one_sided = read_rule(
        "wolfram 6", neighborhood=Neighborhood.of([make_offset(0), make_offset(1)])
    )
    assert evolved(one_sided, [0, 0, 1, 1]).tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize("text", ["wolfram 30 radius 1", "totalistic 26 von_neumann", "b36s23"])
def test_notation_gives_the_rule_back(text):
    rule = read_rule(text).rule
    assert read_rule(rule.notation).rule == rule


def test_a_rule_is_fitted_only_to_its_own_states_and_dimensions():
    life = read_rule("B3/S23")
    assert life.fit_to(States((-1, 1)), 2).clauses[0].sources == (-1,)
    with pytest.raises(CadslError, match="has 2 states"):
        life.fit_to(States.numbered(3), 2)
    with pytest.raises(CadslError, match="2-D, but the grid is 1-D"):
        life.fit_to(States.numbered(2), 1)
    with pytest.raises(CadslError, match="two rules and an allocation"):
        read_rule("R1,C2,S1,B1,NL").fit_to(States.numbered(2), 2)


def test_topologies():
    assert read_rule("B3/S23").grid is None
    assert read_rule("B3/S23:T30,20").grid == Grid.periodic(30, 20)
    assert read_rule("B3/S23:t8").grid == Grid.periodic(8, 8)
    assert (
        read_rule("B3/S23:T20,").grid == read_rule("B3/S23:T20+0,20").grid == Grid.periodic(20, 20)
    )
    assert read_rule("B3/S23:T").grid == Grid((0, 0), (Edge("infinite"),) * 2)
    assert read_rule("B3/S23:").grid is None
    assert read_rule("B3/S23:P0,5").grid == Grid((0, 5), (Edge("infinite"), Edge("fixed", 0)))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("B1a/S", "no `1a`"),
        ("B39/S23", "9 live neighbors"),
        ("B5/S1V", "5 live neighbors out of 4"),
        ("B3/B23", "two `B` lists"),
        ("B2a/S1H", "2 takes the letters omp"),
        ("B2a/S1V", "not with V"),
        ("B2-a32/S", "lists 2 twice"),
        ("B2/S/3History", "2 states, not 3"),
        ("B0/S23Super", "takes B0 only if"),
        ("R2,C2,S1,B1,NQ", "`NQ` is no neighborhood"),
        ("R2,C2,S1,B1,N@a5", "takes 6 digits at range 2, not 2"),
        ("R1,C3,S1,B1,NW111101111,01", "3 states, but weights for 2"),
        ("R1,C2,S" + "1," * 100_000 + "B3", "terms in a rule"),
        ("R251,C2,S1,B1,NL", "radius: 502"),
        ("3D4,7/5,8", "3D.lua"),
        ("M0,8,4,3,2,5,9,7,1,6,10,11,12,13,14,15", "Margolus notation"),
        ("2PCA4,0,2,4,12,8,5,9,7,1,6,10,11,3,13,14,15", "partitioned"),
        ("B45/S34L", "triangles"),
        ("B3/S23|B36/S23", "alternates two rules"),
        ("345/2/257", "states: 257"),
        ("345/2/1", "at least 2 states"),
        ("MAPabc", "86, 22 or 6"),
        ("W31", "wolfram 31"),
        ("R501,C0,M1,S1..2,B1..2,NM", "radius: 501"),
        ("R1,C0,M1,S1..20,B1..2,NM", "from 0 to 9"),
        ("R2,C2,S1,B1,NW1234", "takes 25 or 50 digits"),
        ("R2,S1", "neither Larger than Life"),
        ("wolfram 256", "0 to 255"),
        ("wolfram -1", "0 to 255"),
        ("wolfram 777 states", "whole number"),
        ("wolfram 30 raduis 2", "did you mean `radius`"),
        ("wolfram 30 radius 400", "entries in a decision diagram"),
        ("wolfram " + "9" * 5000, "digits in a number"),
        ("wolfarm 30", "did you mean `wolfram`"),
        ("110", "wolfram 110"),
        ("B3/S23:K40*,20", "Klein bottle"),
        ("B3/S23:C40,20", "cross-surface"),
        ("B3/S23:S30", "sphere"),
        ("B3/S23:T30+7,20", "shifted torus"),
        ("B3/S23:T1000000000", "cells along one axis"),
        ("JvN29", "built into Golly"),
        ("Nonesuch", "--rules-dir"),
        ("", "no rule"),
    ],
    ids=lambda value: value[:30],
)
def test_refusals_name_the_cause(text, cause):
    with pytest.raises(CadslError, match=re.escape(cause)):
        read_rule(text)
