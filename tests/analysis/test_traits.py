import random
from math import comb

import cellpylib
import numpy as np
import pytest

import cadsl
from cadsl.analysis.traits import find_traits

SQUARE = (
    "mirror x", "mirror y", "mirror diagonal", "mirror antidiagonal", "half turn", "quarter turn",
)  # fmt: skip


def traits(text):
    automaton = (cadsl.parse(text) if "\n" in text else cadsl.rule(text)).spec.automaton
    return find_traits(automaton.rules[0], automaton.states, automaton.grid.dims)


def test_the_elementary_rules_fall_into_88_classes():
    found = [traits(f"wolfram {code}") for code in range(256)]
    assert len({t.equivalents for t in found}) == 88
    assert found[30].equivalents == (30, 86, 135, 149)
    assert sum("mirror" in t.symmetries for t in found) == 64
    assert sum("complement" in t.symmetries for t in found) == 16
    assert [t.langton_lambda for t in found] == [code.bit_count() / 8 for code in range(256)]


def test_lambda_equals_cellpylibs():
    random.seed(1)
    table, wanted, _ = cellpylib.random_rule_table(k=4, r=1, lambda_val=0.4, quiescent_state=0)
    code = sum(int(new) * 4 ** int(cells, 4) for cells, new in table.items())
    assert traits(f"wolfram {code} states 4").langton_lambda == pytest.approx(wanted)


def test_lambda_of_rules_that_count():
    assert traits("B3/S23").langton_lambda == 140 / 512
    born, kept = (sum(comb(120, n) for n in ns) for ns in (range(34, 46), range(33, 58)))
    bosco = traits("R5,C0,M1,S34..58,B34..45,NM")
    assert bosco.langton_lambda == pytest.approx((born + kept) / 2**121)


def test_lambda_of_a_rule_with_no_small_table():
    cells = " * ".join(f"min(cell({dx}), 1)" for dx in range(-4, 5))
    found = traits(f"states 6\ngrid 20 periodic\nrule r {{ _ -> {cells} }}")
    assert found.langton_lambda == pytest.approx((5 / 6) ** 9)


def test_lambda_of_a_stochastic_rule_is_a_chance():
    found = traits("states 2\ngrid 9 periodic\nrule r { 0 -> {1: 0.2} }")
    assert np.isclose(found.langton_lambda, 0.6)
    assert found.equivalents == ()


@pytest.mark.parametrize(
    ("text", "symmetries"),
    [
        ("B3/S23", SQUARE),
        ("B3678/S34678", (*SQUARE, "complement")),
        ("B2-a/S12", SQUARE),
        ("R20,C0,M1,S841..1681,B841..1681,NM", (*SQUARE, "complement")),
        ("B2/S34H", ("mirror diagonal", "mirror antidiagonal", "half turn", "sixth turn")),
        ("states 2\ngrid 8 x 8\nrule r { _ -> cell(0, 1) }", ("mirror x", "complement")),
        (
            "states 3\ngrid 8\nrule r { _ -> (self + 1) % 3 when count((self + 1) % 3) > 0 }",
            ("mirror", "cyclic shift of states"),
        ),
        (
            "states 2\ngrid 8 x 8\nrule r { [a b; c d] -> [c a; d b] }",
            ("half turn", "quarter turn", "complement"),
        ),
        ("states 2\ngrid 8 x 8\nrule r { [a b; c d] -> [d c; b a] }", (*SQUARE, "complement")),
    ],
)
def test_symmetries(text, symmetries):
    assert traits(text).symmetries == symmetries
