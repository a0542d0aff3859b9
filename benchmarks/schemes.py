"""Every update scheme against every fault of a recording, on freshly drawn rules.

python -m benchmarks.schemes [--runs N] [--seed N] [--only TEXT] [--verbose]

Draws take turns between a line and the plane. A rule is drawn again if its run dies out or comes
to a short cycle, and a recording if it fails `is_identifiable`, which runs no search.
A count `8+2` has 8 rules that are exact on new runs, and 2 that are so in every second frame, which
is all that a gap of 2 can show.
"""

import argparse
import time
from dataclasses import dataclass
from itertools import product
from statistics import median

import numpy as np

import cadsl
from benchmarks.discovery_harness import markdown_table, random_frames
from cadsl.api.automaton import CellularAutomaton

Rng = np.random.Generator

SIZES = {1: ((96,), 80), 2: ((48, 48), 16)}
"""The grid and the steps, by the number of dimensions."""

SCHEMES = {
    "synchronous": "synchronous",
    "checkerboard": "checkerboard",
    "second-order": "second_order",
    "memory": "synchronous",
    "Margolus": "margolus",
    "sequential": "sequential",
}
FAULTS = ("none", "one flipped cell", "5% noise", "20% holes", "two regions", "gap of 2")

_LEAST_USES = 5
"""Through noise, holes or a gap, an entry of a table that is used less may leave no trace."""


@dataclass(frozen=True)
class Recording:
    """Data for `cadsl.discover`, its gap, the automaton that made it, and the draws set aside."""

    data: np.ndarray
    gap: int
    truth: CellularAutomaton
    rejected: int


def draw_table(scheme: str, dims: int, rng: Rng) -> np.ndarray:
    """A permutation of blocks, or an elementary or Life-like rule (with memory, two of them)."""
    if scheme == "Margolus":
        return rng.permutation(4**dims)
    width = 7 + dims
    rows = dims * (2 if scheme == "memory" else 1)
    return np.concatenate([rng.permutation(width) < rng.integers(1, width) for _ in range(rows)])


def _write_clauses(scheme: str, table: np.ndarray, dims: int) -> str:
    if scheme == "Margolus":
        shape = "[{} {}]" if dims == 1 else "[{} {}; {} {}]"
        blocks = [shape.format(*f"{code:0{2 * dims}b}") for code in range(len(table))]
        return "\n".join(f"{blocks[old]} -> {blocks[new]}" for old, new in enumerate(table))
    entry = "4 * cell(-1) + 2 * self + cell(1)" if dims == 1 else "9 * self + count(1)"
    if scheme == "memory":
        entry += f" + {len(table) // 2} * previous"
    return f"_ -> 1 when {entry} in {{{', '.join(map(str, np.flatnonzero(table)))}}}; _ -> 0"


def _build(scheme: str, tables: list[np.ndarray], dims: int, border: int = 0) -> CellularAutomaton:
    lines = ["states 2", f"grid {' x '.join(map(str, SIZES[dims][0]))} periodic"]
    for name, table in zip("ab", tables, strict=False):
        lines.append(f"rule {name} {{\n{_write_clauses(scheme, table, dims)}\n}}")
    if tables[1:]:
        lines.append(f"allocate {{ a when x < {border}; b }}")
    return cadsl.parse("\n".join([*lines, f"update {SCHEMES[scheme]}"]))


def _draw_lively(scheme: str, dims: int, rng: Rng) -> np.ndarray:
    """A rule under which a tenth of the cells still change at the end, in no short cycle."""
    shape, steps = SIZES[dims]
    while True:
        table = draw_table(scheme, dims, rng)
        frames = _build(scheme, [table], dims).run(rng.integers(2, size=shape), steps)
        if min(np.mean(frames[-1] != earlier) for earlier in frames[-7:-1]) > 0.1:
            return table


def list_entries(scheme: str, frames: np.ndarray) -> np.ndarray:
    """The entry of its table that each update of a run used, or -1 where there was none."""
    old, axes = frames[:-1].astype(int), tuple(range(1, frames.ndim))
    t, *places = np.indices(old.shape)
    order = np.arange(old.size).reshape(old.shape)

    def read(offset: tuple[int, ...]) -> np.ndarray:
        before, after, turn = (
            np.roll(a, np.negative(offset), axes) for a in (old, frames[1:], order)
        )
        return np.where(turn < order, after, before) if scheme == "sequential" else before

    if scheme == "Margolus":
        block = list(product((0, 1), repeat=len(axes)))[::-1]
        is_corner = np.all([(t + place) % 2 == 0 for place in places], axis=0)
        return np.where(is_corner, sum(read(at) << i for i, at in enumerate(block)), -1)
    around = [read(offset) for offset in product((-1, 0, 1), repeat=len(axes))]
    entries = 4 * around[0] + 2 * old + around[2] if len(axes) == 1 else 8 * old + sum(around)
    if scheme == "memory":
        entries += (8 if len(axes) == 1 else 18) * np.concatenate([old[:1], old[:-1]])
    return np.where((t + sum(places)) % 2, -1, entries) if scheme == "checkerboard" else entries


def is_identifiable(entries: np.ndarray, tables: list[np.ndarray], border: int, least: int) -> bool:
    """Whether each entry of each table is used so often, and two rules differ beside each border.

    If an entry is never used, or the rules never differ there, another rule gives the same run.
    """
    regions = np.split(entries, [border][: len(tables) - 1], axis=-1)
    for table, region in zip(tables, regions, strict=True):
        if np.bincount(region[region >= 0], minlength=len(table)).min() < least:
            return False
    beside = (entries[..., x] for x in (-1, 0, border - 1, border))
    return not tables[1:] or all((tables[0] != tables[1])[it[it >= 0]].any() for it in beside)


def record(scheme: str, fault: str, dims: int, rng: Rng) -> Recording:
    """A run from a random start, with one fault."""
    (shape, steps), rejected = SIZES[dims], 0
    least = _LEAST_USES if fault in ("5% noise", "20% holes", "gap of 2") else 1
    while True:
        tables = [_draw_lively(scheme, dims, rng) for _ in range(1 + (fault == "two regions"))]
        border = int(rng.integers(shape[0] // 4, 3 * shape[0] // 4))
        truth = _build(scheme, tables, dims, border)
        frames = np.array(truth.run(rng.integers(2, size=shape), steps))
        if is_identifiable(list_entries(scheme, frames), tables, border, least):
            break
        rejected += 1
    match fault:
        case "one flipped cell":
            frames.flat[rng.integers(frames.size)] ^= 1
        case "5% noise":
            frames ^= rng.random(frames.shape) < 0.05
        case "20% holes":
            frames = np.where(rng.random(frames.shape) < 0.2, np.nan, frames)
    gap = 2 if fault == "gap of 2" else 1
    return Recording(frames[::gap], gap, truth, rejected)


def is_exact(found: cadsl.Discovery, truth: CellularAutomaton, rng: Rng, every: int = 1) -> bool:
    """Whether the written spec gives new runs cell for cell, in `every` so many frames.

    The verdict must claim the rule or, where frames are passed over, name a rival.
    """
    has_rival = every > 1 and found.has_rule and found.summary()["rivals"]
    if found.verdict not in ("exact", "noisy") and not has_rival:
        return False
    written, grid = cadsl.parse(found.source), truth.spec.automaton.grid
    starts = random_frames(truth, grid.shape, 8, rng)
    return written.spec.automaton.grid.dims == grid.dims and np.array_equal(
        written.run(starts, 4)[:, ::every], truth.run(starts, 4)[:, ::every]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10, help="rules drawn for each cell")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", default="", help="just the cells with this in `scheme/fault`")
    parser.add_argument("--verbose", action="store_true", help="describe each miss")
    arguments, rejected = parser.parse_args(), []

    def measure(scheme: str, fault: str) -> str:
        name, right, alike, seconds = f"{scheme}/{fault}", 0, 0, []
        if arguments.only not in name:
            return ""
        for number in range(arguments.runs):
            rng = np.random.default_rng([arguments.seed, number, *name.encode()])
            recording = record(scheme, fault, 1 + number % 2, rng)
            rejected.append(recording.rejected)
            began = time.process_time()
            try:
                found = cadsl.discover(recording.data, gap=recording.gap)
            except cadsl.CadslError as error:
                print(f"{name} #{number}: {error}")
                continue
            seconds.append(time.process_time() - began)
            if is_exact(found, recording.truth, rng):
                right += 1
            elif recording.gap > 1 and is_exact(found, recording.truth, rng, recording.gap):
                alike += 1
            elif arguments.verbose:
                print(f"{name} #{number}: {found.report.headline}", *found.doubts, sep="\n    ")
        count = f"{right}+{alike}" if alike else right
        return f"{count}/{arguments.runs} ({median(seconds):.1f}, {max(seconds):.1f} s)"

    rows = ([scheme, *(measure(scheme, fault) for fault in FAULTS)] for scheme in SCHEMES)
    markdown_table(["exact (median, worst CPU)", *FAULTS], rows)
    print(f"{len(rejected)} recordings were kept, and {sum(rejected)} were not identifiable.")


if __name__ == "__main__":
    main()
