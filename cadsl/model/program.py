"""An automaton lowered to what back ends execute: stages of transitions on input planes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from cadsl.model.automaton import ALLOCATED, SWEEPS, Automaton, Scheme, Update, refuse_layered
from cadsl.model.core.decision import Decision, decide
from cadsl.model.core.evaluate import DRAWS
from cadsl.model.core.ratios import to_exact_core
from cadsl.model.core.reduction import (
    find_index,
    fold,
    make_truth,
    read_cell_index,
    test_all,
    test_among,
    to_core,
)
from cadsl.model.errors import CadslError
from cadsl.model.expr import FALSE, SELF, TRUE, Count, Expr, Plane, Total, apply, rewrite, walk
from cadsl.model.grid import Edge, Grid
from cadsl.model.layered.lowering import lower_chances, lower_step
from cadsl.model.layered.passes import ALLOCATION, PREVIOUS_STATE, Procedure
from cadsl.model.neighborhood import CENTRE, Offset, find_reach, make_offset, negate_offset
from cadsl.model.rule import Block, Clause, Rule, list_block_cells
from cadsl.model.states import States


@dataclass(frozen=True)
class Transition:
    """One rule under one update scheme, as integer core expressions.

    The cell's new index is `outcomes[i]`, where i counts the `thresholds` that are at most the
    cell's random number. Thresholds ascend from 0 to `DRAWS`; a deterministic rule has none.
    """

    states: States
    outcomes: tuple[Expr, ...]
    thresholds: tuple[Expr, ...] = ()

    @property
    def expressions(self) -> tuple[Expr, ...]:
        """The outcomes, then the thresholds."""
        return self.outcomes + self.thresholds

    @cached_property
    def decision(self) -> Decision:
        """The expressions tabulated. Levels that cannot occur together still give valid indices."""
        decision = decide(self.expressions, self.states)
        leaves, count = decision.leaves.copy(), len(self.outcomes)
        leaves[:, :count] = np.clip(leaves[:, :count], 0, len(self.states.labels) - 1)
        return replace(decision, leaves=leaves)

    def chances(self, rows: np.ndarray) -> np.ndarray:
        """The probability of each state index, for each row of values of the expressions."""
        outcomes, thresholds = np.split(rows, [len(self.outcomes)], axis=1)
        shares = np.diff(thresholds, axis=1, prepend=0, append=DRAWS) / DRAWS
        chances = np.zeros((len(rows), len(self.states.labels)))
        np.add.at(chances, (np.arange(len(rows))[:, None], outcomes), shares)
        return chances

    @cached_property
    def reads(self) -> tuple[Total | Count, ...]:
        """Every reading of the grid."""
        return tuple(node for node in walk(self.expressions) if isinstance(node, Total | Count))

    @cached_property
    def reach(self) -> Offset:
        """How far the transition looks along each axis."""
        return find_reach(read.neighborhood.reach for read in self.reads)


@dataclass(frozen=True)
class Stage:
    """One pass over the grid. If there are several transitions, the allocation plane picks."""

    transitions: tuple[Transition, ...]

    @property
    def expressions(self) -> list[Expr]:
        """The outcomes and thresholds of each transition in turn."""
        return [expr for transition in self.transitions for expr in transition.expressions]

    @cached_property
    def reach(self) -> Offset:
        """How far any transition looks along each axis."""
        return find_reach(transition.reach for transition in self.transitions)

    @property
    def is_allocated(self) -> bool:
        """Whether the stage reads the allocation plane."""
        return len(self.transitions) > 1

    @cached_property
    def is_random(self) -> bool:
        """Whether the stage reads its random plane."""
        return any(transition.thresholds for transition in self.transitions)


@dataclass(frozen=True, eq=False)
class Program:
    """One step, for a grid of any size with these edges (x first).

    Transitions hold all of the update scheme but the order of a sweep. Under `checkerboard` the
    phase plane is (x + y + z + t) % 2; under `margolus` its bit i is (coordinate i + t) % 2. The
    previous plane is the frame before the one that the step began with, for all its stages.
    """

    states: States
    edges: tuple[Edge, ...]
    plain_stages: tuple[Stage, ...]
    scheme: Scheme = "synchronous"
    procedure: Procedure | None = None
    layered_feature: str | None = None

    @property
    def is_layered(self) -> bool:
        """Whether the step is a `procedure` over named planes, and has no stages."""
        return self.procedure is not None

    def require_plain(self, user: str) -> None:
        """Refuse a layered program in the name of `user`, who cannot hold one."""
        refuse_layered(self.layered_feature, user)

    @property
    def stages(self) -> tuple[Stage, ...]:
        """The passes of a plain program. A layered one is refused, so that none can ignore it."""
        self.require_plain("this command")
        return self.plain_stages

    @property
    def dims(self) -> int:
        """The number of axes."""
        return len(self.edges)

    @cached_property
    def reach(self) -> Offset:
        """How far an influence travels along each axis in one step that is no sweep."""
        return make_offset(*map(sum, zip(*(stage.reach for stage in self.stages), strict=True)))

    @cached_property
    def planes(self) -> frozenset[Plane]:
        """The planes that some total reads."""
        if self.procedure:
            has_memory = PREVIOUS_STATE in self.procedure.inputs
            return frozenset(["state", "previous"] if has_memory else ["state"])
        reads = [r for stage in self.stages for t in stage.transitions for r in t.reads]
        return frozenset(r.plane if isinstance(r, Total) else "state" for r in reads)

    @cached_property
    def is_allocated(self) -> bool:
        """Whether any stage reads the allocation plane."""
        if self.procedure:
            return ALLOCATION in self.procedure.inputs
        return any(stage.is_allocated for stage in self.stages)

    @cached_property
    def is_random(self) -> bool:
        """Whether a step draws random numbers."""
        if self.procedure:
            return self.scheme == "random_order" or self.procedure.is_random
        return self.scheme == "random_order" or any(stage.is_random for stage in self.stages)

    @property
    def is_uniform(self) -> bool:
        """Whether equal surroundings have equal futures, at every cell and in every sample."""
        return not (self.is_random or self.is_allocated)

    @property
    def is_sweep(self) -> bool:
        """Whether cells are updated in place, one after another."""
        return self.scheme in SWEEPS


def lower(automaton: Automaton) -> Program:
    """The program of a verified automaton. Equal automata share one, whatever their sizes."""
    if not automaton.rules:
        raise CadslError("the spec has no rule")
    if len(automaton.rules) > 1 and automaton.allocation is None and not automaton.phases:
        first, second = (rule.name for rule in automaton.rules[:2])
        raise CadslError(
            "the spec has several rules and does not say which applies; add a line such as "
            f"`allocate random {first}, {second}`, `step {first} then {second}` or `step {first}`"
        )
    if automaton.layered_feature:
        return _build_layered_program(_strip_data(automaton), lower_step)
    phases, edges = automaton.list_phases(), automaton.grid.edges
    return _build_program(automaton.states, edges, automaton.rules, phases, automaton.update)


def lower_to_chances(automaton: Automaton) -> Program:
    """The program whose step is `lower_chances`, for a plain or a layered automaton."""
    return _build_layered_program(_strip_data(automaton), lower_chances)


def _strip_data(automaton: Automaton) -> Automaton:
    """The automaton without the arrays and sizes that do not shape its passes."""
    layers = tuple(replace(layer, values=None, raster=None) for layer in automaton.layers)
    # A side matters only if it is so short that a move can go right round it.
    partners = (clause.partner for rule in automaton.rules for clause in rule.clauses)
    reach = max((max(one.neighborhood.reach) for one in partners if one), default=0)
    sides = tuple(side if side <= reach else 0 for side in automaton.grid.size)
    grid, phases = Grid(sides, automaton.grid.edges), automaton.list_phases()
    return replace(automaton, grid=grid, layers=layers, phases=phases, allocation=None)


@lru_cache(maxsize=256)
def _build_layered_program(
    automaton: Automaton, lower_passes: Callable[[Automaton], Procedure]
) -> Program:
    edges, scheme = automaton.grid.edges, automaton.update.scheme
    procedure = lower_passes(automaton)
    return Program(automaton.states, edges, (), scheme, procedure, automaton.layered_feature)


@lru_cache(maxsize=256)
def _build_program(
    states: States,
    edges: tuple[Edge, ...],
    rules: tuple[Rule, ...],
    phases: tuple[int, ...],
    update: Update,
) -> Program:
    stages = []
    for phase in phases:
        choices = rules if phase == ALLOCATED else (rules[phase],)
        stages.append(
            Stage(tuple(lower_transition(r, states, len(edges), update) for r in choices))
        )
    return Program(states, edges, tuple(stages), update.scheme)


@lru_cache(maxsize=256)
def lower_core_clauses(
    rule: Rule, states: States, dims: int, keep_divisions: bool = False
) -> tuple[Clause, ...]:
    """The clauses in core form, each with its sources folded into a guard that is 0 or 1.

    `keep_divisions` leaves every `/` as it stands, for the verifier to see its divisor.
    """
    refuse_layered(rule.layered_feature, "a rule's picture or table")
    written = [SELF, *rule.expressions()]
    reduce = to_core if keep_divisions else to_exact_core
    core = dict(zip(written, reduce(written, states, dims), strict=True))
    clauses = []
    for clause in rule.clauses:
        reduced = clause.map_expressions(core.__getitem__)
        tests = [test_among(core[SELF], clause.sources)] if clause.sources is not None else []
        if reduced.guard is not None:
            tests.append(make_truth(reduced.guard))
        clauses.append(replace(reduced, sources=None, guard=test_all(tests), location=None))
    return tuple(clauses)


def lower_transition(
    rule: Rule, states: States, dims: int, update: Update | None = None
) -> Transition:
    """A rule lowered under an update scheme, by default the synchronous one."""
    update = update or Update()
    keep = read_cell_index(CENTRE, len(states.labels))
    clauses = [
        clause.map_expressions(lambda value: find_index(value, states.labels), lambda other: other)
        for clause in lower_core_clauses(rule, states, dims)
    ]
    thresholds: list[Expr]
    if update.scheme == "margolus":
        outcomes, thresholds = [_lower_block_outcome(clauses, states, dims)], []
    else:
        rate = update.rate and to_core([update.rate], states, dims)[0]
        outcomes, thresholds = _lower_options(clauses, keep, rate)
    if update.scheme == "second_order":
        before = read_cell_index(CENTRE, len(states.labels), "previous")
        outcomes = [fold("%", fold("-", new, before), len(states)) for new in outcomes]
    if update.scheme == "checkerboard":
        resting = read_cell_index(CENTRE, 2, "phase")
        outcomes = [fold("if", resting, keep, new) for new in outcomes]
    if states.outside is not None:
        outcomes = [fold("if", apply("==", keep, len(states)), keep, new) for new in outcomes]
    return Transition(states, tuple(outcomes), tuple(thresholds))


def select_first_match(clauses: Sequence[Clause], values: list[Expr], otherwise: Expr) -> Expr:
    """The value that goes with the first core clause whose guard holds."""
    for clause, value in zip(reversed(clauses), reversed(values), strict=True):
        otherwise = fold("if", clause.guard or TRUE, value, otherwise)
    return otherwise


def _lower_options(
    clauses: list[Clause], keep: Expr, rate: Expr | None
) -> tuple[list[Expr], list[Expr]]:
    """Outcomes and thresholds. Every clause is padded to the same number of options."""
    plain = [clause.outcome for clause in clauses if isinstance(clause.outcome, Expr)]
    if rate is None and len(plain) == len(clauses):
        return [select_first_match(clauses, plain, keep)], []
    options = [clause.options for clause in clauses]
    outcomes, thresholds = [], []
    sums: list[Expr] = [FALSE] * len(clauses)
    for i in range(max(map(len, options), default=0)):
        chosen = [listed[i] if i < len(listed) else (keep, FALSE) for listed in options]
        sums = [fold("+", p, before) for before, (_, p) in zip(sums, chosen, strict=True)]
        ends = [fold("threshold", fold("*", total, rate or TRUE)) for total in sums]
        outcomes.append(select_first_match(clauses, [new for new, _ in chosen], keep))
        thresholds.append(select_first_match(clauses, ends, FALSE))
    return [*outcomes, keep], thresholds


def _lower_block_outcome(clauses: list[Clause], states: States, dims: int) -> Expr:
    """Each cell follows the block rule as seen from its own place in the block."""
    phase = read_cell_index(CENTRE, 1 << dims, "phase")
    blocks = [clause.outcome for clause in clauses if isinstance(clause.outcome, Block)]
    outcome = None
    for i, place in reversed(list(enumerate(list_block_cells(dims)))):
        keep = read_cell_index(place, len(states.labels))
        new = _shift_to(
            select_first_match(clauses, [block.cells[i] for block in blocks], keep), place
        )
        outcome = new if outcome is None else fold("if", apply("==", phase, i), new, outcome)
    assert outcome is not None
    return outcome


def _shift_to(expr: Expr, place: Offset) -> Expr:
    back = negate_offset(place)

    def move(node: Expr) -> Expr:
        if isinstance(node, Total | Count):
            return replace(node, neighborhood=node.neighborhood.shift(back))
        return node

    return rewrite([expr], move)[0]
