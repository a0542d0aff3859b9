"""What a planner adds to a forecast: the quantities to meet, and the cells to leave alone."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cadsl.api.inputs.alignment import align_to_start
from cadsl.api.inputs.frames.cell_values import find_state
from cadsl.api.inputs.frames.reader import list_input_files, load_frames, locate
from cadsl.api.inputs.options import ArraySource
from cadsl.api.inputs.setup import Setup
from cadsl.engine.layered.values import collect_given_layers
from cadsl.language.arrays import stack_volumes
from cadsl.model.errors import CadslError, blame
from cadsl.model.grid import format_size
from cadsl.model.states import States

Demand = str | Sequence[str] | Mapping[Any, int | str]

_COUNT = re.compile(r"([+-]?)(\d{1,18})(?:\.0)?")


def parse_demand(demand: Demand, states: States, before: np.ndarray) -> dict[int, int]:
    """Counts by state index; none for `expected`. With a sign, a count is a change to `before`."""
    if isinstance(demand, Mapping):
        pairs = [f"{state}={count}" for state, count in demand.items()]
    else:
        pairs = (demand if isinstance(demand, str) else ",".join(map(str, demand))).split(",")
    if [pair.strip().lower() for pair in pairs] == ["expected"]:
        return {}
    counts: dict[int, int] = {}
    for pair in pairs or [""]:
        name, _, number = (part.strip() for part in pair.partition("="))
        if not (count := _COUNT.fullmatch(number)):
            raise CadslError(
                f"cannot read the demand `{pair.strip()}`; write it as STATE=CELLS, such as "
                "built=45000 or built=+2000, with no separator in the number, or as `expected`"
            )
        index = states.index(find_state(name, states))
        if index in counts or index == len(states):
            fault = "is named twice" if index in counts else "is outside, and no state"
            raise CadslError(f"in the demand, `{name}` {fault}")
        counts[index] = int(count[1] + count[2]) + (int(before[index]) if count[1] else 0)
    return counts


def load_mask(setup: Setup, source: ArraySource, start: np.ndarray) -> tuple[Setup, np.ndarray]:
    """Where a map or a given layer is neither 0 nor nodata, as `[t, z, y, x]` on the start's grid.

    The setup remembers the map's files, and how they were read.
    """
    automaton = setup.spec.automaton
    given, dims = collect_given_layers(automaton, start.shape[1:]), automaton.grid.dims
    if isinstance(source, str) and source in given:
        return setup, given[source] != 0
    frames, *others = load_frames(source, {}, as_levels=True)
    with blame(locate(frames)):
        if others:
            raise CadslError("the protected cells are one map, and this holds several")
        aligned = align_to_start(frames.hide_outside(), setup.spec, None)
        if aligned.array.shape != start.shape[-dims:]:
            raise CadslError(
                f"the map of protected cells is {format_size(aligned.array.shape[::-1])}, "
                f"but the start is {format_size(start.shape[::-1][:dims])}"
            )
    values = aligned.mark_holes()
    mask = stack_volumes(np.nan_to_num(values) != 0, dims)
    if not mask.any() and np.isnan(values).any():
        message = "every cell is 0 or nodata, so none is protected; mark them with another value"
        raise CadslError(message, locate(frames))
    return setup.remember(list_input_files(source), aligned.notes), mask
