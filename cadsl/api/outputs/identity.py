"""Fingerprints by which a saved state knows the automaton that made it."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from cadsl.api.inputs.options import Params
from cadsl.api.inputs.setup import Setup
from cadsl.model.automaton import Automaton
from cadsl.model.cells.raster import Raster
from cadsl.model.grid import Edge, Grid
from cadsl.sweeps.fingerprint import compute_fingerprint


def identify_spec(setup: Setup, params: Params, layers: Mapping[str, np.ndarray | Raster]) -> str:
    """A fingerprint of the spec's text under some `params` and `layers`, and no other option."""
    if setup.reread is None:
        return ""
    known = dict(setup.spec.params)
    params = {name: value for name, value in params.items() if name in known}
    return _compute_identity(setup.reread(params=params, layers=layers).automaton)


def identify_rules(automaton: Automaton) -> str:
    """A fingerprint of all in an automaton but the edges and allocation, which options may set."""
    grid = Grid(automaton.grid.size, (Edge(),) * automaton.grid.dims)
    return _compute_identity(replace(automaton, grid=grid, allocation=None))


def _compute_identity(automaton: Automaton) -> str:
    """The grid's size, colours, the values of layers, and names but theirs make no difference."""
    bare = replace(
        automaton,
        states=replace(automaton.states, names=(), colors=(), glyphs=()),
        grid=Grid((0,) * automaton.grid.dims, automaton.grid.edges),
        rules=tuple(replace(rule, name="", notation=None) for rule in automaton.rules),
        neighborhoods=(),
        layers=tuple(replace(layer, values=None, initial=None) for layer in automaton.layers),
    )
    return compute_fingerprint(bare)
