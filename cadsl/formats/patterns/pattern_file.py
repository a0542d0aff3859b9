"""What reading a pattern file gives."""

from dataclasses import dataclass, replace

import numpy as np

from cadsl.formats.rules.topology import find_golly_origin
from cadsl.model import limits
from cadsl.model.errors import CadslError, Location
from cadsl.model.neighborhood import Offset, add_offsets, make_offset
from cadsl.model.pattern import Pattern


@dataclass(frozen=True)
class PatternFile:
    """A pattern with no corner, fit for any grid, and what its file says of its own world.

    `location` is the line that gives `rule`, or else just the file. `position` is where the file
    puts the pattern's box, in Golly's coordinates.
    """

    pattern: Pattern
    rule: str | None
    location: Location
    position: Offset | None = None

    def placed(self) -> Pattern:
        """The pattern with its corner where Golly has it on the grid of the file's own rule."""
        corner = self.position and add_offsets(self.position, find_golly_origin(self.rule))
        return replace(self.pattern, corner=corner)

    def check_states(self, count: int) -> None:
        """Refuse a pattern that has a cell in none of a rule's `count` states."""
        indices = self.pattern.indices.array
        if len(indices) and indices.max() >= count:
            cell = int(np.argmax(indices >= count))
            x, y, _ = self.pattern.places.array[cell]
            raise CadslError(
                f"the cell in row {y + 1}, column {x + 1} is in state {indices[cell]}, "
                f"but the rule's states are 0 to {count - 1}",
                Location(self.location.file),
            )


def make_flat_pattern(
    x: np.ndarray, y: np.ndarray, indices: np.ndarray, least: tuple[int, int] = (0, 0)
) -> Pattern:
    """Live cells at coordinates from 0 up, in a box that holds them and is at least `least`."""
    width, height = (int(axis.max(initial=-1)) + 1 for axis in (x, y))
    size = make_offset(max(width, least[0]), max(height, least[1]), 1)
    limits.GRID_SIDE.check(max(size))
    return Pattern.of_cells(np.column_stack([x, y, np.zeros_like(x)]), indices, size)
