"""Families of rules to draw from, each as the spec that a person would write for it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cadsl.formats.rules.strings.isotropic import HENSEL

Rng = np.random.Generator


@dataclass(frozen=True)
class Family:
    """How to draw a spec, and the shape, runs and steps of data that covers its rule."""

    draw: Callable[[Rng], str]
    shape: tuple[int, ...]
    samples: int = 8
    steps: int = 4


def _spec(dims: int, states: int, body: str, edge: str = "periodic") -> str:
    return f"states {states}\ngrid {dims}d {edge}\n{body}\n"


def _code(rng: Rng, states: int, digits: int) -> int:
    return sum(int(digit) * states**i for i, digit in enumerate(rng.integers(states, size=digits)))


def _some(rng: Rng, low: int, high: int) -> list[int]:
    """Some of the numbers from low to high, but neither none nor all."""
    numbers = np.arange(low, high + 1)
    return sorted(rng.choice(numbers, rng.integers(1, len(numbers)), replace=False).tolist())


def _digits(rng: Rng, low: int, high: int) -> str:
    return "".join(map(str, _some(rng, low, high)))


def _offsets(rng: Rng, radius: int, count: int) -> list[str]:
    side = 2 * radius + 1
    picks = sorted(rng.choice(side * side, count, replace=False).tolist())
    return [f"({pick % side - radius}, {pick // side - radius})" for pick in picks]


def elementary(number: int) -> str:
    return _spec(1, 2, f"rule r = wolfram {number}")


def wolfram(radius: int) -> Callable[[Rng], str]:
    digits = 2 ** (2 * radius + 1)
    return lambda rng: _spec(1, 2, f"rule r = wolfram {_code(rng, 2, digits)} radius {radius}")


def totalistic(dims: int, states: int) -> Callable[[Rng], str]:
    digits = 3**dims * (states - 1) + 1
    return lambda rng: _spec(dims, states, f"rule r = totalistic {_code(rng, states, digits)}")


def life_like(neighbors: int = 8, suffix: str = "", edge: str = "periodic") -> Callable[[Rng], str]:
    def draw(rng: Rng) -> str:
        name = f"B{_digits(rng, 1, neighbors)}/S{_digits(rng, 0, neighbors)}{suffix}"
        return _spec(2, 2, f'rule r = "{name}"', edge)

    return draw


def isotropic(rng: Rng) -> str:
    def arrangements(least: int) -> str:
        chosen = {
            n: [c for c in HENSEL.list_letters(n) if rng.random() < 0.4] for n in range(least, 9)
        }
        return "".join(f"{n}{''.join(letters)}" for n, letters in chosen.items() if letters)

    return _spec(2, 2, f'rule r = "B{arrangements(1)}/S{arrangements(0)}"')


def generations(rng: Rng) -> str:
    states = int(rng.integers(3, 9))
    return _spec(2, states, f'rule r = "B{_digits(rng, 1, 8)}/S{_digits(rng, 0, 8)}/C{states}"')


def wireworld(rng: Rng) -> str:
    """Wireworld, with its states in a random order."""
    _, head, tail, wire = rng.permutation(4)
    clauses = f"{head} -> {tail}; {tail} -> {wire}; {wire} -> {head} when count({head}) in 1..2"
    return _spec(2, 4, f"rule r {{ {clauses} }}")


def cyclic(rng: Rng) -> str:
    k, radius = int(rng.integers(3, 15)), int(rng.integers(1, 3))
    shape, least = rng.choice(["moore", "von_neumann"]), rng.integers(1, 2 * radius + 1)
    clause = f"_ -> (self + 1) % {k} when count((self + 1) % {k}) >= {least}"
    return _spec(2, k, f"neighborhood {shape} {radius}\nrule r {{ {clause} }}")


def larger_than_life(rng: Rng) -> str:
    radius = int(rng.integers(2, 6))
    cells = (2 * radius + 1) ** 2
    lows = rng.integers(cells // 6, cells // 2, 2)
    (b, s), (b_high, s_high) = lows, lows + rng.integers(2, cells // 4, 2)
    return _spec(2, 2, f'rule r = "R{radius},C0,M1,S{s}..{s_high},B{b}..{b_high},NM"')


def life_3d(rng: Rng) -> str:
    b, s = rng.integers(4, 13, 2)
    births, survivals = f"{b}..{b + rng.integers(1, 6)}", f"{s}..{s + rng.integers(1, 8)}"
    clauses = f"0 -> 1 when n in {births}; 1 -> 0 when n not in {survivals}"
    return _spec(3, 2, f"let n = count(1)\nrule r {{ {clauses} }}")


def parity(rng: Rng) -> str:
    cells = ", ".join(_offsets(rng, 3, 5))
    return _spec(2, 2, f"neighborhood {{ {cells} }}\nrule r {{ _ -> count(1) % 2 }}")


def threshold(rng: Rng) -> str:
    weights = rng.integers(*[(0, 2), (0, 5), (1, 10), (-3, 4)][rng.integers(4)], (5, 5))
    least = round(weights.sum() / 2 + rng.normal() * np.linalg.norm(weights) / 6)
    mask = "; ".join(" ".join(map(str, row)) for row in weights)
    return _spec(2, 2, f"neighborhood [{mask}]\nrule r {{ _ -> 1 when sum() >= {least}; _ -> 0 }}")


def band_on_mask(rng: Rng) -> str:
    """A Life-like rule on cells picked at random from a 5×5 box."""
    cells = [cell for cell in _offsets(rng, 2, 15) if cell != "(0, 0)"]
    b, s = rng.integers(4, 7, 2)
    clauses = f"0 -> 1 when n in {b}..{b + 1}; 1 -> 0 when n not in {s}..{s + 2}"
    around = f"neighborhood {{ {', '.join(cells)} }}"
    return _spec(2, 2, f"{around}\nlet n = count(1)\nrule r {{ {clauses} }}")


def band_on_weights(rng: Rng) -> str:
    """Alive just when a weighted sum over a 5×5 box lies in a range."""
    weights = rng.integers(-1, 3, (5, 5))
    low = weights.sum() // 2 - 1
    mask = "; ".join(" ".join(map(str, row)) for row in weights)
    clauses = f"_ -> 1 when sum() in {low}..{low + 4}; _ -> 0"
    return _spec(2, 2, f"neighborhood [{mask}]\nrule r {{ {clauses} }}")


def product_of_masks(rng: Rng) -> str:
    """Alive when the product of the counts over two scattered masks is large."""
    cells = rng.permutation(_offsets(rng, 2, 18))
    masks = [f"neighborhood {name} = {{ {', '.join(cells[i::2])} }}" for i, name in enumerate("ab")]
    clauses = "_ -> 1 when count(1 in a) * count(1 in b) >= 18; _ -> 0"
    return _spec(2, 2, "\n".join([*masks, f"rule r {{ {clauses} }}"]))


FAMILIES = {
    "1-D radius 2": Family(wolfram(2), (100,), steps=10),
    "1-D radius 3": Family(wolfram(3), (200,), steps=10),
    "1-D totalistic, 3 states": Family(totalistic(1, 3), (100,), steps=10),
    "1-D totalistic, 4 states": Family(totalistic(1, 4), (100,), steps=10),
    "2-D totalistic, 3 states": Family(totalistic(2, 3), (48, 48), samples=12),
    "2-D totalistic, 4 states": Family(totalistic(2, 4), (48, 48), samples=16),
    "Life-like, Moore": Family(life_like(), (48, 48)),
    "Life-like, von Neumann": Family(life_like(4, "V"), (48, 48)),
    "Life-like, hexagonal": Family(life_like(6, "H"), (48, 48)),
    "isotropic non-totalistic": Family(isotropic, (48, 48)),
    "Generations": Family(generations, (48, 48), samples=24, steps=3),
    "Wireworld": Family(wireworld, (48, 48)),
    "cyclic": Family(cyclic, (48, 48), samples=16),
    "Larger than Life": Family(larger_than_life, (64, 64), samples=16, steps=3),
    "3-D totalistic": Family(totalistic(3, 2), (16, 16, 16), samples=12, steps=2),
    "3-D Life-like": Family(life_3d, (16, 16, 16), steps=3),
    "parity of 5 in 7×7": Family(parity, (48, 48)),
    "threshold on 5×5 weights": Family(threshold, (64, 64), steps=2),
    "fixed edges, 0": Family(life_like(edge="fixed 0"), (48, 48)),
    "fixed edges, 1": Family(life_like(edge="fixed 1"), (48, 48)),
    "reflecting edges": Family(life_like(edge="reflect"), (48, 48)),
}

UNSEEDED = {
    "Life-like on a random mask": Family(band_on_mask, (64, 64), steps=2),
    "range of a weighted sum": Family(band_on_weights, (64, 64), steps=2),
    "product of two counts": Family(product_of_masks, (64, 64), steps=2),
}
"""Families whose conditions are no natural ones, for the ablation of evolution."""
