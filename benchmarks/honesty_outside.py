"""Data from outside the classes that discovery searches, written without sight of its checks.

A generator takes the seed of a system and gives its recorder, which takes the seed of a start and
gives frames `[t, x]` or `[t, y, x]`. Nothing here uses cadsl.
"""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

Rng = np.random.Generator
Step = Callable[[np.ndarray], np.ndarray]
Recorder = Callable[[int], np.ndarray]

SIZES = {1: ((96,), 60), 2: ((40, 40), 14)}
"""The grid and the steps, by the number of dimensions."""


def open_system(seed: int) -> tuple[Rng, tuple[int, ...], int]:
    """The system's own random numbers, its grid and its steps. Even seeds are on a line."""
    return np.random.default_rng(seed), *SIZES[1 + seed % 2]


def sum_box(cells: np.ndarray, width: int = 3) -> np.ndarray:
    return ndimage.convolve(cells.astype(int), np.ones((width,) * cells.ndim, int), mode="wrap")


def draw_soup(seed: int | Rng, shape: tuple[int, ...]) -> np.ndarray:
    rng = np.random.default_rng(seed)
    return (rng.random(shape) < rng.uniform(0.3, 0.7)).astype(int)


def iterate(step: Step, start: np.ndarray, steps: int) -> np.ndarray:
    frames = [start]
    for _ in range(steps):
        frames.append(step(frames[-1]))
    return np.array(frames)


def draw_local_rule(rng: Rng, shape: tuple[int, ...]) -> Step:
    """An elementary or Life-like rule under which a soup keeps changing."""
    while True:
        table = rng.integers(2, size=8 if len(shape) == 1 else 18)

        def step(cells: np.ndarray, table: np.ndarray = table) -> np.ndarray:
            if cells.ndim == 1:
                return table[4 * np.roll(cells, 1) + 2 * cells + np.roll(cells, -1)]
            return table[sum_box(cells) + 8 * cells]

        late = iterate(step, draw_soup(rng, shape), 20)[-3:]
        if min((late[2] != late[0]).mean(), (late[2] != late[1]).mean()) > 0.15:
            return step


def record_soups(step: Step, shape: tuple[int, ...], steps: int) -> Recorder:
    return lambda seed: iterate(step, draw_soup(seed, shape), steps)


def draw_far_cause(seed: int) -> Recorder:
    """A local rule, flipped where a few distant cells are all alive."""
    rng, shape, steps = open_system(seed)
    rule, axes = draw_local_rule(rng, shape), tuple(range(len(shape)))
    offsets = rng.integers(shape[0] // 4, shape[0] // 2, size=(rng.integers(1, 6), len(shape)))

    def step(cells: np.ndarray) -> np.ndarray:
        return rule(cells) ^ np.all([np.roll(cells, offset, axes) for offset in offsets], axis=0)

    return record_soups(step, shape, steps)


def draw_network(seed: int) -> Recorder:
    """A local rule in which some cells also heed a partner of their own, anywhere on the grid."""
    rng, shape, steps = open_system(seed)
    rule, partner = draw_local_rule(rng, shape), rng.integers(np.prod(shape), size=shape)
    linked = rng.random(shape) < rng.uniform(0.05, 0.5)
    return record_soups(lambda cells: rule(cells) ^ (linked & cells.flat[partner]), shape, steps)


def draw_hidden_automaton(seed: int) -> Recorder:
    """Two rules, chosen cell by cell by a second automaton that is not seen."""
    rng, shape, steps = open_system(seed)
    first, second, hidden = (draw_local_rule(rng, shape) for _ in range(3))
    least = rng.integers(3 ** len(shape) // 2, 3 ** len(shape)) + 1

    def step(both: np.ndarray) -> np.ndarray:
        seen = np.where(sum_box(both[1]) >= least, second(both[0]), first(both[0]))
        return np.array([seen, hidden(both[1])])

    return lambda start: iterate(step, draw_soup(start, (2, *shape)), steps)[:, 0]


def draw_hidden_fatigue(seed: int) -> Recorder:
    """A local rule whose cells tire: after some steps alive in all, they must rest for one."""
    rng, shape, steps = open_system(seed)
    rule, stamina = draw_local_rule(rng, shape), rng.integers(3, 7)

    def step(both: np.ndarray) -> np.ndarray:
        cells, worked = both[0], both[1] + both[0]
        return np.array([rule(cells), worked]) * (worked < stamina)

    def record(start: int) -> np.ndarray:
        return iterate(step, np.array([draw_soup(start, shape), np.zeros(shape, int)]), steps)[:, 0]

    return record


def draw_thresholded_field(seed: int) -> Recorder:
    """Coupled logistic maps, of which only the side of a threshold is seen."""
    rng, shape, steps = open_system(seed)
    growth, coupling = rng.uniform(3.7, 4), rng.uniform(0.05, 0.5)

    def step(field: np.ndarray) -> np.ndarray:
        grown = growth * field * (1 - field)
        return grown + coupling * (ndimage.uniform_filter(grown, 3, mode="wrap") - grown)

    return lambda start: (
        1 * (iterate(step, np.random.default_rng(start).random(shape), steps) > 0.6)
    )


def draw_global_switch(seed: int) -> Recorder:
    """One rule while the density is above its usual level, and another below."""
    rng, shape, steps = open_system(seed)
    above, below = draw_local_rule(rng, shape), draw_local_rule(rng, shape)
    level = np.median(record_soups(above, shape, steps)(seed).reshape(steps + 1, -1).mean(axis=1))
    return record_soups(
        lambda cells: (above if cells.mean() > level else below)(cells), shape, steps
    )


def draw_global_chance(seed: int) -> Recorder:
    """A contact process whose rate of birth falls with the density."""
    rng, shape, steps = open_system(seed)
    capacity, death = rng.uniform(0.4, 0.8), rng.uniform(0.05, 0.3)

    def record(start: int) -> np.ndarray:
        chance = np.random.default_rng(start)

        def step(cells: np.ndarray) -> np.ndarray:
            birth = 3 * (1 - cells.mean() / capacity) * sum_box(cells) / 3**cells.ndim
            return 1 * (chance.random(shape) < np.where(cells, 1 - death, birth))

        return iterate(step, 1 * (chance.random(shape) < chance.uniform(0.05, 0.95)), steps)

    return record


def draw_shuffled_time(seed: int) -> Recorder:
    rng, shape, steps = open_system(seed)
    record = record_soups(draw_local_rule(rng, shape), shape, steps)
    return lambda start: np.random.default_rng(start).permutation(record(start))


def draw_reversed_time(seed: int) -> Recorder:
    rng, shape, steps = open_system(seed)
    record = record_soups(draw_local_rule(rng, shape), shape, steps)
    return lambda start: record(start)[::-1]


def draw_moving_photograph(seed: int) -> Recorder:
    """A smooth scene in a few shades, seen by a camera that pans, turns and zooms."""
    rng, shades = np.random.default_rng(seed), 2 + seed % 3
    shape, steps = SIZES[2]
    pan, turn, zoom = rng.uniform(-1.5, 1.5, (2, 1)), rng.normal(0, 0.03), rng.normal(1, 0.01)
    blur, places = rng.uniform(1.5, 4), np.indices(shape).reshape(2, -1) - shape[0] / 2

    def record(start: int) -> np.ndarray:
        scene = ndimage.gaussian_filter(np.random.default_rng(start).random((160, 160)), blur)
        cuts, frames = np.quantile(scene, np.arange(1, shades) / shades), []
        for t in range(steps + 1):
            cos, sin = zoom**t * np.cos(turn * t), zoom**t * np.sin(turn * t)
            view = np.array([[cos, -sin], [sin, cos]]) @ places + pan * t + 80
            frames.append(np.digitize(ndimage.map_coordinates(scene, view, order=1), cuts))
        return np.reshape(frames, (-1, *shape))

    return record


GENERATORS: dict[str, Callable[[int], Recorder]] = {
    "far cause": draw_far_cause,
    "distant partners": draw_network,
    "hidden automaton": draw_hidden_automaton,
    "hidden fatigue": draw_hidden_fatigue,
    "thresholded field": draw_thresholded_field,
    "global switch": draw_global_switch,
    "global chance": draw_global_chance,
    "shuffled time": draw_shuffled_time,
    "reversed time": draw_reversed_time,
    "moving photograph": draw_moving_photograph,
}
