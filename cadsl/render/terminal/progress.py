"""The progress bar, which appears only when work turns out to be long."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TextIO

DELAY = 1.0
"""Seconds of work before a bar is drawn."""

_REFRESH = 0.1
_ON_SCREEN = threading.Lock()


@dataclass(eq=False)
class Bar:
    """What the bar shows. Workers only set these fields, so reporting costs them nothing."""

    description: str
    total: float | None = None
    done: float = 0

    def advance(self, amount: float = 1) -> None:
        """Count `amount` more of the work as done."""
        self.done += amount


_OPEN: list[Bar] = []
"""The work under way, outermost first."""


@contextmanager
def show_progress(description: str, total: float | None = None) -> Iterator[Bar]:
    """A bar on standard error, if that is a terminal. It leaves nothing behind.

    Of nested bars one is drawn: the outermost that has a total, or else a pulse for the innermost.
    """
    bar = Bar(description, total)
    with ExitStack() as undo:
        _OPEN.append(bar)
        undo.callback(_OPEN.remove, bar)
        if not (sys.stderr and sys.stderr.isatty() and _ON_SCREEN.acquire(blocking=False)):
            yield bar
            return
        undo.callback(_ON_SCREEN.release)
        # A descriptor of its own keeps the bar in sight while a noisy library is being silenced.
        stream = undo.enter_context(
            os.fdopen(os.dup(sys.stderr.fileno()), "w", encoding=sys.stderr.encoding)
        )
        finished = threading.Event()
        painter = threading.Thread(target=_paint, args=(stream, finished), daemon=True)
        painter.start()
        undo.callback(painter.join)
        undo.callback(finished.set)
        yield bar


def _find_foremost() -> Bar:
    bars = _OPEN.copy()
    return next((bar for bar in bars if bar.total), bars[-1])


def _paint(stream: TextIO, finished: threading.Event) -> None:
    began = time.monotonic()
    if finished.wait(DELAY):
        return
    from rich import progress as columns

    from cadsl.render.terminal.console import open_console

    display = columns.Progress(
        columns.TextColumn("{task.description}", markup=False),
        columns.BarColumn(),
        columns.TaskProgressColumn(),
        columns.TimeElapsedColumn(),
        console=open_console(stream),
        auto_refresh=False,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    )
    if not display.console.is_interactive:
        return
    display.add_task("", total=None)
    (task,) = display.tasks
    task.start_time = began
    with display:
        while not finished.is_set():
            bar = _find_foremost()
            task.description, task.total, task.completed = bar.description, bar.total, bar.done
            display.refresh()
            finished.wait(_REFRESH)
