"""A spec's statements sorted by kind, since their order in the file does not matter."""

from collections import defaultdict
from collections.abc import Callable
from typing import TypeVar

from cadsl.language.syntax.source import Source, Syntax

_Meaning = TypeVar("_Meaning")
DEFINITIONS = ("param", "let", "function", "measure")
_REPEATABLE = (*DEFINITIONS, "layer", "neighborhood", "rule", "init", "expect")


class Statements:
    """The statements of each kind, in the order written. Most kinds may appear only once."""

    def __init__(self, tree: Syntax, source: Source) -> None:
        self.tree = tree
        self._source = source
        self._by_kind: dict[str, list[Syntax]] = defaultdict(list)
        for statement in tree.children:
            earlier = self._by_kind[statement.data]
            if earlier and statement.data not in _REPEATABLE:
                message = f"`{statement.data}` is given twice, first in line {earlier[0].meta.line}"
                raise source.error(statement, message)
            earlier.append(statement)

    def __getitem__(self, kind: str) -> list[Syntax]:
        return self._by_kind[kind]

    def each(self, kind: str, read: Callable[..., _Meaning], *context: object) -> list[_Meaning]:
        """`read(statement, *context)` for each statement of a kind, which takes the blame."""
        meanings = []
        for statement in self[kind]:
            with self._source.blame(statement):
                meanings.append(read(statement, *context))
        return meanings

    def one(self, kind: str, read: Callable[..., _Meaning], *context: object) -> _Meaning | None:
        """As `each`, for a kind that appears once or not at all."""
        return next(iter(self.each(kind, read, *context)), None)
