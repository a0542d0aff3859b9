"""Every update scheme against every fault of a recording, on freshly drawn rules.

python -m benchmarks.schemes [--runs N] [--seed N] [--only TEXT] [--verbose]

Draws take turns between a line and the plane, but Margolus rules are all in the plane, since a
line has only 24 that permute its blocks. A rule is drawn again if its run dies out or cycles,
and the second of two until they differ on a tenth of the cells of their runs.
A count `8+2` has 8 rules that are exact on new runs, and 2 that give the whole true run
but differ in cases that the report lists as never shown.
"""

import argparse
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import product
from statistics import median
from typing import Any

import numpy as np

import cadsl
from benchmarks.discovery_harness import markdown_table, random_frames
from cadsl.api.automaton import CellularAutomaton

Rng = np.random.Generator

SIZES = {1: ((96,), 80), 2: ((48, 48), 16)}
"""The grid and the steps, by the number of dimensions."""


def _test_among(value: str, count: int, rng: Rng) -> str:
    chosen = rng.choice(count, rng.integers(1, count), replace=False)
    return f"{value} in {{{', '.join(map(str, sorted(chosen)))}}}"


def draw_plain(rng: Rng, dims: int, guard: str = "") -> str:
    """The clauses of an elementary or a Life-like rule."""
    if dims == 1:
        return f"_ -> 1 when {guard}{_test_among('4 * cell(-1) + 2 * self + cell(1)', 8, rng)}"
    return "; ".join(f"{own} -> 1 when {guard}{_test_among('count(1)', 9, rng)}" for own in (0, 1))


def draw_cells(rng: Rng, dims: int) -> str:
    return f"{draw_plain(rng, dims)}; _ -> 0"


def draw_memory(rng: Rng, dims: int) -> str:
    """One such rule for each previous state."""
    return "; ".join([*(draw_plain(rng, dims, f"previous == {p} and ") for p in (0, 1)), "_ -> 0"])


def draw_blocks(rng: Rng, dims: int) -> str:
    """A permutation of the blocks."""
    shape, width = {1: ("[{} {}]", 2), 2: ("[{} {}; {} {}]", 4)}[dims]
    blocks = [shape.format(*f"{code:0{width}b}") for code in range(1 << width)]
    return "\n".join(f"{a} -> {b}" for a, b in zip(blocks, rng.permutation(blocks), strict=True))


SCHEMES: dict[str, tuple[Callable[[Rng, int], str], str]] = {
    "synchronous": (draw_cells, "synchronous"),
    "checkerboard": (draw_cells, "checkerboard"),
    "second-order": (draw_cells, "second_order"),
    "memory": (draw_memory, "synchronous"),
    "Margolus": (draw_blocks, "margolus"),
    "sequential": (draw_cells, "sequential"),
}
FAULTS = ("none", "one flipped cell", "5% noise", "20% holes", "two regions", "gap of 2")


@dataclass(frozen=True)
class Recording:
    """Data for `cadsl.discover`, the automaton that made it, and the frames as they truly were."""

    data: np.ndarray
    truth: CellularAutomaton
    frames: np.ndarray
    options: dict[str, Any] = field(default_factory=dict)


def _build(scheme: str, bodies: list[str], dims: int, border: int = 0) -> CellularAutomaton:
    lines = ["states 2", f"grid {' x '.join(map(str, SIZES[dims][0]))} periodic"]
    lines += [f"rule {name} {{\n{body}\n}}" for name, body in zip("ab", bodies, strict=False)]
    if bodies[1:]:
        lines.append(f"allocate {{ a when x < {border}; b }}")
    return cadsl.parse("\n".join([*lines, f"update {SCHEMES[scheme][1]}"]))


def _draw_lively(scheme: str, dims: int, rng: Rng) -> str:
    """A rule under which a tenth of the cells still change at the end, in no short cycle.

    A pattern that only drifts is such a cycle, and shows too few cases to tell its rule.
    """
    shape, steps = SIZES[dims]
    while True:
        body = SCHEMES[scheme][0](rng, dims)
        frames = _build(scheme, [body], dims).run(rng.integers(2, size=shape), steps)
        shifts = product(range(-12, 13) if dims == 1 else range(-3, 4), repeat=dims)
        drifted = [np.roll(frames[-1], by, tuple(range(dims))) for by in shifts]
        if min(np.mean(last != earlier) for last in drifted for earlier in frames[-7:-1]) > 0.1:
            return body


def _are_distinct(scheme: str, bodies: list[str], dims: int, rng: Rng) -> bool:
    """Whether there are two rules, and each parts from the other on the frames that it makes."""
    shape, steps = SIZES[dims]
    rules = [_build(scheme, [body], dims) for body in bodies]
    ends = [rule.run(rng.integers(2, size=shape), steps, final=True) for rule in rules]
    apart = [np.mean(rules[0].run(end, 2)[2] != rules[-1].run(end, 2)[2]) for end in ends]
    return min(apart) > 0.1


def record(scheme: str, fault: str, dims: int, rng: Rng) -> Recording:
    """A run from a random start, with one fault."""
    shape, steps = SIZES[dims]
    bodies = [_draw_lively(scheme, dims, rng)]
    while fault == "two regions" and not _are_distinct(scheme, bodies, dims, rng):
        bodies[1:] = [_draw_lively(scheme, dims, rng)]
    truth = _build(scheme, bodies, dims, int(rng.integers(shape[0] // 4, 3 * shape[0] // 4)))
    frames = np.array(truth.run(rng.integers(2, size=shape), steps))
    true = frames.copy()
    match fault:
        case "one flipped cell":
            frames.flat[rng.integers(frames.size)] ^= 1
        case "5% noise":
            frames ^= rng.random(frames.shape) < 0.05
        case "20% holes":
            frames = np.where(rng.random(frames.shape) < 0.2, np.nan, frames)
        case "gap of 2":
            return Recording(frames[::2], truth, true, {"gap": 2})
    return Recording(frames, truth, true)


def is_exact(found: cadsl.Discovery, truth: CellularAutomaton, rng: Rng) -> bool:
    """Whether the verdict claims a rule, and the written spec gives new runs cell for cell."""
    if found.verdict not in ("exact", "noisy"):
        return False
    written, grid = cadsl.parse(found.source), truth.spec.automaton.grid
    starts = random_frames(truth, grid.shape, 8, rng)
    return written.spec.automaton.grid.dims == grid.dims and np.array_equal(
        written.run(starts, 4), truth.run(starts, 4)
    )


def is_exact_where_shown(found: cadsl.Discovery, recording: Recording) -> bool:
    """Whether the spec gives the whole true run, and lists cases or places that it left open."""
    if found.verdict not in ("exact", "noisy"):
        return False
    if not (found.summary()["unseen_cases"] or found.undetermined.any()):
        return False
    frames = recording.frames
    return np.array_equal(found.automaton.run(frames[0], len(frames) - 1), frames)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10, help="rules drawn for each cell")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", default="", help="just the cells with this in `scheme/fault`")
    parser.add_argument("--verbose", action="store_true", help="describe each miss")
    arguments = parser.parse_args()

    def measure(scheme: str, fault: str) -> str:
        name, right, shown, seconds = f"{scheme}/{fault}", 0, 0, []
        if arguments.only not in name:
            return ""
        for number in range(arguments.runs):
            rng = np.random.default_rng([arguments.seed, number, *name.encode()])
            recording = record(scheme, fault, 2 if scheme == "Margolus" else 1 + number % 2, rng)
            began = time.process_time()
            try:
                found = cadsl.discover(recording.data, **recording.options)
            except cadsl.CadslError as error:
                print(f"{name} #{number}: {error}", file=sys.stderr)
                continue
            seconds.append(time.process_time() - began)
            right += (is_right := is_exact(found, recording.truth, rng))
            shown += (is_shown := not is_right and is_exact_where_shown(found, recording))
            if arguments.verbose and not (is_right or is_shown):
                print(f"{name} #{number}: {found.report.headline}", *found.doubts, sep="\n    ")
        count = f"{right}+{shown}" if shown else right
        return f"{count}/{arguments.runs} ({median(seconds):.1f}, {max(seconds):.1f} s)"

    rows = ([scheme, *(measure(scheme, fault) for fault in FAULTS)] for scheme in SCHEMES)
    markdown_table(["exact (median, worst CPU)", *FAULTS], rows)


if __name__ == "__main__":
    main()
