"""A run or its chances, written as a GeoTIFF that lies where the start does."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from cadsl.api.inputs.alignment import find_profile
from cadsl.api.outputs.started_run import StartedRun
from cadsl.formats.arrays.writing import wrap_whole, write_npy
from cadsl.formats.rasters.geotiff import write_geotiff
from cadsl.model.cells.raster import RasterProfile
from cadsl.model.errors import CadslError
from cadsl.model.spec import Spec
from cadsl.model.states import States


def write_map(
    path: Path, run: StartedRun, shape: tuple[int, ...], chunks: Iterable[np.ndarray]
) -> None:
    """Write values `[1, t, 1, y, x]` of the states or of the layer shown, a band to a frame."""
    simulation, states = run.simulation, run.simulation.automaton.states
    if len(simulation.samples) > 1 or simulation.automaton.grid.dims != 2:
        raise CadslError("a GeoTIFF holds one run of 2 dimensions; write .npy or .npz instead")
    size, count = (shape[-2], shape[-1]), int(np.prod(shape[:-2]))
    profile = find_profile(run.setup.spec) or RasterProfile(size, states.dtype.name)
    if profile.transform and (profile.shape != size or simulation.automaton.grid.is_infinite):
        raise CadslError("this run has left the grid of its map; give it a finite --boundary")
    profile = replace(profile, shape=size)
    if run.shown is None:
        profile = _fit_states(profile, states)
    elif states.outside is None:
        profile = replace(profile, dtype=run.shown.dtype.name, nodata=None, legend={})
    else:
        dtype = np.result_type(run.shown.dtype, np.float32)
        profile = replace(profile, dtype=dtype.name, nodata=np.nan, legend={})
    has_outside = states.outside is not None and not simulation.automaton.grid.is_infinite
    outside = simulation.cells[0, 0] == len(states) if has_outside else None

    def convert(frame: np.ndarray) -> np.ndarray:
        stored = frame.astype(profile.dtype)
        if outside is not None:
            stored[outside] = profile.nodata
        return stored

    write_geotiff(path, profile, count, (convert(it) for chunk in chunks for it in chunk[0, :, 0]))


def write_chances(path: Path, spec: Spec, bands: np.ndarray) -> None:
    """Write a forecast's chances `[state, *grid]`, as an array or with a band for each state."""
    if path.suffix.lower() == ".npy":
        return write_npy(path, *wrap_whole(bands))
    size, states = (bands.shape[1], bands.shape[2]), spec.automaton.states
    profile = find_profile(spec) or RasterProfile(size, "float32")
    profile = replace(profile, shape=size, dtype="float32", nodata=np.nan, legend={})
    return write_geotiff(path, profile, len(bands), bands, map(states.name, states.values))


def _fit_states(profile: RasterProfile, states: States) -> RasterProfile:
    """The start's type, nodata and legend, as far as they have room for the states."""
    nodata = profile.nodata
    if nodata is None or nodata in states.values:
        nodata = states.outside
    needed = np.array([*states.values, *([] if nodata is None else [nodata])])
    with np.errstate(invalid="ignore"):
        stored = needed.astype(profile.dtype)
    fits = np.array_equal(stored[: len(states)], states.values) and (
        stored.dtype.kind == "f" or np.array_equal(stored, needed)
    )
    if not fits:
        profile, nodata = replace(profile, dtype=states.dtype.name), states.outside
    own = {
        value: color for value, color in zip(states.values, states.colors, strict=False) if color
    }
    return replace(profile, nodata=nodata, legend=own | dict(profile.legend))
