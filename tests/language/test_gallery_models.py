"""Gallery models against NumPy programs that share nothing with cadsl but the start."""

from itertools import product

import numpy as np

import cadsl
from tests.language.examples import ROOT

CROSS = [(0, 1), (0, -1), (1, 0), (-1, 0)]
MOORE, WIDE = ([p for p in product(range(-r, r + 1), repeat=2) if any(p)] for r in (1, 2))


def run(name, steps, **options):
    return cadsl.load(ROOT / "specs" / f"{name}.ca").run_layers(steps=steps, **options)


def look(grid, dx, dy):
    return np.roll(grid, (-dy, -dx), (-2, -1))


def choose(rng, movers, welcome, offsets):
    """For each mover, the flat index of a random neighbor that is welcome, and otherwise -1."""
    index = np.arange(movers.size).reshape(movers.shape)
    goals = np.stack([look(index, *place)[movers] for place in offsets], axis=1)
    tickets = welcome.ravel()[goals] * rng.random(goals.shape)
    chosen = np.full(movers.shape, -1)
    best = goals[np.arange(len(goals)), tickets.argmax(axis=1)]
    chosen[movers] = np.where(tickets.any(axis=1), best, -1)
    return chosen.ravel()


def settle(rng, goals):
    """The cells and the goals of the moves that have the highest claim on their goal."""
    cells = rng.permutation(np.flatnonzero(goals >= 0))
    cells = cells[np.unique(goals[cells], return_index=True)[1]]
    return cells, goals[cells]


def assert_alike(ours, theirs):
    """Measures of samples with the same starts differ by less than four standard errors."""
    gaps = np.subtract(ours, theirs)
    error = gaps.std(axis=0, ddof=1) / np.sqrt(len(gaps))
    assert np.all(abs(gaps.mean(axis=0)) < 4 * error)
    assert np.all(error < 0.03 * np.mean(theirs, axis=0)), "too noisy to tell a wrong model"


def test_gray_scott():
    found = run("gray_scott", 400, every=400)
    u, v = found["u"][0].astype(float), found["v"][0].astype(float)

    def laplacian(a):
        return sum((0.05 if all(p) else 0.2) * look(a, *p) for p in MOORE) - a

    for _ in range(400):
        u, v = (
            u + laplacian(u) - u * v**2 + 0.0367 * (1 - u),
            v + laplacian(v) / 2 + u * v**2 - (0.0367 + 0.0649) * v,
        )
    assert v.max() > 0.3
    assert max(abs(found["u"][-1] - u).max(), abs(found["v"][-1] - v).max()) < 1e-4


def test_trees_catch_fire_with_the_stated_chance_from_each_side():
    found = run("wildfire", 30, samples=12)
    before, after = found["frames"][:, :-1], found["frames"][:, 1:]
    height, burning, risk = found["height"][0, 0].astype(float), before == 1, 0
    for dx, dy in MOORE:
        r = np.hypot(dx, dy)
        factor = 0.3 * np.exp(2 * (height - look(height, dx, dy)) / r - 0.7 * dx / r) / r
        risk = risk + look(burning, dx, dy) * factor.astype(np.float32)
    chance = (1 - np.exp(-risk)) * (before == 0)
    assert np.array_equal(after == 2, before > 0) and not (after == 1)[chance == 0].any()
    for place in MOORE:
        exposed = look(burning, *place) & (before == 0)
        p = chance[exposed]
        assert p.sum() > 100
        assert abs((after[exposed] == 1).sum() - p.sum()) < 4 * np.sqrt((p * (1 - p)).sum())


def test_schelling():
    frames, rng = run("schelling", 30, samples=8)["frames"], np.random.default_rng(0)

    def like(town):
        same = sum(look(town, *p) == town for p in MOORE)
        return same / np.maximum(sum(look(town, *p) > 0 for p in MOORE), 1)

    def segregation(town):
        return (like(town) * (town > 0)).sum((1, 2)) / (town > 0).sum((1, 2))

    town = frames[:, 0].copy()
    for step in range(1, 31):
        cells, goals = settle(rng, choose(rng, (town > 0) & (like(town) < 0.4), town == 0, WIDE))
        town.flat[goals], town.flat[cells] = town.flat[cells], 0
        if step in (1, 5, 30):
            assert_alike(segregation(frames[:, step]), segregation(town))


def test_diffusion_limited_aggregation():
    frames = run("dla", 300, every=300, samples=96, size="32x32")["frames"]
    grid, rng = frames[:, 0].copy(), np.random.default_rng(0)
    for _ in range(300):
        stuck = (grid == 1) & np.any([look(grid == 2, *p) for p in CROSS], axis=0)
        cells, goals = settle(rng, choose(rng, (grid == 1) & ~stuck, grid == 0, CROSS))
        grid[stuck], grid.flat[goals], grid.flat[cells] = 2, 1, 0

    def measure(grid):
        """The crystal's mass, its radius of gyration, and the length of its edge."""
        crystal, squares = grid == 2, ((np.indices((32, 32)) - 16) ** 2).sum(axis=0)
        mass, edge = crystal.sum((1, 2)), sum(crystal & ~look(crystal, *p) for p in CROSS)
        return np.c_[mass, np.sqrt((crystal * squares).sum((1, 2)) / mass), edge.sum((1, 2))]

    assert_alike(measure(frames[:, -1]), measure(grid))


def test_wator():
    found, rng = run("wator", 30, samples=24), np.random.default_rng(0)
    sea = found["frames"][:, 0].copy()
    kind, age, energy = sea.ravel(), found["age"][:, 0].flatten(), found["energy"][:, 0].flatten()
    for step in range(1, 31):
        cells, goals = settle(rng, choose(rng, sea == 1, sea == 0, CROSS))
        breeds = age[cells] >= 3
        kind[goals], kind[cells] = 1, breeds
        age[goals], age[cells] = np.where(breeds, 0, age[cells] + 1), 0

        sharks = sea == 2
        prey = choose(rng, sharks, sea == 1, CROSS)
        water = choose(rng, sharks & (energy.reshape(sea.shape) > 0), sea == 0, CROSS)
        wishes = np.where(prey >= 0, prey, water)
        idle = sharks.ravel() & (wishes < 0)
        starved, waiting = idle & (energy == 0), idle & (energy > 0)
        cells, goals = settle(rng, wishes)
        eats = prey[cells] >= 0
        breeds = eats & (age[cells] == 10)
        kind[goals], kind[cells] = 2, 2 * breeds
        age[goals], age[cells] = np.where(breeds, 0, np.minimum(age[cells] + 1, 10)), 0
        energy[goals], energy[cells] = np.where(eats, 4, energy[cells] - 1), energy[cells] * breeds
        kind[starved] = age[starved] = 0
        age[waiting], energy[waiting] = np.minimum(age[waiting] + 1, 10), energy[waiting] - 1
        if step in (5, 15, 30):
            for animal in (1, 2):
                ours = found["frames"][:, step]
                assert_alike((ours == animal).sum((1, 2)), (sea == animal).sum((1, 2)))


def test_the_kaleidoscope_of_prisoners():
    frames, around = run("prisoners", 60)["frames"], [(0, 0), *MOORE]
    defects = frames[0] == 1
    for frame in frames[1:]:
        payoff = sum(look(~defects, *p) for p in around) * np.where(defects, 1.85, 1)
        best = [
            np.max([look(payoff * side, *p) for p in around], 0) for side in (defects, ~defects)
        ]
        defects = best[0] >= best[1]
        assert np.array_equal(frame, defects)
