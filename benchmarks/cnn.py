"""The four scenarios of Rollier et al.'s table 1, and the networks beside CAX.

python -m benchmarks.cnn [rules] [steps] [cells] [samples] [cax] [--quick | --full] [--plot FILE]

It takes every other point of the paper's ranges, and some minutes. Times are CPU seconds.
"""

import argparse
import gc
import tempfile
from collections import defaultdict
from functools import partial, reduce
from pathlib import Path

import numpy as np

import cadsl
from benchmarks.discovery_harness import markdown_table
from benchmarks.engine_peers import cax_life, timed

SCENARIOS = {
    "rules": ({"steps": 32, "cells": 256, "samples": 32}, [2**i for i in range(9)]),
    "steps": ({"rules": 4, "cells": 64, "samples": 32}, list(range(10, 101, 10))),
    "cells": ({"rules": 4, "steps": 32, "samples": 32}, list(range(32, 257, 32))),
    "samples": ({"rules": 4, "steps": 32, "cells": 32}, [2**i for i in range(11)]),
}
METHODS = ("CellPyLib", "predict, local", "predict, dense", "tf", "native")
PLOT = Path("docs/images/cnn.png")


def with_cellpylib(codes, allocation, start, frames):
    import cellpylib

    def rule(neighborhood, cell, t):
        return cellpylib.nks_rule(neighborhood, codes[allocation[cell]])

    return np.array([cellpylib.evolve(row[None], frames, rule) for row in start])


def with_predict(model, start, frames):
    """The paper's loop: the model's output is fed back through `predict`."""
    history = [start[..., None].astype(np.float32)]
    for _ in range(frames - 1):
        history.append(model.predict(history[-1], verbose=0))
    return np.stack(history, axis=1)[..., 0]


def point(rng, rules, steps, cells, samples):
    """Seconds for each method's diagrams of `steps` frames, and for the first call of ours."""
    gc.freeze()  # Or else each timing would first spend 0.3 s sweeping TensorFlow's objects.
    codes = rng.permutation(256)[:rules].tolist()
    allocation = rng.permutation(np.arange(cells) % rules)
    start = rng.integers(2, size=(samples, cells), dtype=np.uint8)
    lines = [f"rule r{code} = wolfram {code}" for code in codes]
    lines.append("allocate random " + ", ".join(f"r{code}" for code in codes))
    automaton = cadsl.parse("\n".join([f"states 2; grid {cells}", *lines]))
    automaton = automaton.replace(allocation=allocation)
    seconds, expected = timed(lambda: with_cellpylib(codes, allocation, start, steps))
    row = {"CellPyLib": seconds}

    def measure(name, warm_up, work, repeats):
        row[f"{name} warm-up"] = timed(warm_up)[0]
        row[name], frames = timed(work, repeats)
        assert np.array_equal(frames, expected), name

    for selector in ("local", "dense"):
        model = automaton.to_keras(layout="fused", selector=selector)
        warm_up, work = (partial(with_predict, model, start, frames) for frames in (2, steps))
        measure(f"predict, {selector}", warm_up, work, repeats=1)
    for backend in ("tf", "native"):
        work = partial(automaton.run, start, steps - 1, backend=backend)
        measure(backend, work, work, repeats=5)
    return row


def scenario(name, stride):
    fixed, values = SCENARIOS[name]
    values = [*values[:-1:stride], values[-1]]
    rng = np.random.default_rng(0)
    print(f"\n### Varying {name}: {', '.join(f'{n} {key}' for key, n in fixed.items())} (ms)\n")
    points = {value: point(rng, **fixed, **{name: value}) for value in values}
    columns, rows = [*METHODS, "tf warm-up", "native warm-up"], []
    for value, seconds in points.items():
        ratio = min(seconds["predict, local"], seconds["predict, dense"]) / seconds["tf"]
        rows.append([value, *(f"{seconds[c] * 1e3:,.2f}" for c in columns), f"{ratio:,.0f}×"])
    markdown_table([name, *columns, "faster predict / tf"], rows)
    return points


def cax_elementary(code, start, steps):
    import jax.numpy as jnp
    from cax.cs.elementary import Elementary
    from flax import nnx

    rule = Elementary(wolfram_code=Elementary.wolfram_code_from_rule_number(code), rngs=nnx.Rngs(0))
    state = jnp.asarray(start[..., None], jnp.float32)
    return timed(lambda: np.asarray(rule(state, num_steps=steps))[..., 0], 2)


def list_ways(automaton, start, steps, folder):
    """Each way to the last frame by its name. Models are those that `compile` writes, reloaded."""
    from cadsl.cnn.tensorflow.quiet import keras, tf

    first = start.reshape(-1, *start.shape[-automaton.program.dims :], 1).astype(np.float32)

    def looped(step):
        return lambda: reduce(lambda frame, _: step(frame), range(steps), first)

    def list_layout_ways(layout):
        model = keras.saving.load_model(automaton.compile(folder / "m.keras", layout=layout).path)
        saved = tf.saved_model.load(str(automaton.compile(folder / layout, layout=layout).path))
        return {
            "`rollout`": lambda: saved.signatures["rollout"](state=first, steps=steps)["frames"][
                :, -1
            ],
            "`predict_on_batch`": looped(model.predict_on_batch),
            "`predict`": looped(partial(model.predict, batch_size=len(first), verbose=0)),
            "`model(frame)`": looped(model),
        }

    ways = {"`tf` back end": partial(automaton.run, start, steps, final=True, backend="tf")}
    for layout in ("staged", "lookup"):
        ways |= {f"`{layout}`, {name}": way for name, way in list_layout_ways(layout).items()}
    return ways


def beside_cax(steps):
    start = np.random.default_rng(0).integers(2, size=(1024, 1024), dtype=np.uint8)
    print(f"\n### Beside CAX: {steps} steps (M cell updates a CPU second)\n")
    peers = {"B3/S23": cax_life, "wolfram 110": partial(cax_elementary, 110)}
    rows = defaultdict(list)
    for rule, peer in peers.items():
        theirs, expected = peer(start, steps)
        rows["CAX"] += [f"{start.size * steps / theirs / 1e6:,.3g}", ""]
        with tempfile.TemporaryDirectory() as folder:
            for name, work in list_ways(cadsl.rule(rule), start, steps, Path(folder)).items():
                ours, final = timed(work, 2)
                assert np.array_equal(np.reshape(final, start.shape), expected), name
                rows[name] += [f"{start.size * steps / ours / 1e6:,.0f}", f"{theirs / ours:.1f}×"]
    columns = ["way", "Life, 1024²", "/ CAX", "rule 110, 1,024 × 1,024", "/ CAX"]
    markdown_table(columns, [[name, *cells] for name, cells in rows.items()])


def plot(results, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(3 * len(results) + 1, 3.6), layout="constrained")
    (panels,) = figure.subplots(1, len(results), sharey=True, squeeze=False)
    for panel, (name, rows) in zip(panels, results.items(), strict=True):
        for method in METHODS:
            panel.plot(list(rows), [row[method] for row in rows.values()], ".-", label=method)
        panel.set(xlabel=name, xscale="log" if name in ("rules", "samples") else "linear")
    panels[0].set(yscale="log", ylabel="CPU seconds")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
    figure.savefig(path, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(SCENARIOS)} and cax")
    parser.add_argument("--quick", action="store_true", help="only the ends of each range")
    parser.add_argument("--full", action="store_true", help="every point of each range")
    parser.add_argument("--plot", type=Path, help=f"by default {PLOT}, if all parts are run")
    options = parser.parse_args()
    parts = options.parts or [*SCENARIOS, "cax"]
    stride = 100 if options.quick else 1 if options.full else 2
    results = {name: scenario(name, stride) for name in SCENARIOS if name in parts}
    if results and (options.plot or not options.parts):
        plot(results, options.plot or PLOT)
    if "cax" in parts:
        beside_cax(steps=20 if options.quick else 50)


if __name__ == "__main__":
    main()
