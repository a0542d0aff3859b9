"""Every answer, on the example specs cut off and damaged at random places."""

import random
from pathlib import Path

import pytest
from pygls.workspace import PositionCodec

from cadsl.language.syntax.words import END
from cadsl.lsp.completion import list_completions
from cadsl.lsp.diagnostics import place_problem
from cadsl.lsp.document import Document, get_span
from cadsl.lsp.highlighting import encode_tokens
from cadsl.lsp.hover import find_topic
from cadsl.lsp.meaning import describe_name, find_problems
from cadsl.lsp.outline import Outline

SPECS = sorted((Path(__file__).parents[2] / "specs").glob("*.ca"))
SLIPS = [*"{}[]()\"'#;,$\n\r\t\0🦠\u0301", '"""', "```", "\n```ca\n", "<!--", "let ", "rule ", "->"]


def outline_of(text, path):
    return Outline(Document(text, path, PositionCodec()))


def damage(text, rng):
    at = rng.randrange(len(text) + 1)
    rest = rng.choice(["", text[at:], text[at + rng.randrange(20) :]])
    return text[:at] + rng.choice(["", *SLIPS]) + rest, at


@pytest.mark.parametrize("path", SPECS, ids=lambda path: path.stem)
def test_damaged_specs_get_answers(path, trials=3):
    rng = random.Random(path.name)
    for _ in range(trials):
        text, at = damage(path.read_text(encoding="utf-8"), rng)
        outline = outline_of(text, path)
        document = outline.document
        offset = min(at, len(document.text))
        assert document.to_offset(document.to_position(offset)) == offset
        assert all(item.label.isidentifier() for item in list_completions(outline, offset))
        assert min(encode_tokens(outline), default=0) >= 0
        for word in (token for token in document.tokens if token.isidentifier()):
            topic = find_topic(outline, word)
            assert topic is None or topic.code
        for problem in find_problems(text, path):
            span = place_problem(problem, outline).range
            assert span.start <= span.end <= document.to_position(len(document.text))


@pytest.mark.parametrize("path", SPECS[::2], ids=lambda path: path.stem)
def test_each_known_word_of_an_example_is_offered_where_it_stands(path):
    outline = outline_of(path.read_text(encoding="utf-8"), path)
    for statement in outline.statements:
        for word in statement if statement[0] != "discover" else ():
            definition = outline.find_definition(word) if word.type != END else None
            if word is statement[0] or (definition and definition.name is not word):
                offered = [item.label for item in list_completions(outline, get_span(word)[0])]
                assert word in offered, word.line


@pytest.mark.parametrize("path", SPECS[::4], ids=lambda path: path.stem)
def test_each_name_of_an_example_has_values_or_a_picture(path):
    text = path.read_text(encoding="utf-8")
    outline = outline_of(text, path)
    for definition in outline.definitions:
        if definition.kind not in ("function", "argument"):
            topic = find_topic(outline, definition.name)
            found = describe_name(text, path, topic.name, topic.kind, topic.rule)
            assert found.values or found.picture, topic


@pytest.mark.parametrize(("encoding", "units"), [("utf-8", 14), ("utf-16", 11), ("utf-32", 10)])
def test_columns_follow_the_encoding_that_the_editor_chose(encoding, units):
    document = Document("states é𝒶,b", Path("a.ca"), PositionCodec(encoding))
    assert document.to_position(get_span(document.tokens[3])[0]).character == units
