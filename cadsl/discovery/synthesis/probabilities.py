"""Outcomes by chance, fitted to counts: plain probabilities, or a curve over one count."""

from collections.abc import Callable, Iterator
from math import ceil, log, log10, sqrt
from typing import NamedTuple

import numpy as np

from cadsl.discovery.mdl import count_entropy_bits, count_row_entropy_bits
from cadsl.model.expr import Const, Expr, State, apply
from cadsl.model.rule import Chance

_Z = 1.96
"""The standard errors on each side of a 95% interval."""

_SCORING_STEPS = 30
"""Enough Fisher scoring for a curve of two numbers to converge from the raw shares."""


Interval = tuple[str | int, float, float, float]
"""The fields of an `Estimate` that follow its clause."""


class FittedOutcome(NamedTuple):
    """An outcome, the numbers fitted for it, and the bits of the counts under it."""

    outcome: Expr | Chance
    intervals: list[Interval]
    data_bits: float


def estimate_proportion(hits: float, cases: float, among: int = 1) -> tuple[float, float, float]:
    """A share, rounded so that even `among` such errors are slight, and Wilson's interval."""
    share, slack = hits / cases, _Z * _Z / cases
    middle = (share + slack / 2) / (1 + slack)
    half = sqrt(slack * share * (1 - share) + slack * slack / 4) / (1 + slack)
    return _round(share, half / among), max(0.0, middle - half), min(1.0, middle + half)


def _round(value: float, error: float) -> float:
    return round(float(value), min(9, max(2, ceil(1 - log10(error)))))


def fits_as_well(bits: float, counts: np.ndarray, numbers: int) -> bool:
    """Whether a model of so many numbers trails a free fit of each row by no more than luck.

    Twice the loss in nats is about chi-squared, and this allows 3.5 standard deviations.
    """
    freedom = max(int(np.count_nonzero(count_row_entropy_bits(counts) > 0)) - numbers, 1)
    return 2 * log(2) * (bits - count_entropy_bits(counts)) < freedom + 3.5 * sqrt(2 * freedom)


def fit_frequencies(counts: np.ndarray, kept: int | None) -> FittedOutcome:
    """Each outcome at its own frequency. The state that is `kept` goes without saying."""
    *rarer, commonest = (int(state) for state in np.argsort(counts) if counts[state])
    if not rarer:
        return FittedOutcome(State(commonest), [], 0.0)
    shares = {
        s: estimate_proportion(counts[s], counts.sum(), len(rarer)) for s in (*rarer, commonest)
    }
    rest = round(1 - sum(shares[state][0] for state in rarer), 9)
    shares[commonest] = (rest, *shares[commonest][1:])
    stated = sorted(state for state in shares if state != kept)
    chance = Chance(tuple((State(state), Const(shares[state][0])) for state in stated))
    return FittedOutcome(chance, [(s, *shares[s]) for s in stated], count_entropy_bits(counts))


class _Curve(NamedTuple):
    """A chance that is `inverse(a + b * n)`, where a is 0 unless `has_base`."""

    link: Callable[[np.ndarray], np.ndarray]
    inverse: Callable[[np.ndarray], np.ndarray]
    has_base: bool
    write: Callable[[list[float], list[float], Expr], tuple[Expr, list[Interval]]]


def make_interval(name: str, value: float, error: float, scale: Callable = float) -> Interval:
    low, high = sorted(float(scale(value + side * _Z * error)) for side in (-1, 1))
    return name, _round(scale(value), max((high - low) / 2, 1e-9)), low, high


def _write_contagion(
    numbers: list[float], errors: list[float], n: Expr
) -> tuple[Expr, list[Interval]]:
    names = ("escape from each neighbor", "escape with no neighbor")
    found = [make_interval(*args, np.exp) for args in zip(names, numbers, errors, strict=False)]
    escape = apply("^", found[0][1], n)
    return apply("-", 1, apply("*", found[1][1], escape) if found[1:] else escape), found


def _write_linear(
    numbers: list[float], errors: list[float], n: Expr
) -> tuple[Expr, list[Interval]]:
    found = [make_interval(*args) for args in zip(("slope", "base"), numbers, errors, strict=False)]
    term = apply("*", found[0][1], n)
    return apply("+", found[1][1], term) if found[1:] else term, found


def _write_logistic(
    numbers: list[float], errors: list[float], n: Expr
) -> tuple[Expr, list[Interval]]:
    exponent, found = _write_linear([-number for number in numbers], errors, n)
    return apply("/", 1, apply("+", 1, apply("exp", exponent))), found


_CURVES = [
    *(
        _Curve(lambda p: np.log1p(-p), lambda x: -np.expm1(x), has_base, _write_contagion)
        for has_base in (False, True)
    ),
    *(_Curve(lambda p: p, lambda x: x, has_base, _write_linear) for has_base in (False, True)),
    _Curve(lambda p: np.log(p / (1 - p)), lambda x: 1 / (1 + np.exp(-x)), True, _write_logistic),
]


def fit_curves(
    count: Expr, levels: np.ndarray, hits: np.ndarray, cases: np.ndarray
) -> Iterator[tuple[Expr, list[Interval]]]:
    """Formulas in a count for the share of `cases` that are `hits` at each of its `levels`.

    They are those of independent contagion, of copying a random neighbor, and of a heat bath.
    """
    for curve in _CURVES:
        design = np.column_stack([levels, np.ones(len(levels))][: 1 + curve.has_base])
        with np.errstate(all="ignore"):
            fitted = _fit_curve(curve, design, hits, cases)
        if fitted is not None:
            yield curve.write(fitted[0].tolist(), fitted[1].tolist(), count)


def _fit_curve(
    curve: _Curve, design: np.ndarray, hits: np.ndarray, cases: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """Maximum likelihood by Fisher scoring: the numbers and their standard errors."""
    chances = (hits + 0.5) / (cases + 1)
    for _ in range(_SCORING_STEPS):
        chances = np.clip(chances, 0.05 / cases.sum(), 1 - 0.05 / cases.sum())
        score = curve.link(chances)
        slope = (curve.inverse(score + 1e-6) - curve.inverse(score - 1e-6)) / 2e-6
        weights = cases * slope**2 / (chances * (1 - chances))
        information = (design.T * weights) @ design
        if not np.isfinite(information).all() or np.linalg.cond(information) > 1e12:
            return None
        aim = score + (hits / cases - chances) / slope
        numbers = np.linalg.solve(information, (design.T * weights) @ aim)
        chances = curve.inverse(design @ numbers)
    return numbers, np.sqrt(np.diag(np.linalg.inv(information)))
