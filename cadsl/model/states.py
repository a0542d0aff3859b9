"""The states of an automaton.

A state has a *value*, which users see in arrays and expressions, and an *index*, its place in
the order of declaration. Engines store indices, one byte to a cell. The outside value, if there
is one, takes the index after the last state.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from cadsl.model import limits
from cadsl.model.arrays import find_integer_type
from cadsl.model.errors import CadslError


@dataclass(frozen=True)
class States:
    """State values in order. Names, colours (`#rrggbb`) and glyphs are by index, or empty.

    `has_ramp` says that some of the colours lie along a ramp, so that the states are a quantity.
    """

    values: tuple[int, ...]
    names: tuple[str, ...] = ()
    colors: tuple[str | None, ...] = ()
    glyphs: tuple[str | None, ...] = ()
    outside: int | None = None
    has_ramp: bool = field(default=False, compare=False)

    def __post_init__(self) -> None:
        if not self.values:
            raise CadslError("an automaton needs at least one state")
        limits.STATES.check(len(self.labels))
        limits.MAGNITUDE.check(max(map(abs, self.labels)))
        if self.outside in self.values:
            raise CadslError(f"the outside value {self.outside} is also a state")
        if len(set(self.values)) < len(self.values):
            raise CadslError("two states have the same value")

    @classmethod
    def numbered(cls, count: int) -> "States":
        """The unnamed states 0 to `count` - 1."""
        limits.STATES.check(count)
        return cls(tuple(range(count)))

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def labels(self) -> tuple[int, ...]:
        """Every value that a cell may hold, by index: the states, then the outside value."""
        return self.values if self.outside is None else (*self.values, self.outside)

    @cached_property
    def are_indices(self) -> bool:
        """Whether every label equals its index."""
        return self.labels == tuple(range(len(self.labels)))

    @cached_property
    def dtype(self) -> np.dtype:
        """The smallest integer type that holds every label."""
        return find_integer_type(min(self.labels), max(self.labels))

    def index(self, value: int) -> int:
        """The index of a label."""
        if value not in self.labels:
            raise CadslError(f"{value} is no state; the states are {self.describe()}")
        return self.labels.index(value)

    def name(self, value: int) -> str:
        """What a spec calls the label: its name if it has one, or else its number."""
        if self.names and value in self.values:
            return self.names[self.values.index(value)]
        return str(value)

    def describe(self) -> str:
        """The states in a few words, for messages."""
        shown = [f"{self.name(v)} = {v}" if self.names else str(v) for v in self.values]
        return ", ".join(shown if len(shown) <= 8 else [*shown[:3], "…", shown[-1]])

    def decode(self, indices: np.ndarray) -> np.ndarray:
        """Values for an array of indices; the same array where the two are the same."""
        return indices if self.are_indices else np.array(self.labels, self.dtype)[indices]

    def encode(self, values: np.ndarray) -> np.ndarray:
        """C-ordered byte indices for an array of values, which it may share memory with."""
        if self.are_indices and _are_below(values, len(self.labels)):
            return np.ascontiguousarray(values, np.uint8)
        order = np.argsort(self.labels).astype(np.uint8)
        ascending = np.array(self.labels)[order]
        places = np.searchsorted(ascending, values).clip(max=len(order) - 1)
        strangers = ascending[places] != values
        if strangers.any():
            raise CadslError(self._describe_stranger(values, strangers))
        return np.ascontiguousarray(order[places])

    def _describe_stranger(self, values: np.ndarray, strangers: np.ndarray) -> str:
        where = [int(i) for i in np.unravel_index(strangers.argmax(), strangers.shape)]
        message = (
            f"the value {values[tuple(where)]} at {where} is no state; "
            f"the states are {self.describe()}"
        )
        seen = np.unique(values)
        if len(seen) > len(self) or not np.isfinite(seen).all():
            return message
        pairs = ",".join(f"{v:g}={self.name(s)}" for v, s in zip(seen, self.values, strict=False))
        return f"{message}. To say which value is which state, add --labels {pairs}"


def _are_below(values: np.ndarray, count: int) -> bool:
    """Whether an array has an integer type, and holds only 0 to `count` - 1."""
    kind = values.dtype.kind
    return (kind in "bu" or (kind == "i" and values.min() >= 0)) and values.max() < count
