"""What the tests of the formats share: stepping a rule, and asking `bgolly` to do the same."""

import re
import subprocess

import numpy as np

from cadsl.engine import reference
from cadsl.engine.world import World
from cadsl.formats.patterns.files import read_pattern
from cadsl.formats.patterns.rle import format_rle
from cadsl.model.automaton import Automaton
from cadsl.model.cells.pattern import Pattern
from cadsl.model.grid import Grid
from cadsl.model.program import lower


def automaton_of(imported, *size):
    return Automaton(imported.states, imported.grid or Grid.periodic(*size), (imported.rule,))


def history(automaton, start, steps):
    """The reference back end's frames from a start of state indices."""
    cells = np.asarray(start, np.uint8).reshape((1, *(1, 1, *np.shape(start))[-3:]))
    _, frames = reference.advance(lower(automaton), World(cells), steps, record=True)
    return frames.reshape(steps + 1, *np.shape(start))


def evolved(imported, start, steps=1):
    return history(automaton_of(imported, *np.shape(start)[::-1]), start, steps)[-1]


def live_cells(frame):
    """A frame as `bgolly` reports one: cropped, and with no position."""
    return Pattern.of_array(np.asarray(frame)).crop()


def algorithm(rule):
    """Which of Golly's algorithms takes a rule as cadsl or Golly spells it."""
    if re.match(r"R\d+,", rule):
        return "Larger than Life"
    if re.match(r"MAP.{86}/|[-\da-z]*/[-\da-z]*/\d", rule):
        return "Generations"
    return "QuickLife" if re.match(r"MAP|[BbSsWw]?[\d/]", rule) else "RuleLoader"


def bgolly(path, steps, output, algorithm="QuickLife", rules=None, stride=None):
    """The cropped pattern that Golly makes of a file, by the generation `steps`."""
    command = ["bgolly", "-q", "-q", "-a", algorithm, "-m", str(steps), "-i", str(stride or steps)]
    command += ["-s", f"{rules}/"] if rules else []
    done = subprocess.run(
        [*command, "-o", output, path], capture_output=True, text=True, timeout=60
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return read_pattern(output).pattern.crop()


def bgolly_on_torus(rule, start, steps, folder, algorithm="QuickLife"):
    height, width = start.shape
    path = folder / "start.rle"
    path.write_text(format_rle(Pattern.of_array(start), f"{rule}:T{width},{height}"))
    return bgolly(path, steps, folder / "end.rle", algorithm, folder)


def elementary(code, first_row, steps):
    """A diagram made without cadsl."""
    rows = [np.asarray(first_row)]
    for _ in range(steps):
        row = rows[-1].astype(int)
        rows.append(code >> (4 * np.roll(row, 1) + 2 * row + np.roll(row, -1)) & 1)
    return np.array(rows, np.uint8)
