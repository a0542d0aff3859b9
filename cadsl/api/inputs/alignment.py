"""Layers and other maps that came from rasters, laid on the grid of the start."""

from dataclasses import replace
from itertools import product

import numpy as np

from cadsl.api.inputs.frames.reader import load_frames
from cadsl.api.inputs.options import FrameOptions, FrameSource
from cadsl.api.inputs.setup import Setup
from cadsl.formats.stored_frames import Frames
from cadsl.language.arrays import stack_volumes
from cadsl.model.arrays import FrozenArray, has_fractions
from cadsl.model.cells.raster import Raster, RasterProfile
from cadsl.model.errors import CadslError, blame
from cadsl.model.layer import Layer
from cadsl.model.spec import ArrayStart, Spec

_RIM = 2
"""How far values spread into nodata: a slope's window loses one cell, and resampling another."""

_SHIFTS = sorted(product((-1, 0, 1), repeat=2), key=np.count_nonzero)[1:]
"""The ways to a neighbor, in order of preference: those that share a side come first."""


def find_profile(spec: Spec) -> RasterProfile | None:
    """The map that a run lies on: its start or, if that lies nowhere, its first layer that does."""
    layers = (layer.raster.profile for layer in spec.automaton.layers if layer.raster)
    placed = next((profile for profile in layers if profile.transform), None)
    if placed is None or (spec.raster and spec.raster.transform):
        return spec.raster
    own = spec.raster or RasterProfile(placed.shape, "uint8")
    return replace(own, shape=placed.shape, transform=placed.transform, crs=placed.crs)


def align_layers(setup: Setup) -> Setup:
    """The setup with each layer from a raster on the run's map, and with values for its nodata."""
    spec, layers, notes = setup.spec, [], []
    if not (setup.layer_notes or any(layer.raster for layer in spec.automaton.layers)):
        return setup
    for layer in spec.automaton.layers:
        with blame(layer.location, f"for the layer `{layer.name}`, "):
            aligned, remarks = _align(layer, layer.raster, spec) if layer.raster else (layer, [])
        layers.append(aligned)
        notes += [f"The layer `{layer.name}` {remark}." for remark in remarks]
    return replace(
        setup,
        spec=replace(spec, automaton=replace(spec.automaton, layers=tuple(layers))),
        notes=(*(note for note in setup.notes if note not in setup.layer_notes), *notes),
        layer_notes=tuple(notes),
    )


def align_layers_to_data(setup: Setup, data: FrameSource, options: FrameOptions) -> Setup:
    """The same for observed frames, which take the place of the start."""
    if not any(layer.raster for layer in setup.spec.automaton.layers):
        return setup
    frames = load_frames(data, options)[0]
    start = None
    if frames.profile and len(frames.axes or "") in (2, 3):
        # Only which cells are outside matters, so all the others are in the first state.
        outside = np.zeros(frames.array.shape, bool) if frames.outside is None else frames.outside
        marks = outside.reshape(-1, 1, *outside.shape[-2:])[:1]
        start = ArrayStart(FrozenArray(marks * len(setup.spec.automaton.states)))
    aligned = align_layers(
        replace(setup, spec=replace(setup.spec, start=start, raster=frames.profile))
    )
    return replace(aligned, spec=replace(aligned.spec, start=setup.spec.start))


def align_to_start(frames: Frames, spec: Spec, outside: int | None) -> Frames:
    """A previous frame or an allocation on the start's map, with a value for the cells outside."""
    if frames.profile is None or spec.raster is None or not isinstance(spec.start, ArrayStart):
        return frames
    from cadsl.formats.rasters.alignment import align_raster, share_grid

    raster, notes = frames.make_raster(), frames.notes
    assert raster is not None
    if not share_grid(raster.profile, spec.raster):
        raster, how = align_raster(raster, spec.raster, is_smooth=False)
        notes = [*notes, f"{frames.name} {how}"]
    if raster.holes is None or outside is None:
        return Frames(raster.values, frames.name, notes, hidden=raster.holes)
    inside = _find_inside(spec.start, spec)
    values = np.where(raster.holes & ~inside, np.int64(outside), raster.values)
    return Frames(values, frames.name, notes, hidden=raster.holes & inside)


def _find_inside(start: ArrayStart, spec: Spec) -> np.ndarray:
    return (start.cells.array < len(spec.automaton.states)).max(axis=(0, 1))


def _align(layer: Layer, raster: Raster, spec: Spec) -> tuple[Layer, list[str]]:
    from cadsl.formats.rasters.alignment import align_raster, share_grid

    target, remarks, dims = find_profile(spec), [], spec.automaton.grid.dims
    if target and not share_grid(raster.profile, target):
        raster, how = align_raster(raster, target, has_fractions(raster.values))
        remarks.append(how)
    if raster.holes is not None:
        holes, raster = raster.holes, _spread_values(raster)
        assert raster.holes is not None
        remarks += _check_cover(holes, raster.holes, spec, layer)
    values = layer.encode(stack_volumes(raster.fill_holes(layer.rest), dims), dims)
    return replace(layer, values=FrozenArray(values, copy=False)), remarks


def _spread_values(raster: Raster) -> Raster:
    """The raster with a neighbor's value in each hole on its rim."""
    assert raster.holes is not None
    values, holes = raster.values.copy(), raster.holes.copy()
    for _ in range(_RIM):
        known = np.pad(~holes, [(0, 0)] * (holes.ndim - 2) + [(1, 1)] * 2)
        near = known[..., :-2] | known[..., 1:-1] | known[..., 2:]
        rim = holes & (near[..., :-2, :] | near[..., 1:-1, :] | near[..., 2:, :])
        *bands, y, x = np.unravel_index(np.flatnonzero(rim), rim.shape)
        for dy, dx in reversed(_SHIFTS):
            takes = known[*bands, y + 1 - dy, x + 1 - dx]
            *band, row, column = (axis[takes] for axis in (*bands, y, x))
            values[*band, row, column] = values[*band, row - dy, column - dx]
        holes &= ~rim
    return replace(raster, values=values, holes=holes)


def _check_cover(holes: np.ndarray, left: np.ndarray, spec: Spec, layer: Layer) -> list[str]:
    """Refuse holes that are `left` within the start's map, and remark on those that were filled."""
    holes, left = (mask.reshape(-1, *mask.shape[-2:]).max(axis=0) for mask in (holes, left))
    if not (isinstance(spec.start, ArrayStart) and spec.start.cells.array.shape[2:] == holes.shape):
        remark = (
            f"has {holes.sum():,} cells of nodata: {layer.rest}, or a neighbor's value at the rim"
        )
        return [remark] if holes.any() else []
    inside = _find_inside(spec.start, spec)
    if (bare := left & inside).any():
        y, x = np.unravel_index(bare.argmax(), bare.shape)
        raise CadslError(
            f"{bare.sum():,} cells within the start have no value, as at x = {x}, y = {y}; "
            "fill them, or make them nodata in the start too"
        )
    filled = (holes & inside).sum()
    return [f"is nodata in {filled:,} cells, which take a neighbor's value"] if filled else []
