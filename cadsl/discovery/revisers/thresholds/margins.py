"""What the cases that a threshold decides say of it: where it lies, and whether it is a cause."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil, comb, floor, inf, log2, log10

import numpy as np

from cadsl.discovery.data.observations import Observations
from cadsl.discovery.revisers.thresholds.planes import Plane
from cadsl.discovery.revisers.thresholds.reading import read_all_cases
from cadsl.discovery.synthesis.features import negate
from cadsl.discovery.synthesis.fitted_rule import FittedRule
from cadsl.discovery.synthesis.tree import build_tree
from cadsl.model.expr import Expr, apply

_LEAD_BITS = 4.0
"""A threshold must sort the frames this much more cheaply than a schedule would: 16 to 1."""

_PERIODS = range(1, 9)
"""The periods of the schedules that it is weighed against."""

_FEW_PLACES = 2
"""Any real map has thresholds that set so few cells apart, such as one that is stuck."""


@dataclass(frozen=True)
class Margin:
    """The greatest value that must fail a threshold, and the least that must pass it.

    If it sorts whole `frames`, it `is_clock` where time alone gives their order about as briefly.
    """

    low: float
    high: float
    frames: int = 0
    is_clock: bool = False

    def choose_round_number(self, kind: np.dtype) -> tuple[str, float]:
        """The roundest number that a value of this type must reach (`>=`), or exceed (`>`)."""
        low, high, middle = self.low, self.high, (self.low + self.high) / 2
        power = ceil(log10(max(abs(low), abs(high)))) + 1
        while True:
            for step in (10.0**power, 10.0**power / 2):
                nearest = (floor(middle / step), ceil(middle / step))
                for multiple in sorted(nearest, key=lambda it: (abs(it * step - middle), -it)):
                    number = round(multiple * step, 1 - power)
                    stored = float(np.float32(number)) if kind == np.float32 else number
                    if low <= stored <= high:
                        op = ">" if stored == low else ">="
                        return op, number if kind.kind == "f" else round(number)
            power -= 1


def measure_margin(
    observations: Observations, fitted: FittedRule, planes: Sequence[Plane], cut: Expr
) -> Margin | None:
    """The margin of one threshold of an exact rule, unless the data supports no such threshold."""
    subject, _ = cut.children
    always, never = (_move_cut(fitted, cut, bound) for bound in (-inf, inf))
    low, high, is_uniform = -inf, inf, True
    turns: dict[object, list[bool]] = defaultdict(list)
    places = np.zeros((2, *observations.runs[0].cells.shape[2:]), bool)
    layer = next((it.read for it in planes if it.is_given and it.read is subject), None)
    is_map = layer is not None and layer.bounds is None
    for span, cases, complete in read_all_cases(observations, fitted.conditions, planes):
        decided = complete & (always.predict(cases) != never.predict(cases))
        values, passes = cases.evaluate(subject), cases.evaluate(cut) != 0
        sides = decided & ~passes, decided & passes
        if len(failing := values[sides[0]]):
            low = max(low, failing.max())
        if len(passing := values[sides[1]]):
            high = min(high, passing.min())
        has_failing, has_passing = np.any(sides, axis=(3, 4, 5))
        is_uniform = is_uniform and not (has_failing & has_passing).any()
        for s, t in np.argwhere(has_failing | has_passing).tolist():
            turns[span.run, span.samples.start + s].append(has_passing[s, t])
        if is_map:
            places |= np.any(sides, axis=(1, 2))
    if not -inf < low < high < inf or (is_map and places.sum(axis=(1, 2, 3)).min() <= _FEW_PLACES):
        return None
    runs = {tuple(it) for it in turns.values()}
    frames = np.concatenate(list(runs))
    order_bits = log2(comb(len(frames), int(frames.sum())))
    if layer is None:  # a given layer may well follow the seasons
        order_bits = min(sum(_count_schedule_bits(run, lag) for run in runs) for lag in _PERIODS)
    is_clock = is_uniform and order_bits < log2(len(frames)) + _LEAD_BITS
    return Margin(float(low), float(high), len(frames) * is_uniform, is_clock)


def _count_schedule_bits(turns: tuple[bool, ...], period: int) -> float:
    """One period of a run's turns, and the places at which they fail to repeat.

    A cycle that never breaks is the plainest of clocks, and is not charged for its period.
    """
    breaks = [a != b for a, b in zip(turns, turns[period:], strict=False)]
    naming = log2(len(_PERIODS)) * (period > 1 and any(breaks))
    return naming + len(turns[:period]) + log2(comb(len(breaks), int(sum(breaks))))


def _move_cut(fitted: FittedRule, cut: Expr, bound: float) -> FittedRule:
    moved = apply(">=", cut.children[0], bound)
    rule = fitted.rule.substitute({cut: moved, negate(cut): negate(moved)})
    return replace(fitted, tree=build_tree(rule.clauses))
