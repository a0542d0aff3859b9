"""The fitted numbers of a rule that is stated outright."""

from itertools import count

from cadsl.discovery.data.observations import Observations
from cadsl.model.expr import Param


class ParamTable:
    """The `intervals` of some `param`s, each with a name that no other and no layer has."""

    def __init__(self, observations: Observations) -> None:
        self.intervals: dict[Param, tuple[float, float]] = {}
        self._taken = {layer.name for layer in observations.layers}

    def add(self, stem: str, value: float, low: float, high: float) -> Param:
        """A new `param`, with a number after its name if that is taken."""
        stem = stem.replace("-", "m")
        names = (f"{stem}{number}" if number > 1 else stem for number in count(1))
        self._taken.add(name := next(it for it in names if it not in self._taken))
        self.intervals[param := Param(name, value)] = float(low), float(high)
        return param
