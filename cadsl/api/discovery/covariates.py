"""The layers and dates that come with frames, laid on each reading of them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from math import isfinite
from pathlib import Path

import numpy as np

from cadsl.api.discovery.data import DiscoveryInput
from cadsl.api.inputs.alignment import align_layers
from cadsl.api.inputs.frames.selection import parse_frames
from cadsl.api.inputs.layers import load_layers, skip_layer_frames
from cadsl.api.inputs.options import Layers, check_number
from cadsl.api.inputs.setup import Setup
from cadsl.discovery.layered_explanation import DURATION
from cadsl.engine.layered.values import collect_given_layers
from cadsl.formats.text import quote
from cadsl.language.printing.spelling import Namer
from cadsl.language.reading.layers import LayerValues, fill_layer
from cadsl.language.syntax.words import FUNCTIONS
from cadsl.model import limits
from cadsl.model.arrays import FrozenArray
from cadsl.model.automaton import Automaton
from cadsl.model.errors import CadslError
from cadsl.model.layer import Layer
from cadsl.model.spec import ArrayStart, Spec

Times = str | Sequence[float]

_TAKEN = {*FUNCTIONS, DURATION, "other", "dx", "dy", "dz"} - {"distance", "density", "population"}
"""The names that a discovered rule may need for something else."""


def add_covariates(
    inputs: list[DiscoveryInput], layers: Layers | None, times: Times | None
) -> list[DiscoveryInput]:
    """The readings that the layers and the times fit, with those in their observations."""
    if not layers and times is None:
        return inputs
    if inputs[0].observations.gap > 1:
        raise CadslError(
            "--gap goes with neither --layer nor --times; leave it out, "
            "and let --times say how far apart the frames are"
        )
    loaded, dates = load_layers(layers), None if times is None else _parse_times(times)
    limits.LAYERS.check(len(loaded.frames))
    for name in loaded.frames:
        if Namer(_TAKEN).fresh(name) != name:
            raise CadslError(f"a spec cannot call a layer {quote(name)}; give it another name")
    files = {name: str(it) for name, it in (layers or {}).items() if isinstance(it, str | Path)}
    kept, errors = [], []
    for given in inputs:
        try:
            given = _lay_on(_date(given, dates), loaded.values, files)
            kept.append(replace(given, files=(*given.files, *loaded.files)))
        except CadslError as error:
            errors.append(error)
    if not kept:
        raise errors[0]
    return kept


def list_layer_values(automaton: Automaton) -> LayerValues:
    """The values of the given layers, as the reader of specs takes them."""
    shape = automaton.grid.shape
    return {it.name: it.values.array.reshape(-1, *shape) for it in automaton.layers if it.values}


def _parse_times(times: Times) -> tuple[float, ...]:
    items = times.split(",") if isinstance(times, str) else np.ravel(times).tolist()
    dates = tuple(check_number("times", item) or 0.0 for item in items)
    for earlier, later in pairwise(dates):
        if not (earlier < later and isfinite(later - earlier)):
            raise CadslError(f"the times must rise, but {later:g} follows {earlier:g}")
    return dates


def _date(given: DiscoveryInput, dates: tuple[float, ...] | None) -> DiscoveryInput:
    if dates is None:
        return given
    for run in given.observations.runs:
        if len(dates) != run.steps + 1:
            raise CadslError(
                f"there are {len(dates):,} times for {run.steps + 1:,} frames; "
                "give one for each frame that is read"
            )
    return replace(given, observations=replace(given.observations, times=dates))


def _lay_on(given: DiscoveryInput, values: LayerValues, files: dict[str, str]) -> DiscoveryInput:
    """The input with the layers on its grid, and their first frame at its first."""
    observations, first = given.observations, parse_frames(given.options).start
    states, dims = observations.states, observations.dims
    layers = tuple(
        fill_layer(Layer(name, is_given=True, file=files.get(name)), it, True, dims, states)
        for name, it in values.items()
    )
    spec = Spec(
        Automaton(states, observations.grid, (), layers=layers),
        start=ArrayStart(FrozenArray(observations.runs[0].cells[:1, 0], copy=False)),
        raster=given.reading.sources[0].profile,
    )
    setup = align_layers(Setup(spec))
    for run in observations.runs:
        collect_given_layers(setup.spec.automaton, run.cells.shape[2:])
    aligned = skip_layer_frames(setup.spec, first).automaton.layers
    layers = tuple(replace(it, raster=None) for it in aligned)
    return replace(given, observations=replace(observations, layers=layers), notes=setup.notes)
