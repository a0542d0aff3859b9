"""Moves for frames that conserve a count, and random sweeps where neighbors change together."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import reduce
from itertools import compress
from math import log

import numpy as np

from cadsl.discovery.budget import Budget
from cadsl.discovery.checks.groupings import shift_frames
from cadsl.discovery.checks.trials import Trials, list_earlier, take_excerpts
from cadsl.discovery.conditions.catalog import name_neighborhood
from cadsl.discovery.data.crops import take_first_steps
from cadsl.discovery.data.observations import Observations
from cadsl.discovery.data.params import ParamTable
from cadsl.discovery.data.windows import tabulate
from cadsl.discovery.explanation import Explanation, Start
from cadsl.discovery.fitting.single_rule import fit_edges
from cadsl.discovery.layered_explanation import LayeredExplanation
from cadsl.discovery.mdl import TOKEN_BITS, count_probability_bits
from cadsl.discovery.remarks import remark
from cadsl.discovery.revisers.particles.families import (
    SWEEPS,
    ParticleFamily,
    list_exchanges,
    list_flips,
)
from cadsl.discovery.revisers.particles.hops import explain_hops
from cadsl.discovery.revisers.particles.matching import Guess, Matcher
from cadsl.discovery.revisers.particles.tracking import list_conserved_states
from cadsl.discovery.synthesis.probabilities import make_interval
from cadsl.discovery.synthesis.recursive_partitioning import SIGNIFICANT_BITS
from cadsl.model.expr import SELF, Const, Count, Expr, walk
from cadsl.model.grid import Edge
from cadsl.model.neighborhood import Neighborhood, negate_offset

_SCREENED_CELLS, _FITTED_CELLS = 12_000, 100_000
"""The updates on which every family is tried, and those to which the best few are fitted."""

_SEAM_CELLS = 1 << 22
"""The updates that are read to tell a torus, of which only those by an edge say anything."""

_SCREENED_SWEEPS, _MANY_SWEEPS = 3, 8
"""The sweeps that stand for turns at random times, at first and in the end."""

_FINALISTS, _NEAR = 3, 50.0
"""How many fits go on to the next round, and the misfit by which they may trail the best."""

_NUMBER_MISFIT = 24.0
"""What one more number has to save: over three standard errors, where cells change in pairs."""

_HOPELESS = 6.0
"""The misfit for each kind of change past which no family of flips is worth fitting."""

_SLACK, _PLAIN_ERRORS = 0.05, 4.0
"""The fall in a share that may be luck, and the standard errors that show changes to be joint."""

_DIRECT = 0.7
"""A cell with this share of the nearest cells' pull is a neighbor. Indirect pulls stay below."""

_TELLING_STEPS = 3
"""In fewer steps a count may stay the same by luck, so exchanges have to pass their checks."""

_Families = Callable[[Observations, Neighborhood], Iterator[ParticleFamily]]


def applies(start: Start, best: Explanation | None) -> bool:
    """Early on a conserved count or the mark of a sweep, and late on other joint changes."""
    observations = start.observations
    if observations.has_holes or observations.states.outside is not None or observations.times:
        return False
    if list_conserved_states(observations):
        return best is None and any(np.ptp(it.cells, axis=1).any() for it in observations.runs)
    if len(observations.states) != 2:
        return False
    if best is None:
        return _shows_sweeps(observations)
    is_joint = any(check.name == "independence" for check in best.failed)
    return is_joint and not _shows_sweeps(observations)


def revise(start: Start, best: Explanation | None, budget: Budget) -> Iterator[Explanation]:
    """Hops that can be read off the frames, and then families that are fitted by their trials."""
    budget.announce("Weighing moves and random sweeps")
    observations, conserved = start.observations, list_conserved_states(start.observations)
    if not conserved:
        yield from _fit_families(observations, list_flips, budget)
        return
    if observations.dims == 1 and (found := explain_hops(observations)):
        checks = () if found.fits else _try_out(found, budget).check()
        yield replace(found, checks=(*found.checks, *checks))
    elif len(conserved) == len(observations.states):
        steps = sum(len(run.cells) * run.steps for run in observations.runs)
        exchanges = _fit_families(observations, list_exchanges, budget)
        yield from (it for it in exchanges if steps >= _TELLING_STEPS or not it.failed)


def _shows_sweeps(observations: Observations) -> bool:
    """Whether cells seem to follow their neighbors, or to shun them, within a step.

    Followers change more among unlike neighbors and, beyond that, more if a like neighbor changes
    and less if an unlike one does.
    """
    excerpt = max(take_excerpts(observations, _FITTED_CELLS // 2), key=lambda it: it.now.size)
    now, changed = excerpt.now, excerpt.now != excerpt.after
    places = Neighborhood("diamond", observations.dims, 1).weights
    unlike = np.array([shift_frames(now, place) != now for place in places])
    cases = 2 * unlike.sum(axis=0) + now
    totals = np.bincount(cases.ravel(), minlength=2 * len(places) + 2)
    shares = np.bincount(cases[changed], minlength=len(totals)) / np.maximum(totals, 1)
    slopes = (shares[2:] - shares[:-2])[np.minimum(totals[2:], totals[:-2]) > _SLACK**-2]
    sign = np.sign(slopes.sum())
    if (sign * slopes < -_SLACK).any():
        return False
    excess = (changed - shares[cases]).astype(np.float32)
    both = np.array([sign * excess * shift_frames(excess, place) for place in places])
    pulls = (both[~unlike], -both[unlike])
    return all(it.sum() > _PLAIN_ERRORS * np.sqrt(2 * it @ it) for it in pulls)


def _try_out(found: LayeredExplanation, budget: Budget) -> Trials:
    seed = int(budget.rng.integers(1 << 30))
    return Trials(found.stated, found.observations, found.hidden, seed)


def _fit_edges(observations: Observations, cells: Neighborhood) -> Observations:
    """The edges under which the cells by them follow their neighbors as the others do."""
    conditions = (SELF, Count((SELF,), cells))
    inner = tabulate(take_first_steps(observations, _FITTED_CELLS, 2), conditions)
    edges = fit_edges(observations, cells.reach, inner, None)[0] if inner else observations.edges
    return observations.with_edges(edges).wrap()


def _mend_seams(observations: Observations) -> Observations:
    """The edges, changed where an axis's two ends plainly do or do not trade states.

    For exchanges, that tells more than how the cells by an edge follow their neighbors.
    """
    cells = take_first_steps(observations, _SEAM_CELLS, 2).runs[0].cells
    edges = list(observations.grid.edges)
    for axis, edge in enumerate(edges):
        now, after = (np.moveaxis(it, -1 - axis, 0) for it in (cells[:, :-1], cells[:, 1:]))
        near, far = (
            (now != after) & (np.roll(now, by, 0) == after) & (np.roll(after, by, 0) == now)
            for by in (1, len(now) // 2)
        )
        # The count at the seam is about Poisson's, at the mean of neighbors or of distant cells.
        joined, parted = ((it.sum() + 1) / len(now) for it in (near, far))
        lead = (near[0].sum() * log(joined / parted) - joined + parted) / log(2)
        if abs(lead) > SIGNIFICANT_BITS and (lead > 0) != (edge.kind == "periodic"):
            edges[axis] = Edge("periodic" if lead > 0 else "reflect")
    return observations.with_edges(edges)


def _find_neighborhood(observations: Observations) -> Neighborhood:
    """The cells whose being unlike makes a change about as likely as that of the nearest does.

    Others matter too, by way of the cells between, but less.
    """
    dims, excerpts = observations.dims, take_excerpts(observations, _FITTED_CELLS)
    places = list_earlier(Neighborhood("box", dims, 1 if dims > 1 else 2))
    pairs, columns = [(place, negate_offset(place)) for place in places], []
    for it in excerpts:
        sides = [[shift_frames(it.now, at) != it.now for at in pair] for pair in pairs]
        rows = np.array([*np.sum(sides, axis=1), it.now > 0, it.inner, it.now != it.after])
        columns.append(rows[:, it.inner])
    *design, changed = np.concatenate(columns, axis=1).astype(float)
    pulls = np.abs(np.linalg.lstsq(np.transpose(design), changed)[0][: len(places)])
    is_nearest = np.abs(places).sum(axis=1) == 1
    is_near = is_nearest | (pulls > _DIRECT * pulls[is_nearest].mean())
    near = [place for pair in compress(pairs, is_near) for place in pair]
    return name_neighborhood(Neighborhood.of(near), dims)


def _fit_families(
    observations: Observations, list_families: _Families, budget: Budget
) -> Iterator[Explanation]:
    """The two best families. All are screened on a few steps, and a few fitted to many."""
    cells = _find_neighborhood(observations)
    observations = _fit_edges(observations, cells)
    if list_families is list_exchanges:
        observations = _mend_seams(observations)
    matcher, guesses = Matcher(observations, cells, _SCREENED_CELLS), []
    for family in list_families(observations, cells):
        first = Guess.begin(family, observations)
        for sweeps in (1, _SCREENED_SWEEPS) if family.scheme == "random_order" else (1,):
            guesses.append(reduce(matcher.improve, range(3), replace(first, sweeps=sweeps)))
    guesses.sort(key=lambda it: it.misfit)
    is_hopeless = guesses[0].misfit > _HOPELESS * np.count_nonzero(matcher.seen)
    if is_hopeless and list_families is list_flips:
        return
    matcher = Matcher(observations, cells, _FITTED_CELLS)
    leaders = {(it.family.name, it.sweeps): it for it in reversed(guesses)}
    guesses = [
        replace(it, sweeps=_MANY_SWEEPS if it.sweeps > 1 else 1)
        for rank, it in enumerate(guesses)
        if it.misfit < guesses[0].misfit + _NEAR and (rank < _FINALISTS or it in leaders.values())
    ]
    for seed, trials in ((0, 1), (1, 3)):
        guesses = sorted((matcher.improve(it, seed, trials) for it in guesses), key=_charge)
        guesses = [it for it in guesses[:_FINALISTS] if _charge(it) < _charge(guesses[0]) + _NEAR]
    for guess in guesses[:2]:
        yield _explain(observations, matcher.improve(guess, 4, 6), budget)


def _charge(guess: Guess) -> float:
    return guess.misfit + _NUMBER_MISFIT * len(guess.values)


def _explain(observations: Observations, guess: Guess, budget: Budget) -> LayeredExplanation:
    assert guess.errors is not None
    family, params = guess.family, ParamTable(observations)
    values: dict[Expr, Expr] = {SWEEPS: Const(guess.sweeps)}
    for number, param in enumerate(family.params):
        _, value, *ends = make_interval(param.name, guess.values[number], guess.errors[number])
        values[param] = params.add(param.name, value, *np.clip(ends, *guess.bounds[:, number]))
    stated = family.write(observations, values)
    model_bits = TOKEN_BITS * len(walk(stated.rules[0].expressions()))
    model_bits += len(params.intervals) * count_probability_bits(observations.census.targets)
    found = LayeredExplanation(
        observations=observations,
        model_bits=model_bits,
        data_bits=0,
        fits=False,
        stated=replace(stated, phases=(0,) * guess.sweeps if guess.sweeps > 1 else ()),
        intervals=params.intervals,
        notes=(remark("family", name=family.name, sweeps=guess.sweeps),),
    )
    trials = _try_out(found, budget)
    return replace(found, data_bits=trials.count_bits(), checks=trials.check())
