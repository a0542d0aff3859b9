"""How the readers of calls, pictures and neighborhoods read the expressions inside them."""

from collections.abc import Iterable
from typing import Protocol

from cadsl.language.reading.scope import Scope
from cadsl.language.syntax.source import Source, Syntax
from cadsl.model.expr import Expr
from cadsl.model.neighborhood import Offset


class OperandReader(Protocol):
    """The part of `Expressions` that they call back. The methods are documented there."""

    scope: Scope
    source: Source

    def written(self, tree: Syntax) -> Expr: ...
    def integer(self, tree: Syntax) -> int: ...
    def integers(self, tree: Syntax) -> range: ...
    def offset(self, tree: Syntax, parts: list[Syntax] | None = None) -> Offset: ...
    def on_axes(self, tree: Syntax, parts: list[Syntax]) -> list[Syntax]: ...
    def states(self, trees: Iterable[Syntax]) -> tuple[int, ...]: ...
    def targets(self, trees: Iterable[Syntax]) -> tuple[Expr, ...]: ...
