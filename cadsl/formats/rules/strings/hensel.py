"""Alan Hensel's letters for the ways in which 8 neighbors can be arranged."""

import re
from functools import cache

import numpy as np

from cadsl.model.errors import CadslError

LETTERS = "aceijknqrtwyz"

# One arrangement for each letter, clockwise from the north. With 5 to 7 live neighbors, a letter
# stands for the complement of its arrangement with 3 to 1.
_EXAMPLES = {
    0: {"": "........"},
    1: {"c": ".#......", "e": "#......."},
    2: {
        "a": "##......", "c": ".#.#....", "e": "#.#.....", "i": "#...#...", "k": "#..#....",
        "n": ".#...#..",
    },
    3: {
        "a": "###.....", "c": ".#.#.#..", "e": "#.#.#...", "i": ".###....", "j": "##....#.",
        "k": "#.#..#..", "n": "##.#....", "q": "##...#..", "r": "##..#...", "y": "#..#.#..",
    },
    4: {
        "a": "####....", "c": ".#.#.#.#", "e": "#.#.#.#.", "i": "##.##...", "j": "##..#.#.",
        "k": "##.#..#.", "n": ".###.#..", "q": "###..#..", "r": "###.#...", "t": "#..###..",
        "w": ".##.##..", "y": "##.#.#..", "z": "##..##..",
    },
}  # fmt: skip
_RING = (1, 2, 5, 8, 7, 6, 3, 0)
"""Where each neighbor, clockwise from the north, comes in the reading order of a 3×3 box."""

Arrangements = frozenset[tuple[int, str]]
"""Pairs of a count and a letter. The counts 0 and 8 have the empty letter."""


def list_letters(count: int) -> list[str]:
    """The letters that can follow a count."""
    return list(_EXAMPLES[min(count, 8 - count)])


def read_arrangements(text: str) -> Arrangements:
    """What a list such as `2-a34iw` stands for."""
    chosen = set()
    for digit, minus, letters in re.findall(r"([0-8])(-?)([a-z]*)", text):
        count, valid = int(digit), list_letters(int(digit))
        for letter in letters:
            if letter not in valid:
                options = f"the letters {''.join(valid)}" if any(valid) else "no letter"
                raise CadslError(f"there is no `{count}{letter}`: {count} takes {options}")
        wanted = set(valid) - set(letters) if minus or not letters else set(letters)
        chosen |= {(count, letter) for letter in wanted}
    return frozenset(chosen)


def format_arrangements(chosen: Arrangements) -> str:
    """The shortest list for some arrangements, as Golly spells it."""
    parts = []
    for count in sorted({count for count, _ in chosen}):
        present = "".join(c for c in list_letters(count) if (count, c) in chosen)
        absent = "".join(c for c in list_letters(count) if (count, c) not in chosen)
        parts.append(f"{count}{min(present, '-' + absent, key=len) if absent else ''}")
    return "".join(parts)


def build_table(births: Arrangements, survivals: Arrangements) -> np.ndarray:
    """Whether a cell lives, with an axis for each cell of the 3×3 box."""
    lives = [name in (births, survivals)[centre] for centre, name in _list_cases()]
    return np.array(lives).reshape((2,) * 9)


def find_arrangements(lives: np.ndarray) -> tuple[Arrangements, Arrangements]:
    """The births and survivals that occur in such a table."""
    live = [case for case, alive in zip(_list_cases(), lives.ravel(), strict=True) if alive]
    births, survivals = (frozenset(name for c, name in live if c == centre) for centre in (0, 1))
    return births, survivals


@cache
def _list_cases() -> list[tuple[int, tuple[int, str]]]:
    """The centre and the arrangement of each 3×3 box, in the order of a table's entries."""
    names = {}
    for count, examples in _EXAMPLES.items():
        for letter, example in examples.items():
            ring = [int(cell == "#") for cell in example]
            for turn in range(0, 8, 2):
                for way in (1, -1):
                    image = tuple(ring[(turn + way * i) % 8] for i in range(8))
                    names[image] = count, letter
                    if count < 4:
                        names[tuple(1 - cell for cell in image)] = 8 - count, letter
    return [(box[4], names[tuple(box[i] for i in _RING)]) for box in np.ndindex((2,) * 9)]
