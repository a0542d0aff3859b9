"""The patches into which a 2-D grid is divided, so that its quiet regions can sleep."""

from typing import NamedTuple

import numpy as np

from cadsl.engine.native.design import Design
from cadsl.model.neighborhood import Offset

_BYTE_BAND, _PACKED_BAND = 8, 16
"""The rows in a patch. Fewer follow activity more closely, but each patch starts its sums anew."""

_PLAIN_PLANES = {"state", "phase", "allocation"}


class Patches(NamedTuple):
    """So many `columns` of `width` cells, and so many `bands` of `height` rows."""

    width: int
    height: int
    columns: int
    bands: int

    @property
    def total(self) -> int:
        """The number of patches."""
        return self.columns * self.bands


def divide_into_patches(design: Design, size: Offset) -> Patches | None:
    """The patches of a grid, if a step is one pass of a kernel that reads only what is near."""
    if design.dims != 2 or len(design.stages) > 1 or not design.planes <= _PLAIN_PLANES:
        return None
    width = design.target.vector * design.per_byte
    height = max(_PACKED_BAND if design.per_byte == 8 else _BYTE_BAND, design.reach[2])
    if size[2] < height or design.reach[0] > width:
        return None
    return Patches(width, height, -(-size[0] // width), size[2] // height)


def link_columns(design: Design, patches: Patches, length: int) -> np.ndarray:
    """The table of `activity.step_active`, as `[column, link, byte]`, for rows of some length.

    Rows are taken to be rings: under any other edge, a cell is seen by no more columns than that.
    """
    reach, linked = np.arange(-design.reach[0], design.reach[0] + 1), []
    for column in range(patches.columns):
        cells = column * patches.width + np.arange(patches.width)
        viewers = (cells[:, None] + reach) % length // patches.width
        others = dict.fromkeys([column, *np.unique(viewers[cells < length]).tolist()])
        linked.append([(o, (viewers == o).any(axis=1) & (cells < length)) for o in others])
    entry = np.dtype([("column", np.int64), ("mask", np.uint8, design.target.vector)])
    table = np.zeros((patches.columns, max(map(len, linked))), entry)
    for column, links in enumerate(linked):
        for link, (other, seen) in enumerate(links):
            table[column, link] = other, design.encode_mask(seen)
    return table.view(np.uint8).reshape(*table.shape, -1)
