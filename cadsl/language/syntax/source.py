"""A spec's text as written, and errors that point into it."""

import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lark import Token, Tree

from cadsl.model import limits
from cadsl.model.cells.raster import RasterProfile
from cadsl.model.errors import CadslError, Location


class Syntax(Tree):
    """A node of the syntax tree. The grammar says which children each kind has."""

    children: list[Any]

    def find(self, *kinds: str) -> Iterator["Syntax"]:
        """The nodes of these kinds in this tree, in the order written."""
        stack = [self]
        while stack:
            node = stack.pop()
            if node.data in kinds:
                yield node
            stack += [child for child in reversed(node.children) if isinstance(child, Syntax)]


Node = Syntax | Token


class Source:
    """The text, its name for messages, and the other files that reading it has opened."""

    def __init__(self, text: str, name: str, folder: Path) -> None:
        limits.SPEC_BYTES.check(len(text), Location(name))
        text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        self.text = unicodedata.normalize("NFC", text)
        self.name = name
        self.folder = folder
        self.files: list[Path] = []
        self.start_profile: RasterProfile | None = None
        self._lines = self.text.split("\n")

    def place(self, line: int, column: int) -> Location:
        """The location of a line and column, both counted from 1."""
        return Location(self.name, line, column, self._lines[min(line, len(self._lines)) - 1])

    def locate(self, node: Node) -> Location:
        """Where a token or a piece of syntax begins."""
        start = node.meta if isinstance(node, Tree) else node
        return self.place(start.line or 1, start.column or 1)

    def error(self, node: Node, message: str) -> CadslError:
        """An error about a token or a piece of syntax."""
        return CadslError(message, self.locate(node))

    @contextmanager
    def blame(self, node: Node) -> Iterator[None]:
        """Place at `node` any error from the block that has no place yet."""
        try:
            yield
        except CadslError as error:
            raise error.at(self.locate(node)) from None

    @contextmanager
    def blame_file_at(self, node: Node) -> Iterator[None]:
        """Place at `node` an error in a file that it names, keeping that file's own place."""
        try:
            yield
        except CadslError as error:
            if error.location and not error.location.line:
                error.message, error.location = f"{error.location}: {error.message}", None
            raise error.at(self.locate(node)) from None


def unquote(string: Token) -> str:
    """What stands between a string's quotes. Strings have no escapes."""
    width = 3 if string.startswith('"""') else 1
    return string[width:-width]
