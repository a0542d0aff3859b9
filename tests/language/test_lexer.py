from pygments.token import Comment, Keyword, Name, Text

from cadsl.language.syntax.parser import load_grammar
from cadsl.render.lexer import CadslLexer
from tests.language.examples import BARE_SPECS


def kinds(text):
    return {value: kind for kind, value in CadslLexer().get_tokens(text)}


def test_every_keyword_of_the_grammar_is_highlighted():
    words = {t.pattern.value for t in load_grammar().terminals if t.pattern.type == "str"}
    for word in (word for word in words if word.isalpha() and len(word) > 1):
        assert kinds(word)[word] in Keyword, word


def test_names_are_not_taken_for_keywords():
    found = kinds("rule life { stepping -> 1 when count(inner) > 0 } # why")
    assert [found[word] for word in ("life", "stepping", "count", "inner", "# why")] == [
        Name.Class, Name, Name.Function, Name, Comment.Single,
    ]  # fmt: skip


def test_it_knows_every_character_in_the_examples():
    assert not any(Text in kinds(text).values() for text in BARE_SPECS)
