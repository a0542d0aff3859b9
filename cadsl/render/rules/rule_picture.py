"""A rule as pictures of neighborhoods and their outcomes: all of them, or one of each kind."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from rich.console import Console, ConsoleOptions, RenderResult
from rich.segment import Segment
from rich.text import Text

from cadsl.model.expr import SELF, Count, Expr, Let, Sum, walk
from cadsl.model.rule import Rule
from cadsl.render.rules.cards import WIDEST, draw_card
from cadsl.render.rules.patches import PatchBatch, ReadCells, list_reads
from cadsl.render.rules.wording import Wording, find_conditions, group_states
from cadsl.render.terminal.layout import DIM, tile_blocks
from cadsl.render.terminal.lines import make_printable

_MOST_CARDS, _MOST_DRAWN_CELLS = 32, 1200
"""About a screenful of examples."""

_MOST_TRIALS, _TRIAL_BUDGET = 8192, 1 << 22
"""The random neighborhoods to pick examples from, and those times the work of evaluating one."""

_MOST_CAPTIONS, _LONGEST_CAPTION = 3, 24


@dataclass(frozen=True)
class RulePicture:
    """Every neighborhood of a small rule, and examples of a larger one.

    Examples are the sparsest of many random neighborhoods: one for each state and count if those
    are few, and otherwise one for each state, clause and outcome.
    """

    rule: Rule
    wording: Wording

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        states, dims = self.wording.states, self.wording.dims
        reach = max(max(read.neighborhood.reach) for read in list_reads(self.rule, states, dims))
        if (2 * reach + 1) ** max(dims - 1, 1) > WIDEST:
            yield Text(f"A neighborhood of radius {reach} is too wide to draw cell by cell.", "dim")
            return
        patches, captions, remark = self._choose_patches()
        outcomes, is_hexagonal = patches.list_outcomes(self.rule), self.wording.is_hexagonal
        cards = [
            draw_card(patches, row, outcomes[row], console, is_hexagonal)
            + [[Segment(f" {caption}", DIM)] for caption in captions[row]]
            for row in range(len(patches))
        ]
        for row in tile_blocks(cards, options.max_width, gap=3):
            yield make_printable([*row, []])
        yield Text(remark, "dim")

    def _choose_patches(self) -> tuple[PatchBatch, list[list[str]], str]:
        """The patches to draw, the captions of each, and what they are."""
        states, dims = self.wording.states, self.wording.dims
        sites = ReadCells.of(self.rule, states, dims)
        counts_say_it_better = dims > 1 and not self.rule.is_block and self._count_names
        if len(states) ** len(sites) <= _MOST_CARDS and not counts_say_it_better:
            every = np.indices((len(states),) * len(sites)).reshape(len(sites), -1).T[::-1]
            remark = f"All {len(every)} neighborhoods."
            return PatchBatch(sites, every, states, dims), [[]] * len(every), remark
        work = max(len(sites) * len(states), len(walk(self.rule.expressions())))
        trials = min(_MOST_TRIALS, max(256, _TRIAL_BUDGET // work))
        patches = PatchBatch(
            sites, _draw_random_cells(trials, len(sites), len(states)), states, dims
        )
        counts = self._list_counts(patches)
        rows, remark = self._pick_examples(patches, counts)
        captions = [[f"{name} = {n}" for name, n in counts[row]] for row in rows]
        return patches.select(rows), captions, remark

    @cached_property
    def _count_names(self) -> dict[Expr, str]:
        """The rule's counts and sums whose names are brief enough to stand under a card."""
        return {
            condition: name
            for condition in find_conditions(self.rule.clauses)
            if isinstance(condition.body if isinstance(condition, Let) else condition, Count | Sum)
            and len(name := self.wording.format_expr(condition)) <= _LONGEST_CAPTION
        }

    def _list_counts(self, patches: PatchBatch) -> list[tuple[tuple[str, int], ...]]:
        """For each patch, the counts and sums that matter in its state, by name and value."""
        names = self._count_names
        relevant = {
            value: [condition for condition in find_conditions(clauses) if condition in names]
            for clauses, values in group_states(self.rule, self.wording.states).items()
            for value in values
        }
        own, *columns = (column.tolist() for column in patches.evaluate([SELF, *names]))
        values = dict(zip(names, columns, strict=True))
        return [
            tuple((names[c], values[c][row]) for c in relevant[state][:_MOST_CAPTIONS])
            for row, state in enumerate(own)
        ]

    def _pick_examples(self, patches: PatchBatch, counts: list[tuple]) -> tuple[np.ndarray, str]:
        own = patches.evaluate([SELF])[0].tolist()
        fired, options = patches.find_clauses(self.rule).tolist(), patches.list_outcomes(self.rule)
        most = min(_MOST_CARDS, max(4, _MOST_DRAWN_CELLS // len(patches.sites)))
        rows = _find_firsts(zip(own, counts, fired, options, strict=True))
        if any(counts) and len(rows) <= most:
            return rows, "One example for each state and each count that matters."
        news = [tuple(new for new, _ in listed) for listed in options]
        rows = _find_firsts(zip(own, fired, news, strict=True))
        if len(rows) <= most:
            return rows, "One example of each kind of change."
        changes = [row for row in rows if news[row] != ((own[row],),)] or list(rows)
        spread = np.unique(np.linspace(0, len(changes) - 1, most).astype(int))
        return np.array(changes)[spread], f"{len(spread)} examples among many kinds of change."


def _draw_random_cells(trials: int, sites: int, states: int) -> np.ndarray:
    """Rows of state indices, the sparsest first. Each row has its own mix of a few states."""
    rng = np.random.default_rng(0)
    kinds = min(states, 4)
    palettes = rng.permuted(np.tile(np.arange(states, dtype=np.uint8), (trials, 1)), axis=1)
    if states > kinds:
        palettes[::2, 0] = 0  # Large tables mostly describe patterns on an empty ground.
    bounds = rng.dirichlet([0.6] * kinds, trials).cumsum(axis=1)[:, None, :-1]
    picks = (rng.random((trials, sites, 1)) > bounds).sum(axis=2)
    cells = np.take_along_axis(palettes, picks, axis=1)
    return cells[np.argsort(np.count_nonzero(cells, axis=1), kind="stable")]


def _find_firsts(keys: Iterable[tuple[Hashable, ...]]) -> np.ndarray:
    """The first row that has each key, in the order of the keys."""
    rows: dict[tuple, int] = {}
    for row, key in enumerate(keys):
        rows.setdefault(key, row)
    return np.array([rows[key] for key in sorted(rows)])
