"""A 2-D or 3-D run played in place, under the viewer's keys."""

from dataclasses import replace
from time import monotonic

from rich.cells import cell_len
from rich.segment import Segment

from cadsl.render.pictures import Legend
from cadsl.render.runs.view import RunView
from cadsl.render.shading import Shading
from cadsl.render.terminal.camera import Camera
from cadsl.render.terminal.layout import BOLD, DIM
from cadsl.render.terminal.lines import Line, make_printable
from cadsl.render.terminal.screen import Screen, borrow_screen

FRAME_SECONDS = 0.03

_PAUSED_SECONDS = 0.2
_SLOWEST = 32
_PANS = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}


def animate(view: RunView, every: int) -> RunView:
    """Play the run to its end or until the viewer quits, and leave the last frame on screen.

    Return the view that the viewer chose last.
    """
    player, console = _Player(view, every), view.console
    try:
        with borrow_screen(console) as screen:
            player.play(screen)
    finally:
        console.print(make_printable(player.last_lines), crop=False)
    if player.showing_rules:
        console.print(Legend(view.rules))
    return player.view


def _list_shadings(view: RunView) -> list[Shading | None]:
    """All that there is to show, with None for the states."""
    shown, automaton = view.shading, view.automaton
    layers = [
        shown if shown and shown.layer.name == one.name else Shading(one)
        for one in automaton.layers
    ]
    return [None, *layers] if len(automaton.states) > 1 or not shown else [*layers]


class _Player:
    """The state of the playing: its speed, its camera and whether it is paused."""

    def __init__(self, view: RunView, every: int) -> None:
        self.view, self.run = view, view.run
        self.camera = Camera(view.console)
        self.is_allocated = self.run.allocation() is not None
        self.stride, self.slowness = every, 1
        self.paused = self.quitting = self.showing_rules = False
        self.last_lines: list[Line] = []
        self.shadings = _list_shadings(view)

    def play(self, screen: Screen) -> None:
        due = monotonic() + FRAME_SECONDS
        self._paint(screen)
        while self.run.step < self.view.end and not self.quitting:
            keys = screen.read_keys(_PAUSED_SECONDS if self.paused else due - monotonic())
            for key in keys:
                self._obey(key)
            if not (self.paused or self.quitting) and monotonic() >= due:
                self._advance(self.stride)
                due = max(due + FRAME_SECONDS * self.slowness, monotonic())
            if self.run.on_step is not None:  # Even in a pause, since the listener may end the run.
                self.run.on_step(self.run.step)
            self._paint(screen)

    def _advance(self, steps: int) -> None:
        self.run.advance(min(steps, self.view.end - self.run.step))

    def _obey(self, key: str) -> None:
        match key:
            case "q":
                self.quitting = True
            case " ":
                self.paused = not self.paused
            case "n":
                self.paused = True
                self._advance(1)
            case ">" if self.slowness > 1:
                self.slowness //= 2
            case ">":
                self.stride *= 2
            case "<" if self.stride > 1:
                self.stride //= 2
            case "<":
                self.slowness = min(2 * self.slowness, _SLOWEST)
            case "+" | "=" | "-":
                self.camera.zoom(-1 if key == "-" else 1)
            case "[" | "]":
                self.camera.turn(-1 if key == "[" else 1)
            case "f":
                self.camera.reset()
            case "a":
                self.showing_rules = self.is_allocated and not self.showing_rules
            case "l":
                following = (self.shadings.index(self.view.shading) + 1) % len(self.shadings)
                self.view = replace(self.view, shading=self.shadings[following])
            case _ if key in _PANS:
                self.camera.pan(*_PANS[key])

    def _paint(self, screen: Screen) -> None:
        columns, rows = self.view.console.size
        scene = self.view.make_scene(with_surroundings=True)
        population = self.view.summarize(scene)
        if self.showing_rules and (allocation := self.run.allocation()) is not None:
            planes = allocation[0] if scene.plane_name == "z" else allocation[:, 0]
            scene = replace(scene, cells=planes, states=self.view.rules, unbounded=(False, False))
            population = "allocation"
        legend: list[Line] = []
        if self.view.shading and not self.showing_rules:
            text = self.view.shading.draw_legend(self.view.console)
            legend.append(list(text[:columns].render(self.view.console)))
        # The last row is left for the prompt that follows the run; until then the keys have it.
        picture, notes = self.camera.shoot(scene, max(1, rows - 2 - len(legend)), columns)
        lines = [*picture, *legend, self._format_status(population, notes, columns)]
        keys = [self._list_keys(len(scene.cells) > 1, columns)] if screen.has_keys else []
        screen.paint([*lines, *keys][:rows])
        self.last_lines = lines

    def _format_status(self, population: str, notes: list[str], columns: int) -> Line:
        """The fullest wording that fits."""
        step, title = self.run.step, self.view.title
        asides = [*notes, *self._describe_pace()]
        full = "   ".join([f"step {step:,} of {self.view.end:,}", population, *asides])
        if title and cell_len(f"{title}   {full}") <= columns:
            return [Segment(title, BOLD), Segment(f"   {full}")]
        brief = " ".join([f"step {step}", population.replace("population", "pop"), *asides])
        terse = " ".join([f"t{step}", *notes[:1]]).replace("scaled ", "")
        fitting = (text for text in (full, brief) if len(text) <= columns)
        return [Segment(next(fitting, terse[:columns]))]

    def _describe_pace(self) -> list[str]:
        """A word on the speed, unless it is the usual."""
        if self.paused:
            return ["paused"]
        if self.slowness > 1:
            return [f"speed 1/{self.slowness}"]
        return [f"speed ×{self.stride:,}"] if self.stride > 1 else []

    def _list_keys(self, has_slices: bool, columns: int) -> Line:
        """As many of the keys as fit, the most needed first."""
        keys = [("q", "quit"), ("space", "pause"), ("n", "step")]
        keys += [("l", "layer")] * (len(self.shadings) > 1)
        keys += [("[ ]", "slices")] * has_slices + [("a", "allocation")] * self.is_allocated
        keys += [("arrows", "pan"), ("+ -", "zoom"), ("f", "fit"), ("< >", "speed")]
        line: Line = []
        for key, action in keys:
            columns -= len(f"{key} {action}")
            if columns < 0:
                break
            line += [Segment("  " * bool(line) + key), Segment(f" {action}", DIM)]
            columns -= 2
        return line
