"""What `cadsl run` draws: an animation, a streamed diagram, or a few still frames."""

from contextlib import nullcontext
from math import ceil

from rich.text import Text

from cadsl.model.automaton import Automaton
from cadsl.render.pictures import Legend, draw_allocation
from cadsl.render.runs.animation import animate
from cadsl.render.runs.spacetime import stream_diagram
from cadsl.render.runs.steppable import Steppable
from cadsl.render.runs.view import PAGE_COLUMNS, PAGE_ROWS, RunView, watch_run
from cadsl.render.shading import Shading
from cadsl.render.terminal.camera import Camera
from cadsl.render.terminal.console import get_consoles, is_plain
from cadsl.render.terminal.lines import make_printable
from cadsl.render.terminal.scaling import list_scales

_STILLS = 5
"""How many frames after the first are printed where there can be no animation."""


def play(
    run: Steppable,
    automaton: Automaton,
    steps: int,
    every: int | None = None,
    final: bool = False,
    title: str = "",
    shading: Shading | None = None,
) -> None:
    """Advance a run by `steps` and draw it on standard output. Frames not shown are not fetched.

    `every` asks for each `every`-th frame, and `final` for the last alone. The viewer of an
    animation may stop the run early. With a `shading`, its layer is drawn in place of the states.
    """
    console = get_consoles().out
    view = RunView(run, automaton, run.step + steps, title, console, shading)
    is_still = final or not steps or is_plain(console) or not console.file.isatty()
    # Output to a terminal or a pager shows its own progress, and a bar would scribble over it.
    with watch_run(run, view.end) if console.file.seekable() else nullcontext():
        if final:
            view.skip_to(view.end)
        if automaton.grid.dims == 1:
            stream_diagram(view, every or 1)
            if shading:
                console.print(shading)
        elif is_still:
            _print_stills(view, every or max(1, ceil(steps / _STILLS)))
        else:
            view = animate(view, every or 1)
    if not view.shading and len(automaton.states.labels) > 2:
        console.print(Legend(automaton.states))


def _print_stills(view: RunView, every: int) -> None:
    run, console = view.run, view.console
    if (allocation := run.allocation()) is not None:
        title = f"allocation at step {run.step:,}"
        console.print(draw_allocation(allocation[0], view.rules.names, title), "")
    _print_frame(view)
    while run.step < view.end:
        view.skip_to(min(run.step + every, view.end))
        console.line()
        _print_frame(view)


def _print_frame(view: RunView) -> None:
    console, scene = view.console, view.make_scene()
    rows, columns = max(1, console.height - 3), console.width
    if not console.is_terminal:
        _, needed = list_scales(view.states, console)[0].extent(*scene.shape)
        rows, columns = PAGE_ROWS, min(max(columns, needed + 2), PAGE_COLUMNS)
    lines, notes = Camera(console).shoot(scene, rows, columns)
    facts = [f"step {view.run.step:,}", view.summarize(scene), *notes]
    if view.automaton.grid.is_infinite:
        facts.append(f"corner at {scene.corner[: view.automaton.grid.dims]}")
    console.print(Text(", ".join(facts), "bold"), soft_wrap=not console.is_terminal)
    console.print(make_printable(lines), crop=False)
    if view.shading:
        console.print(view.shading)
