"""Stepping the blocks of an infinite grid with any back end: only those near a change.

A round cuts out a window around each tile of blocks that may change, with a margin one block
wide, and steps all windows as one batch for as long as the margin shields the tile. A tile whose
window is as it was a round ago would come out as it is now, so still lifes and short oscillators
cost nothing.
"""

from itertools import product

import numpy as np

from cadsl.engine.background import advance_background
from cadsl.engine.infinite.blocks import Blocks, compare_blocks
from cadsl.engine.rounding import round_down_to_power, round_up_to_power
from cadsl.engine.stepper import Stepper
from cadsl.engine.world import World

_BLOCK_SIDE = {1: 128, 2: 32, 3: 8}
"""By the number of infinite axes. Wider blocks allow longer rounds, but sleep less often."""
_TILE_SIDES = (2, 6, 14)
_ROUNDS_PER_CHOICE = 32
"""Windows are 4, 8 or 16 blocks wide. Choosing among them costs a round, so it is seldom done."""
_BATCH_CELLS = 1 << 22
"""The cells in the windows that are stepped together, which bounds their memory."""
_ROUND_SECONDS, _CELL_SECONDS = 2e-4, 1e-9
"""What a round takes in Python, and a step of a cell with its share of the margins."""


class _Windows:
    """Windows of `sides` blocks (x, y, z) and one more at both ends of each infinite axis.

    Only the inner blocks come out right, unless the windows are `whole`: then each has all the
    live blocks of its sample inside its margin, and nothing reaches it from beyond.
    """

    def __init__(self, blocks: Blocks, sides: np.ndarray | int, whole: bool = False) -> None:
        self.blocks, self.sides = blocks, sides
        self.counts = np.where(blocks.infinite, sides + 2, 1)[::-1].tolist()
        self.shape = tuple((self.counts * blocks.size[::-1]).tolist())
        margins = blocks.infinite[::-1] & (not whole)
        self.inner = (slice(None), *(slice(1, -1) if cut else slice(None) for cut in margins))
        z, y, x = np.indices(self.counts, sparse=True)
        _, x_stride, y_stride, z_stride = blocks.strides
        self.around = (x - 1) * x_stride + (y - 1) * y_stride + (z - 1) * z_stride
        self.row = np.dtype((np.void, int(blocks.size[0])))

    def find_touching(self, coordinates: np.ndarray) -> np.ndarray:
        """The keys of the first blocks of the tiles whose windows hold any of these blocks."""
        corners = product((0,), *((-1, 1) if wide else (0,) for wide in self.blocks.infinite))
        near = coordinates[:, None] + np.array(list(corners))
        near[..., 1:] -= near[..., 1:] % self.sides
        return np.unique(self.blocks.keys_of(near))

    def join(self, pieces: np.ndarray) -> np.ndarray:
        """Blocks `[n, bz, by, bx, plane, z, y, x]` joined into `[plane, n, z, y, x]`."""
        rows = pieces.view(self.row)[..., 0].transpose(4, 0, 1, 5, 2, 6, 3)
        return rows.copy().view(np.uint8).reshape(*rows.shape[:2], *self.shape)

    def split(self, planes: list[np.ndarray]) -> np.ndarray:
        """The blocks of windows that came out right, as `[block, plane, z, y, x]`."""
        (nz, ny, nx), (_, y, z) = self.counts, self.blocks.size
        rows = [
            plane.view(self.row)
            .reshape(-1, nz, z, ny, y, nx)
            .transpose(0, 1, 3, 5, 2, 4)[self.inner]
            for plane in planes
        ]
        stacked = np.ascontiguousarray(np.stack(rows, axis=4))
        return stacked.view(np.uint8).reshape(-1, *self.blocks.pool.shape[1:])


class WindowRounds:
    """Steps one set of `Blocks` of `size` cells. `volume` gives the finite axes, x first."""

    def __init__(
        self, stepper: Stepper, seed: int, infinite: np.ndarray, volume: tuple[int, ...]
    ) -> None:
        self._stepper, self._seed = stepper, seed
        reach = max(1, int(np.array(stepper.program.reach)[infinite].max()))
        side = max(_BLOCK_SIDE[int(infinite.sum())], round_up_to_power(reach))
        self.size = np.where(infinite, side, volume)
        self.round_steps = round_down_to_power(side // reach)
        self._tiles: _Windows | None = None
        self._rounds = 0
        self._changed: tuple[int, np.ndarray] | None = None

    def estimate_pace(self, cells: int) -> float:
        """A guess at the seconds for a step, if blocks of so many cells are all awake."""
        return _ROUND_SECONDS / self.round_steps + cells * _CELL_SECONDS

    def advance(self, blocks: Blocks, step: int, steps: int) -> None:
        """Take some steps from time `step`."""
        for done in range(0, steps, self.round_steps):
            self._take_round(blocks, step + done, min(self.round_steps, steps - done))

    def _take_round(self, blocks: Blocks, step: int, steps: int) -> None:
        program = self._stepper.program
        background = advance_background(program, blocks.background, steps)
        if self._changed is not None and self._changed[0] == steps:
            stirred = self._changed[1]
        else:
            stirred = blocks.live()[0]
        windows, firsts = self._cover(blocks, stirred)
        batch = max(1, _BATCH_CELLS // (windows.around.size * blocks.pool[0].size))
        moved = background != blocks.background
        parts = [
            self._step(windows, firsts[i : i + batch], step, steps, keep_all=moved)
            for i in range(0, len(firsts), batch)
        ]
        if moved:
            blocks.reset(background)
        for keys, new in parts:
            blocks.store(keys, blocks.find(keys), new)
        timeless = program.is_uniform and not moved
        if timeless and (steps % 2 == 0 or "phase" not in program.planes):
            self._changed = steps, np.concatenate([stirred[:0], *(keys for keys, _ in parts)])
        else:
            self._changed = None

    def _cover(self, blocks: Blocks, stirred: np.ndarray) -> tuple[_Windows, np.ndarray]:
        """The windows to step, and the key of each one's first inner block."""
        coordinates = blocks.coordinates_of(stirred)
        if self._tiles is None or self._rounds % _ROUNDS_PER_CHOICE == 0:
            options = (_Windows(blocks, side) for side in _TILE_SIDES)
            self._tiles = min(
                options, key=lambda w: len(w.find_touching(coordinates)) * w.around.size
            )
        self._rounds += 1
        firsts = self._tiles.find_touching(coordinates)
        covered = len(firsts) * self._tiles.around.size
        if covered * blocks.pool[0].size > _BATCH_CELLS and covered > len(blocks.keys):
            return _cover_whole(blocks, fewer_than=covered) or (self._tiles, firsts)
        return self._tiles, firsts

    def _step(
        self, windows: _Windows, firsts: np.ndarray, step: int, steps: int, keep_all: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """The keys and new contents of the windows' blocks that change, or of all their blocks."""
        blocks, program = windows.blocks, self._stepper.program
        keys = firsts[:, None, None, None] + windows.around
        slots = blocks.find(keys)
        cells, *previous = windows.join(blocks.pool.take(slots, axis=0))
        places = None
        if not program.is_uniform:
            places = blocks.coordinates_of(keys[:, 0, 0, 0]) * [1, *blocks.size]
        world = World(cells, step, self._seed, next(iter(previous), None), places=places)
        world, _ = self._stepper(world, steps)
        new = windows.split([plane for plane in (world.cells, world.previous) if plane is not None])
        keys = keys[windows.inner].ravel()
        if keep_all:
            return keys, new
        changed = compare_blocks(new, blocks.pool.take(slots[windows.inner].ravel(), axis=0))
        return keys[changed], new[changed]


def _cover_whole(blocks: Blocks, fewer_than: int) -> tuple[_Windows, np.ndarray] | None:
    """One window for each sample, around all that lives, if that takes fewer blocks."""
    live = blocks.coordinates_of(blocks.live()[0])
    if not len(live):
        return None
    low, high = live.min(axis=0), live.max(axis=0)
    sides = high - low + 1
    if np.prod(sides + 2.0 * np.array([0, *blocks.infinite])) >= fewer_than:
        return None
    firsts = blocks.keys_of(low) + np.arange(sides[0]) * blocks.strides[0]
    return _Windows(blocks, sides[1:], whole=True), firsts
