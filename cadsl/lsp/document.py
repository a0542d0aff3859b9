"""An editor's text as the reader sees it: its code, its tokens, and positions in both."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import accumulate, islice
from pathlib import Path

from lark import Token, UnexpectedCharacters
from lsprotocol.types import Position, Range
from pygls.workspace import PositionCodec

from cadsl.language.syntax.layout import CLOSERS
from cadsl.language.syntax.literate import CODE_TAGS, split_parts
from cadsl.language.syntax.parser import load_grammar
from cadsl.language.syntax.source import Source
from cadsl.language.syntax.words import END
from cadsl.model import limits
from cadsl.model.errors import CadslError

STRAY = "STRAY"
"""The type of a token that the grammar has no terminal for, such as a string with no end."""

_LINE_BREAK = re.compile(r"\r\n|\r|\n")
_STRAY = re.compile(r"[\"'].*|.")


class Document:
    """One version of a file, however broken. A text past the limit on specs counts as empty.

    Offsets count characters of `text`, which the reader has normalised: it has no byte order mark,
    its lines end in `\\n`, and its accents are composed. Positions are the editor's, in its units.
    """

    def __init__(self, written: str, path: Path, codec: PositionCodec) -> None:
        self.path = path
        kept = written if len(written) <= limits.SPEC_BYTES.most else ""
        self.source = Source(kept, str(path), path.parent)
        self.text = self.source.text
        self._codec = codec
        self._written_lines = _LINE_BREAK.split(kept)
        lengths = (len(line) + 1 for line in self.text.split("\n"))
        self._line_starts = [0, *accumulate(lengths)]
        self._units: dict[int, list[int]] = {}

    @cached_property
    def code_spans(self) -> list[tuple[int, int]]:
        """Where the code starts and ends: in each `ca` fence or, if there is no fence, all over."""
        parts = []
        with suppress(CadslError):  # The fences before a faulty one still count.
            for part in split_parts(self.source):
                parts.append(part)
        if [part.end for part in parts] == [len(self.text)] and self.path.suffix != ".md":
            return [(0, len(self.text) + 1)]
        last = len(self.text)
        return [(p.start, p.end + (p.end == last)) for p in parts if p.tag in CODE_TAGS]

    @cached_property
    def code(self) -> str:
        """The text with spaces in place of prose, so that offsets stay true."""
        pieces, done = [], 0
        for start, end in self.code_spans:
            prose = self.text[done:start].split("\n")
            pieces += ["\n".join(" " * len(line) for line in prose), self.text[start:end]]
            done = end
        return "".join(pieces)

    @cached_property
    def tokens(self) -> list[Token]:
        """The code's tokens, up to the limit on their number."""
        return list(islice(self._lex(), limits.SPEC_TOKENS.most))

    def _lex(self) -> Iterator[Token]:
        parser = load_grammar().parse_interactive(self.code)
        assert parser.lexer_thread.state
        counter = parser.lexer_thread.state.line_ctr
        while True:
            try:
                yield from parser.lexer_thread.lex(parser.parser_state)
                return
            except UnexpectedCharacters as error:
                start = counter.char_pos
                stray = next(_STRAY.finditer(self.code, start))
                counter.feed(stray[0])
                yield Token(STRAY, stray[0], start, error.line, error.column, end_pos=stray.end())

    def find_token(self, offset: int) -> Token | None:
        """The token that holds an offset or, failing that, the word that ends there."""
        index = count_before(self.tokens, offset + 1)
        near = [t for t in self.tokens[max(0, index - 2) : index] if offset <= get_span(t)[1]]
        words = [token for token in near if token.isidentifier()]
        return next((token for token in reversed(words or near) if token.type != END), None)

    def list_line(self, offset: int) -> list[Token]:
        """The tokens of the clause or the rule's `let` that starts at an offset."""
        line: list[Token] = []
        depth = 0
        for index in range(count_before(self.tokens, offset), len(self.tokens)):
            token = self.tokens[index]
            depth += (token in CLOSERS) - (token in CLOSERS.values())
            if line and (depth < 0 or token == "let" or (token.type == END and not depth)):
                break
            line.append(token)
        return line

    def is_in_code(self, offset: int) -> bool:
        """Whether a word typed here would be code, and not prose, a comment or quoted text."""
        if not any(start <= offset < end for start, end in self.code_spans):
            return False
        index = count_before(self.tokens, offset)
        last = next(
            (t for t in reversed(self.tokens[max(0, index - 2) : index]) if t.type != END), None
        )
        end = get_span(last)[1] if last else 0
        if last and last[0] in "\"'" and offset < end + (last.type == STRAY):
            return False
        return "#" not in self.code[end:offset].rpartition("\n")[2]

    def find_line(self, line: int) -> tuple[int, int]:
        """The offsets at which a line starts and ends. Lines count from 0."""
        line = min(line, len(self._written_lines) - 1)
        return self._line_starts[line], self._line_starts[line + 1] - 1

    def to_offset(self, position: Position) -> int:
        """The offset of an editor's position. One past a line's end means its end."""
        if position.line >= len(self._written_lines):
            return len(self.text)
        start, end = self.find_line(position.line)
        return min(end, start + bisect_left(self._count_units(position.line), position.character))

    def to_position(self, offset: int) -> Position:
        """The editor's position of an offset."""
        line = bisect_right(self._line_starts, min(offset, len(self.text))) - 1
        units = self._count_units(line)
        return Position(line, units[min(offset - self._line_starts[line], len(units) - 1)])

    def to_range(self, start: int, end: int) -> Range:
        """The editor's range between two offsets."""
        return Range(self.to_position(start), self.to_position(end))

    def _count_units(self, line: int) -> Sequence[int]:
        """For each column of a normalised line and for its end, the editor's units before it."""
        if self._written_lines[line].isascii():
            return range(len(self._written_lines[line]) + 1)
        if line not in self._units:
            units, total, last = [], 0, ""
            for index, character in enumerate(self._written_lines[line]):
                joined = unicodedata.normalize("NFC", last + character)
                if (line, index, character) != (0, 0, "\ufeff"):
                    units += [total] * (len(joined) - len(last))
                    last = joined[-1]
                total += self._codec.client_num_units(character)
            self._units[line] = [*units, total]
        return self._units[line]


def get_span(token: Token) -> tuple[int, int]:
    """The offsets at which a token starts and ends."""
    return token.start_pos or 0, token.end_pos or 0


def find_extent(tokens: list[Token]) -> tuple[int, int]:
    """The offsets at which some tokens start and end, without the line breaks that follow."""
    last = next(token for token in reversed(tokens) if token.type != END)
    return get_span(tokens[0])[0], get_span(last)[1]


def count_before(tokens: list[Token], offset: int) -> int:
    """How many of the tokens start before an offset."""
    return bisect_left(tokens, offset, key=lambda token: get_span(token)[0])
