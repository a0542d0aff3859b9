import os
import subprocess
import sys

import pytest
from lsprotocol import types

from cadsl.model import limits
from tests.lsp.client import CURSOR, Editor, cut, split_cursor

pytestmark = pytest.mark.xdist_group("lsp")

WORLD = """\
states dead, alive
param p = 0.25
neighborhood near = von_neumann
let n = count(alive)
"""
LIFE = WORLD + "rule life {\n  dead -> alive when n == 3\n  alive -> dead when n not in 2..3\n}\n"


@pytest.fixture(scope="module")
def editor(tmp_path_factory):
    editor = Editor(tmp_path_factory.mktemp("specs"))
    yield editor
    assert editor.quit() == 0


def make_literate(code):
    return f"# A title 🦠\n\nSome prose about dead cells.\n\n```ca\n{code}```\n\nThe end.\n"


def test_an_error_comes_and_goes_as_one_types(editor):
    broken = LIFE.replace("-> alive", "-> alvie")
    (error,) = editor.check(broken, "typed.ca")
    assert error.severity == types.DiagnosticSeverity.Error
    assert error.message == "no state `alvie`; did you mean `alive`?"
    assert (error.range.start.line, cut(broken, error.range)) == (5, "alvie")
    assert editor.check(LIFE, "typed.ca") == []


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("wrap", [str, make_literate])
def test_columns_count_the_editors_units(editor, ending, wrap):
    code = 'states 𝒶, cafe\u0301 # \f\u2028\nglyphs "🌲", "b"; rule { 𝒶 -> cafe\u0301 when oops }\n'
    text = wrap(code).replace("\n", ending)
    (error,) = editor.check(text)
    assert cut(text, error.range) == "oops"
    found = editor.find_definition(text.replace("-> caf", f"-> c{CURSOR}af"))
    assert cut(text, found) == "cafe\u0301"
    assert found.start.line == error.range.start.line - 1


def test_a_byte_order_mark_shifts_nothing(editor):
    text = "\ufeffrule { 0 -> oops }"
    assert cut(text, editor.check(text)[0].range) == "oops"


def test_dead_clauses_are_warnings(editor):
    text = make_literate(LIFE.replace("}", "  dead -> alive when n > 8  # never\n}"))
    (warning,) = editor.check(text)
    assert warning.severity == types.DiagnosticSeverity.Warning
    assert cut(text, warning.range) == "dead -> alive when n > 8"


def test_a_line_is_dead_only_if_all_its_images_are(editor):
    turning = "  [a 0; 0 0] rotate -> [0 0; 0 a]\n"
    assert editor.check("rule {\n  [_ 0; 0 0] -> [1 1; 1 1]\n" + turning + "}") == []
    text = "rule {\n" + turning * 2 + "}"
    (warning,) = editor.check(text)
    assert (warning.range.start.line, cut(text, warning.range)) == (2, turning.strip())


@pytest.mark.parametrize(
    ("text", "underlined", "words"),
    [
        ("rule {\n  0 -> 1\n", "{", "never closed"),
        ("rule { 0 -> 1 }\nsteps", "steps", "ends too soon"),
        ('rule = "B3/S23\n', '"B3/S23', "quote"),
        ("\nstates a, b\n", "states", "no `rule`"),
        ('rule = "B3/S23"\ninit from "gone.npy"', "from", "no such file"),
        ("rule { 0 -> 1 }\ngrid 5 x 5\nupdate checkerboard", "grid", "even"),
        ("```ca\nrule { 0 -> 1 }\n```\nseed 3\n", "seed 3", "outside every fence"),
    ],
)
def test_each_kind_of_error_has_a_place(editor, text, underlined, words):
    (error,) = editor.check(text)
    assert words in error.message
    assert cut(text, error.range) == underlined


def test_an_error_in_another_file_stands_where_that_is_named_until_it_is_mended(editor):
    table = "@RULE My\n@TABLE\nn_states:2\nneighborhood:vonNeumann\nsymmetries:none\n0,1,0,0,0,{}\n"
    (editor.folder / "My.rule").write_text(table.format("q"))
    text = '\n\nrule = import "My.rule"\n'
    file = editor.write(text, "importing.ca")
    (error,) = editor.await_diagnostics(file)
    assert cut(text, error.range) == '"My.rule"'
    assert "My.rule:6" in error.message
    (editor.folder / "My.rule").write_text(table.format(1))
    editor.client.text_document_did_save(types.DidSaveTextDocumentParams(file))
    assert editor.await_diagnostics(file) == []


def test_closing_a_file_clears_its_errors(editor):
    file = editor.write("rule {", "closed.ca")
    assert editor.await_diagnostics(file)
    editor.client.text_document_did_close(types.DidCloseTextDocumentParams(file))
    assert editor.await_diagnostics(file) == []


def test_nothing_is_run(editor):
    assert editor.check(LIFE + "steps 10^14\nexpect population < 0\n") == []
    assert editor.check('discover from "absent.npy"') == []


def test_markdown_is_a_spec_only_with_a_fence(editor):
    assert editor.check("# Notes\n\nNo code here.\n", "notes.md") == []
    assert len(editor.check(make_literate("rule { 0 -> 7 }\n"), "spec.md")) == 1


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("#" * (limits.SPEC_BYTES.most + 1), limits.SPEC_BYTES),
        ("let a = " + "(" * 5000, limits.NESTING),
    ],
    ids=["long", "deep"],
)
def test_oversized_text_gets_the_limits_message(editor, text, limit):
    (error,) = editor.check(text)
    assert limit.name in error.message


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_read_that_never_ends_holds_nothing_up(editor):
    os.mkfifo(editor.folder / "Stuck.rule")
    editor.write('rule = import "Stuck.rule"\ninit from "Stuck.rule"', "stuck.ca")
    editor.write('rule = "B3/S23"\ninit from "Stuck.rule"', "stuck.ca")
    with (editor.folder / "Stuck.rule").open("w"):  # Returns once the server is reading it.
        assert "alive" in editor.complete(WORLD + "rule { ‸")
        assert editor.check(LIFE, "stuck.ca") == []


@pytest.mark.parametrize(
    ("typed", "offered", "withheld"),
    [
        ("‸", "rule states let", "alive when moore"),
        ("ru‸", "rule", "alive"),
        ("rule {\n  ‸", "dead alive let", "states when"),
        ("rule {\n  dead -> al‸\n}", "alive n p self min", "rule near"),
        ("rule {\n  dead -> alive ‸", "when if", "alive rule"),
        ("rule {\n  dead -> -> $ )\n  dead -> alive ‸", "when", "alive"),
        ("rule {\n  dead -> alive when count(‸", "alive", "rule"),
        ("rule {\n  dead -> alive when count(alive in ‸) > 0 }", "near moore", "alive"),
        ("rule {\n  dead -> alive when self in ‸", "alive n", "moore"),
        ("rule {\n  let k = 1\n  dead -> ‸\n}\nlet later = 2", "k later", ""),
        ("rule a {\n  let k = 1\n}\nrule b { dead -> ‸", "n", "k"),
        ("rule a {\n  dead -> \nrule b { }\nstep ‸", "a b allocated", "alive"),
        ("grid 8 x 8 ‸", "periodic reflect fixed", "alive"),
        ("update ‸", "async margolus", "alive"),
        ("rule = ‸", "wolfram import", "alive"),
        ("neighborhood ‸", "moore hex", "alive"),
        ("init ‸", "random single rle", "alive"),
        ("layer age in 0..9\nrule { dead -> alive, ‸", "age", "swap"),
        ("layer age in 0..9\ninit ‸", "age random", "alive"),
        ("layer age ‸", "in real from", "alive"),
        ("let f(u) = u\nlet g(v) = ‸", "f v logistic", "u"),
        ("let m = sum(other.n over ‸", "near moore", "alive"),
        ("rule { alive to dead -> ‸", "swap dead", "rule"),
        ("steps 5 5 + ‸", "n", "rule"),
    ],
)
def test_completion_offers_what_fits(editor, typed, offered, withheld):
    words = set(editor.complete(WORLD + typed))
    assert words >= set(offered.split())
    assert not words & set(withheld.split())


@pytest.mark.parametrize(
    "marked",
    [
        "# a ‸",
        "rule { 0 -> 1 # a ‸\n}",
        'init rle "bo‸$"',
        'init rle "bo‸',
        "let ‸",
        "Prose ‸\n```ca\nstates a\n```\n",
        "```ca\nstates a\n```\n‸",
    ],
)
def test_completion_is_silent_where_no_known_word_belongs(editor, marked):
    assert editor.complete(marked) == []


def test_completion_reads_every_fence_even_an_open_one(editor):
    words = editor.complete(make_literate(WORLD) + "\nrule of thumb\n\n```ca\nrule { dead -> ‸")
    assert words[:2] == ["dead", "alive"]


@pytest.mark.parametrize(
    ("marked", "shown"),
    [
        ("when ‸n == 3", "let n = count(alive)\n```\n\n`n`: a whole number in 0..8"),
        ("-> alive‸", "the state with value 1"),
        ("param ‸p", "equals 0.25"),
        ("neighborhood ne‸ar", "4 cells"),
        ("rule li‸fe", "n = 3"),
        ("ru‸le life", "n = 3"),
    ],
)
def test_hover_shows_values_and_pictures(editor, marked, shown):
    assert shown in editor.hover(make_literate(LIFE.replace(marked.replace(CURSOR, ""), marked)))


@pytest.mark.parametrize(
    ("body", "values"),
    [
        ("age", "a whole number in 0..200"),
        ("sum(other.age over von_neumann)", "a whole number in 0..800"),
        ("twice(age(0, 1) > 3)", "one of 0, 2"),
        ("x % 3", "a whole number in 0..2"),
        ("x", "a whole number"),
        ("mean(other.heat)", "a real number"),
        ("other.age - age", "a whole number for each neighbor"),
    ],
)
def test_hover_knows_layers_and_lets_that_no_clause_uses_yet(editor, body, values):
    text = f"layer age in 0..200\nlayer heat real\nlet twice(a) = 2 * a\nrule {{ let ‸k = {body} }}"
    assert editor.hover(text).endswith(f"`k`: {values}")


def test_clauses_with_layers_and_moves_can_be_dead(editor):
    text = """states 2; layer age in 0..200
        rule grow {
          0 -> 1, age = 0 when age > 5
          0 -> 1, age = 1 when age > 9
          0 -> 1, age = 2 when age > 2
          1 -> 0 when age > 200
        }
        rule walk {
          1 to 0 -> swap
          1 to 1 -> swap when other.age < 0
        }
        step grow then walk"""
    assert [warning.range.start.line for warning in editor.check(text)] == [3, 5, 9]


def test_hover_tells_the_lets_of_two_rules_apart(editor):
    rules = "rule a { let k = 1; 0 -> k }\nrule b { let k = 5 * self; 0 -> 1 when ‸k > 1 }"
    assert "`k`: one of 0, 5" in editor.hover(rules + "\nstep a then b")


def test_hover_on_broken_text_says_how_old_it_is(editor):
    editor.check(LIFE, "hovered.ca")
    shown = editor.hover(LIFE + "measure m = ‸n +", "hovered.ca")
    assert "0..8" in shown
    assert "last text without errors" in shown
    assert editor.hover("let n = 1 +\nlet m = ‸n $") is not None
    assert editor.hover(make_literate(LIFE).replace("about dead", "about ‸dead")) is None


@pytest.mark.parametrize(
    ("typed", "line"),
    [
        ("rule { dead -> ali‸ve when", 0),
        ("rule { _ -> 1 when sum(‸near)", 2),
        ("rule a { let k = 1 }\nrule b { let k = 2\n _ -> ‸k }", 5),
        ("rule n { }\nstep ‸n", 4),
        ("rule n { _ -> ‸n }", 3),
        ("let f(n) = ‸n + 1", 4),
        ("rule a { let k = 1 }\nlet m = ‸k", None),
        ("# ‸alive", None),
    ],
)
def test_definitions_are_found_in_broken_text(editor, typed, line):
    found = editor.find_definition(WORLD + typed)
    assert (found and found.start.line) == line


def test_semantic_tokens_colour_code_and_leave_prose(editor):
    text = make_literate("states 𝒶, step # why\nrule r { step -> 𝒶 when sum() > 1 }\n")
    params = types.SemanticTokensParams(editor.write(text, "coloured.ca"))
    numbers = editor.wait(editor.client.text_document_semantic_tokens_full_async(params)).data
    kinds = editor.capabilities.semantic_tokens_provider.legend.token_types
    found, line, column = {}, 0, 0
    for down, across, length, kind, _ in zip(*[iter(numbers)] * 5, strict=True):
        line, column = line + down, across + (0 if down else column)
        span = types.Range(types.Position(line, column), types.Position(line, column + length))
        found[cut(text, span)] = kinds[kind]
    assert found == {
        **dict.fromkeys(["states", "rule", "when"], "keyword"),
        **dict.fromkeys(["𝒶", "step"], "enumMember"),
        **dict.fromkeys(["->", ">"], "operator"),
        **{"# why": "comment", "r": "class", "sum": "function", "1": "number"},
    }


def test_a_position_past_the_text_is_its_end(editor):
    text, _ = split_cursor(WORLD + "rule { dead -> ‸")
    for position in (types.Position(4, 999), types.Position(999, 0)):
        params = types.CompletionParams(editor.write(text, "c.ca"), position)
        items = editor.wait(editor.client.text_document_completion_async(params))
        assert "alive" in [item.label for item in items]


def test_other_commands_do_not_import_the_server():
    probe = "import sys, cadsl.cli.main; sys.exit('pygls' in sys.modules or 'lark' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", probe], check=False).returncode == 0
