"""Light cones across a gap: the updates behind a seen cell, and what tables make of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cadsl.discovery.latent.case_space import CaseSpace
from cadsl.discovery.latent.factor_graph import UNSEEN, FactorGraph

FREE = -1
"""In a table of outcomes: a case that may have any."""


@dataclass(frozen=True, eq=False)
class GapReplay:
    """What one table does between the seen frames.

    `cells` has each cell's state, or `UNSEEN` where holes leave it open. `wrong` lists the seen
    cells that the table cannot give. `support` counts the updates of each case, and `table` is
    `FREE` where there is none.
    """

    table: np.ndarray
    cells: np.ndarray
    wrong: np.ndarray
    support: np.ndarray


@dataclass(frozen=True, eq=False)
class LightCones:
    """A layout on the wiring of runs in which only every `gap`-th frame was seen."""

    wiring: FactorGraph
    layout: CaseSpace
    gap: int

    @cached_property
    def _writers(self) -> np.ndarray:
        """The update that writes each cell, or -1."""
        writers = np.full(len(self.wiring.seen), -1)
        writers[self.wiring.outputs] = np.arange(len(self.wiring.outputs))
        return writers

    @cached_property
    def _steps(self) -> list[np.ndarray]:
        """For each step of a gap, the updates whose cones cross no unknown edge."""
        wiring = self.wiring
        phases = (wiring.steps[wiring.outputs] - 1) % self.gap
        ready = (wiring.steps % self.gap == 0) | (wiring.seen != UNSEEN)
        steps = []
        for phase in range(self.gap):
            updates = np.flatnonzero(phases == phase)
            steps.append(updates[ready[wiring.inputs[:, updates]].all(axis=0)])
            ready[wiring.outputs[steps[-1]]] = True
        return steps

    @cached_property
    def targets(self) -> np.ndarray:
        """The seen cells that a table has to give."""
        cells = self.wiring.outputs[self._steps[-1]]
        return cells[self.wiring.seen[cells] != UNSEEN]

    def behind(self, targets: np.ndarray) -> list[np.ndarray]:
        """The updates that lead to some targets, step by step."""
        steps = [self._writers[targets]]
        for _ in range(self.gap - 1):
            read = np.unique(self.wiring.inputs[:, steps[0]])
            steps.insert(0, self._writers[read[self.wiring.seen[read] == UNSEEN]])
        return steps

    def met(self, tables: np.ndarray, steps: list[np.ndarray]) -> np.ndarray:
        """`[target, word]`: whether each of many tables can give the targets that steps lead to.

        `tables` is `[case, state, word]`, with a bit set where the table allows that outcome.
        """
        known, possible = self.wiring.outputs[:0], tables[0, :, None][:, :0]
        for updates in steps:
            inputs = self.wiring.inputs[:, updates]
            cells, places = np.unique(inputs, return_inverse=True)
            given = self._as_seen(cells, tables.shape[-1], tables.dtype)
            given[:, np.searchsorted(cells, known)] = 0
            given[: self.layout.states, np.searchsorted(cells, known)] = possible
            known = self.wiring.outputs[updates]
            possible = _compute_outcomes(self._reached(given, places.reshape(inputs.shape)), tables)
        return possible[self.wiring.seen[known], np.arange(len(known))]

    def replay(self, table: np.ndarray) -> GapReplay:
        """Run one table of outcomes from every seen frame to the next."""
        wiring, states = self.wiring, self.layout.states
        allowed = ((table[:, None] == np.arange(states)) | (table[:, None] == FREE))[..., None]
        possible = self._as_seen(np.arange(len(wiring.seen)), 1, np.dtype(bool))
        support = np.zeros(len(table), np.int64)
        for updates in self._steps:
            reached = self._reached(possible, wiring.inputs[:, updates])
            support += np.count_nonzero(reached, axis=(1, 2))
            possible[:states, wiring.outputs[updates]] &= _compute_outcomes(reached, allowed)
        choices = possible[..., 0].sum(axis=0)
        cells = np.where(choices == 1, possible[..., 0].argmax(axis=0), wiring.seen)
        wrong = self.targets[choices[self.targets] == 0]
        return GapReplay(np.where(support > 0, table, FREE), cells, wrong, support)

    def _as_seen(self, cells: np.ndarray, words: int, kind: np.dtype) -> np.ndarray:
        """`[state, cell, word]`, all ones where the cell may be in that state."""
        seen, labels = self.wiring.seen[cells], np.arange(self.layout.diagram.arities[0])[:, None]
        may = (seen == labels) | (seen == UNSEEN) & (labels < self.layout.states)
        return np.repeat(may[..., None] * ~np.zeros((), kind), words, axis=-1)

    def _reached(self, possible: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """`[case, update, word]`: the cases that the possible states of the inputs lead to."""
        reached = ~np.zeros((1, inputs.shape[1], possible.shape[-1]), possible.dtype)
        for level, cells in zip(self.layout.diagram.levels, inputs, strict=True):
            given = possible.take(cells, axis=1)
            before, reached = reached, np.zeros((level.max() + 1, *given.shape[1:]), given.dtype)
            for (node, state), following in np.ndenumerate(level):
                reached[following] |= before[node] & given[state]
        return reached


def _compute_outcomes(reached: np.ndarray, tables: np.ndarray) -> np.ndarray:
    """`[state, update, word]`: the outcomes that the tables allow for the cases reached."""
    possible = np.zeros((tables.shape[1], *reached.shape[1:]), reached.dtype)
    for updates, allowed in zip(reached, tables, strict=True):
        possible |= updates & allowed[:, None]
    return possible
