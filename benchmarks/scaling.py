"""How the engine's cost grows, and what it costs to get going.

python -m benchmarks.scaling

Times are CPU time on one thread, but for the row on threads, which needs two idle cores.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import cadsl
from benchmarks.engine import digits, soup
from benchmarks.engine_peers import GOLLY_RULES, timed
from benchmarks.jobs import time_command

LIFE = cadsl.rule("B3/S23")
RNG = np.random.default_rng(0)


def row(what, figure):
    print(f"| {what} | {figure} |", flush=True)


def life_seconds(start, steps=1000):
    return timed(lambda: LIFE.run(start, steps, final=True), 2 if start.size > 1e8 else 5)[0]


def sizes():
    for width, height in ((256, 256), (1000, 777), (2048, 2048), (4099, 4001), (16384, 16384)):
        start = soup(RNG, height, width)
        row(
            f"Life, {width} × {height}, 1,000 steps",
            f"{start.size / life_seconds(start) / 1e6:.0f} G cells/s",
        )


def threads():
    start, seconds = soup(RNG, 4096, 4096), []
    for count in ("2", "1"):
        os.environ["CADSL_THREADS"] = count
        seconds.append(timed(lambda: LIFE.run(start, 1000, final=True), 3, time.perf_counter)[0])
    row("two threads against one, 4096²", f"{seconds[1] / seconds[0]:.2f}×")


def starting():
    script = (
        "import time, numpy\n"
        "began = time.process_time()\n"
        "import cadsl\n"
        "cadsl.rule('B3/S23').run(steps=1)\n"
        "print(time.process_time() - began)"
    )
    seconds = min(float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(3))
    row("once in a process: imports after NumPy's, LLVM and a tiny run", f"{1000 * seconds:.0f} ms")


def compiling():
    start = soup(RNG, 2048, 2048)

    def extra(rule, steps):
        automaton = cadsl.rule(rule, GOLLY_RULES)
        first, again = (timed(lambda: automaton.run(start, steps, final=True))[0] for _ in range(2))
        return f"{1000 * (first - again):.0f} ms"

    row("compiling a new Life-like rule", extra(f"B{digits(RNG, 1)}/S{digits(RNG)}", 1000))
    row("compiling Tempesti's table", extra("Tempesti", 10))
    rule, ring = cadsl.rule("wolfram 110"), soup(RNG, 32)
    row(
        "a repeated call, 32 cells, 32 steps",
        f"{1e6 * timed(lambda: rule.run(ring, 32), 500)[0]:.0f} µs",
    )


def commands(folder):
    row("`cadsl --help`", f"{time_command('--help')[0]:.2f} s")
    row(
        "`cadsl run specs/life.ca --steps 20`",
        f"{time_command('run specs/life.ca --steps 20')[0]:.2f} s",
    )
    start = soup(RNG, 2048, 2048)
    np.save(folder / "start.npy", start)
    line = f"run specs/life.ca --init {folder}/start.npy -o {folder}/out.npy"
    seconds, _ = time_command(f"{line} --steps 1000 --final")
    row("the command line over the API, Life 2048²", f"{seconds - life_seconds(start):.2f} s")
    for options in ("--steps 1000 --final", "--steps 10000 --final", "--steps 50", "--steps 500"):
        seconds, megabytes = time_command(f"{line} {options}")
        row(f"Life 2048² to `.npy`, `{options}`", f"{seconds:.2f} s, {megabytes:.0f} MB")


if __name__ == "__main__":
    os.environ["CADSL_THREADS"] = "1"
    print("| work | measured |\n|---|--:|")
    sizes()
    threads()
    starting()
    compiling()
    with tempfile.TemporaryDirectory() as scratch:
        commands(Path(scratch))
