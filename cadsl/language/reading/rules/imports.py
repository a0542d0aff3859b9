"""Another spec's rule, for `import "life.ca"` and `--rule life.ca`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from cadsl.formats.rules.imported import ImportedRule
from cadsl.formats.text import quote
from cadsl.model.errors import CadslError
from cadsl.model.expr import Const, Expr, Param, Read, rewrite, walk
from cadsl.model.layer import Layer
from cadsl.model.neighborhood import Neighborhood
from cadsl.model.rule import Rule
from cadsl.model.spec import Spec

_SPEC_NAME = re.compile(
    r"""(?:import\s*(?=["'])|import\s+)?["']?(.+\.(?:ca|md))["']?""", re.IGNORECASE
)


def find_spec_file(text: str, folders: Sequence[Path]) -> Path | None:
    """The spec that a rule's text names, in the first folder that has it, if it names one."""
    if not (named := _SPEC_NAME.fullmatch(text.strip())):
        return None
    for folder in folders:
        if (folder / named[1]).is_file():
            return folder / named[1]
    raise CadslError(f"there is no spec {quote(named[1])} to take a rule from")


def export_rule(spec: Spec, path: Path) -> ImportedRule:
    """A spec's one rule, with its params as the numbers that they stand for there."""
    automaton = spec.automaton
    is_scheduled = automaton.allocation or len(automaton.phases) > 1 or automaton.manners
    if is_scheduled or not automaton.rules:
        raise CadslError(f"{path.name} must have one rule, taken once in a step, to lend it")
    rule = automaton.first_rule
    clauses = tuple(clause.map_expressions(_fix_params) for clause in rule.clauses)
    update = replace(
        automaton.update, rate=automaton.update.rate and _fix_params(automaton.update.rate)
    )
    around = automaton.default_neighborhood or Neighborhood("box", automaton.grid.dims, 1)
    return ImportedRule(
        replace(rule, clauses=clauses, notation=None),
        automaton.states,
        automaton.grid.dims,
        around,
        path=path,
        update=update,
        side_files=tuple(map(Path, spec.files)),
    )


def _fix_params(expr: Expr) -> Expr:
    return rewrite([expr], lambda node: Const(node.value) if isinstance(node, Param) else node)[0]


def check_layers_declared(rule: Rule, layers: Mapping[str, Layer]) -> None:
    """Refuse an imported rule whose layers the automaton does not have, with the same ranges."""
    reads = {(n.plane, n.bounds) for n in walk(rule.expressions()) if isinstance(n, Read)}
    lacking = {
        name for name, bounds in reads if name not in layers or layers[name].bounds != bounds
    }
    assigned = {one.layer for clause in rule.clauses for one in clause.assignments}
    lacking |= {name for name in assigned if name not in layers or layers[name].is_given}
    if lacking:
        raise CadslError(f"this rule needs the layer `{min(lacking)}`, declared as in its own spec")
