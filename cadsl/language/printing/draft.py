"""A spec made ready for printing: everything in it can be written, and has a name and a text."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from cadsl.formats.rules.reader import read_rule
from cadsl.language.printing.counting import restate_by_counts
from cadsl.language.printing.phrases import Phrase, Phrases
from cadsl.language.printing.restating import Restater
from cadsl.language.printing.spelling import EXPECT_WORDS, Namer
from cadsl.language.reading.expressions.neighborhoods import DEFAULT
from cadsl.language.reading.rules.notations import has_cells
from cadsl.language.reading.schedules import ALLOCATED_WORD
from cadsl.model.automaton import Automaton, CaseAllocation
from cadsl.model.errors import CadslError
from cadsl.model.expr import Count, Let, Param, Reduce, Sum, walk
from cadsl.model.rule import Rule
from cadsl.model.spec import Conserves, Expectation, Holds, SameRule, Spec


class Draft(NamedTuple):
    """The spec restated, and the text of its expressions.

    A rule keeps its notation only if it is to be printed by it. A rule that an expectation
    compares with has a notation, or else is among the automaton's rules.
    """

    spec: Spec
    phrases: Phrases


def make_draft(spec: Spec, expand: bool) -> Draft:
    """The draft of a spec. With `expand`, its own rules lose their notations."""
    automaton = spec.automaton
    restater = Restater(automaton.states, automaton.grid.dims)
    rules = _restate_rules(spec, expand, restater)
    allocation, update = automaton.allocation, automaton.update
    if isinstance(allocation, CaseAllocation):
        cases = tuple((rule, guard and restater.guard(guard)) for rule, guard in allocation.cases)
        allocation = replace(allocation, cases=cases)
    update = replace(update, rate=update.rate and restater.whole(update.rate))
    layers = tuple(
        replace(one, initial=one.initial and restater.whole(one.initial))
        for one in automaton.layers
    )
    measures = tuple((name, restater.measure(body)) for name, body in spec.measures)
    expectations = tuple(_restate(e, dict(rules), restater) for e in spec.expectations)
    used = {node.name: node.value for node in walk(restater.roots) if isinstance(node, Param)}
    params = dict(spec.params) | used

    phrases = Phrases(automaton, [*params, *dict(measures)])
    phrases.known |= {Let(name, body): Phrase(name) for name, body in measures}
    phrases.add(restater.roots)
    listed = tuple(new for _, new in rules)
    spec = replace(
        spec,
        automaton=replace(
            automaton, rules=listed, allocation=allocation, update=update, layers=layers
        ),
        params=tuple(params.items()),
        measures=measures,
        expectations=expectations,
    )
    return Draft(spec, phrases)


def with_default_neighborhood(automaton: Automaton, expand: bool) -> Automaton:
    """The automaton with the neighborhood that its clauses use most as default, if it has none."""
    rules = [rule for rule in automaton.rules if expand or not rule.notation]
    nodes = walk(expr for rule in rules for expr in rule.expressions())
    uses = Counter(
        n.neighborhood for n in nodes if isinstance(n, Count | Sum | Reduce) and n.neighborhood.size
    )
    if not uses or automaton.default_neighborhood:
        return automaton
    default = (DEFAULT, uses.most_common(1)[0][0])
    return replace(automaton, neighborhoods=(default, *automaton.neighborhoods))


def _restate_rules(spec: Spec, expand: bool, restater: Restater) -> list[tuple[Rule, Rule]]:
    """Each rule to print, as it is and as it will be: the spec's own, then those it compares."""
    automaton = spec.automaton
    rivals = (e.claim.other for e in spec.expectations if isinstance(e.claim, SameRule))
    extra = [r for r in rivals if r not in automaton.rules and not _notation_holds(r, automaton)]
    namer, pairs = Namer([ALLOCATED_WORD, *EXPECT_WORDS]), []
    for rule in [*automaton.rules, *dict.fromkeys(extra)]:
        name = namer.fresh(rule.name)
        if not expand and _notation_holds(rule, automaton):
            pairs.append((rule, replace(rule, name=name)))
        else:
            said = (
                restate_by_counts(rule, automaton.states, automaton.grid.dims) if expand else rule
            )
            pairs.append((rule, Rule(name, tuple(map(restater.clause, said.clauses)))))
    return pairs


def _notation_holds(rule: Rule, automaton: Automaton) -> bool:
    """Whether a rule has a notation that means the same beside the default neighborhood."""
    default = automaton.default_neighborhood
    if rule.notation is None or default is None:
        return rule.notation is not None
    states, dims = len(automaton.states), automaton.grid.dims
    try:
        alone = read_rule(rule.notation, states=states, dims=dims)
        beside = read_rule(rule.notation, states=states, dims=dims, neighborhood=default)
    except CadslError:
        return False
    return alone.rule.clauses == beside.rule.clauses and has_cells(beside, default)


def _restate(expectation: Expectation, rules: dict[Rule, Rule], restater: Restater) -> Expectation:
    match claim := expectation.claim:
        case Holds(test):
            claim = replace(claim, test=restater.measure(test))
        case Conserves(total):
            claim = Conserves(restater.measure(total))
        case SameRule(_, other):
            claim = replace(claim, other=rules.get(other, other))
    return replace(expectation, claim=claim)
