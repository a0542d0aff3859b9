"""The encoder: weighted sums of neighborhoods as one convolution that no rounding can spoil.

Accelerators multiply at reduced precision: TF32 keeps 11 significant bits and bfloat16 keeps 8.
They add in float32. So every factor here has at most 8 bits and every sum at most 24, and a sum
that would break either bound is split into digits, which integer operations put together again.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from math import prod
from typing import NamedTuple

import numpy as np

from cadsl.cnn.graph.layers import (
    Boundary,
    Convolution,
    NetworkLayer,
    join,
    make_lookup,
    make_operation,
    select_channel,
)
from cadsl.model import limits
from cadsl.model.expr import Total
from cadsl.model.grid import Edge, list_edge_indices, pad_shape
from cadsl.model.neighborhood import Offset, find_reach
from cadsl.model.states import States

FACTOR_BITS = 8
SUM_BITS = 24


@dataclass(frozen=True)
class StageInputs:
    """What a stage reads: layers of indices by the name of their plane, and the grid's edges."""

    planes: Mapping[str, NetworkLayer]
    edges: tuple[Edge, ...]
    states: States


class LinearForm(NamedTuple):
    """The sum of `factor * total` over the terms, plus a constant."""

    terms: tuple[tuple[int, Total], ...]
    plus: int = 0


class _InputChannel(NamedTuple):
    """An input channel of the convolution: a score for each index of a plane."""

    plane: str
    scores: tuple[int, ...]


class _Filter(NamedTuple):
    """An output channel: a window of weights on each feature that it reads."""

    windows: dict[_InputChannel, np.ndarray]
    bias: int = 0

    def bounds(self) -> tuple[int, int]:
        tops = [(max(feature.scores), window) for feature, window in self.windows.items()]
        low = sum(top * int(window.clip(max=0).sum()) for top, window in tops)
        high = sum(top * int(window.clip(min=0).sum()) for top, window in tops)
        return low + self.bias, high + self.bias

    def is_exact(self) -> bool:
        low, high = self.bounds()
        return high - low + abs(self.bias) <= 1 << SUM_BITS and all(
            survives_rounding(np.array(feature.scores)) and survives_rounding(window)
            for feature, window in self.windows.items()
        )


def survives_rounding(numbers: np.ndarray) -> bool:
    """Whether whole numbers keep their values as factors in a product of reduced precision."""
    significands = np.frexp(numbers)[0] * (1 << FACTOR_BITS)
    return bool((significands == np.floor(significands)).all())


def build_encoder(
    forms: Sequence[LinearForm], inputs: StageInputs, relu: bool = False
) -> NetworkLayer:
    """A layer with a channel for each form. `relu` is for forms too small to be split."""
    totals = {total for form in forms for _, total in form.terms}
    reach = find_reach(total.neighborhood.reach for total in totals)
    window = tuple(2 * r + 1 for r in reach[: len(inputs.edges)][::-1])
    features = {_build_feature(total)[0] for total in totals}
    limits.NETWORK_WEIGHTS.check(prod(window) * len(features) * len(forms))
    filters = [_build_filter(form, window) for form in forms]
    if all(whole.is_exact() for whole in filters):
        return _build_convolution(filters, reach, inputs, relu)
    assert not relu
    digits = [list(_split_digits(whole)) for whole in filters]
    parts = _build_convolution([part for some in digits for _, part in some], reach, inputs, relu)
    channels = (select_channel(parts, i) for i in range(parts.channels))
    sums = []
    for whole, listed in zip(filters, digits, strict=True):
        scaled = [make_operation("*", next(channels), place) for place, _ in listed]
        sums.append(make_operation("+", reduce(partial(make_operation, "+"), scaled), whole.bias))
    return join(sums)


def _build_feature(total: Total) -> tuple[_InputChannel, int, int]:
    """The feature that gives a total's scores as `score * step + base`.

    Evenly spaced scores need no look-up, since the plane of indices itself serves.
    """
    scores = total.scores
    step = scores[1] - scores[0] if len(scores) > 1 else 1
    if scores == tuple(scores[0] + step * i for i in range(len(scores))):
        return _InputChannel(total.plane, tuple(range(len(scores)))), step, scores[0]
    base = min(scores)
    return _InputChannel(total.plane, tuple(score - base for score in scores)), 1, base


def _build_filter(form: LinearForm, shape: tuple[int, ...]) -> _Filter:
    windows: dict[_InputChannel, np.ndarray] = {}
    bias = form.plus
    rz, ry, rx = (side // 2 for side in pad_shape(shape))
    for factor, total in form.terms:
        feature, step, base = _build_feature(total)
        bias += factor * base * sum(total.neighborhood.weight_range)
        window = windows.setdefault(feature, np.zeros(shape, np.int64))
        rows = window.reshape(2 * rz + 1, 2 * ry + 1, -1)
        for first, last, dy, dz, weight in total.neighborhood.spans:
            rows[rz + dz, ry + dy, rx + first : rx + last + 1] += factor * step * weight
    return _Filter(windows, bias)


def _split_digits(whole: _Filter) -> Iterator[tuple[int, _Filter]]:
    """Exact filters with their place values, whose sum is `whole` but for its bias."""
    if (unbiased := _Filter(whole.windows)).is_exact():
        yield 1, unbiased
        return
    for (plane, scores), window in whole.windows.items():
        room = SUM_BITS - int(np.count_nonzero(window)).bit_length()
        bits = min(FACTOR_BITS, max(1, room // 2))
        for place, weights in _expand_in_base(window, 1 << bits):
            for other, digit in _expand_in_base(np.array(scores), 1 << bits):
                yield place * other, _Filter({_InputChannel(plane, tuple(digit.tolist())): weights})


def _expand_in_base(numbers: np.ndarray, base: int) -> Iterator[tuple[int, np.ndarray]]:
    """Each place value with the signed digits there, unless all of them are zero."""
    place = 1
    while place <= np.abs(numbers).max():
        digits = np.sign(numbers) * (np.abs(numbers) // place % base)
        if digits.any():
            yield place, digits
        place *= base


def _build_convolution(
    filters: list[_Filter], reach: Offset, inputs: StageInputs, relu: bool
) -> NetworkLayer:
    features = sorted({feature for each in filters for feature in each.windows})
    window = next(iter(filters[0].windows.values())).shape
    limits.NETWORK_WEIGHTS.check(prod(window) * len(features) * len(filters))
    kernel = np.zeros((*window, len(features), len(filters)), np.float32)
    for output, each in enumerate(filters):
        for feature, weights in each.windows.items():
            kernel[..., features.index(feature), output] = weights
    sources = [
        _score_plane(plane, [f.scores for f in features if f.plane == plane], reach, inputs)
        for plane in dict.fromkeys(feature.plane for feature in features)
    ]
    bias = np.array([each.bias for each in filters], np.float32)
    ends = [end for each in filters for end in each.bounds()]
    return Convolution("encoder", (join(sources),), kernel, bias, (min(ends), max(ends)), relu)


def _score_plane(
    plane: str, scores: list[tuple[int, ...]], reach: Offset, inputs: StageInputs
) -> NetworkLayer:
    """A plane, padded, with a channel for each list of scores."""
    layer = inputs.planes[plane]
    if any(reach):
        holds_states = plane in ("state", "previous")
        edges = inputs.edges if holds_states else (Edge("fixed"),) * len(inputs.edges)
        fill = list_edge_indices(edges, inputs.states)
        layer = Boundary("boundary", (layer,), reach, edges, fill)
    if scores == [tuple(range(len(scores[0])))]:
        return layer
    return make_lookup("scores", np.transpose(scores), layer)
