"""Arrangements of a few cells as numbers, and their classes under the lattice's symmetries."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from cadsl.model.expr import Expr, Sum, Table, lookup
from cadsl.model.neighborhood import Neighborhood, Offset, Symmetry, list_images

SYMMETRIES: tuple[Symmetry, ...] = ("isotropic", "rotate", "mirror")


def make_arrangement_code(places: Sequence[Offset], states: int) -> Sum:
    """The cells read as the digits of one number, the first being the highest, as Wolfram does."""
    return Sum(Neighborhood.of({p: states**i for i, p in enumerate(reversed(places))}))


def decode_digits(codes: np.ndarray, length: int, states: int) -> np.ndarray:
    """The cells behind arrangement codes, as `[..., cell]`."""
    return codes[..., None] // states ** np.arange(length)[::-1] % states


@lru_cache(maxsize=64)
def make_arrangement_class(
    places: tuple[Offset, ...], symmetry: Symmetry, states: int, dims: int
) -> Expr:
    """The greatest code among the images of the arrangement of cells that a symmetry permutes."""
    cells = decode_digits(np.arange(states ** len(places)), len(places), states)
    powers = states ** np.arange(len(places))[::-1]
    orders = [[places.index(p) for p in image] for image in list_images(places, symmetry, dims)]
    greatest = np.max([cells[:, order] @ powers for order in orders], axis=0)
    return lookup(greatest.tolist(), make_arrangement_code(places, states))


@lru_cache(maxsize=64)
def find_symmetry(condition: Expr, states: int, dims: int) -> tuple[Neighborhood, Symmetry] | None:
    """The cells and the symmetry behind a condition, if it is a class of arrangements."""
    if isinstance(condition, Table) and isinstance(code := condition.inputs[0], Sum):
        places = tuple(code.neighborhood.weights)
        for symmetry in SYMMETRIES:
            closed = all(set(image) == set(places) for image in list_images(places, symmetry, dims))
            if closed and make_arrangement_class(places, symmetry, states, dims) is condition:
                return code.neighborhood, symmetry
    return None
