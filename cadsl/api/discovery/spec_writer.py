"""An explanation in the words of the language: its spec, and any rule or test of its report."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from string import ascii_lowercase

from cadsl.api.discovery.params import ParamNamer
from cadsl.api.inputs.layers import redirect_layer_files
from cadsl.discovery.explanation import Explanation
from cadsl.discovery.layered_explanation import DURATION, LayeredExplanation
from cadsl.discovery.synthesis.fitted_rule import FittedRule
from cadsl.discovery.synthesis.tree import DecisionTree
from cadsl.formats.rules.naming import find_usual_name
from cadsl.formats.rules.reader import read_rule
from cadsl.language.printer import print_clause, print_expr, print_spec
from cadsl.language.printing.draft import with_default_neighborhood
from cadsl.model.automaton import Automaton
from cadsl.model.core.reduction import find_ranges, test_membership
from cadsl.model.core.relabel import relabel
from cadsl.model.expr import SELF, Cell, Count, Expr, Let, Param, State, Sum, Table, rewrite, walk
from cadsl.model.neighborhood import Neighborhood
from cadsl.model.rule import Clause, Outcome, Rule
from cadsl.model.spec import Spec

_LONG_RULE_TOKENS = 60
_LONGEST_NAME = 200


class SpecWriter:
    """Carries rules over state indices to the data's labels, with names for their conditions."""

    def __init__(self, found: Explanation) -> None:
        self.found = found
        self.states, self.dims = found.observations.states, found.observations.dims
        self._lets = _name_lets(found.written.rules)
        self._params = ParamNamer()

    @cached_property
    def names(self) -> list[str | None]:
        """Each rule's usual name, such as `B3/S23`, where it has one."""
        return [self.find_name(fitted.rule) for fitted in self.found.written.rules]

    def find_name(self, rule: Rule) -> str | None:
        """The usual name of a rule over state indices."""
        name = find_usual_name(relabel(rule, self.states), self.states, self.dims)
        return name if name and len(name) <= _LONGEST_NAME else None

    @cached_property
    def automaton(self) -> Automaton:
        """The automaton to print. A rule that is long or a table goes by its name if it can."""
        if isinstance(self.found, LayeredExplanation):
            note = self._params.note_margin if self.found.fits else self._params.note_interval
            for param, (low, high) in self.found.intervals.items():
                note(param.name, low, high)
            return with_default_neighborhood(self.found.automaton, expand=False)
        fitted_rules = self.found.written.rules
        rules = []
        for number, fitted in enumerate(fitted_rules):
            rule = self.relabel_rule(self._params.name_numbers(fitted))
            rule = replace(rule, name=f"r{number}" if fitted_rules[1:] else "found")
            if _is_opaque(fitted) and (name := self.names[number]):
                notation = read_rule(name, dims=self.dims).rule.notation
                rule = replace(rule, notation=notation)
            rules.append(rule)
        bare, first = self.found.automaton, self.found.rules[0]
        for estimate in (it for it in first.estimates if it.clause is None):
            rate = self._params.name_estimate(first, estimate)
            bare = replace(bare, update=replace(bare.update, rate=rate))
        return replace(bare, rules=tuple(rules), neighborhoods=_choose_default_neighborhood(rules))

    @cached_property
    def code(self) -> str:
        """The spec without prose, for the current folder."""
        return self.write_code(Path())

    def write_code(self, folder: Path) -> str:
        """The automaton, to be run for as many steps as the data, for a spec in some folder."""
        nodes = walk(it for rule in self.automaton.rules for it in rule.expressions())
        first = tuple(
            (it.name, it.value) for it in nodes if isinstance(it, Param) and it.name == DURATION
        )
        automaton = redirect_layer_files(self.automaton, Path(), folder)
        steps = self.found.observations.as_given.runs[0].steps * self.found.observations.gap
        return self._params.add_comments(print_spec(Spec(automaton, steps=steps, params=first)))

    def relabel_rule(self, rule: Rule) -> Rule:
        """A rule with its conditions named, over the data's labels."""

        def named(expr: Expr) -> Expr:
            return _with_lets(expr, self._lets)

        clauses = tuple(clause.map_expressions(named) for clause in rule.clauses)
        return relabel(replace(rule, clauses=clauses), self.states)

    def write_clauses(self, clauses: Sequence[Clause]) -> list[str]:
        """A line for each clause."""
        rule = self.relabel_rule(Rule("", tuple(clauses)))
        return [print_clause(clause, self.automaton) for clause in rule.clauses]

    def spell_out(self, rule: Rule) -> str:
        """Another rule on one line, with no reliance on this one's names."""
        automaton = replace(self.automaton, rules=(relabel(rule, self.states),))
        return "; ".join(print_clause(clause, automaton) for clause in automaton.rules[0].clauses)

    def write_test(self, expr: Expr) -> str:
        """A condition or a test."""
        guard = self.relabel_rule(Rule("", (Clause(None, State(0), expr),))).clauses[0].guard
        assert guard is not None
        return print_expr(guard, self.automaton)

    def write_node_test(self, node: DecisionTree) -> str:
        """What a cell must pass to reach a node of a tree."""
        if node.guard is not None:
            return self.write_test(node.guard)
        if node.sources is None:
            return "any cell"
        return self.write_test(test_membership(SELF, find_ranges(node.sources), State))

    def write_outcome(self, outcome: Outcome | None) -> str:
        """An outcome as it stands after a clause's arrow."""
        if outcome is None:
            return "keeps its state"
        return self.write_clauses([Clause(None, outcome)])[0].partition("->")[2].strip()

    def write_condition(self, condition: Expr) -> str:
        """A condition spelled out, after its name if it has one."""
        if isinstance(condition, Table):
            return "the arrangement of the neighbors, up to symmetry"
        if isinstance(condition, Cell):
            return print_expr(condition, self.automaton)
        if condition not in self._lets:
            return self.write_test(condition)
        let = self.relabel_rule(Rule("", (Clause(None, State(0), condition),))).clauses[0].guard
        assert isinstance(let, Let)
        return f"{let.name} = {print_expr(let.body, self.automaton)}"


def _is_opaque(fitted: FittedRule) -> bool:
    is_table = any(isinstance(clause.outcome, Table) for clause in fitted.rule.clauses)
    return is_table or fitted.tokens > _LONG_RULE_TOKENS


def _name_lets(fitted_rules: Sequence[FittedRule]) -> dict[Expr, str]:
    """Names for the conditions that are more than a cell, and that clauses use twice or more."""
    roots = [expr for fitted in fitted_rules for expr in fitted.rule.expressions()]
    uses = Counter(node for root in roots for node in _list_occurrences(root))
    conditions = {condition for fitted in fitted_rules for condition in fitted.conditions}
    repeated = [
        node
        for node in walk(roots)
        if uses[node] > 1
        and not isinstance(node, Cell)
        and (node in conditions or isinstance(node, Count | Sum))
    ]
    repeated = [node for node in repeated if not any(node in walk(o.children) for o in repeated)]
    for fitted in fitted_rules:
        if {fitted.proposers.get(condition) for condition in fitted.conditions} == {"bit planes"}:
            return {condition: f"bit{i}" for i, condition in enumerate(fitted.conditions)}
    if len(repeated) == 1:
        return {repeated[0]: "n" if isinstance(repeated[0], Count) else "s"}
    return dict(zip(repeated, ascii_lowercase[:19], strict=False))


def _list_occurrences(expr: Expr) -> Iterator[Expr]:
    """Every node, once for each place where it is written."""
    stack = [expr]
    while stack:
        yield (node := stack.pop())
        stack += node.children


def _with_lets(expr: Expr, names: dict[Expr, str]) -> Expr:
    return rewrite([expr], lambda node: Let(names[node], node) if node in names else node)[0]


def _choose_default_neighborhood(rules: Sequence[Rule]) -> tuple[tuple[str, Neighborhood], ...]:
    """The one that most counts and sums use, declared even where it is the language's default."""
    nodes = walk(expr for rule in rules if not rule.notation for expr in rule.expressions())
    shapes = Counter(node.neighborhood for node in nodes if isinstance(node, Count | Sum))
    is_block = any(rule.is_block for rule in rules)
    return (("", shapes.most_common(1)[0][0]),) if shapes and not is_block else ()
