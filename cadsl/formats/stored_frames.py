"""An array of cells as a file or a caller gave it, before its states and axes are known."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np

from cadsl.model.cells.axes import ORDER
from cadsl.model.cells.raster import Raster, RasterProfile
from cadsl.model.errors import CadslError
from cadsl.model.states import States

Crop = tuple[int, int, int, int]
"""The left, top, right and bottom of part of a picture, in pixels. The last two are left out."""

Headers = Literal["none", "row", "column", "both"]
"""Which of a table's first row and first column number the cells, and are none themselves."""


@dataclass(frozen=True, eq=False)
class Frames:
    """Cell values, and what the user should be told of how they were read.

    A reader gives a blank cell as NaN, or marks it in `hidden`. For pictures, `colors[v]` is the
    colour of the v-th lowest value, and `reduced` says that several pixels made each cell.
    `rivals` are other ways to read a picture. If they are as good, `tie` is the message with which
    to refuse it, unless a rule tells them apart.

    `axes` are those that the file states. A raster has a `profile`; its nodata cells hold 0, and
    those that are nodata in every frame are marked in `outside` rather than in `hidden`.
    """

    array: np.ndarray
    name: str
    notes: list[str] = field(default_factory=list)
    colors: tuple[str, ...] = ()
    reduced: bool = False
    hidden: np.ndarray | None = None
    outside: np.ndarray | None = None
    axes: str | None = None
    profile: RasterProfile | None = None
    rivals: tuple["Frames", ...] = ()
    tie: str | None = None

    def map_arrays(self, change: Callable[[np.ndarray], np.ndarray]) -> "Frames":
        """These frames with the values and their masks indexed or transposed alike."""
        hidden, outside = (it if it is None else change(it) for it in (self.hidden, self.outside))
        return replace(self, array=change(self.array), hidden=hidden, outside=outside, axes=None)

    def sort_axes(self, axes: str | None) -> "Frames":
        """These frames, whose axes are as named if that is known, with them in the usual order."""
        if axes is None:
            return self
        order = [axes.index(axis) for axis in ORDER if axis in axes]
        turned = self.map_arrays(lambda array: array.transpose(order))
        return replace(turned, axes="".join(axes[place] for place in order))

    def drop_channel(self) -> "Frames":
        """These frames without a last axis of length 1, which Keras gives them."""
        if self.array.ndim < 3 or self.array.shape[-1] > 1 or self.axes:
            return self
        return self.map_arrays(lambda array: array[..., 0])

    def split_nodata(self) -> "Frames":
        """These frames of a map, with what no frame shows as outside. It reuses `hidden`."""
        if self.hidden is None or self.axes is None:
            return self
        times = tuple(place for place, axis in enumerate(self.axes) if axis in "st")
        if not (fixed := self.hidden.all(axis=times, keepdims=True)).any():
            return self
        holes = np.logical_xor(self.hidden, fixed, out=self.hidden)
        outside = np.broadcast_to(fixed, holes.shape)
        return replace(self, hidden=holes if holes.any() else None, outside=outside)

    def hide_outside(self) -> "Frames":
        """These frames with all their nodata as holes."""
        if self.outside is None:
            return self
        hidden = self.outside.copy() if self.hidden is None else self.hidden | self.outside
        return replace(self, hidden=hidden, outside=None)

    def fill_outside(self, states: States) -> "Frames":
        """These frames with the states' outside value in the cells outside, or else holes there."""
        if self.outside is None or states.outside is None:
            return self.hide_outside()
        array = self.array.astype(np.result_type(self.array, states.dtype))
        np.copyto(array, states.outside, where=self.outside)
        return replace(self, array=array, outside=None)

    def check_whole(self, what: str, states: States | None = None) -> None:
        """Refuse holes in frames that a run is to use."""
        if self.hidden is None or not self.hidden.any():
            return
        where = [int(i) for i in np.unravel_index(self.hidden.argmax(), self.hidden.shape)]
        if self.profile and states and states.outside is None:
            raise CadslError(
                f"{what} has nodata, as at {where}; to leave such cells out of the world, "
                f"give the spec a line such as `outside {min(0, *states.values) - 1}`"
            )
        raise CadslError(
            f"{what} has cells that are missing, masked or NaN, as at {where}; a run needs them all"
        )

    def mark_holes(self) -> np.ndarray:
        """A copy of the values, with NaN in each hole."""
        if self.hidden is None or not self.hidden.any():
            return np.array(self.array)
        return np.where(self.hidden, np.nan, self.array)

    def make_raster(self) -> Raster | None:
        """The values of a layer with their place, if they came from a raster."""
        if self.profile is None:
            return None
        return Raster(self.array, self.hide_outside().hidden, self.profile)

    def match_colors(self, states: States) -> "Frames":
        """These frames with a state's value in place of each number that a colour was given."""
        if self.colors and self.array.max() < len(states):
            return replace(self, array=states.decode(self.array))
        return self


def name_run(paths: Sequence[Path]) -> str:
    """What to call the run whose frames these files are."""
    return f"{paths[0]} … {paths[-1].name}" if len(paths) > 1 else str(paths[0])


def remark_on_run(paths: Sequence[Path], kind: str) -> list[str]:
    """A note on the order of the files of one run, if they are several."""
    note = f"{len(paths)} {kind}, from {paths[0].name} to {paths[-1].name}, are one run"
    return [note] if len(paths) > 1 else []
