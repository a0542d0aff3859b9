"""How `discover` fares on noise, chance, holes, mixed rules, memory, gaps in time and real maps.

python -m benchmarks.imperfect [PART ...] [--runs N] [--seed N] [--only TEXT] [--data FOLDER]
"""

import argparse
import resource
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

import cadsl
from benchmarks import imperfect_cases as cases
from benchmarks.discovery_harness import clause_count, markdown_table, random_frames
from benchmarks.imperfect_cases import Case, Chances, Rng, gapped, spoiled
from benchmarks.imperfect_peers import Tree, Vote
from cadsl.api.discover import Discovery

Row = list[object]
Rows = dict[str, Callable[[Rng], Case]]
COLUMNS = ["data", "cadsl", "tree", "vote", "wrong, no doubt", "median CPU s", "worst"]


@dataclass
class Bench:
    """The options, and a count of all discoveries and of the wrong rules given without a doubt."""

    runs: int
    seed: int
    only: str
    data: Path | None
    seconds: list[float] = field(default_factory=list)
    unwarned: int = 0

    def discover(self, data: np.ndarray, **options: Any) -> Discovery:
        began = time.process_time()
        found = cadsl.discover(data, **options)
        self.seconds.append(time.process_time() - began)
        return found

    def judged(self, found: Discovery, is_right: bool) -> bool:
        self.unwarned += found.has_rule and not is_right and not found.doubts
        return is_right

    def rows(self, rows: dict[str, Any], run: Callable[[Any, Rng], list[float]]) -> Iterator[Row]:
        """`run` gives whether we and the two peers were right, and errors whose worst is shown."""
        for name in (name for name in rows if self.only in name):
            before = self.unwarned
            seeds = [[self.seed, number, *name.encode()] for number in range(self.runs)]
            results = np.array([run(rows[name], np.random.default_rng(seed)) for seed in seeds])
            seconds = self.seconds[-self.runs :]
            yield [
                name, *(f"{right:.0f}/{self.runs}" for right in results[:, :3].sum(axis=0)),
                self.unwarned - before, f"{median(seconds):.1f}", f"{max(seconds):.1f}",
                *(f"{error:.2g}" for error in results[:, 3:].max(axis=0)),
            ]  # fmt: skip

    def recovery(self, make: Callable[[Rng], Case], rng: Rng) -> list[float]:
        """Who steps new frames as the truth does; the error in the noise, and in cleaned cells."""
        case = make(rng)
        found = self.discover(case.data, **case.options)
        tests = case.truth.run(
            random_frames(case.truth, case.frames.shape[-case.dims :], 8, rng), 2
        )
        right = [self.judged(found, steps_alike(found, case, tests))]
        radius = 1 + ("R2" in case.truth.source)
        for peer in (Tree, Vote):
            chances = peer(case.data, case.states, case.dims, radius).predict_proba(tests[:, 1])
            right.append(np.array_equal(chances.argmax(axis=-1), tests[:, 2]))
        if case.data is case.frames or case.options:
            return [*right]
        seen = ~np.isnan(case.data)
        misread = np.mean(case.data[seen] != case.frames[seen])
        return [*right, abs(found.noise - misread)]

    def estimation(self, draw: Callable[[Rng], tuple[str, Chances]], rng: Rng) -> list[float]:
        """Whose every probability on a new run is within three standard errors of the truth."""
        text, chances = draw(rng)
        truth = cadsl.parse(text)
        data, fresh = (cases.soup(truth, rng).astype(np.int64) for _ in range(2))
        states = len(truth.spec.automaton.states)
        kinds, true = chances(fresh)
        met = np.bincount(chances(data[:-1])[0].ravel(), minlength=kinds.max() + 1)[kinds]
        errors = np.sqrt(true * (1 - true) / np.maximum(met, 1)) + 1e-6

        def worst(predictor: Any) -> float:
            ups = (fresh[..., None] + 1) % states
            given = np.take_along_axis(predictor.predict_proba(fresh), ups, axis=-1)[..., 0]
            return float((abs(given - true) / errors)[met >= 100].max())

        found = self.discover(data)
        ours = worst(found) if found.verdict == "stochastic" else np.inf
        theirs = [worst(peer(data, states, data.ndim - 1)) <= 3 for peer in (Tree, Vote)]
        return [self.judged(found, ours <= 3), *theirs, ours]


def steps_alike(found: Discovery, case: Case, tests: np.ndarray) -> bool:
    """Whether the written spec gives test runs, except at cells that it lists as undetermined."""
    if found.verdict not in ("exact", "noisy"):
        return False
    written = cadsl.parse(found.source)
    rules = [len(each.spec.automaton.rules) for each in (written, case.truth)]
    if written.spec.automaton.grid.dims != case.dims or rules[0] > rules[1]:
        return False
    steps = 1 if rules[0] > 1 else 2
    alike = written.run(tests[:, 0], steps) == tests[:, : steps + 1]
    return bool((alike | found.undetermined).all())


def noise(bench: Bench) -> None:
    """Misread cells."""
    rows: Rows = {
        "Life, 0.1%": spoiled(cases.LIFE, 0.001),
        "Life, 10%": spoiled(cases.LIFE, 0.1),
        "active Life-like, 10%": spoiled(cases.LIFE_LIKE, 0.1),
        "the same with fixed edges, 10%": spoiled(cases.FIXED_EDGES, 0.1),
        "von Neumann, 10%": spoiled(cases.VON_NEUMANN, 0.1),
        "radius 2, 5%": spoiled(cases.active(cases.radius_two), 0.05),
        "complex or chaotic elementary, 15%": spoiled(cases.lively_elementary, 0.15),
        "3-state totalistic on a line, 10%": spoiled(cases.THREE_STATES, 0.1),
        "Generations, 3 to 8 states, 10%": spoiled(cases.GENERATIONS, 0.1),
    }
    markdown_table([*COLUMNS, "worst error in rate"], bench.rows(rows, bench.recovery))


def curve(bench: Bench) -> None:
    """Life, from 21 frames of 100×100, as the noise rises."""
    rows = {f"{rate}%": spoiled(cases.LIFE, rate / 100) for rate in (15, 20, 25, 30)}
    markdown_table([*COLUMNS, "worst error in rate"], bench.rows(rows, bench.recovery))


def chance(bench: Bench) -> None:
    """Stochastic rules."""
    rows = {
        "forest fire": cases.forest_fire,
        "Domany–Kinzel": cases.domany_kinzel,
        "α-asynchronous elementary": cases.asynchronous,
    }
    markdown_table([*COLUMNS, "worst standard errors"], bench.rows(rows, bench.estimation))


def holes(bench: Bench) -> None:
    """Hidden cells."""
    rows: Rows = {
        "Life-like, 50% hidden": spoiled(cases.LIFE_LIKE, hidden=0.5),
        "elementary, 50% hidden": spoiled(cases.lively_elementary, hidden=0.5),
        "Life-like, 25% hidden, 5% noise": spoiled(cases.LIFE_LIKE, 0.05, 0.25),
        "elementary, 25% hidden, 5% noise": spoiled(cases.lively_elementary, 0.05, 0.25),
        "Life-like, clouds and lost frames": cases.clouded,
    }
    markdown_table([*COLUMNS, "worst error in rate"], bench.rows(rows, bench.recovery))


def mixed(bench: Bench) -> None:
    """Rules that differ from cell to cell."""
    rows: Rows = {f"elementary rules: {n}": cases.mixed_elementary(n) for n in (1, 2, 4, 8)}
    rows["two Life-like regions"] = cases.two_regions
    markdown_table(COLUMNS, bench.rows(rows, bench.recovery))


def memory(bench: Bench) -> None:
    """Memory and blocks."""
    rows: Rows = {"second-order elementary": cases.second_order, "Margolus": cases.margolus}
    markdown_table(COLUMNS, bench.rows(rows, bench.recovery))


def gaps(bench: Bench) -> None:
    """Three frames with gaps between them."""
    rows: Rows = {
        "elementary, gap 5": gapped(cases.lively_elementary, 5),
        "3-state totalistic, gap 3": gapped(cases.THREE_STATES, 3),
        "Life-like, gap 3": gapped(cases.LIFE_LIKE, 3),
    }
    markdown_table(COLUMNS, bench.rows(rows, bench.recovery))


def published(bench: Bench) -> None:
    """Other people's data, from the folder given by --data."""
    if bench.data is None:
        return

    def row(name: str, data: np.ndarray, **options: Any) -> Row:
        found = bench.discover(data, **options)
        clauses = clause_count(found.automaton) if found.has_rule else 0
        return [name, found.verdict, clauses, len(found.rivals), f"{bench.seconds[-1]:.2f}"]

    diagram = np.load(bench.data / "reference-diagrams.npz")["rule150R_simple"]
    elser = np.load(bench.data / "time-gaps.npz")
    jobs = [("rule150R_simple", diagram, {}), *((k, elser[k], {"gap": int(k[-1])}) for k in elser)]
    rows = (row(name, data, **options) for name, data, options in jobs if bench.only in name)
    markdown_table(["data", "verdict", "clauses", "rivals", "seconds"], rows)


PARTS = {p.__name__: p for p in (noise, curve, chance, holes, mixed, memory, gaps, published)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--runs", type=int, default=3, help="rules and data drawn for each row")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", default="", help="just the rows with this in their name")
    parser.add_argument("--data", type=Path, help="the folder with plum-island.npz and the others")
    arguments = parser.parse_args()
    bench = Bench(arguments.runs, arguments.seed, arguments.only, arguments.data)
    for name in arguments.parts or PARTS:
        print(f"## {PARTS[name].__doc__}\n")
        PARTS[name](bench)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"Wrong rules without a stated doubt: {bench.unwarned} in {len(bench.seconds)} "
        f"discoveries. Slowest: {max(bench.seconds, default=0):.1f} s. Peak memory: {peak:.0f} MB."
    )


if __name__ == "__main__":
    main()
