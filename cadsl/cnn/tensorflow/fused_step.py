"""A network's step as TensorFlow operations that XLA compiles into a few tight loops.

The weights are the network's own. Convolutions of small whole numbers become shifted additions,
mostly of bytes, and a one-hot layer, a table and a selector together become one gather. A tensor
here is a list of channels, each `[sample, *grid]`.
"""

from collections.abc import Mapping
from functools import partial, reduce
from typing import Any

import numpy as np

from cadsl.cnn.graph import layers as kinds
from cadsl.cnn.graph.correlation import CUMSUM_COST, correlate
from cadsl.cnn.graph.network import Network
from cadsl.cnn.graph.operations import operate
from cadsl.cnn.tensorflow.quiet import tf
from cadsl.engine.neighbors import fold_positions

Channels = list[Any]

_integers = partial(tf.cast, dtype=tf.int32)


def step_fused(network: Network, inputs: Mapping[str, Channels]) -> dict[str, Any]:
    """The outputs of an index network, each in the type of its input."""
    tensors: dict[kinds.NetworkLayer, Channels] = {}
    absorbed = {layer.inputs[0] for layer in network.layers if _selects_from_table(layer)}
    for layer in network.layers:
        if isinstance(layer, kinds.Input):
            tensors[layer] = inputs[layer.name]
        elif layer in absorbed or isinstance(layer, kinds.OneHot):
            tensors[layer] = [x for source in layer.inputs for x in tensors[source]]
        else:
            tensors[layer] = _compute(layer, *(tensors[source] for source in layer.inputs))
    return {
        name: tf.cast(tensors[layer][0], inputs[name][0].dtype)
        for name, layer in network.outputs.items()
    }


def _selects_from_table(layer: kinds.NetworkLayer) -> bool:
    return isinstance(layer, kinds.InputSelector) and isinstance(layer.inputs[0], kinds.Weighted)


def _compute(layer: kinds.NetworkLayer, *inputs: Channels) -> Channels:
    flat = [x for channels in inputs for x in channels]
    match layer:
        case kinds.Constant():
            return [tf.constant(np.array(layer.value))]
        case kinds.Operation():
            return [operate(tf.experimental.numpy, tf.cast, layer, flat)]
        case kinds.SinglePrecision():
            return [tf.cast(flat[0], tf.float32)]
        case kinds.Channel():
            return [flat[layer.index]]
        case kinds.Join():
            return flat
        case kinds.Boundary():
            return [_pad(layer, tf.cast(flat[0], layer.dtype or flat[0].dtype))]
        case kinds.Shift():
            return [flat[0][layer.window]]
        case kinds.Position() | kinds.GridPool() | kinds.DistanceTransform():
            return [_compute_over_grid(layer, flat[0])]
        case kinds.Convolution(is_double=True):
            planes = tf.stack([tf.cast(plane, tf.float64) for plane in flat], axis=-1)
            return tf.unstack(tf.nn.convolution(planes, layer.kernel) + layer.bias, axis=-1)
        case kinds.Convolution():
            return _convolve(layer, flat)
        case kinds.Pointwise() | kinds.RowLookup():
            index = reduce(tf.add, map(_integers, flat))
            return [_gather(column, index) for column in layer.kernel.T]
        case kinds.InputSelector(_, (kinds.Weighted(kernel=table), _)):
            code, allocation = map(_integers, flat)
            return [_gather(table.T.ravel(), allocation * len(table) + code)]
    assert isinstance(layer, kinds.InputSelector)
    *outcomes, allocation = map(_integers, flat)
    return [reduce(tf.add, (tf.where(allocation == i, x, 0) for i, x in enumerate(outcomes)))]


def _compute_over_grid(layer: kinds.NetworkLayer, plane: Any) -> Any:
    if isinstance(layer, kinds.Position):
        return tf.broadcast_to(_list_places(plane, layer.axis + 1), plane.shape)
    if isinstance(layer, kinds.GridPool):
        pool, axes = getattr(tf, f"reduce_{layer.op}"), list(range(1, len(plane.shape)))
        return pool(tf.cast(plane, layer.dtype), axes, keepdims=True)
    assert isinstance(layer, kinds.DistanceTransform)
    return _transform_distances(layer, tf.cast(plane, tf.int64))


def _list_places(plane: Any, axis: int) -> Any:
    """The indices along a negative axis, shaped to broadcast against the plane."""
    return tf.reshape(tf.range(plane.shape[axis]), (-1, *[1] * (-1 - axis)))


def _transform_distances(layer: kinds.DistanceTransform, plane: Any) -> Any:
    """A loop over the places on a line, which needs no more memory than the plane."""
    axis = layer.axis + 1
    length, places = plane.shape[axis], _list_places(plane, axis)

    def include(place: Any, least: Any) -> tuple[Any, Any]:
        gaps = tf.cast(tf.abs(places - place), tf.int64)
        gaps = tf.minimum(gaps, length - gaps) if layer.wraps else gaps
        return place + 1, tf.minimum(least, tf.gather(plane, [place], axis=axis) + gaps * gaps)

    return tf.while_loop(lambda place, _: place < length, include, (0, plane))[1]


def _gather(table: np.ndarray, index: Any) -> Any:
    fits_byte = 0 <= table.min() <= table.max() <= 255
    return tf.gather(table.astype(np.uint8 if fits_byte else np.int32), index)


def _convolve(layer: kinds.Convolution, planes: Channels) -> Channels:
    # XLA has no running sum of bytes, so these serve only kernels too small to need one.
    assert layer.bounds is not None
    small = np.count_nonzero(layer.kernel) <= CUMSUM_COST
    dtype = tf.uint8 if small and 0 <= layer.bounds[0] <= layer.bounds[1] <= 255 else tf.int32
    planes = [tf.cast(plane, dtype) for plane in planes]
    return [
        correlate(planes, layer.kernel[..., i], tf) + tf.cast(int(bias), dtype)
        for i, bias in enumerate(layer.bias)
    ]


def _pad(layer: kinds.Boundary, plane: Any) -> Any:
    for axis, (edge, margin) in enumerate(zip(layer.edges, layer.reach, strict=False), start=1):
        if not margin:
            continue
        length = plane.shape[-axis]
        if edge.kind == "fixed":
            widths = np.zeros((len(plane.shape), 2), int)
            widths[-axis] = margin
            plane = tf.pad(
                plane, widths, constant_values=tf.cast(np.array(layer.fill[axis - 1]), plane.dtype)
            )
        else:
            sources = fold_positions(np.arange(-margin, length + margin), length, edge)
            before, after = (
                tf.gather(plane, ends, axis=-axis) for ends in (sources[:margin], sources[-margin:])
            )
            plane = tf.concat([before, plane, after], -axis)
    return plane
