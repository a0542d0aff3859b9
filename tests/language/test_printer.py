"""Whatever the printer writes reads back as the same automaton."""

from dataclasses import replace

import numpy as np
import pytest

from cadsl.engine import reference
from cadsl.formats.rules.reader import read_rule
from cadsl.language.printer import print_clause, print_expr, print_spec
from cadsl.language.reader import parse_spec
from cadsl.model.arrays import FrozenArray
from cadsl.model.automaton import Automaton, MapAllocation
from cadsl.model.errors import CadslError
from cadsl.model.expr import SELF, Cell, Const, Let, Match, Member, State, Total, apply
from cadsl.model.grid import Grid
from cadsl.model.neighborhood import Neighborhood
from cadsl.model.program import lower
from cadsl.model.rule import Clause, Rule
from cadsl.model.spec import ArrayStart, Spec
from cadsl.model.states import States
from cadsl.model.verify import is_same_rule
from tests.random_rules import FAMILIES, SWEEPS, pick, random_automaton, random_world


@pytest.mark.parametrize("family", [*FAMILIES, *SWEEPS])
def test_random_automata_read_back_and_step_alike(family):
    rng = np.random.default_rng(list(family.encode()))
    for _ in range(6):
        automaton = random_automaton(rng, family)
        text = print_spec(Spec(automaton))
        again = parse_spec(text).automaton
        assert (again.states, again.grid, again.update, again.allocation, again.phases) == (
            automaton.states, automaton.grid, automaton.update, automaton.allocation,
            automaton.phases,
        ), text  # fmt: skip
        world = random_world(rng, automaton)
        ours, theirs = (reference.advance(lower(a), world, 1)[0] for a in (automaton, again))
        assert np.array_equal(ours.cells, theirs.cells), text
        assert print_spec(Spec(again)) == text


def reread(spec, **options):
    return parse_spec(print_spec(spec, **options))


def of_clauses(*clauses, states=None, dims=2):
    rules = (Rule("r", clauses),)
    return Automaton(states or States.numbered(2), Grid.periodic(*[4] * dims), rules)


def assert_same_rule(automaton, again):
    assert is_same_rule(automaton.rules[0], again.rules[0], automaton.states, automaton.grid.dims)


def test_life_prints_as_a_person_would_write_it():
    text = (
        "states dead, alive\ngrid 64 x 32 periodic\nneighborhood moore\n\n"
        "let n = count(alive)\n\n"
        "rule life {\n  dead  -> alive when n == 3\n  alive -> dead  when n not in 2..3\n}\n\n"
        "init random 0.3\nseed 1\nsteps 100\n"
    )
    spec = parse_spec(text)
    assert print_spec(spec) == text
    life = spec.automaton.rules[0]
    assert print_clause(life.clauses[0], spec.automaton) == "dead -> alive when n == 3"


def test_blocks_print_with_letters():
    text = "[a b; c d] -> [d (1 - c); b a] when sum() == 3"
    automaton = parse_spec(f"rule {{ {text} }}").automaton
    assert print_clause(automaton.rules[0].clauses[0], automaton) == text


def test_a_table_that_only_counts_prints_as_counts(tmp_path):
    table = "@TABLE\nn_states:3\nneighborhood:vonNeumann\nsymmetries:%s\n"
    table += "var a={0,2}\nvar b={0,2}\n0,1,1,a,b,2"
    counted = "0 -> 2 when count(1 in von_neumann) == 2"
    for symmetries, line in (("permute", counted), ("none", "diagram(")):
        (tmp_path / "Pairs.rule").write_text(table % symmetries)
        spec = parse_spec('rule = import "Pairs.rule"', folder=tmp_path)
        assert line in print_spec(spec, expand=True)


def test_every_golly_rule_reads_back(golly):
    paths = sorted((golly / "Rules").glob("*.rule"))
    assert len(paths) > 40
    for path in paths:
        try:
            imported = read_rule(str(path))
        except CadslError:  # Files that only add colours to a built-in rule.
            continue
        automaton = Automaton(
            imported.states, Grid.periodic(*[8] * imported.dims), (imported.rule,)
        )
        again = reread(Spec(automaton)).automaton
        assert again.states == automaton.states
        assert lower(again).stages == lower(automaton).stages, path.name


@pytest.mark.parametrize(
    "notation",
    ["B2-a/S12", "345/2/4", "R2,C2,S6-9,B7-8", "B2/S34H", "wolfram 30", "totalistic 777 states 3"],
)
@pytest.mark.parametrize("expand", [False, True])
def test_notations_on_other_state_values(notation, expand):
    imported = read_rule(notation)
    states = States((5, -3, 40, 7)[: len(imported.states)], outside=9)
    rule = imported.fit_to(states, imported.dims)
    automaton = Automaton(states, Grid.periodic(*[4] * imported.dims), (rule,))
    assert (rule.notation in print_spec(Spec(automaton), expand=expand)) != expand
    assert_same_rule(automaton, reread(Spec(automaton), expand=expand).automaton)


def test_a_code_is_spelled_out_where_the_default_neighborhood_would_change_it():
    automaton = parse_spec("grid 9; rule = wolfram 30").automaton
    automaton = replace(automaton, neighborhoods=(("", Neighborhood("box", 1, 2)),))
    assert_same_rule(automaton, reread(Spec(automaton)).automaton)


def random_expression(rng, depth):
    if not depth:
        return pick(rng, (SELF, Cell((1, 0, 0)), Const(-2), Const(3), State(1), Const(0.5)))
    parts = [random_expression(rng, rng.integers(depth)) for _ in range(3)]
    op = pick(
        rng, (*"+-*<", "==", "and", "or", "min", "not", "neg", "if", "in", "/", "//", "%", "^")
    )
    if op == "in":
        return Member(parts[0], ((parts[1], parts[2]), (SELF, SELF))[: rng.integers(3)])
    if op in ("/", "//", "%", "^"):
        return apply(op, parts[0], pick(rng, (2, 3, apply("+", SELF, 1))))
    return apply(op, *parts[: {"not": 1, "neg": 1, "if": 3}.get(op, 2)])


def test_brackets_and_division_keep_their_meaning():
    rng = np.random.default_rng(0)
    for _ in range(200):
        guard = apply(">", random_expression(rng, 4), random_expression(rng, 1))
        automaton = of_clauses(Clause(None, State(0), guard), states=States.numbered(4), dims=1)
        assert_same_rule(automaton, reread(Spec(automaton)).automaton)


@pytest.mark.parametrize("plane", ["state", "previous"])
@pytest.mark.parametrize("outside", [None, -1])
def test_core_totals(plane, outside):
    states = States((2, 5, 3), outside=outside)
    cells = Neighborhood.of({(1, 0, 0): 2, (0, 1, 0): -1})
    total = Total(cells, (1, 0, 4, 3)[: len(states.labels)], plane)
    automaton = of_clauses(Clause(None, State(5), apply("%", total, 3)), states=states)
    assert_same_rule(automaton, reread(Spec(automaton)).automaton)


def test_a_pattern_too_wide_to_draw():
    match = Match((((9, 0, 0), (1,)), ((0, 7, 0), (0,))), "rotate")
    automaton = of_clauses(Clause(None, State(1), match))
    assert_same_rule(automaton, reread(Spec(automaton)).automaton)


def test_names_are_made_legal_and_distinct():
    states = States((0, 1, 2), ("electron head", "when", "n"), glyphs=('"', "'", None))
    guard = apply("<", Let("n", Cell((1, 0, 0))), Let("n", SELF))
    automaton = of_clauses(Clause((1,), State(2), guard), states=states)
    again = reread(Spec(automaton)).automaton
    assert again.states == replace(states, names=("electron_head", "when_2", "n"))
    assert_same_rule(automaton, again)


def test_a_shared_expression_is_printed_once():
    doubled = SELF
    for _ in range(200):
        doubled = apply("max", doubled, apply("-", 1, doubled))
    automaton = of_clauses(Clause(None, doubled))
    assert len(print_spec(Spec(automaton))) < 20_000
    assert len(print_expr(doubled, automaton)) < 3_000
    assert_same_rule(automaton, reread(Spec(automaton)).automaton)


@pytest.mark.parametrize("size", [(1,), (3,), (1, 3), (3, 1), (2, 1, 3)], ids=str)
@pytest.mark.parametrize(("times", "samples"), [(1, 1), (3, 1), (1, 2), (2, 3)])
@pytest.mark.parametrize("rules", [2, 12])
def test_maps_and_arrays(size, times, samples, rules):
    grid = Grid.periodic(*size)
    cells = np.random.default_rng(0).integers(rules, size=(times, samples, *grid.volume))
    listed = tuple(Rule(f"r{i}", ()) for i in range(rules))
    automaton = Automaton(States.numbered(rules), grid, listed, MapAllocation(FrozenArray(cells)))
    spec = Spec(automaton, ArrayStart(FrozenArray(cells[0])))
    assert reread(spec) == spec


def test_side_files_are_named_in_place_of_their_cells():
    spec = parse_spec('grid 1d; rule a {}; rule b {}; allocate map "01"; init cells "10"')
    text = print_spec(spec, start_file="start.npy", map_file="map.npy")
    assert 'init from "start.npy"' in text
    assert 'allocate from "map.npy"' in text
