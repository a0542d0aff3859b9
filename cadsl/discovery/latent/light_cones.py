"""Light cones across a gap: the updates behind a seen cell, and what tables make of them."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from cadsl.discovery.budget import check_time
from cadsl.discovery.data.observations import Observations
from cadsl.discovery.latent.case_space import CaseSpace
from cadsl.discovery.latent.factor_graph import UNSEEN, FactorGraph, build_factor_graph

FREE = -1
"""In a table of outcomes: a case that may have any."""

_CHAIN_DEPTH = 3
"""How much further back than the gap a cone is followed where updates read their own frame."""


@dataclass(frozen=True, eq=False)
class GapReplay:
    """What one table does between the seen frames.

    `cells` has each cell's state, or `UNSEEN` where holes leave it open. Of the seen cells, the
    table gives `right` many for certain, and cannot give those listed as `wrong`. `support` counts
    the updates of each case, and `table` is `FREE` where there is none.
    """

    table: np.ndarray
    cells: np.ndarray
    right: int
    wrong: np.ndarray
    support: np.ndarray


@dataclass(frozen=True, eq=False)
class LightCones:
    """A case space on runs of which only every `gap`-th frame was seen."""

    frames: Observations
    space: CaseSpace
    gap: int

    @cached_property
    def graph(self) -> FactorGraph:
        """The updates of the runs."""
        return build_factor_graph(self.frames, self.space.window)

    @cached_property
    def known(self) -> np.ndarray:
        """Each variable's state, if it was seen in any of its cells."""
        graph, known = self.graph, self.graph.seen.copy()
        repeats = graph.repeats[known[graph.repeats] != UNSEEN]
        known[graph.variables[repeats]] = known[repeats]
        return known

    @cached_property
    def targets(self) -> np.ndarray:
        """The seen variables that a table has to give."""
        return self.graph.outputs[self.known[self.graph.outputs] != UNSEEN]

    @cached_property
    def is_chained(self) -> bool:
        """Whether updates read cells of the frame that they write, so that cones have no end."""
        return bool((self._lags == 0).any())

    @cached_property
    def _lags(self) -> np.ndarray:
        """How many frames back the hidden cells that some updates read lie."""
        graph = self.graph
        some = np.s_[..., :: max(1, len(graph.outputs) // 997)]
        lags = graph.steps[graph.outputs[some]] - graph.steps[graph.inputs[some]]
        return lags[self.known[graph.inputs[some]] == UNSEEN]

    @cached_property
    def _writers(self) -> np.ndarray:
        """The update that writes each cell, or -1."""
        writers = np.full(len(self.known), -1)
        writers[self.graph.outputs] = np.arange(len(self.graph.outputs))
        return writers

    @cached_property
    def _batches(self) -> list[np.ndarray]:
        """The updates in an order of dependence: all gaps at once, unless they are linked."""
        steps = self.graph.steps[self.graph.outputs] - 1
        steps = steps if (self._lags > 1).any() else steps % self.gap
        order = np.argsort(steps, kind="stable")
        return np.split(order, np.flatnonzero(np.diff(steps[order])) + 1)

    def find_nearest(self, targets: np.ndarray, count: int) -> np.ndarray:
        """So many targets, those nearest to the first in its own frame coming first."""
        shape = self.frames.runs[0].cells.shape[2:]
        frames, sites = np.divmod(targets - len(self.space.labels.labels), np.prod(shape))
        places = np.array(np.unravel_index(sites, shape))
        apart = np.abs(places - places[:, :1]).max(axis=0)
        return targets[np.lexsort((apart, np.abs(frames - frames[0]) // self.gap))[:count]]

    def trace_back(self, targets: np.ndarray) -> list[np.ndarray]:
        """The updates that lead to some targets, in batches of which each reads earlier ones."""
        batches = [self._writers[targets]]
        while not self.is_chained or len(batches) < self.gap + _CHAIN_DEPTH:
            read = np.unique(self.graph.inputs[:, batches[0]])
            writers = self._writers[read[self.known[read] == UNSEEN]]
            if not (writers >= 0).any():
                break
            batches.insert(0, writers[writers >= 0])
        return batches

    def test_tables(self, tables: np.ndarray, batches: list[np.ndarray]) -> np.ndarray:
        """`[target, word]`: whether each of many tables can give the targets of the last batch.

        `tables` is `[case, state, word]`, with a bit set where the table allows that outcome.
        """
        graph = self.graph
        cells = np.unique(graph.inputs[:, np.concatenate(batches)])
        possible = self._list_possible(cells, tables.shape[-1], tables.dtype)
        for updates in batches:
            check_time()
            _, new = self._step(possible, cells.searchsorted(graph.inputs[:, updates]), tables)
            if updates is not batches[-1]:
                possible[: len(new), cells.searchsorted(graph.outputs[updates])] = new
        return new[self.known[graph.outputs[updates]], np.arange(len(updates))]

    def replay(self, table: np.ndarray) -> GapReplay:
        """Run one table of outcomes from every seen frame to the next."""
        graph, known, states = self.graph, self.known, self.space.states
        allowed = (table[:, None] == np.arange(states)) | (table[:, None] == FREE)
        possible = self._list_possible(np.arange(len(known)), 1, np.dtype(bool))
        if self.is_chained:
            self._sweep(possible[..., 0], allowed)
        support, made = np.zeros(len(table), np.int64), possible[..., 0].copy()
        certain = np.zeros(len(known), bool)
        for updates in self._batches:
            check_time()
            outputs = graph.outputs[updates]
            reached, new = self._step(possible, graph.inputs[:, updates], allowed[..., None])
            support += np.count_nonzero(reached, axis=(1, 2))
            made[:states, outputs], certain[outputs] = new[..., 0], new.sum(axis=0)[:, 0] == 1
            hidden = known[outputs] == UNSEEN
            possible[:states, outputs[hidden]] = new[:, hidden]
        cells = np.where(possible.sum(axis=0) == 1, possible.argmax(axis=0), UNSEEN)[:, 0]
        cells, is_seen = cells[graph.variables], graph.seen != UNSEEN
        wrong = self.targets[~made[known[self.targets], self.targets]]
        certain[wrong] = False
        right = int(np.count_nonzero(is_seen & certain[graph.variables]))
        return GapReplay(np.where(support > 0, table, FREE), cells, right, wrong, support)

    def _sweep(self, possible: np.ndarray, allowed: np.ndarray) -> None:
        """Narrow down the hidden cells one after another, with sets of states as bits."""
        levels = [level.tolist() for level in self.space.diagram.levels]
        states = range(len(possible))
        outcomes = [sum(1 << state for state in np.flatnonzero(row).tolist()) for row in allowed]

        @cache
        def step(*inputs: int) -> int:
            check_time()
            nodes = {0}
            for level, held in zip(levels, inputs, strict=True):
                nodes = {level[node][s] for s in states if held >> s & 1 for node in nodes}
            return sum(1 << s for s in states if any(outcomes[case] >> s & 1 for case in nodes))

        sets = (possible.T @ np.array([1 << state for state in states], object)).tolist()
        hidden = self.known[self.graph.outputs] == UNSEEN
        outputs = self.graph.outputs[hidden].tolist()
        for output, inputs in zip(outputs, self.graph.inputs.T[hidden].tolist(), strict=True):
            sets[output] = step(*[sets[cell] for cell in inputs])
        for state in states:
            possible[state, outputs] = [sets[output] >> state & 1 for output in outputs]

    def _list_possible(self, cells: np.ndarray, words: int, kind: np.dtype) -> np.ndarray:
        """`[state, cell, word]`, all ones where the cell may be in that state."""
        seen, labels = self.known[cells], np.arange(self.space.diagram.arities[0])[:, None]
        may = (seen == labels) | (seen == UNSEEN) & (labels < self.space.states)
        return np.repeat(may[..., None] * ~np.zeros((), kind), words, axis=-1)

    def _step(
        self, possible: np.ndarray, inputs: np.ndarray, tables: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The cases that some updates may meet, and the states that they may write.

        These are `[case, update, word]` and `[state, update, word]`.
        """
        reached = ~np.zeros((1, inputs.shape[1], possible.shape[-1]), possible.dtype)
        for level, cells in zip(self.space.diagram.levels, inputs, strict=False):
            given = possible.take(cells, axis=1)
            before, reached = reached, np.zeros((level.max() + 1, *given.shape[1:]), given.dtype)
            for (node, state), following in np.ndenumerate(level):
                reached[following] |= before[node] & given[state]
        outcomes = np.zeros((tables.shape[1], *reached.shape[1:]), reached.dtype)
        for updates, allowed in zip(reached, tables, strict=True):
            outcomes |= updates & allowed[:, None]
        if self.graph.needed is None:
            return reached, outcomes
        new, operands = np.zeros_like(outcomes), possible.take(inputs[-1], axis=1)
        for (state, operand), outcome in np.ndenumerate(self.graph.needed):
            new[state] |= outcomes[outcome] & operands[operand]
        return reached, new
