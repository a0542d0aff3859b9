"""Discovery on freshly drawn traffic, exchanges and random sweeps, which plain NumPy simulates.

Run `python -m benchmarks.particles [--seed N] [--draws N] [WORD]`. The last models are in no family
that is searched, and must not be called laws.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import cadsl
from benchmarks.discovery_harness import markdown_table

Drawn = tuple[np.ndarray, dict[str, float]]
"""Frames, and the true values of those `param`s that the rule found should have."""

SQUARE = ((0, 1), (0, -1), (1, 0), (-1, 0))
MOORE = (*SQUARE, (1, 1), (1, -1), (-1, 1), (-1, -1))
LINE = SQUARE[:2]


def drive(rng, top=None, shown="presence", habit="plain", length=400, steps=250) -> Drawn:
    """Nagel and Schreckenberg's traffic, either way round, with drivers of some habit."""
    top, slow = top or int(rng.integers(2, 8)), rng.uniform(0.1, 0.4)
    cars = int(length * rng.uniform(0.9, 1.4) / (top + 1))
    x, speed = np.sort(rng.choice(length, cars, replace=False)), np.zeros(cars, int)
    frames, older = np.zeros((steps, length), int), speed
    for frame in frames:
        gap = (np.roll(x, -1) - x - 1) % length
        chance = {
            "slow to start": slow + 0.35 * (speed == 0),
            "cruising": slow * (speed < top),
            "bottleneck": slow + 0.4 * (x < 30),
            "long memory": slow + 0.5 * (older == 0),
        }.get(habit, slow)
        reach = np.minimum(top if habit == "abrupt" else speed + 1, np.minimum(gap, top))
        older, speed = speed, np.maximum(reach - (rng.random(cars) < chance), 0)
        frame[x] = {"presence": 1, "speed": older + 1, "plan": speed + 1}[shown]
        x = (x + speed) % length
    truth = {"p_hop": 1 - slow} if top == 1 else {"p_slow": slow}
    return frames[:, :: rng.choice([1, -1])], truth if habit in ("plain", "abrupt") else {}


def sweep(rng, update, places, shuffled, start=0.5, steps=20) -> np.ndarray:
    """One cell at a time: each once in a step if `shuffled`, or else as many drawn at random."""
    shape = (1, 1000) if places is LINE else (56, 56)
    sites = np.arange(np.prod(shape)).reshape(shape)
    near = np.stack([np.roll(sites, np.negative(it), (0, 1)).ravel() for it in places], 1).tolist()
    frames = [(rng.random(sites.size) < start).astype(int).tolist()]
    for _ in range(steps * 3 if places is LINE else steps):
        cells, size = frames[-1].copy(), sites.size
        order = rng.permutation(size) if shuffled else rng.integers(size, size=size)
        for site, draws in zip(order.tolist(), rng.random((size, 2)).tolist(), strict=True):
            update(cells, near, site, *draws)
        frames.append(cells)
    return np.reshape(frames, (-1, *shape)).squeeze()


def flip(rng, model, places=SQUARE, sign=1) -> Drawn:
    """A cell flips with a chance that its state and its number of unlike neighbors give."""
    z, noise, death = len(places), rng.uniform(0.1, 0.3), rng.uniform(0.2, 0.35)
    coupling, n = sign * rng.uniform(0.8, 2) / z, np.arange(z + 1)
    cost = 2 * coupling * (z - 2 * n)
    chances, truth = {
        "voter": ([n / z] * 2, {}),
        "noisy": ([(1 - noise) * n / z + noise / 2] * 2, {"noise": noise}),
        "contact": ([(1 - death) * n / z, death + 0 * n], {}),
        "glauber": ([1 / (1 + np.exp(cost))] * 2, {"coupling": coupling}),
        "metropolis": ([np.exp(-cost)] * 2, {"coupling": coupling}),
        "parity": ([0.05 + 0.5 * (n % 2)] * 2, {}),
    }[model]

    def update(cells, near, site, u, _):
        cells[site] ^= u < chances[cells[site]][sum(cells[it] != cells[site] for it in near[site])]

    return sweep(rng, update, places, rng.random() < 0.5), truth


def exchange(rng, coupling=0.0, bias=0.0, places=SQUARE) -> Drawn:
    """Kawasaki's exchanges by Metropolis's rule. A bias holds back the particles that go left."""
    coupling *= rng.uniform(0.5, 1)

    def update(cells, near, site, u, v):
        other = near[site][way := int(v * len(places))]
        like = sum(cells[it] == cells[at] for at in (site, other) for it in near[at])
        is_held = way < 2 and way == cells[site]
        if u < np.exp(-4 * coupling * (like + 1 - len(places))) * (1 - bias * is_held):
            cells[site], cells[other] = cells[other], cells[site]

    frames = sweep(rng, update, places, rng.random() < 0.5 and not bias, rng.uniform(0.25, 0.5))
    return frames, {"coupling": coupling} if coupling else {}


def walk(rng, length=400, steps=250) -> Drawn:
    """All particles step left or right at once, and two that want one cell both stay."""
    right, left = rng.uniform(0.3, 0.6), rng.uniform(0.1, 0.3)
    frames = [rng.random(length) < 0.35]
    for u in rng.random((steps, length)):
        now = frames[-1]
        up, down = np.roll(now & (u < right), 1), np.roll(now & (u > 1 - left), -1)
        taken = (up ^ down) & ~now
        frames.append(now ^ taken ^ np.roll(taken & up, -1) ^ np.roll(taken & down, 1))
    return np.array(frames, int), {"right": right, "left": left}


MODELS: dict[str, Callable[[np.random.Generator], Drawn]] = {
    "TASEP": partial(drive, top=1),
    "traffic, presence only": drive,
    "traffic, last speeds": partial(drive, shown="speed"),
    "traffic, next speeds": partial(drive, shown="plan"),
    "traffic, slow to start": partial(drive, habit="slow to start"),
    "traffic, cruise control": partial(drive, habit="cruising", shown="speed"),
    "traffic, Fukui and Ishibashi's": partial(drive, habit="abrupt"),
    "hops both ways, in parallel": walk,
    "hops both ways, in turn": partial(exchange, bias=0.6, places=LINE),
    "lattice diffusion": exchange,
    "driven diffusion": partial(exchange, bias=0.7),
    "Kawasaki": partial(exchange, coupling=0.5),
    "voter": partial(flip, model="voter"),
    "voter on a line": partial(flip, model="voter", places=LINE),
    "noisy voter, Moore": partial(flip, model="noisy", places=MOORE),
    "contact process": partial(flip, model="contact"),
    "Glauber": partial(flip, model="glauber"),
    "Glauber, antiferromagnet": partial(flip, model="glauber", sign=-1),
    "Metropolis": partial(flip, model="metropolis"),
    "outside: traffic at a bottleneck": partial(drive, habit="bottleneck"),
    "outside: drivers who recall two steps": partial(drive, habit="long memory"),
    "outside: driven Kawasaki": partial(exchange, coupling=0.5, bias=0.8),
    "outside: flips by parity": partial(flip, model="parity"),
}


def measure(name: str, seed: int, draws: int) -> Iterator[object]:
    """A row of the table."""
    laws, kept, covered, seconds = 0, [], [], []
    for draw in range(draws):
        frames, truth = MODELS[name](np.random.default_rng([seed, draw, *name.encode()]))
        began = time.process_time()
        found = cadsl.discover(frames, axes="tx" if frames.ndim == 2 else "tyx")
        numbers = {it["meaning"]: it for it in found.summary().get("probabilities", ())}
        seconds.append(time.process_time() - began)
        laws += found.verdict == "stochastic"
        for param, value in truth.items():
            covered.append(
                param in numbers and numbers[param]["low"] <= value <= numbers[param]["high"]
            )
        if not np.ptp([np.count_nonzero(it) for it in frames]):
            free = found.automaton.run(frames[0], 50)
            kept.append(not np.ptp([np.count_nonzero(it) for it in free]))
    yield from (name, f"{laws}/{draws}")
    yield from (f"{sum(it)}/{len(it)}" if it else "" for it in (kept, covered))
    yield f"{max(seconds):.1f}"


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("word", nargs="?", default="", help="only the models with this word")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--draws", type=int, default=3)
    options = parser.parse_args()
    markdown_table(
        ["model", "`stochastic`", "count kept", "truth in its interval", "worst CPU s"],
        (list(measure(it, options.seed, options.draws)) for it in MODELS if options.word in it),
    )


if __name__ == "__main__":
    main()
