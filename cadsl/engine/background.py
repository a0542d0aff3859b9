"""What becomes of the uniform background of an infinite grid."""

from functools import lru_cache

import numpy as np

from cadsl.model.core.evaluate import evaluate
from cadsl.model.core.reduction import expand_counts
from cadsl.model.errors import CadslError
from cadsl.model.expr import Total
from cadsl.model.program import Program, Stage

Background = tuple[int, ...]
"""The state index far from the pattern and, if the program reads it, the previous frame's."""


def join_frames(indices: np.ndarray | Background) -> np.ndarray:
    """Bytes `[..., frame]` as the cells of a quadtree, whose high byte is the previous frame."""
    frames = np.ascontiguousarray(indices, np.uint8)
    return frames.view(f"<u{frames.shape[-1]}")[..., 0]


def split_frames(cells: np.ndarray, frames: int) -> np.ndarray:
    """The inverse of `join_frames`."""
    return cells.astype(f"<u{frames}", copy=False)[..., None].view(np.uint8)


@lru_cache(maxsize=4096)
def advance_background(program: Program, background: Background, steps: int) -> Background:
    """The background `steps` later. A program that does not keep it uniform is refused."""
    seen: dict[Background, int] = {}
    for step in range(steps):
        if (first := seen.setdefault(background, step)) < step:
            return list(seen)[first + (steps - first) % (step - first)]
        state = background[0]
        for stage in program.stages:
            state = _apply_stage(program, stage, state, background[-1])
        background = (state, background[0])[: len(background)]
    return background


@lru_cache(maxsize=4096)
def _apply_stage(program: Program, stage: Stage, state: int, previous: int) -> int:
    phases = np.arange(1 << program.dims)

    def read(total: Total) -> np.ndarray:
        index = {"state": state, "previous": previous}.get(total.plane, phases)
        return np.take(total.scores, index, mode="wrap") * sum(total.neighborhood.weight_range)

    reached: set[int] = set()
    for transition in stage.transitions:
        values = evaluate(expand_counts(transition.expressions, program.states), read)
        rows = np.column_stack([np.broadcast_to(value, phases.shape) for value in values])
        reached.update(np.flatnonzero(transition.chances(rows).any(axis=0)).tolist())
    if len(reached) > 1:
        name = program.states.name(program.states.labels[state])
        raise CadslError(
            f"on an infinite grid, a region of state {name} must stay uniform, and this automaton "
            "breaks it up everywhere at once; give it a finite size and boundary"
        )
    return reached.pop()
