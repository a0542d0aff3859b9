"""Freshly drawn rules that read layers, the whole grid, wide windows or a cell's past.

    python -m benchmarks.thresholds [--rules N] [--seed N] [FAMILY ...]

A rule is right if the written spec and the truth give the same run from a new start.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy.ndimage import gaussian_filter

import cadsl
from benchmarks.discovery_harness import markdown_table

Rng = np.random.Generator


@dataclass(frozen=True)
class Truth:
    """A spec, the share of each state in its starts, its layers, and how each state is `shown`."""

    text: str
    shares: tuple[float, ...] = (0.6, 0.4)
    shape: tuple[int, ...] = (48, 48)
    steps: int = 20
    layers: dict[str, np.ndarray] = field(default_factory=dict)
    shown: tuple[int, ...] = (0, 1, 2)

    def run(self, start: np.ndarray) -> np.ndarray:
        """The frames that an observer sees."""
        return np.array(self.shown)[_run(self.text, start, self)]

    def draw_start(self, rng: Rng) -> np.ndarray:
        """Independent cells."""
        return rng.choice(len(self.shares), self.shape, p=self.shares)


def _run(text: str, start: np.ndarray, truth: Truth) -> np.ndarray:
    layers = {name: it for name, it in truth.layers.items() if f"layer {name} " in text}
    return cadsl.parse(text).run(start, truth.steps, layers=layers, backend="reference")


def _draw_counts(rng: Rng) -> str:
    return ", ".join(map(str, sorted(rng.choice(range(1, 7), rng.integers(2, 4), replace=False))))


def _draw_life(rng: Rng) -> str:
    """The test of a Life-like rule."""
    born, kept = _draw_counts(rng), _draw_counts(rng)
    return f"((count(1) in {born}) if self == 0 else (count(1) in {kept}))"


def _draw_edges(rng: Rng) -> str:
    return f"grid 2d {rng.choice(['periodic', 'fixed', 'reflect'])}"


def _with_layers(rng: Rng, body: str, shares: tuple[float, ...] = (0.6, 0.4)) -> Truth:
    """Six layers are given, of which the rule reads one or two."""
    height = gaussian_filter(rng.normal(size=(48, 48)), 3, mode="wrap")
    layers = {
        "fuel": rng.random((48, 48)),
        "height": (height / height.std() * 200 + 1000).astype(np.float32),
        "soil": rng.choice([11, 21, 42, 71, 95], (48, 48)),
        "need": rng.integers(1, 6, (48, 48)),
        "rain": rng.gamma(2, 10, (7, 48, 48)),
        "road": rng.integers(0, 500, (48, 48)),
    }
    kinds = {name: "real" if it.dtype.kind == "f" else "in 0..500" for name, it in layers.items()}
    heads = [f"layer {name} {kind} given" for name, kind in kinds.items() if name in body]
    text = "\n".join([f"states {len(shares)}", _draw_edges(rng), *heads, f"rule r {{ {body} }}"])
    return Truth(text, shares, layers=layers)


def _draw_test(rng: Rng, *names: str) -> str:
    bounds = {
        "fuel": rng.integers(25, 75) / 100,
        "height": rng.integers(88, 112) * 10,
        "rain": rng.integers(10, 26),
        "road": rng.integers(15, 35) * 10,
    }
    name = rng.choice(names or list(bounds))
    return f"{name} {rng.choice(['<', '>'])} {bounds[name]}"


def _switch(rng: Rng, test: str) -> str:
    return f"_ -> {_draw_life(rng)} when {test}\n _ -> {_draw_life(rng)}"


def _burn(rng: Rng, test: str) -> Truth:
    return _with_layers(rng, f"0 -> 1 when {test}\n 1 -> 2\n 2 -> 0", (0.85, 0.1, 0.05))


def _draw_band(rng: Rng) -> Truth:
    low, high = rng.integers(10, 40) / 100, rng.integers(60, 90) / 100
    return _burn(rng, f"count(1) > 0 and fuel > {low} and fuel < {high}")


def _draw_pair(rng: Rng) -> Truth:
    tests = _draw_test(rng, "fuel", "rain"), _draw_test(rng, "height", "road")
    joint = f" {rng.choice(['and', 'or'])} "
    return _burn(rng, f"count(1) > 0 and ({joint.join(tests)})")


def _draw_classes(rng: Rng) -> Truth:
    chosen = ", ".join(map(str, rng.choice([11, 21, 42, 71, 95], 2, replace=False)))
    return _with_layers(rng, _switch(rng, f"(soil in {chosen})"))


def _draw_comparison(rng: Rng) -> Truth:
    test = rng.choice(["count(1) >= need", "count(1) / 8 > fuel", "count(1) * fuel > 0.7"])
    return _with_layers(rng, f"0 -> 1 when {test}\n 1 -> 0 when count(1) > {rng.integers(2, 6)}")


def _draw_slope(rng: Rng) -> Truth:
    test = f"other.height {rng.choice(['<', '>'])} height"
    cells = rng.choice(["moore", "von_neumann"])
    return _burn(rng, f"count(other == 1 and {test} over {cells}) > 0")


def _draw_feedback(rng: Rng) -> Truth:
    """A sparse rule above a density, and a fertile one below it."""
    above = rng.choice(["count(1) == 3 or self == 1 and count(1) == 2", "count(1) in 3, 6"])
    below = rng.choice(["count(1) in 2..4", "count(1) in 3..5", "count(1) in 2, 3"])
    body = f"_ -> {above} when density(1) > {rng.integers(26, 34) / 100}\n _ -> {below}"
    return Truth(f"states 2\n{_draw_edges(rng)}\nrule r {{ {body} }}", steps=30)


def _draw_window(rng: Rng) -> Truth:
    cells = f"{rng.choice(['moore', 'disc'])} {rng.integers(4, 11)}"
    test = f"mean(other == 1 over {cells}) > {rng.integers(30, 42) / 100}"
    body = f"0 -> 1 when count(1) in 2..3 and not {test}\n 1 -> 0 when count(1) not in 2..4"
    return Truth(f"states 2\n{_draw_edges(rng)}\nrule r {{ {body} }}", steps=12)


def _draw_distance(rng: Rng) -> Truth:
    body = f"2 -> 2\n {_switch(rng, f'distance(2) < {rng.integers(4, 10) + 0.5}')}"
    return Truth(f"states 3\n{_draw_edges(rng)}\nrule r {{ {body} }}", (0.6, 0.395, 0.005))


def _hide_dying(rng: Rng, grid: str, born: str, kept: str, shape: tuple[int, ...]) -> Truth:
    """The states after the first two are seen as 0. The data starts with some cells in them."""
    states = int(rng.integers(4, 11))
    body = f"0 -> 1 when {born}\n 0 -> 0\n 1 -> 1 when {kept}\n _ -> (self + 1) % {states}"
    shares = (0.5, 0.25, *[0.25 / (states - 2)] * (states - 2))
    text = f"states {states}\n{grid}\nrule r {{ {body} }}"
    return Truth(text, shares, shape, 40, shown=(0, 1, *[0] * (states - 2)))


def _draw_ageing(rng: Rng) -> Truth:
    ill, immune = rng.integers(2, 6), rng.integers(2, 9)
    body = f"""0 -> 1 when count(1) >= {rng.integers(1, 4)}
        1 -> 2, age = 0 when age >= {ill}\n 2 -> 0, age = 0 when age >= {immune}
        1, 2 -> age = min(age + 1, 9)"""
    text = f"states 3\nlayer age in 0..9\n{_draw_edges(rng)}\nrule r {{ {body} }}"
    return Truth(text, (0.6, 0.15, 0.25), steps=40)


FAMILIES: dict[str, Callable[[Rng], Truth]] = {
    "one threshold": lambda rng: _with_layers(rng, _switch(rng, _draw_test(rng))),
    "a band": _draw_band,
    "two layers": _draw_pair,
    "categories": _draw_classes,
    "count against layer": _draw_comparison,
    "uphill": _draw_slope,
    "density": _draw_feedback,
    "wide window": _draw_window,
    "distance": _draw_distance,
    "refractory": lambda rng: _hide_dying(
        rng, _draw_edges(rng), f"count(1) >= {rng.integers(1, 3)}", "0 > 1", (48, 48)
    ),
    "Generations": lambda rng: _hide_dying(
        rng, "", f"count(1) in {_draw_counts(rng)}", f"count(1) in {_draw_counts(rng)}", (48, 48)
    ),
    "refractory, 1-D": lambda rng: _hide_dying(
        rng, "grid 1d", f"count(1 in radius {rng.integers(1, 4)}) in 1, 2", "count(1) == 1", (400,)
    ),
    "ages": _draw_ageing,
}


def is_right(found: cadsl.Discovery, truth: Truth, rng: Rng) -> bool:
    """Whether both give the same run from a new start, in which nothing is hidden."""
    start = np.array(truth.shown)[truth.draw_start(rng)]
    return found.has_rule and np.array_equal(_run(found.source, start, truth), truth.run(start))


def measure(family: str, rules: int, seed: int) -> list[object]:
    """One row of the table."""
    trials = []
    for number in range(rules):
        rng = np.random.default_rng([seed, number, list(FAMILIES).index(family)])
        truth = FAMILIES[family](rng)
        frames, began = truth.run(truth.draw_start(rng)), time.process_time()
        found = cadsl.discover(frames, layers=truth.layers, evaluations=0, time_limit=20)
        seconds, exact = time.process_time() - began, found.verdict == "exact"
        right = exact and is_right(found, truth, rng)
        trials.append((exact, right, exact and not right and not found.doubts, seconds))
    *counts, seconds = np.transpose(trials)
    return [family, *(f"{it.sum():.0f}/{rules}" for it in counts), f"{np.median(seconds):.1f}"]


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", default=list(FAMILIES))
    parser.add_argument("--rules", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    markdown_table(
        ["family", "exact", "and right", "wrong, no doubt", "median CPU s"],
        (measure(family, given.rules, given.seed) for family in given.families),
    )


if __name__ == "__main__":
    main()
