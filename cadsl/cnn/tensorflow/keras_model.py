"""A network as a Keras model of stock layers, which loads where cadsl is not installed."""

from collections.abc import Collection
from math import prod
from typing import Any

import numpy as np

from cadsl.cnn.graph import layers as kinds
from cadsl.cnn.graph.network import unwrap_lone
from cadsl.cnn.graph.operations import operate
from cadsl.cnn.lowering.blueprint import Blueprint
from cadsl.cnn.tensorflow.quiet import keras
from cadsl.engine.fallback import may_run_generated_code
from cadsl.model.grid import Edge

ops = keras.ops
Tensor = Any

_MOST_XLA_LAYERS = 64
"""XLA compiles a model anew for each shape, which past this many layers takes over a second."""

_MOST_LOOPED_KERNELS = 4
"""For up to this many inputs times outputs, a plain loop beats the library's convolution."""

_STREAMED_TYPE = "int16"
"""That of one-hot channels under XLA, which is ten times as slow with bytes."""


def suits_xla(blueprint: Blueprint) -> bool:
    """Whether the model is to be compiled by XLA, which merges its layers into a few loops."""
    program, design, network = blueprint
    if program.is_layered or design.trainable or design.layout == "fused":
        return False
    tables = (layer.kernel for layer in network.layers if isinstance(layer, kinds.Pointwise))
    most = np.iinfo(_STREAMED_TYPE).max
    can_stream = all(table.shape[1] == 1 and np.ptp(table) <= most for table in tables)
    return can_stream and len(network.layers) <= _MOST_XLA_LAYERS and may_run_generated_code()


def build_keras_model(blueprint: Blueprint, free: Collection[str] = ()) -> Any:
    """The model. Only the layers named in `free` are trainable."""
    if (backend := keras.backend.backend()) != "tensorflow":  # The others cut numbers to 32 bits.
        blueprint.program.require_plain(f"Keras on {backend}, unlike Keras on TensorFlow,")
    network, for_xla = blueprint.network, suits_xla(blueprint)
    tensors: dict[kinds.NetworkLayer, Tensor] = {}
    for layer in network.layers:
        name = network.names[layer]
        options = {"name": name, "dtype": _choose_dtype(layer, for_xla), "trainable": name in free}
        sources = [tensors[source] for source in layer.inputs]
        if for_xla and isinstance(layer, kinds.Pointwise):
            tensors[layer] = _build_streamed_table(layer, name, network.shape)(sources[0])
        else:
            tensors[layer] = _build_layer(layer, sources, options, network.shape)
    inputs = {name: tensors[layer] for name, layer in network.inputs.items()}
    outputs = {
        name: _cast(tensors[layer], network.inputs[name].dtype)
        for name, layer in network.outputs.items()
    }
    if blueprint.program.is_layered:
        outputs = {
            name: keras.layers.Identity(name=f"{name}.next", dtype=x.dtype)(x)
            for name, x in outputs.items()
        }
    model = keras.Model(unwrap_lone(inputs), unwrap_lone(outputs), name="automaton")
    for layer in network.layers:
        if layer.weights:
            built = model.get_layer(network.names[layer])
            pairs = zip(built.weights, layer.weights.values(), strict=True)
            built.set_weights([array.reshape(weight.shape) for weight, array in pairs])
    if for_xla:
        model.compile(jit_compile=True)
    return model


def _choose_dtype(layer: kinds.NetworkLayer, for_xla: bool) -> str:
    """float32, unless a layer needs another type or XLA runs it faster in that.

    On a CPU, XLA hands a convolution of float32 to a library that vectorizes over channels, and
    writes its own loop for float64. With one channel, that loop is ten times as fast.
    """
    if isinstance(layer, kinds.Convolution):
        is_looped = for_xla and prod(layer.kernel.shape[-2:]) <= _MOST_LOOPED_KERNELS
        return "float64" if layer.is_double or is_looped else "float32"
    return _STREAMED_TYPE if for_xla and isinstance(layer, kinds.OneHot) else "float32"


def _build_layer(
    layer: kinds.NetworkLayer,
    inputs: list[Tensor],
    options: dict[str, Any],
    shape: tuple[int | None, ...],
) -> Tensor:
    match layer:
        case kinds.Input():
            return keras.Input((*shape, layer.channels), name=options["name"], dtype=layer.dtype)
        case kinds.Constant():
            return layer.value
        case kinds.Operation():
            return operate(ops, _cast, layer, inputs)
        case kinds.SinglePrecision():
            return _cast(inputs[0])
        case kinds.Channel():
            return inputs[0][..., layer.index : layer.index + 1]
        case kinds.Join():
            return ops.concatenate([_cast(x) for x in inputs], axis=-1)
        case kinds.Rank():
            # Before Keras 3.12 its default dtype is int64, to which the input may be cut down.
            cutoffs = layer.cutoffs.tolist()
            return keras.layers.Discretization(cutoffs, name=options["name"], dtype="float32")(
                inputs[0]
            )
        case kinds.Boundary():
            return _build_boundary(layer, options["name"], shape)(
                _cast(inputs[0], layer.dtype or "float32")
            )
        case kinds.Shift():
            return inputs[0][layer.window]
        case kinds.Position() | kinds.GridPool() | kinds.DistanceTransform():
            return _build_over_grid(layer, inputs[0])
        case kinds.OneHot():
            return _build_one_hot(inputs[0], layer.size, options)
        case kinds.InputSelector():
            outcomes, allocation = inputs
            picks = _build_one_hot(allocation, outcomes.shape[-1], options | {"name": None})
            picked = keras.layers.Multiply(**options)([_cast(outcomes), picks])
            return ops.sum(picked, axis=-1, keepdims=True)
    return _build_weighted(layer, inputs, options | {"kernel_initializer": "zeros"}, shape)


def _build_weighted(
    layer: kinds.NetworkLayer,
    inputs: list[Tensor],
    options: dict[str, Any],
    shape: tuple[int | None, ...],
) -> Tensor:
    x = _cast(inputs[0], options["dtype"])
    convolution = getattr(keras.layers, f"Conv{len(shape)}D")
    match layer:
        case kinds.Convolution():
            options |= {"activation": "relu" if layer.relu else None}
            window = layer.kernel.shape[:-2]
            sums = convolution(layer.channels, window, data_format="channels_last", **options)(x)
            # Fast convolution algorithms, such as Winograd's, come close to whole numbers only.
            if layer.bounds is None:
                return sums
            return ops.round(sums if layer.is_double else _cast(sums))
        case kinds.Pointwise():
            return keras.layers.Dense(layer.channels, use_bias=False, **options)(x)
        case kinds.RowLookup():
            options["embeddings_initializer"] = options.pop("kernel_initializer")
            index = ops.add(x, _cast(inputs[1])) if len(inputs) > 1 else x
            return keras.layers.Embedding(*layer.kernel.shape, **options)(ops.squeeze(index, -1))
        case kinds.LocalSelector():
            grid = "zyx"[-len(shape) :]
            equation = f"b{grid}r,{grid}ro->b{grid}o"
            return keras.layers.EinsumDense(equation, (*shape, 1), **options)(x)
    assert isinstance(layer, kinds.DenseSelector)
    entries, cells = layer.kernel.shape
    chosen = keras.layers.Dense(cells, use_bias=False, **options)(ops.reshape(x, (-1, entries)))
    return ops.reshape(chosen, (-1, *shape, 1))


def _build_streamed_table(layer: kinds.Pointwise, name: str, shape: tuple[int | None, ...]) -> Any:
    """The table of a lone rule as a model of its own: the largest of the channels' weighted values.

    XLA writes out the input of a matrix product, or of a sum of floats, for a library to read. This
    it merges with the one-hot layer, whose channels then never reach memory. Without XLA, narrow
    integers make it as quick as the product.
    """
    codes, least = len(layer.kernel), float(layer.kernel.min())
    hot = keras.Input((*shape, codes), name=f"{name}_codes", dtype=_STREAMED_TYPE)
    options = {"name": f"{name}_entries", "dtype": "float32", "trainable": False}
    numbers = ops.subtract(_count_cells(hot[(slice(1),) * (1 + len(shape))], -1), 1)
    entries = keras.layers.Embedding(codes, 1, **options)(numbers)[..., 0]
    weighted = ops.multiply(hot, _cast(ops.subtract(entries, least), _STREAMED_TYPE))
    outcome = ops.add(_cast(ops.max(weighted, axis=-1, keepdims=True)), least)
    return keras.Model(hot, outcome, name=name)


def _cast(x: Tensor, dtype: str = "float32") -> Tensor:
    return x if isinstance(x, int | float) or x.dtype == dtype else ops.cast(x, dtype)


def _build_over_grid(layer: kinds.NetworkLayer, x: Tensor) -> Tensor:
    if isinstance(layer, kinds.Position):
        return ops.subtract(_count_cells(x, layer.axis), 1)
    if isinstance(layer, kinds.GridPool):
        axes = list(range(1, len(x.shape) - 1))
        return getattr(ops, layer.op)(_cast(x, layer.dtype), axes, keepdims=True)
    assert isinstance(layer, kinds.DistanceTransform)
    return _build_distance_transform(layer, _cast(x, "int64"))


def _count_cells(x: Tensor, axis: int) -> Tensor:
    """1, 2, 3, … along an axis whose length may be unknown."""
    return ops.cumsum(ops.ones_like(_cast(x, "int32")), axis)


def _build_distance_transform(layer: kinds.DistanceTransform, x: Tensor) -> Tensor:
    """Every pair of cells on a line at once, since a model of stock layers has no loop."""
    axis = len(x.shape) + layer.axis
    line = x[tuple(slice(None if i == axis else 1) for i in range(len(x.shape)))]
    places = _cast(_count_cells(line, axis), "int64")
    gaps = ops.abs(ops.subtract(ops.expand_dims(places, axis), ops.expand_dims(places, axis + 1)))
    if layer.wraps:
        gaps = ops.minimum(gaps, ops.subtract(ops.max(places), gaps))
    return ops.min(ops.add(ops.expand_dims(x, axis), ops.square(gaps)), axis + 1)


def _build_one_hot(x: Tensor, size: int, options: dict[str, Any]) -> Tensor:
    return keras.layers.CategoryEncoding(size, "one_hot", **options)(_cast(x, "int32"))


def _build_boundary(layer: kinds.Boundary, name: str, shape: tuple[int | None, ...]) -> Any:
    """The padding as a model of its own, which keeps its many slices out of the summary."""
    x = frame = keras.Input((*shape, 1), name=f"{name}_frame", dtype=layer.dtype or "float32")
    for axis, (edge, margin) in enumerate(zip(layer.edges, layer.reach, strict=False)):
        if margin:
            x = _extend_axis(x, len(shape) - axis, margin, edge, layer.fill[axis])
    return keras.Model(frame, x, name=name)


def _extend_axis(x: Tensor, axis: int, margin: int, edge: Edge, fill: float) -> Tensor:
    """More cells at both ends of one axis, whose length may be unknown and less than the margin."""
    if edge.kind == "fixed":
        widths = [(margin, margin) if i == axis else (0, 0) for i in range(len(x.shape))]
        return ops.pad(x, widths, constant_values=(int if "int" in x.dtype else float)(fill))
    head, tail = ((slice(None),) * axis + (part,) for part in (slice(margin), slice(-margin, None)))
    if edge.kind == "periodic":
        before, after = x[tail], x[head]
    else:
        before = ops.concatenate([x[head], ops.flip(x[head], axis)], axis)[tail]
        after = ops.concatenate([ops.flip(x[tail], axis), x[tail]], axis)[head]
    # A margin that came out short holds one whole period, so doubling it continues the pattern.
    for _ in range((margin - 1).bit_length()):
        before = ops.concatenate([before, before], axis)[tail]
        after = ops.concatenate([after, after], axis)[head]
    return ops.concatenate([before, x, after], axis)
