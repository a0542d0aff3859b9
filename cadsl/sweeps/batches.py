"""A store's diagrams as shuffled, labelled batches for training, in bounded memory."""

from collections.abc import Iterator
from math import prod
from pathlib import Path

import numpy as np

from cadsl.model.errors import CadslError, Location
from cadsl.sweeps.plan import ALLOCATIONS, DIAGRAMS, SAMPLE
from cadsl.sweeps.store import read_attributes

_POOL_BYTES = 1 << 27
"""The diagrams that are shuffled together. More would mix better, and take more memory."""


class Batches:
    """Diagrams `[n, step, *grid]` with a label each. Every pass is shuffled anew, from `seed`.

    The label is the diagram's index along an axis of the sweep, or its value of a measure, or its
    allocation. A chunk holds only one setting, so a pool of a few samples from each of many
    settings is read, shuffled and dealt out, and then the next. Without states, the first layer
    stands for the diagrams.
    """

    def __init__(
        self, path: Path, label: str | None, samples: slice, size: int, seed: int | None
    ) -> None:
        import zarr

        attributes, place = read_attributes(path), Location(str(path))
        group, self._axes = zarr.open_group(path, mode="r"), attributes["axes"]
        arrays = dict(group.arrays())
        drawn = next(
            (name for name in (DIAGRAMS, *attributes.get("layers", ())) if name in arrays), None
        )
        if drawn is None or path.suffix == ".partial":
            raise CadslError("this sweep is not finished; run its command again", place)
        choices = [*self._axes, *attributes["measures"], *({ALLOCATIONS} & arrays.keys())]
        self._label = label or next(iter(choices), SAMPLE)
        if self._label not in choices:
            known = ", ".join(choices) or "none"
            raise CadslError(f"no label `{self._label}`; this sweep has {known}", place)
        self._diagrams, self._targets = arrays[drawn], arrays[self._label]
        self._settings = list(np.ndindex(self._diagrams.shape[: len(self._axes)]))
        self._samples = range(attributes["samples"])[samples]
        if not self._samples or self._samples.step < 0:
            raise CadslError(f"{samples} has none of {attributes['samples']} samples", place)
        self._size, self._rng = size, None if seed is None else np.random.default_rng(seed)
        self.diagram_shape = self._diagrams.shape[len(self._axes) + 1 :]
        self.is_classes = self._label in self._axes
        self.label_shape = () if self.is_classes else self._targets.shape[len(self._axes) + 1 :]

    def __len__(self) -> int:
        return -(-len(self._settings) * len(self._samples) // self._size)

    def __iter__(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        rest: list[tuple[np.ndarray, np.ndarray]] = []
        for settings, samples in self._fill_pools():
            parts = [*rest, *(self._read(setting, samples) for setting in settings)]
            diagrams, labels = map(np.concatenate, zip(*parts, strict=True))
            del parts
            order = self._draw_order(len(labels))
            whole = len(order) - len(order) % self._size
            for chosen in order[:whole].reshape(-1, self._size):
                yield diagrams[chosen], labels[chosen]
            rest = [(diagrams[order[whole:]], labels[order[whole:]])]
        yield from (part for part in rest if len(part[1]))

    def _fill_pools(self) -> Iterator[tuple[list[tuple[int, ...]], range]]:
        room = max(1, _POOL_BYTES // (prod(self.diagram_shape) * self._diagrams.dtype.itemsize))
        depth = max(1, room // len(self._settings))
        firsts = range(0, len(self._samples), depth)
        for first in (firsts[i] for i in self._draw_order(len(firsts))):
            settings = [self._settings[i] for i in self._draw_order(len(self._settings))]
            for start in range(0, len(settings), room):
                yield settings[start : start + room], self._samples[first : first + depth]

    def _draw_order(self, count: int) -> np.ndarray:
        return np.arange(count) if self._rng is None else self._rng.permutation(count)

    def _read(self, setting: tuple[int, ...], samples: range) -> tuple[np.ndarray, np.ndarray]:
        where: tuple = (*setting, slice(samples.start, samples.stop, samples.step))
        diagrams = np.asarray(self._diagrams[where])
        if self.is_classes:
            return diagrams, np.full(len(samples), setting[self._axes.index(self._label)])
        return diagrams, np.asarray(self._targets[where])
