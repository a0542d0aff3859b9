"""The kinds of layer that networks are made of: their weights, and what they compute in NumPy.

Every layer maps arrays `[sample, *grid, channel]` to another. Whole numbers are int64 here, and a
layer's `dtype` says what a tensor library needs to get them right.
`cadsl.cnn.tensorflow.keras_model` builds the same layers in Keras.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cadsl.cnn.graph.correlation import correlate
from cadsl.engine.neighbors import pad_plane
from cadsl.model.core.evaluate import OPERATIONS
from cadsl.model.grid import Edge
from cadsl.model.neighborhood import Offset


@dataclass(frozen=True, eq=False)
class NetworkLayer:
    """A node of a network. The network numbers layers that share a name."""

    name: str
    inputs: tuple["NetworkLayer", ...] = field(repr=False)

    @property
    def channels(self) -> int:
        """The length of the output's last axis."""
        return 1

    @property
    def weights(self) -> dict[str, np.ndarray]:
        """The parameters, in the order that Keras holds them in."""
        return {}

    @property
    def parameters(self) -> int:
        """The number of weights."""
        return sum(array.size for array in self.weights.values())

    def forward(self, *inputs: np.ndarray) -> np.ndarray:
        """The output, given those of the layer's inputs."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Input(NetworkLayer):
    """Planes that the caller supplies."""

    planes: int = 1
    dtype: str = "float32"
    is_real: bool = False

    @property
    def channels(self) -> int:
        return self.planes

    def forward(self, *inputs: np.ndarray) -> np.ndarray:
        return inputs[0] if self.is_real else inputs[0].astype(np.int64)


@dataclass(frozen=True, eq=False)
class Constant(NetworkLayer):
    """An argument of an `Operation` that is the same for every cell."""

    value: int | float

    def forward(self, *inputs: np.ndarray) -> np.ndarray:
        return np.array(self.value)


@dataclass(frozen=True, eq=False)
class Operation(NetworkLayer):
    """One of the language's operations, cell by cell. No whole divisor is ever zero."""

    op: str
    dtype: str = "int32"

    @property
    def channels(self) -> int:
        return self.inputs[0].channels

    def forward(self, *inputs: np.ndarray) -> np.ndarray:
        if self.dtype == "float64":
            inputs = tuple(x.astype(np.float64) for x in inputs)
        with np.errstate(all="ignore"):
            return OPERATIONS[self.op](*inputs)


@dataclass(frozen=True, eq=False)
class SinglePrecision(NetworkLayer):
    """Its input rounded to float32, in which cells hold real numbers."""

    def forward(self, *inputs: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return inputs[0].astype(np.float32)


@dataclass(frozen=True, eq=False)
class Channel(NetworkLayer):
    """One channel of its input."""

    index: int

    def forward(self, *inputs: np.ndarray) -> np.ndarray:
        return inputs[0][..., self.index, None]


@dataclass(frozen=True, eq=False)
class Join(NetworkLayer):
    """The channels of all its inputs."""

    @property
    def channels(self) -> int:
        return sum(layer.channels for layer in self.inputs)

    def forward(self, *inputs: np.ndarray) -> np.ndarray:
        return np.concatenate(inputs, axis=-1)


@dataclass(frozen=True, eq=False)
class Rank(NetworkLayer):
    """How many of the ascending `cutoffs` are at most the input."""

    cutoffs: np.ndarray

    def forward(self, *inputs: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.cutoffs, inputs[0], side="right")


@dataclass(frozen=True, eq=False)
class Boundary(NetworkLayer):
    """A plane with `reach` more cells past both edges of each axis, x first.

    Past a fixed edge of axis i they hold `fill[i]`. A plane of indices needs no `dtype`.
    """

    reach: Offset
    edges: tuple[Edge, ...]
    fill: tuple[int | float, ...]
    dtype: str | None = None

    def forward(self, *inputs: np.ndarray) -> np.ndarray:
        plane = inputs[0][..., 0].astype(np.float64 if self.dtype == "float64" else np.int64)
        return pad_plane(plane, self.reach, self.edges, self.fill)[..., None]


@dataclass(frozen=True, eq=False)
class Shift(NetworkLayer):
    """A padded plane less `margins` cells at the start and the end of each axis, x last."""

    margins: tuple[tuple[int, int], ...]

    @property
    def window(self) -> tuple[slice, ...]:
        """The index that cuts the output out of the input."""
        return slice(None), *(slice(start, -end or None) for start, end in self.margins)

    def forward(self, *inputs: np.ndarray) -> np.ndarray:
        return inputs[0][self.window]


@dataclass(frozen=True, eq=False)
class Position(NetworkLayer):
    """Each cell's index along an `axis` of the input's array."""

    axis: int

    def forward(self, *inputs: np.ndarray) -> np.ndarray:
        return np.ones(inputs[0].shape, np.int64).cumsum(self.axis) - 1


@dataclass(frozen=True, eq=False)
class GridPool(NetworkLayer):
    """The `sum`, `max` or `min` of each sample, as a grid of one cell."""

    op: str
    dtype: str

    def forward(self, *inputs: np.ndarray) -> np.ndarray:
        plane = inputs[0].astype(self.dtype)
        return getattr(plane, self.op)(tuple(range(1, plane.ndim)), keepdims=True)


@dataclass(frozen=True, eq=False)
class DistanceTransform(NetworkLayer):
    """The least, over the cells of a line along `axis`, of the input plus the squared distance.

    Taken along each axis in turn, this gives Euclidean distances (Saito and Toriwaki, 1994).
    """

    axis: int
    wraps: bool

    def forward(self, *inputs: np.ndarray) -> np.ndarray:
        lines = np.moveaxis(inputs[0], self.axis, -1)
        places = np.arange(lines.shape[-1])
        gaps = abs(places - places[:, None])
        gaps = np.minimum(gaps, len(places) - gaps) if self.wraps else gaps
        return np.stack([(lines + gap**2).min(axis=-1) for gap in gaps], self.axis)


@dataclass(frozen=True, eq=False)
class Weighted(NetworkLayer):
    """A layer with a kernel, whose last axis runs over the output's channels."""

    kernel: np.ndarray

    @property
    def channels(self) -> int:
        return self.kernel.shape[-1]

    @property
    def weights(self) -> dict[str, np.ndarray]:
        return {"kernel": self.kernel}


@dataclass(frozen=True, eq=False)
class Convolution(Weighted):
    """A kernel `[*window, input, output]` slid over a padded grid.

    Sums are whole and within `bounds`, or else real, which takes a kernel of float64.
    """

    bias: np.ndarray
    bounds: tuple[int, int] | None
    relu: bool = False

    @property
    def is_double(self) -> bool:
        """Whether the sums need float64."""
        return self.kernel.dtype == np.float64

    @property
    def weights(self) -> dict[str, np.ndarray]:
        return {"kernel": self.kernel, "bias": self.bias}

    def forward(self, *inputs: np.ndarray) -> np.ndarray:
        if self.bounds is None:
            axes = list(range(1, self.kernel.ndim))
            windows = sliding_window_view(inputs[0], self.kernel.shape[:-1], tuple(axes))
            return np.einsum(windows, [..., *axes], self.kernel, [*axes, 0])[..., 0, :] + self.bias
        planes = list(np.moveaxis(inputs[0].astype(np.int64), -1, 0))
        sums = [correlate(planes, self.kernel[..., i], np) for i in range(self.channels)]
        output = np.stack(sums, axis=-1) + self.bias.astype(np.int64)
        return np.maximum(output, 0) if self.relu else output


@dataclass(frozen=True, eq=False)
class OneHot(NetworkLayer):
    """A channel for each of `size` values, which is 1 where the input has that value."""

    size: int

    @property
    def channels(self) -> int:
        return self.size

    def forward(self, *inputs: np.ndarray) -> np.ndarray:
        return (inputs[0] == np.arange(self.size)).view(np.uint8)


@dataclass(frozen=True, eq=False)
class Pointwise(Weighted):
    """A kernel `[input, output]` applied to each cell's channels: a convolution of width 1."""

    def forward(self, *inputs: np.ndarray) -> np.ndarray:
        return (inputs[0].astype(np.float32) @ self.kernel).astype(np.int64)


@dataclass(frozen=True, eq=False)
class RowLookup(Weighted):
    """The row of the kernel whose number is the sum of the inputs."""

    def forward(self, *inputs: np.ndarray) -> np.ndarray:
        return self.kernel[sum(plane[..., 0].astype(np.int64) for plane in inputs)].astype(np.int64)


@dataclass(frozen=True, eq=False)
class LocalSelector(Weighted):
    """Each cell's own weights `[*grid, rule, 1]` on the rules' outcomes at that cell."""

    def forward(self, *inputs: np.ndarray) -> np.ndarray:
        return (inputs[0] * self.kernel[..., 0].astype(np.int64)).sum(axis=-1, keepdims=True)


@dataclass(frozen=True, eq=False)
class DenseSelector(Weighted):
    """Weights `[cell * rule, cell]` from every outcome at every cell to each cell."""

    @property
    def channels(self) -> int:
        return 1

    def forward(self, *inputs: np.ndarray) -> np.ndarray:
        chosen = inputs[0].reshape(len(inputs[0]), -1).astype(np.float32) @ self.kernel
        return chosen.astype(np.int64).reshape(*inputs[0].shape[:-1], 1)


@dataclass(frozen=True, eq=False)
class InputSelector(NetworkLayer):
    """The channel of the first input whose number the second holds."""

    def forward(self, *inputs: np.ndarray) -> np.ndarray:
        return np.take_along_axis(inputs[0], inputs[1].astype(np.int64), axis=-1)


def make_constant(value: int | float) -> NetworkLayer:
    """A plain number."""
    return Constant("constant", (), value)


def make_operation(op: str, *args: NetworkLayer | int, dtype: str = "int32") -> NetworkLayer:
    """An operation on layers or plain numbers."""
    inputs = (arg if isinstance(arg, NetworkLayer) else make_constant(arg) for arg in args)
    return Operation("operation", tuple(inputs), op, dtype)


def choose_dtype(*bounds: tuple[float, float]) -> str:
    """The type in which to compute with numbers of all these bounds. Infinite ones are real."""
    magnitude = max(max(-low, high) for low, high in bounds)
    return "int32" if magnitude < 1 << 31 else "float64" if magnitude == np.inf else "int64"


def select_channel(layer: NetworkLayer, index: int) -> NetworkLayer:
    """One channel of a layer."""
    if isinstance(layer, Join) and len(layer.inputs) == layer.channels:
        return layer.inputs[index]
    return layer if layer.channels == 1 else Channel("channel", (layer,), index)


def join(layers: list[NetworkLayer]) -> NetworkLayer:
    """The channels of one or more layers."""
    return layers[0] if len(layers) == 1 else Join("join", tuple(layers))


def make_lookup(name: str, table: np.ndarray, *index: NetworkLayer) -> NetworkLayer:
    """A look-up in a list of numbers, or of rows."""
    return RowLookup(name, index, np.asarray(table, np.float32).reshape(len(table), -1))
