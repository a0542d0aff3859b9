"""How often freshly drawn figures are read exactly, refused, or read wrongly.

    python -m benchmarks.figures [--count 500] [--seed 1] [--keep FOLDER]

A reading is exact if it has the drawn cells, no more and no fewer, with one state for each drawn
state, and with the ground of a sparse figure as state 0. No options are given to the reader.
Ctrl-C reports on the figures so far.
"""

import argparse
import io
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from PIL import Image

from cadsl.formats.frames import read_frames
from cadsl.model.errors import CadslError

KINDS = ("plot", "plot", "plot with lines", "smooth plot", "bare", "lines", "smooth")
LEAST_CONTRAST = 20
"""Colour maps are drawn again until the states differ by this many levels in some channel."""


def make_cells(rng):
    """Random cells, scattered ones, a small patch on a wide ground, or a totalistic diagram."""
    states = int(rng.choice([2, 2, 2, 3, 4, 5, 6, 7, 8]))
    height, width = rng.integers(16, 70), rng.integers(16, 100)
    cells = rng.integers(states, size=(height, width))
    content = str(rng.choice(["busy", "diagram", "sparse", "patch"]))
    if content == "sparse":
        cells *= rng.random(cells.shape) < rng.uniform(0.04, 0.2)
    elif content == "patch":
        top, left = rng.integers(height - 10), rng.integers(width - 10)
        cells = np.pad(cells[:10, :10], ((top, height - 10 - top), (left, width - 10 - left)))
    elif content == "diagram":
        rule = rng.integers(states, size=3 * states)
        for t in range(1, height):
            cells[t] = rule[sum(np.roll(cells[t - 1], shift) for shift in (-1, 0, 1))]
    return cells, states, content


def choose_colors(rng, states):
    while True:
        name = str(rng.choice(["Greys", "gray", "viridis", rng.choice(sorted(colormaps))]))
        colors = colormaps[name](np.linspace(0, 1, states), bytes=True)[:, :3]
        apart = np.abs(colors[:, None].astype(int) - colors).max(axis=2)
        if np.sort(apart, axis=1)[:, 1].min() >= LEAST_CONTRAST:
            return name, colors


def draw_plot(rng, cells, states, name, kind):
    figure = Figure(dpi=rng.choice([72, 100, 100, 150, 200]))
    axes = figure.subplots()
    style = {"cmap": name, "vmin": 0, "vmax": states - 1}
    if kind == "plot with lines":
        axes.pcolormesh(
            cells[::-1], edgecolors=rng.choice(["k", "w", "gray"]), lw=rng.uniform(0.2, 1), **style
        )
    else:
        smooth = kind == "smooth plot"
        drawn = axes.imshow(
            cells,
            interpolation=rng.choice(["bilinear", "bicubic"] if smooth else ["auto", "nearest"]),
            aspect=rng.choice(["equal", "equal", "auto"]),
            **style,
        )
        if rng.random() < 0.3:
            figure.colorbar(drawn)
    if rng.random() < 0.6:
        axes.set(title=f"{states} states", xlabel="cell", ylabel="time")
    if rng.random() < 0.2:
        axes.set(xticks=[], yticks=[])
    file = io.BytesIO()
    figure.savefig(file, format="png", bbox_inches="tight" if rng.random() < 0.3 else None)
    return Image.open(file).convert("RGB")


def draw_bare(rng, cells, colors, kind):
    image = Image.fromarray(colors[cells])
    scale = rng.integers(3, 15) if kind == "lines" or rng.random() < 0.5 else rng.uniform(3, 12)
    smooth = [Image.Resampling.BILINEAR, Image.Resampling.BICUBIC, Image.Resampling.LANCZOS]
    resampling = smooth[rng.integers(3)] if kind == "smooth" else Image.Resampling.NEAREST
    image = image.resize((round(image.width * scale), round(image.height * scale)), resampling)
    if kind != "lines":
        return image
    line, ink = rng.integers(1, scale // 2 + 1), rng.choice([0, 90, 128, 200])
    pixels = np.pad(image, ((0, line), (0, line), (0, 0)))
    for offset in range(line):
        pixels[offset::scale] = pixels[:, offset::scale] = ink
    return Image.fromarray(pixels)


def draw_figure(seed, number, folder):
    """The file of a figure, drawn unless it is there; its cells; and words for its kind."""
    rng = np.random.default_rng([seed, number])
    cells, states, content = make_cells(rng)
    kind, is_jpeg = str(rng.choice(KINDS)), rng.random() < 0.25
    name, colors = choose_colors(rng, states)
    path = folder / f"{seed}-{number}.{'jpg' if is_jpeg else 'png'}"
    if not path.exists():
        if "plot" in kind:
            image = draw_plot(rng, cells, states, name, kind)
        else:
            image = draw_bare(rng, cells, colors, kind)
        image.save(path, quality=int(rng.integers(75, 96)), compress_level=1)
    return path, cells, (kind, content, "JPEG" if is_jpeg else "PNG")


def judge_reading(path, cells, content):
    """`exact`, `refused` or `wrong`, and what was read."""
    try:
        (frames,) = read_frames([path])
    except CadslError as error:
        return "refused", str(error)
    if frames.array.shape != cells.shape:
        return "wrong", f"{frames.array.shape} cells"
    is_seen = np.ones(cells.shape, bool) if frames.hidden is None else ~frames.hidden
    found, cells = frames.array[is_seen], cells[is_seen]
    pairs = len(np.unique(cells * 256 + found))
    is_same = pairs == len(np.unique(cells)) == len(np.unique(found))
    has_ground = content not in ("sparse", "patch") or not found[cells == 0].any()
    if not (is_same and has_ground):
        return "wrong", f"{len(np.unique(found))} states"
    return "exact" if is_seen.all() else "refused", f"{(~is_seen).sum()} cells left as holes"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a folder in which the figures are kept")
    options = parser.parse_args()
    tallies, seconds = {"all": Counter()}, []
    with tempfile.TemporaryDirectory() as scratch, suppress(KeyboardInterrupt):
        for number in range(options.count):
            path, cells, words = draw_figure(options.seed, number, options.keep or Path(scratch))
            started = time.process_time()
            outcome, detail = judge_reading(path, cells, words[1])
            seconds.append(time.process_time() - started)
            for word in ("all", *words):
                tallies.setdefault(word, Counter())[outcome] += 1
            if outcome != "exact":
                truth = f"{cells.shape} of {len(np.unique(cells))}"
                detail = detail.removeprefix(str(path))[:50]
                print(path.name, outcome, *words, truth, detail, flush=True)
    print("\n| figures | exact | refused | wrong |\n|---|---|---|---|")
    for word, tally in sorted(tallies.items()):
        print(f"| {word} | {tally['exact']} | {tally['refused']} | {tally['wrong']} |")
    print(f"\nCPU seconds to read one: median {np.median(seconds):.2f}, most {max(seconds):.2f}")


if __name__ == "__main__":
    main()
