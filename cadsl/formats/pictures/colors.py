"""Which colours a picture's cells have."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

_MOST_GROUPS = 12
"""More groups of noisy shades than this cannot be told from a gradient."""

_SHADES_LINKED = 500
"""The sample for Ward's method, whose time grows with its square."""

_SEPARATION = 4.3
"""Standard deviations between groups of shades. The two halves of a gradient have 3.5."""

_CLOSEST, _WIDEST_SPREAD = 10, 12
"""Levels of 255: the least between groups, and the most that noise spreads one."""

_FLAW_BELOW, _STATE_ABOVE = 0.7, 1.4
"""The clarity below which two groups are one, and above which they are two. Between is doubt."""

_FEWEST_TRUSTED = 6
"""A group of fewer cells may be outliers, and must be the clearer."""

_CHROMA_WEIGHTS = (1, 2, 0.35)
"""Pale colours differ in hue alone, while small cells of a JPEG keep little but their lightness."""

_FARTHEST = 0.45
"""How far a cell's shade may lie towards another colour before its state is in doubt."""

_PALETTE_DRIFT = 8
"""Levels of 255 by which a GIF writer may round one colour differently in two frames."""

_UNEVENNESS = 16
"""Levels of 255 by which a glyph or a dot may differ with its place among the pixels."""

NEAR = 48
"""Levels of 255 within which a shade is taken for a known colour."""

LIGHTNESS = np.array([0.299, 0.587, 0.114])
TO_LUMA_CHROMA = np.array([LIGHTNESS, [-0.084, -0.166, 0.25], [0.25, -0.209, -0.041]]).T
"""JPEG's axes of colour, with half the weight on the two that it keeps worst."""


@dataclass(frozen=True, eq=False)
class Shades:
    """Cells as indices into a palette, and how far their own shades `spread` about it."""

    indices: np.ndarray
    palette: np.ndarray
    spread: float = 0


def pack_colors(rgb: np.ndarray) -> np.ndarray:
    """`0xrrggbb` for each colour along the last axis."""
    red, green, blue = (rgb[..., channel].astype(np.uint32) for channel in range(3))
    return red << 16 | green << 8 | blue


def list_shades(cells: np.ndarray) -> Shades:
    """Every distinct colour of cells `[t, y, x, rgb]`."""
    packed = np.unique(np.concatenate([_list_colors(frame) for frame in cells]))
    is_told_by_blue = len(np.unique(packed & 255)) == len(packed)  # As grays are.
    places = np.empty(1 << 24, np.min_scalar_type(len(packed) - 1))
    places[packed & 255 if is_told_by_blue else packed] = np.arange(len(packed))
    indices = np.stack([places[it[..., 2] if is_told_by_blue else pack_colors(it)] for it in cells])
    return Shades(indices, (packed[:, None] >> np.array([16, 8, 0])).astype(np.uint8))


def _list_colors(frame: np.ndarray) -> np.ndarray:
    """The packed colours of a frame. Pillow counts a few far sooner than NumPy sorts them."""
    counted = Image.fromarray(frame).getcolors()
    return pack_colors(np.array([color for _, color in counted]) if counted else frame).ravel()


def merge_drift(shades: Shades) -> Shades:
    """Join close colours that no frame has both of, as when each frame has its own palette."""
    if not _has_close_colors(shades, _PALETTE_DRIFT):
        return shades
    count = len(shades.palette)
    shown = np.array([np.bincount(frame.ravel(), minlength=count) for frame in shades.indices])
    return _merge_unmet(shades, shown, _PALETTE_DRIFT)


def has_twins(palette: np.ndarray) -> bool:
    """Whether unlike colours each have one that no eye tells from them, as a film's GIF does."""
    twins = palette[(_measure_gaps(palette) <= _PALETTE_DRIFT).sum(axis=1) > 1]
    return bool(len(twins) and np.ptp(twins, axis=0).max() > NEAR)


def merge_unevenness(shades: Shades) -> Shades:
    """Join close colours that come and go but never in one cell, as a glyph's shades do."""
    if not _has_close_colors(shades, _UNEVENNESS):
        return shades
    cells = shades.indices.reshape(len(shades.indices), -1)
    shown = np.stack([(cells == color).any(axis=0) for color in range(len(shades.palette))], 1)
    is_fixed = ~shown[np.ptp(cells, axis=0) > 0].any(axis=0)
    return _merge_unmet(shades, shown | is_fixed, _UNEVENNESS)


def _has_close_colors(shades: Shades, reach: int) -> bool:
    """Whether an animation has two colours within reach. In a still, all colours meet."""
    pairs = (_measure_gaps(shades.palette) <= reach).sum()
    return len(shades.indices) > 1 and bool(pairs > len(shades.palette))


def _merge_unmet(shades: Shades, shown: np.ndarray, reach: int) -> Shades:
    """Give each colour to a commoner one within reach, if no row of `shown` has both."""
    apart = _measure_gaps(shades.palette)
    targets, kept = np.arange(len(apart)), list[int]()
    for color in np.argsort(-shown.sum(axis=0)):
        near = min(kept, key=apart[color].__getitem__, default=color)
        if apart[color, near] <= reach and not (shown[:, color] * shown[:, near]).any():
            targets[color] = near
        else:
            kept.append(color)
    used, targets = np.unique(targets, return_inverse=True)
    indices = targets.astype(shades.indices.dtype)[shades.indices]
    return Shades(indices, shades.palette[used], shades.spread)


def _measure_gaps(palette: np.ndarray) -> np.ndarray:
    return np.asarray(np.abs(palette[:, None].astype(int) - palette).max(axis=2))


def match_tinted(cells: np.ndarray, palette: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nearest colour of the palette to each cell, and whether the next is nearly as near."""
    distances = np.linalg.norm(
        (cells[..., None, :] - palette.astype(float)) @ TO_LUMA_CHROMA, axis=-1
    )
    ranked = np.sort(distances, axis=-1)
    return distances.argmin(axis=-1), ranked[..., 0] > np.minimum(
        0.6 * ranked[..., :2][..., -1], NEAR
    )


def group_shades(cells: np.ndarray, count: int | None) -> Shades | None:
    """The most groups that noisy colours clearly fall into, or `count` groups.

    Without a count, this is None if there are no such groups, or if a cell lies between two.
    """
    shades = list_shades(cells)
    if len(shades.palette) <= (count or 1):
        return shades if count else None
    weights = np.bincount(shades.indices.ravel()) ** 0.75
    found = []
    for chroma in _CHROMA_WEIGHTS if np.ptp(shades.palette, axis=1).any() else (1,):
        points, flaw = shades.palette @ (TO_LUMA_CHROMA * [1, chroma, chroma]), 0.0
        for groups, doubt in _propose_groups(points, weights, count):
            shares = _share_out(groups, weights)
            palette = shares @ shades.palette
            errors = (shades.palette - palette[groups]) @ TO_LUMA_CHROMA
            spread = max(float(np.sqrt(shares @ np.square(errors).sum(axis=1)).max()), flaw / 2)
            if count or _measure_clarity(palette, spread) > _FLAW_BELOW:
                found.append((groups, doubt, palette, spread))
                break
            flaw = _list_steps(palette)[0]
    if not found:
        return None
    groups, doubt, palette, spread = max(found, key=lambda it: (len(it[2]), -it[1]))
    if not count and (doubt > _FARTHEST or spread > _WIDEST_SPREAD):
        return None
    return Shades(groups.astype(np.uint8)[shades.indices], palette.round().astype(np.uint8), spread)


def are_distinct(shades: Shades) -> bool:
    """Whether even the closest two groups are surely two states."""
    if len(shades.palette) < 2:
        return True
    support = min(1, (1 + np.bincount(shades.indices.ravel()).min()) / _FEWEST_TRUSTED)
    return bool(support * _measure_clarity(shades.palette, shades.spread) > _STATE_ABOVE)


def _measure_clarity(palette: np.ndarray, spread: float) -> float:
    """Over 1 if the least step between colours is more like the greatest than like noise.

    Rims, an ill-fitting kernel and JPEG's blocks each shift some cells of a state alike, into a
    tight group of their own.
    """
    steps = _list_steps(palette)
    return float(steps[0] ** 2 / (steps[-1] * spread + 1e-9))


def _list_steps(palette: np.ndarray) -> np.ndarray:
    """The lengths of the shortest steps that link all the colours, least first."""
    from scipy.cluster.hierarchy import linkage

    return np.asarray(linkage(palette @ TO_LUMA_CHROMA, "single")[:, 2])


def _propose_groups(
    points: np.ndarray, weights: np.ndarray, count: int | None
) -> Iterator[tuple[np.ndarray, float]]:
    """Clear groupings by Ward's method, finest first, each with how far its points stray."""
    from scipy.cluster.hierarchy import fcluster, linkage

    coarse = np.unique(pack_colors((points / 2).round().astype(int) % 256), return_index=True)[1]
    linked = points[np.random.default_rng(0).permutation(coarse)[:_SHADES_LINKED]]
    if len(linked) < 2:
        return
    tree = linkage(linked, "ward")
    for wanted in [count] if count else range(min(_MOST_GROUPS, len(linked)), 1, -1):
        cut = fcluster(tree, wanted, "maxclust")
        centres = np.array([linked[cut == group].mean(axis=0) for group in np.unique(cut)])
        for _ in range(4):
            groups = np.unique(find_nearest(points, centres), return_inverse=True)[1]
            shares = _share_out(groups, weights)
            centres = shares @ points
        towards = centres - centres[:, None]
        apart = np.linalg.norm(towards, axis=2) + np.diag(np.full(len(centres), np.inf))
        errors = points - centres[groups]
        shifts = np.einsum("nc,nkc->nk", errors, (towards / apart[..., None])[groups])
        noise, spread = np.sqrt(shares @ shifts**2), np.sqrt(shares @ errors**2).max()
        least = _SEPARATION * (np.maximum((noise + noise.T) / 2, 0.4 * spread) + 0.5)
        if count or (len(centres) > 1 and (apart > np.maximum(least, _CLOSEST)).all()):
            yield groups, (shifts / apart[groups]).max()


def _share_out(groups: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The share `[group, point]` of each point in the mean of each group."""
    shares = (groups == np.arange(groups.max() + 1)[:, None]) * weights
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))


def find_nearest(colors: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """The index of the centre that is nearest to each colour."""
    centres = centres.astype(float)
    return (np.square(centres).sum(axis=1) - 2 * (colors @ centres.T)).argmin(axis=-1)


def parse_colors(texts: Sequence[str]) -> np.ndarray:
    """The palette of some `#rrggbb`."""
    return np.array([list(bytes.fromhex(text[1:])) for text in texts])


def format_color(color: np.ndarray) -> str:
    """`#rrggbb`."""
    return f"#{color.tobytes().hex()}"
