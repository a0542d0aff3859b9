"""Mistakes are refused at their place, with a likely fix."""

import numpy as np
import pytest

from cadsl.language.reader import parse_spec
from cadsl.language.syntax.common_mistakes import MISPLACED_TOKENS, STRAY_CHARACTERS
from tests.language.helpers import refusal

FOREST = """\
# A forest

```ca
states empty, tree, fire
grid 64 x 64 periodic
neighborhood von_neumann
param p = 0.01
let n = count(fire)
```

Prose in between.

```ca
rule forest {
  empty -> {tree: p}
  tree -> fire when n >= 1
  fire -> empty
}
init random {tree: 0.5}
steps 100
```
"""

# What the forest has, what is typed instead with ‸ where the error points, and part of the message.
SLIPS = [
    ("n >= 1", "n ‸= 1", "`==`"),
    ("tree -> fire", "tree ‸=> fire", "`->`"),
    ("when n", "‸n", "`when`"),
    ("when n >= 1", "if n >= 1‸", "for `if` write `when`"),
    ("when n", "‸When n", "lower case"),
    ("when n", "‸whenn", "did you mean `when`?"),
    ("rule forest {", "rule forest‸", "rule NAME {"),
    ("count(fire)", "count‸(fire", "never closed"),
    ("neighborhood", "‸neighbourhood", "did you mean `neighborhood`?"),
    ("von_neumann", "‸von neumann", "did you mean `von_neumann`?"),
    ("periodic", "‸peridic", "did you mean `periodic`?"),
    ("count(fire)", "count(‸fier)", "no state `fier`; did you mean `fire`?"),
    ("-> fire", "-> ‸burning", "no state `burning`; the states are empty = 0"),
    ("n >= 1", "‸m >= 1", "no name `m`"),
    ("n >= 1", "n == 1 or ‸2", "n in {2, 3}"),
    ("n >= 1", "n in ‸1-3", "two dots"),
    ("n >= 1", "n in ‸3..1", "backward"),
    ("n >= 1", "‸fire", "count(STATE) > 0"),
    ("{tree: p}", "tree when ‸p", "{STATE: 0.3}"),
    ("{tree: p}", "{‸p: tree}", "after its state"),
    ("{tree: p}", "‸{tree, fire}", "probability"),
    ("fire -> empty", "‸fire -> self + 1", "can be 3"),
    ("fire -> empty", "‸fire -> 2 // n", "divisor can be zero"),
    ("fire -> empty", "‸fire -> {empty: n / 2}", "more than 1"),
    ("fire -> empty", "fire -> ‸cell(1)", "two numbers"),
    ("fire -> empty", "fire -> ‸cell(1, 0) ^ cell(0, 1)", "exclusive or"),
    ("fire -> empty", "‸5 -> empty", "5 is no state"),
    ("fire -> empty", "‸n > 2 -> empty", "condition last"),
    ("fire -> empty", "‸[tree fire] -> empty", "no middle cell"),
    ("fire -> empty", "[‸tere _ _] -> empty", "did you mean `tree`?"),
    ("fire -> empty", "fire -> empty // ‸burnt", "comment begins with `#`"),
    ("fire -> empty", 'fire -> ‸diagram(self, n) "0 1 2 // 0 0"', "lacks"),
    ("let n = count(fire)", "let n = ‸n + 1", "itself"),
    ("let n", "let ‸p", "twice"),
    ("let n", "let ‸in", "reserved"),
    ("random {tree: 0.5}", "‸random 0.5", "{fire: 0.3}"),
    ("random {tree: 0.5}", "‸random {tree: 0.5, fire: 0.6}", "add up to 1.1"),
    ("random {tree: 0.5}", '‸from "none.npy"', "none.npy: there is no such file"),
    ("random {tree: 0.5}", '‸cells "012 / 01"', "row 2 has 2"),
    ("random {tree: 0.5}", '‸picture "3"', "state 3"),
    ("steps 100", "‸grid 5 x 5", "first in line 5"),
    ("steps 100", "steps ‸-1", "from 0 up"),
    ("steps 100", "colors {tree: ‸gren}", "did you mean `green`?"),
    ("steps 100", "colors ‸{tree: #00ff00}", "in quotes"),
    ("steps 100", "update ‸asynchronous 0.5", "did you mean `async`?"),
    ("steps 100", "‸update async 50", "from 0 to 1"),
    ("steps 100", "allocate random ‸forrest", "did you mean `forest`?"),
    ("steps 100", "allocate { forest when ‸self == 1 }", "not on the cells"),
    ("steps 100", '‸allocate map "01"', "numbered 0 to 0"),
    ("steps 100", "measure m = ‸self", "mean("),
    ("steps 100", "expect ‸population", "comparison"),
    ("steps 100", 'rule life = ‸"B3/S23"', "2 states"),
    ("steps 100", "rule r = ‸wolfrum 30", "did you mean `wolfram`?"),
]


@pytest.mark.parametrize(("right", "wrong", "advice"), SLIPS, ids=str)
def test_slips_in_a_forest_fire(right, wrong, advice):
    marked = FOREST.replace(right, wrong, 1)
    before = marked[: marked.index("‸")].split("\n")
    error = refusal(marked.replace("‸", ""))
    assert advice in error.message
    assert (error.location.line, error.location.column) == (len(before), len(before[-1]) + 1)


def test_an_error_shows_the_line_with_a_caret():
    assert parse_spec(FOREST).steps == 100
    assert str(refusal(FOREST.replace("-> fire", "-> fier"))) == (
        "my.ca:16:11: no state `fier`; did you mean `fire`?\n"
        "      tree -> fier when n >= 1\n"
        "              ^"
    )


def test_a_missing_brace_is_blamed_on_its_partner():
    error = refusal(FOREST.replace("empty\n}", "empty"))
    assert (error.location.line, error.message) == (14, "this `{` is never closed; add `}`")


@pytest.mark.parametrize("mistake", STRAY_CHARACTERS + MISPLACED_TOKENS, ids=lambda m: m.example)
def test_each_usual_mistake_gets_its_own_advice(mistake):
    assert mistake.advice in refusal(mistake.example).message


def test_params_that_cannot_be_set():
    assert "did you mean `p`?" in refusal(FOREST, params={"P": 1}).message
    assert "takes a number" in refusal(FOREST, params={"p": float("nan")}).message


def test_a_rule_string_does_not_silently_overrule_the_neighborhood():
    assert "own neighborhood" in refusal('neighborhood von_neumann; rule "B3/S23"').message


def test_an_extra_axis_is_never_guessed(tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((3, 4, 4), int))
    assert "`frame K`" in refusal('rule {}; init from "a.npy"', folder=tmp_path).message


@pytest.mark.parametrize(
    ("slip", "advice"),
    [
        ("fire > 0", "`count(STATE)`"),
        ("count(tree + fire) > 0", "with commas"),
        ("neighbors(fire) > 0", "`count(STATE) > 0`"),
        ("cell(1, 0, 1) == fire", "two numbers"),
    ],
)
def test_a_condition_that_would_mean_something_else_is_refused(slip, advice):
    assert advice in refusal(FOREST.replace("n >= 1", slip)).message
