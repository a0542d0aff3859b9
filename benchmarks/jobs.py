"""Whole jobs beside the bare run or a peer: measures, rule spaces, and grids that go quiet.

    python -m benchmarks.jobs [--seed N] [WORD ...]

Words pick the rows whose names hold them. Times are CPU seconds on one thread. "API" is the better
of two calls, and "command" a whole process, start-up and compiling included. Each result is
compared with its yardstick's, where that has one.
"""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
import zlib
from contextlib import chdir
from functools import partial
from pathlib import Path

import numpy as np

import cadsl
from benchmarks import engine_peers as peers
from benchmarks.engine import assert_same_pattern, life_like, soup
from cadsl.engine.native.strategy import Job, strategy_for
from cadsl.engine.native.target import detect_host
from cadsl.engine.native.tiles.stepping import advance_tiled
from cadsl.engine.world import World

LAUNCHER = """# A child's peak memory starts at its parent's, so the parent must be small.
import os, sys
_, status, used = os.wait4(os.posix_spawn(sys.executable, sys.argv[1:], os.environ), 0)
print(status, used.ru_utime + used.ru_stime, used.ru_maxrss)"""
GLIDER = "x = 3, y = 3\nbo$2bo$3o!"


timed = partial(peers.timed, repeats=2)


def time_command(line):
    """The seconds of `cadsl` with some arguments, and its own peak memory in MB."""
    words = [sys.executable, "-c", LAUNCHER, sys.executable, "-m", "cadsl", *shlex.split(line)]
    said = subprocess.run(words, capture_output=True, text=True, check=True)
    status, seconds, kilobytes = map(float, said.stdout.splitlines()[-1].split())
    assert status == 0, said.stderr
    return seconds, kilobytes / 1024


def command(line):
    return "{:.2f} ({:.0f} MB)".format(*time_command(line))


def step_whole(automaton, start, steps):
    """The seconds that it takes to step every cell, with nothing skipped, and the cells."""
    program, world = automaton.program, World(start[None, None])
    choice = strategy_for(program, detect_host()).choose(Job.of(program, world.cells, steps))
    seconds, (later, _) = timed(lambda: advance_tiled(program, *choice, world, steps, False))
    return seconds, later.cells[0, 0]


def measures(names, rule, size, rng):
    rule, start = rule(rng) if callable(rule) else rule, soup(rng, *size)
    automaton = cadsl.rule(rule)
    seconds, found = timed(lambda: automaton.analyze(init=start, steps=1000, measure=names))
    np.save("start.npy", start)
    whole = command(f"analyze {rule} --init start.npy --steps 1000 --measure {names}")
    if names == "all":
        bits = b"".join(np.packbits(frame).tobytes() for frame in automaton.frames(start, 1000))
        alone, packed = timed(lambda: zlib.compress(bits, 1), repeats=1)
        assert len(packed) == found.compressed_size
        return seconds, whole, "zlib alone", alone
    bare, cells = step_whole(automaton, start, 1000)
    assert found.population[-1] == cells.sum()
    return seconds, whole, "the bare run", bare


def glider(_):
    Path("glider.rle").write_text(GLIDER)
    seconds, found = timed(lambda: cadsl.analyze("glider.rle", steps=100_000))
    assert found.cycle.displacement == (1, 1)
    return seconds, command("analyze glider.rle --steps 100000"), "", None


def rule_space(rules, final, rng):
    options = {"rules": rules, "size": "64x64", "steps": 100, "final": final, "workers": 1}
    cadsl.sweep(**options | {"rules": "random 99 life-like"})
    seconds, done = timed(lambda: cadsl.sweep(output="rules.csv", **options), repeats=1)
    line = f"sweep --rules '{rules}' --size 64x64 --steps 100 --workers 1 -o rules.csv"
    bare, _ = step_whole(cadsl.rule("B3/S23"), soup(rng, 1024, 1024), 1000)
    as_many = bare * done.runs * 64 * 64 * 100 / (1024 * 1024 * 1000)
    return seconds, command(line + " --final" * final), "the bare run of as many cells", as_many


def fitness(count, radius, cells, rng):
    tables, starts = soup(rng, count, 2 ** (2 * radius + 1)), soup(rng, 100, cells)
    batch = cadsl.rule(tables)
    seconds, ends = timed(lambda: batch.run(starts, 300, final=True))
    Path("tables.txt").write_text("\n".join(map(batch.format_rule, range(count))))
    np.save("starts.npy", starts)
    line = "sweep --rules tables.txt --init starts.npy --samples 100 --steps 300 --final"

    def look_up(table):
        rows = starts
        for _ in range(300):
            ring = np.concatenate([rows[:, -radius:], rows, rows[:, :radius]], axis=1)
            code = np.zeros_like(rows)
            for place in range(2 * radius + 1):
                code += code + ring[:, place : place + cells]
            rows = table.take(code)
        return rows

    some, wanted = timed(lambda: [look_up(table) for table in tables[:10]], repeats=1)
    np.testing.assert_array_equal(ends[:10], wanted)
    whole = command(line + " --measure density --workers 1 -o fitness.csv")
    return seconds, whole, "NumPy, scaled from 10 tables", some * count / 10


def quiet(rule, size, steps, algorithm, rng):
    automaton = cadsl.rule(rule, peers.GOLLY_RULES)
    start = soup(rng, *size, states=len(automaton.spec.automaton.states))
    seconds, cells = timed(lambda: automaton.run(start, steps, final=True))
    np.save("start.npy", start)
    line = f"run --rule {rule} --rules-dir {peers.GOLLY_RULES} --init start.npy --steps {steps}"
    whole = command(line + " --final -o end.npy")
    if algorithm is None:
        bare, wanted = step_whole(automaton, start, steps)
        np.testing.assert_array_equal(cells, wanted)
        return seconds, whole, "stepped whole", bare
    plane = automaton.replace(init=start, boundary="infinite")
    theirs, wanted = peers.bgolly(plane, algorithm, steps)
    assert_same_pattern(plane, steps, wanted)
    return seconds, whole, f"{algorithm}, on the plane", theirs


MOST = "block_entropy,damage,cell_entropy,mutual_information,cycle"
SQUARE, ODD = (1024, 1024), (777, 1500)
ROWS = {
    "density of Life at each of 1,000 steps, 1024²": partial(measures, "density", "B3/S23", SQUARE),
    "density of a random Life-like rule, 1500 × 777": partial(measures, "density", life_like, ODD),
    "analyze Life, 1024², 1,000 steps": partial(measures, "all", "B3/S23", SQUARE),
    "analyze the same but for the compressed size": partial(measures, MOST, "B3/S23", SQUARE),
    "analyze a random rule likewise, 1500 × 777": partial(measures, MOST, life_like, ODD),
    "analyze a glider, 100,000 steps": glider,
    "sweep all 131,072 Life-like rules, 64², step 100": partial(rule_space, "all life-like", True),
    "sweep 10,000, measuring every step": partial(rule_space, "random 10000 life-like", False),
    "sweep 10,000 of 4-state Generations, step 100": partial(
        rule_space, "random 10000 generations states 4", True
    ),
    "fitness of 2,000 radius-3 tables, 100 × 149 cells, 300 steps": partial(fitness, 2000, 3, 149),
    "fitness of 2,000 radius-2 tables, 100 × 201 cells": partial(fitness, 2000, 2, 201),
    "soup of B678/S, which dies, 2048², 1,000 steps": partial(
        quiet, "B678/S", (2048, 2048), 1000, None
    ),
    "soup of B678/S beside Golly": partial(quiet, "B678/S", (2048, 2048), 1000, "QuickLife"),
    "soup of Life, 1024², 200,000 steps": partial(quiet, "B3/S23", SQUARE, 200_000, None),
    "soup of Life beside Golly, 20,000 steps": partial(
        quiet, "B3/S23", SQUARE, 20_000, "QuickLife"
    ),
    "soup of majority voting, 1500 × 777, 10,000 steps": partial(
        quiet, "B5678/S45678", ODD, 10_000, None
    ),
    "soup of Langton's loops, 1024², 200 steps": partial(
        quiet, "Langtons-Loops", SQUARE, 200, "RuleLoader"
    ),
    "soup of Perrier, 1024², 200 steps": partial(quiet, "Perrier", SQUARE, 200, "RuleLoader"),
    "soup of Tempesti, 1500 × 777, 200 steps": partial(quiet, "Tempesti", ODD, 200, "RuleLoader"),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    os.environ["CADSL_THREADS"] = "1"
    print("| job | API, s | command, s | yardstick | its s | API / yardstick |")
    print("|---|--:|--:|---|--:|--:|")
    for name, row in ROWS.items():
        if any(word.lower() in name.lower() for word in arguments.words or [""]):
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                seconds, whole, yardstick, theirs = row(np.random.default_rng(arguments.seed))
            figures = ("", "") if theirs is None else (f"{theirs:.3g}", f"{seconds / theirs:.3g}")
            cells = name, f"{seconds:.3g}", whole, yardstick, *figures
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
