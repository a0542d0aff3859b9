"""What a layered rule makes of one cell: the values that it reads, and the clauses that hold."""

from dataclasses import dataclass

from cadsl.engine.layered.values import compute_expressions, execute_procedure
from cadsl.engine.world import World
from cadsl.model.automaton import Automaton
from cadsl.model.expr import Aggregate, Cell, Count, Distance, Expr, Let, Read, Reduce, Sum, walk
from cadsl.model.layered.probing import has_one_value, lower_probes
from cadsl.model.neighborhood import Offset
from cadsl.model.rule import Rule

_WORTH_SHOWING = Let | Read | Cell | Count | Sum | Reduce | Distance | Aggregate


@dataclass(frozen=True)
class LayeredVisit:
    """The `values` of a rule's terms at a cell, and each variable layer there before and after.

    `holding` has, for each clause that holds, the chances of its options by the neighbor that they
    are for. A clause on one cell has the centre as its only neighbor.
    """

    values: dict[Expr, float]
    holding: dict[int, dict[Offset, tuple[float, ...]]]
    layers: dict[str, tuple[float, float]]


def trace_layers(
    automaton: Automaton, rule: Rule, before: World, after: World, place: Offset, anchor: Offset
) -> LayeredVisit:
    """The rule's visit to a cell of the first sample, whose offsets count from `anchor`."""
    nodes = walk(rule.expressions())
    named = {node.body for node in nodes if isinstance(node, Let)}
    terms: list[Expr] = [n for n in nodes if isinstance(n, _WORTH_SHOWING) and n not in named]
    terms = [term for term in terms if has_one_value(term, automaton)]
    here, origin = (0, *place[::-1]), (0, *anchor[::-1])
    computed = compute_expressions(automaton, terms, before)
    values = {term: plane[origin].item() for term, plane in zip(terms, computed, strict=True)}
    procedure, probes = lower_probes(automaton, rule)
    planes = execute_procedure(automaton, procedure, before)
    holding: dict[int, dict[Offset, tuple[float, ...]]] = {}
    for probe in probes:
        if planes[probe.guard][origin]:
            chances = tuple(planes[name][origin].item() for name in probe.chances)
            holding.setdefault(probe.clause, {})[probe.place] = chances
    variables = (layer.name for layer in automaton.variable_layers)
    layers = {n: (before.layers[n][here].item(), after.layers[n][here].item()) for n in variables}
    return LayeredVisit(values, holding, layers)
