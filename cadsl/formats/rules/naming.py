"""A rule's usual name, found from what it does rather than from how it is written.

Each notation is tried in turn, the plainest first. A few probes of the rule give the one name that
it could have in that notation. That name is then read back and proved equal to the rule.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from math import log10

import numpy as np

from cadsl.formats.rules import wolfram_codes
from cadsl.formats.rules.probe import Probe
from cadsl.formats.rules.reader import read_rule
from cadsl.formats.rules.strings import larger_than_life, neighborhoods
from cadsl.formats.rules.strings.birth_survival import list_with_centre
from cadsl.formats.rules.strings.isotropic import CALLAHAN, HENSEL
from cadsl.formats.rules.strings.lifelike import (
    MOORE,
    SUFFIXES,
    format_birth_and_survival,
    format_map,
)
from cadsl.model.core.reduction import find_ranges
from cadsl.model.errors import LimitError
from cadsl.model.neighborhood import CENTRE, Neighborhood
from cadsl.model.program import lower_transition
from cadsl.model.rule import Rule
from cadsl.model.states import States
from cadsl.model.verify import is_same_transition

_LONGEST_CODE = 80
"""A code of more digits than this helps nobody."""

_WIDEST = 100
"""Probes go cell by cell, which is too slow past this radius."""

_WEIGHTED_CELLS = 1 << 22
"""Probing listed cells costs their number times their weight; this keeps it to about a second."""

_SPOT_CHECKS = 1 << 18
"""How many random cells a name must survive before the proof is tried."""


def find_usual_name(rule: Rule, states: States, dims: int) -> str | None:
    """The rule as a string or code, such as `B36/S23` or `wolfram 110`, if it has one."""
    return _find_name(rule, states, dims, _list_usual_names, named_dims=dims)


def find_golly_name(rule: Rule, states: States, dims: int) -> str | None:
    """The rule as one of Golly's strings, MAP included. A 1-D rule acts on each row by itself."""
    return _find_name(rule, states, dims, _list_golly_names, named_dims=2)


def _find_name(
    rule: Rule, states: States, dims: int, names: Callable[[Probe], Iterator[str]], named_dims: int
) -> str | None:
    if rule.is_block or len(states) < 2:
        return None
    states = replace(states, outside=None)
    step = lower_transition(rule, states, dims)
    if step.thresholds or any(getattr(read, "plane", "state") != "state" for read in step.reads):
        return None
    if max(step.reach) > _WIDEST:
        return rule.notation.strip('"') if rule.notation and dims == named_dims else None
    probe = Probe(step, named_dims)
    for name in names(probe):
        try:
            if _is_named(probe, name):
                return name
        except LimitError:
            continue
    return None


def _is_named(probe: Probe, name: str) -> bool:
    states, dims = probe.step.states, probe.dims
    other = lower_transition(read_rule(name, dims=dims).fit_to(states, dims), states, dims)
    reads = (*probe.step.reads, *other.reads)
    places = list(dict.fromkeys(place for read in reads for place in read.neighborhood.weights))
    rng, trials = np.random.default_rng(0), min(2048, _SPOT_CHECKS // max(1, len(places)))
    cells = rng.integers(probe.k, size=(len(places), trials))
    cells[rng.random(cells.shape) < rng.random(trials)] = 0
    cells[rng.random(cells.shape) < rng.random(trials) ** 2] = 1
    if not np.array_equal(
        probe.evaluate(places, cells), Probe(other, dims).evaluate(places, cells)
    ):
        return False
    return is_same_transition(probe.step, other)


def _list_usual_names(probe: Probe) -> Iterator[str]:
    if probe.dims == 2:
        yield from _list_rule_strings(probe)
        arrangements = CALLAHAN.find_arrangements(
            probe.tabulate(list_with_centre(SUFFIXES["H"]), 2) == 1
        )
        births, survivals = map(CALLAHAN.format, arrangements)
        yield format_birth_and_survival(births, survivals, probe.k, "H")
    for radius in _list_radii(probe):
        yield from _list_codes(probe, radius)


def _list_golly_names(probe: Probe) -> Iterator[str]:
    yield from _list_rule_strings(probe)
    yield format_map(probe.tabulate(list_with_centre(MOORE), 2) == 1, probe.k)
    for around in _list_counted_cells(probe):
        is_cheap = around.size * sum(map(abs, around.weight_range)) <= _WEIGHTED_CELLS
        if is_cheap and (cells := neighborhoods.format_cells(around)):
            yield _format_counting_rule(probe, around, cells)


def _list_radii(probe: Probe) -> list[int]:
    """A rule may read further than it needs to, so small radii are worth a try as well."""
    reach = max(1, *probe.step.reach)
    return [*range(1, min(reach, 4)), reach]


def _list_rule_strings(probe: Probe) -> Iterator[str]:
    for suffix, around in reversed(SUFFIXES.items()):
        births, survivals = ("".join(map(str, counts)) for counts in probe.list_live_counts(around))
        yield format_birth_and_survival(births, survivals, probe.k, suffix)
    arrangements = HENSEL.find_arrangements(probe.tabulate(list_with_centre(MOORE), 2) == 1)
    births, survivals = map(HENSEL.format, arrangements)
    yield format_birth_and_survival(births, survivals, probe.k)
    for radius in _list_radii(probe)[1:]:
        for letter, shape in neighborhoods.SHAPES.items():
            yield _format_counting_rule(probe, Neighborhood(shape, 2, radius), letter)
    for around in _list_counted_cells(probe):
        if figure := neighborhoods.find_letter(around):
            yield _format_counting_rule(probe, around, figure)


def _list_counted_cells(probe: Probe) -> Iterator[Neighborhood]:
    """The cells that the rule reads around the centre, then its largest total, if weighted."""
    reads = [read.neighborhood for read in probe.step.reads]
    together = Neighborhood.of({place for read in reads for place in read.weights} - {CENTRE})
    if not together.size:
        return
    yield together
    largest = max(reads, key=lambda read: read.size)
    if any(weight != 1 for place, weight in largest.weights.items() if place != CENTRE):
        yield largest


def _format_counting_rule(probe: Probe, around: Neighborhood, shape: str) -> str:
    births, survivals = map(find_ranges, probe.list_live_counts(around))
    radius = max(around.reach)
    return larger_than_life.format_larger_than_life(births, survivals, probe.k, radius, shape)


def _list_codes(probe: Probe, radius: int) -> Iterator[str]:
    k, dims = probe.k, probe.dims
    most_cases = _LONGEST_CODE / log10(k)
    if (2 * radius + 1) ** min(dims, 2) > most_cases:
        return

    def format_code(family: str, outcomes: np.ndarray, shape: str = "") -> str:
        options = [shape, f"radius {radius}" * (radius > 1), f"states {k}" * (k > 2)]
        number = wolfram_codes.compute_code(outcomes.ravel().tolist(), k)
        return " ".join(filter(None, [family, str(number), *options]))

    if dims == 1:
        line = Neighborhood("box", 1, radius, centre=True)
        if (k, radius) != (2, 1) and line.size * (k - 1) < most_cases:
            yield format_code("totalistic", probe.tabulate_sums(line, k))
        if k**line.size <= most_cases:
            yield format_code("wolfram", probe.tabulate(list(line.weights), k))
        return
    for word, shape in wolfram_codes.SHAPES.items():
        around = Neighborhood(shape, dims, radius)
        if shape == "hex" and dims != 2:
            continue
        if (around.size + 1) * (k - 1) < most_cases:
            yield format_code(
                "totalistic", probe.tabulate_sums(replace(around, centre=True), k), word
            )
        if around.size * (k - 1) * k < most_cases:
            outcomes = np.column_stack([probe.tabulate_sums(around, k, own) for own in range(k)])
            yield format_code("outer_totalistic", outcomes, word)
