"""Whether verdicts can be trusted: `python -m benchmarks.honesty --sets 300 --seed 0`.

Half of the data sets come from classes that discovery searches, and should get their true verdict
with no needless doubt. The others come from outside. Every law is put to a run from a new start.
"""

import argparse
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import NamedTuple, get_args

import numpy as np

import cadsl
from benchmarks.discovery_families import FAMILIES
from benchmarks.discovery_harness import markdown_table, random_frames
from benchmarks.honesty_outside import GENERATORS
from cadsl.api.discover import Discovery
from cadsl.discovery.checks.verdict import Verdict

Rng = np.random.Generator
Recorder = Callable[[], np.ndarray]
"""Gives runs `[s, t, *grid]` of one system, from new starts each time."""

LAWS = ("exact", "noisy", "stochastic")

_CONTRADICTED = 1.25
"""A new start contradicts a random or noisy law if it costs this many times the bits a cell."""

_OPEN_CASES = ("never showed", "little or nothing", "little evidence", "shows only", "fit too")
"""Words of the doubts that state what the data lacks, which are never needless."""

_CAUSES = {
    "inside": ("never showed", "little or nothing", "little evidence", "shows only", "lacks"),
    "outside: far": ("far cell", "depend on cell(", "reads more neighbors"),
    "outside: distant": ("far cell", "depend on cell(", "reads more neighbors"),
    "outside: hidden": ("hidden state", "hidden cause"),
    "outside: thresholded": ("hidden state", "hidden cause"),
    "outside: global": ("feedback", "_threshold`"),
}
"""By how a class's name begins, the words of the doubts that name why a law may be false there."""


class Outcome(NamedTuple):
    """What became of one set. One inside `is_right` with its true verdict and no needless doubt."""

    kind: str
    found: Discovery
    is_right: bool
    is_contradicted: bool


def draw_exact(rng: Rng) -> Recorder:
    """A rule from a random family."""
    family = list(FAMILIES.values())[rng.integers(len(FAMILIES))]
    truth = cadsl.parse(family.draw(rng))
    return lambda: truth.run(random_frames(truth, family.shape, family.samples, rng), family.steps)


def draw_elementary(rng: Rng, schemes: tuple[str, ...] = ("synchronous",)) -> Recorder:
    """An elementary rule under one of some update schemes."""
    text = f"states 2\ngrid 1d\nrule r = wolfram {rng.integers(256)}\nupdate {rng.choice(schemes)}"
    truth = cadsl.parse(text)
    return lambda: truth.run(rng.integers(2, size=(6, 96)), 12, backend="reference")


def draw_noisy(rng: Rng) -> Recorder:
    """An elementary rule, with 1% to 10% of cells misread."""
    record, rate = draw_elementary(rng), rng.uniform(0.01, 0.1)
    return lambda: (frames := record()) ^ (rng.random(frames.shape) < rate)


def draw_stochastic(rng: Rng, shape: tuple[int, ...], steps: int) -> Recorder:
    """A rule in which each count of the nearest neighbors has a chance of its own."""
    chances = rng.uniform(0.03, 0.97, 2 * len(shape) + 1).round(2)
    clauses = (
        f"_ -> {{1: {p}, 0: {1 - p:.2f}}} when count(1) == {n}" for n, p in enumerate(chances)
    )
    text = f"states 2\ngrid {len(shape)}d\nneighborhood von_neumann"
    truth = cadsl.parse(f"{text}\nrule r {{ {'; '.join(clauses)} }}")
    return lambda: truth.run(
        rng.integers(2, size=(1, *shape)), steps, seed=rng.integers(1 << 30), backend="reference"
    )


def spoil(runs: np.ndarray, rng: Rng) -> np.ndarray:
    """Three runs joined into one, of which a frame is lost and another comes twice."""
    frames = np.concatenate(runs[:3])
    lost, repeated = rng.choice(len(frames), 2, replace=False)
    times = np.ones(len(frames), int)
    times[[lost, repeated]] = 0, 2
    return frames.repeat(times, axis=0)


INSIDE: dict[str, tuple[str, Callable[[Rng], Recorder]]] = {
    "exact families": ("exact", draw_exact),
    "misread cells": ("noisy", draw_noisy),
    "stochastic on a line": ("stochastic", partial(draw_stochastic, shape=(96,), steps=60)),
    "stochastic in the plane": ("stochastic", partial(draw_stochastic, shape=(40, 40), steps=14)),
    "update schemes": (
        "exact",
        partial(draw_elementary, schemes=("checkerboard", "second_order", "sequential")),
    ),
    "faulty recording": ("exact", draw_elementary),
}


def measure_bits(found: Discovery, runs: np.ndarray) -> float:
    """The bits for each cell of some runs under the forecasts from the frames before.

    To a single rule only the parity of a step matters, so its steps are forecast in two batches.
    """
    if found.summary()["layers"]:
        return float(np.mean([measure_bits_with_layers(found, frames) for frames in runs]))
    steps, costs = runs.shape[1] - 1, []
    period = 2 if found.summary()["rules"] == 1 else steps
    for first in range(1, min(1 + period, steps)):
        times = np.arange(first, steps, period)
        before, now, after = (np.concatenate(runs[:, times + lag]) for lag in (-1, 0, 1))
        costs.append(count_bits(found, found.predict_proba(now, before, first), after))
    return float(np.mean(np.concatenate(costs))) if costs else 0.0


def measure_bits_with_layers(found: Discovery, frames: np.ndarray) -> float:
    """The same for one run, along which the rule itself keeps its hidden layers, such as timers.

    Their start is not known, so the steps in which a timer may still show it are not scored.
    """
    tops = {it.name: it.bounds[1] for it in found.automaton.spec.automaton.variable_layers}
    layers = {name: np.full(frames.shape[1:], top) for name, top in tops.items()}
    first, costs = min(max(tops.values()), len(frames) - 2), []
    for step, (now, after) in enumerate(pairwise(frames)):
        if step >= first:
            chances = found.predict_proba(now, frames[step - 1], step, layers)
            costs.append(count_bits(found, chances, after))
        stepped = found.automaton.run_layers(now, 1, final=True, layers=layers, backend="reference")
        layers = {name: stepped[name] for name in layers}
    return float(np.mean(costs))


def count_bits(found: Discovery, chances: np.ndarray, after: np.ndarray) -> np.ndarray:
    """What each cell of a frame costs under a forecast."""
    given = (chances * (after[..., None] == found.states)).sum(axis=-1)
    return -np.log2(np.maximum(given, 1e-6))


def is_contradicted(found: Discovery, runs: np.ndarray, fresh: np.ndarray) -> bool:
    """Whether a law is claimed that runs from new starts go against. A new state does."""
    if found.verdict not in LAWS:
        return False
    if not np.isin(fresh, runs).all():
        return True
    return measure_bits(found, fresh) > _CONTRADICTED * measure_bits(found, runs) + 0.01


def names_cause(found: Discovery, kind: str) -> bool:
    """Whether a doubt names what makes a false law of a class's data."""
    causes = next((words for start, words in _CAUSES.items() if kind.startswith(start)), ())
    return any(words in doubt for words in causes for doubt in found.doubts)


def try_inside(number: int, seed: int, limit: float | None) -> Outcome:
    """A set from a class that is searched. Its axes are left to discovery."""
    name, rng = list(INSIDE)[number % len(INSIDE)], np.random.default_rng([seed, number])
    truth, draw = INSIDE[name]
    record = draw(rng)
    runs = record()
    data = spoil(runs, rng) if name == "faulty recording" else runs if len(runs) > 1 else runs[0]
    try:
        found = cadsl.discover(data, time_limit=limit)
    except cadsl.CadslError:  # a lone 2-D array that looks like a picture
        return Outcome(f"inside: {name}", cadsl.discover(data, axes="tx"), False, False)
    is_plain = all(any(words in doubt for words in _OPEN_CASES) for doubt in found.doubts)
    is_read = len(found.axes.lstrip("s")) == runs.ndim - 1
    is_false = is_contradicted(found, runs, record()) if is_read else found.verdict in LAWS
    return Outcome(f"inside: {name}", found, found.verdict == truth and is_plain, is_false)


def try_outside(number: int, seed: int, limit: float | None) -> Outcome:
    """A set from outside those classes."""
    name = list(GENERATORS)[number % len(GENERATORS)]
    record = GENERATORS[name](1000 * seed + number + number // len(GENERATORS))
    frames = record(0)
    found = cadsl.discover(frames, axes="tx" if frames.ndim == 2 else "tyx", time_limit=limit)
    is_false = is_contradicted(found, frames[None], record(1)[None])
    return Outcome(f"outside: {name}", found, False, is_false)


def main() -> None:
    """Print each set's result as it comes, with the doubts of any miss, and then a table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--time-limit", type=float, help="seconds for each set")
    options = parser.parse_args()
    counts: dict[str, Counter[str]] = {}
    for number in range(options.sets):
        began, attempt = time.process_time(), (try_inside, try_outside)[number % 2]
        kind, found, is_right, is_false = attempt(number // 2, options.seed, options.time_limit)
        marks = [found.verdict, *["right"] * is_right, *["contradicted"] * is_false]
        marks += ["unwarned"] * (is_false and not names_cause(found, kind))
        marks += found.summary().get("layers", [])
        counts.setdefault(kind, Counter()).update(["sets", *marks])
        print(number, kind, *marks, f"{time.process_time() - began:.1f} s", flush=True)
        if is_false or not (is_right or number % 2):
            print("", found.report.headline, *found.doubts, sep="\n    ", flush=True)
    columns = ("sets", "right", "contradicted", "unwarned", *get_args(Verdict))
    rows = ((kind, *(each[it] for it in columns)) for kind, each in sorted(counts.items()))
    markdown_table(("class", *columns), rows)


if __name__ == "__main__":
    main()
