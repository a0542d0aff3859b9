"""Hostile and huge specs."""

import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from cadsl.language.printer import print_spec
from cadsl.language.reader import parse_spec
from cadsl.model.errors import LimitError
from tests.fuzz.fuzz_specs import attempt, mutated
from tests.language.examples import BARE_SPECS
from tests.language.helpers import refusal, stepped


def rule(outcome):
    return f"grid 2\nrule {{ _ -> {outcome} }}\n"


def lets(count, formula):
    """A chain from `a0` to the last, written last first."""
    lines = [f"let a{i} = {formula.replace('A', f'a{i - 1}')}" for i in range(count, 0, -1)]
    return "\n".join([*lines, "let a0 = self"])


PAST_A_LIMIT = {
    "brackets": (rule("(" * 10_000 + "1" + ")" * 10_000), "nesting"),
    "signs": (rule("- " * 1_000 + "1"), "nesting"),
    "doubling lets": (rule("a100 % 2") + lets(100, "A + A"), "size of a value"),
    "squaring lets": (rule("a100 % 2") + lets(100, "(A + 2) ^ 2"), "size of a value"),
    "long number": (rule("9" * 5_000), "digits"),
    "large number": (rule("9" * 100), "size of a value"),
    "words": (rule("1" + "+1" * 200_000), "words and symbols"),
    "bytes": ("#" * (9 << 20), "bytes"),
    "grid": ("grid 1000000000 x 10; rule {}", "along one axis"),
    "states": ("states 0..1000000000000; rule {}", "states"),
    "radius": ("neighborhood moore 1000000; rule {}", "radius"),
    "reach": (rule("cell(501)"), "radius"),
    "neighbors": ("neighborhood {(-500..500, -500..500, 0..9)}; rule {}", "neighborhood"),
    "nested neighbors": (
        "grid 9 x 9 fixed; layer u real; rule { _ -> u = "
        + "max(other.(" * 12
        + "u"
        + "))" * 12
        + " }",
        "spells out",
    ),
    "wide maximum": (
        "grid 9 x 9; layer u real; rule { _ -> u = max(other.u over moore 64) }",
        "spells out",
    ),
    "shifted kernels": (
        "grid 9 x 9 fixed; let n = sum(moore 500) + sum(disc 500); rule { _ -> n(1, 0) > 0 }",
        "shifts or weighs",
    ),
    "run count": ('rule {}; init rle "1000000000000o!"', "along one axis"),
    "steps": ("rule {}; steps 10000000000000000", "steps"),
}


@pytest.mark.parametrize("case", PAST_A_LIMIT)
def test_a_spec_past_a_limit_is_told_which(case):
    text, limit = PAST_A_LIMIT[case]
    error = refusal(text)
    assert isinstance(error, LimitError)
    assert limit in error.message


@pytest.mark.parametrize(
    "text",
    [
        rule("a1001") + lets(1001, "max(1 - A, -A)"),
        rule("(" + "self + " * 2_001 + "1) % 2"),
        rule("1 if self == 5 else " * 500 + "1 - self"),
        rule("abs(" * 95 + "1 - self" + ")" * 95),
    ],
    ids=["lets", "sum", "choices", "calls"],
)
def test_long_and_deep_rules_run_and_print_in_proportion(text):
    printed = print_spec(parse_spec(text))
    assert len(printed) < 2 * len(text)
    assert stepped(text, [0, 1]) == stepped(printed, [0, 1]) == [1, 0]


def test_a_large_map_is_one_word():
    cells = np.random.default_rng(0).integers(2, size=(600, 600))
    rows = "\n".join("".join(map(str, row)) for row in cells.tolist())
    spec = parse_spec(f'rule a {{}}; rule b {{}}; allocate map """\n{rows}\n"""')
    assert np.array_equal(spec.automaton.allocation.cells.array[0, 0, 0], cells)


def test_mutated_specs_fail_only_with_our_own_error(tmp_path):
    rng = random.Random(0)
    accepted = [attempt(mutated(rng.choice(BARE_SPECS), rng), tmp_path) for _ in range(400)]
    assert 40 < sum(accepted) < 360


def test_threads_share_the_parser():
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(parse_spec, BARE_SPECS)) == list(map(parse_spec, BARE_SPECS))
