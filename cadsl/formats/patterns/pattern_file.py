"""What reading a pattern file gives."""

from dataclasses import dataclass, replace

import numpy as np

from cadsl.formats.rules.golly.rule_file import RuleText
from cadsl.formats.rules.topology import find_golly_origin
from cadsl.model import limits
from cadsl.model.cells.pattern import Pattern
from cadsl.model.errors import CadslError, Location
from cadsl.model.neighborhood import CENTRE, Offset, add_offsets, make_offset


@dataclass(frozen=True)
class PatternFile:
    """A pattern with no corner, fit for any grid, and what its file says of its own world.

    `location` is the line that gives `rule`, or else just the file. `position` is where the file
    puts the pattern's box, in Golly's coordinates. `generation` is the step that it says it shows,
    and `embedded` is a `@RULE` of its own.
    """

    pattern: Pattern
    rule: str | None
    location: Location
    position: Offset | None = None
    generation: int = 0
    embedded: RuleText | None = None

    def place_on_grid(self, is_triangular: bool = False) -> Pattern:
        """The pattern with its corner where Golly has it on the grid of the file's own rule.

        One with no position is left to be centred, unless that could turn its triangles over.
        """
        origin = find_golly_origin(self.rule)
        position = self.position or (CENTRE if is_triangular and origin == CENTRE else None)
        corner = position and add_offsets(position, origin)
        return replace(self.pattern, corner=corner)

    def check_states(self, count: int) -> None:
        """Refuse a pattern that has a cell in none of a rule's `count` states."""
        if self.pattern.highest_index >= count:
            indices = self.pattern.indices.array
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
