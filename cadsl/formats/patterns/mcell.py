"""Mirek Wojtowicz's MCell files, as far as Golly reads them."""

import re
from dataclasses import replace

import numpy as np

from cadsl.formats.patterns.pattern_file import PatternFile, make_flat_pattern
from cadsl.formats.patterns.rle import decode_runs
from cadsl.formats.rules.strings.reader import GOLLY_DEFAULT
from cadsl.formats.rules.topology import split_suffix
from cadsl.formats.text import blame_file, locate_line, parse_integer, quote
from cadsl.model import limits
from cadsl.model.errors import CadslError, Location
from cadsl.model.neighborhood import make_offset

_LINE = re.compile(r"^[ \t]*+#(L|GAME|RULE|GOLLY|BOARD|WRAP)[ \t]++([^\n]*)", re.MULTILINE)
_STRANGER = re.compile(r"[^0-9.$A-Xa-j \t]|[a-j](?![A-X]|\s*$)")
_TO_RLE = bytes.maketrans(b"abcdefghij", b"pqrstuvwxy")
_GAMES = ("life", "generations", "larger than life")
"""The games whose rules Golly's notations share. Others have strings that look alike."""

_HISTORY_TABLE = "1,0,1,0,0,0,1,0,0,0,0,0,0,2,2,1,1,2,2,2,2,2,0,2,2,2,1,2,2,2,2,2"
"""How the "Rules table" game writes LifeHistory. Brice Due's marked states follow a comma."""

_MARKED_STATES = {3: 5, 5: 3, 8: 4}


def parse_mcell(text: str, name: str) -> PatternFile:
    """The pattern in an MCell text. A `#BOARD` becomes a topology, with the cells in its middle."""
    with blame_file(name):
        limits.TEXT_LINES.check(text.count("\n"))
        lines: dict[str, list[re.Match[str]]] = {}
        for line in _LINE.finditer(text):
            lines.setdefault(line[1], []).append(line)
        values = {key: "".join(line[2].strip() for line in found) for key, found in lines.items()}
        x, y, states = _read_cells(lines.get("L", []), text, name)
        rule = _name_rule(values)
        if "GOLLY" not in values and values.get("RULE", "").startswith(_HISTORY_TABLE + ","):
            states = np.array([_MARKED_STATES.get(s, s) for s in range(256)], np.uint8)[states]
        stated = lines.get("GOLLY") or lines.get("RULE")
        location = locate_line(name, text, stated[0].start(2)) if stated else Location(name)
        file = PatternFile(make_flat_pattern(x, y, states), rule, location)
        if "BOARD" not in values:
            return file
        return _put_on_board(file, values["BOARD"], values.get("WRAP", "0") != "0")


def _read_cells(
    lines: list[re.Match[str]], text: str, name: str
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    for line in lines:
        if stranger := _STRANGER.search(line[2]):
            raise CadslError(
                f"{quote(stranger[0])} has no meaning in MCell's cells, which have counts, `.`, "
                "`$` and `A` to `jO`",
                locate_line(name, text, line.start(2) + stranger.start()),
            )
    body = "".join(line[2] for line in lines).encode().translate(_TO_RLE, b" \t")
    if not body:
        raise CadslError("this has no `#L` line of cells")
    if not re.fullmatch(rb"[.$A-X]", body[-1:]):
        raise CadslError("the cells end in the middle of a run; is the file truncated?")
    return decode_runs(body)[:3]


def _name_rule(values: dict[str, str]) -> str:
    """The rule in Golly's words or, failing that, the game's name, by which it will be refused."""
    game, rule = values.get("GAME", "Life"), values.get("RULE", "")
    if values.get("GOLLY"):
        return values["GOLLY"].split()[0]
    if rule.startswith(_HISTORY_TABLE):
        return "LifeHistory"
    return (rule or GOLLY_DEFAULT) if game.lower() in _GAMES else f"MCell {game}"


def _put_on_board(file: PatternFile, board: str, wraps: bool) -> PatternFile:
    found = re.fullmatch(r"([0-9]+)\s*[xX]\s*([0-9]+)", board)
    if not found:
        raise CadslError(f"a board is written `#BOARD 100x80`, not {quote(board)}")
    sides = [parse_integer(side) for side in found.groups()]
    limits.GRID_SIDE.check(max(sides))
    filled = file.pattern.crop().size
    corner = (max(0, (s + 1 - size) // 2) - s // 2 for s, size in zip(sides, filled, strict=False))
    rule = f"{split_suffix(file.rule or '')[0]}:{'T' if wraps else 'P'}{sides[0]},{sides[1]}"
    return replace(file, rule=rule, position=make_offset(*corner))
