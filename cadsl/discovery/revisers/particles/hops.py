"""The rule for tracked particles: how far each could hop, and a tree for how far it falls short.

The form is that of Nagel and Schreckenberg's traffic, of which an exclusion process is the least.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cadsl.discovery.checks.surprise import DAMNING, Tally
from cadsl.discovery.data.observations import Observations
from cadsl.discovery.data.params import ParamTable
from cadsl.discovery.data.planes import make_automaton
from cadsl.discovery.layered_explanation import LayeredExplanation
from cadsl.discovery.mdl import TOKEN_BITS, count_entropy_bits, count_probability_bits
from cadsl.discovery.remarks import Check, remark
from cadsl.discovery.revisers.particles.families import DRAW, SWAP
from cadsl.discovery.revisers.particles.tracking import UNUSED, Tracks, list_tracks
from cadsl.discovery.synthesis.probabilities import estimate_proportion
from cadsl.discovery.synthesis.recursive_partitioning import Leaf, Step, TreeGrower
from cadsl.discovery.synthesis.stochastic import merge_pools
from cadsl.discovery.tables.cases import Cases
from cadsl.discovery.tables.contingency import find_rows, tabulate_cases
from cadsl.model.expr import (
    OTHER,
    SELF,
    Cell,
    Const,
    Expr,
    Joint,
    Let,
    Read,
    Reduce,
    State,
    Toward,
    apply,
    chain,
    walk,
)
from cadsl.model.grid import Edge
from cadsl.model.layer import Layer
from cadsl.model.neighborhood import Neighborhood, make_offset
from cadsl.model.rule import Assignment, Chance, Clause, Partner, Rule

_SIGHT = 4
"""How many cells past its longest hop a particle may heed."""

_BRANCH_TOKENS = 4
"""What it takes to write one more branch of a chance, which that branch has to save."""

_MEASURES = ("speed", "gap", "behind", "reach")
"""What the tree may ask of a particle."""


def explain_hops(observations: Observations) -> LayeredExplanation | None:
    """The shortest rule for any reading of the frames as hops, with or without a memory."""
    observations = observations.with_edges([Edge()])
    found = [
        _HopRule(observations, tracks, label, has_speed).explain()
        for tracks in list_tracks(observations)
        for label in _find_label(tracks, observations)
        for has_speed in (False, True)
        if not has_speed or (tracks.values["speed"] > 0).any()
    ]
    # Holes that hop one way are particles that hop the other; the first reading wins that tie.
    return min(found, key=lambda it: it.bits + found.index(it), default=None)


@dataclass(frozen=True)
class _SpeedLabel:
    """A state is `zero` plus a hop: the one just made or, if `is_planned`, the next."""

    zero: int
    is_planned: bool


def _find_label(tracks: Tracks, observations: Observations) -> Iterator[_SpeedLabel | None]:
    """What a state says of a particle's speed; None if it keeps its state. It may be neither."""
    hops, before, after = (tracks.values[name] for name in ("hop", "before", "after"))
    others = sorted(set(observations.states.values) - {tracks.empty})
    if np.array_equal(before, after):
        yield None
    elif others == list(range(others[0], others[-1] + 1)):
        for is_planned, labels in ((False, after), (True, before)):
            if (labels - hops == others[0]).all():
                yield _SpeedLabel(others[0], is_planned)


class _HopRule:
    """A particle's `reach` is bounded by its gap, a top speed and perhaps its last speed."""

    def __init__(
        self, observations: Observations, tracks: Tracks, label: _SpeedLabel | None, has_speed: bool
    ) -> None:
        self.observations, self.tracks, self.label = observations, tracks, label
        self.has_speed, self.top = has_speed, int(tracks.values["hop"].max())
        self.cars = tuple(it for it in observations.states.values if it != tracks.empty)
        self.params = ParamTable(observations)
        self.speed = Layer(self.params.take_name("speed"), (0, self.top))
        self.layer = self.speed if has_speed and not label else None
        known = tracks.values["speed"] >= (0 if has_speed else -1)
        values = {name: column[known] for name, column in tracks.values.items()}
        self.scale, self.boost = len(known) / known.sum(), 0
        values["reach"] = np.minimum(values["gap"], self.top)
        if has_speed:
            self.boost = int((values["hop"] - values["speed"]).max())
            values["reach"] = np.minimum(values["reach"], values["speed"] + self.boost)
        self.values = {name: column[values["reach"] > 0] for name, column in values.items()}
        self.cases, conditions = self._list_cases(self.values)
        self.table = tabulate_cases(self.cases, conditions)
        grower = TreeGrower(self.table)
        grower.split_bits += _BRANCH_TOKENS * TOKEN_BITS
        self.leaves = grower.list_leaves()
        self.pools = merge_pools(self.table, [leaf.rows for leaf in self.leaves])

    def _list_cases(self, values: dict[str, np.ndarray]) -> tuple[Cases, list[Expr]]:
        """The shortfalls of the particles that could move, and the conditions for their tree."""
        most, shortfalls = self.top + _SIGHT, values["reach"] - values["hop"]
        names = _MEASURES if self.has_speed else _MEASURES[1:]
        planes = {Read(name, (0, most)): values[name].clip(0, most) for name in names}
        has_kinds = self.cars[1:] and not self.label
        kinds = {SELF: np.searchsorted(np.sort(self.cars), values["before"])} if has_kinds else {}
        cases = Cases(kinds, shortfalls, max(self.top + 1, len(self.cars)), 1, planes=planes)
        return cases, [*planes, *kinds]

    def _check_particles(self, counts: np.ndarray) -> Check:
        """Whether a particle falls short as its pool's counts say, whatever else is known of it."""
        pools = np.zeros(len(self.table), int)
        for number, rows in enumerate(self.pools):
            pools[rows] = number
        pools = pools[find_rows(self.table, self.cases)]
        chances = 1 - (counts[:, 0] / counts.sum(axis=1))[pools]
        terms = np.array([[self.cases.outcomes > 0], [chances], [chances * (1 - chances)]])
        for name in UNUSED:
            tally = Tally()
            tally.add((self.values[name].clip(max=self.top) + 1) * len(counts) + pools, terms)
            surprise, _, group = tally.find_worst()
            if surprise > DAMNING:
                seen, expected, _ = tally.sums[:, 0, group]
                return Check("hops", remark("telling-hop", what=name, seen=seen, expected=expected))
        return Check("hops")

    def explain(self) -> LayeredExplanation:
        """The explanation. A hidden speed starts as the least that allows the first hop."""
        observations, rules, hidden = self.observations, self._write_rules(), []
        for speeds in map(np.copy, self.tracks.speeds if self.layer else ()):
            speeds[:, 0] -= speeds[:, 0].clip(0, max(self.boost, 0))
            hidden.append({self.speed.name: speeds})
        nodes = walk(expr for rule in rules for expr in rule.expressions())
        named = {node for node in nodes if isinstance(node, Let)}
        counts = np.array([self.table.counts[rows].sum(axis=0) for rows in self.pools])
        stated = make_automaton(observations, rules, [self.layer] if self.layer else [])
        intervals = self.params.intervals
        numbers = len(intervals) * count_probability_bits(self.table.cases)
        return LayeredExplanation(
            observations=observations,
            model_bits=TOKEN_BITS * len(nodes) + numbers,
            data_bits=count_entropy_bits(counts) * self.scale,
            fits=not intervals,
            stated=replace(stated, phases=(0, 1)) if rules[1:] else stated,
            checks=(self._check_particles(counts),) if intervals else (),
            hidden=tuple(hidden),
            intervals=intervals,
            proposers={it: "tracking" for it in self.measures.values() if it in named},
        )

    @cached_property
    def measures(self) -> dict[str, Expr]:
        """The expression for each column of the table."""
        sight = dict.fromkeys(_MEASURES, 1)
        for step in (step for leaf in self.leaves for step in leaf.steps):
            if isinstance(read := step.condition, Read):
                sight[read.plane] = max(sight[read.plane], step.value)
        speed: Expr = self.layer.read if self.layer else SELF
        if self.label and self.label.zero:
            speed = Let("speed", apply("-", SELF, self.label.zero))
        gap = Let("gap", self._write_gap(self.tracks.way, max(self.top, sight["gap"])))
        bounds = [apply("+", speed, self.boost)] * self.has_speed + [gap]
        bounds += [Const(self.top)] * (sight["gap"] > self.top)
        return {
            "speed": speed,
            "gap": gap,
            "behind": Let("behind", self._write_gap(-self.tracks.way, sight["behind"])),
            "reach": Let("reach", chain("min", bounds)) if bounds[1:] else gap,
        }

    def _write_gap(self, way: int, most: int) -> Expr:
        """The empty cells on one side, up to so many."""
        if most == 1:
            return apply("==", Cell(make_offset(way)), State(self.tracks.empty))
        is_taken = apply("!=", OTHER, State(self.tracks.empty))
        free = apply("if", is_taken, apply("-", _write_distance(way), 1), most)
        return Reduce("min", (free,), _list_cells_along(way, most))

    def _write_rules(self) -> tuple[Rule, ...]:
        way, label, reach = self.tracks.way, self.label, self.measures["reach"]
        ahead = Partner((self.tracks.empty,), _list_cells_along(way, self.top))
        if self.top == 1 and not (label or self.layer):
            chance = Chance(((SWAP, self._write_chance("hop", lambda short: short == 0)),))
            return (Rule("found", (Clause(self.cars, chance, partner=ahead),)),)
        slips = [
            apply("<", DRAW, self._write_chance("slow" + f"_by_{n}" * (n > 1), n.__le__))
            for n in range(1, np.flatnonzero(self.table.counts.any(axis=0))[-1] + 1)
        ]
        hop = Let("hop", apply("max", chain("-", [reach, *slips]), 0)) if slips else reach
        move = Clause(self.cars, SWAP, apply("==", _write_distance(way), hop), partner=ahead)
        clauses = [move]
        if self.layer:
            clauses = [
                replace(it, assignments=(Assignment(self.layer.name, hop),))
                for it in (move, Clause(self.cars, SELF))
            ]
        elif label:
            state = apply("+", hop, label.zero) if label.zero else hop
            if label.is_planned:
                guard = apply("==", _write_distance(way), self.measures["speed"])
                move = replace(move, guard=guard)
                return Rule("move", (move,)), Rule("plan", (Clause(self.cars, state),))
            clauses = [replace(move, outcome=Joint((OTHER, state))), Clause(self.cars, state)]
        return (Rule("found", tuple(clauses)),)

    def _write_chance(self, name: str, holds: Callable[[int], bool]) -> Expr:
        """The chance of the shortfalls for which a test holds, as the tree gives it."""
        wanted = [holds(short) for short in range(self.table.counts.shape[1])]
        chances: dict[int, Expr] = {}
        for number, rows in enumerate(self.pools, 1):
            counts = self.table.counts[rows].sum(axis=0)
            hits, cases = counts[wanted].sum(), counts.sum()
            chance: Expr = Const(int(hits > 0))
            if 0 < hits < cases:
                stem = f"p_{name}" + f"_{number}" * (len(self.pools) > 1)
                chance = self.params.add(stem, *estimate_proportion(hits, cases))
            chances |= dict.fromkeys(rows.tolist(), chance)
        *exceptions, default = self.leaves
        written = chances[default.rows[0]]
        for leaf in reversed(exceptions):
            if (chance := chances[leaf.rows[0]]) is not written:
                written = apply("if", self._write_guard(leaf), chance, written)
        return Let(f"{name}_chance", written) if written.children else written

    def _write_guard(self, leaf: Leaf) -> Expr:
        tightest = {step.condition: step for step in leaf.steps}
        return chain("and", map(self._write_test, tightest.values()))

    def _write_test(self, step: Step) -> Expr:
        if isinstance(step.condition, Read):
            return apply(step.op, self.measures[step.condition.plane], step.value)
        return apply("==", SELF, State(sorted(self.cars)[step.value]))


def _write_distance(way: int) -> Expr:
    return Toward("dx") if way > 0 else apply("neg", Toward("dx"))


def _list_cells_along(way: int, count: int) -> Neighborhood:
    return Neighborhood.of([make_offset(way * n) for n in range(1, count + 1)])
