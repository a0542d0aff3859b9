"""Saved states: `.npz` archives from which a run goes on exactly.

Every version has `cadsl_state` (the version), `step`, `seed`, `samples`, `batched`, `size`,
`origin` and `frames`, which holds state values for the current frame and, if the rule reads it, the
one before. On a finite grid `frames` is `[plane, s, z, y, x]`. On an infinite grid it is
`[cell, plane]`, for the cells at `places` (`[cell, 4]`: sample, x, y, z) that differ from
`background`.

Options that changed the dynamics are kept too, so that they need not be typed again: `options` is
JSON, and `allocation` is a given map.

Version 2 adds two fingerprints of what made the state: `spec`, of the automaton as its text has it
(empty if it has no text), and `rules`, of the rules that ran. It also adds `layer/NAME`,
`[s, z, y, x]`, for each variable layer, and `given/NAME` for each given layer that was an option.
"""

import json
import zipfile
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from cadsl.api.inputs.alignment import align_layers
from cadsl.api.inputs.overrides import apply_overrides
from cadsl.api.inputs.setup import Setup
from cadsl.api.outputs.identity import identify_rules, identify_spec
from cadsl.engine.simulation import Simulation
from cadsl.engine.snapshot import LiveCells, Snapshot
from cadsl.formats.arrays.numpy_files import list_npz_keys, read_archive
from cadsl.formats.frames import is_frames_source
from cadsl.formats.output import replace_atomically
from cadsl.formats.patterns.files import is_pattern_file
from cadsl.model import limits
from cadsl.model.automaton import Automaton, MapAllocation
from cadsl.model.cells.raster import RasterProfile
from cadsl.model.errors import CadslError, Location
from cadsl.model.grid import format_size
from cadsl.model.program import lower
from cadsl.model.spec import ArrayStart

VERSION = 2

_OTHER_SUFFIXES = (".ca", ".md", ".rule", ".keras", ".zarr")
"""Besides those of frames and patterns, the extensions that promise another content."""


def check_state_name(path: Path) -> None:
    """Refuse to save a state under the name of another kind of file, or over such a file."""
    if path.suffix.lower() == ".npz":
        return
    is_other = (
        path.suffix.lower() in _OTHER_SUFFIXES or is_frames_source(path) or is_pattern_file(path)
    )
    if is_other or (path.exists() and not _is_state(path)):
        raise CadslError(
            "a saved state is an archive of arrays; give it a name that ends in .npz",
            Location(str(path)),
        )


def _is_state(path: Path) -> bool:
    return zipfile.is_zipfile(path) and "cadsl_state" in list_npz_keys(path)


def write_state(path: Path, setup: Setup, simulation: Simulation, batched: bool) -> None:
    """Save the step that a simulation has reached."""
    snapshot, states = simulation.snapshot(), simulation.automaton.states
    cells = snapshot.cells
    if isinstance(cells, LiveCells):
        arrays = {
            "frames": states.decode(cells.indices),
            "places": cells.places,
            "background": states.decode(np.array(cells.background)),
        }
    else:
        arrays = {"frames": states.decode(np.stack(cells))}
    automaton = simulation.automaton
    if "allocation" in setup.given and isinstance(automaton.allocation, MapAllocation):
        by_sample = automaton.allocation.cells.array.swapaxes(0, 1)
        arrays["allocation"] = by_sample.reshape(*by_sample.shape[:2], *automaton.grid.shape)
    arrays |= {f"layer/{name}": values for name, values in snapshot.layers.items()}
    given = _collect_given_layers(setup)
    arrays |= {
        f"given/{name}": given[name] for name in sorted(given.keys() - snapshot.layers.keys())
    }
    with replace_atomically(path) as scratch, scratch.open("wb") as file:
        np.savez(
            file,
            allow_pickle=False,
            cadsl_state=VERSION,
            step=snapshot.step,
            seed=np.uint64(snapshot.seed),
            samples=len(snapshot.samples),
            batched=batched,
            size=automaton.grid.size,
            options=json.dumps(_collect_lasting_options(setup)),
            spec=identify_spec(setup, dict(setup.params), given),
            rules=identify_rules(automaton),
            origin=simulation.origin,
            **arrays,
        )


def _collect_given_layers(setup: Setup) -> dict[str, np.ndarray]:
    """The arrays that options gave to layers, a raster's as it was laid on the grid."""
    given = {name: it for name, it in setup.layers.items() if isinstance(it, np.ndarray)}
    for layer in setup.spec.automaton.layers:
        if layer.values and layer.raster and layer.name in setup.layers:
            values = layer.values.array
            given[layer.name] = values.reshape(layer.raster.values.shape[:-2] + values.shape[-2:])
    return given


def _collect_lasting_options(setup: Setup) -> dict[str, Any]:
    given, params = setup.given, dict(setup.spec.params)
    lasting: dict[str, Any] = {"set": {name: params[name] for name, _ in setup.params}}
    if setup.spec.raster:
        lasting["raster"] = asdict(setup.spec.raster)
    if "rule" in given:
        lasting["rule"] = str(given["rule"])
    if given.keys() & {"boundary", "size"}:
        lasting["boundary"] = _format_boundary(setup)
    return lasting


def _format_boundary(setup: Setup) -> list[str]:
    edges = setup.spec.automaton.grid.edges
    return [f"fixed {edge.state}" if edge.kind == "fixed" else edge.kind for edge in edges]


def read_state(path: Path, setup: Setup, options: Mapping[str, Any]) -> tuple[Setup, Snapshot]:
    """The setup and the snapshot to go on from. `options` are those given beside the state."""
    given = {name for name, value in options.items() if value is not None}
    if cells := given & {"init", "previous"}:
        raise CadslError(f"--resume takes the cells from the saved state, so drop --{min(cells)}")
    saved = read_archive(path)
    try:
        _check_version(saved)
        size, samples = tuple(saved["size"].tolist()), saved["samples"].item()
        if "size" in given and setup.spec.automaton.grid.size != size:
            raise CadslError(f"this state's grid is {format_size(size)}, so drop --size")
        if "samples" in given and setup.samples != samples:
            raise CadslError(f"this state has {samples} samples, so drop --samples")
        seed = setup.spec.seed if "seed" in given else int(saved["seed"].item())
        lasting = dict(json.loads(saved["options"].item()))
        if "rules" in saved:
            _check_maker(setup, saved, lasting)
        setup = _restore_setup(setup, saved, lasting, size)
        snapshot = _read_snapshot(saved, setup.spec.automaton, seed)
        unused = sorted(setup.layers.keys() & snapshot.layers.keys())
        note = "The layer `{}` goes on from the saved state, not from --layer."
        setup = setup.remember(notes=map(note.format, unused))
        return replace(setup, samples=samples if saved["batched"].item() else None), snapshot
    except CadslError as error:
        raise error.at(Location(str(path))) from None
    except (KeyError, TypeError, ValueError) as error:
        raise CadslError(f"this saved state is damaged ({error})", Location(str(path))) from None


def _check_version(saved: dict[str, np.ndarray]) -> None:
    if "cadsl_state" not in saved:
        raise CadslError("this is no saved state; --save-state writes one, and --init takes frames")
    if saved["cadsl_state"].item() > VERSION:
        raise CadslError("a later release of cadsl saved this state; upgrade to resume it")


def _check_maker(setup: Setup, saved: dict[str, np.ndarray], lasting: dict[str, Any]) -> None:
    """Refuse a spec, pattern or bare rule that did not make the state.

    Options may change a run as it goes on, so a `--rule` that overrides a file's is free to differ.
    """
    if setup.reread is not None and saved["spec"].item():
        found = identify_spec(setup, dict(lasting["set"]), _list_given_layers(setup, saved))
        is_maker = found == saved["spec"].item()
    elif "rule" in setup.given or ("rule" in lasting and setup.bare_rule):
        is_maker = True
    else:
        restored = _restore_setup(setup, saved, lasting, tuple(saved["size"].tolist()))
        is_maker = identify_rules(restored.spec.automaton) == saved["rules"].item()
    if not is_maker:
        raise CadslError(
            f"this state was saved by another automaton than {setup.path or 'this one'}; resume "
            "with the one that made it, and change that with --set, --rule or --boundary"
        )


def _list_given_layers(setup: Setup, saved: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The saved values of the spec's given layers."""
    names = (layer.name for layer in setup.spec.automaton.layers)
    return {name: saved[f"given/{name}"] for name in names if f"given/{name}" in saved}


def _restore_setup(
    setup: Setup, saved: dict[str, np.ndarray], options: dict[str, Any], size: tuple[int, ...]
) -> Setup:
    """The setup on the saved grid, with the saved options but for those that it was given anew."""
    anew = setup.given
    if setup.bare_rule and setup.path is None:
        anew["rule"] = setup.bare_rule
    unset = dict(setup.spec.params).keys() - dict(setup.params)
    params = {name: value for name, value in dict(options["set"]).items() if name in unset}
    layers = {n: a for n, a in _list_given_layers(setup, saved).items() if n not in setup.layers}
    rule = None if "rule" in anew else options.get("rule")
    setup = apply_overrides(setup, set=params, layers=layers, rule=rule)
    if isinstance(setup.spec.start, ArrayStart):
        setup = replace(setup, spec=replace(setup.spec, start=None))
    if stated := options.get("raster"):
        legend = {int(code): color for code, color in stated["legend"].items()}
        profile = RasterProfile(**stated | {"shape": tuple(stated["shape"]), "legend": legend})
        setup = align_layers(replace(setup, spec=replace(setup.spec, raster=profile)))
    boundary = anew.get("boundary") or options.get("boundary") or _format_boundary(setup)
    allocation = None if "allocation" in anew else saved.get("allocation")
    return apply_overrides(setup, size=size, boundary=boundary, allocation=allocation)


def _read_snapshot(saved: dict[str, np.ndarray], automaton: Automaton, seed: int) -> Snapshot:
    samples, step = range(saved["samples"].item()), len(range(saved["step"].item()))
    limits.STEPS.check(step)
    limits.CELLS.check(len(samples))
    if ("places" in saved) != automaton.grid.is_infinite:
        raise CadslError("only one of this state and the automaton has an infinite grid")
    cells = (
        _read_live(saved, automaton, samples)
        if "places" in saved
        else _read_dense(saved, automaton)
    )
    snapshot = Snapshot(cells, samples, step, seed, layers=_read_layers(saved, automaton))
    if snapshot.planes != 1 + ("previous" in lower(automaton).planes):
        raise CadslError("only one of this state and the automaton uses the previous frame")
    return snapshot


def _read_layers(saved: dict[str, np.ndarray], automaton: Automaton) -> dict[str, np.ndarray]:
    layers = {}
    for layer in automaton.variable_layers:
        if (values := saved.get(f"layer/{layer.name}")) is not None:
            if values.shape != saved["frames"].shape[1:]:
                raise ValueError(f"its layer `{layer.name}` has the wrong shape")
            layers[layer.name] = layer.encode(values, automaton.grid.dims)
    return layers


def _read_dense(saved: dict[str, np.ndarray], automaton: Automaton) -> tuple[np.ndarray, ...]:
    if saved["frames"].shape[1:] != (saved["samples"].item(), *automaton.grid.volume):
        raise ValueError("its frames have the wrong shape")
    return tuple(automaton.states.encode(saved["frames"]))


def _read_live(saved: dict[str, np.ndarray], automaton: Automaton, samples: range) -> LiveCells:
    states, grid = automaton.states, automaton.grid
    background = tuple(states.encode(saved["background"]).tolist())
    places = saved["places"].astype(np.int64, casting="safe").reshape(-1, 4)
    frames = saved["frames"].reshape(len(places), len(background))
    sides = [
        0 if e.kind == "infinite" else side for side, e in zip(grid.size, grid.edges, strict=True)
    ]
    for along, side in zip(places.T, [len(samples), *sides, 1, 1], strict=False):
        if side and ((along < 0) | (along >= side)).any():
            raise CadslError("this state has cells that lie off the automaton's grid")
    return LiveCells(places, states.encode(frames) if len(frames) else frames, background)
