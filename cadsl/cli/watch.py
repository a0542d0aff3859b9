"""`cadsl run --watch`: running again whenever a file that the run reads is saved."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from typer import Exit, echo

from cadsl.cli import options
from cadsl.model.errors import CadslError

_POLL_SECONDS = 0.1
"""Short enough to feel immediate, and long enough for an editor to finish writing."""

_Stamp = tuple[int, int, int] | None


class _SavedError(Exception):
    """Ends a run whose files have changed."""


class Watcher:
    """Some files, and how each was when it was last read. The run's `outputs` never count."""

    def __init__(self, outputs: Iterable[Path | None]) -> None:
        self._outputs = set(outputs)
        self._stamps: dict[Path, _Stamp] = {}
        self._next_poll = 0.0

    def add(self, files: Iterable[Path]) -> None:
        """Watch these as well. One that does not exist is watched for its arrival."""
        self._stamps |= {file: _stamp(file) for file in files if file not in self._stamps}

    def stop_if_saved(self, _step: int) -> None:
        """What a run calls as it goes."""
        if time.monotonic() >= self._next_poll:
            self._next_poll = time.monotonic() + _POLL_SECONDS
            if self._stamp_all() != self._stamps:
                raise _SavedError

    def repeat(self, run: Callable[[], object]) -> None:
        """Call `run` now and after each change, until Ctrl-C. Its errors are only shown."""
        while True:
            with suppress(_SavedError):
                self._try(run)
                if not self._stamps:
                    raise CadslError("--watch needs a file to watch, such as a spec")
                echo(f"Watching {self._describe()}; Ctrl-C ends this.", err=True)
            self._wait_for_save()

    def _try(self, run: Callable[[], object]) -> None:
        try:
            with suppress(Exit):
                run()
        except CadslError as error:
            self.add(file for file in _list_blamed(error) if file not in self._outputs)
            if not self._stamps:
                raise
            options.tell_error(error)

    def _wait_for_save(self) -> None:
        """Until the files have changed, and have then been still for a moment."""
        before, now = self._stamps, self._stamp_all()
        while now == self._stamps or now != before:
            time.sleep(_POLL_SECONDS)
            before, now = now, self._stamp_all()
        self._stamps = now

    def _stamp_all(self) -> dict[Path, _Stamp]:
        return {file: _stamp(file) for file in self._stamps}

    def _describe(self) -> str:
        first, *others = self._stamps
        return f"{first} and {len(others):,} more" if others else str(first)


def _list_blamed(error: CadslError) -> Iterator[Path]:
    """The file that an error lies in, and the one that it failed to open."""
    if error.location is not None:
        yield Path(error.location.file)
    if isinstance(error.__context__, OSError) and error.__context__.filename:
        yield Path(error.__context__.filename)


def _stamp(file: Path) -> _Stamp:
    try:
        status = file.stat()
    except (OSError, ValueError):
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino
