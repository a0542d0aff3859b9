"""Writing a SavedModel over an earlier one, and over no other folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path

from cadsl.formats.output import blame_system
from cadsl.model.errors import CadslError, Location
from cadsl.scratch import open_scratch

_PARTS = ("saved_model.pb", "fingerprint.pb", "assets", "variables", "variables/variables.*")


@contextmanager
def replace_saved_model(path: Path) -> Iterator[Path]:
    """A scratch path, whose folder takes the place of `path` if the block succeeds."""
    target = path.resolve()
    with blame_system(path):
        _check_replaceable(path)
        with open_scratch(target.parent) as folder:
            new, old = folder / "new", folder / "old"
            yield new
            _check_replaceable(path)
            try:
                if target.exists():
                    target.rename(old)
                new.rename(target)
            finally:
                if old.exists() and not target.exists():
                    old.rename(target)


def _check_replaceable(path: Path) -> None:
    """Only a folder that holds nothing but the parts of a SavedModel may go."""
    if not path.exists():
        return
    if not path.is_dir() or path.samefile("."):
        raise CadslError(
            "a SavedModel cannot take this one's place; choose another name", Location(str(path))
        )
    for entry in path.rglob("*"):
        name = entry.relative_to(path).as_posix()
        if not any(fnmatch(name, part) for part in _PARTS):
            raise CadslError(
                f"this folder exists and holds {name}, which is no part of a SavedModel; "
                "choose another name",
                Location(str(path)),
            )
