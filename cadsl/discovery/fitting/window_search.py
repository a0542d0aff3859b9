"""Growing the window, under every reading and scheme, until a rule fits its cases exactly."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from cadsl.discovery.budget import Budget
from cadsl.discovery.conditions.proposals import EXACT, RANDOM_POPULATION
from cadsl.discovery.conditions.scoring import Scorer
from cadsl.discovery.data.crops import take_excerpt
from cadsl.discovery.data.observations import Observations
from cadsl.discovery.data.sampling import sample_cases
from cadsl.discovery.data.windows import (
    count_resting,
    list_radii,
    make_window,
    read_slabs,
)
from cadsl.discovery.explanation import Start
from cadsl.discovery.fitting.single_rule import SAMPLE, add_fit, fit_all_data, fit_exactly
from cadsl.discovery.synthesis.selection import write_rule
from cadsl.discovery.tables.cases import Window, find_reach, find_window, join_cases
from cadsl.discovery.tables.contingency import tabulate_cases

_SCHEME_RADIUS = {1: 3, 2: 2, 3: 1}
"""How far to look under schemes other than the first, by the number of dimensions."""

_ROOMY_RADIUS = {1: 8, 2: 2, 3: 1}
"""Revisers search one window only. This is its radius, unless the best conditions reach further."""

_FEW_CELLS = 4096
"""With fewer whole windows inside the frames, those that wrap round are needed as well.

Half as many are enough to show that there is nothing to find.
"""

_LEAST_CELLS = 32
"""So few whole windows fit some wide rule or other, and none convincingly."""

_CASES_PER_CELL = 8
"""A wide window needs so many cases for each of its cells, to tell which of those matter."""

_GLANCE = 8_000
"""The cells that are read to see whether a scheme is ruled out."""


def search_windows(starts: Sequence[Start], budget: Budget) -> Iterator[tuple[int, Start]]:
    """Each start by its number, whenever one more window has been searched for it.

    Windows stop growing after the first size at which a rule is convincing. Frames with gaps
    between them have no cases to search.
    """
    starts = [start for start in starts if start.observations.gap == 1]
    radii = [list_radii(start.observations.dims, budget.radius) for start in starts]
    for size in range(max(map(len, radii), default=0)):
        for number, start in enumerate(starts):
            if size < len(radii[number]) and _is_open(
                start.observations, radii[number][size], budget
            ):
                starts[number] = _search_window(start, radii[number][size], budget)
                yield number, starts[number]
        if any(start.fit and start.fit.is_convincing for start in starts):
            return


def _is_open(observations: Observations, radius: int, budget: Budget) -> bool:
    """Whether a window is worth searching. The simplest scheme's are, for their hints."""
    window = make_window(observations, radius)
    is_wide = radius > _SCHEME_RADIUS[observations.dims] and budget.radius is None
    if is_wide and observations.census.targets < _CASES_PER_CELL * len(window):
        return False
    if not observations.scheme.bits:
        return True
    is_new = radius == 1 or window != make_window(observations, radius - 1)
    if radius > _SCHEME_RADIUS[observations.dims] or not is_new:
        return False
    return fits_at_a_glance(observations, window, budget)


def fits_at_a_glance(observations: Observations, window: Window, budget: Budget) -> bool:
    """Whether the first steps allow a deterministic rule over a window."""
    first = take_excerpt(observations, _GLANCE, 3)
    if count_resting(first)[1]:
        return False
    cases = join_cases([it.gather(np.flatnonzero(ok)) for it, ok in read_slabs(first, window)])
    return not len(cases) or Scorer(cases, budget)(window).consistent


def _search_window(start: Start, radius: int, budget: Budget) -> Start:
    """Search the cases that assume least and then, if those fall short, the ones left out."""
    budget.announce(f"Searching within radius {radius}")
    given = start.observations
    inner = _count_inner_cells(given, radius)
    if radius == 1 or inner >= _LEAST_CELLS or None not in given.edges:
        start = _search_view(start, given, radius, budget)
    is_crop = start.fit is not None and None in start.fit.observations.edges
    is_few = inner < (_FEW_CELLS if start.has_signal else _FEW_CELLS / 2)
    if None in given.edges and (is_crop or is_few):
        start = _search_view(start, given.wrap(), radius, budget)
    if start.fit and start.fit.skips_first_step:
        return _search_view(start, replace(start.fit.observations, from_start=True), radius, budget)
    return start


def _search_view(start: Start, view: Observations, radius: int, budget: Budget) -> Start:
    cases = sample_cases(view, make_window(view, radius), SAMPLE, budget.rng)
    if not len(cases):
        return start
    if fixed := view.scheme.list_fixed_conditions(view.dims):
        inner = tabulate_cases(cases, fixed)
        found = fit_all_data(start.observations, inner, write_rule(inner, chance=False))
        return add_fit(start, found) if found and found.fits else start
    proposers = EXACT if budget.population == "seeded" else RANDOM_POPULATION
    return fit_exactly(start, view, Scorer(cases, budget), proposers)


def find_hinted_radius(start: Start) -> int:
    """How far the best conditions so far reach, and at least 1."""
    conditions = start.hints[0] if start.hints else ()
    return max(1, *find_reach(find_window(conditions, start.observations.dims)))


def choose_roomy_radius(start: Start, budget: Budget) -> int:
    """The radius of a search that is too dear to repeat in growing windows."""
    dims = start.observations.dims
    roomy = max(find_hinted_radius(start), _ROOMY_RADIUS[dims])
    return min(roomy, list_radii(dims, budget.radius)[-1])


def make_room(observations: Observations, radius: int) -> Observations:
    """The data as it is, or wrapped round if no window fits inside its frames."""
    return observations if _count_inner_cells(observations, radius) else observations.wrap()


def _count_inner_cells(observations: Observations, radius: int) -> int:
    margins = np.zeros(5, int)
    margins[-observations.dims :] = 2 * radius
    shapes = [run.cells[:, 1:].shape for run in observations.runs]
    return int(np.maximum(shapes - margins, 0).prod(axis=1).sum())
