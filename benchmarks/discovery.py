"""How often, how briefly and how fast `discover` recovers freshly drawn rules.

python -m benchmarks.discovery [PART ...] [--rules N] [--seed N] [--only TEXT]
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

import cadsl
from benchmarks.discovery_families import FAMILIES, UNSEEDED, Family, elementary, life_like
from benchmarks.discovery_harness import (
    Trial,
    clause_count,
    markdown_table,
    random_frames,
    token_count,
)
from cadsl.api.automaton import CellularAutomaton
from cadsl.discovery.budget import Budget
from cadsl.discovery.checks.verdict import run_checks

Row = list[object]
ELEMENTARY = Family(lambda rng: elementary(rng.integers(256)), (64,), samples=4, steps=16)


def trial(text: str, family: Family, seed: int, **options: Any) -> Trial:
    """Discover a spec's rule from runs that start at several densities."""
    truth = cadsl.parse(text)
    starts = random_frames(truth, family.shape, family.samples, np.random.default_rng(seed))
    return Trial.of(truth.run(starts, family.steps), truth, family.shape, seed, **options)


def trials(family: Family, arguments: argparse.Namespace, **options: Any) -> list[Trial]:
    seeds = [1000 * arguments.seed + i for i in range(arguments.rules)]
    return [trial(family.draw(np.random.default_rng(s)), family, s, **options) for s in seeds]


def families(arguments: argparse.Namespace) -> None:
    """Recovery, length and time in each family."""
    medians = []

    def row(name: str, done: list[Trial]) -> Row:
        right = [t for t in done if t.right and t.found.verdict == "exact"]
        ratios = [token_count(t.found.automaton) / token_count(t.truth) for t in right] or [0]
        seconds = [t.seconds for t in done]
        medians.append(median(seconds))
        return [
            name, f"{len(right)}/{len(done)}", f"{sum(t.is_short for t in right)}/{len(right)}",
            max((clause_count(t.found.automaton) for t in right), default=0), f"{max(ratios):.2f}",
            sum(t.silently_wrong for t in done), f"{medians[-1]:.2f}", f"{max(seconds):.2f}",
        ]  # fmt: skip

    def rows() -> Iterator[Row]:
        if arguments.only in "elementary":
            yield row("elementary", [trial(elementary(n), ELEMENTARY, n) for n in range(256)])
        for name, family in FAMILIES.items():
            if arguments.only in name:
                yield row(name, trials(family, arguments))

    header = ["family", "exact", "short", "most clauses", "most tokens / truth's"]
    markdown_table([*header, "wrong, no doubt", "median s", "worst s"], rows())
    print(f"Median over families: {median(medians):.2f} s\n")


def ablation(arguments: argparse.Namespace) -> None:
    """Evolution against the seeds and algebra alone."""

    def rows() -> Iterator[Row]:
        for name, family in (item for item in UNSEEDED.items() if arguments.only in item[0]):
            row: Row = [name]
            for evaluations in (0, None):
                done = trials(family, few, evaluations=evaluations)
                row.append(f"{sum(t.right for t in done)}/{len(done)}")
                row.append(f"{median(t.seconds for t in done):.1f}")
            yield row

    few = argparse.Namespace(seed=arguments.seed, rules=max(1, arguments.rules // 4))
    markdown_table(["family", "seeds alone", "median s", "with evolution", "median s"], rows())


def windows(frames: np.ndarray, radius: int = 2) -> np.ndarray:
    """The window round every cell of periodic frames, a row each."""
    shifts = product(range(-radius, radius + 1), repeat=2)
    return np.stack([np.roll(frames, shift, (-2, -1)).ravel() for shift in shifts], axis=1)


def fitted_tree(frames: np.ndarray, radius: int = 2) -> Any:
    from sklearn.tree import DecisionTreeClassifier

    return DecisionTreeClassifier(random_state=0).fit(
        windows(frames[:-1], radius), frames[1:].ravel()
    )


def best_time(work: Callable[[], object], repeats: int = 5) -> float:
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def command(*arguments: str | Path) -> None:
    subprocess.run(
        [Path(sys.executable).with_name("cadsl"), *arguments], check=True, capture_output=True
    )


def speed(arguments: argparse.Namespace) -> None:
    """The paper's Life experiment, and growing amounts of data."""
    life = cadsl.rule("B3/S23").replace(init="random 0.5", seed=arguments.seed)
    frames = life.run(steps=20, size="100x100")
    tree = best_time(lambda: fitted_tree(frames))
    ours = best_time(lambda: cadsl.discover(frames).source)
    best = cadsl.discover(frames)._explanations[0]
    checks = best_time(lambda: run_checks(replace(best), Budget()))  # a copy has none cached
    rows: list[Row] = [
        [f"scikit-learn's tree, {fitted_tree(frames).get_n_leaves()} leaves", f"{tree:.3f}", ""],
        ["`discover` and its report", f"{ours:.3f}", ""],
        ["of which the checks, but for the replay", f"{checks:.3f}", ""],
    ]
    with tempfile.TemporaryDirectory() as folder:
        data, rules = Path(folder, "data.npy"), Path(folder, "rules.ca")
        for side, steps in ((100, 20), (1024, 9), (1024, 99)):
            life.write(data, steps=steps, size=(side, side))
            seconds = best_time(
                lambda: command("discover", data, "-o", rules), 3 if side < 1024 else 1
            )
            peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
            rows.append(
                [f"the command, {steps + 1} frames of {side}²", f"{seconds:.2f}", f"≤ {peak:.0f}"]
            )
    markdown_table(["Life", "seconds", "MB"], rows)


def frugality(arguments: argparse.Namespace) -> None:
    """Exact recovery of Life-like rules from one step of a random frame, against its size."""

    def tree_is_right(frames: np.ndarray, truth: CellularAutomaton, radius: int) -> bool:
        test = truth.run(random_frames(truth, (48, 48), 8, np.random.default_rng(0)), 1)
        predicted = fitted_tree(frames, radius).predict(windows(test[:, 0], radius))
        return np.array_equal(predicted, test[:, 1].ravel())

    def row(side: int) -> Row:
        right, silent = np.zeros(3, int), 0
        for seed in range(1000 * arguments.seed, 1000 * arguments.seed + arguments.rules):
            rng = np.random.default_rng(seed)
            truth = cadsl.parse(life_like()(rng))
            frames = truth.run(rng.integers(2, size=(side, side)), 1)
            done = Trial.of(frames, truth, (48, 48), seed)
            right += [done.right, *(tree_is_right(frames, truth, radius) for radius in (2, 1))]
            silent += done.silently_wrong
        return [f"{side * side:,}", *(f"{n}/{arguments.rules}" for n in right), silent]

    header = ["cells observed", "cadsl", "tree, 5×5", "tree, told 3×3", "wrong, no doubt"]
    markdown_table(header, map(row, (12, 16, 24, 32, 48, 64, 96, 128, 256)))


PARTS = {part.__name__: part for part in (families, ablation, speed, frugality)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--rules", type=int, default=20, help="rules drawn from each family")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", default="", help="just the families with this in their name")
    arguments = parser.parse_args()
    for name in arguments.parts or PARTS:
        print(f"## {PARTS[name].__doc__}\n")
        PARTS[name](arguments)


if __name__ == "__main__":
    main()
