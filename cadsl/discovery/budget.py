"""The one budget of a discovery: how far it may look, how much it may try, and for how long."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from typing import Literal

import numpy as np

DEFAULT_EVALUATIONS = 20_000
"""The sets of conditions that evolution may score: some seconds of work."""


SECONDS_PER_MILLION_CELLS = 55.0
"""The time limit where none is given, so that a million cells or fewer are done in a minute.

It counts CPU time, so that a busy machine gives the same answer as an idle one.
"""

Population = Literal["seeded", "random"]

Clock = Callable[[], float]

_ENFORCED: ContextVar[tuple["Budget", float] | None] = ContextVar("budget", default=None)


class OutOfTime(Exception):
    """The time limit has passed."""


def check_time(reserve: float = 0.0) -> None:
    """Raise `OutOfTime` if the budget being enforced has run out. Every inner loop calls this.

    From then on, it runs out early enough to `reserve` so many seconds for work after the search.
    """
    if enforced := _ENFORCED.get():
        budget, deadline = enforced
        reserve = max(reserve, budget.reserved)
        if budget.clock() + reserve > deadline:
            raise OutOfTime
        budget.reserved = reserve


@dataclass(eq=False)
class Budget:
    """The limits that the user set, the evaluations `spent`, and whether they `ran_out` too soon.

    `radius` bounds the neighborhood, `evaluations` is how many sets of conditions genetic
    programming may score, and `time_limit` is in seconds of a `clock` since `started`, of which
    some are `reserved` for printing. `progress` hears what is being done.
    """

    seed: int = 0
    radius: int | None = None
    evaluations: int = DEFAULT_EVALUATIONS
    time_limit: float = inf
    population: Population = "seeded"
    progress: Callable[[str], None] | None = None
    spent: int = 0
    ran_out: bool = False
    reserved: float = 0.0
    clock: Clock = time.monotonic
    started: float = field(default_factory=time.monotonic)

    @cached_property
    def rng(self) -> np.random.Generator:
        """The source of all the search's random choices."""
        return np.random.default_rng(self.seed)

    @contextmanager
    def enforce(self, grace: float = 0.0) -> Iterator[None]:
        """Hold `check_time` in this thread to the time limit, plus some seconds for wrapping up."""
        token = _ENFORCED.set((self, self.started + self.time_limit + grace))
        try:
            yield
        finally:
            _ENFORCED.reset(token)

    def announce(self, activity: str) -> None:
        """Show an activity as progress, and check the time."""
        if self.progress is not None:
            self.progress(activity)
        check_time()
