"""Seeded random specs with layers, moves and real numbers, for comparing back ends."""

import numpy as np

from cadsl.engine import reference
from cadsl.engine.simulation import Simulation
from cadsl.language.reader import parse_spec
from tests.random_rules import pick

WHOLE_FAMILIES = (
    "layers", "given", "neighbors", "gathers", "chance", "moves", "sweeps", "blocks", "events",
    "allocated",
)  # fmt: skip
REAL_FAMILIES = ("reals", "kernels")
"""These have real layers, so back ends agree on one step only to within rounding."""

_SIDES = {1: (2, 6, 34, 66), 2: (2, 4, 10, 18), 3: (2, 4, 6)}
_WHOLE_FORMS = (
    "({} + {})", "({} - {})", "({} * {} % 17)", "({} // 3)", "min({}, {})", "({} > {})",
    "({} if {} % 2 == 0 else {})", "({} & 6)", "({} xor {})", "clamp({}, 0, 9)",
    "({} / 3 > {} / 4)",
)  # fmt: skip
_REAL_FORMS = (
    "({} + {})", "({} * 0.5 - {})", "tanh({})", "sin({})", "logistic({})", "max({}, {})",
    "({} / (1 + abs({})))", "sqrt(abs({}) + 1)",
)  # fmt: skip


def _fill(rng, forms, leaves, depth=2):
    if not depth:
        return pick(rng, leaves)
    form = pick(rng, forms)
    parts = (_fill(rng, forms, leaves, rng.integers(depth)) for _ in range(form.count("{}")))
    return form.format(*parts)


def _write_rules(rng, family, dims):
    """The statements that make the family what it is."""

    def offset():
        return ", ".join(map(str, rng.integers(-2, 3, dims)))

    cells = pick(rng, ("moore", "von_neumann", "von_neumann 2", "moore with self"))
    leaves = ["self", "age", "2", f"age({offset()})", f"cell({offset()})", "count(b)", "load"]
    leaves += {
        "given": ["soil", f"soil({offset()})", "x", "t"],
        "neighbors": [
            f"sum(other.age * (other == b) over {cells})", f"max(other.crowd over {cells})",
            f"count(other.age > age over {cells})", f"best(other.age, other.load over {cells})",
            f"pick(other.age over {cells})", f"crowd({offset()})", "sum(age over moore 2)",
        ],
        "gathers": ["population(b)", "max(age)", "(density(c) > 0.3)", "(distance(c) < 2.5)"],
        "chance": [
            "floor(5 * random())", "count(other == b and random() < 0.5)", f"luck({offset()})",
        ],
    }.get(family, []) * 3  # fmt: skip

    def whole():
        return _fill(rng, _WHOLE_FORMS, leaves)

    plain = f"""{{
      a -> b, age = {whole()} % 10 when {whole()} % 3 == 0
      b, c -> {whole()} % 3, load = {whole()} % 1000 - 500
      _ -> age = age + 1 when age < 9
    }}"""
    moves = f"""{{
      b to a -> {{swap: 1 / (1 + age), b to b: 0.25 * (age > 0)}}, age = {whole()} % 10
      c to b -> a to c, load = other.load when other.age > 2
      c -> a when age == 0
      c to _ -> self to self, other.age = 0 when other.count(c) < 3
    }}"""
    block = {1: "[p q]", 2: "[p q; u v]", 3: "[p q; u v ;; e f; g h]"}[dims]
    turned = block.translate(str.maketrans("pquv", "qpvu"))
    reals = ["heat", f"heat({offset()})", "age", "0.3", "mean(other.heat)", "random()", "normal()"]
    if family == "kernels":
        reals = ["sum(heat over ring)", "mean(other.heat ^ 2 over ring)", "sum(other.heat * dx)"]
    warm = f"rule warm {{ _ -> heat = {_fill(rng, _REAL_FORMS, reals, 3)} }}"
    chance = f"rule r {{ _ -> {{b: logistic({whole()} % 5 - 2) / 2, c: 0.2}}, age = 0 }}"
    scheme = pick(rng, ("synchronous", "async 0.6", "checkerboard", "second_order"))
    order = pick(rng, ("sequential", "random_order"))
    settle = "rule settle { _ -> age = age - 1 when age > 2 + min(other.age) }"
    return {
        "layers": f"rule r {plain}\nupdate {scheme}",
        "chance": f"{chance}\nrule s {plain}\nstep r then s",
        "moves": f"rule r {moves}",
        "sweeps": f"rule r {pick(rng, (moves, moves, plain))}\nupdate {order}",
        "blocks": f"rule k {{ {block} -> {{{turned}: 0.5}} }}\nrule r {plain}\nstep k then r",
        "events": f"rule r {plain}\n{settle}\nstep r at random then settle until stable",
        "allocated": f"rule r {plain}\nrule s {moves}\nallocate random r, s per step",
        **dict.fromkeys(REAL_FAMILIES, f"{warm}\nrule r {plain}\nstep r then warm"),
    }.get(family, f"rule r {plain}")


def write_layered_spec(rng, family, dims=None):
    """The text of a sound spec of the family, and the arrays of its given layers."""
    dims = dims or int(rng.integers(1, 3 if family in ("sweeps", "neighbors") else 4))
    size = [
        pick(rng, _SIDES[dims][:3] if family == "sweeps" else _SIDES[dims]) for _ in range(dims)
    ]
    edges = [pick(rng, ("periodic", "periodic", "reflect", "fixed a", "fixed c")) for _ in size]
    lines = [
        "states a, b, c",
        f"grid {' x '.join(map(str, size))} {', '.join(edges)}",
        "neighborhood von_neumann",
        "layer age in 0..9",
        f"layer load in -500..499{pick(rng, ('', ' stays'))}",
        "let crowd = count(b) + age",
        "let luck = floor(3 * random())",
        "init age = floor(10 * random())",
        "init load = x % 7 - age",
        f"seed {rng.integers(100)}",
    ]
    given = {}
    if family == "given":
        lines.append("layer soil in 0..4 given")
        given["soil"] = rng.integers(5, size=(pick(rng, (1, 3)), *size[::-1]))
    if family in REAL_FAMILIES:
        lines += ["layer heat real", "init heat = normal()"]
        lines.append(f"neighborhood ring = moore {pick(rng, (1, 3))} weighted exp(-r / 2)")
    return "\n".join([*lines, _write_rules(rng, family, dims)]), given


def random_layered_spec(rng, family, dims=None):
    """A verified spec of the family."""
    text, given = write_layered_spec(rng, family, dims)
    return parse_spec(text, layers=given)


def assert_backend_agrees(spec, backend, steps=3, samples=2):
    """From each frame of the reference, a step gives its whole numbers, and its reals nearly."""
    right = Simulation(spec, samples, backend=reference.advance)
    for _ in range(steps):
        tried = Simulation(spec, backend=backend, resume=right.snapshot())
        right.advance(1)
        tried.advance(1)
        assert np.array_equal(tried.cells, right.cells)
        for name, values in right.layers.items():
            tolerance = 1e-5 if values.dtype.kind == "f" else 0
            np.testing.assert_allclose(
                tried.layers[name], values, tolerance, tolerance, err_msg=name
            )
