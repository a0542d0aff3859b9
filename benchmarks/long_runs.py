"""Long runs of Golly's own patterns, beside the best of its algorithms, in CPU seconds.

    python -m benchmarks.long_runs [--sample N] [--seed S] [NAME[:STEPS] ...]
    python -m benchmarks.long_runs --soups

With no names, a seeded sample is drawn from the patterns that the engine was not tuned on. Each
runs for a power of two of steps, up to 2^40: the largest that any algorithm of Golly's reaches in
a second, or twice that if it takes less than half a second.
Golly's time leaves out loading and writing. Ours is that of a fresh process from the loaded
pattern to the last step, so it includes lowering and compiling the rule.
"""

import argparse
import multiprocessing
import os
import random
import re
import resource
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np

import cadsl
from benchmarks.engine_peers import GOLLY_RULES, timed
from cadsl.formats.patterns.files import is_pattern_file, read_pattern
from cadsl.model.cells.quadtree import Quadtree
from cadsl.model.errors import CadslError
from tests.formats.support import algorithm

COLLECTION = Path("/usr/share/golly/Patterns")
TUNED_ON = (
    "breeder.lif", "metapixel-galaxy.mc.gz", "primes.mc", "Evoloop.rle", "Langtons-Ant.rle",
    "Devore-rep.rle", "unlimited-novelty.mc", "line-puffer-unstable.rle", "twinprimes.rle",
    "ark1.rle", "Perrier-Loop.rle", "Turing-Machine-3-state.rle", "Ed-rep.rle", "wolfram22.mc",
    "worm-1042015.rle", "Sawfish.rle", "persian-rugs.lif", "HPP-demo.rle",
)  # fmt: skip
MOST_STEPS = 1 << 40
SHORT_SECONDS = 0.25
"""A pattern that Golly takes to `MOST_STEPS` in less time than this is counted apart."""

SOUPS = [
    ("B3/S23", 2048, 1000),
    ("B3/S23", 2048, 100),
    ("B36/S125", 3000, 500),
    ("B3678/S34678", 2048, 1000),
    ("345/2/4", 2048, 1000),
    ("R5,C0,M1,S34..58,B34..45,NM", 2048, 200),
]
PRIME = (1 << 31) - 1


def run_golly(path, name, *options, limit=60):
    """The CPU seconds and the output of `bgolly`, which has as much memory as cadsl."""

    def restrict():
        resource.setrlimit(resource.RLIMIT_CPU, (limit, limit))

    command = ["bgolly", "-q", "-M", "1024", "-s", GOLLY_RULES, "-a", name, *map(str, options)]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run([*command, path], capture_output=True, text=True, preexec_fn=restrict)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return sum(after[:2]) - sum(before[:2]), done.stdout


def find_best_algorithm(path):
    """The algorithm that gets furthest in a second, and the last power of two that it passes."""
    first, reached = algorithm(read_pattern(path).rule or "B3/S23"), {}
    for name in ("HashLife", first) if first == "QuickLife" else (first,):
        output = run_golly(path, name, "-2", "-m", MOST_STEPS, limit=1)[1]
        steps = re.findall(r"^[\d,]+$", output, re.MULTILINE) or ["0"]
        reached[name] = int(steps[-1].replace(",", ""))
        if reached[name] >= MOST_STEPS:
            break
    best = max(reached, key=reached.get)
    return best, min(MOST_STEPS, 1 << max(1, reached[best]).bit_length() - 1)


def compute_checksum(tree):
    """The population, and the sum of state × a^x × b^y over the cells, from their box's corner."""
    if not tree.population:
        return 0, 0

    def weigh(parts, side):
        weights = [
            pow(48271, x * side, PRIME) * pow(69621, y * side, PRIME) % PRIME
            for y, x in np.ndindex(parts.shape[1:])
        ]
        return (parts.reshape(len(parts), -1) * np.array(weights) % PRIME).sum(axis=1) % PRIME

    tree = tree.resize_leaves(8)
    sums = weigh(tree.leaves, 1)
    for height, level in enumerate(tree.branches):
        sums = weigh(sums[level], tree.leaf_side << height)
    x, y = (tree.corner - tree.find_extent()[0][:2]).tolist()
    return tree.population, int(sums[-1]) * pow(48271, x, PRIME) * pow(69621, y, PRIME) % PRIME


def time_golly(path, name, steps):
    """Golly's seconds, less those for loading."""
    whole = run_golly(path, name, "-q", "-m", steps, "-i", steps)[0]
    return max(1e-3, whole - run_golly(path, name, "-q", "-m", 0)[0])


def find_golly_checksum(path, name, steps):
    """The checksum of Golly's last frame."""
    with tempfile.TemporaryDirectory() as folder:
        is_hashed = name not in ("QuickLife", "Larger than Life")
        end = Path(folder, "end.mc" if is_hashed else "end.rle")
        run_golly(path, name, "-q", "-m", steps, "-i", steps, "-o", end)
        pattern = read_pattern(end).pattern
    tree = pattern.tree or Quadtree.of_cells(pattern.places.array[:, :2], pattern.indices.array)
    return compute_checksum(tree)


def time_cadsl(path, steps):
    """Our seconds, and the checksum of the last frame. This runs in a process of its own."""
    automaton = cadsl.load(path, rules_dir=GOLLY_RULES)
    began = time.process_time()
    simulation = automaton.simulation()
    simulation.advance(steps)
    return time.process_time() - began, compute_checksum(simulation.make_tree())


def compare(path, steps=None):
    """Print a row of the table, and give both times."""
    cadsl.load(path, rules_dir=GOLLY_RULES)
    name, enough = find_best_algorithm(path)
    theirs = time_golly(path, name, steps or enough)
    if steps is None and theirs < 0.5 and enough < MOST_STEPS:
        enough *= 2
        theirs = time_golly(path, name, enough)
    steps = steps or enough
    expected = find_golly_checksum(path, name, steps)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        ours, found = pool.apply(time_cadsl, (path, steps))
    shown = f"2^{steps.bit_length() - 1}" if steps.bit_count() == 1 else f"{steps:,}"
    cells = [f"`{path.name}`", shown, name, f"{theirs:.3f}", f"{ours:.3f}", f"{theirs / ours:.2f}×"]
    print("|", " | ".join([*cells, "same" if found == expected else "DIFFERENT"]), "|", flush=True)
    return theirs, ours


def summarise(label, times):
    """Print the geometric mean and the range of some ratios."""
    if ratios := [theirs / ours for theirs, ours in times]:
        spread = f"from {min(ratios):.2f}× to {max(ratios):.2f}×"
        print(f"{label}: {len(ratios)} patterns, {geometric_mean(ratios):.2f}×, {spread}")


def compare_soups():
    """Dense soups on the infinite plane and on a torus: the best of three calls, on one thread."""
    print(
        "| rule | side | steps | torus | plane | ratio | last box |\n|---|--:|--:|--:|--:|--:|--:|"
    )
    for rule, side, steps in SOUPS:
        start = np.random.default_rng(0).integers(2, size=(side, side), dtype=np.uint8)
        times = []
        for edge in ("periodic", "infinite"):
            automaton = cadsl.parse(f'grid 2d {edge}\nrule r = "{rule}"')
            seconds, cells = timed(partial(automaton.run, start, steps, final=True), 3)
            times.append(seconds)
        row = f"{times[0]:.3f} | {times[1]:.3f} | {times[1] / times[0]:.1f}×"
        print(f"| `{rule}` | {side} | {steps:,} | {row} | {cells.size / start.size:.1f}× |")


def main():
    """Run the named patterns, or a sample."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--sample", type=int, default=40)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--soups", action="store_true")
    given = parser.parse_args()
    os.environ["CADSL_THREADS"] = "1"
    if given.soups:
        return compare_soups()
    import cadsl.engine.hashlife.universe  # Imports are part of start-up.
    import cadsl.engine.native.backend  # noqa: F401

    paths = sorted(filter(is_pattern_file, COLLECTION.rglob("*")))
    by_name = {path.name: path for path in paths}
    jobs = [
        (by_name[name], *map(int, steps)) for name, *steps in (n.split(":") for n in given.names)
    ]
    unseen = [(path,) for path in paths if path.name not in TUNED_ON]
    random.Random(given.seed).shuffle(unseen)
    print("| pattern | steps | Golly's best | Golly | cadsl | ratio | cells |")
    print("|---|--:|---|--:|--:|--:|---|")
    times = []
    for job in jobs or unseen:
        try:
            times.append(compare(*job))
        except CadslError as error:
            print(f"| `{job[0].name}` | left out: {error.message[:70]} |", flush=True)
        if not jobs and len(times) == given.sample:
            break
    summarise("Long", [pair for pair in times if pair[0] >= SHORT_SECONDS])
    return summarise("Short", [pair for pair in times if pair[0] < SHORT_SECONDS])


if __name__ == "__main__":
    main()
