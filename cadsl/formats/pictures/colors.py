"""Which state each colour of a picture stands for."""

from collections.abc import Sequence

import numpy as np

from cadsl.formats.pictures.pixels import Pixels
from cadsl.model import limits

_MOST_MERGED_STATES = 8
_FEWEST_SHADES = 4
"""Shades for each state, on average, before they are put down to noise or antialiasing."""

_SEPARATION = 6
"""Standard deviations between groups of shades. The two halves of a gradient have 3.5."""

_CREDIT_FOR_EVEN_NOISE = 1.35
"""Noise spreads all groups alike, which a plain background under a gradient of states does not."""

_SHADES_WEIGHED = 1 << 14
_NEARLY_WHITE = 180
_NEAR = 48
_LIGHTNESS = np.array([299, 587, 114])


def merge_shades(pixels: Pixels) -> Pixels:
    """The pixels with noise taken out, if their many colours fall into a few distinct groups."""
    most = min(_MOST_MERGED_STATES, len(pixels.palette) // _FEWEST_SHADES)
    if most < 2:
        return pixels
    flat = pixels.indices.ravel()
    chosen = flat[np.random.default_rng(0).integers(len(flat), size=_SHADES_WEIGHED)]
    shades, weights = np.unique(chosen, return_counts=True)
    colors = pixels.palette[shades].astype(float)
    centres = colors[[weights.argmax()]]
    best, best_separation = None, float(_SEPARATION)
    for _ in range(1, min(most, len(shades))):
        remoteness = _compute_squared_distances(colors, centres).min(axis=1)
        newcomer = colors[np.argmax(remoteness * np.sqrt(weights))]
        centres = _run_kmeans(colors, weights, np.vstack([centres, newcomer]))
        separation = _measure_separation(colors, weights, centres)
        if separation > best_separation:
            best, best_separation = centres, 1.5 * separation
    if best is None:
        return pixels
    palette = np.rint(best).astype(np.uint8)
    return Pixels.of_indices(pixels.indices, palette[_find_nearest(pixels.palette, best)])


def remove_tint(cells: Pixels) -> Pixels:
    """The cells, with any shade that only the outermost have made the inner colour that is near."""
    inner = cells.palette[np.unique(cells.indices[:, 1:-1, 1:-1])]
    if not 0 < len(inner) <= limits.STATES.most:
        return cells
    nearest = inner[_find_nearest(cells.palette, inner)]
    is_near = np.abs(cells.palette - nearest.astype(int)).max(axis=1, keepdims=True) <= _NEAR
    return Pixels.of_indices(cells.indices, np.where(is_near, nearest, cells.palette))


def _compute_squared_distances(colors: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return np.column_stack([((colors - centre) ** 2).sum(axis=1) for centre in centres])


def _find_nearest(colors: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return _compute_squared_distances(colors, centres.astype(float)).argmin(axis=1)


def _run_kmeans(colors: np.ndarray, weights: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """The centres after some rounds of k-means."""
    for _ in range(6):
        shares = (_find_nearest(colors, centres) == np.arange(len(centres))[:, None]) * weights
        shares = shares[shares.any(axis=1)]
        centres = shares @ colors / shares.sum(axis=1, keepdims=True)
    return centres


def _measure_separation(colors: np.ndarray, weights: np.ndarray, centres: np.ndarray) -> float:
    """The least distance between two groups, in their spread along the line that joins them."""
    if len(centres) < 2:
        return 0
    groups = _find_nearest(colors, centres)
    separations = []
    for own, centre in enumerate(centres):
        towards = np.delete(centres, own, axis=0) - centre
        shifts = (colors[groups == own] - centre) @ towards.T / (towards**2).sum(axis=1)
        spreads = weights[groups == own] @ shifts**2 / max(1, weights[groups == own].sum())
        separations.append(1 / np.sqrt(spreads.max(initial=0) + 1e-6))
    is_even = max(separations) < 2 * min(separations)
    return float(min(separations)) * (_CREDIT_FOR_EVEN_NOISE if is_even else 1)


def assign_states_by_lightness(palette: np.ndarray, commonest: int) -> np.ndarray:
    """A state for each colour: from white down if the picture is on white, or else from dark up.

    A picture in black and white, or in greys, is always on white.
    """
    lightness = palette @ _LIGHTNESS
    is_pale = palette.min(axis=1) >= _NEARLY_WHITE
    is_grey = (np.ptp(palette, axis=1) <= 16).all()
    if len(palette) == 1:
        return np.array([int(not palette.any())])
    is_on_white = is_pale[commonest] or (is_pale.any() and (is_grey or len(palette) == 2))
    return np.argsort(np.argsort(-lightness if is_on_white else lightness, kind="stable"))


def assign_states_by_color(palette: np.ndarray, colors: Sequence[str | None]) -> np.ndarray | None:
    """The state whose `#rrggbb` each colour is near, or None if that does not account for them.

    Colours that are near none take the states that have no colour, the lightest first.
    """
    states = [state for state, color in enumerate(colors) if color]
    uncolored = [state for state, color in enumerate(colors) if not color]
    if not states:
        return None
    known = np.array([list(bytes.fromhex(color[1:])) for color in colors if color])
    nearest = _find_nearest(palette, known)
    others = np.flatnonzero(np.abs(palette - known[nearest]).max(axis=1) > _NEAR)
    if len(others) > min(len(uncolored), len(palette) - 1):
        return None
    found = np.array(states)[nearest]
    found[others[np.argsort(-palette[others].astype(int) @ _LIGHTNESS)]] = uncolored[: len(others)]
    return found


def format_color(color: np.ndarray) -> str:
    """`#rrggbb`."""
    return f"#{color.tobytes().hex()}"
