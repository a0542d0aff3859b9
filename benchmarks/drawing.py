"""CPU time to animate a run in a pseudo-terminal, and to write pictures.

python -m benchmarks.drawing
"""

import os
import tempfile
from pathlib import Path
from time import process_time

from PIL import Image

import cadsl
from tests.render.terminals import Terminal

STEPS = 400
UNPACED = (
    "from cadsl.render.runs import animation; animation.FRAME_SECONDS = 0;"
    "from cadsl.cli.main import main; main()"
)
NOISE = "states {}\ngrid 2d\nrule noise {{ _ -> (self + sum() + 1) % {} }}\ninit random\n"


def time_animation(arguments, steps):
    """The CPU seconds of a run that plays, with no pauses, in a terminal of 204 by 54."""
    before = sum(os.times()[2:4])
    with Terminal(
        "-c", UNPACED, "run", *arguments, "--steps", steps, columns=204, rows=54
    ) as shown:
        while shown.read():
            shown.written = b""
    return sum(os.times()[2:4]) - before


def animations(folder):
    runs = {"Life, 200 × 100": ("--rule", "B3/S23", "--size", "200x100")}
    for states in (5, 256):
        spec = folder / f"noise{states}.ca"
        spec.write_text(NOISE.format(states, states))
        runs[f"noise in {states} colours, 200 × 100"] = (spec, "--size", "200x100")
    runs["Life, 2048 × 2048, scaled"] = ("--rule", "B3/S23", "--size", "2048x2048")
    print("| animation | ms a frame |\n|---|---|")
    for name, arguments in runs.items():
        seconds = time_animation(arguments, STEPS + 10) - time_animation(arguments, 10)
        print(f"| {name} | {1000 * seconds / STEPS:.1f} |", flush=True)


def pillow_gif(path, automaton, steps, scale):
    """The usual way to write a GIF of frames."""
    first, *rest = (
        Image.fromarray((255 - 255 * frame).repeat(scale, 0).repeat(scale, 1))
        for frame in automaton.run(steps=steps)
    )
    first.save(path, save_all=True, append_images=rest, duration=80, loop=0)


def pictures(folder):
    print("\n| GIF of Life | cadsl | Pillow's `save_all` |\n|---|---|---|")
    for size, steps, scale in (("100x100", 200, 5), ("1024x1024", 100, 1)):
        life, path = cadsl.rule("B3/S23").replace(size=size), folder / "life.gif"
        life.write(path, steps=1)
        began = process_time()
        life.write(path, steps=steps, scale=scale)
        ours = process_time()
        pillow_gif(path, life, steps, scale)
        seconds = f"{ours - began:.2f} s | {process_time() - ours:.2f} s"
        print(f"| {size}, {steps} steps, scale {scale} | {seconds} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        animations(Path(scratch))
        pictures(Path(scratch))
