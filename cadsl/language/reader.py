"""Reading a spec: from the text of a `.ca` file to a verified `Spec`."""

import math
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from cadsl.formats.rules.imported import ImportedRule
from cadsl.formats.text import blame_file, quote, read_text
from cadsl.language.reading import requests, schedules
from cadsl.language.reading.expressions.reader import Expressions
from cadsl.language.reading.expressions.scope import Scope
from cadsl.language.reading.layers import LayerValues, declare_layers, read_layer_starts
from cadsl.language.reading.rules.clauses import read_clauses, replaces_blocks
from cadsl.language.reading.rules.imports import export_rule
from cadsl.language.reading.rules.notations import Notations
from cadsl.language.reading.starts import read_start
from cadsl.language.reading.statements import DEFINITIONS, Statements
from cadsl.language.reading.world import list_notations, settle_world
from cadsl.language.syntax.parser import parse
from cadsl.language.syntax.source import Source
from cadsl.model import limits
from cadsl.model.automaton import Automaton, Update
from cadsl.model.errors import CadslError, suggest_or_list
from cadsl.model.expr import Param
from cadsl.model.rule import Rule
from cadsl.model.spec import Expectation, SameRule, Spec
from cadsl.model.verify import verify


def parse_spec(
    text: str,
    name: str = "<text>",
    folder: Path | None = None,
    params: Mapping[str, Any] | None = None,
    rules_dir: Path | None = None,
    layers: LayerValues | None = None,
) -> Spec:
    """The spec in a text, literate or bare, which messages call `name`.

    Its paths start from `folder`, and Golly rules are sought in `rules_dir` as well. `params`
    overrides its `param` lines, and `layers` the values of its layers.
    """
    return read_source(Source(text, name, Path(folder or ".")), params, rules_dir, layers)[0]


def read_source(
    source: Source,
    params: Mapping[str, Any] | None = None,
    rules_dir: Path | None = None,
    layers: LayerValues | None = None,
    importers: tuple[Path, ...] = (),
) -> tuple[Spec, Scope]:
    """As `parse_spec`, and with the spec what its names stand for.

    `importers` are the specs that are being read, and that led to this one.
    """
    with blame_file(source.name):
        statements = Statements(parse(source), source)
        reader = Expressions(Scope(source, _check_overrides(params or {}, statements)))
        folders = [source.folder, *([Path(rules_dir)] if rules_dir else [])]
        chain = (*importers, Path(source.name))
        notations = Notations(reader, folders, lambda path: import_rule(path, rules_dir, chain))
        return _read_spec(statements, reader, notations, layers or {}), reader.scope


def import_rule(
    path: Path, rules_dir: Path | None = None, importers: tuple[Path, ...] = ()
) -> ImportedRule:
    """The rule of the spec in a file."""
    if path.resolve() in map(Path.resolve, importers):
        circle = " imports ".join(file.name for file in (*importers, path))
        raise CadslError(f"the imports run in a cycle: {circle}")
    limits.IMPORT_DEPTH.check(len(importers))
    source = Source(read_text(path), str(path), path.parent)
    return export_rule(read_source(source, None, rules_dir, None, importers)[0], path)


def _read_spec(
    statements: Statements, reader: Expressions, notations: Notations, layers: LayerValues
) -> Spec:
    automaton = _read_automaton(statements, reader, notations, layers)
    expectations = statements.each(
        "expect", requests.read_expectation, reader, automaton.rules, notations
    )
    if _others_only_compare(automaton, expectations):
        automaton = replace(automaton, phases=(0,))
    verify(automaton)
    params = [meaning for meaning in reader.scope.names.values() if isinstance(meaning, Param)]
    measures = [statement.children for statement in statements["measure"]]
    return Spec(
        automaton,
        start=read_start(statements["init"], reader),
        seed=statements.one("seed", requests.read_seed, reader) or 0,
        steps=statements.one("steps", requests.read_steps, reader),
        params=tuple((param.name, param.value) for param in params),
        measures=tuple((str(name), requests.read_measure(body, reader)) for name, body in measures),
        expectations=tuple(expectations),
        task=statements.one("discover", requests.read_task, reader.source),
        files=tuple(map(str, reader.source.files)),
        raster=reader.source.start_profile,
    )


def _read_automaton(
    statements: Statements, reader: Expressions, notations: Notations, layers: LayerValues
) -> Automaton:
    if not statements["rule"] and not statements["discover"]:
        raise CadslError("this spec has no `rule` and no `discover` task")
    limits.RULES.check(len(statements["rule"]))
    scope = reader.scope
    definitions = [s for s in statements.tree.children if s.data in DEFINITIONS]
    for definition in definitions:
        scope.define(definition.children[0], definition)
    grid = settle_world(statements, reader, notations)
    update = _read_update(statements, reader, notations)
    bodies = [rule.children[1] for rule in statements["rule"] if rule.children[1].children]
    scope.has_blocks = update.scheme == "margolus" and all(map(replaces_blocks, bodies))
    declare_layers(statements, reader, layers)
    for definition in definitions:
        reader.settle(definition.children[0])
    rules = _read_rules(statements, reader, notations)
    names = [rule.name for rule in rules]
    allocation = statements.one("allocate", schedules.read_allocation, names, reader)
    phases = statements.one("step", schedules.read_phases, names, bool(allocation), reader.source)
    neighborhoods = tuple(scope.neighborhoods.items())
    return Automaton(
        *(scope.states, grid, rules, allocation, update, phases or (), neighborhoods),
        layers=read_layer_starts(statements, reader),
        manners=statements.one("step", schedules.read_manners) or (),
    )


def _read_update(statements: Statements, reader: Expressions, notations: Notations) -> Update:
    """The stated scheme or, failing that, the one that the clauses or an import call for."""
    has_blocks = any(replaces_blocks(rule.children[1]) for rule in statements["rule"])
    implied = Update("margolus") if has_blocks else Update()
    for notation in list_notations(statements):
        update = notations.read(notation, len(reader.scope.states), reader.scope.dims).update
        implied = update if update and update != Update() else implied
    return statements.one("update", schedules.read_update, reader) or implied


def _read_rules(
    statements: Statements, reader: Expressions, notations: Notations
) -> tuple[Rule, ...]:
    rules: dict[str, Rule] = {}
    for statement in statements["rule"]:
        name, body = str(statement.children[0] or schedules.UNNAMED_RULE), statement.children[1]
        if name in rules:
            raise reader.source.error(statement, f"two rules are called {quote(name)}")
        if body.data == "clauses":
            rules[name] = Rule(name, read_clauses(body, reader.scope))
        else:
            rules[name] = replace(notations.rule(body), name=name)
    if not any(statements.tree.find("count", "sum", "neighbor", "partner")):
        for notation in list_notations(statements):
            notations.check_neighborhood(notation)
    return tuple(rules.values())


def _others_only_compare(automaton: Automaton, expectations: list[Expectation]) -> bool:
    """Whether the rules after the first are there only for `expect same rule as`."""
    claims = [e.claim for e in expectations if isinstance(e.claim, SameRule)]
    compared = {c.other.name for c in claims if c.other in automaton.rules}
    others = {rule.name for rule in automaton.rules[1:]}
    is_unscheduled = automaton.allocation is None and not automaton.phases
    return is_unscheduled and bool(others) and others <= compared


def _check_overrides(given: Mapping[str, Any], statements: Statements) -> dict[str, int | float]:
    """Values for the spec's params, as plain numbers."""
    declared = [str(statement.children[0]) for statement in statements["param"]]
    for name in given:
        if name not in declared:
            hint = suggest_or_list(str(name), declared, "params")
            raise CadslError(f"no param {quote(str(name))} to set{hint}")
    return {name: _check_number(name, value) for name, value in given.items()}


def _check_number(name: str, value: Any) -> int | float:
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real) and math.isfinite(value):
        return float(value)
    raise CadslError(f"the param `{name}` takes a number, not {quote(repr(value))}")
