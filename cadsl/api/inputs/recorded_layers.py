"""Layers among observed frames: those in a run's archive, or frames of real numbers."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cadsl.api.inputs.frames.axes import list_axes
from cadsl.api.inputs.frames.reader import IN_MEMORY, load_frames, read_histories
from cadsl.api.inputs.frames.selection import check_frames, parse_frames
from cadsl.api.inputs.layers import choose_shown_layer, find_archived_layers, load_layers
from cadsl.api.inputs.options import FrameOptions, FrameSource, check_choice
from cadsl.formats.arrays.numpy_files import list_npz_keys, read_npy, read_npz
from cadsl.formats.frames import list_source_files
from cadsl.model.arrays import has_fractions
from cadsl.model.automaton import Automaton
from cadsl.model.cells.axes import arrange_axes, count_dims
from cadsl.model.cells.history import History
from cadsl.model.errors import CadslError, Location, blame
from cadsl.model.layer import Layer

_MAPS = (".tif", ".tiff", ".asc", ".nc", ".nc4")
_NO_LAYERS = ("frames", "start", "origin", "allocation")
"""The other arrays in a run's archive."""


def read_layered_histories(
    given: FrameSource | dict[str, np.ndarray], options: FrameOptions, automaton: Automaton
) -> list[History]:
    """Runs with the variable layers that archives, or a result of `run_layers`, hold beside them.

    For a spec with no states and one variable layer, plain frames are that layer's.
    """
    variables = {layer.name: layer for layer in automaton.variable_layers}
    sources: Sequence[Any] = given if isinstance(given, list | tuple) else [given]
    held = [_find_layer_sources(source, automaton) for source in sources]
    if not (held and all(held)):
        return list(read_histories(_get_frames(given), options, automaton))
    runs = []
    for source, layers in zip(sources, held, strict=True):
        name = str(source) if isinstance(source, str | Path) else IN_MEMORY
        with blame(Location(name)):
            arrays = {
                key: _arrange(array, options, automaton.grid.dims, variables[key])[0]
                for key, array in load_layers(layers).arrays.items()
            }
            if len(automaton.states.labels) == 1 and arrays:
                cells = np.zeros(next(iter(arrays.values())).shape, np.uint8)
                run = History(name, cells, None, automaton.states, automaton.grid.dims)
            else:
                (run,) = read_histories(_get_frames(source), options, automaton)
            for key, array in arrays.items():
                if array.shape != run.cells.shape:
                    raise CadslError(f"the layer `{key}` has another shape than the frames")
        runs.append(replace(run, layers=arrays))
    return runs


def _get_frames(source: FrameSource | dict[str, np.ndarray]) -> FrameSource:
    return source.get("frames", []) if isinstance(source, dict) else source


def _find_layer_sources(source: object, automaton: Automaton) -> dict[str, FrameSource]:
    names = [layer.name for layer in automaton.variable_layers]
    if isinstance(source, dict):
        return {name: source[name] for name in names if name in source}
    if held := find_archived_layers(source, names):
        return dict(held)
    is_only_layer = len(names) == len(automaton.states.labels) == 1
    return (
        {names[0]: source} if is_only_layer and isinstance(source, str | Path | np.ndarray) else {}
    )


def select_recorded(arrays: dict[str, np.ndarray], show: str | None) -> tuple[np.ndarray, str]:
    """The array to draw of a result of `run_layers`, and its layer's name or `states`."""
    named = {"states" if name == "frames" else name: array for name, array in arrays.items()}
    lively = (name for name, array in named.items() if name != "states" or np.any(array))
    name = check_choice("layer", show or next(lively, "states"), tuple(named))
    return named[name], name


def read_recorded_layer(
    data: FrameSource, options: FrameOptions, like: Automaton | None, show: str | None
) -> tuple[Layer, np.ndarray, int] | None:
    """The layer to draw of some data, its values `[s, t, z, y, x]` and the grid's dimensions.

    It is None if the data are states, and no layer is asked for.
    """
    layer = choose_shown_layer(like, show) if like and like.layers else None
    if layer is None and (name := show or detect_layer(data, options)) not in (None, "states"):
        layer = Layer(str(name))
    if layer is None:
        return None
    if isinstance(data, str | Path) and Path(data).suffix.lower() == ".npz":
        data = f"{data}:{layer.name}"
    loaded = load_layers({layer.name: data})
    array = loaded.arrays[layer.name]
    if loaded.frames[layer.name].profile:  # A map's nodata is drawn as its lowest value.
        array = np.nan_to_num(array, nan=np.nanmin(array))
    dims = like.grid.dims if like else None if options.get("axes") else min(array.ndim, 2)
    return layer, *_arrange(array, options, dims, layer)


def detect_layer(data: FrameSource, options: FrameOptions) -> str | None:
    """A name for an array that has fractions, or the first layer of an archive with no states."""
    if options.get("labels") is not None:
        return None
    name = "value"
    if isinstance(data, str | Path) and not Path(data).is_dir():
        (path,) = list_source_files(data)
        if path.suffix.lower() == ".npy":
            data = read_npy(path)
        elif path.suffix.lower() in _MAPS and not options:
            data = load_frames(data, {})[0].array
        elif path.suffix.lower() == ".npz" and path != Path(data):
            data = read_npz(path, name := str(data).rpartition(":")[2])
        elif path.suffix.lower() == ".npz" and "start" in (keys := list_npz_keys(path)):
            first = next((key for key in keys if key not in _NO_LAYERS), None)
            return first if first and not read_npz(path, "frames").any() else None
    if not isinstance(data, np.ndarray) or data.dtype.kind != "f" or not data.ndim:
        return None
    return name if any(map(has_fractions, data)) and np.isfinite(data).all() else None


def _arrange(
    array: np.ndarray, options: FrameOptions, dims: int | None, layer: Layer
) -> tuple[np.ndarray, int]:
    axes = options.get("axes") or ("st" + "zyx"[-(dims or 0) :])[-array.ndim :]
    ((named,),) = list_axes([array.shape], axes, dims)
    span = parse_frames(options)
    values = arrange_axes(array, named)[:, span.start : span.stop]
    check_frames(span, array.shape[named.index("t")] if "t" in named else 1)
    return layer.encode(values, count_dims(named)), count_dims(named)
