"""Histograms of many frames at once, and their entropy."""

import numpy as np

from cadsl.analysis.statistics.bits import count_ones, pack_rows
from cadsl.engine.fallback import may_run_generated_code

_BLOCK = 1 << 16
"""The codes in one `bincount`, whose wide copy of them then stays in the cache."""
_FEW_BINS = 16
_LONG_ROW = 1 << 10
"""With so few bins and such long rows, a pass over packed bits for each bin is quickest."""
_CODES_WORTH_COMPILING = 1 << 20
"""NumPy takes about as long for so many as it takes to compile a loop."""


def is_worth_compiling(codes: np.ndarray) -> bool:
    """Whether to count some codes in generated code."""
    return codes.size >= _CODES_WORTH_COMPILING and may_run_generated_code()


def count_codes(codes: np.ndarray, bins: int) -> np.ndarray:
    """How often each code below `bins` occurs in each frame of `[..., z, y, x]`."""
    rows = codes.reshape(-1, int(np.prod(codes.shape[-3:])))
    counts = np.empty((len(rows), bins), np.int64)
    if bins <= 2 or (bins <= _FEW_BINS and rows.shape[1] >= _LONG_ROW):
        for code in range(1, bins):
            words = pack_rows(rows if bins == 2 else rows == code)
            counts[:, code] = count_ones(words[:, None, None])
        counts[:, 0] = rows.shape[1] - counts[:, 1:].sum(axis=1)
    elif is_worth_compiling(rows):
        from cadsl.engine.native.tallies import add_ones

        narrow = np.zeros((len(rows), 1, bins), np.uint32)
        add_ones(np.broadcast_to(narrow, (*rows.shape, bins)), rows)
        counts[:] = narrow[:, 0]
    else:
        height = max(1, _BLOCK // max(rows.shape[1], bins))
        for first in range(0, len(rows), height):
            part = rows[first : first + height]
            keys = part + np.arange(len(part))[:, None] * bins
            found = np.bincount(keys.ravel(), minlength=len(part) * bins)
            counts[first : first + height] = found.reshape(-1, bins)
    return counts.reshape(*codes.shape[:-3], bins)


def compute_entropy(counts: np.ndarray, axis: int | tuple[int, ...] = -1) -> np.ndarray:
    """The Shannon entropy in bits of the frequencies along `axis`; NaN where all are zero."""
    totals = counts.sum(axis=axis, keepdims=True)
    most = int(totals.max(initial=0))
    if 0 < most < counts.size and totals.min() == most:  # Few values need a logarithm.
        return _compute_terms(np.arange(most + 1), most)[counts].sum(axis=axis)
    return _compute_terms(counts, totals).sum(axis=axis)


def _compute_terms(counts: np.ndarray, totals: np.ndarray | int) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        shares = counts / totals
    return shares * np.log2(1 / np.where(counts, shares, 1))
