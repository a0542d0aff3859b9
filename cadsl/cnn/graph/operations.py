"""The language's integer operations in a tensor library that has NumPy's names."""

from collections.abc import Callable
from typing import Any

from cadsl.model.evaluate import OPERATIONS, TESTS

_LOGIC = ("and", "or", "not")
_RENAMED = {"remainder": "mod"}


def operate(xp: Any, cast: Callable[[Any], Any], op: str, args: list[Any]) -> Any:
    """An operation on int32 tensors and plain numbers. `cast` turns truth values into int32."""

    def truth(value: Any) -> Any:
        return bool(value) if isinstance(value, int) else xp.not_equal(value, 0)

    if op == "if":
        return xp.where(truth(args[0]), *args[1:])
    name = (TESTS.get(op) or OPERATIONS[op]).__name__
    function = getattr(xp, _RENAMED.get(name, name))
    result = function(*(map(truth, args) if op in _LOGIC else args))
    return cast(result) if op in TESTS else result
