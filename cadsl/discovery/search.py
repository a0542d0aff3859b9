"""The order of a whole discovery: cheap and exact explanations first, dear and inexact last."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, reduce

import numpy as np
from threadpoolctl import threadpool_limits

from cadsl.discovery.budget import OutOfTime, Search
from cadsl.discovery.conditions.scoring import Conditions
from cadsl.discovery.data.axes import find_true_time, measure_timing
from cadsl.discovery.data.observations import Observations, ObservedRun
from cadsl.discovery.explanation import Explanation
from cadsl.discovery.refinements import explain_gaps, find_exact_mixtures, list_refinements
from cadsl.discovery.schemes.margolus import fit_block_rule
from cadsl.discovery.smoothing import smoothed
from cadsl.discovery.window_search import WindowSearch, list_radii

_VARIANT_RADIUS = {1: 3, 2: 2, 3: 1}
"""How far to look for rules with memory, by the number of dimensions."""


def search_explanations(readings: Sequence[Observations], search: Search) -> None:
    """Leave the best explanation under any reading of the data in `search.best`.

    Running out of time or Ctrl-C ends the search early, and sets `search.interrupted`. The
    search's matrix products are so small that more threads would only wait for one another.
    """
    ladders = [WindowSearch(reading, search) for reading in readings]
    try:
        with threadpool_limits(1, "blas"):
            for found in filter(None, _in_turn(ladders, search)):
                search.offer(found)
                if found.is_final:
                    return
    except (OutOfTime, KeyboardInterrupt):
        search.interrupted, search.time_limit = True, None
        if latest := _leader(ladders).so_far():
            search.offer(latest)


def _in_turn(ladders: list[WindowSearch], search: Search) -> Iterator[Explanation | None]:
    """Explanations in the order that they are sought. The caller offers each before the next."""
    if search.gap > 1:
        yield explain_gaps([ladder.observations for ladder in ladders], search)
        return
    yield next((found for found in _exact(ladders) if found and found.is_convincing), None)
    for ladder in ladders if search.best is None else ():
        yield from find_exact_mixtures(ladder.observations, ladder.hints, search)
    leader = _leader(ladders)
    plain = search.best if search.best and search.best.is_convincing else leader.best_fit()
    yield plain
    yield from list_refinements(*_footing(leader, plain), search)
    # Holes can leave too few complete cases to tell which reading is right.
    for ladder in ladders if leader.observations.has_holes else ():
        if ladder is not leader and not _is_clear(search.best):
            yield from list_refinements(*_footing(ladder, None), search)
    if not _is_clear(search.best):
        yield from leader.evolved(plain.laws[0] if plain else None)
        if random := next((e for e in (search.best, plain) if e and e.is_one_random_law), None):
            yield smoothed(random, search)


def _footing(ladder: WindowSearch, plain: Explanation | None) -> tuple[Observations, Conditions]:
    """The data and the conditions from which to look for something hidden."""
    if plain is not None:
        return plain.observations, plain.laws[0].conditions
    return ladder.observations, next(iter(ladder.hints), ())


def _is_clear(found: Explanation | None) -> bool:
    """Whether a fit, or noise without a doubt, leaves nothing for further search to gain."""
    return found is not None and (found.is_convincing or (found.noise > 0 and not found.doubts))


def _exact(ladders: list[WindowSearch]) -> Iterator[Explanation | None]:
    """Exact rules in growing windows, under any reading and update scheme."""
    search = ladders[0].search
    variants = cache(lambda: [variant for ladder in ladders for variant in _variants(ladder)])
    for rung in range(max(len(list_radii(ladder.observations.dims, search)) for ladder in ladders)):
        yield from (_climbed(ladder, rung, is_variant=False) for ladder in ladders)
        yield from (_climbed(ladder, rung, is_variant=True) for ladder in variants())
        yield from (fit_block_rule(ladder.observations) for ladder in ladders if not rung)


def _leader(ladders: list[WindowSearch]) -> WindowSearch:
    """The reading to go on with: the one with most axes of space whose time is truly time."""
    if not ladders[1:]:
        return ladders[0]
    by_dims = sorted((it for it in ladders if it.hints), key=lambda it: -it.observations.dims)
    number = find_true_time([measure_timing(it.observations, it.hints[0]) for it in by_dims])
    return ladders[0] if number is None else by_dims[number]


def _variants(ladder: WindowSearch) -> Iterator[WindowSearch]:
    """Searches of the same frames under other update schemes, and for rules with memory."""
    observations, search = ladder.observations, ladder.search
    if all(map(_rests_by_turns, observations.runs)):
        runs = [replace(run, chosen=_parity(run.cells.shape[1:])) for run in observations.runs]
        yield WindowSearch(replace(observations.with_runs(runs), scheme="checkerboard"), search)
    if max(run.steps for run in observations.runs) > 1:
        yield WindowSearch(replace(observations, scheme="second_order"), search)
        yield WindowSearch(observations, search, memory=True)


def _rests_by_turns(run: ObservedRun) -> bool:
    """Whether only cells where x + y + z + t is even ever change, as on a checkerboard."""
    odd = _parity(run.cells.shape[2:])
    changes = (run.cells[:, t] != run.cells[:, t + 1] for t in range(run.steps))
    return not any((changed & (odd != t % 2)).any() for t, changed in enumerate(changes))


def _parity(shape: tuple[int, ...]) -> np.ndarray:
    """Where the sum of the coordinates is odd."""
    return reduce(np.not_equal, [axis % 2 == 1 for axis in np.indices(shape, sparse=True)])


def _climbed(ladder: WindowSearch, rung: int, is_variant: bool) -> Explanation | None:
    dims = ladder.observations.dims
    steps = list_radii(dims, ladder.search)
    if rung >= len(steps) or (is_variant and steps[rung] > _VARIANT_RADIUS[dims]):
        return None
    return ladder.climb(steps[rung])
