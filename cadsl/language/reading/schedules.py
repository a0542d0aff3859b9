"""The statements that say which rule acts where and when: `allocate`, `update` and `step`."""

from collections.abc import Sequence
from typing import cast, get_args

from cadsl.formats.text import quote
from cadsl.language.arrays import shape_rule_map
from cadsl.language.numbers import read_array
from cadsl.language.reading.expressions.reader import Expressions
from cadsl.language.reading.expressions.scope import BUILT_IN
from cadsl.language.reading.side_files import read_array_file
from cadsl.language.syntax.source import Source, Syntax, unquote
from cadsl.model import limits
from cadsl.model.automaton import (
    ALLOCATED,
    Allocation,
    CaseAllocation,
    Manner,
    MapAllocation,
    RandomAllocation,
    Scheme,
    Update,
)
from cadsl.model.core.faults import check_reads_fit
from cadsl.model.core.reduction import to_core
from cadsl.model.errors import CadslError, suggest_or_list
from cadsl.model.expr import Coordinate, Count, Expr, State, Total, contains
from cadsl.model.rule import find_layered_feature

ALLOCATED_WORD = "allocated"
UNNAMED_RULE = "rule"


def find_rule_index(name: Syntax, rules: Sequence[str], source: Source) -> int:
    """The place of a named rule in the order of declaration."""
    (word,) = name.children
    if word not in rules:
        hint = suggest_or_list(word, rules, "rules")
        raise source.error(name, f"no rule {quote(word)}{hint}")
    return rules.index(word)


def read_update(statement: Syntax, reader: Expressions) -> Update:
    """The update scheme, with its rate if it is `async`."""
    scheme, rate = statement.children
    schemes = get_args(Scheme)
    if scheme not in schemes:
        guess = "async" if scheme.lower().startswith("async") else scheme
        hint = suggest_or_list(guess, schemes, "schemes")
        raise reader.source.error(scheme, f"no update scheme {quote(scheme)}{hint}")
    if scheme != "async":
        if rate is not None:
            raise reader.source.error(rate, f"`update {scheme}` takes nothing more")
        return Update(scheme.value)
    if rate is None or not 0 <= reader.number(rate) <= 1:
        raise CadslError("`update async` takes a probability from 0 to 1, as in `update async 0.5`")
    return Update("async", reader.meanings(rate).chance)


def read_phases(
    statement: Syntax, rules: Sequence[str], is_allocated: bool, source: Source
) -> tuple[int, ...]:
    """The rules that one step applies in turn."""
    limits.RULES.check(len(statement.children))
    phases = tuple(
        ALLOCATED
        if name.children[0] == ALLOCATED_WORD and ALLOCATED_WORD not in rules
        else find_rule_index(name, rules, source)
        for name, _ in (phase.children for phase in statement.children)
    )
    if (ALLOCATED in phases) != is_allocated:
        raise CadslError(f"`allocate` and the word `{ALLOCATED_WORD}` in `step` go together")
    return phases


def read_manners(statement: Syntax) -> tuple[Manner, ...]:
    """How each phase of a step applies its rule; nothing if all do so once."""
    written = [phase.children[1] for phase in statement.children]
    manners = tuple(" ".join(manner.children) if manner else "once" for manner in written)
    return cast(tuple[Manner, ...], manners) if any(written) else ()


def read_allocation(statement: Syntax, rules: Sequence[str], reader: Expressions) -> Allocation:
    """The allocation: drawn at random, given as a map, or by cases on the coordinates."""
    (form,) = statement.children
    source, place = reader.source, reader.source.locate(statement)
    if form.data == "cases":
        cases = [case.children for case in form.children]
        if any(guard is None for _, guard in cases[:-1]):
            raise CadslError(
                "a rule with no `when` takes every cell that is left, so it comes last"
            )
        reader = _with_coordinates(reader)
        return CaseAllocation(
            tuple(
                (find_rule_index(n, rules, source), g and _read_case_guard(g, reader))
                for n, g in cases
            ),
            place,
        )
    parts = [part for part in form.children if part.data != "per"]
    per = {part.children[0] for part in form.children if part.data == "per"}
    if strangers := per - {"sample", "step"}:
        raise source.error(min(strangers), "write `per sample` or `per step`")
    if form.data == "drawn":
        drawn = tuple(find_rule_index(name, rules, source) for name in parts)
        return RandomAllocation(drawn, "sample" in per, "step" in per, place)
    if parts[0].data == "file":
        array = read_array_file(parts[0], source, None).array
    else:
        array = read_array(unquote(parts[0].children[0]))
    return MapAllocation(
        shape_rule_map(array, len(rules), reader.scope.dims, "sample" in per), place
    )


def _with_coordinates(reader: Expressions) -> Expressions:
    """A reader for which `x` is the coordinate even if a state has that name."""
    scope = reader.scope.inner()
    for axis in "xyzt":
        if isinstance(scope.names.get(axis), State):
            scope.names[axis] = BUILT_IN[axis]
    return Expressions(scope)


def _read_case_guard(tree: Syntax, reader: Expressions) -> Expr:
    guard, scope = reader.guard(tree), reader.scope
    with reader.source.blame(tree):
        if feature := find_layered_feature([guard], plain=(Coordinate,)):
            raise CadslError(f"an allocation depends on x, y, z and t, and cannot hold {feature}")
        core = to_core([guard], scope.states, scope.dims)
        if contains(core, Total, Count):
            raise CadslError("an allocation depends on x, y, z and t, not on the cells")
        check_reads_fit(core, scope.dims)
    return guard
