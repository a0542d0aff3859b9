"""Core expressions on a list of neighborhoods, rather than at every cell of a grid."""

from collections.abc import Mapping, Sequence

import numpy as np

from cadsl.model import limits
from cadsl.model.core.evaluate import evaluate
from cadsl.model.expr import Cell, Expr, Plane, Total
from cadsl.model.neighborhood import Neighborhood

PLANES: tuple[Plane, ...] = ("previous", "state")

_SIDE = 2 * limits.RADIUS.most + 1
_CODE_SPACE = (len(PLANES), _SIDE, _SIDE, _SIDE)


def encode_cells(plane: Plane, neighborhood: Neighborhood) -> tuple[np.ndarray, np.ndarray]:
    """The code and the weight of each cell of a neighborhood, which may have a million."""
    first, last, dy, dz, weight = np.array(neighborhood.spans, np.int64).reshape(-1, 5).T
    starts = np.ravel_multi_index(
        (PLANES.index(plane), *np.add([dz, dy, first], _SIDE // 2)), _CODE_SPACE
    )
    lengths = last - first + 1
    codes = np.repeat(starts - (lengths.cumsum() - lengths), lengths) + np.arange(lengths.sum())
    return codes, np.repeat(weight, lengths)


def decode_cells(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each code, its plane's place in `PLANES` and its offset (x, y, z)."""
    planes, z, y, x = np.unravel_index(codes, _CODE_SPACE)
    return np.asarray(planes), np.column_stack([x, y, z]) - _SIDE // 2


def evaluate_listed(
    roots: Sequence[Expr], codes: np.ndarray, indices: np.ndarray
) -> list[np.ndarray]:
    """The values on each row of `indices[neighborhood, cell]`, whose cells have ascending `codes`.

    Cells that are not listed hold index 0.
    """

    def read(total: Total) -> np.ndarray:
        wanted, weights = encode_cells(total.plane, total.neighborhood)
        columns = codes.searchsorted(wanted).clip(max=len(codes) - 1)
        listed, scores = codes[columns] == wanted, np.array(total.scores)
        return (
            scores[indices[:, columns[listed]]] @ weights[listed]
            + scores[0] * weights[~listed].sum()
        )

    return [np.broadcast_to(value, len(indices)) for value in evaluate(roots, read)]


def evaluate_on_cells(
    roots: Sequence[Expr], columns: Mapping[Cell, np.ndarray]
) -> list[np.ndarray]:
    """As `evaluate_listed`, given each cell's index in every neighborhood."""
    places = np.array(
        [(PLANES.index(c.plane), *np.add(c.offset[::-1], _SIDE // 2)) for c in columns]
    )
    codes = np.asarray(np.ravel_multi_index(tuple(places.T), _CODE_SPACE))
    order = codes.argsort()
    return evaluate_listed(roots, codes[order], np.array(list(columns.values()))[order].T)
