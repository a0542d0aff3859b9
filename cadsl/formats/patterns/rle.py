"""Run-length encoded patterns, in Golly's extended form."""

import re
from collections.abc import Iterator
from math import prod
from pathlib import Path
from string import ascii_uppercase

import numpy as np

from cadsl.formats.patterns.pattern_file import PatternFile, make_flat_pattern
from cadsl.formats.rules.golly.b0 import LITERAL
from cadsl.formats.rules.golly.rule_file import find_embedded_rule
from cadsl.formats.rules.topology import find_golly_origin, parse_sides, split_suffix
from cadsl.formats.rules.wolfram_codes import FAMILIES
from cadsl.formats.text import blame_file, locate_line, parse_integer, quote
from cadsl.model import limits
from cadsl.model.cells.pattern import Pattern
from cadsl.model.errors import CadslError, Location
from cadsl.model.neighborhood import Offset, make_offset

_LETTERS, _PREFIXES = ascii_uppercase[:24], "pqrstuvwxy"
_SYMBOLS = [".", *(prefix + letter for prefix in ("", *_PREFIXES) for letter in _LETTERS)][:256]
"""How each state is written where there are more than two."""

_ROW_END = -1
_MEANINGS = np.zeros(128, np.int16)
_MEANINGS[list(_LETTERS.encode())] = range(1, 25)
_MEANINGS[list(f"o{_PREFIXES}".encode())] = 1  # Golly reads a lone prefix as a live cell.
_MEANINGS[ord("$")] = _ROW_END

_COMMENTS = re.compile(r"(?:\s*+#[^\n]*+)*+\s*+")
_HEADER = re.compile(
    r"x[ \t]*=[ \t]*([0-9]+)[ \t,;]*+y[ \t]*=[ \t]*([0-9]+)[ \t,;]*+"
    r"(?:(?!rule)[a-z]++[ \t]*+=[ \t]*+-?[0-9]++[ \t,;]*+)*+(?:rule[ \t=]++([^\n]*))?$",
    re.IGNORECASE | re.MULTILINE,
)
_RULE = re.compile(
    rf"""(?i:{"|".join(FAMILIES)})\s.*
    | "[^"]*"
    | \S++(?:(?:
        (?<=[/:,])\s++(?=[A-Z]?[0-9]|S\b|[BN]\S?\b) | \s++(?=[/:]\s*+[A-Z]?[0-9]|[BS][0-9])
    )\S++)*+""",
    re.VERBOSE,
)
"""The rule at the start of a text: a code, or one word and whatever parts blanks split off it."""

_RULE_COMMENT = re.compile(r"^#r[ \t]+(\S+)", re.MULTILINE)
_POSITION = re.compile(r"^#CXRLE[^\n]*?Pos[ \t]*=[ \t]*(-?[0-9]+),[ \t]*(-?[0-9]+)", re.MULTILINE)
_GENERATION = re.compile(r"^#CXRLE[^\n]*?Gen[ \t]*=[ \t]*([0-9]+)", re.MULTILINE)
_SWAPPED = (
    "#C Live and dead cells are swapped over the whole torus, as Golly needs under this rule."
)
_BODY = re.compile(r"(?:[0-9.$boA-Xp-y \t\n]++|(?<=\n)#[^\n]*+)*+")
_RUN_END = re.compile(rb"[.$boA-X]")
_CHUNK = 1 << 20
"""Characters decoded, or cells encoded, at once. It bounds the scratch arrays."""

_LINE_WIDTH = 70


def parse_rle(text: str, name: str = "RLE") -> PatternFile:
    """The pattern in an RLE text. The header, its rule and the final `!` are all optional."""
    with blame_file(name):
        start = _find_end(_COMMENTS, text, 0)
        header = _HEADER.match(text, start)
        if not header and re.match(r"(?i)x[ \t]*=", text[start : start + 80]):
            message = "an RLE header looks like `x = 3, y = 3, rule = B3/S23`"
            raise CadslError(message, locate_line(name, text, start))
        stated = (parse_integer(header[1]), parse_integer(header[2])) if header else (0, 0)
        if max(stated) > limits.GRID_SIDE.most:
            stated = 0, 0
        body, end = _extract_body(text, header.end() if header else start, name)
        x, y, indices, rows = decode_runs(body)
        if end == len(text) and (rows < stated[1] or not body):
            missing = f"stops in row {rows} of {stated[1]}" if body else "has no cells"
            raise CadslError(f"the pattern {missing}, and no `!`; is the file truncated?")

        rule, location = None, Location(name)
        if header and (word := _RULE.match(header[3] or "")):
            rule, location = word[0].strip().rstrip(",;"), locate_line(name, text, header.start(3))
        elif comment := _RULE_COMMENT.search(text, 0, start):
            rule, location = comment[1], locate_line(name, text, comment.start(1))
        found = _POSITION.search(text, 0, start)
        position = found and make_offset(*map(parse_integer, found.groups()))
        limits.MAGNITUDE.check(max(map(abs, position or (0,))))
        pattern = make_flat_pattern(x, y, indices, stated)
        sides = parse_sides(split_suffix(rule or "")[1])
        if rule and sides == pattern.size[:2] and _SWAPPED in text[:start]:
            pattern, rule = _swap_cells(pattern), LITERAL + rule
        generation = _GENERATION.search(text, 0, start)
        return PatternFile(
            pattern,
            rule or None,
            location,
            position or (_find_position(stated, pattern, sides) if header else None),
            parse_integer(generation[1]) if generation else 0,
            find_embedded_rule(text, end, Path(name)),
        )


def _find_position(
    stated: tuple[int, int], pattern: Pattern, sides: tuple[int, int]
) -> Offset | None:
    """Where Golly puts a pattern with no `Pos` on a bounded grid, unless that is the middle."""
    if not any(sides):
        return None
    if not all(0 < size <= (side or size) for size, side in zip(stated, sides, strict=True)):
        return make_offset(*(-(side // 2) for side in sides))
    return None if stated == pattern.size[:2] else make_offset(*(-(size // 2) for size in stated))


def _swap_cells(pattern: Pattern) -> Pattern:
    limits.PATTERN_CELLS.check(prod(pattern.size) - pattern.population)
    return Pattern.of_array(pattern.dense() == 0, pattern.corner)


def _find_end(pattern: re.Pattern[str], text: str, start: int) -> int:
    found = pattern.match(text, start)
    return found.end() if found else start


def _extract_body(text: str, start: int, name: str) -> tuple[bytes, int]:
    """The runs without white space and comments, and the place of the `!` or `@RULE` after them."""
    end = _find_end(_BODY, text, start)
    if text[end : end + 1] not in ("!", "") and not text.startswith("@RULE", end):
        raise CadslError(
            f"{quote(text[end])} has no meaning in RLE, which has counts, `b`, `o`, `$`, `!` "
            "and, for more states, `.` and `A` to `yO`",
            locate_line(name, text, end),
        )
    body = re.sub("#[^\n]*", "", text[start:end]).encode().translate(None, b" \t\n")
    if body[-1:].isdigit():
        message = "the pattern ends in a count with no cell after it; is the file truncated?"
        raise CadslError(message, locate_line(name, text, end - 1))
    return body, end


def decode_runs(body: bytes) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """The x, y and state of each live cell, and the number of rows."""
    limits.PATTERN_CELLS.check(len(body.translate(None, b"0123456789.b$" + _PREFIXES.encode())))
    pieces = [(np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0, np.uint8))]
    x = y = population = 0
    for chunk in _split_chunks(body):
        counts, states = _parse_runs(chunk)
        is_break = states == _ROW_END
        widths = np.where(is_break, 0, counts)
        ends = np.cumsum(widths) + x
        ends -= np.maximum.accumulate(np.where(is_break, ends, 0))
        rows = np.cumsum(counts - widths) + y
        x, y = int(ends[-1]), int(rows[-1])
        live = np.flatnonzero(states > 0)
        population += int(counts[live].sum())
        limits.PATTERN_CELLS.check(population)
        limits.GRID_SIDE.check(max(ends.max(), y))
        pieces.append(_expand_cells(counts[live], ends[live], rows[live], states[live]))
    xs, ys, indices = map(np.concatenate, zip(*pieces, strict=True))
    return xs, ys, indices, y + 1


def _expand_cells(
    counts: np.ndarray, ends: np.ndarray, rows: np.ndarray, states: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The x, y and state of the cells in some runs, given the x just past each."""
    x = (ends - np.cumsum(counts)).astype(np.int32).repeat(counts)
    x += np.arange(len(x), dtype=np.int32)
    return x, rows.astype(np.int32).repeat(counts), states.astype(np.uint8).repeat(counts)


def _split_chunks(body: bytes) -> Iterator[np.ndarray]:
    """Pieces of the body that hold whole runs."""
    start = 0
    while start < len(body):
        last = _RUN_END.search(body, start + _CHUNK)
        end = last.end() if last else len(body)
        if end - start > 2 * _CHUNK:
            raise CadslError("this is no RLE: it runs on for a million characters without a cell")
        yield np.frombuffer(body, np.uint8, end - start, start)
        start = end


def _parse_runs(chars: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The count and the state, or `_ROW_END`, of each run."""
    is_digit = (chars >= ord("0")) & (chars <= ord("9"))
    is_letter = (chars >= ord("A")) & (chars <= ord("X"))
    is_prefix = (chars >= ord("p")) & np.append(is_letter[1:], False)
    ends = np.flatnonzero(~is_digit & ~is_prefix)
    prefixed = is_prefix[ends - 1]
    states = _MEANINGS[chars[ends]]
    states[prefixed] += 24 * (chars[ends[prefixed] - 1].astype(np.int16) - ord("o"))
    if states.max() >= len(_SYMBOLS):
        raise CadslError(f"the last state in RLE is `{_SYMBOLS[-1]}`, and this has a later one")
    units = ends - prefixed - 1
    lengths = units - np.append(-1, ends[:-1])
    counts = np.zeros(len(ends), np.int64)
    if lengths.max() > len(str(limits.GRID_SIDE.most)):
        longest = lengths.argmax()
        digits = chars[units[longest] + 1 - lengths[longest] : units[longest] + 1]
        limits.GRID_SIDE.check(parse_integer(digits.tobytes().decode()))
        raise CadslError("a run's count starts with zeros")
    for place in range(lengths.max()):
        having = np.flatnonzero(lengths > place)
        counts[having] += (chars[units[having] - place] - np.int64(ord("0"))) * 10**place
    return np.maximum(counts, 1), states


def format_rle(pattern: Pattern, rule: str | None, is_swapped: bool = False) -> str:
    """A whole RLE file. A pattern with a corner keeps its place on the rule's grid.

    `is_swapped` swaps the live and dead cells of its box, and says so for `parse_rle` to undo.
    """
    lines = []
    if pattern.corner is not None:
        x, y, _ = np.subtract(pattern.corner, find_golly_origin(rule))
        lines.append(f"#CXRLE Pos={x},{y}")
    if is_swapped:
        pattern = _swap_cells(pattern)
        lines.append(_SWAPPED)
    width, height, _ = pattern.size
    lines.append(f"x = {width}, y = {height}" + (f", rule = {rule}" if rule else ""))
    return "\n".join([*lines, format_rle_body(pattern), ""])


def format_rle_body(pattern: Pattern) -> str:
    """The runs of a flat pattern and the closing `!`, in lines of at most 70 characters."""
    if pattern.size[2] > 1:
        raise CadslError("RLE holds flat patterns, and this one is 3-D; write .npy or .npz")
    counts, states = _encode_runs(pattern)
    symbols = np.array([*(_SYMBOLS if states.max(initial=0) > 1 else "bo"), "$"], "S2")
    pieces = (
        _spell_runs(counts[at : at + _CHUNK], symbols[states[at : at + _CHUNK]])
        for at in range(0, len(counts), _CHUNK)
    )
    runs = b"".join(pieces).decode() + "!"
    return "\n".join(re.findall(rf".{{0,{_LINE_WIDTH - 1}}}[^0-9p-y]", runs))


def _encode_runs(pattern: Pattern) -> tuple[np.ndarray, np.ndarray]:
    """The counts and states that `_parse_runs` would read."""
    x, y, _ = pattern.places.array.T
    order = np.argsort(y * (pattern.size[0] + 1) + x, kind="stable")
    x, y, states = x[order], y[order], pattern.indices.array[order]
    breaks = np.diff(y, prepend=0)
    gaps = np.where(breaks, x, np.diff(x, prepend=-1) - 1)
    firsts = np.flatnonzero(breaks | gaps | np.diff(states, prepend=0))
    counts = np.column_stack([breaks[firsts], gaps[firsts], np.diff(firsts, append=len(x))])
    kinds = np.tile(np.array([_ROW_END, 0, 0], np.int16), (len(firsts), 1))
    kinds[:, 2] = states[firsts]
    return counts[counts > 0], kinds[counts > 0]


def _spell_runs(counts: np.ndarray, symbols: np.ndarray) -> bytes:
    """Runs as text, by way of a matrix with a row for each and zeros as padding."""
    powers = 10 ** np.arange(len(str(counts.max())))[::-1]
    digits = [np.where(counts >= max(2, p), counts // p % 10 + ord("0"), 0) for p in powers]
    matrix = np.column_stack([np.array(digits, np.uint8).T, symbols.view(np.uint8).reshape(-1, 2)])
    return matrix[matrix != 0].tobytes()
