"""Sequential updates: every cell once, in place, in reading order."""

import numpy as np

from cadsl.discovery.data.scheme import FrameReader, UpdateScheme
from cadsl.model.expr import Cell
from cadsl.model.neighborhood import CENTRE


class Sequential(UpdateScheme):
    """A neighbor that comes earlier in the sweep is read from the new frame."""

    name = "sequential"
    is_in_place = True

    def read(self, frames: FrameReader, cell: Cell) -> np.ndarray:
        is_new = frames.locate(cell.offset) < frames.locate(CENTRE)
        return np.where(is_new, frames.shift(cell.offset, 1), frames.shift(cell.offset))
