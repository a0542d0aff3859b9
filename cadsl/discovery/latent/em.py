"""Fitting a table and a rate of misreading to frames whose true cells are hidden (EM)."""

from functools import cached_property

import numpy as np

from cadsl.discovery.data.crops import widen_runs
from cadsl.discovery.data.observations import Observations, ObservedRun
from cadsl.discovery.latent.belief_propagation import Beliefs
from cadsl.discovery.latent.case_space import CaseSpace
from cadsl.discovery.latent.confusion import fit_confusion
from cadsl.discovery.latent.factor_graph import UNSEEN, build_factor_graph
from cadsl.discovery.latent.mixture_em import compute_responsibilities
from cadsl.discovery.mdl import count_probability_bits

_FIRST_NOISE = 0.15
"""The rate that EM starts from: high, so that it does not trust a wrong table early."""

_NEVER = 1e-6
"""What stands in for a chance of 0, so that one contradiction costs 20 bits and not all."""

_WORK = 60_000_000
"""Branches of a diagram times cells: what one sweep may cost, which is about 0.1 s."""

_SETTLED = 2e-4
"""Bits saved for each update by one more sweep, below which it is not worth making."""

_TABLE_STEPS = 4
_MOMENTUM = 0.9
"""The M steps made for each sweep, and the share of the last move that the next repeats."""

_SWEEPS_BEFORE_NOISE = 3
"""Until the table has taken shape, any rate of misreading would fit as well as none."""


def count_affordable_cells(space: CaseSpace) -> int:
    """How many cells to infer at once."""
    return int(np.clip(_WORK // space.diagram.entries, 8_000, 300_000))


class Inference:
    """One case space's account of some observations, which gets better with each `sweep`.

    `table` is `[case, state]`, the chance of each outcome, and `noise` the chance that a cell is
    misread as one of the other states. If that clearly differs by state, `confusion` has it as
    `[true state, state read]`. `bits` codes the seen cells after the first frames.
    It leaps while messages swing, so `least_bits` is the better guide to a short trial.
    """

    def __init__(
        self,
        observations: Observations,
        space: CaseSpace,
        table: np.ndarray,
        noise: float = _FIRST_NOISE,
    ) -> None:
        self.observations, self.space = observations, space
        self.noise, self._least_noise = max(noise, _NEVER / 10), _NEVER / 10
        self.widened = widen_runs(observations, space.find_reach(observations))
        self.graph = build_factor_graph(self.widened, space.window)
        self.table = _normalize_table(table)
        self.rules = len(self.table) // space.size
        self.beliefs = Beliefs(self.graph, space.diagram, self.rules)
        self.bits, self.least_bits, self.sweeps = np.inf, np.inf, 0
        self._before = self.table
        self.confusion: np.ndarray | None = None

    def sweep(self) -> float:
        """Pass messages once and refit the noise. The result is the bits saved for each update."""
        outside = len(self.observations.states.labels) - self.space.states
        whole = self.beliefs.sweep(
            np.pad(self.table, ((0, 0), (0, outside))), self._compute_evidence()
        )
        before, self.bits = self.bits, whole - self.observations.census.first_frame_bits
        self.least_bits, self.sweeps = min(self.least_bits, self.bits), self.sweeps + 1
        if self.sweeps >= _SWEEPS_BEFORE_NOISE:
            self._fit_noise()
        return (before - self.bits) / max(1, len(self.graph.outputs))

    def settle(self, sweeps: int) -> bool:
        """Sweep with the table as it is, at most so many times; true if that stopped paying."""
        return any(abs(self.sweep()) < _SETTLED for _ in range(sweeps))

    def expect_rare_errors(self) -> None:
        """Suppose that some cell was misread, even one that a single update reads."""
        self.noise = self._least_noise = max(1 / len(self._read), 30 * _NEVER)
        self.beliefs.lift_limits()

    def fit_table(self) -> None:
        """Move the table toward the outcomes that the beliefs expect.

        EM creeps along the ridge where neighboring cases trade outcomes, so each move carries on
        part of the one before, for as long as the bits fall.
        """
        table = self.table
        for _ in range(_TABLE_STEPS):
            table = _normalize_table(self.count_expected(table) + 1e-3)
        is_gaining = self.sweeps > 1 and self.bits <= self.least_bits
        ahead = (table / self._before).clip(0.5, 2) ** (_MOMENTUM * is_gaining)
        self._before, self.table = table, _normalize_table(table * ahead)

    def set_table(self, weights: np.ndarray) -> None:
        """Make each outcome's chance proportional to its weight."""
        self._before = self.table = _normalize_table(weights)

    def count_expected(self, table: np.ndarray) -> np.ndarray:
        """How many updates of each case are expected to have had each outcome."""
        cases, outcomes = self.beliefs.cases, self.beliefs.outcomes[: self.space.states]
        return table * (cases @ (outcomes / self._compute_likelihoods(table)).T).astype(np.float64)

    def count_effective(self) -> np.ndarray:
        """Counts of fully seen updates that would say about as much of the table as these do."""
        outcomes = self.beliefs.outcomes[: self.space.states] / self._compute_likelihoods(
            self.table
        )
        sure = self.table**2 * (self.beliefs.cases**2 @ (outcomes**2).T)
        return self.table * sure.sum(axis=1, keepdims=True) * (sure >= 1)

    @property
    def randomness(self) -> float:
        """The share of updates that go against the commonest outcome of their case."""
        counts = self.count_expected(self.table)
        return float(1 - counts.max(axis=1).sum() / (counts.sum() + 1e-9))

    def count_table_bits(self) -> float:
        """Stating the table's probabilities as they stand."""
        counts = self.count_expected(self.table)
        free = np.maximum((counts >= 0.5).sum(axis=1) - 1, 0)
        pairs = zip(counts.sum(axis=1).tolist(), free.tolist(), strict=True)
        return sum(
            (cases >= 0.5) * np.log2(self.space.states) + number * count_probability_bits(cases)
            for cases, number in pairs
        )

    def compute_preferences(self) -> np.ndarray:
        """As `[case, state]`, the bits saved if that case alone had that outcome for certain."""
        outcomes = self.beliefs.outcomes[: self.space.states]
        likelihoods = self._compute_likelihoods(self.table)
        saved = np.zeros(self.table.shape)
        for case, weights in enumerate(self.beliefs.cases):
            some = np.flatnonzero(weights > 1e-4 * likelihoods)
            given = outcomes[:, some]
            change = (given - self.table[case] @ given) * (weights[some] / likelihoods[some])
            saved[case] = np.log2(np.maximum(1 + change, _NEVER)).sum(axis=1)
        return saved

    def infer_frames(self, sure: float = 0.0) -> Observations:
        """Each cell's likeliest state, marked unseen where its chance is not above `sure`."""
        chances = self._compute_marginals()
        cells = self.graph.fold(chances.argmax(axis=0).astype(np.uint8), self.widened)
        seen = self.graph.fold(chances.max(axis=0) > sure, self.widened)
        runs = []
        for run, likeliest, known in zip(self.observations.runs, cells, seen, strict=True):
            margins = np.subtract(likeliest.shape, run.cells.shape) // 2
            inner = tuple(slice(m, n - m) for m, n in zip(margins, known.shape, strict=True))
            holes = None if known[inner].all() else known[inner]
            runs.append(ObservedRun(likeliest[inner], holes, origin=run.origin))
        return self.observations.with_runs(runs)

    @property
    def misreadings(self) -> float:
        """How many of the seen cells are expected to be wrong."""
        return float(self._find_misread().sum())

    def measure_unevenness(self) -> float:
        """By how many standard errors misreadings bunch up, at some cells or in some frames.

        Chance spreads them evenly. A wrong rule needs them where it fails.
        """
        misread, steps = self._find_misread(), self.graph.steps[self._read]
        sites = self._read % self.widened.runs[0].cells[0, 0].size
        rate, scores = misread.mean(), []
        for groups in (sites, steps):
            sizes = np.bincount(groups)
            expected = rate * sizes
            excess = np.maximum(np.bincount(groups, misread) - 1.1 * expected, 0)
            spread = np.sqrt((expected + 2 * expected**2).sum())
            scores.append(float(excess @ excess - expected.sum()) / (spread + 1))
        return max(scores)

    @property
    def guesses(self) -> float:
        """How much had to be inferred, in misread cells. A hole is a far easier guess."""
        holes = np.count_nonzero(self.graph.seen[self.graph.outputs] == UNSEEN)
        return self.misreadings + holes / 4

    def _find_misread(self) -> np.ndarray:
        """The chance that each seen cell is wrong."""
        return 1 - self._compute_marginals()[self.graph.seen[self._read], self._read]

    def _compute_marginals(self) -> np.ndarray:
        return self.beliefs.compute_marginals(self._compute_evidence())[0][:, self.graph.variables]

    def _compute_likelihoods(self, table: np.ndarray) -> np.ndarray:
        outcomes = self.beliefs.outcomes[: self.space.states]
        return np.einsum("su,su->u", table.T @ self.beliefs.cases, outcomes) + 1e-20

    @cached_property
    def _read(self) -> np.ndarray:
        """The cells that were seen, rightly or wrongly."""
        seen = self.graph.seen
        return np.flatnonzero((seen >= 0) & (seen < self.space.states) & (self.graph.steps >= 0))

    @cached_property
    def _unexplained(self) -> tuple[np.ndarray, np.ndarray]:
        """The cells that no update writes, and how often each state was seen in their frames."""
        graph, states = self.graph, self.space.states
        free = (graph.steps >= 0) & (graph.seen != states)
        free[graph.outputs] = free[graph.repeats] = False
        codes = graph.steps[self._read] * states + graph.seen[self._read]
        counts = np.bincount(codes, minlength=(graph.steps.max() + 1) * states) + 0.5
        shares = _normalize_table(counts.reshape(-1, states))
        return np.flatnonzero(free), shares[graph.steps[free]].T

    def _compute_prior(self) -> np.ndarray:
        """`[state, cell]`: the true frequencies behind those seen, where no update says better."""
        states, labels = self.space.states, len(self.observations.states.labels)
        prior = np.ones((labels, len(self.graph.seen)), np.float32)
        cells, shares = self._unexplained
        if self.confusion is None:
            true = shares - self.noise / (states - 1)
        else:
            true = np.linalg.pinv(self.confusion.T) @ shares
        shares = np.maximum(true, shares / 50)
        prior[:states, cells] = shares / shares.sum(axis=0)
        return prior

    def _compute_evidence(self) -> np.ndarray:
        """`[state, cell]`: the prior, times the likelihood of every look at a variable."""
        evidence, repeats = self._compute_readings() * self._compute_prior(), self.graph.repeats
        np.multiply.at(evidence.T, self.graph.variables[repeats], evidence.T[repeats])
        evidence[:, repeats] = np.eye(len(evidence), 1)
        return evidence

    def _compute_readings(self) -> np.ndarray:
        states, labels = self.space.states, len(self.observations.states.labels)
        reading = np.eye(labels, labels + 1, dtype=np.float32)
        reading[:states, :states] *= 1 - self.noise * states / (states - 1)
        reading[:states, :states] += self.noise / (states - 1)
        if self.confusion is not None:
            reading[:states, :states] = self.confusion
        reading[:states, UNSEEN] = 1
        evidence = reading.take(self.graph.seen, axis=1)
        evidence[:, :labels] = np.eye(labels)
        return evidence

    def _fit_noise(self) -> None:
        """Newton's method on how well the other cells foretell each update's outcome as seen.

        The first moves are short: a sudden fall would make the messages swing.
        """
        states = self.space.states
        written = self.graph.outputs[self.graph.seen[self.graph.outputs] != UNSEEN]
        foretold = self.beliefs.compute_marginals(self._compute_prior())[0][:states].take(
            written, axis=1
        )
        if len(self.graph.repeats):
            others = self._compute_evidence()[:states, written]
            foretold *= others / self._compute_readings()[:states, written]
        foretold /= foretold.sum(axis=0) + 1e-30
        right = np.take_along_axis(foretold, self.graph.seen[None, written], axis=0)[0]
        slope = (1 - right) / (states - 1) - right
        for _ in range(min(4, 1 + self.sweeps - _SWEEPS_BEFORE_NOISE)):
            pull = slope / (right + np.float32(self.noise) * slope)
            step = float(pull.sum()) / (float(pull @ pull) + 1e-9)
            self.noise = float(np.clip(self.noise + step, self.noise / 2, self.noise * 2))
            self.noise = float(np.clip(self.noise, self._least_noise, 0.45))
        self.confusion = fit_confusion(
            foretold, self.graph.seen[written], self.noise, self.confusion
        )


class MixedInference(Inference):
    """An inference in which each cell of the grid follows one of several tables.

    `tables` is `[rule, case, state]` and `shares` is `[rule, 1, 1, z, y, x]`. `costs`, of that
    shape too, has the bits of each cell's updates under each rule.
    """

    def __init__(
        self, observations: Observations, space: CaseSpace, tables: np.ndarray, shares: np.ndarray
    ) -> None:
        super().__init__(observations, space, tables.reshape(-1, space.states))
        self.shares, self.costs = shares, np.zeros_like(shares)
        grid = shares.shape[-3:]
        margins = np.subtract(self.widened.runs[0].cells.shape[-3:], grid) // 2
        sites = np.pad(np.arange(shares[0].size).reshape(grid), margins[:, None]).ravel()
        self._sites = sites[(self.graph.inputs[0] - len(space.labels.labels)) % len(sites)]

    def sweep(self) -> float:
        """Pass messages once, and refit the noise and each cell's shares."""
        shares = np.maximum(self.shares.reshape(self.rules, -1), _NEVER)
        self.beliefs.shares = shares.take(self._sites, axis=1)
        saved = super().sweep()
        cases = self.beliefs.cases.reshape(self.rules, self.space.size, -1).sum(axis=0)
        outcomes = self.beliefs.outcomes[: self.space.states]
        for costs, table in zip(self.costs, np.split(self.table, self.rules), strict=True):
            bits = -np.log2(np.einsum("su,su->u", table.T @ cases, outcomes) + _NEVER)
            costs.flat = np.bincount(self._sites, bits, costs.size)
        if self.sweeps >= _SWEEPS_BEFORE_NOISE:
            self.shares = compute_responsibilities(self.costs, self.shares)
        return saved


def _normalize_table(weights: np.ndarray) -> np.ndarray:
    shares = np.maximum(weights / weights.sum(axis=1, keepdims=True), _NEVER)
    return (shares / shares.sum(axis=1, keepdims=True)).astype(np.float32)
