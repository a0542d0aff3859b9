"""The guard of every output, and writing a file so that its name never holds half of it."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import permutations
from pathlib import Path

from cadsl.model.errors import CadslError, Location, blame
from cadsl.scratch import open_scratch

Output = str | Path | None


def check_outputs(
    files: Iterable[Output], inputs: Iterable[Path] = (), folders: Iterable[Output] = ()
) -> None:
    """Refuse, before any work, outputs that cannot be written or would replace what is needed.

    `files` and `folders` are all the outputs of a command, with None for those not asked for.
    Links are followed, so another name for an input is that input.
    """
    plain = [Path(path) for path in files if path is not None]
    paths = plain + [Path(path) for path in folders if path is not None]
    inputs = set(inputs) if paths else ()
    for path in paths:
        with blame(Location(str(path))), blame_system(path):
            if path.exists() and any(_is_within(source, path) for source in inputs):
                verb = "exists and holds" if path.is_dir() else "is also"
                raise CadslError(f"this output {verb} an input; choose another name")
            if path in plain or not path.exists():
                _check_replaceable(path)
                tempfile.TemporaryFile(dir=path.resolve().parent).close()
    for path, other in permutations(paths, 2):
        if _is_within(path, other):
            fault = "have the same name" if _is_within(other, path) else "lie one within the other"
            raise CadslError(f"two outputs {fault}; give them different names", Location(str(path)))


@contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """A scratch path of the same name, which takes the place of `path` if the block succeeds."""
    with blame(Location(str(path))), blame_system(path):
        _check_replaceable(path)
        target = path.resolve()
    with blame_system(path), open_scratch(target.parent) as folder:
        scratch = folder / path.name
        yield scratch
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)


@contextmanager
def blame_system(path: Path) -> Iterator[None]:
    """Turn a system error in the block into a message that the output cannot be written."""
    try:
        yield
    except OSError as error:
        raise CadslError(f"cannot write: {error.strerror or error}", Location(str(path))) from error


def _check_replaceable(path: Path) -> None:
    if not path.parent.is_dir():
        raise CadslError(f"there is no folder {path.parent} to write in")
    if path.is_symlink() and Path(os.path.realpath(path)).is_symlink():
        raise CadslError("this link leads back to itself")
    if path.exists() and not path.is_file():
        kind = "a folder" if path.is_dir() else "no plain file"
        raise CadslError(f"this exists and is {kind}; choose another name")
    if path.exists() and not os.access(path, os.W_OK):
        raise CadslError("this file is read-only; choose another name")


def _is_within(path: Path, other: Path) -> bool:
    """Whether a path is the other under any name, or lies in it."""
    if path.exists() and other.exists() and path.samefile(other):
        return True
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(other))
