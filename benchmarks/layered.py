"""Models with layers, moves and real numbers, beside tuned versions in other tools.

    python -m benchmarks.layered [--side N] [WORD ...]

Words pick the rows whose names hold them. The side is a power of two. Times are CPU nanoseconds for
each cell and step on one thread, the best of three calls after a first. Every result is compared
with the peer's: cell by cell where nothing is drawn, and otherwise by a statistic.
"""

import argparse
import os
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import layered_peers as peers
from benchmarks.engine_peers import timed
from cadsl.engine.simulation import Simulation
from cadsl.language.reader import parse_spec

SPECS = Path(__file__).parents[1] / "specs"


def start_model(name, side, *changes):
    """A function that runs a gallery spec on a larger grid, and its first cells and layers."""
    text = (SPECS / f"{name}.ca").read_text()
    size = next(line for line in text.splitlines() if line.startswith("grid ")).split()[1:4]
    for old, new in [(" ".join(size), f"{side} x {side}"), *changes]:
        assert old in text, old
        text = text.replace(old, new)
    spec = parse_spec(text)
    first = Simulation(spec)

    def run(steps, layer=None):
        simulation = Simulation(spec, resume=first.snapshot())
        simulation.advance(steps)
        return (simulation.layers[layer] if layer else simulation.cells)[0, 0]

    return run, first.cells[0, 0], {name: values[0, 0] for name, values in first.layers.items()}


def measure_likeness(cells):
    return np.mean(cells == np.roll(cells, 1, axis=1))


def lenia(noise, side, radius=13):
    start = "init u = max(", f"init u = max({noise} * random(), "
    run, _, layers = start_model("lenia", side, start, ("R = 13", f"R = {radius}"))
    makers = {"SciPy FFT": peers.scipy_lenia, "CAX": peers.cax_lenia}
    rivals = {name: make(layers["u"], radius) for name, make in makers.items()}
    return partial(run, layer="u"), rivals, 50, np.mean, 0.01


def gray_scott(side):
    seeds = "abs(x - 32) < 5 and abs(y - 32) < 3", "abs(x % 64 - 32) < 5 and abs(y % 64 - 32) < 3"
    run, _, layers = start_model("gray_scott", side, seeds, ("init v = ", "init v = 0.01 + "))
    start = layers["u"], layers["v"]
    rivals = {"NumPy": peers.numpy_gray_scott(*start), "CAX": peers.cax_gray_scott(*start)}
    return partial(run, layer="v"), rivals, 100, np.asarray, 1e-3


def prisoners(side):
    run, cells, _ = start_model("prisoners", side, ("single defector", "random {defector: 0.1}"))
    return run, {"NumPy": peers.numpy_prisoners(cells)}, 200, np.asarray, 0


def fire(side):
    run, cells, layers = start_model("wildfire", side)
    rivals = {"NumPy": peers.numpy_fire(cells, layers["height"])}
    return run, rivals, side // 2, lambda cells: np.mean(cells > 0), 0.05


def moves(model, scheme, steps, side):
    old = "update random_order" if model == "kawasaki" else "steps 60"
    run, cells, _ = start_model(model, side, (old, f"update {scheme}"))
    return run, {"Numba": peers.numba_moves(model, scheme, cells)}, steps, measure_likeness, 0.02


ROWS = {
    "Lenia, one glider": partial(lenia, 0),
    "Lenia, soup": partial(lenia, 0.3),
    "Lenia, soup, radius 35": partial(lenia, 0.3, radius=35),
    "Gray-Scott": gray_scott,
    "prisoner's dilemma": prisoners,
    "fire": fire,
    "Kawasaki in parallel": partial(moves, "kawasaki", "synchronous", 40),
    "Schelling in parallel": partial(moves, "schelling", "synchronous", 60),
    "Kawasaki in random order": partial(moves, "kawasaki", "random_order", 20),
    "Schelling in random order": partial(moves, "schelling", "random_order", 60),
}


def time_runs(runs, steps):
    """The first and the best seconds of each, taken in turns, and what each gives."""
    times, results = [[] for _ in runs], [None] * len(runs)
    for _ in range(4):
        for i, run in enumerate(runs):
            seconds, results[i] = timed(partial(run, steps))
            times[i].append(seconds)
    return times[0][0], [min(some[1:]) for some in times], results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=512)
    parser.add_argument("words", nargs="*")
    args = parser.parse_args()
    os.environ["CADSL_THREADS"] = "1"
    if hasattr(os, "sched_setaffinity"):  # This keeps XLA to one thread too.
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    print("| model | steps | first call, ms | ns | peer, ns | ratio |")
    print("|---|--:|--:|--:|---|--:|")
    for name, prepare in ROWS.items():
        if args.words and not any(word.lower() in name.lower() for word in args.words):
            continue
        run, rivals, steps, statistic, tolerance = prepare(args.side)
        first, seconds, (found, *others) = time_runs([run, *rivals.values()], steps)
        for other in others:
            np.testing.assert_allclose(statistic(found), statistic(other), 0, tolerance)
        own, *theirs = (1e9 * one / (steps * args.side**2) for one in seconds)
        listed = ", ".join(f"{peer} {ns:.3g}" for peer, ns in zip(rivals, theirs, strict=True))
        figures = f"{steps} | {1e3 * first:.0f} | {own:.3g} | {listed} | {min(theirs) / own:.1f}×"
        print(f"| {name} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
