"""Letters for the ways in which live neighbors can be arranged, up to rotation and reflection.

Alan Hensel's are for the 8 Moore neighbors, and Paul Callahan's for the 6 hexagonal ones.
"""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from cadsl.formats.text import quote
from cadsl.model.errors import CadslError

Arrangements = frozenset[tuple[int, str]]
"""Pairs of a count and a letter. A count with only one arrangement has the empty letter."""


@dataclass(frozen=True, eq=False)
class Lettering:
    """The letters of one neighborhood.

    - `examples`: one arrangement for each count and letter, clockwise from the north. Past half
      of the neighbors, a letter stands for the complement of its arrangement.
    - `ring`: where each neighbor, in that order, comes when they and the centre are read in rows.
    - `turn`: how many places the least rotation moves the ring.
    """

    examples: dict[int, dict[str, str]]
    ring: tuple[int, ...]
    turn: int

    def list_letters(self, count: int) -> list[str]:
        """The letters that can follow a count."""
        return list(self.examples[min(count, len(self.ring) - count)])

    def read(self, text: str) -> Arrangements:
        """What a list such as `2-a34iw` stands for."""
        chosen = set()
        forms: dict[int, str] = {}
        for digit, minus, letters in re.findall(r"([0-8])(-?)([a-z]*)", text):
            count, valid = int(digit), self.list_letters(int(digit))
            form = f"without {letters}" if minus else "with" if letters else "whole"
            if forms.setdefault(count, form) != form:
                raise CadslError(f"{quote(text)} lists {count} twice, in ways that disagree")
            for letter in letters:
                if letter not in valid:
                    options = f"the letters {''.join(valid)}" if any(valid) else "no letter"
                    raise CadslError(f"there is no `{count}{letter}`: {count} takes {options}")
            wanted = set(valid) - set(letters) if minus or not letters else set(letters)
            chosen |= {(count, letter) for letter in wanted}
        return frozenset(chosen)

    def format(self, chosen: Arrangements) -> str:
        """The shortest list for some arrangements, as Golly spells it."""
        parts = []
        for count in sorted({count for count, _ in chosen}):
            present = "".join(c for c in self.list_letters(count) if (count, c) in chosen)
            absent = "".join(c for c in self.list_letters(count) if (count, c) not in chosen)
            parts.append(f"{count}{min(present, '-' + absent, key=len) if absent else ''}")
        return "".join(parts)

    def build_table(self, births: Arrangements, survivals: Arrangements) -> np.ndarray:
        """Whether a cell lives, with an axis for it and each neighbor, in reading order."""
        lives = [name in (births, survivals)[centre] for centre, name in self._cases]
        return np.array(lives).reshape((2,) * (len(self.ring) + 1))

    def find_arrangements(self, lives: np.ndarray) -> tuple[Arrangements, Arrangements]:
        """The births and survivals that occur in such a table."""
        live = [case for case, alive in zip(self._cases, lives.ravel(), strict=True) if alive]
        births, survivals = (frozenset(name for c, name in live if c == own) for own in (0, 1))
        return births, survivals

    @cached_property
    def _cases(self) -> list[tuple[int, tuple[int, str]]]:
        """The centre and the arrangement of each of a table's entries."""
        names, size = {}, len(self.ring)
        for count, examples in self.examples.items():
            for letter, example in examples.items():
                cells = [int(cell == "#") for cell in example]
                for start, way in product(range(0, size, self.turn), (1, -1)):
                    image = tuple(cells[(start + way * i) % size] for i in range(size))
                    names[image] = count, letter
                    if 2 * count < size:
                        names[tuple(1 - cell for cell in image)] = size - count, letter
        entries = np.ndindex((2,) * (size + 1))
        return [(cells[size // 2], names[tuple(cells[i] for i in self.ring)]) for cells in entries]


HENSEL = Lettering(
    {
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
    },
    ring=(1, 2, 5, 8, 7, 6, 3, 0),
    turn=2,
)  # fmt: skip

CALLAHAN = Lettering(
    {
        0: {"": "......"},
        1: {"": "#....."},
        2: {"o": "##....", "m": "#.#...", "p": "#..#.."},
        3: {"o": "###...", "m": "##.#..", "p": "#.#.#."},
    },
    ring=(1, 4, 6, 5, 2, 0),
    turn=1,
)
"""Ortho, meta and para, as for the substituents of a benzene ring."""
