"""The statements around a spec's rules, as text."""

from collections.abc import Iterable, Iterator

import numpy as np

from cadsl.formats.patterns.rle import format_rle_body
from cadsl.language.numbers import format_arrays
from cadsl.language.printing.phrases import Phrases
from cadsl.language.printing.spelling import format_offset, format_string, wrap_items
from cadsl.language.reading.schedules import ALLOCATED_WORD
from cadsl.model.automaton import (
    ALLOCATED,
    Automaton,
    CaseAllocation,
    MapAllocation,
    RandomAllocation,
)
from cadsl.model.cells.pattern import Pattern
from cadsl.model.cells.ramp import Ramp
from cadsl.model.grid import Grid
from cadsl.model.layer import Layer
from cadsl.model.neighborhood import CENTRE, make_offset
from cadsl.model.spec import (
    ArrayStart,
    Claim,
    Conserves,
    DiscoveryTask,
    Holds,
    PatternStart,
    RandomStart,
    Repeats,
    SameRule,
    Shows,
    Start,
)
from cadsl.model.states import States


def format_states(states: States, layers: Iterable[Layer], phrases: Phrases) -> Iterator[str]:
    """The states, the outside value, and the colours and glyphs of states and layers."""
    values, names = states.values, phrases.state_names
    is_numbered = values == tuple(range(len(values)))
    if names:
        items = (
            f"{names[v]} = {v}" if v in names and not is_numbered else phrases.state(v)
            for v in values
        )
        yield f"states {wrap_items(items)}"
    elif is_numbered:
        yield f"states {len(values)}"
    else:
        yield f"states {wrap_items(map(str, values))}" + (
            f"..{values[0]}" if len(values) == 1 else ""
        )
    if states.outside is not None:
        yield f"outside {states.outside}"
    for keyword, looks in (("colors", states.colors), ("glyphs", states.glyphs)):
        pairs = zip(values, looks, strict=False)
        given = [f"{phrases.state(v)}: {format_string(look)}" for v, look in pairs if look]
        if keyword == "colors":
            given += [_format_ramp(layer.name, layer.ramp) for layer in layers if layer.ramp]
        if given:
            yield f"{keyword} {{ {wrap_items(given)} }}"


def _format_ramp(name: str, ramp: Ramp) -> str:
    colors = [ramp.colors] if isinstance(ramp.colors, str) else ramp.colors
    span = " in {}..{}".format(*ramp.span) if ramp.span else ""
    return f"{name}{span}: {'..'.join(map(format_string, colors))}"


def format_layer(layer: Layer) -> str:
    """A `layer` statement. Given values that came from no file are left to be given again."""
    kind = "real" if layer.bounds is None else f"in {layer.bounds[0]}..{layer.bounds[1]}"
    origin = f" from {format_string(layer.file)}" if layer.file else " given"
    return f"layer {layer.name} {kind}{origin if layer.is_given else ''}{' stays' * layer.stays}"


def format_layer_starts(layers: Iterable[Layer], phrases: Phrases) -> Iterator[str]:
    """The `init` lines of layers."""
    for layer in layers:
        if layer.initial is not None:
            yield f"init {layer.name} = {phrases[layer.initial].text}"
        elif layer.file and not layer.is_given:
            yield f"init {layer.name} from {format_string(layer.file)}"
        elif layer.values and not layer.is_given:
            yield f"# {layer.name} starts from an array: give it with --layer {layer.name}=FILE"


def format_grid(grid: Grid, phrases: Phrases) -> str:
    """The grid, with one edge if all its axes have the same."""
    size = " x ".join(str(side or "_") for side in grid.size) if any(grid.size) else f"{grid.dims}d"
    edges = [
        f"fixed {phrases.state(edge.state or 0)}" if edge.kind == "fixed" else edge.kind
        for edge in grid.edges
    ]
    return f"grid {size} {', '.join(edges if len(set(edges)) > 1 else edges[:1])}"


def format_start(
    start: Start | None, states: States, phrases: Phrases, file: str | None
) -> list[str]:
    """The `init` lines. An array is written out unless it is to be read from `file`."""
    match start:
        case RandomStart():
            laid = format_start(start.overlay, states, phrases, file)
            return [
                _format_random_line(start, states, phrases) + _format_box(start, phrases.dims),
                *laid,
            ]
        case PatternStart(patterns):
            return [f"init {_format_pattern(pattern, states, phrases)}" for pattern in patterns]
        case ArrayStart(cells):
            suffix = " per sample" if len(cells.array) > 1 else ""
            if file:
                return [f"init from {format_string(file)}{suffix}"]
            return [f"init cells {_format_cells(states.decode(cells.array), phrases.dims)}{suffix}"]
    return []


def _format_random_line(start: RandomStart, states: States, phrases: Phrases) -> str:
    ends = zip(start.densities, start.up_to or start.densities, strict=True)
    shares = ["..".join(repr(float(d)) for d in dict.fromkeys(pair)) for pair in ends]
    if "1.0" in shares and start.box is None:
        return f"init all {phrases.state(states.values[shares.index('1.0')])}"
    pairs = list(zip(states.values, shares, strict=True))[1:]
    given = (f"{phrases.state(value)}: {share}" for value, share in pairs if share != "0.0")
    density = shares[1] if len(states) == 2 else f"{{ {wrap_items(given)} }}"
    is_even = len(states) > 2 and len(set(shares)) == 1
    return "init random" + ("" if is_even else f" {density}") + (" exact" if start.exact else "")


def _format_box(start: RandomStart, dims: int) -> str:
    at = "" if start.corner is None else f" at {format_offset(start.corner, dims)}"
    return "" if start.box is None else f" within {' x '.join(map(str, start.box[:dims]))}{at}"


def _format_pattern(pattern: Pattern, states: States, phrases: Phrases) -> str:
    """A single cell, or RLE for each slice, and the corner if the pattern has one."""
    places, indices = pattern.places.array, pattern.indices.array
    at = "" if pattern.corner is None else f" at {format_offset(pattern.corner, phrases.dims)}"
    if pattern.size == (1, 1, 1) and pattern.population:
        state = phrases.state(states.labels[indices[0]])
        return f"single {f'({state})' if state in ('at', 'frame', 'per', 'after') else state}{at}"
    width, height, depth = pattern.size
    texts = []
    for z in range(max(depth, 1)):
        within = places[:, 2] == z
        flat = Pattern.of_cells(
            places[within] * [1, 1, 0], indices[within], make_offset(width, height, 1)
        )
        is_tight = flat.population and flat.crop().size == flat.size
        header = "" if is_tight else f"x = {width}, y = {height}\n"
        texts.append(format_string(header + format_rle_body(flat)))
    return f"rle {', '.join(texts)}{at}"


def format_allocation(automaton: Automaton, phrases: Phrases, file: str | None) -> Iterator[str]:
    """The `allocate` statement. A map is written out unless it is to be read from `file`."""
    names = [rule.name for rule in automaton.rules]
    match automaton.allocation:
        case RandomAllocation(rules, per_sample, per_step):
            per = " per sample" * per_sample + " per step" * per_step
            yield f"allocate random {wrap_items(names[i] for i in rules)}{per}"
        case MapAllocation(cells):
            by_sample = cells.array.swapaxes(0, 1)
            per = " per sample" * (len(by_sample) > 1)
            where = f"from {format_string(file)}" if file else None
            yield f"allocate {where or 'map ' + _format_cells(by_sample, phrases.dims)}{per}"
        case CaseAllocation(cases):
            yield "allocate {"
            for index, guard in cases:
                yield f"  {names[index]}" + (f" when {phrases[guard].text}" if guard else "")
                if guard is None:
                    break
            yield "}"


def format_schedule(automaton: Automaton, phrases: Phrases) -> Iterator[str]:
    """The `update` and `step` statements, where they say more than the defaults."""
    update, rules = automaton.update, automaton.rules
    if update.scheme != "synchronous":
        yield f"update {update.scheme}" + (f" {phrases[update.rate].text}" if update.rate else "")
    if automaton.phases:
        names = (ALLOCATED_WORD if i == ALLOCATED else rules[i].name for i in automaton.phases)
        manners = automaton.manners or ("once",) * len(automaton.phases)
        phases = (
            name if how == "once" else f"{name} {how}"
            for name, how in zip(names, manners, strict=True)
        )
        yield f"step {' then '.join(phases)}"


def format_expectation(claim: Claim, automaton: Automaton, phrases: Phrases) -> str:
    """An `expect` statement."""
    rules = automaton.rules
    match claim:
        case SameRule(index, other):
            subject = f"{rules[index].name} " if len(rules) > 1 else ""
            return (
                f"expect {subject}same rule as {other.name if other in rules else other.notation}"
            )
        case Conserves(total):
            return f"expect conserved {phrases[total].text}"
        case Holds(test):
            text = phrases[test].text
        case Shows(pattern):
            text = f"frame {_format_pattern(pattern, automaton.states, phrases)}"
        case Repeats(period, moved):
            text = f"period {period}"
            text += "" if moved == CENTRE else f" moving {format_offset(moved, phrases.dims)}"
    is_default = claim.step == (0 if isinstance(claim, Repeats) else None)
    return f"expect {text}" + ("" if is_default else f" after {claim.step} steps")


def _format_cells(volumes: np.ndarray, dims: int) -> str:
    """An array that ends in `[z, y, x]`, without the axes that the grid lacks."""
    frames = volumes.reshape(*volumes.shape[:-3], *volumes.shape[-dims:])
    return format_string(format_arrays([frames], packed=True))


def format_task(task: DiscoveryTask) -> str:
    """The `discover` statement."""
    options = [
        f"{name} {format_string(value) if isinstance(value, str) else str(value).lower()}"
        for name, value in task.options
    ]
    braces = f" {{ {'; '.join(options)} }}" if options else ""
    return f"discover from {', '.join(map(format_string, task.sources))}{braces}"
