import re
from dataclasses import replace

import numpy as np
import pytest

from cadsl.formats.rules.golly import table
from cadsl.formats.rules.golly_export import describe_pattern_rule, format_rule_file
from cadsl.formats.rules.reader import read_rule
from cadsl.model.automaton import RandomAllocation, Update
from cadsl.model.errors import CadslError, LimitError
from cadsl.model.expr import Count, State, apply
from cadsl.model.grid import Edge, Grid
from cadsl.model.neighborhood import Neighborhood
from cadsl.model.rule import Clause, Rule
from cadsl.model.states import States
from tests.formats.support import automaton_of, bgolly_on_torus, evolved, history, live_cells
from tests.random_rules import random_automaton

SQUARE = ("none", "rotate4", "rotate4reflect", "reflect_horizontal", "permute")
SYMMETRIES = {
    ("Moore", 8): (*SQUARE, "rotate8", "rotate8reflect"),
    ("vonNeumann", 4): SQUARE,
    ("hexagonal", 6): ("none", "rotate2", "rotate3", "rotate6", "rotate6reflect", "permute"),
    ("oneDimensional", 2): ("none", "reflect", "permute"),
}
HEAD = "@RULE Mine\n@TABLE\nn_states:3\nneighborhood:vonNeumann\nsymmetries:none\n"
TREE = "@RULE Mine\n@TREE\nnum_states=2\nnum_neighbors=4\nnum_nodes=5\n1 0 1\n2 0 0\n3 1 1\n4 2 2\n"


def read_text_as_rule(folder, text):
    (folder / "Mine.rule").write_text(text)
    return read_rule("Mine", folders=[folder])


def header_of(automaton, stem):
    return describe_pattern_rule(automaton, stem).header


def random_table(rng, neighborhood, size, symmetry):
    """Rows that overlap, with variables that repeat, nest and give the outcome."""
    lines = ["@RULE Mine", "@TABLE", "n_states:4", f"neighborhood:{neighborhood}"]
    lines += [f"symmetries:{symmetry}", "var p={2,1}", "var q={3,p}", "var c=0,3", "var b=c"]
    lines += [f"var any{i}={{0,q}}" for i in range(size + 1)]
    lines.append(",".join("0" * (size + 2)))
    for _ in range(12):
        row = [f"any{i}" for i in range(size + 1)]
        for place in rng.choice(size + 1, size=min(size + 1, 4), replace=False):
            row[place] = rng.choice(["0", "1", "2", "3", "p", "q", "q", "b"])
        lines.append(",".join([*row, rng.choice([*row, "1", "2"])]))
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize(
    ("neighborhood", "size", "symmetry"),
    [(*key, symmetry) for key, known in SYMMETRIES.items() for symmetry in known],
)
def test_random_tables_run_as_in_golly(golly, tmp_path, neighborhood, size, symmetry):
    rng = np.random.default_rng(size + len(symmetry))
    imported = read_text_as_rule(tmp_path, random_table(rng, neighborhood, size, symmetry))
    start = rng.integers(4, size=(40, 40), dtype=np.uint8)
    theirs = bgolly_on_torus("Mine", start, 1, tmp_path, "RuleLoader")
    assert live_cells(evolved(imported, start)) == theirs


def test_every_rule_file_of_golly_runs_as_it_does_there(golly, tmp_path):
    rng = np.random.default_rng(0)
    paths = sorted((golly / "Rules").glob("*.rule"))
    assert len(paths) > 40
    for path in paths:
        (tmp_path / path.name).symlink_to(path)
        imported = read_rule(path.name, folders=[path.parent])
        start = rng.integers(len(imported.states), size=(48, 48), dtype=np.uint8)
        start[rng.random(start.shape) < np.linspace(0, 0.9, 48)] = 0
        theirs = bgolly_on_torus(path.stem, start, 2, tmp_path, "RuleLoader")
        assert live_cells(evolved(imported, start, 2)) == theirs, path.name


def test_a_table_as_people_write_it(tmp_path):
    text = HEAD.replace("vonNeumann", " vonneumann  # four") + "var a = {1, 2}\n\n010002\n"
    text += "a, 0,0,0,0 , 0 # fade\n@COLORS\n0 0 0 0 black\n255 0 0 0 0 255\n7 1 1 1\n"
    imported = read_text_as_rule(tmp_path, "\ufeff" + text.replace("\n", "\r\n"))
    assert evolved(imported, [[0, 1, 0], [0, 0, 0], [0, 0, 0]]).tolist()[:2] == [[0] * 3, [0, 2, 0]]
    assert imported.states.colors == ("#000000", "#ff0000", "#0000ff")
    assert imported.path == tmp_path / "Mine.rule"


def test_a_one_dimensional_table_can_be_a_1d_rule(tmp_path):
    (tmp_path / "Shift.rule").write_text(
        HEAD.replace("vonNeumann", "oneDimensional") + "0101\n1000"
    )
    imported = read_rule('import "Shift.rule"', dims=1, folders=[tmp_path])
    assert evolved(imported, [0, 1, 0, 0]).tolist() == [0, 0, 1, 0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("@RULE Mine\nJust words.\n", "no @TABLE or @TREE"),
        (HEAD + "0,1,0,0,0,3\n", "Mine.rule:6:1: `3` is no state"),
        (HEAD + "0,1,0,0\n", "has 6 entries, and this has 4"),
        (HEAD + "var any={0,1}\n0,ayn,0,0,0,1\n", "did you mean `any`"),
        (HEAD + "var a={0,1}\n0,1,0,0,0,a\n", "must also be one of the inputs"),
        (HEAD + "var a={0,1\n", "var a = {0, 1}"),
        (HEAD.replace("none", "rotate8"), "no vonNeumann symmetry"),
        (HEAD.replace("vonNeumann", "Margolus"), "`Margolus` is no neighborhood"),
        (HEAD.replace("n_states:3\n", "") + "010001", "needs `n_states:`"),
        (HEAD.replace(":3", ":300"), "states: 300"),
        (TREE, "4 nodes, not the 5"),
        (TREE + "5 3 0\n", "0 is no earlier node of depth 4"),
        (TREE.replace("1 0 1", "1 0 2"), "2 is no state"),
    ],
)
def test_faults_in_a_rule_file_are_placed(tmp_path, text, cause):
    with pytest.raises(CadslError, match=re.escape(cause)) as caught:
        read_text_as_rule(tmp_path, text)
    assert caught.value.location.file.endswith("Mine.rule")


def test_tables_that_explode_are_refused(tmp_path):
    head = HEAD.replace(":3", ":64").replace("vonNeumann", "Moore")
    every = ",".join(map(str, range(64)))
    bound = "".join(f"var {name}={{{every}}}\n" for name in "abcd") + "0,a,a,b,b,c,c,d,d,1\n"
    with pytest.raises(LimitError, match="rows in a rule table"):
        read_text_as_rule(tmp_path, head + bound)
    rng = np.random.default_rng(0)
    sets = [",".join(map(str, rng.choice(64, 32, replace=False))) for _ in range(900)]
    text = head + "".join(f"var v{i}={{{members}}}\n" for i, members in enumerate(sets))
    text += "".join(",".join(f"v{i + j}" for j in range(9)) + ",1\n" for i in range(0, 900, 9))
    with pytest.raises(LimitError, match="diagram"):
        read_text_as_rule(tmp_path, text)


def exportable_automata():
    for text in (
        "B36/S23",
        "B2-a/S12",
        "345/2/4",
        "B2/S34H",
        "totalistic 7776 von_neumann states 3",
    ):
        yield automaton_of(read_rule(text), 20, 16)
    rng = np.random.default_rng(4)
    for family in ("counts", "cyclic", "pattern", "labels") * 8:
        automaton = replace(random_automaton(rng, family, dims=2), grid=Grid.periodic(20, 16))
        first = automaton.states.values[0]
        is_quiet = apply("==", Count((State(first),), Neighborhood("box", 2, 1)), 8)
        clauses = (Clause((first,), State(first), is_quiet), *automaton.rules[0].clauses)
        yield replace(automaton, rules=(Rule("quiet", clauses),))


def test_exported_rules_run_identically_in_golly(golly, tmp_path):
    rng, exported = np.random.default_rng(5), 0
    for automaton in exportable_automata():
        try:
            (tmp_path / "Mine.rule").write_text(format_rule_file(automaton, "Mine"))
        except CadslError as error:
            assert re.search("radius 2|stochastic", error.message)
            continue
        exported += 1
        start = rng.integers(len(automaton.states), size=(16, 20), dtype=np.uint8)
        theirs = bgolly_on_torus("Mine", start, 3, tmp_path, "RuleLoader")
        assert live_cells(history(automaton, start, 3)[-1]) == theirs
    assert exported >= 15


@pytest.mark.parametrize("name", ["WireWorld", "Tempesti", "Perrier", "Langtons-Ant"])
def test_an_imported_file_exports_as_the_same_diagram(golly, tmp_path, name):
    imported = read_rule(name, folders=[golly / "Rules"])
    again = read_text_as_rule(tmp_path, format_rule_file(automaton_of(imported, 8, 8), "Mine"))
    assert (again.rule.clauses, again.states) == (imported.rule.clauses, imported.states)


def test_a_1d_rule_is_exported_row_by_row(tmp_path):
    rule_110 = read_rule("wolfram 110")
    exported = read_text_as_rule(tmp_path, format_rule_file(automaton_of(rule_110, 30), "Mine"))
    rows = np.random.default_rng(6).integers(2, size=(3, 30))
    assert (evolved(exported, rows) == [evolved(rule_110, row) for row in rows]).all()


def test_what_golly_cannot_hold_is_refused_by_name():
    life = automaton_of(read_rule("B3/S23"), 8, 8)
    cases = {
        "B0": automaton_of(read_rule("B0/S"), 8, 8),
        "R2,C0,M1,S7..10,B7..8,NM": automaton_of(read_rule("R2,C2,S6-9,B7-8"), 8, 8),
        "3-D": automaton_of(read_rule("totalistic 6", dims=3), 4, 4, 4),
        "second_order": replace(life, update=Update("second_order")),
        "allocation": replace(life, rules=life.rules * 2, allocation=RandomAllocation((0, 1))),
        "phases": replace(life, phases=(0, 0)),
        "outside": replace(life, states=States((0, 1), outside=-1)),
        "stochastic": random_automaton(np.random.default_rng(0), "chance", dims=2),
    }
    for cause, automaton in cases.items():
        with pytest.raises(CadslError, match=re.escape(cause)):
            format_rule_file(automaton, "Mine")


def test_a_file_is_not_named_as_another_rule():
    highlife = automaton_of(read_rule("B36/S23"), 8, 8)
    assert format_rule_file(highlife, "b36s23").startswith("@RULE b36s23")
    for name in ("b", "B3S23", "LifeHistory"):
        with pytest.raises(CadslError, match="for a rule string"):
            format_rule_file(highlife, name)


@pytest.mark.parametrize("symmetry", ["rotate4", "permute"])
def test_a_table_too_large_in_a_trees_order_is_read_centre_first(tmp_path, monkeypatch, symmetry):
    text = random_table(np.random.default_rng(0), "Moore", 8, symmetry)
    usual, build = read_text_as_rule(tmp_path, text), table.build_diagram_of_rows

    def build_centre_first(rows, cells, centre, *rest):
        if centre:
            raise LimitError("too large")
        return build(rows, cells, centre, *rest)

    monkeypatch.setattr(table, "build_diagram_of_rows", build_centre_first)
    other = read_text_as_rule(tmp_path, text)
    start = np.random.default_rng(1).integers(4, size=(64, 64))
    assert other.rule != usual.rule
    assert (evolved(other, start) == evolved(usual, start)).all()


def test_the_rule_string_carries_the_topology():
    for text in ("B36/S23:T30,20", "345/2/4:P9,8", "B3/S23:T0,68"):
        assert header_of(automaton_of(read_rule(text)), "mine") == text
    life = automaton_of(read_rule("b3s23"), 8, 8)
    assert header_of(replace(life, grid=Grid((0, 0), (Edge("infinite"),) * 2)), "mine") == "B3/S23"
    assert header_of(automaton_of(read_rule("W30"), 8, 8), "mine").startswith("MAP")
    assert header_of(replace(life, update=Update("second_order")), "a b") == "cadsl-a_b:T8,8"
    row = np.random.default_rng(7).integers(2, size=(1, 16))
    as_map = read_rule(header_of(automaton_of(read_rule("wolfram 30"), 16), "mine"))
    assert (evolved(as_map, row)[0] == evolved(read_rule("wolfram 30"), row[0])).all()
    with pytest.raises(CadslError, match="edges"):
        header_of(replace(life, grid=Grid((8, 8), (Edge("reflect"),) * 2)), "mine")
