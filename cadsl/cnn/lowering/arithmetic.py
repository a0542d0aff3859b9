"""Rules too large for one table: the encoder, then the rule's own operations and diagrams.

A diagram takes one look-up a level, and each cell carries a single node number between them, so
neither weights nor activations grow with the number of neighborhoods.
"""

import numpy as np

from cadsl.cnn.graph.layers import (
    NetworkLayer,
    choose_dtype,
    make_constant,
    make_lookup,
    make_operation,
    select_channel,
)
from cadsl.cnn.lowering.encoder import SUM_BITS, LinearForm, StageInputs, build_encoder
from cadsl.cnn.lowering.expressions import (
    guard_operations,
    remove_counts,
    remove_reals,
    tabulate_over_conditions,
)
from cadsl.model import limits
from cadsl.model.core.conditions import ConditionRead, find_readings
from cadsl.model.core.evaluate import find_bounds
from cadsl.model.diagram import Diagram
from cadsl.model.errors import LimitError
from cadsl.model.expr import Apply, Const, Expr, Table, Total, walk

_FEW_OPERATIONS = 150
"""Each operation is a layer, so a longer rule is tabulated to keep the network shallow."""


def build_arithmetic_layers(
    root: Expr, stage: StageInputs, last_level: str = "rule_table"
) -> NetworkLayer:
    """Layers that compute a core expression: as written if it is short, or else as a diagram.

    `last_level` is the name for the look-up that ends a diagram.
    """
    root = remove_reals(root, stage.states)
    operations = sum(isinstance(node, Apply) for node in walk([root], find_readings([root])))
    root = remove_counts(root, stage.states)
    magnitude = max(max(-low, high) for low, high in find_bounds([root]).values())
    if operations > _FEW_OPERATIONS or magnitude > limits.NETWORK_VALUE.most:
        try:
            root = tabulate_over_conditions(root, stage.states)
        except LimitError:
            limits.NETWORK_VALUE.check(magnitude)
    return _compute(guard_operations(root), stage, last_level)


def _compute(root: Expr, stage: StageInputs, last_level: str) -> NetworkLayer:
    found = find_readings([root])
    layers = _read(found, stage)

    def whole(node: Expr) -> NetworkLayer:
        """A node's layer, with a constant spread over the grid."""
        if isinstance(node, Const):
            return make_operation("+", make_operation("*", stage.planes["state"], 0), layers[node])
        return layers[node]

    for node in walk([root], found):
        if isinstance(node, Const):
            layers[node] = make_constant(int(node.value))
        elif isinstance(node, Table):
            layers[node] = descend_diagram(node.diagram, [*map(whole, node.inputs)], last_level)
        elif isinstance(node, Apply) and node not in found:
            layers[node] = make_operation(node.op, *(layers[arg] for arg in node.args))
    return whole(root)


def _read(found: dict[Expr, ConditionRead], stage: StageInputs) -> dict[Expr, NetworkLayer]:
    """The nodes that read the grid. Those that read just the cell itself need no convolution."""
    layers: dict[Expr, NetworkLayer] = {}
    forms = {}
    for node, (condition, factor, plus) in found.items():
        if isinstance(node, Total) and node.is_own and node.adds_indices:
            layers[node] = stage.planes[node.plane]
        else:
            forms[node] = LinearForm(tuple((factor * f, t) for f, t in condition.terms), plus)
    if forms:
        sums = build_encoder(list(forms.values()), stage)
        layers |= {node: select_channel(sums, i) for i, node in enumerate(forms)}
    return layers


def descend_diagram(diagram: Diagram, inputs: list[NetworkLayer], last_level: str) -> NetworkLayer:
    """A diagram's result. Each look-up gives the first row of the next node's branches."""
    node: list[NetworkLayer] = []
    for level, below, value in zip(diagram.levels, diagram.arities[1:], inputs, strict=False):
        node = [make_lookup("level", level.ravel() * below, *node, value)]
    return _look_up(last_level, diagram.levels[-1].ravel(), *node, inputs[-1])


def _look_up(name: str, results: np.ndarray, *index: NetworkLayer) -> NetworkLayer:
    """A look-up, in several digits if float32 cannot hold the results."""
    if np.abs(results).max() <= 1 << SUM_BITS:
        return make_lookup(name, results, *index)
    high, low = (_look_up(name, part, *index) for part in np.divmod(results, 1 << 16))
    dtype = choose_dtype((results.min(), results.max()))
    return make_operation("+", make_operation("*", high, 1 << 16, dtype=dtype), low, dtype=dtype)
