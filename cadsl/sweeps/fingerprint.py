"""A digest of IR values that is the same in every process."""

from dataclasses import MISSING, Field, fields, is_dataclass
from functools import cache
from hashlib import sha256
from typing import Any

import numpy as np

from cadsl.model.arrays import FrozenArray
from cadsl.model.diagram import Diagram
from cadsl.model.expr import Expr, walk

_FORMAT_1_FIELDS = {
    "Aggregate": "op body",
    "Apply": "op args",
    "ArrayStart": "cells",
    "Automaton": "states grid rules allocation update phases neighborhoods",
    "Block": "cells",
    "CaseAllocation": "cases",
    "Cell": "offset plane",
    "Chance": "options",
    "Clause": "sources outcome guard",
    "Const": "value",
    "Coordinate": "axis",
    "Count": "states neighborhood",
    "Edge": "kind state",
    "Grid": "size edges",
    "Let": "name body",
    "MapAllocation": "cells",
    "Match": "cells symmetry",
    "Member": "value ranges",
    "Neighborhood": "shape dims radius centre cells",
    "Param": "name value",
    "Pattern": "size places indices corner",
    "PatternStart": "patterns",
    "RandomAllocation": "rules per_sample per_step",
    "RandomStart": "densities exact up_to overlay",
    "Rule": "name clauses notation",
    "Setting": "spec times previous",
    "Spec": "automaton start seed steps params measures expectations task",
    "State": "value",
    "States": "values names colors glyphs outside",
    "Sum": "neighborhood",
    "Table": "inputs diagram",
    "Total": "neighborhood scores plane",
    "Update": "scheme rate",
}
"""The names and the order that stored fingerprints depend on. This table never changes.

Any other field counts, with its name, only where it differs from its default. So the IR can gain
fields, and stores still resume.
"""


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
            parts = _list_fields(value)
        elif isinstance(value, tuple):
            parts = list(value)
        else:
            return str(value).encode()
        return type(value).__name__.encode() + b"".join(map(self.of, parts))


def _list_fields(value: Any) -> list[Any]:
    kind: type = type(value)
    fixed, defaults = _split_fields(kind)
    others = ((name, getattr(value, name)) for name in defaults)
    changed = [(name, held) for name, held in others if held != defaults[name]]
    return [getattr(value, name) for name in fixed] + changed


@cache
def _split_fields(kind: Any) -> tuple[list[str], dict[str, Any]]:
    """The fields of a class that always count, and the defaults of the others, by name."""
    fixed = _FORMAT_1_FIELDS.get(kind.__name__, "").split()
    others = {f.name: _get_default(f) for f in fields(kind) if f.compare and f.name not in fixed}
    return fixed, dict(sorted(others.items()))


def _get_default(field: Field) -> Any:
    return field.default if field.default_factory is MISSING else field.default_factory()
