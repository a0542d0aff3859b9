"""The `@TABLE` section of a Golly `.rule` file."""

import re
from collections.abc import Iterator
from itertools import product
from math import prod

from cadsl.formats.rules.golly.row_diagram import Row, build_diagram_of_rows
from cadsl.formats.rules.imported import check_state_count
from cadsl.formats.text import parse_integer, quote
from cadsl.model import limits
from cadsl.model.diagram import Diagram
from cadsl.model.errors import CadslError, LimitError, suggest_spelling
from cadsl.model.neighborhood import CENTRE, Offset, make_offset

NW, N, NE, W, E, SW, S, SE = (
    make_offset(dx, dy) for dy, dx in product((-1, 0, 1), repeat=2) if dx or dy
)
TREE_ORDERS = {4: (N, W, E, S, CENTRE), 8: (NW, NE, SW, SE, N, W, E, S, CENTRE)}
"""The order in which a `@TREE` with so many neighbors reads the cells."""

_RINGS = {
    "Moore": (N, NE, E, SE, S, SW, W, NW),
    "vonNeumann": (N, E, S, W),
    "hexagonal": (N, E, SE, S, W, NW),
    "oneDimensional": (W, E),
}
_SQUARE = {"rotate4": (4, False), "rotate4reflect": (4, True), "reflect_horizontal": (1, True)}
_SYMMETRIES = {
    "Moore": {**_SQUARE, "rotate8": (8, False), "rotate8reflect": (8, True)},
    "vonNeumann": _SQUARE,
    "hexagonal": {**{f"rotate{n}": (n, False) for n in (2, 3, 6)}, "rotate6reflect": (6, True)},
    "oneDimensional": {"reflect": (2, False)},
}
"""For each symmetry, the number of equal turns of the ring and whether it is also mirrored."""

_SETTINGS = ("n_states", "neighborhood", "symmetries")
_VARIABLE = re.compile(r"var\s+([^\s={]++)[\s=]*+(?:\{([^{}]*)\}|([^{}]+))", re.IGNORECASE)
_SEPARATOR = re.compile(r"[,\s]+")


class TableReader:
    """Takes the lines of a table one by one, spelling out bound variables and rotations."""

    def __init__(self) -> None:
        self.k = 0
        self.neighborhood = ""
        self.symmetries = ""
        self.variables: dict[str, tuple[int, ...]] = {}
        self.rows: dict[tuple[int, ...], int] = {}
        """Sets of states as bits, the centre first and then the ring, and the outcome."""
        self.spelled_out = 0

    def read(self, line: str) -> None:
        """Take one line that is not blank and has no comment."""
        if ":" in line:
            self._read_setting(*(part.strip() for part in line.split(":", 1)))
            return
        self._check_settings()
        if re.match(r"(?i)var\s", line):
            self._read_variable(line)
        else:
            self._read_transition(line)

    def finish(self) -> tuple[tuple[Offset, ...], Diagram]:
        """The cells in the order that the table's diagram reads them, and that diagram."""
        self._check_settings()
        columns = (CENTRE, *_RINGS[self.neighborhood])
        try:
            return self._build_diagram(tuple(place for place in TREE_ORDERS[8] if place in columns))
        except LimitError:
            # A tree's order suits export, but this one parts the rows of each centre at once.
            return self._build_diagram(columns)

    def _build_diagram(self, places: tuple[Offset, ...]) -> tuple[tuple[Offset, ...], Diagram]:
        order = [(CENTRE, *_RINGS[self.neighborhood]).index(place) for place in places]
        rows = [Row(tuple(sets[i] for i in order), new) for sets, new in self.rows.items()]
        centre, any_order = places.index(CENTRE), self.symmetries == "permute"
        return places, build_diagram_of_rows(rows, len(places), centre, self.k, any_order)

    def _check_settings(self) -> None:
        for key, value in zip(_SETTINGS, (self.k, self.neighborhood, self.symmetries), strict=True):
            if not value:
                raise CadslError(f"the table needs `{key}:` before its variables and transitions")

    def _read_setting(self, key: str, value: str) -> None:
        key = _pick_word(key, list(_SETTINGS), "setting")
        if key == "symmetries":
            if not self.neighborhood:
                raise CadslError("`neighborhood:` comes before `symmetries:`")
            known = ["none", *_SYMMETRIES[self.neighborhood], "permute"]
            value = _pick_word(value, known, f"{self.neighborhood} symmetry")
            if self.rows and value != self.symmetries:
                raise CadslError("a table has one symmetry; Golly would give all rows the last")
            self.symmetries = value
        elif self.variables or self.rows:
            raise CadslError(f"`{key}:` comes before the variables and transitions")
        elif key == "n_states":
            self.k = check_state_count(parse_integer(value))
        else:
            self.neighborhood, self.symmetries = _pick_word(value, list(_RINGS), "neighborhood"), ""

    def _read_variable(self, line: str) -> None:
        found = _VARIABLE.fullmatch(line)
        words = _split_words(found[2] or found[3] or "") if found else []
        if not found or not words:
            raise CadslError("a variable is written `var a = {0, 1}` or `var b = a`")
        members = [state for word in words for state in self._read_states(word)]
        self.variables[found[1]] = tuple(dict.fromkeys(members))

    def _read_states(self, word: str) -> tuple[int, ...]:
        if word in self.variables:
            return self.variables[word]
        if not word.isdigit():
            hint = suggest_spelling(word[:40], self.variables)
            raise CadslError(f"{quote(word)} is no state and no variable declared above{hint}")
        if parse_integer(word) >= self.k:
            raise CadslError(f"{quote(word)} is no state; the states are 0 to {self.k - 1}")
        return (int(word),)

    def _read_transition(self, line: str) -> None:
        words = _split_words(line)
        if len(words) == 1:
            words = list(line)
        width = len(_RINGS[self.neighborhood]) + 2
        if len(words) != width:
            raise CadslError(
                f"a {self.neighborhood} transition has {width} entries, and this has {len(words)}"
            )
        options = {word: self._read_states(word) for word in words}
        *inputs, output = words
        if len(options[output]) > 1 and output not in inputs:
            raise CadslError(f"the outcome {quote(output)} must also be one of the inputs")
        # Where symmetric rows overlap, the order of bindings decides. This order is Golly's.
        bound = sorted((w for w in options if words.count(w) > 1 or w == output), reverse=True)
        turns = list(self._list_turns())
        self.spelled_out += prod(len(options[word]) for word in bound) * len(turns)
        limits.TABLE_ROWS.check(self.spelled_out)
        sets = {word: sum(1 << state for state in states) for word, states in options.items()}
        for binding in product(*(options[word] for word in bound)):
            sets |= {word: 1 << state for word, state in zip(bound, binding, strict=True)}
            row = [sets[word] for word in inputs]
            for turn in turns:
                self.rows.setdefault(tuple(row[i] for i in turn), binding[bound.index(output)])

    def _list_turns(self) -> Iterator[list[int]]:
        """The orders of a row's inputs that the symmetry allows. `permute` is left for later."""
        size = len(_RINGS[self.neighborhood])
        turns, mirrored = _SYMMETRIES[self.neighborhood].get(self.symmetries, (1, False))
        for start, way in product(range(0, size, size // turns), (1, -1) if mirrored else (1,)):
            yield [0, *(1 + (start + way * i) % size for i in range(size))]


def _split_words(text: str) -> list[str]:
    return [word for word in _SEPARATOR.split(text) if word]


def _pick_word(word: str, known: list[str], what: str) -> str:
    for option in known:
        if option.lower() == word.lower():
            return option
    raise CadslError(f"{quote(word)} is no {what} of Golly's tables: {', '.join(known)}")
