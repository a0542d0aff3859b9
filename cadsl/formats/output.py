"""Writing a file so that its name never holds half of it."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from cadsl.model.errors import CadslError, Location


def check_output(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse, before any work is done, a path that is also an input or has no folder."""
    if not path.parent.is_dir():
        raise CadslError(f"there is no folder {path.parent} to write in", Location(str(path)))
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
        raise CadslError("this output is also an input; choose another name", Location(str(path)))


@contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """A scratch path of the same name, which takes the place of `path` if the block succeeds."""
    check_output(path)
    target = path.resolve()
    if target.exists() and not target.is_file():
        raise CadslError(
            "this exists and is no plain file; choose another name", Location(str(path))
        )
    try:
        with tempfile.TemporaryDirectory(prefix=".cadsl-", dir=target.parent) as folder:
            scratch = Path(folder, path.name)
            yield scratch
            if target.exists():
                shutil.copymode(target, scratch)
            scratch.replace(target)
    except OSError as error:
        raise CadslError(f"cannot write: {error.strerror or error}", Location(str(path))) from error
