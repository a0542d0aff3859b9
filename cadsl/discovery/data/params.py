"""The fitted numbers of a rule that is stated outright."""

from itertools import count

from cadsl.discovery.data.observations import Observations
from cadsl.model.expr import Param


class ParamTable:
    """The `intervals` of some `param`s, each with a name that no other and no layer has."""

    def __init__(self, observations: Observations) -> None:
        self.intervals: dict[Param, tuple[float, float]] = {}
        self._taken = {layer.name for layer in observations.layers}

    def take_name(self, stem: str) -> str:
        """A free name, with a number after it if need be, for a `param` or a variable layer."""
        stem = stem.replace("-", "m")
        names = (f"{stem}{number}" if number > 1 else stem for number in count(1))
        self._taken.add(name := next(it for it in names if it not in self._taken))
        return name

    def add(self, stem: str, value: float, low: float, high: float) -> Param:
        """A new `param`."""
        self.intervals[param := Param(self.take_name(stem), value)] = float(low), float(high)
        return param
