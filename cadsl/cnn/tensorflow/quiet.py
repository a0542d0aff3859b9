"""TensorFlow and Keras, imported without their log lines. Import them from here."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cadsl.model.errors import CadslError

__all__ = ["keras", "mute_stderr", "tf"]

_STDERR = 2


@contextmanager
def mute_stderr() -> Iterator[None]:
    """Drop what compiled code writes to standard error, which no Python setting can reach."""
    sys.stderr.flush()
    original = os.dup(_STDERR)
    try:
        with Path(os.devnull).open("w") as sink:
            os.dup2(sink.fileno(), _STDERR)
            yield
    finally:
        os.dup2(original, _STDERR)
        os.close(original)


os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
with mute_stderr():
    try:
        import keras
        import tensorflow as tf
    except Exception as error:  # Beside a NumPy that it does not know, it may raise anything.
        cause = " ".join(str(error).split())
        raise CadslError(
            f"TensorFlow cannot be imported ({type(error).__name__}: {cause}); install cadsl in a "
            "new environment, or use `--emit npz` and the other back ends, which do without it"
        ) from error

    tf.config.list_logical_devices()
