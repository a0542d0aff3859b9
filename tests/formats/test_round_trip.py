"""Whatever RLE cadsl writes, cadsl and `bgolly` read as the same rule or refuse."""

import base64
import re
from dataclasses import replace

import numpy as np
import pytest

import cadsl
from cadsl.engine import reference
from cadsl.engine.simulation import Simulation
from cadsl.formats.patterns.files import write_rle
from cadsl.formats.rules.reader import read_rule
from cadsl.model.arrays import FrozenArray
from cadsl.model.automaton import Automaton, Update
from cadsl.model.cells.pattern import Pattern
from cadsl.model.errors import CadslError
from cadsl.model.expr import SELF, Count, apply
from cadsl.model.grid import Edge, Grid
from cadsl.model.neighborhood import Neighborhood
from cadsl.model.rule import Clause, Rule
from cadsl.model.spec import ArrayStart, Spec
from cadsl.model.states import States
from tests.formats.support import algorithm, bgolly, live_cells

SIZE, STEPS = (18, 14), 2
TORUS, PLANE = Grid.periodic(*SIZE), Grid(SIZE, (Edge("fixed", 0),) * 2)
NEWER_THAN_DEBIAN = r"R\d+,C\d+,S|.*(History|Super|Investigator)"
MISLEADING = [
    "b",
    "s",
    "bs",
    "bv",
    "B3",
    "3s",
    "w30",
    "Life",
    "LifeHistory",
    "JvN29",
    "wolfram",
    "ok",
]


def draw_rules(rng):
    """A random rule of each notation, with B0 in about half of those that can have it."""

    def counts(most, separator="", least=0):
        return separator.join(str(n) for n in range(least, most + 1) if rng.random() < 0.5)

    def digits(length):
        return "".join(rng.choice(list("0123456789abcdef"), length))

    for suffix, most in (("", 8), ("H", 6), ("V", 4)):
        yield f"B{counts(most)}/S{counts(most)}{suffix}"
        yield f"{counts(most)}/{counts(most, least=1)}/5{suffix}"
        bits = base64.b64encode(rng.bytes(2 ** (most + 1) // 8)).decode().rstrip("=")
        yield f"MAP{bits}"
    yield f"B{counts(1)}2-a3ik/S2cn{counts(8, least=4)}"
    yield f"B{counts(1)}2o3-p/S2m{counts(6, least=4)}H"
    for family in ("History", "Super", "Investigator"):
        yield f"B{counts(8, least=1)}/S{counts(8)}{family}"
    for shape in "MNC":
        yield f"R2,C0,M1,S3..{rng.integers(4, 9)},B{rng.integers(3)}..5,N{shape}"
    for shape in [*"MH+X*#BD2A3GL", f"@{digits(6)}", f"@{digits(6)}L", f"W{digits(25)}"]:
        yield f"R2,C2,S{counts(6, ',')},B{counts(6, ',')},N{shape}"
    yield f"R1,C3,S{counts(9, ',')},B{counts(9, ',', 1)},NW121202121,021"
    yield f"outer_totalistic {3 * rng.integers(3**20)} von_neumann states 3"


def check_round_trip(automaton, folder, stem="mine"):
    """Write a soup, and compare what cadsl and `bgolly` make of it with the automaton's own run."""
    start = np.random.default_rng(0).integers(
        len(automaton.states), size=SIZE[::-1], dtype=np.uint8
    )
    path = folder / "ours.rle"
    write_rle(path, Pattern.of_array(start, (0, 0, 0)), automaton, stem)
    expected = run(automaton, start)
    assert (cadsl.load(path).run(steps=STEPS, backend="reference")[-1] == expected).all()

    text = path.read_text()
    header = re.search("rule = (.*)", text)[1]
    if header.startswith("literal-") or re.match(NEWER_THAN_DEBIAN, header):
        return header
    if "@RULE" in text:  # Golly 3.3 wants it in a file.
        (folder / f"{header.partition(':')[0]}.rule").write_text(text[text.index("@RULE") :])
    theirs = bgolly(path, STEPS, folder / "theirs.rle", algorithm(header), folder)
    assert theirs == live_cells(1 - expected if "swapped" in text else expected)
    return header


def run(automaton, start):
    spec = Spec(automaton, start=ArrayStart(FrozenArray(start[None, None])))
    simulation = Simulation(spec, backend=reference.advance)
    simulation.advance(STEPS)
    return simulation.cells[0, 0]


@pytest.mark.parametrize(("seed", "grid"), [(0, TORUS), (1, PLANE)], ids=["torus", "plane"])
def test_random_rules(golly, tmp_path, seed, grid):
    for text in draw_rules(np.random.default_rng(seed)):
        header = check_round_trip(read_rule(text).build_automaton(grid), tmp_path)
        assert "cadsl-" not in header, text


@pytest.mark.parametrize("shape", ["+", "3", "@891891", "W" + "1a203" * 5])
def test_clauses_over_any_cells_get_a_rule_string(tmp_path, shape):
    imported = read_rule(f"R2,C3,S1-3,B2,N{shape}")
    unnamed = replace(imported, rule=Rule("mine", imported.rule.clauses))
    assert check_round_trip(unnamed.build_automaton(TORUS), tmp_path).startswith("R2,C3,")


@pytest.mark.parametrize("stem", MISLEADING)
def test_a_rule_with_no_string_travels_in_the_file(golly, tmp_path, stem):
    following = apply("%", apply("+", SELF, 1), 3)
    clause = Clause(None, following, apply(">=", Count((following,), Neighborhood("box", 2, 1)), 3))
    cyclic = Automaton(States.numbered(3), TORUS, (Rule("cyclic", (clause,)),))
    name = stem if stem == "ok" else f"cadsl-{stem}"
    assert check_round_trip(cyclic, tmp_path, stem) == f"{name}:T18,14"


@pytest.mark.parametrize(
    ("text", "header"),
    [
        ("B0123478/S01234678:T18,14", "B0123478/S01234678:T18,14"),
        ("B0123478/S01234678:P18,14", "literal-B0123478/S01234678:P18,14"),
        ("B03/S23:T18,14", "B03/S23:T18,14"),
        ("B03/S23:P18,14", "literal-B03/S23:P18,14"),
        ("R8,C2,S90-150,B99-140:T18,14", "literal-R8,C0,M1,S91..151,B99..140,NM:T18,14"),
    ],
)
def test_a_string_that_golly_would_run_otherwise_is_marked(golly, tmp_path, text, header):
    imported = read_rule(text)
    assert check_round_trip(imported.build_automaton(imported.grid), tmp_path) == header


def test_swapped_cells_come_back_as_a_start(tmp_path):
    antilife = cadsl.rule("B0123478/S01234678").replace(size=(9, 8), init="random", seed=1)
    antilife.write(tmp_path / "a.rle", steps=1, backend="reference")
    again = antilife.run(tmp_path / "a.rle", steps=1, backend="reference")
    assert (again == antilife.run(steps=2, backend="reference")[1:]).all()


def test_a_rule_that_rle_cannot_hold_is_not_taken_for_another(tmp_path):
    life = read_rule("B3/S23").build_automaton(TORUS)
    with pytest.raises(CadslError, match="RLE cannot hold"):
        check_round_trip(replace(life, update=Update("second_order")), tmp_path, "b")
