"""Checkerboard updates: the two colours of cells take turns, as in Ising models."""

from functools import reduce

import numpy as np

from cadsl.discovery.data.scheme import Coordinates, UpdateScheme
from cadsl.discovery.tables.cases import Window
from cadsl.model.expr import SELF


class Checkerboard(UpdateScheme):
    """Only the cells where x + y + z + t is even are updated."""

    name = "checkerboard"
    period = 2
    allows_chance = True

    def find_footprint(self, window: Window, dims: int) -> Window:
        return tuple(dict.fromkeys((*window, SELF)))

    def mark_updated(self, coordinates: Coordinates) -> np.ndarray:
        return ~reduce(np.not_equal, [axis % 2 == 1 for axis in coordinates])
