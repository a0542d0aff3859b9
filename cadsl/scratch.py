"""Scratch folders, which a later command clears if their own was killed."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from locket import LockError, lock_file

_PREFIX = ".cadsl-"
_LOCK = ".lock"
"""The file that marks a folder as scratch. The system keeps it locked while its owner lives."""


@contextmanager
def open_scratch(parent: Path) -> Iterator[Path]:
    """A new, hidden folder in `parent`, which goes when the block ends."""
    _clear_abandoned(parent.absolute())
    with ExitStack() as undo:
        while True:
            folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
            undo.callback(shutil.rmtree, folder, ignore_errors=True)
            with suppress(LockError, FileNotFoundError):
                undo.enter_context(lock_file(str(folder / _LOCK), timeout=0))
                if (folder / _LOCK).exists():  # Or else another command cleared it before the lock.
                    break
        yield folder


@lru_cache
def _clear_abandoned(parent: Path) -> None:
    """Once for each folder, so that writing many files there does not list it for each."""
    with suppress(OSError):
        for lock in list(parent.glob(f"{_PREFIX}*/{_LOCK}")):
            if lock.is_symlink() or lock.parent.is_symlink():
                continue
            with suppress(LockError, OSError), lock_file(str(lock), timeout=0):
                shutil.rmtree(lock.parent)
