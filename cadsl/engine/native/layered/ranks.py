"""Real planes that are only ever compared, such as the scores of `best`, held as small integers."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from cadsl.model.core.evaluate import COMPARISONS, REAL, find_bounds
from cadsl.model.expr import Apply, Convolve, Expr, Read, lookup, rewrite
from cadsl.model.layered.passes import (
    Assign,
    Gather,
    Pass,
    Procedure,
    Repeat,
    SweepPass,
    list_expressions,
    list_passes,
)
from cadsl.model.layered.planes import tabulate_over_wholes


def rank_planes(procedure: Procedure) -> Procedure:
    """The procedure with ranks in place of the values of scratch planes that take only a few."""
    for name, buffer in procedure.buffers.items():
        if not (buffer.bounds or buffer.layer) and _is_only_compared(name, procedure):
            procedure = _rank_plane(name, procedure)
    return procedure


def _is_only_compared(plane: str, procedure: Procedure) -> bool:
    """Whether a plane's values are picked among and compared with one another, and no more."""
    held: set[Expr] = set()
    for node in procedure.nodes:
        if isinstance(node, Read | Convolve) and node.plane == plane:
            if isinstance(node, Convolve):
                return False
            held.add(node)
        elif any(uses := [child in held for child in node.children]):
            op = node.op if isinstance(node, Apply) else ""
            if (op == "if" and uses == [False, True, True]) or (op in ("min", "max") and all(uses)):
                held.add(node)
            elif not (op in COMPARISONS and all(uses)):
                return False
    gathers = (one for one in list_passes(procedure.passes) if isinstance(one, Gather))
    is_gathered = any(plane in (one.source, one.target) for one in gathers)
    return not is_gathered and held.isdisjoint(list_expressions(procedure.passes))


def _rank_plane(plane: str, procedure: Procedure) -> Procedure:
    assigns = (one for one in list_passes(procedure.passes) if isinstance(one, Assign))
    (value,) = (value for one in assigns for name, value in one.writes if name == plane)
    bounds, buffer = find_bounds([value]), procedure.buffers[plane]
    wholes = {node for node in bounds if bounds[node] != REAL}
    found = tabulate_over_wholes(value, bounds, wholes, lambda node: node)
    if found is None:
        return procedure
    index, table = found
    values, ranks = np.unique(np.concatenate([buffer.fills, table]), return_inverse=True)
    if np.isnan(values).any():
        return procedure
    fills, entries = (part.tolist() for part in np.split(ranks, [len(buffer.fills)]))
    ranked = replace(buffer, bounds=(0, len(values) - 1), fills=tuple(fills))

    def read_rank(node: Expr) -> Expr:
        if isinstance(node, Read) and node.plane == plane:
            return replace(node, bounds=ranked.bounds)
        return node

    def change(name: str, old: Expr) -> Expr:
        return rewrite([lookup(entries, index) if name == plane else old], read_rank)[0]

    return Procedure(procedure.buffers | {plane: ranked}, _map_writes(procedure.passes, change))


def _map_writes(passes: Sequence[Pass], change: Callable[[str, Expr], Expr]) -> tuple[Pass, ...]:
    changed = []
    for one in passes:
        if isinstance(one, Repeat):
            one = replace(one, passes=_map_writes(one.passes, change))
        if isinstance(one, Assign | SweepPass):
            one = replace(one, writes=tuple((name, change(name, old)) for name, old in one.writes))
        if isinstance(one, SweepPass):
            sent = tuple((name, change(name, old)) for name, old in one.sent)
            one = replace(one, direction=change("", one.direction), sent=sent)
        changed.append(one)
    return tuple(changed)
