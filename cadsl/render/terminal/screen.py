"""The whole terminal, borrowed for an animation and handed back as it was."""

import os
import re
import select
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from rich.console import COLOR_SYSTEMS, Console
from rich.control import Control
from rich.segment import Segment, Segments

from cadsl.render.terminal.lines import RESET, Line, encode_line, measure_length

_ERASE_LINE, _ERASE_BELOW = "\x1b[K", "\x1b[J"
_HOLD, _RELEASE = "\x1b[?2026h", "\x1b[?2026l"
"""Terminals that know these show what lies between them all at once."""

_KEY = re.compile(r"\x1b[\[O][0-9;]*.|.", re.DOTALL)
_KEY_NAMES = {"A": "up", "B": "down", "C": "right", "D": "left"}


class Screen:
    """Paints over the lines that changed, and never clears, so nothing flickers."""

    def __init__(self, console: Console, keyboard: int | None) -> None:
        self._console, self._keyboard = console, keyboard
        self._painted: list[Line] = []
        self._size = console.size
        self._system = COLOR_SYSTEMS[console.color_system or "standard"]

    @property
    def has_keys(self) -> bool:
        """Whether there is a keyboard to read."""
        return self._keyboard is not None

    def paint(self, lines: list[Line]) -> None:
        """Show these lines from the top of the screen, in one write."""
        size = self._console.size
        before = self._painted if size == self._size else []
        codes = [_HOLD]
        for row, line in enumerate(lines):
            if row >= len(before) or line != before[row]:
                codes += [str(Control.move_to(0, row)), encode_line(line, self._system)]
                # At the right edge, erasing would take the last character with it.
                if measure_length(line) < size.width:
                    codes.append(_ERASE_LINE)
        if len(lines) < size.height:
            codes += [str(Control.move_to(0, len(lines))), _ERASE_BELOW]
        self._console.file.write("".join([*codes, _RELEASE]))
        self._console.file.flush()
        self._painted, self._size = lines, size

    def read_keys(self, seconds: float) -> list[str]:
        """The keys pressed since the last call, waiting up to `seconds` for one."""
        seconds = max(0, seconds)
        if self._keyboard is None:
            time.sleep(seconds)
            return []
        if not select.select([self._keyboard], [], [], seconds)[0]:
            return []
        typed = os.read(self._keyboard, 1024).decode(errors="ignore") or "q"
        return [_KEY_NAMES.get(key[-1], "") if key[1:] else key for key in _KEY.findall(typed)]


@contextmanager
def borrow_screen(console: Console) -> Iterator[Screen]:
    """The alternate screen, with the cursor hidden and keys read as they are pressed."""
    with ExitStack() as undo:
        keyboard = _take_keyboard(undo)
        undo.callback(console.control, Control.alt_screen(False), Control.show_cursor(True))
        undo.callback(console.print, Segments([Segment(RESET + _RELEASE)]))
        console.control(Control.alt_screen(True), Control.show_cursor(False))
        yield Screen(console, keyboard)


def _take_keyboard(undo: ExitStack) -> int | None:
    """Standard input's descriptor without echo or line editing, if it is ours to change."""
    if sys.platform == "win32" or not (sys.stdin and sys.stdin.isatty()):
        return None
    import termios
    import tty

    keyboard = sys.stdin.fileno()
    with suppress(OSError):
        if os.tcgetpgrp(keyboard) != os.getpgrp():
            return None  # A background job that changed the terminal would be stopped.
    undo.callback(termios.tcsetattr, keyboard, termios.TCSAFLUSH, termios.tcgetattr(keyboard))
    tty.setcbreak(keyboard, termios.TCSANOW)
    mode = termios.tcgetattr(keyboard)
    # Ctrl-Z would leave the shell on a borrowed screen.
    mode[tty.CC][termios.VSUSP] = os.fpathconf(keyboard, "PC_VDISABLE")
    termios.tcsetattr(keyboard, termios.TCSANOW, mode)
    return keyboard
