"""What can be proved of a rule before it runs: that it is sound, which clauses can fire, and
whether it equals another."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import count

from cadsl.model import limits
from cadsl.model.automaton import ALLOCATED, Automaton, MapAllocation, Update
from cadsl.model.core.conditions import count_table_entries
from cadsl.model.core.decision import SMALL_TABLE, list_possible_values
from cadsl.model.core.evaluate import REAL, Bounds, find_bounds
from cadsl.model.core.faults import ROUNDING, check_reads_fit, list_bad_chances, list_undefined
from cadsl.model.core.reduction import (
    expand_counts,
    fold,
    make_unknown,
    test_all,
    test_among,
    test_in_world,
    to_core,
)
from cadsl.model.errors import CadslError, LimitError, blame
from cadsl.model.expr import (
    FALSE,
    TRUE,
    Apply,
    Const,
    Count,
    Expr,
    rewrite,
    walk,
)
from cadsl.model.layered.verify import verify_layered
from cadsl.model.program import Transition, lower_core_clauses, lower_transition, select_first_match
from cadsl.model.rule import Chance, Clause, Rule
from cadsl.model.states import States


def verify(automaton: Automaton) -> None:
    """Raise a `CadslError`, placed at the clause where it can be, unless the automaton can run."""
    states, dims = automaton.states, automaton.grid.dims
    limits.RULES.check(len(automaton.rules))
    for edge in automaton.grid.edges:
        if edge.kind == "fixed":
            states.index(edge.state or 0)
    _verify_update(automaton)
    if ALLOCATED in automaton.phases and automaton.allocation is None:
        raise CadslError("the step applies the allocated rules, but nothing allocates them")
    if isinstance(automaton.allocation, MapAllocation):
        cells = automaton.allocation.cells.array
        for index in (cells.min(), cells.max()):
            if not 0 <= index < len(automaton.rules):
                raise CadslError(
                    f"the allocation holds {index}, but the rules are numbered "
                    f"0 to {len(automaton.rules) - 1}",
                    automaton.allocation.location,
                )
    if automaton.layered_feature:
        verify_layered(automaton)
        return
    for rule in automaton.rules:
        _verify_rule(rule, states, dims)


def _verify_update(automaton: Automaton) -> None:
    update = automaton.update
    if update.rate is not None:
        (rate,) = to_core([update.rate], automaton.states, automaton.grid.dims)
        if not (isinstance(rate, Const) and 0 <= rate.value <= 1):
            raise CadslError("`update async` takes a constant probability from 0 to 1")
    allocated = [rule for rule in automaton.rules if automaton.allocation and rule.clauses]
    has_blocks = any(rule.is_block for rule in automaton.rules)
    for rule in automaton.rules:
        among_blocks = rule.is_block or any(other.is_block for other in allocated)
        for clause in rule.clauses:
            if clause.is_block and update.scheme != "margolus":
                message = f"this clause replaces a block, which `update {update.scheme}` cannot do"
            elif not clause.is_block and among_blocks:
                message = (
                    "this clause changes a cell and others replace blocks; "
                    "the two kinds can only take turns, as rules joined by `step A then B`"
                )
            elif update.scheme == "margolus" and not has_blocks:
                message = "`update margolus` needs a clause that replaces a block"
            else:
                continue
            raise CadslError(message, clause.location)


@lru_cache(maxsize=512)
def _verify_rule(rule: Rule, states: States, dims: int) -> None:
    unmatched = test_in_world(states)
    exact = dividing = lower_core_clauses(rule, states, dims)
    if any(isinstance(node, Apply) and node.op == "/" for node in walk(rule.expressions())):
        dividing = lower_core_clauses(rule, states, dims, keep_divisions=True)
    for written, clause, divided in zip(rule.clauses, exact, dividing, strict=True):
        with blame(written.location):
            check_reads_fit(clause.expressions(), dims)
            for message, fault, shown in _list_faults(clause, divided, states):
                if fault is not FALSE and not _is_plainly_false(fault, states):
                    _rule_out(test_all([unmatched, fault]), message, shown, states)
        unmatched = test_all([unmatched, fold("not", clause.guard or TRUE)])


def _rule_out(fault: Expr, message: str, shown: Expr, states: States) -> None:
    """Raise `message`, with a value of `shown` for its braces, if the fault can occur."""
    try:
        rows = list_possible_values([fault, shown], states)
    except LimitError as error:
        doubt = message.replace("{}", "a number", 1).partition(";")[0]
        raise LimitError(
            f"this clause is too large to rule out that {doubt}; bound it with `%`, `min` or `max` "
            f"({error.message})"
        ) from None
    if rows[:, 0].any():
        raise CadslError(message.replace("{}", str(rows[rows[:, 0].argmax(), 1]), 1))


def _is_plainly_false(test: Expr, states: States) -> bool:
    """Whether a small table shows a test false, whatever its counts of varying states may be."""
    spare = count(1)

    def free(node: Expr) -> Expr:
        if not isinstance(node, Count):
            return node
        low, high = node.neighborhood.weight_range
        if high - low > limits.STATES.most or node.neighborhood.size == 0:
            return expand_counts([node], states)[0]
        return make_unknown(next(spare), low, high)

    loose = rewrite([test], free)
    return (
        count_table_entries(loose) <= SMALL_TABLE and not list_possible_values(loose, states).any()
    )


def _list_faults(
    clause: Clause, divided: Clause, states: States
) -> Iterator[tuple[str, Expr, Expr]]:
    """Ways for a core clause to go wrong: a message, when it does, and a value to show.

    `divided` is the same clause with its divisions kept.
    """
    guard, *parts = divided.expressions()
    for message, fault in list_undefined(guard, parts):
        yield message, fault, FALSE
    guard, *parts = clause.expressions()
    ranges, outcomes = find_bounds([guard, *parts]), parts
    if isinstance(clause.outcome, Chance):
        outcomes = parts[::2]
        for message, fault in list_bad_chances(parts[1::2]):
            yield message, test_all([guard, fault]), FALSE
    for outcome in outcomes:
        if ranges[outcome] == REAL:
            raise CadslError("an outcome must be a whole number, and this one uses real numbers")
        if not _test_stays_in(outcome, ranges, states):
            message = (
                f"the outcome can be {{}}, which is no state; the states are {states.describe()}"
            )
            yield (
                message,
                test_all([guard, fold("not", test_among(outcome, states.values))]),
                outcome,
            )


def _test_stays_in(outcome: Expr, ranges: dict[Expr, Bounds], states: States) -> bool:
    low, high = ranges[outcome]
    return high - low < len(states) and set(states.values) >= set(range(low, high + 1))


def find_dead_clauses(rule: Rule, states: States, dims: int) -> list[Clause]:
    """The clauses that no neighborhood can fire."""
    clauses = lower_core_clauses(rule, states, dims)
    fired = select_first_match(clauses, [Const(i) for i in range(len(clauses))], Const(-1))
    seen = set(
        list_possible_values([fold("if", test_in_world(states), fired, -1)], states)[:, 0].tolist()
    )
    return [clause for i, clause in enumerate(rule.clauses) if i not in seen]


def is_same_rule(a: Rule, b: Rule, states: States, dims: int) -> bool:
    """Whether two rules give every state the same chance on every neighborhood."""
    update = Update("margolus" if a.is_block or b.is_block else "synchronous")
    if a.is_block != b.is_block and a.clauses and b.clauses:
        return False
    return is_same_transition(*(lower_transition(rule, states, dims, update) for rule in (a, b)))


def is_same_transition(a: Transition, b: Transition) -> bool:
    """Whether two transitions over the same states give every outcome the same chance."""
    if not a.thresholds and not b.thresholds:
        differ = fold("!=", a.outcomes[0], b.outcomes[0])
        return not list_possible_values([differ], a.states).any()
    rows = list_possible_values([*a.expressions, *b.expressions], a.states)
    gaps = a.chances(rows[:, : len(a.expressions)]) - b.chances(rows[:, len(a.expressions) :])
    return bool(abs(gaps).max() <= ROUNDING)
