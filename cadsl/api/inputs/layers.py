"""Arrays and files that users give as the values of layers."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from os.path import relpath
from pathlib import Path

import numpy as np

from cadsl.api.inputs.frames.reader import list_input_files, load_frames, locate, stack_frames
from cadsl.api.inputs.options import FrameSource, Layers, check_choice
from cadsl.formats.stored_frames import Frames
from cadsl.language.arrays import find_map_source
from cadsl.model.arrays import FrozenArray
from cadsl.model.automaton import Automaton
from cadsl.model.cells.raster import Raster
from cadsl.model.errors import CadslError, blame
from cadsl.model.expr import Aggregate
from cadsl.model.layer import Layer
from cadsl.model.spec import Spec


@dataclass(frozen=True, eq=False)
class LoadedLayers:
    """Frames by the name of their layer, and the files that they came from."""

    frames: Mapping[str, Frames] = field(default_factory=dict)
    files: tuple[Path, ...] = ()

    @cached_property
    def arrays(self) -> dict[str, np.ndarray]:
        """The values, with NaN for holes."""
        return {name: frames.mark_holes() for name, frames in self.frames.items()}

    @cached_property
    def values(self) -> dict[str, np.ndarray | Raster]:
        """The same for a spec, which takes a raster whole so that it can be aligned."""
        return {name: it.make_raster() or it.mark_holes() for name, it in self.frames.items()}


def load_layers(given: Layers | None) -> LoadedLayers:
    """The values of the option `layers`."""
    if given is None:
        return LoadedLayers()
    if not isinstance(given, Mapping):
        raise CadslError('`layers` takes a dictionary such as {"slope": "slope.tif"}')
    arrays = {str(name): _load_layer(str(name), source) for name, source in given.items()}
    files = (file for source in given.values() for file in list_input_files(source))
    return LoadedLayers(arrays, tuple(files))


def _load_layer(name: str, source: FrameSource) -> Frames:
    with blame(None, f"for the layer `{name}`, "):
        source = find_map_source(source, name) if isinstance(source, str | Path) else source
        frames, *others = arrays = load_frames(source, {}, as_levels=True)
        if len({part.array.shape for part in arrays}) > 1:
            raise CadslError("its frames differ in shape", locate(frames))
    arrays = [part.hide_outside() for part in arrays]
    return stack_frames(arrays) if others else arrays[0]


def skip_layer_frames(spec: Spec, count: int) -> Spec:
    """The spec for frames that begin so many steps later, and its changing layers with them."""
    layers = tuple(
        replace(it, values=FrozenArray(np.roll(it.values.array, -count, 0), copy=False))
        if it.is_given and it.values and count % len(it.values.array)
        else it
        for it in spec.automaton.layers
    )
    return replace(spec, automaton=replace(spec.automaton, layers=layers)) if count else spec


def remark_on_unknown_layers(spec: Spec, recorded: Container[str] = ()) -> tuple[str, ...]:
    """A note on each variable layer that observed frames leave to the spec's own start."""
    return tuple(
        f"Nothing gives the layer `{it.name}`, so it starts as the spec says. "
        "An .npz from `run -o` or `discover --cleaned` holds it beside the frames."
        for it in spec.automaton.variable_layers
        if it.values is None and it.name not in recorded
    )


def redirect_layer_files(automaton: Automaton, old: Path, new: Path) -> Automaton:
    """The automaton of a spec in one folder, with its layers' files as named from another."""

    def redirect(file: Path) -> str:
        return (file if file.is_absolute() else Path(relpath(old / file, new))).as_posix()

    layers = (replace(it, file=it.file and redirect(Path(it.file))) for it in automaton.layers)
    return replace(automaton, layers=tuple(layers))


def find_archived_layers(source: object, names: list[str]) -> dict[str, str | Path]:
    """The source of each of these layers that a run's archive holds; none if it is no archive."""
    if not isinstance(source, str | Path):
        return {}
    return {name: key for name in names if (key := find_map_source(source, name)) != source}


def choose_shown_layer(automaton: Automaton, show: str | None) -> Layer | None:
    """The layer that the option `show` names, or None for the states.

    The default is the states or, if there are none, the first variable layer that has colours of
    its own, or else the first.
    """
    layers = {layer.name: layer for layer in automaton.layers}
    if show is not None:
        return layers.get(check_choice("layer", show, ("states", *layers)))
    if len(automaton.states) > 1:
        return None
    return min(automaton.layers, key=lambda one: (one.is_given, not one.ramp), default=None)


def add_layer_means(spec: Spec) -> Spec:
    """The spec with a measure `mean_NAME` for each variable layer, unless it has one so named."""
    variables = spec.automaton.variable_layers
    means = ((f"mean_{layer.name}", Aggregate("mean", layer.read)) for layer in variables)
    added = tuple((name, mean) for name, mean in means if name not in dict(spec.measures))
    return replace(spec, measures=spec.measures + added) if added else spec
