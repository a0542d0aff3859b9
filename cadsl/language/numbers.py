"""Arrays of whole numbers as text, for tables, diagrams, maps and cells.

A line break or `/` ends a row, an empty line ends a slice, and each further empty line ends one
axis more. Numbers are parted by spaces or commas; where none are, each digit is a number.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from cadsl.formats.text import quote
from cadsl.model import limits
from cadsl.model.diagram import Diagram
from cadsl.model.errors import CadslError

_NUMBERS = re.compile(r"(?:[ \t\n,/]++|-?[0-9]++(?!-))*+")
_PARTED = re.compile(r"[,-]|[0-9][ \t]++[0-9]")
_MOST_AXES = 32


def read_list(text: str) -> np.ndarray:
    """The numbers in order, however they are laid out."""
    return _scan(text)[0]


def read_array(text: str) -> np.ndarray:
    """The array, with as many axes as the text needs."""
    return _shape(*_scan(text))


def read_diagram(text: str, inputs: int) -> Diagram:
    """The diagram with a paragraph for each input and a row for each node."""
    values, breaks = _scan(text)
    starts = np.flatnonzero(breaks > 1) + 1
    if len(starts) + 1 != inputs:
        raise CadslError(
            f"a diagram has a paragraph for each input; this has {len(starts) + 1} for {inputs}"
        )
    parts = zip(np.split(values, starts), np.split(np.append(breaks, 0), starts), strict=True)
    levels = [np.atleast_2d(_shape(part, gaps[:-1])) for part, gaps in parts]
    if len(levels[0]) != 1:
        raise CadslError("a diagram's first paragraph is one row: the root")
    for number, (level, below) in enumerate(pairwise(levels), start=1):
        if level.min() < 0 or level.max() >= len(below):
            raise CadslError(
                f"paragraph {number} of this diagram leads to a row that the next lacks; "
                f"those rows are 0 to {len(below) - 1}"
            )
    return Diagram(levels)


def _scan(text: str) -> tuple[np.ndarray, np.ndarray]:
    """The numbers, and how many line breaks follow each but the last."""
    valid = _NUMBERS.match(text)
    if valid and valid.end() < len(text):
        stray = re.split(r"[ \n]", text[valid.end() : valid.end() + 50])[0]
        raise CadslError(f"only whole numbers belong in this text, not {quote(stray)}")
    characters = np.frombuffer(text.replace("/", "\n").encode("ascii"), np.uint8)
    digits = characters >= ord("0")
    if not digits.any():
        raise CadslError("this text holds no numbers")
    if _PARTED.search(text):
        values = np.fromstring(re.sub("[,/]", " ", text), np.int64, sep=" ")
        limits.MAGNITUDE.check(max(int(values.max()), -int(values.min())))
        starts = np.flatnonzero(digits & ~np.append(False, digits[:-1]))
    else:
        starts = np.flatnonzero(digits)
        values = characters[starts].astype(np.int64) - ord("0")
    return values, np.diff(np.cumsum(characters == ord("\n"), dtype=np.int32)[starts])


def _shape(values: np.ndarray, breaks: np.ndarray) -> np.ndarray:
    axes = int(breaks.max(initial=0)) + 1
    if axes > _MOST_AXES:
        raise CadslError("there are too many empty lines in this text; each begins another axis")
    shape: list[int] = []
    within = 1
    for axis in range(axes):
        lengths = np.diff(np.flatnonzero(breaks > axis), prepend=-1, append=len(breaks))
        if (odd := np.flatnonzero(lengths != lengths[0])).size:
            part = "slice" if axis else "row"
            raise CadslError(
                f"{part} {odd[0] + 1} has {lengths[odd[0]]} numbers, but {part} 1 has {lengths[0]}"
            )
        shape.insert(0, int(lengths[0]) // within)
        within = int(lengths[0])
    return values.reshape(shape)


def format_arrays(arrays: Sequence[np.ndarray], packed: bool = False) -> str:
    """Arrays with an empty line between them. If `packed`, single digits go without spaces."""
    are_digits = all(array.min() >= 0 and array.max() <= 9 for array in arrays)
    space = "" if packed and are_digits else " "
    comma = "," if not are_digits and all(array.shape[-1] == 1 for array in arrays) else ""

    def text(array: np.ndarray) -> str:
        if array.ndim > 2:
            return ("\n" * (array.ndim - 1)).join(map(text, array))
        return "\n".join(space.join(map(str, row)) + comma for row in np.atleast_2d(array).tolist())

    return "\n\n".join(map(text, arrays))
