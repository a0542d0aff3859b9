"""Networks with free weights, and the rules and allocation that those weights have come to mean."""

from dataclasses import replace
from typing import Any

import numpy as np

from cadsl.cnn.lowering.blueprint import plan_stages
from cadsl.cnn.lowering.tabulation import RuleTable
from cadsl.cnn.training.clauses import write_clauses
from cadsl.model.arrays import FrozenArray, find_unique_rows
from cadsl.model.automaton import ALLOCATED, Automaton, MapAllocation, Update
from cadsl.model.errors import CadslError
from cadsl.model.grid import Grid
from cadsl.model.program import Program, lower
from cadsl.model.rule import Rule
from cadsl.model.states import States

FREE_LAYERS = {
    "table": ("rule_table",),
    "allocation": ("selector",),
    "both": ("rule_table", "selector"),
}
_ENTRIES_AT_ONCE = 1 << 22


def find_trained_table(program: Program) -> RuleTable:
    """The one table that training changes, with its exact entries."""
    plan, *later = plan_stages(program)
    if later:
        raise CadslError(
            "no gradient passes between the phases of a step; train one rule at a time"
        )
    if plan.table is None:
        raise CadslError("this rule's conditions take too many values for one table to be trained")
    return plan.table


def randomize(model: Any, states: States, seed: int) -> None:
    """Draw the trainable weights afresh: entries among the states, and mixtures of the rules."""
    rng = np.random.default_rng(seed)
    for layer in model.layers:
        if layer.trainable_weights:
            (weights,) = layer.get_weights()
            if layer.name == "rule_table":
                weights = rng.uniform(min(states.values), max(states.values), weights.shape)
            else:
                weights = rng.random(weights.shape)
                weights /= weights.sum(axis=-2, keepdims=True)
            layer.set_weights([weights.astype(np.float32)])


def read_back(automaton: Automaton, allocation: np.ndarray | None, model: Any) -> Automaton:
    """The automaton nearest to a trained model of this one, whose fixed `allocation` is given.

    Rules and an allocation that training left alone stay as they were written.
    """
    program, states = lower(automaton), automaton.states
    program.require_plain("training")
    table = find_trained_table(program)
    entries, mixtures = _read_weights(model, table)
    if np.array_equal(entries, np.array(states.labels)[table.outcomes]):
        outcomes = table.outcomes
    elif mixtures is None or _is_pure(mixtures):
        outcomes = _find_nearest_states(entries, states)
    else:
        outcomes = _find_commonest_tables(entries, mixtures, states)
    if mixtures is not None:
        pure = _is_pure(mixtures)
        rules = (
            mixtures.argmax(-1)
            if pure
            else _find_nearest_rules(entries, mixtures, outcomes, states)
        )
        kept = allocation is not None and np.array_equal(rules, allocation)
        if not kept or outcomes.shape != entries.shape:
            automaton = _reallocate(automaton, rules)
    return automaton if outcomes is table.outcomes else _with_tables(automaton, program, outcomes)


def _is_pure(mixtures: np.ndarray) -> bool:
    return bool(np.isin(mixtures, (0, 1)).all())


def _read_weights(model: Any, table: RuleTable) -> tuple[np.ndarray, np.ndarray | None]:
    """The table as state values `[code, rule]`, and each cell's weights on them `[*grid, rule]`."""
    weights = {layer.name: layer.get_weights() for layer in getattr(model, "layers", ())}
    entries = next(iter(weights.get("rule_table", ())), None)
    if entries is None or entries.shape != table.outcomes.shape or "values" in weights:
        raise CadslError("this is no model that `to_keras(trainable=...)` made of this automaton")
    if not all(np.isfinite(array).all() for arrays in weights.values() for array in arrays):
        raise CadslError("the model's weights are not finite; train it with a lower learning rate")
    if not weights.get("selector"):
        return entries, None
    (kernel,), grid = weights["selector"], model.output_shape[1:-1]
    if kernel.ndim == 2:
        cells = kernel.shape[1]
        kernel = np.einsum("crc->cr", kernel.reshape(cells, -1, cells))
    return entries, kernel.reshape(*grid, -1)


def _find_nearest_states(values: np.ndarray, states: States) -> np.ndarray:
    order, ascending = np.argsort(states.values).astype(np.uint8), np.sort(states.values)
    return order[np.searchsorted((ascending[:-1] + ascending[1:]) / 2, values)]


def _find_commonest_tables(entries: np.ndarray, mixtures: np.ndarray, states: States) -> np.ndarray:
    """The tables `[code, rule]` that most cells follow.

    When both layers are free only their product is determined, so it is the product that is read.
    """
    stride = 1 + mixtures.size * len(entries) // _ENTRIES_AT_ONCE
    sample = mixtures.reshape(-1, entries.shape[1])[::stride]
    tables, which = find_unique_rows(_find_nearest_states(sample @ entries.T, states))
    commonest = np.argsort(-np.bincount(which), kind="stable")
    return tables[commonest[: entries.shape[1]]].T


def _find_nearest_rules(
    entries: np.ndarray, mixtures: np.ndarray, outcomes: np.ndarray, states: States
) -> np.ndarray:
    """For each cell, the column of `outcomes` nearest to its mixture of those of `entries`."""
    rules = np.array(states.labels, float)[outcomes]
    return ((rules**2).sum(axis=0) - 2 * mixtures @ (entries.T @ rules)).argmin(axis=-1)


def _reallocate(automaton: Automaton, rules: np.ndarray) -> Automaton:
    grid = Grid(rules.shape[::-1], automaton.grid.edges)
    cells = FrozenArray(rules.astype(np.uint8).reshape(1, 1, *grid.volume))
    return replace(automaton, grid=grid, allocation=MapAllocation(cells))


def _with_tables(automaton: Automaton, program: Program, outcomes: np.ndarray) -> Automaton:
    """The automaton with a rule for each column. Tables hold any memory and any rate of updates."""
    rules, table = list(automaton.rules), find_trained_table(program)
    thresholds = plan_stages(program)[0].thresholds
    (phase,) = automaton.list_phases()
    if phase == ALLOCATED:
        del rules[outcomes.shape[1] :]
    for number, column in enumerate(outcomes.T, start=max(phase, 0)):
        rules[number] = Rule(
            rules[number].name, tuple(write_clauses(table, column, thresholds, program))
        )
    update = automaton.update if table.is_block or "phase" in program.planes else Update()
    return replace(automaton, rules=tuple(rules), update=update)
