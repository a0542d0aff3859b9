"""A sweep's options as axes, and the automaton at each of their combinations."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from numbers import Integral
from pathlib import Path
from typing import Any

from cadsl.analysis.runs import choose_batch_size
from cadsl.api.inputs.options import check_whole_number
from cadsl.api.inputs.overrides import apply_overrides, read_rule_within
from cadsl.api.inputs.setup import Setup
from cadsl.engine.allocation import make_allocation_planes
from cadsl.engine.families import suits_families
from cadsl.engine.start import size_grid
from cadsl.engine.world import make_sample_places
from cadsl.formats.number_ranges import parse_param_values
from cadsl.formats.rules.families import read_family
from cadsl.formats.rules.rule_sets import read_rule_set
from cadsl.model import limits
from cadsl.model.automaton import RandomAllocation
from cadsl.model.errors import CadslError, blame, suggest_spelling
from cadsl.model.expr import Table, walk
from cadsl.model.family import RuleFamily
from cadsl.model.verify import verify
from cadsl.sweeps.plan import Label, Setting

RULE, ALLOCATION = "rule", "allocation"

_NAMED_SET = re.compile(r"\s*([^\W\d]\w*)\s*=\s*([^=\s].*)")
_LONGEST_NUMBER = 1 << 63
"""Codes from here on label their axis as text, since a store's integers have 64 bits."""

_SMALLEST_FAMILY = 16
"""Fewer rules are read one by one in the time that a family's kernel takes to compile."""

_MOST_FAMILY_UPDATES = 1 << 28
"""A rule with more cell updates than this pays for a kernel of its own."""

Change = Callable[[Setup, Any], Setup]


@dataclass(frozen=True)
class Axis:
    """One thing that a sweep varies. `change` gives an automaton one of its `values`."""

    name: str
    labels: Sequence[Label]
    values: Sequence[Any]
    change: Change

    def __post_init__(self) -> None:
        if not self.labels:
            raise CadslError(f"the sweep has no value for `{self.name}`")
        label, count = Counter(self.labels).most_common(1)[0]
        if count > 1:
            raise CadslError(f"the sweep has {self.name} {label} twice")


def list_variants(setup: Setup, axes: Sequence[Axis]) -> Iterator[Setup]:
    """The automaton at each combination, the last axis varying fastest."""
    if not axes:
        yield setup
        return
    axis, *others = axes
    for label, value in zip(axis.labels, axis.values, strict=True):
        with blame(None, f"with {axis.name} {str(label)[:60]}: "):
            changed = axis.change(setup, value)
        yield from list_variants(changed, others)


def build_param_axes(params: Mapping[str, Any]) -> Iterator[Axis]:
    """An axis for each param."""
    for name, given in params.items():
        values = parse_param_values(name, given)
        yield Axis(name, values, values, partial(_set_param, name))


def _set_param(name: str, setup: Setup, value: float) -> Setup:
    return apply_overrides(setup, set={name: value})


def build_rule_axes(setup: Setup, rules: Any) -> Iterator[Axis]:
    """An axis for the automaton's only rule, or for each rule that `rules` names."""
    names = [rule.name for rule in setup.spec.automaton.rules]
    for name, given in _group_by_name(rules).items():
        if len(names) > 1 and name == RULE:
            raise CadslError(f"the spec has several rules; say which, as in --rules {names[0]}=SET")
        if name not in (RULE, *names):
            raise CadslError(f"the spec has no rule `{name}`{suggest_spelling(name, names)}")
        number = 0 if name == RULE else names.index(name)
        change: Change = partial(_set_rule, number) if len(names) > 1 else _set_only_rule
        code_size = partial(_find_code_size, setup, change, number)
        listed = read_rule_set(given, setup.spec.seed, code_size)
        texts = [f"wolfram {rule}" if isinstance(rule, int) else rule for rule in listed]
        are_numbers = all(isinstance(rule, int) and rule < _LONGEST_NUMBER for rule in listed)
        yield Axis(name, listed if are_numbers else texts, texts, change)


def find_family(settings: Sequence[Setting], samples: int, axis: Axis) -> RuleFamily | None:
    """The rules of an axis as a family, if they are one and that is the quicker way to run them.

    `settings` have the axis's first rule, at each combination of the axes before it.
    """
    first = settings[0].spec.automaton
    for spec, times in ((setting.spec, setting.times) for setting in settings):
        automaton, updates = spec.automaton, samples * prod(size_grid(spec).size) * times[-1]
        if (
            not suits_families(automaton)
            or (automaton.states, automaton.rules) != (first.states, first.rules)
            or samples > choose_batch_size(spec, len(times))
            or updates > _MOST_FAMILY_UPDATES
        ):
            return None
    return read_family(axis.values, first)


def may_be_family(axis: Axis) -> bool:
    """Whether an axis has many rules, each of which stands for all of an automaton's."""
    return axis.change is _set_only_rule and len(axis.values) >= _SMALLEST_FAMILY


def _group_by_name(rules: Any) -> Mapping[str, Any]:
    """Sets of rules by the rule that they replace, which a text names as in `chaos=0..255`."""
    if isinstance(rules, Mapping):
        return rules
    if not isinstance(rules, str | list | tuple):
        return {RULE: rules}
    sets: dict[str, list[Any]] = {}
    for item in [rules] if isinstance(rules, str) else rules:
        named = _NAMED_SET.fullmatch(item) if isinstance(item, str) else None
        sets.setdefault(named[1] if named else RULE, []).append(named[2] if named else item)
    return sets or {RULE: []}


def _set_only_rule(setup: Setup, text: str) -> Setup:
    """A rule may bring its own grid, so the options that override that are given again."""
    given = setup.given
    return apply_overrides(setup, rule=text, size=given.get("size"), boundary=given.get("boundary"))


def _set_rule(number: int, setup: Setup, text: str) -> Setup:
    old = setup.spec.automaton
    rules, new = list(old.rules), read_rule_within(setup, text)
    rules[number] = replace(new.fit_to(old.states, old.grid.dims), name=rules[number].name)
    spec = replace(setup.spec, automaton=replace(old, rules=tuple(rules)))
    verify(spec.automaton)
    return replace(setup, spec=spec)


def _find_code_size(setup: Setup, change: Change, number: int, code: str) -> tuple[int, int]:
    """A code is one table, with an entry for each digit."""
    changed = change(setup, code).spec.automaton
    nodes = walk(changed.rules[number].expressions())
    return len(changed.states), max(n.diagram.arities[0] for n in nodes if isinstance(n, Table))


def build_allocation_axis(given: Any) -> Axis:
    """An axis of so many random allocations, or of maps as arrays or files."""
    if isinstance(given, Integral) or (isinstance(given, str) and given.isdecimal()):
        numbers = range(check_whole_number("allocations", given, 1, limits.SWEEP_SPECS))
        return Axis(ALLOCATION, numbers, numbers, _set_random_allocation)
    maps = [given] if isinstance(given, str | Path) or not isinstance(given, Iterable) else [*given]
    are_files = all(isinstance(source, str | Path) for source in maps)
    labels = list(map(str, maps)) if are_files else range(len(maps))
    return Axis(ALLOCATION, labels, maps, lambda setup, m: apply_overrides(setup, allocation=m))


def _set_random_allocation(setup: Setup, number: int) -> Setup:
    """Allocation n is the one that sample n would draw for itself, so 0 is the spec's own."""
    spec, old = setup.spec, setup.spec.automaton
    if len(old.rules) < 2:
        raise CadslError("an allocation needs a spec with several rules")
    rules = tuple(range(len(old.rules)))
    if isinstance(old.allocation, RandomAllocation):
        rules = old.allocation.rules
    drawn = replace(old, allocation=RandomAllocation(rules, per_sample=True))
    grid = size_grid(spec)
    planes = make_allocation_planes(
        drawn, spec.seed, make_sample_places(1, number), grid.volume, range(1)
    )
    return apply_overrides(setup, allocation=planes.reshape(grid.shape))
