"""From a layered automaton to the passes of its step, its start and its measures."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import pairwise

from cadsl.model import limits
from cadsl.model.automaton import ALLOCATED, SWEEPS, Automaton
from cadsl.model.core.evaluate import DRAWS, ROUNDINGS
from cadsl.model.core.reduction import find_index, fold, test_all, test_any
from cadsl.model.errors import blame
from cadsl.model.expr import AXES, FALSE, TIME, TRUE, Const, Draw, Expr, apply, chain, walk
from cadsl.model.grid import Grid
from cadsl.model.layer import Layer
from cadsl.model.layered.cases import Case, Changes, list_cases
from cadsl.model.layered.moves import resolve_moves
from cadsl.model.layered.passes import (
    ALLOCATION,
    CHANCE,
    PREVIOUS_STATE,
    STATE,
    Assign,
    Buffer,
    Procedure,
    Repeat,
    SweepPass,
    list_expressions,
)
from cadsl.model.layered.planes import Builder
from cadsl.model.layered.unfolding import check_unbound, draw_among, test_inside, unfold
from cadsl.model.neighborhood import CENTRE, Offset, negate_offset
from cadsl.model.rule import list_block_cells

_START_STREAMS, _MEASURE_STREAMS = -(1 << 20), -(2 << 20)
"""Far from the streams of a step, so that a start or a measure never shares its numbers."""
_ALL_DRAWS = Const(DRAWS)


def lower_step(automaton: Automaton) -> Procedure:
    """The passes of one step of a verified automaton whose `phases` are spelled out."""
    builder = Builder(automaton)
    for stage, phase in enumerate(automaton.phases):
        manner = automaton.manners[stage] if automaton.manners else "once"
        first = len(builder.passes)
        changed = _Phase(automaton, stage, builder, is_event=manner == "at random").lower()
        if manner == "until stable":
            name = "allocated" if phase == ALLOCATED else automaton.rules[phase].name
            builder.passes[first:] = [Repeat(tuple(builder.passes[first:]), changed, name)]
    return builder.finish()


def lower_chances(automaton: Automaton) -> Procedure:
    """Passes that change no cell, but leave each state index's chance in a real layer.

    The layers are named by `CHANCE`. The step must be one phase of rules for single cells.
    """
    builder = Builder(automaton)
    chances = _Phase(automaton, 0, builder, is_event=False).list_chances()
    values = {CHANCE.format(index): chance for index, chance in enumerate(chances)}
    builder.buffers |= {n: Buffer(n, None, (0,) * builder.dims, Layer(n)) for n in values}
    builder.commit(Assign(builder.prepare(values)))
    return builder.finish()


def lower_start(automaton: Automaton) -> Procedure:
    """The passes that give layers their `initial` values, in the order of their declaration."""
    builder = Builder(automaton, _START_STREAMS)
    for layer in automaton.layers:
        if layer.initial is not None:
            value = builder.to_core(check_unbound(unfold(layer.initial, builder)))
            builder.commit(Assign(builder.prepare({layer.name: value})))
    return builder.finish()


def lower_measures(automaton: Automaton, measures: Sequence[Expr]) -> tuple[Procedure, list[str]]:
    """The passes that compute some expressions, and the scratch planes that then hold them."""
    builder = Builder(automaton, _MEASURE_STREAMS)
    cores = [builder.to_core(check_unbound(unfold(measure, builder))) for measure in measures]
    planes = [read.plane for read in builder.store(*cores)]
    return builder.finish(), planes


class _Phase:
    """One rule of a step, or the allocated rules, as a list of cases of which the first decides."""

    def __init__(self, automaton: Automaton, stage: int, builder: Builder, is_event: bool) -> None:
        self.builder, self.stage, self.scheme = builder, stage, automaton.update.scheme
        self.rate = builder.to_core(automaton.update.rate or TRUE)
        builder.begin_rule(in_place=self.scheme in SWEEPS and not is_event)
        phase = automaton.phases[stage]
        numbers = range(len(automaton.rules)) if phase == ALLOCATED else [phase]
        self.is_block = any(automaton.rules[number].is_block for number in numbers)
        self.cases: list[Case] = []
        for number in numbers:
            is_chosen = apply("==", builder.read(ALLOCATION), number) if len(numbers) > 1 else TRUE
            for clause in automaton.rules[number].clauses:
                with blame(clause.location):  # A sweep spells out more than the verifier did.
                    cases = list_cases(clause, builder, self.is_block)
                self.cases += _restrict(self._draw(cases), is_chosen)
        self.cases = [
            replace(case, options=()) if _comes_home(case.place, automaton.grid) else case
            for case in self.cases
        ]
        if self.scheme == "checkerboard":
            parity = apply("%", chain("+", [*AXES[: builder.dims], TIME]), 2)
            self.cases = _restrict(self.cases, apply("==", parity, 0))
        if is_event:
            self.cases = _restrict(self.cases, self._pick_one_cell())
        self.lowered = [(c, builder.to_core(c.guard), self._list_thresholds(c)) for c in self.cases]

    def lower(self) -> tuple[str, ...]:
        """Add the passes, and name the planes that they may change."""
        builder = self.builder
        changes = [change for case in self.cases for _, change in case.options]
        planes = dict.fromkeys(
            name for change in changes for new in change.values() for name in new
        )
        if len(builder.states.labels) == 1:
            planes.pop(STATE, None)
        offsets = tuple(dict.fromkeys(case.place for case in self.cases if case.place != CENTRE))
        if self.is_block:
            own = {plane: self._update_block(plane) for plane in planes}
        else:
            own = {plane: self._select_value(plane, CENTRE) for plane in planes}
        if self.scheme == "second_order":
            own[STATE] = self._subtract_previous(own.get(STATE, builder.read(STATE)))
        direction = self._select(lambda case, _: Const((CENTRE, *offsets).index(case.place)), FALSE)
        sent = {
            plane: self._select(partial(self._get_sent, plane), builder.read(plane))
            for plane in own
            if offsets
        }
        if builder.in_place:
            (heading,) = builder.finalize([direction])
            writes, gifts = map(builder.add_scores, [builder.prepare(own), builder.prepare(sent)])
            sweep = SweepPass(self.stage, writes, heading, offsets, gifts)
            limits.TURN_TERMS.check(len(walk(list_expressions([sweep]))))
            builder.commit(sweep)
        else:
            new = resolve_moves(builder, offsets, direction, own, sent) if offsets else own
            builder.commit(Assign(builder.prepare(new)))
        return tuple(own)

    def list_chances(self) -> list[Expr]:
        """For each state index, the share of a cell's random numbers that lead to it."""
        keep = self.builder.read(STATE)
        draws = self._count_draws([keep], [])
        for case, guard, thresholds in reversed(self.lowered):
            outcomes = [self._get_value(STATE, CENTRE, changes) for _, changes in case.options]
            own = self._count_draws([*outcomes, keep], thresholds)
            draws = [fold("if", guard, *pair) for pair in zip(own, draws, strict=True)]
        return [fold("*", count, 1 / DRAWS) for count in draws]

    def _count_draws(self, outcomes: list[Expr], thresholds: list[Expr]) -> list[Expr]:
        """For each state index, how many random numbers lie in the spans of its outcomes."""
        if self.scheme == "second_order":
            outcomes = [self._subtract_previous(outcome) for outcome in outcomes]
        ends = pairwise([FALSE, *thresholds, _ALL_DRAWS])
        spans = [
            (new, fold("-", high, low)) for new, (low, high) in zip(outcomes, ends, strict=True)
        ]
        return [
            reduce(
                partial(fold, "+"), (fold("if", fold("==", new, index), n, 0) for new, n in spans)
            )
            for index in range(len(self.builder.states.labels))
        ]

    def _draw(self, cases: list[Case]) -> list[Case]:
        """A move's cases, guarded so that one of the neighbors that match is drawn."""
        if len(cases) < 2:
            return cases
        shares = [fold("*", case.guard, case.weight) for case in cases]
        tests = draw_among(shares, self.builder.draw("neighbor"))
        return [replace(case, guard=test) for case, test in zip(cases, tests, strict=True)]

    def _pick_one_cell(self) -> Expr:
        """A plane that marks one cell, drawn from those that some clause matches."""
        builder = self.builder
        matches = builder.to_core(test_any([case.guard for case in self.cases]))
        return builder.gather("argmax", builder.draw_priority("event", matches), (0, 1))

    def _list_thresholds(self, case: Case) -> list[Expr]:
        """For each option, how many random numbers fall to it or to an earlier one."""
        total: Expr = FALSE
        thresholds = []
        for chance, _ in case.options:
            total = fold("+", self.builder.to_core(chance), total)
            share = fold("*", total, self.rate)
            is_sure = isinstance(share, Const) and share.value >= 1
            thresholds.append(_ALL_DRAWS if is_sure else fold("threshold", share))
        return thresholds

    def _select(self, value: Callable[[Case, Changes], Expr], keep: Expr) -> Expr:
        """The value that goes with the option drawn for the first case that holds."""
        chosen = keep
        for case, guard, thresholds in reversed(self.lowered):
            drawn = keep
            for (_, changes), end in zip(case.options[::-1], thresholds[::-1], strict=True):
                test = TRUE if end is _ALL_DRAWS else fold("<", Draw(2 * self.stage), end)
                drawn = fold("if", test, value(case, changes), drawn)
            chosen = fold("if", guard, drawn, chosen)
        return chosen

    def _select_value(self, plane: str, place: Offset) -> Expr:
        keep = self.builder.read(plane, place)
        return self._select(lambda _, changes: self._get_value(plane, place, changes), keep)

    def _get_sent(self, plane: str, case: Case, changes: Changes) -> Expr:
        if case.place == CENTRE:
            return self.builder.read(plane)
        return self._get_value(plane, case.place, changes)

    def _get_value(self, plane: str, place: Offset, changes: Changes) -> Expr:
        builder = self.builder
        if plane not in changes[place]:
            return builder.read(plane, place)
        value = builder.to_core(changes[place][plane])
        labels, bounds = builder.states.labels, builder.buffers[plane].bounds
        if bounds and any(getattr(node, "op", None) in ROUNDINGS for node in walk([value])):
            # Rounding takes NaN to 0, which the proof of the range does not foresee.
            low, high = (min(labels), max(labels)) if plane == STATE else bounds
            value = fold("min", fold("max", value, low), high)
        return find_index(value, labels) if plane == STATE else value

    def _update_block(self, plane: str) -> Expr:
        """Each cell follows the rule, and the draw, of its block's first cell."""
        builder = self.builder
        odd = [apply("%", apply("+", axis, TIME), 2) for axis in AXES[: builder.dims]]
        new: Expr = builder.read(plane)
        for place in list_block_cells(builder.dims):
            is_here = test_all(
                [apply("==", is_odd, part) for is_odd, part in zip(odd, place, strict=False)]
            )
            back = negate_offset(place)
            new = fold("if", is_here, builder.shift(self._select_value(plane, place), back), new)
        return fold("if", builder.to_core(test_inside(builder)), new, builder.read(plane))

    def _subtract_previous(self, index: Expr) -> Expr:
        builder = self.builder
        new = fold("%", fold("-", index, builder.read(PREVIOUS_STATE)), len(builder.states))
        return fold("if", builder.to_core(test_inside(builder)), new, builder.read(STATE))


def _comes_home(place: Offset, grid: Grid) -> bool:
    """Whether an offset leads round a thin grid to the cell itself, which is no partner."""
    steps = zip(place, grid.size, strict=False)
    return place != CENTRE and all(not step or (side and not step % side) for step, side in steps)


def _restrict(cases: Sequence[Case], test: Expr) -> list[Case]:
    return [replace(case, guard=test_all([test, case.guard])) for case in cases]
