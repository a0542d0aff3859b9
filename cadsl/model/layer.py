"""Layers: the named numbers that a cell holds beside its state."""

from dataclasses import dataclass, field

import numpy as np

from cadsl.model.arrays import FrozenArray, find_integer_type
from cadsl.model.cells.ramp import Ramp
from cadsl.model.cells.raster import Raster
from cadsl.model.errors import CadslError, Location
from cadsl.model.expr import Expr, Read

LARGEST_REAL = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Layer:
    """A whole number within `bounds` for each cell or, with no bounds, a float32.

    Rules only read a *given* layer. Its `values` are `[t, z, y, x]`, and time cycles. A *variable*
    layer starts from `values`, as `[s or 1, z, y, x]`, or else from the expression `initial`, or
    else at its least value, or 0. Unless it `stays`, it goes with a particle that moves. `file` is
    where a spec said that the values lie, and `ramp` is how it colours them. `raster` has them
    as a map gave them, before they were laid on the start's grid.
    """

    name: str
    bounds: tuple[int, int] | None = None
    is_given: bool = False
    stays: bool = False
    values: FrozenArray | None = None
    initial: Expr | None = None
    file: str | None = field(default=None, compare=False)
    location: Location | None = field(default=None, compare=False)
    ramp: Ramp | None = field(default=None, compare=False)
    raster: Raster | None = field(default=None, compare=False)

    @property
    def dtype(self) -> np.dtype:
        """The type of the layer's arrays."""
        return np.dtype(np.float32) if self.bounds is None else find_integer_type(*self.bounds)

    @property
    def rest(self) -> int:
        """The value past a fixed edge, and in a cell that a particle has left."""
        return 0 if self.bounds is None else min(max(0, self.bounds[0]), self.bounds[1])

    @property
    def travels(self) -> bool:
        """Whether the layer goes with a particle that moves."""
        return not (self.is_given or self.stays)

    @property
    def read(self) -> Read:
        """The layer's value at the cell itself."""
        return Read(self.name, self.bounds)

    def encode(self, values: np.ndarray, dims: int) -> np.ndarray:
        """An array `[..., z, y, x]` in the layer's type, refused if a value does not fit."""
        if self.bounds is None:
            wrong = ~(np.abs(values) <= np.float32(LARGEST_REAL))
            wanted = "a finite float32"
        else:
            low, high = self.bounds
            wrong = ~((values >= low) & (values <= high))
            wrong |= values.dtype.kind == "f" and values != np.floor(values)
            wanted = f"a whole number in {low}..{high}"
        if wrong.any():
            where = np.unravel_index(wrong.argmax(), wrong.shape)
            place = ", ".join(f"{axis} = {where[-1 - i]}" for i, axis in enumerate("xyz"[:dims]))
            if values.ndim > 3 and len(values) > 1:
                place += f" of {'frame' if self.is_given else 'sample'} {where[0]}"
            raise CadslError(
                f"the layer `{self.name}` is {values[where]:.10g} at {place}, not {wanted}",
                self.location,
            )
        return np.ascontiguousarray(values, self.dtype)
