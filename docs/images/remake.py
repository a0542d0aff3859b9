"""Remake the README's pictures with cadsl itself: python docs/images/remake.py"""

import io
import re
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from rich.console import Console
from rich.terminal_theme import TerminalTheme
from scipy.ndimage import distance_transform_edt, gaussian_filter

import cadsl
from cadsl.render.reports.network import draw_layer_table

HERE = Path(__file__).resolve().parent
SPECS = HERE.parent.parent / "specs"
DARK = TerminalTheme(
    background=(13, 17, 23),
    foreground=(220, 225, 232),
    normal=[(0, 0, 0), (229, 72, 77), (63, 185, 80), (210, 153, 34)] + [(139, 148, 158)] * 4,
)


def run():
    """Brian's Brain, once its soup has thinned out into traffic."""
    brain = cadsl.load(SPECS / "brians_brain.ca").replace(size="210x54", init="random")
    brain.write(HERE / "run.gif", brain.run(steps=60, final=True), steps=50, scale=4)


def save_report(name, title, report):
    """A report as the terminal shows it."""
    console = Console(
        file=io.StringIO(), record=True, width=96, force_terminal=True, color_system="truecolor",
        no_color=False, markup=False, highlight=False,
    )  # fmt: skip
    console.print(report)
    svg = console.export_svg(title=title, theme=DARK, unique_id="cadsl")
    without_web_fonts = re.sub(r"@font-face \{.*?\}", "", svg, flags=re.DOTALL)
    with_spaces_kept = without_web_fonts.replace("<text ", '<text xml:space="preserve" ')
    (HERE / name).write_text(with_spaces_kept, encoding="utf-8")


def discovery():
    """What `cadsl discover` prints for twenty steps of Life."""
    frames = cadsl.load(SPECS / "life.ca").run(size="100x100", steps=20)
    save_report("discovery.svg", "cadsl discover data.npy", cadsl.discover(frames))


def drivers():
    """The same for two maps of a town that grows near its edge and on level ground."""
    rng = np.random.default_rng(1)
    hills = gaussian_filter(rng.normal(size=(3, 64, 240)), (0, 3, 3))
    slope, rain, town = hills / hills.std()
    layers = {"slope": 8 + 3 * slope, "rain": rain}
    odds = np.exp(-1.5 - 0.25 * layers["slope"] - 0.4 * distance_transform_edt(town < 1))
    later = (town >= 1) | (rng.random(town.shape) > (1 + odds) ** -6)
    found = cadsl.discover(
        np.array([town >= 1, later], int),
        layers=layers,
        times="2000,2006",
        labels="0=forest,1=built",
    )
    save_report("drivers.svg", "cadsl discover maps.npy --layer … --times 2000,2006", found)


def network():
    """What `cadsl compile` prints for Bosco's rule."""
    with TemporaryDirectory() as folder, chdir(folder):
        compiled = cadsl.load(SPECS / "bosco.ca").compile("bosco.keras")
        save_report(
            "network.svg",
            "cadsl compile specs/bosco.ca --emit tf",
            draw_layer_table(compiled.layers),
        )


if __name__ == "__main__":
    run()
    discovery()
    drivers()
    network()
