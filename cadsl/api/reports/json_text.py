"""A report as JSON."""

import json
from dataclasses import is_dataclass
from math import isfinite
from typing import Any

import numpy as np


def format_json(report: object) -> str:
    """Dataclasses become objects and arrays lists. A number that is not finite is null."""
    return json.dumps(_simplify(report))


def _simplify(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if is_dataclass(value):
        value = {field: getattr(value, field) for field in value.__dataclass_fields__}
    if isinstance(value, dict):
        return {name: _simplify(part) for name, part in value.items()}
    if isinstance(value, list | tuple):
        return [_simplify(part) for part in value]
    return None if isinstance(value, float) and not isfinite(value) else value
