"""Options laid over a spec."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Final, Unpack

from cadsl.api.inputs.alignment import align_layers
from cadsl.api.inputs.frames.cell_values import find_state
from cadsl.api.inputs.layers import LoadedLayers, load_layers
from cadsl.api.inputs.options import (
    FrameOptions,
    Overrides,
    Params,
    check_whole_number,
    drop_unset,
    select_options,
)
from cadsl.api.inputs.setup import Setup
from cadsl.api.inputs.starts import StartOptions, set_allocation, set_previous, set_start
from cadsl.engine.start import place_cells
from cadsl.formats.rules.imported import ImportedRule
from cadsl.formats.rules.reader import read_rule
from cadsl.model import limits
from cadsl.model.automaton import Automaton, Update
from cadsl.model.cells.pattern import Pattern
from cadsl.model.errors import CadslError, suggest_spelling
from cadsl.model.grid import Edge, Grid, format_size
from cadsl.model.neighborhood import CENTRE
from cadsl.model.spec import ArrayStart, PatternStart, RandomStart, Spec, Start
from cadsl.model.states import States

_EDGE_KINDS: Final = ("periodic", "fixed", "reflect", "infinite")


def apply_overrides(setup: Setup, **options: Unpack[Overrides]) -> Setup:
    """The setup with the options of `CellularAutomaton.replace` applied."""
    params, layers = options.pop("set", None), load_layers(options.pop("layers", None))
    is_reread, given = params or layers.frames, drop_unset(options)
    if is_reread:
        setup = _reread(setup, params or {}, layers)
    if given:
        setup = _apply_options(setup, given)
    return align_layers(setup) if is_reread or given.keys() & {"init", "rule"} else setup


def _reread(setup: Setup, params: Params, layers: LoadedLayers) -> Setup:
    """The spec parsed again with other params and layers, on which its meaning may depend."""
    if not isinstance(params, Mapping):
        raise CadslError(f'`set` takes a dictionary such as {{"T": 2}}, not {params!r}')
    if setup.reread is None and params:
        raise CadslError(f"there is no param `{next(iter(params))}` to set: only a spec has params")
    if setup.reread is None:
        raise CadslError(
            f"there is no layer `{min(layers.frames)}` to give: only a spec has layers"
        )
    merged, arrays = dict(setup.params) | dict(params), {**setup.layers, **layers.values}
    fresh = replace(
        setup.remember(layers.files),
        spec=setup.reread(params=merged, layers=arrays),
        params=tuple(merged.items()),
        layers=arrays,
        samples=None,
        history=(),
    )
    for options in setup.history:
        fresh = _apply_options(fresh, options)
    return fresh


def _apply_options(setup: Setup, options: Overrides) -> Setup:
    rule, size, boundary = options.get("rule"), options.get("size"), options.get("boundary")
    sides = None if size is None else _parse_sides(size)
    dims = infer_implied_dims(size)
    if (rules_dir := options.get("rules_dir")) is not None:
        setup = replace(setup, folders=(*setup.folders, Path(rules_dir)))
    if rule is None and dims and dims > setup.spec.automaton.grid.dims:
        rule = setup.bare_rule
    if rule is not None:
        setup = _set_rule(setup, str(rule), dims)
    samples = options.get("samples")
    if samples is not None and samples != "all":
        samples = check_whole_number("samples", samples, 1, limits.CELLS)
        setup = replace(setup, samples=samples)
    reading = StartOptions(options.get("frame"), samples, select_options(options, FrameOptions))
    setup = set_start(setup, options.get("init"), reading)
    if (previous := options.get("previous")) is not None:
        setup = set_previous(setup, previous, reading.file)
    if (allocation := options.get("allocation")) is not None:
        setup = set_allocation(setup, allocation)
    spec = setup.spec
    if sides or boundary is not None:
        spec = _set_grid(spec, sides, boundary)
    if (seed := options.get("seed")) is not None:
        spec = replace(spec, seed=check_whole_number("seed", seed, 0, limits.SEED))
    if (steps := options.get("steps")) is not None:
        spec = replace(spec, steps=check_whole_number("steps", steps, 0, limits.STEPS))
    return replace(setup, spec=spec, history=(*setup.history, options))


def _set_rule(setup: Setup, text: str, dims: int | None) -> Setup:
    """One rule in place of all the spec's. The states, grid and start stay, where they suit it."""
    spec, old = setup.spec, setup.spec.automaton
    imported = _read_override(setup, text, dims)
    same_states = setup.bare_rule is None and len(imported.states) == len(old.states)
    states = old.states if same_states else imported.states
    grid = imported.grid or _carry_grid_over(old, states, imported.dims)
    update = imported.update or (Update() if old.update.scheme == "margolus" else old.update)
    automaton = replace(imported.build_automaton(grid, states), update=update)
    if imported.update:
        from cadsl.language.reading.rules.imports import check_layers_declared

        check_layers_declared(imported.rule, {layer.name: layer for layer in old.layers})
    automaton = replace(automaton, layers=old.layers if same_states else ())
    start, notes = spec.start, []
    if re.fullmatch(r"wolfram\s+\d{1,3}", text) and imported.neighborhood.size > 3:
        notes += [f"`{text}` is read over the spec's neighborhood, so it is no elementary rule."]
    if start is not None and not _suits(start, old, automaton):
        if any("init" in options for options in setup.history):
            raise CadslError(f"the start does not suit the rule `{text}`; give both together")
        start, notes = None, [*notes, f"The spec's start does not suit `{text}`, and is left out."]
    measures = spec.measures if same_states and imported.dims == old.grid.dims else ()
    spec = replace(spec, automaton=automaton, start=start, measures=measures, expectations=())
    setup = setup.remember(imported.files, notes)
    return replace(setup, spec=spec, bare_rule=setup.bare_rule and text)


def _read_override(setup: Setup, text: str, dims: int | None) -> ImportedRule:
    """The rule as it would be read after `rule x =` in the spec, if there is a spec."""
    if imported := read_spec_rule(text, setup.folders):
        return imported
    if setup.bare_rule is not None or not setup.spec.automaton.rules:
        return read_rule(text, dims=dims, folders=setup.folders)
    return read_rule_within(setup, text)


def read_rule_within(setup: Setup, text: str) -> ImportedRule:
    """A rule string, file or code, with what a code leaves open taken from the spec."""
    old = setup.spec.automaton
    states, dims, around = len(old.states), old.grid.dims, old.default_neighborhood
    return read_rule(text, states=states, dims=dims, neighborhood=around, folders=setup.folders)


def find_rule_spec(text: str, folders: Sequence[Path]) -> Path | None:
    """The spec that `--rule` names, if it names one."""
    if not text.lower().rstrip("\"' ").endswith((".ca", ".md")):
        return None
    from cadsl.language.reading.rules.imports import find_spec_file

    return find_spec_file(text, folders)


def read_spec_rule(text: str, folders: Sequence[Path]) -> ImportedRule | None:
    """The rule of that spec."""
    if (path := find_rule_spec(text, folders)) is None:
        return None
    from cadsl.language.reader import import_rule

    return import_rule(path, folders[-1])


def _carry_grid_over(old: Automaton, states: States, dims: int) -> Grid:
    """The old grid for other states and axes. A fixed edge keeps its place in the states' order."""
    size, edges = old.grid.size, list(old.grid.edges)
    for axis, edge in enumerate(edges):
        if edge.state is not None and states is not old.states:
            if (index := old.states.index(edge.state)) >= min(len(states), len(old.states)):
                raise CadslError(f"this rule has no state for the edge `fixed {edge.state}`")
            edges[axis] = Edge("fixed", states.values[index])
    if dims != old.grid.dims:
        size, edges = (0,) * dims, edges[:1] * dims
    return Grid(size, tuple(edges))


def _suits(start: Start, old: Automaton, new: Automaton) -> bool:
    """Whether a start means the same under another automaton. Patterns are checked when laid."""
    if isinstance(start, RandomStart):
        return len(start.densities) == len(new.states)
    if isinstance(start, PatternStart):
        return True
    shared = min(len(old.states), len(new.states))
    has_states = new.states is old.states or start.cells.array.max() < shared
    return has_states and new.grid.dims == old.grid.dims


def infer_implied_dims(size: str | int | Sequence[int] | None) -> int | None:
    """The dimensions that a size calls for. One number may be the side of a square, so none."""
    axes = 0 if size is None else len(_parse_sides(size))
    return axes if axes > 1 else None


def _parse_sides(size: str | int | Sequence[int]) -> tuple[int, ...]:
    parts: Any = size
    if isinstance(size, str):
        parts = re.split(r"\s*[x×,]\s*", size.strip().lower())
        if not all(part.isdecimal() for part in parts):
            raise CadslError(f"`{size}` is no size; write it as 64, 64x32 or 16x16x16, width first")
    elif not isinstance(size, Iterable):
        parts = [size]
    return tuple(check_whole_number("a grid's side", part, 1, limits.GRID_SIDE) for part in parts)


def _set_grid(
    spec: Spec, sides: tuple[int, ...] | None, boundary: str | Sequence[str] | None
) -> Spec:
    automaton, start = spec.automaton, spec.start
    old, dims = automaton.grid, automaton.grid.dims
    size = _split_per_axis(sides, dims, f"the size {format_size(sides)}") if sides else old.size
    edges = old.edges
    if boundary is not None:
        parts = boundary if isinstance(boundary, list | tuple) else str(boundary).split(",")
        listed = tuple(_parse_edge(str(part), automaton.states) for part in parts)
        edges = _split_per_axis(listed, dims, f"the boundary `{boundary}`")
    elif isinstance(start, PatternStart):
        edges = tuple(Edge() if edge.kind == "infinite" else edge for edge in edges)
    grid = Grid(size, edges)
    if grid.is_infinite:
        automaton.require_plain("an infinite grid")
    if sides and isinstance(start, ArrayStart) and start.cells.array.shape[1:] != grid.volume:
        held = format_size(start.cells.array.shape[::-1][:dims])
        raise CadslError(
            f"the start is an array of {held}, which sets the size; "
            f"for {format_size(size)}, give another --init, such as `random`"
        )
    if isinstance(start, PatternStart) and old.is_infinite and not grid.is_infinite:
        start = _centre_patterns(start, old)
    return replace(spec, automaton=replace(automaton, grid=grid), start=start)


def _centre_patterns(start: PatternStart, infinite: Grid) -> PatternStart:
    """The patterns of an infinite grid as one, for the middle of a finite grid."""
    places, indices = place_cells(start, infinite, limits.STATES.most)
    return replace(start, patterns=(Pattern.of_cells(places, indices, CENTRE).crop(),))


def _split_per_axis(given: tuple, dims: int, what: str) -> tuple:
    if len(given) not in (1, dims):
        raise CadslError(f"{what} has {len(given)} axes, but the automaton has {dims}")
    return given * (dims // len(given))


def _parse_edge(text: str, states: States) -> Edge:
    kind, state = (*re.split(r"[\s:=]+", text.strip(), maxsplit=1), "")[:2]
    if kind.lower() == "fixed":
        return Edge("fixed", find_state(state, states) if state else states.values[0])
    for known in _EDGE_KINDS:
        if text.strip().lower() == known:
            return Edge(known)
    hint = suggest_spelling(kind, _EDGE_KINDS) or "; use periodic, fixed STATE, reflect or infinite"
    raise CadslError(f"no boundary `{text.strip()}`{hint}")
