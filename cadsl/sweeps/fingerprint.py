"""A digest of IR values that is the same in every process."""

from dataclasses import fields, is_dataclass
from hashlib import sha256
from typing import Any

import numpy as np

from cadsl.model.arrays import FrozenArray
from cadsl.model.diagram import Diagram
from cadsl.model.expr import Expr, walk


def compute_fingerprint(value: Any) -> str:
    """Equal values have equal fingerprints, wherever their files lie and whatever their prose."""
    return _Digests().of(value).hex()


class _Digests:
    """Digests by identity, so that a part that many settings share is read once."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[Any, bytes]] = {}

    def of(self, value: Any) -> bytes:
        if id(value) not in self._known:
            # Children first, since expressions may be too deep for recursion.
            for part in walk([value]) if isinstance(value, Expr) else [value]:
                if id(part) not in self._known:
                    self._known[id(part)] = part, sha256(self._content(part)).digest()
        return self._known[id(value)][1]

    def _content(self, value: Any) -> bytes:
        if isinstance(value, np.ndarray):
            return f"{value.dtype} {value.shape}".encode() + value.tobytes()
        if isinstance(value, FrozenArray):
            parts = [value.array]
        elif isinstance(value, Diagram):
            parts = list(value.levels)
        elif is_dataclass(value):
            parts = [getattr(value, field.name) for field in fields(value) if field.compare]
        elif isinstance(value, tuple):
            parts = list(value)
        else:
            return str(value).encode()
        return type(value).__name__.encode() + b"".join(map(self.of, parts))
