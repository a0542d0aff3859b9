"""The words of the language, taken from the grammar and from the reader's own tables."""

from dataclasses import dataclass
from functools import cache
from typing import get_args

from cadsl.formats.rules.wolfram_codes import FAMILIES
from cadsl.language.reading.expressions.neighborhoods import SHAPES
from cadsl.language.reading.expressions.scope import BUILT_IN
from cadsl.language.reading.schedules import ALLOCATED_WORD
from cadsl.language.syntax.parser import list_statement_keywords, load_grammar
from cadsl.language.syntax.words import FUNCTIONS, RESERVED
from cadsl.model.automaton import Scheme


@dataclass(frozen=True)
class Vocabulary:
    """Words by their use. From `shapes` on, the grammar sees names and the reader knows more."""

    statements: frozenset[str]
    connectives: frozenset[str]
    keywords: frozenset[str]
    shapes: frozenset[str] = frozenset(SHAPES)
    schemes: frozenset[str] = frozenset(get_args(Scheme))
    families: frozenset[str] = frozenset(FAMILIES)
    phases: frozenset[str] = frozenset({ALLOCATED_WORD})
    moves: frozenset[str] = frozenset({"swap"})
    units: frozenset[str] = frozenset({"sample", "step"})
    functions: frozenset[str] = frozenset(FUNCTIONS)
    built_ins: frozenset[str] = frozenset({*BUILT_IN, "population", "density"})

    @property
    def qualifiers(self) -> frozenset[str]:
        """The fixed words that neither begin a statement nor join expressions."""
        words = self.keywords | self.shapes | self.schemes | self.families | self.phases
        return (words | self.moves | self.units) - self.statements - self.connectives


@cache
def load_vocabulary() -> Vocabulary:
    """The words as the installed grammar has them."""
    texts = (t.pattern.value for t in load_grammar().terminals if t.pattern.type == "str")
    keywords = frozenset(text for text in texts if text.isalpha() and len(text) > 1)
    return Vocabulary(list_statement_keywords(), RESERVED, keywords)
