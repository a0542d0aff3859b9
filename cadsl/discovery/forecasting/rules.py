"""The chances that one explanation gives to the next frame."""

from dataclasses import replace

import numpy as np

from cadsl.discovery.checks.residuals import list_allocated
from cadsl.discovery.data.observations import Observations
from cadsl.discovery.data.stepping import start_world
from cadsl.discovery.explanation import Explanation
from cadsl.discovery.forecasting.completions import Completions, estimate_shares
from cadsl.discovery.forecasting.query import Query
from cadsl.discovery.synthesis.fitted_rule import FittedRule
from cadsl.discovery.tables.cases import Cases, Window, find_window
from cadsl.discovery.tables.contingency import find_rows, list_distinct_cases
from cadsl.model.expr import SELF


def forecast_by_rules(found: Explanation, query: Query, view: Observations) -> np.ndarray:
    """`[cell, state]` under the edges of a view. With noise, it is the chance of what is read."""
    states, scheme, run = len(view.states), view.scheme, query.run
    if scheme.is_in_place:
        query = _sweep_frame(found, query)
    shares = _share_cells(found, query)

    def predict(filled: Completions) -> np.ndarray:
        cases = filled.cases
        parts = [_forecast_cases(fitted, cases) for fitted in found.rules]
        chances = parts[0]
        if shares is not None:
            chances = np.einsum("rcs,cr->cs", parts, shares[filled.places])
        if scheme.operand is None:
            return chances
        operands = cases.columns[scheme.operand][:, None]
        needed = scheme.find_outcomes(np.arange(states, dtype=np.uint8), operands, states)
        return np.take_along_axis(chances, needed, axis=1)

    chances = query.average(view, _find_read_cells(found), predict)
    updated = scheme.mark_updated(run.find_coordinates(slice(1, 2)))
    if updated is not None:
        resting = query.wanted & ~updated
        kept = np.eye(states)[run.cells[:, 1:2][resting]]
        if run.seen is not None:
            kept[~run.seen[:, 1:2][resting]] = estimate_shares(run, states)
        chances[resting.ravel()] = kept
    if found.noise and not found.is_random:
        return chances * (1 - found.noise) + (1 - chances) * found.noise / (states - 1)
    return chances


def _find_read_cells(found: Explanation) -> Window:
    view = found.observations
    conditions = [condition for fitted in found.rules for condition in fitted.conditions]
    return find_window([SELF, *conditions, *filter(None, [view.scheme.operand])], view.dims)


def _forecast_cases(fitted: FittedRule, cases: Cases) -> np.ndarray:
    """`[case, outcome]`. In a case never seen, a clause that n rows bear out errs 1 in n + 2."""
    if not len(cases):
        return np.zeros((0, cases.states))
    distinct, numbers = list_distinct_cases(cases, (SELF, *fitted.conditions))
    chances = fitted.forecast(distinct)
    if not fitted.is_random and (is_new := find_rows(fitted.table, distinct) < 0).any():
        clauses = len(fitted.rule.clauses) + 1
        rows = np.bincount(fitted.row_clauses, minlength=clauses)
        escape = (is_new / (rows[fitted.find_clauses(distinct)] + 2))[:, None]
        chances = chances * (1 - escape) + (1 - chances) * escape / (cases.states - 1)
    return np.asarray(chances.take(numbers, axis=0))


def _share_cells(found: Explanation, query: Query) -> np.ndarray | None:
    """`[cell, rule]`: the chance that each cell follows each rule, if there are several."""
    if len(found.rules) == 1:
        return None
    rules = np.broadcast_to(list_allocated(found, query.span), query.wanted.shape)[:, 0]
    shares = np.eye(len(found.rules))[rules]
    if found.undetermined is not None and found.undetermined.shape == rules.shape[1:]:
        shares[:, found.undetermined] = (shares[:, found.undetermined] + 1 / len(found.rules)) / 2
    return shares.reshape(-1, len(found.rules))


def _sweep_frame(found: Explanation, query: Query) -> Query:
    """The query with the next frame in place, since a sweep reads the cells that it has updated."""
    stepper, world = start_world(found.automaton, query.run.cells[:, :2], query.step)
    cells = query.run.cells.copy()
    cells[:, 2] = stepper(stepper.allocate(world), 1)[0].cells
    return replace(query, run=replace(query.run, cells=cells))
