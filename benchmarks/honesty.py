"""Whether verdicts can be trusted: `python -m benchmarks.honesty --sets 300 --seed 0`.

Half of the data sets come from classes that discovery searches, and should get their true verdict
with no needless doubt. The others come from outside, and should not be called laws.
"""

import argparse
import time
from collections import Counter
from collections.abc import Callable
from functools import partial

import numpy as np

import cadsl
from benchmarks.discovery_families import FAMILIES
from benchmarks.discovery_harness import markdown_table, random_frames
from benchmarks.honesty_outside import GENERATORS
from cadsl.api.discover import Discovery

Rng = np.random.Generator
LAWS = ("exact", "noisy", "stochastic")

_CONTRADICTED = 1.25
"""A new start contradicts a random or noisy law if it costs this many times the bits a cell."""

_OPEN_CASES = ("never showed", "little or nothing", "little evidence", "shows only", "fit too")
"""Words of the doubts that state what the data lacks, which are never needless."""


def draw_exact(rng: Rng) -> np.ndarray:
    """Runs of a rule from a random family."""
    family = list(FAMILIES.values())[rng.integers(len(FAMILIES))]
    truth = cadsl.parse(family.draw(rng))
    return truth.run(random_frames(truth, family.shape, family.samples, rng), family.steps)


def draw_noisy(rng: Rng) -> np.ndarray:
    """Runs of an elementary rule, with 1% to 10% of cells misread."""
    frames = cadsl.rule(f"wolfram {rng.integers(256)}").run(rng.integers(2, size=(6, 96)), 12)
    return frames ^ (rng.random(frames.shape) < rng.uniform(0.01, 0.1))


def draw_stochastic(rng: Rng, shape: tuple[int, ...], steps: int) -> np.ndarray:
    """A run in which each count of the nearest neighbors has a chance of its own."""
    chances = rng.uniform(0.03, 0.97, 2 * len(shape) + 1).round(2)
    clauses = (
        f"_ -> {{1: {p}, 0: {1 - p:.2f}}} when count(1) == {n}" for n, p in enumerate(chances)
    )
    text = f"states 2\ngrid {len(shape)}d\nneighborhood von_neumann\nseed {rng.integers(1 << 30)}"
    truth = cadsl.parse(f"{text}\nrule r {{ {'; '.join(clauses)} }}")
    return truth.run(rng.integers(2, size=shape), steps)


INSIDE: list[tuple[str, Callable[[Rng], np.ndarray]]] = [
    ("exact", draw_exact),
    ("noisy", draw_noisy),
    ("stochastic", partial(draw_stochastic, shape=(96,), steps=60)),
    ("stochastic", partial(draw_stochastic, shape=(40, 40), steps=14)),
]


def measure_bits(found: Discovery, frames: np.ndarray) -> float:
    """The bits for each cell of a run under the forecasts from the frames before."""
    values, costs = np.array(found.summary()["states"]), []
    for step in range(1, len(frames) - 1):
        chances = found.predict_proba(frames[step], frames[step - 1], step)
        given = (chances * (frames[step + 1][..., None] == values)).sum(axis=-1)
        costs.append(np.nanmean(-np.log2(np.maximum(given, 1e-6))))
    return float(np.mean(costs))


def is_contradicted(found: Discovery, frames: np.ndarray, fresh: np.ndarray) -> bool:
    """Whether a run from a new start goes against a law. A new state does."""
    if not np.isin(fresh, frames).all():
        return True
    return measure_bits(found, fresh) > _CONTRADICTED * measure_bits(found, frames) + 0.01


def try_inside(number: int, seed: int, limit: float | None) -> tuple[str, str, bool]:
    """A set's class, its verdict, and whether that is true and has no needless doubt."""
    truth, draw = INSIDE[number % len(INSIDE)]
    found = cadsl.discover(draw(np.random.default_rng([seed, number])), time_limit=limit)
    is_plain = all(any(words in doubt for words in _OPEN_CASES) for doubt in found.doubts)
    return f"inside: {truth}", found.verdict, found.verdict == truth and is_plain


def try_outside(number: int, seed: int, limit: float | None) -> tuple[str, str, bool]:
    """A set's class, its verdict, and whether a new start leaves any claim standing."""
    name = list(GENERATORS)[number % len(GENERATORS)]
    record = GENERATORS[name](1000 * seed + number + number // len(GENERATORS))
    frames = record(0)
    found = cadsl.discover(frames, axes="tx" if frames.ndim == 2 else "tyx", time_limit=limit)
    is_false = found.verdict in LAWS and is_contradicted(found, frames, record(1))
    return f"outside: {name}", found.verdict, not is_false


def main() -> None:
    """Print each set's result as it comes, and then a table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--time-limit", type=float, help="seconds for each set")
    options = parser.parse_args()
    results: dict[str, list[tuple[str, bool]]] = {}
    for number in range(options.sets):
        began, attempt = time.process_time(), (try_inside, try_outside)[number % 2]
        kind, verdict, is_right = attempt(number // 2, options.seed, options.time_limit)
        results.setdefault(kind, []).append((verdict, is_right))
        seconds = time.process_time() - began
        print(number, kind, verdict, "ok" if is_right else "WRONG", f"{seconds:.1f} s", flush=True)
    rows = (
        (kind, len(each), sum(ok for _, ok in each), dict(Counter(verdict for verdict, _ in each)))
        for kind, each in sorted(results.items())
    )
    markdown_table(("class", "sets", "right", "verdicts"), rows)


if __name__ == "__main__":
    main()
