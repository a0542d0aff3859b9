"""Fitting a family by the method of simulated moments: its trials should count as the data does."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cadsl.discovery.checks.groupings import shift_frames
from cadsl.discovery.checks.trials import take_excerpts
from cadsl.discovery.data.observations import Observations
from cadsl.discovery.revisers.particles.families import SWEEPS, ParticleFamily, find_bounds
from cadsl.model.expr import Expr
from cadsl.model.layer import Layer
from cadsl.model.neighborhood import Neighborhood
from cadsl.model.program import Program, lower

_NUDGE, _STRIDE = 0.12, 0.7
"""A number's change that measures its effect, and its largest in a round, as shares of its size."""

_LEAST_SIZE = 0.4
"""A number near 0 counts as this large, so that its nudge stands out from the trials' noise."""

_BANDS = 16
"""The parts of an excerpt that are counted apart, so that a few trials tell a variance."""


@dataclass(frozen=True, eq=False)
class Guess:
    """Values for a family's numbers, with so many sweeps in a step, and how ill they fit.

    `misfit` is about chi-squared. `program` makes one sweep, and reads the numbers from layers.
    """

    family: ParticleFamily
    program: Program
    sweeps: int
    values: np.ndarray
    misfit: float = np.inf
    errors: np.ndarray | None = None

    @classmethod
    def begin(cls, family: ParticleFamily, observations: Observations) -> "Guess":
        """The family's own values, and one sweep."""
        layers = {it: Layer(it.name, is_given=True) for it in (*family.params, SWEEPS)}
        reads: dict[Expr, Expr] = {param: layer.read for param, layer in layers.items()}
        automaton = replace(family.write(observations, reads), layers=tuple(layers.values()))
        return cls(family, lower(automaton), 1, np.array([it.value for it in family.params]))

    @cached_property
    def bounds(self) -> np.ndarray:
        """The least and the greatest values."""
        return np.array([find_bounds(it, self.sweeps) for it in self.family.params]).T


class Matcher:
    """Counts the cells that change by their state, their unlike neighbors, and what those did."""

    def __init__(self, observations: Observations, cells: Neighborhood, size: int) -> None:
        self.excerpts, self.places = take_excerpts(observations, size), list(cells.weights)
        self.unlike = [
            np.array([shift_frames(it.now, place) != it.now for place in self.places])
            for it in self.excerpts
        ]
        self.seen = self._count([it.after for it in self.excerpts]).sum(axis=0)

    def improve(self, guess: Guess, seed: int, trials: int = 1) -> Guess:
        """One round of Gauss and Newton's method, on the weighted counts.

        Nudged trials share the random numbers of the first. Several trials also give errors.
        """
        from scipy.optimize import lsq_linear

        seeds = range(seed, seed + trials)
        tried = np.array([self._try(guess, guess.values, it) for it in seeds])
        few = seeds[: 1 + trials // 4]
        mean, base = (it.sum(axis=1).mean(axis=0) for it in (tried, tried[: len(few)]))
        sizes = np.maximum(np.abs(guess.values), _LEAST_SIZE)
        nudges = _NUDGE * np.where(guess.values + _NUDGE * sizes > guess.bounds[1], -sizes, sizes)
        nudged = [
            np.mean([self._try(guess, guess.values + nudge, it).sum(axis=0) for it in few], axis=0)
            for nudge in np.diag(nudges)
        ]
        weights = self._weigh((mean + self.seen) / 2)
        slopes = weights @ (np.array(nudged) - base).T / nudges
        excess = weights @ (self.seen - mean)
        room = np.clip(guess.bounds - guess.values, -_STRIDE * sizes, _STRIDE * sizes)
        step = lsq_linear(slopes, excess, room, "bvls")
        values = np.clip(guess.values + step.x, *guess.bounds)
        errors = None
        if trials > 1:
            estimates = tried @ (np.linalg.pinv(slopes) @ weights).T
            variances = estimates.var(axis=0, ddof=1).sum(axis=0)
            errors = np.sqrt(variances * (1 + 1 / trials))
        return replace(guess, values=values, misfit=2 * step.cost, errors=errors)

    def _weigh(self, counts: np.ndarray) -> np.ndarray:
        """A matrix that scales counts by their errors. Directions count only by how they differ."""
        size, weights = len(self.places), np.eye(len(counts))
        weights[-4 * size :, -4 * size :] -= np.tile(np.eye(4), (size, size)) / size
        return np.asarray(weights / np.sqrt(counts + 1))

    def _try(self, guess: Guess, values: np.ndarray, seed: int) -> np.ndarray:
        names = [it.name for it in (*guess.family.params, SWEEPS)]
        given = dict(zip(names, [*values, guess.sweeps], strict=True))
        return self._count(
            it.try_out(guess.program, seed + (number << 16), guess.sweeps, **given)
            for number, it in enumerate(self.excerpts, 1)  # low seeds may have made the data
        )

    def _count(self, outcomes: Iterable[np.ndarray]) -> np.ndarray:
        """`[band, kind of change]`. The last kinds are by the direction of each unlike neighbor."""
        size = len(self.places)
        kinds, total = 12 * (size + 1), np.zeros(_BANDS * (12 * (size + 1) + 4 * size))
        for excerpt, unlike, after in zip(self.excerpts, self.unlike, outcomes, strict=True):
            changed = after != excerpt.now
            at = np.flatnonzero(changed & excerpt.inner)
            along = np.array([shift_frames(changed, it).ravel()[at] for it in self.places])
            differs, own = unlike.reshape(size, -1)[:, at], excerpt.now.ravel()[at] > 0
            traded, bands = along & differs, at * _BANDS // changed.size
            codes = differs.sum(axis=0) * 3 + traded.sum(axis=0).clip(0, 2)
            codes = (codes * 2 + (along & ~differs).any(axis=0)) * 2 + own
            way, pair = np.nonzero(differs)
            sides = kinds + 4 * way + 2 * traded[way, pair] + own[pair]
            for band, kind in ((bands, codes), (bands[pair], sides)):
                total += np.bincount(kind * _BANDS + band, minlength=len(total))
        return total.reshape(-1, _BANDS).T
