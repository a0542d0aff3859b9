"""The language's operations in a tensor library that has NumPy's names."""

from collections.abc import Callable
from typing import Any

from cadsl.cnn.graph.layers import Operation
from cadsl.model.core.evaluate import DRAWS, OPERATIONS, ROUNDED, ROUNDINGS, TESTS

_LOGIC = ("and", "or", "not")
_RENAMED = {"remainder": "mod", "float_power": "power"}


def operate(xp: Any, cast: Callable[[Any, str], Any], layer: Operation, args: list[Any]) -> Any:
    """An operation on tensors and plain numbers. `cast` gives a tensor another type."""

    def truth(value: Any) -> Any:
        return bool(value) if isinstance(value, int) else xp.not_equal(value, 0)

    op = layer.op
    tested = len(args) if op in _LOGIC else op == "if"
    args = [truth(x) if i < tested else cast(x, layer.dtype) for i, x in enumerate(args)]
    if op == "if":
        return xp.where(*args)
    if op == "threshold" or op in ROUNDINGS:
        return _round_to_whole(xp, op, args[0])
    if op == "//" and layer.dtype == "float64":
        # The floor of a rounded quotient can be one too large.
        return xp.round(xp.divide(xp.subtract(args[0], xp.mod(*args)), args[1]))
    name = (TESTS.get(op) or OPERATIONS[op]).__name__
    result = getattr(xp, _RENAMED.get(name, name))(*args)
    if op in ("min", "max") and layer.dtype == "float64":
        for x in args:  # XLA's own would drop a NaN.
            result = xp.where(xp.equal(x, x), result, x)
    return cast(result, "int32") if op in TESTS else result


def _round_to_whole(xp: Any, op: str, value: Any) -> Any:
    value = xp.where(xp.equal(value, value), value, 0)
    if op == "threshold":
        return xp.round(xp.multiply(xp.clip(value, 0.0, 1.0), float(DRAWS)))
    whole = xp.floor(xp.add(value, 0.5)) if op == "round" else getattr(xp, op)(value)
    return xp.clip(whole, float(-ROUNDED), float(ROUNDED))
