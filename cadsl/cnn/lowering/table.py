"""The network of Rollier et al.: an encoder, a one-hot layer and one table for all rules."""

from collections.abc import Sequence

import numpy as np

from cadsl.cnn.graph.layers import NetworkLayer, OneHot, Pointwise, make_lookup, make_operation
from cadsl.cnn.lowering.arithmetic import build_arithmetic_layers
from cadsl.cnn.lowering.design import NetworkDesign
from cadsl.cnn.lowering.encoder import LinearForm, StageInputs, build_encoder
from cadsl.cnn.lowering.tabulation import WIDEST_ONE_HOT, RuleTable
from cadsl.model.core.reduction import scale
from cadsl.model.expr import chain

_MOST_FUSED_WEIGHTS = 1 << 13
_ONE_HOT_ACTIVATIONS = 1 << 26
"""The most numbers in a frame's one-hot channels, which take 256 MB."""


def build_table_layers(
    table: RuleTable, entries: np.ndarray, inputs: StageInputs, design: NetworkDesign
) -> NetworkLayer:
    """Layers that give each cell its code's row of `entries`.

    A one-hot layer times a table is a look-up in that table. The `lookup` layout says so in one
    layer, as the others do where a channel for each code would take too much memory.
    """
    code, codes = _build_code(table, inputs), np.arange(len(entries))
    cells = 1 if design.allocation is None else design.allocation.size
    if design.layout == "lookup" or len(codes) > min(WIDEST_ONE_HOT, _ONE_HOT_ACTIVATIONS // cells):
        return make_lookup("rule_table", entries, code)
    if design.layout != "fused" or not table.conditions:
        hot: NetworkLayer = OneHot("one_hot", (code,), len(codes))
    else:
        # Each code costs a whole filter, so a large layer omits those that would add nothing.
        large = len(codes) * code.parameters > _MOST_FUSED_WEIGHTS
        if large and entries.any() and not design.trainable:
            codes = np.flatnonzero(entries.any(axis=1))
        hot = _build_detectors(table, codes, inputs)
    return Pointwise("rule_table", (hot,), entries[codes].astype(np.float32))


def _build_code(table: RuleTable, inputs: StageInputs) -> NetworkLayer:
    if table.conditions:
        return build_encoder([_build_form(table, table.places)], inputs)
    code = chain("+", map(scale, table.digits, table.places))
    return build_arithmetic_layers(code, inputs, last_level="level")


def _build_form(table: RuleTable, factors: Sequence[int], plus: int = 0) -> LinearForm:
    """The sum of a multiple of each condition's level, plus a constant."""
    pairs = list(zip(factors, table.conditions, strict=True))
    terms = tuple((factor * f, total) for factor, c in pairs for f, total in c.terms)
    return LinearForm(terms, plus - sum(factor * c.low for factor, c in pairs))


def _build_detectors(table: RuleTable, codes: np.ndarray, inputs: StageInputs) -> NetworkLayer:
    """A convolution with a filter for each code, which answers 1 to that code and 0 to others."""
    if set(table.shape) != {2}:
        gaps = [_build_form(table, table.places, -code) for code in codes.tolist()]
        return make_operation("==", build_encoder(gaps, inputs), 0)
    patterns = np.transpose(np.unravel_index(codes, table.shape))
    templates = [
        _build_form(table, (2 * bits - 1).tolist(), 1 - int(bits.sum())) for bits in patterns
    ]
    return build_encoder(templates, inputs, relu=True)
