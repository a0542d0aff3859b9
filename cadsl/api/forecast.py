"""`forecast`: the chance of each state some steps ahead, and the likeliest map."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np

from cadsl.api.inputs.alignment import find_profile
from cadsl.api.inputs.layers import remark_on_unknown_layers, skip_layer_frames
from cadsl.api.inputs.options import (
    ArraySource,
    Outputs,
    RunOptions,
    check_keywords,
    check_whole_number,
    list_outputs,
)
from cadsl.api.inputs.scenario import Demand, load_mask, parse_demand
from cadsl.api.inputs.setup import Setup
from cadsl.api.inputs.subject import Subject, open_subject
from cadsl.api.outputs.frames import write_run
from cadsl.api.outputs.maps import write_chances
from cadsl.api.reports.forecast import Forecast
from cadsl.api.run import begin_run, load_backend
from cadsl.api.solving import solve_task
from cadsl.engine.native.backend import advance
from cadsl.engine.start import make_start_cells, size_grid
from cadsl.engine.world import make_sample_places
from cadsl.forecasts.demand import find_likeliest, meet_demand, meet_transitions, sum_transitions
from cadsl.forecasts.ensemble import Ensemble, average_chances
from cadsl.forecasts.protection import protect_cells
from cadsl.formats.output import check_outputs, replace_atomically
from cadsl.model import limits
from cadsl.model.arrays import FrozenArray
from cadsl.model.errors import CadslError, Location
from cadsl.model.program import lower
from cadsl.model.spec import ArrayStart, RandomStart, Spec
from cadsl.render.terminal.progress import show_progress

_SAMPLES = 100
"""The default size of an ensemble, which tells each chance to within 0.05 or better."""

_CHANCE_FORMATS = (".tif", ".tiff", ".npy")
_MAP_FORMATS = (*_CHANCE_FORMATS, ".csv", ".txt", ".png")


@check_keywords
@show_progress("Preparing the forecast")
def forecast(
    subject: Subject,
    start: ArraySource | None = None,
    steps: int | None = None,
    *,
    demand: Demand | None = None,
    protect: ArraySource | None = None,
    output: Outputs = None,
    chances: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    backend: str = "auto",
    **options: Unpack[RunOptions],
) -> Forecast:
    """Forecast from the map `start` or `init`, over one step or `steps`.

    - `samples`: the runs of the ensemble, 100 by default. Exact chances need none.
    - `demand`: how many cells some states must have in the map, as `{"built": 45000}` or
      `"built=+2000"`; or `"expected"`, for the rule's own number of each transition.
    - `protect`: a map, or a given layer's name. Where it is not 0, cells stay as they are.
    - `output`: files for the map. `chances`: a file for the chances, with a band for each state.
    - `workers`, `scheduler`: as for `cadsl.sweep`.

    Other options are those of `CellularAutomaton.replace`.
    """
    if start is not None:
        options["init"] = start
    asked = options.pop("samples", None)
    steps = check_whole_number("steps", 1 if steps is None else steps, 1, limits.STEPS)
    if workers is not None:
        workers = check_whole_number("workers", workers, 1, limits.SWEEP_SPECS)
    setup = _keep_pace(_drop_rasters(solve_task(open_subject(subject, **options))))
    asked = (setup.samples or _SAMPLES) if asked is None else asked
    samples = check_whole_number("samples", asked, 1, limits.FORECAST_SAMPLES)
    first = _find_start(setup.spec)
    _check_previous(setup)
    spec, states, protected = setup.spec, setup.spec.automaton.states, 0
    before = np.array([np.count_nonzero(first == index) for index in range(len(states))])
    wanted = None if demand is None else parse_demand(demand, states, before)
    if protect is not None:
        setup, mask = load_mask(setup, protect, first)
        spec = replace(spec, automaton=protect_cells(spec.automaton, mask))
        protected = int(np.count_nonzero(mask.any(axis=0) & (first[0] < len(states))))
    _check_files(setup, output, chances)

    ensemble = Ensemble(spec, steps, load_backend(backend) or advance, setup.previous)
    runs = samples if ensemble.needs_samples else 1
    with show_progress("Forecasting", runs if runs > 1 else None) as bar:
        found = average_chances(ensemble, runs, workers, scheduler, bar.advance)
    expected = sum_transitions(found, first.ravel(), len(states))
    with show_progress("Placing the changes"):
        if wanted is None:
            cells = find_likeliest(found, first.ravel())
        elif wanted:
            cells = meet_demand(found, wanted, states, spec.seed)
        else:
            cells = meet_transitions(found, first.ravel(), expected, spec.seed)
    cells, shape = cells.reshape(first.shape), first.shape[-spec.automaton.grid.dims :]
    bands = found[: len(states)]
    bands[:, first.ravel() >= len(states)] = np.nan
    result = Forecast(
        setup.name, states, steps, samples if ensemble.needs_samples else None,
        bands.reshape(-1, *shape), states.decode(cells.reshape(shape)), before,
        expected.sum(axis=0), int(np.count_nonzero(cells != first)),
        float(expected.sum() - expected.trace()), wanted is not None, protected,
        setup.notes + setup.remark_on_interval() + remark_on_unknown_layers(setup.spec),
    )  # fmt: skip
    with show_progress("Writing"):
        _write_files(setup, cells, result.chances, output, chances)
    return result


def _drop_rasters(setup: Setup) -> Setup:
    """The setup without the maps that its layers came from, which would double their memory."""
    spec = setup.spec
    layers = tuple(replace(layer, raster=None) for layer in spec.automaton.layers)
    automaton = replace(spec.automaton, layers=layers)
    spec = replace(spec, automaton=automaton, raster=find_profile(spec))
    return replace(setup, spec=spec, layers={}, reread=None, layer_notes=())


def _keep_pace(setup: Setup) -> Setup:
    """Changing layers that span the frames from which the start was picked begin with it."""
    frame, count = setup.picked or (0, 0)
    given = (it.values.array for it in setup.spec.automaton.layers if it.is_given and it.values)
    if not frame or not any(len(it) >= max(2, count - 1) for it in given):
        return setup
    note = f"The layers that change begin at their frame {frame}, as the start does."
    return replace(setup, spec=skip_layer_frames(setup.spec, frame), notes=(*setup.notes, note))


def _check_previous(setup: Setup) -> None:
    """A run takes its start for the frame before. For an observed map, that would be a guess."""
    is_observed = isinstance(setup.spec.start, ArrayStart)
    if is_observed and setup.previous is None and "previous" in lower(setup.spec.automaton).planes:
        raise CadslError(
            "the rule reads the map before the start; give it with --previous, "
            "or the start itself if nothing had changed"
        )


def _find_start(spec: Spec) -> np.ndarray:
    """The one map `[1, z, y, x]` that all runs start from."""
    if len(spec.automaton.states) == 1:
        raise CadslError("a forecast gives the chances of states, and this spec has only layers")
    if spec.start is None or isinstance(spec.start, RandomStart):
        raise CadslError("a forecast starts from a map; give one with --init")
    if spec.automaton.grid.is_infinite:
        raise CadslError("a forecast needs a finite grid; give a --boundary such as `fixed`")
    if spec.samples > 1:
        raise CadslError(f"a forecast starts from one map, not {spec.samples}; add --frame K")
    return make_start_cells(spec, size_grid(spec), make_sample_places(1))


def _check_files(setup: Setup, output: Outputs, chances: str | Path | None) -> None:
    """Refuse, before the work, the files that could not be written."""
    dims = setup.spec.automaton.grid.dims
    for what, files, known in ("map", output, _MAP_FORMATS), ("chances", chances, _CHANCE_FORMATS):
        for path in list_outputs(files):
            suffix, place = path.suffix.lower(), Location(str(path))
            if suffix not in known:
                raise CadslError(f"write the {what} as one of {', '.join(known)}", place)
            if dims != 2 and suffix.startswith(".tif"):
                raise CadslError("a GeoTIFF holds 2 dimensions; write .npy instead", place)
    check_outputs([*list_outputs(output), chances], setup.inputs)


def _write_files(
    setup: Setup, cells: np.ndarray, bands: np.ndarray, output: Outputs, chances: str | Path | None
) -> None:
    """The map is written as a run of no steps from it. A failure leaves every file as it was."""
    with ExitStack() as unfinished:
        if chances is not None:
            scratch = unfinished.enter_context(replace_atomically(Path(chances)))
            write_chances(scratch, setup.spec, bands)
        if output:
            spec = replace(setup.spec, start=ArrayStart(FrozenArray(cells, copy=False)), steps=0)
            run = begin_run(replace(setup, spec=spec, samples=None), "reference", None)
            write_run(run, output, True, 1, None, None)
