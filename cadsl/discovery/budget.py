"""The state of one search: its settings, its budget and the best explanation so far."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from cadsl.discovery.explanation import Explanation

DEFAULT_EVALUATIONS = 20_000

Population = Literal["seeded", "random"]


class OutOfTime(Exception):
    """The time limit has passed."""


@dataclass(eq=False)
class Search:
    """What the user asked for, and what has been spent and found.

    `radius` bounds the neighborhood, `gap` is the number of steps between frames, `evaluations`
    is how many sets of conditions evolution may score, and `time_limit` is in seconds. `report`
    hears what the search is doing. It is `exhausted` if the evaluations ran out while they still
    paid, and `interrupted` if the time did or the user stopped it.
    """

    seed: int = 0
    radius: int | None = None
    gap: int = 1
    evaluations: int = DEFAULT_EVALUATIONS
    time_limit: float | None = None
    population: Population = "seeded"
    report: Callable[[str], None] = lambda activity: None
    spent: int = 0
    exhausted: bool = False
    interrupted: bool = False
    best: Explanation | None = None
    started: float = field(default_factory=time.monotonic)

    @cached_property
    def rng(self) -> np.random.Generator:
        """The source of all the search's random choices."""
        return np.random.default_rng(self.seed)

    def tick(self, activity: str | None = None) -> None:
        """Raise `OutOfTime` if it is; call this often. An `activity` is shown as progress."""
        if activity is not None:
            self.report(activity)
        if self.time_limit is not None and time.monotonic() - self.started > self.time_limit:
            raise OutOfTime

    def offer(self, explanation: Explanation) -> None:
        """Keep an explanation of the user's data if it is the shortest so far."""
        if self.best is None or _rank(explanation) < _rank(self.best):
            self.best = explanation


def _rank(found: Explanation) -> tuple[bool, float]:
    """The bits count the first frames, since readings of the axes differ in which those are.

    A final fit comes first even so: it may be long only for the cells at the edge of a crop.
    """
    return not found.is_final, found.bits + found.observations.census.first_frame_bits
