"""What a back end is given and what it gives back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal, Protocol

import numpy as np

from cadsl.model.errors import CadslError
from cadsl.model.program import Program


@dataclass(frozen=True, eq=False)
class World:
    """A batch of finite grids at one step. Arrays are C-ordered and never written to.

    - `cells`: uint8 state indices, `[s, z, y, x]`, with length 1 on the axes that the grid lacks.
    - `previous`: the frame before, if the program reads it.
    - `allocation`: uint8 transition indices, `[period, s or 1, z, y, x]`, if the program is
      allocated. The step that leaves time t uses `allocation[t % period]`.
    - `places`: int64 `[s, 4]`: each grid's sample number and the x, y and z of its first cell,
      which key its random numbers. None stands for samples 0, 1, … at the origin. The coordinates
      are even, so that the phase plane is the same for all.
    - `layers`: each in its `Layer.dtype`. A variable one is `[s, z, y, x]`. A given one is
      `[period, z, y, x]`, and cycles as the allocation does.
    """

    cells: np.ndarray
    step: int = 0
    seed: int = 0
    previous: np.ndarray | None = None
    allocation: np.ndarray | None = None
    places: np.ndarray | None = None
    layers: Mapping[str, np.ndarray] = field(default_factory=dict)

    def resolve_places(self) -> np.ndarray:
        """`places`, spelled out."""
        return make_sample_places(len(self.cells)) if self.places is None else self.places


def make_sample_places(samples: int, first: int = 0) -> np.ndarray:
    """`World.places` for consecutive samples at the origin."""
    places = np.zeros((samples, 4), np.int64)
    places[:, 0] = np.arange(first, first + samples)
    return places


def select_for_samples(given: np.ndarray, places: np.ndarray, what: str) -> np.ndarray:
    """The rows of a batch that the samples at `places` use. A batch of one serves them all."""
    if len(given) == 1:
        return given if len(places) == 1 else np.repeat(given, len(places), axis=0)
    first, last = places[0, 0], places[-1, 0]
    if last >= len(given):
        raise CadslError(f"{what} has {len(given)} samples, but the run has {last + 1}")
    return given[first : last + 1]


class Backend(Protocol):
    """A way to step a program on finite grids. All give the same cells."""

    def __call__(
        self, program: Program, world: World, steps: int, record: bool = False
    ) -> tuple[World, np.ndarray | None]:
        """The world `steps` later and, if `record`, all frames as `[s, steps + 1, z, y, x]`."""


Reading = Literal["counts", "bits"]
"""How many cells hold each index, `[s, t, index]`; or cells of two states packed along x into
words, `[s, t, z, y, word]`, with the first in the lowest bit and 0s at the end."""


@dataclass(eq=False)
class Tap:
    """Readings that the native back end takes after each step, in its tiles, and adds to `parts`.

    A program that does not run in tiles has its frames recorded, and read by `of_frames`.
    """

    reading: Reading
    of_frames: Callable[[np.ndarray], np.ndarray]
    parts: list[np.ndarray] = field(default_factory=list)
