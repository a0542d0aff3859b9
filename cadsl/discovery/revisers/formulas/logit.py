"""A multinomial logit for the cells of one state, with errors judged by blocks.

Each target state has odds exp(η) against the reference outcome, which is to stay if any cell did.
A step of duration dt is that many chances to leave, so a cell stays with (1 + Σ odds)^-dt.
Coefficients are fitted by Fisher scoring. Their variance is the delete-a-block jackknife's in its
one-step form (Bell and McCaffrey's CR3), since cells near one another err together.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import log

import numpy as np

_RIDGE = 1 / 30**2
"""A faint prior on standardised coefficients, which keeps a term that never errs finite."""

_SHRINKAGE = 3.0
"""A coefficient z standard errors from 0 loses about this much over z² of itself. Between 2 and 5,
cross-validation over the quarters of a land-use map gave about the same gain.
"""

_ROUNDS, _CONVERGED_NATS = 40, 1e-3

LARGEST_ETA = 40
"""Log odds are cut off here, where the outcome is certain, so that no sum of odds overflows."""


@dataclass(frozen=True, eq=False)
class Responses:
    """What became of some cells: `outcomes` are numbers of targets, or -1 for the reference.

    Each cell stands for `weights` of them. Each of `partitions` lists the cells of each block.
    """

    outcomes: np.ndarray
    targets: int
    weights: np.ndarray
    durations: np.ndarray
    partitions: Sequence[Sequence[np.ndarray]]

    @cached_property
    def leavers(self) -> np.ndarray:
        """The cells that became a target, which are mostly few."""
        return np.flatnonzero(self.outcomes >= 0)


def compute_chances(eta: np.ndarray, durations: np.ndarray | float) -> np.ndarray:
    """The chance of each target, from log odds `[target, cell]`."""
    odds = np.exp(eta.clip(-LARGEST_ETA, LARGEST_ETA))
    total = odds.sum(axis=0)
    return odds * (-np.expm1(-durations * np.log1p(total)) / total)


class Logit:
    """The model at some coefficients. Row j of `design` is in the log odds of `owners[j]`."""

    def __init__(
        self,
        responses: Responses,
        design: np.ndarray,
        owners: np.ndarray,
        beta: np.ndarray,
        ridge: np.ndarray | float = _RIDGE,
    ) -> None:
        self._ridge = ridge * np.ones(len(beta))
        self._weights: dict[int, tuple[np.ndarray, ...]] = {}
        self.responses, self.design, self.owners, self.beta = responses, design, owners, beta
        spread = (owners == np.arange(responses.targets)[:, None]) * beta
        odds = np.exp((spread @ design).clip(-LARGEST_ETA, LARGEST_ETA))
        self._total = odds.sum(axis=0)
        self._shares = odds / self._total
        self._hazard = responses.durations * np.log1p(self._total)
        self.leaving = -np.expm1(-self._hazard)
        nats, left = self._hazard.copy(), responses.leavers
        nats[left] = -np.log(self._shares[responses.outcomes[left], left] * self.leaving[left])
        self.nats = float(responses.weights @ nats + self._ridge @ beta**2 / 2)

    @property
    def bits(self) -> float:
        """The length of the outcomes."""
        return self.nats / log(2)

    @cached_property
    def _derivatives(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The score of each η, and a and b of its information, a·ππᵀ + b·diag(π) for shares π."""
        it, staying_odds = self.responses, 1 / self.leaving - 1
        slope, left = it.durations * self._total / (1 + self._total), it.leavers
        pulls = -slope
        pulls[left] = staying_odds[left] * slope[left] - 1
        scores = pulls * self._shares
        scores[it.outcomes[left], left] += 1
        outer = staying_odds * slope**2 - self.leaving
        return scores * it.weights, outer * it.weights, self.leaving * it.weights

    def _sum_up(self, cells: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        """The score and the information that some cells give for the coefficients."""
        scores, outer, diagonal = (it[..., cells] for it in self._derivatives)
        design, owners = self.design[:, cells], self.owners
        if len(scores) == 1:  # its share is 1, and this takes a third of the time
            return design @ scores[0], (design * (outer + diagonal)) @ design.T
        shared = design * self._shares[:, cells][owners]
        information = (shared * outer) @ shared.T
        information += (shared * diagonal) @ design.T * (owners == owners[:, None])
        return (design @ scores.T)[np.arange(len(owners)), owners], information

    @cached_property
    def _newton(self) -> tuple[np.ndarray, np.ndarray]:
        score, information = self._sum_up(slice(None))
        return score - self._ridge * self.beta, information + np.diag(self._ridge)

    def maximize(self) -> "Logit":
        """The model at its likeliest coefficients."""
        best = self
        for _ in range(_ROUNDS):
            score, information = best._newton
            step = np.linalg.solve(information, score)
            if score @ step < _CONVERGED_NATS:
                break
            tries = (best._move(best.beta + step / 4**shorter) for shorter in range(8))
            if (better := next((it for it in tries if it.nats < best.nats), None)) is None:
                break
            best = better
        return best

    def _move(self, beta: np.ndarray) -> "Logit":
        return Logit(self.responses, self.design, self.owners, beta, self._ridge)

    @cached_property
    def _covariance(self) -> np.ndarray:
        return np.linalg.inv(self._newton[1])

    @cached_property
    def design_effects(self) -> np.ndarray:
        """How many times more each coefficient varies between blocks than it would by chance."""
        effects = [np.ones(len(self.beta))]
        for blocks in self.responses.partitions:
            scores, informations = map(np.array, zip(*map(self._sum_up, blocks), strict=True))
            shifts = np.linalg.solve(self._newton[1] - informations, scores[..., None])[..., 0]
            variances = (shifts**2).sum(axis=0) * (1 - 1 / len(blocks))
            effects.append(variances / np.diag(self._covariance))
        return np.asarray(np.max(effects, axis=0))

    @property
    def errors(self) -> np.ndarray:
        """The standard error of each coefficient."""
        return np.sqrt(np.diag(self._covariance) * self.design_effects)

    def measure_error(self, combination: np.ndarray, like: int) -> float:
        """The standard error of a weighted sum of coefficients, with the design effect of one."""
        return float(
            np.sqrt(combination @ self._covariance @ combination * self.design_effects[like])
        )

    def estimate_savings(self, columns: np.ndarray, target: int) -> np.ndarray:
        """About how many bits each of some terms `[term, cell]` would save: Rao's score test."""
        own, crossed, scores = self._weigh_for(target)
        sums = columns @ np.concatenate([scores[None], crossed]).T
        whole = np.einsum("ij,ij,j->i", columns, columns, own)
        left = whole - np.einsum("ij,jk,ik->i", sums[:, 1:], self._covariance, sums[:, 1:])
        is_new = left > 1e-4 * whole  # or else the term repeats those that there are
        return is_new * sums[:, 0] ** 2 / np.maximum(left, 1e-30) / (2 * log(2))

    def _weigh_for(self, target: int) -> tuple[np.ndarray, ...]:
        """Each cell's information on a target's η, alone and with each term, and its score."""
        if target not in self._weights:
            scores, outer, diagonal = self._derivatives
            is_own = (np.arange(len(scores)) == target)[:, None]
            pairs = self._shares[target] * (outer * self._shares + diagonal * is_own)
            parts = (pairs[target], pairs[self.owners] * self.design, scores[target])
            self._weights[target] = tuple(it.astype(np.float32) for it in parts)
        return self._weights[target]

    def add_term(self, column: np.ndarray, target: int) -> "Logit":
        """The fit with one more term."""
        design, owners = np.concatenate([self.design, column[None]]), np.append(self.owners, target)
        return Logit(self.responses, design, owners, np.append(self.beta, 0)).maximize()

    def shrink(self) -> "Logit":
        """The fit with each term drawn towards 0, since it was chosen for looking strong."""
        ridge = _SHRINKAGE * self.design_effects / np.maximum(self.beta**2, _RIDGE)
        ridge[: self.responses.targets] = _RIDGE
        return Logit(self.responses, self.design, self.owners, self.beta, ridge).maximize()

    def drop_term(self, number: int) -> "Logit":
        """The fit without one term."""
        column = self._covariance[number]
        beta = np.delete(self.beta - column * self.beta[number] / column[number], number)
        design, owners = np.delete(self.design, number, 0), np.delete(self.owners, number)
        starts = (beta, np.delete(self.beta, number))
        models = (Logit(self.responses, design, owners, it) for it in starts)
        return min(models, key=lambda it: it.nats).maximize()


def fit_intercepts(responses: Responses) -> Logit:
    """The Markov chain: a constant for each target."""
    counts = np.bincount(responses.outcomes + 1, responses.weights, responses.targets + 1)
    design = np.ones((responses.targets, len(responses.outcomes)))
    beta = np.log(counts[1:] / counts[0] / responses.durations.mean())
    return Logit(responses, design, np.arange(responses.targets), beta).maximize()
