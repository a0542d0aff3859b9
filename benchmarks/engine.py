"""cadsl's engine beside its peers, through the public API.

    python -m benchmarks.engine [--seed N] [WORD ...]

Words pick the rows whose names hold them. Each row runs in a fresh process that has made one tiny
run of an unrelated rule. So "first" includes lowering and compiling the row's rule, but not what a
process pays only once, which `benchmarks.scaling` shows. "again" is the best repeat. Every result
is compared with the peer's. Times are CPU time on one thread.
"""

import argparse
import os
import subprocess
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from multiprocessing import get_context

import numpy as np

import cadsl
from benchmarks import engine_peers as peers
from benchmarks.engine_peers import timed
from cadsl.formats.rules.strings.isotropic import HENSEL

GUN = "24bo$22bobo$12b2o6b2o12b2o$11bo3bo4b2o12b2o$2o8bo5bo3b2o$2o8bo3bob2o4bobo$10bo5bo7bo$11bo3bo$12b2o!"  # noqa: E501
FOREST = """states empty, tree, fire
rule forest {
  empty -> {tree: 0.05}
  tree -> fire when count(fire) > 0
  tree -> {fire: 0.0001}
  fire -> empty
}"""


def soup(rng, *shape, states=2):
    return rng.integers(states, size=shape, dtype=np.uint8)


def digits(rng, low=0):
    return "".join(str(n) for n in range(low, 9) if rng.random() < 0.4)


def life_like(rng):
    """A random rule that keeps a soup astir. One that does not has a row of its own."""
    while True:
        rule = f"B3{digits(rng, 4)}/S{digits(rng)}"
        frames = cadsl.rule(rule).run(soup(rng, 64, 64), 200, backend="reference")
        if (frames[-1] != frames[-13]).mean() > 0.01:
            return rule


def generations(rng):
    return f"{digits(rng)}/2{digits(rng, 3)}/7"


def isotropic(rng):
    def half(low):
        chosen = (
            "".join(c for c in HENSEL.list_letters(n) if rng.random() < 0.4) for n in range(low, 8)
        )
        return "".join(f"{n}{letters}" for n, letters in enumerate(chosen, low) if letters)

    return f"B{half(2)}/S{half(1)}"


def code(table, states=2):
    return sum(int(outcome) * states**i for i, outcome in enumerate(table))


def ours(work):
    """The seconds for a first call and for the best repeat, and the result."""
    first, result = timed(work)
    return first, timed(work, 7)[0], result


def against_golly(rule, algorithm, side, steps, rng):
    """We step a torus. Golly takes the faster of the torus and the unbounded plane."""
    automaton = cadsl.rule(rule(rng) if callable(rule) else rule, peers.GOLLY_RULES)
    start = soup(rng, side, side, states=len(automaton.spec.automaton.states))
    first, again, _ = ours(lambda: automaton.run(start, steps, final=True))
    times = {}
    for boundary in ("infinite", "periodic")[:: 1 if algorithm == "QuickLife" else -1]:
        world = automaton.replace(init=start, boundary=boundary)
        patience = min(times.values()) + 1 if times else None
        with suppress(subprocess.TimeoutExpired):
            times[boundary], cells = peers.bgolly(world, algorithm, steps, patience)
            assert_same_pattern(world, steps, cells)
    best = min(times, key=times.get)
    name = f"{algorithm}, {best}"
    if best == "infinite" and algorithm != "QuickLife":
        name += f" (periodic: {1000 * times['periodic']:,.0f} ms)"
    return start.size * steps, first, again, name, times[best]


def assert_same_pattern(automaton, steps, cells):
    simulation = automaton.simulation()
    simulation.advance(steps)
    np.testing.assert_array_equal(simulation.pattern().crop().dense(), cells)


def on_the_plane(rle, _):
    automaton = cadsl.parse(f'grid 2d infinite\nrule life = "B3/S23"\ninit rle "{rle}"')
    first, again, _ = ours(lambda: automaton.run(steps=10_000, final=True))
    seconds, cells = peers.bgolly(automaton, "QuickLife", 10_000)
    assert_same_pattern(automaton, 10_000, cells)
    return None, first, again, "QuickLife", seconds


def against(name, peer, automaton, start, steps, final=True, exact=True, **options):
    first, again, result = ours(lambda: automaton.run(start, steps, final=final, **options))
    seconds, expected = peer(start, steps)
    if exact:
        np.testing.assert_array_equal(result, expected)
    else:
        shares = [np.bincount(cells.ravel()) / cells.size for cells in (result, expected)]
        np.testing.assert_allclose(*shares, atol=0.02)
    return start.size * steps, first, again, name, seconds


def against_numpy(step, spec, start, steps, final=True, **options):
    peer = partial(peers.stepped, step, final=final)
    return against("NumPy", peer, cadsl.parse(spec), start, steps, final, **options)


def lines(rules, states, samples, cells, steps, final, rng):
    tables = rng.integers(states, size=(rules, states**3))
    spec = [f"rule r{i} = wolfram {code(t, states)} states {states}" for i, t in enumerate(tables)]
    allocation = rng.integers(rules, size=cells) if rules > 1 else None
    step = peers.code_step(tables, states, 0 if allocation is None else allocation)
    start = soup(rng, samples, cells, states=states)
    return against_numpy(step, "\n".join(spec), start, steps, final, allocation=allocation)


def second_order(rng):
    table, start = rng.integers(2, size=8), soup(rng, 1024, 1024)
    spec = f"rule r = wolfram {code(table)}\nupdate second_order"
    return against_numpy(peers.second_order_step(table, start), spec, start, 1000)


def blocks(rng):
    table = rng.permutation(16)
    shown = ["[{} {}; {} {}]".format(*f"{block:04b}") for block in range(16)]
    clauses = "\n".join(f"{shown[block]} -> {shown[new]}" for block, new in enumerate(table))
    spec = f"states 2\nrule r {{\n{clauses}\n}}"
    return against_numpy(peers.block_step(table), spec, soup(rng, 1024, 1024), 1000)


def space(rng):
    table = rng.random((2, 28)) < 0.3
    sums = [", ".join(map(str, np.flatnonzero(row))) for row in table]
    clauses = "\n".join(f"{own} -> self + count(1) in {{{sums[own]}}}" for own in (0, 1))
    spec = f"states 2\ngrid 3d\nrule r {{\n{clauses}\n}}"
    return against_numpy(peers.totalistic_step(table), spec, soup(rng, 128, 128, 128), 500)


def forest(rng):
    start = soup(rng, 1024, 1024, states=3)
    return against_numpy(peers.forest_step(0.05, 0.0001), FOREST, start, 1000, exact=False)


def life_against(name, peer, side, steps, rng):
    return against(name, peer, cadsl.rule("B3/S23"), soup(rng, side, side), steps)


def golly(rule, algorithm, side=1024, steps=1000):
    return partial(against_golly, rule, algorithm, side, steps)


def random_range(rng):
    low = rng.integers(30, 40)
    return f"R5,C0,M1,S{low}..{low + rng.integers(20, 30)},B{low}..{low + rng.integers(8, 15)},NM"


ROWS = {
    "Life, 2048², 1,000 steps": golly("B3/S23", "QuickLife", 2048),
    "B34/S34, the same": golly("B34/S34", "QuickLife", 2048),
    "random Life-like, the same": golly(life_like, "QuickLife", 2048),
    "random isotropic, the same": golly(isotropic, "QuickLife", 2048),
    "Generations 345/2/4, 512², 500 steps": golly("345/2/4", "Generations", 512, 500),
    "random Generations, 512², 100 steps": golly(generations, "Generations", 512, 100),
    "Bosco, 1024², 1,000 steps": golly("R5,C0,M1,S34..58,B34..45,NM", "Larger than Life"),
    "random radius 5, the same": golly(random_range, "Larger than Life"),
    "Wireworld table, 512², 200 steps": golly("WireWorld", "RuleLoader", 512, 200),
    "4 rules, 1,024 × 32 cells, all 32 frames": partial(lines, 4, 2, 1024, 32, 31, False),
    "elementary, 1,024 × 1,024, 1,000 steps": partial(lines, 1, 2, 1024, 1024, 1000, True),
    "8 allocated rules, the same": partial(lines, 8, 2, 1024, 1024, 1000, True),
    "200 allocated rules, the same": partial(lines, 200, 2, 1024, 1024, 1000, True),
    "3-state 1-D, the same": partial(lines, 1, 3, 1024, 1024, 1000, True),
    "second-order, the same": second_order,
    "Margolus, 1024², 1,000 steps": blocks,
    "3-D totalistic, 128³, 500 steps": space,
    "forest fire, 1024², 1,000 steps": forest,
    "glider gun, infinite, 10,000 steps": partial(on_the_plane, GUN),
    "acorn, infinite, 10,000 steps": partial(on_the_plane, "bo$3bo$2o2b3o!"),
    "Life, 1024², 100 steps": partial(life_against, "CAX", peers.cax_life, 1024, 100),
    "Life, 100², 20 steps": partial(life_against, "CellPyLib", peers.cellpylib_life, 100, 20),
}


def measure(name, seed):
    for outcome in ("cell(3)", "previous"):  # The first is a short job, and the second starts LLVM.
        cadsl.parse(f"states 2\ngrid 8\nrule unrelated {{ _ -> {outcome} }}").run(steps=1)
    updates, first, again, peer, seconds = ROWS[name](np.random.default_rng(seed))
    rate = f"{updates / again / 1e9:.3g}" if updates else ""
    times = (f"{1000 * t:,.{int(t < 0.1)}f}" for t in (first, again, seconds))
    ratios = (
        f"{seconds / t:,.{2 if seconds < t else int(seconds < 20 * t)}f}×" for t in (first, again)
    )
    return [name, next(times), next(times), rate, peer, next(times), *ratios]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    os.environ["CADSL_THREADS"] = "1"
    print("| work | first, ms | again, ms | G cells/s | peer | peer, ms | first | again |")
    print("|---|--:|--:|--:|---|--:|--:|--:|")
    for name in ROWS:
        if any(word.lower() in name.lower() for word in arguments.words or [""]):
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                cells = process.submit(measure, name, arguments.seed).result()
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
