"""Scoring the automaton that was read back from the written text, as `cadsl check` would."""

from dataclasses import replace

import numpy as np

from cadsl.discovery.budget import check_time
from cadsl.discovery.data.observations import Observations, ObservedRun
from cadsl.discovery.data.stepping import choose_backend
from cadsl.discovery.explanation import Explanation
from cadsl.discovery.layered_explanation import LayeredExplanation
from cadsl.discovery.remarks import Check, remark
from cadsl.discovery.tables.cases import find_reach
from cadsl.model.cells.history import History
from cadsl.model.grid import Edge, Grid
from cadsl.model.neighborhood import make_offset
from cadsl.model.spec import Spec
from cadsl.scoring.layered import score_layered
from cadsl.scoring.score import Score, add_up_score


def check_replay(spec: Spec, found: Explanation) -> tuple[Check, int]:
    """Whether the written spec gives every cell that it can be tried on, and how many those are.

    A sweep cannot be replayed into a crop, since each cell waits for the one before it. If holes
    hold up all its cells, it is tried on the last step of the frames with their holes filled.
    """
    is_layered = spec.automaton.layered_feature is not None
    score, doubt = (_replay_layered if is_layered else _replay)(spec, found), None
    is_sweep = found.observations.scheme.is_in_place
    if is_sweep and not score.scored and found.clean and found.observations.gap == 1:
        filled = found.clean()
        last = filled.with_runs(run.crop(np.s_[:, run.steps - 1 :]) for run in filled.runs)
        if not (again := _replay(spec, replace(found, observations=last))).mismatches:
            score = again
    if score.mismatches:
        doubt = remark("not-replayed", wrong=score.mismatches)
    elif not score.scored or (is_sweep and None in found.observations.edges):
        doubt = remark("unreplayable")
    return Check("replay", doubt), score.scored


def _replay(spec: Spec, found: Explanation) -> Score:
    """The score on the observed frames. Cells that read past an unknown edge are left out."""
    automaton, observations, gap = spec.automaton, found.observations, found.observations.gap
    reaches = zip(observations.edges, find_reach(found.window), strict=False)
    margins = make_offset(*(0 if edge else reach * gap for edge, reach in reaches))
    pairs = zip(observations.edges, automaton.grid.edges, strict=True)
    edges = tuple(written if edge else Edge("infinite") for edge, written in pairs)
    spec = replace(spec, automaton=replace(automaton, grid=Grid(automaton.grid.size, edges)))
    histories = [
        _make_history(it.align(observations.scheme.period), observations)
        for it in observations.runs
    ]
    backend = choose_backend(observations.census.targets * gap)
    return add_up_score(spec, histories, backend, lambda cells: check_time(), gap, margins)


def _replay_layered(spec: Spec, found: Explanation) -> Score:
    """The score on the observed frames, with the inferred layers as if they had been recorded."""
    assert isinstance(found, LayeredExplanation)
    observations = found.observations
    histories = [
        replace(_make_history(run, observations), layers=found.get_hidden(run))
        for run in observations.runs
    ]
    backend = choose_backend(observations.census.targets)
    return score_layered(spec, histories, backend, lambda cells: check_time(), found.fits)


def _make_history(run: ObservedRun, observations: Observations) -> History:
    cells, hidden = (run.cells, None) if run.seen is None else (run.cells * run.seen, ~run.seen)
    return History("", cells, hidden, observations.states, observations.dims)
