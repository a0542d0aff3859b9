"""`.npy` and `.npz` files, with every header checked before memory is spent on it."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np
from numpy.lib import format as npy

from cadsl.formats.text import blame_file, quote
from cadsl.model import limits
from cadsl.model.errors import CadslError, suggest_spelling

_KEYS_SHOWN = 20


def read_npy(path: Path) -> np.ndarray:
    """The array in a `.npy` file, mapped read-only: a history may be larger than memory."""
    with blame_file(path), path.open("rb") as file:
        size = _check_size(file, path.stat().st_size)
        return np.asarray(np.load(path, mmap_mode="r" if size else None))


def list_npz_keys(path: Path) -> list[str]:
    """The names of the arrays in a `.npz` file."""
    with _open_archive(path) as archive:
        return [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]


def read_npz(path: Path, key: str = "") -> np.ndarray:
    """One array of a `.npz` file, as `choose_key` picks it."""
    with _open_archive(path) as archive:
        key = choose_key(path, list_npz_keys(path), key)
        member = archive.getinfo(f"{key}.npy")
        with archive.open(member) as file:
            limits.DECODED_BYTES.check(_check_size(file, member.file_size))
            file.seek(0)
            return npy.read_array(file)


def read_archive(path: Path) -> dict[str, np.ndarray]:
    """Every array of a `.npz` file."""
    with _open_archive(path) as archive:
        limits.DECODED_BYTES.check(sum(member.file_size for member in archive.infolist()))
    return {key: read_npz(path, key) for key in list_npz_keys(path)}


def choose_key(path: Path, keys: list[str], key: str) -> str:
    """The array of a file that `key` names or, with no key, its `frames` or its only one."""
    key = key or ("frames" if "frames" in keys else keys[0] if len(keys) == 1 else "")
    if key in keys:
        return key
    shown = [*keys[:_KEYS_SHOWN], "…"] if keys[_KEYS_SHOWN:] else keys
    listed = ", ".join(shown) or "no arrays"
    if key:
        hint = suggest_spelling(key, keys) or f"; it has {listed}"
        raise CadslError(f"this has no array {quote(key)}{hint}")
    example = f"; pick one, as in {path.name}:{keys[0]}" if keys else ""
    raise CadslError(f"this has {listed}{example}")


@contextmanager
def _open_archive(path: Path) -> Iterator[zipfile.ZipFile]:
    with blame_file(path):
        try:
            with zipfile.ZipFile(path) as archive:
                yield archive
        except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError) as error:
            raise CadslError(f"this is no .npz file, or a truncated one ({error})") from error


def _check_size(file: IO[bytes], length: int) -> int:
    """The bytes of data that the header states, once the file is known to hold them as numbers."""
    try:
        old = npy.read_magic(file) == (1, 0)
        shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)
    except (ValueError, SyntaxError, TokenError, TypeError) as error:
        raise CadslError("this is no .npy array, or its header is damaged") from error
    if dtype.hasobject:
        raise CadslError("this array holds pickled Python objects, which cadsl never loads")
    size = prod(shape) * dtype.itemsize
    if min(shape, default=0) < 0 or max(shape, default=0) > limits.MAGNITUDE.most:
        raise CadslError(f"the header is damaged: it gives the shape {shape}")
    if size > length - file.tell():
        raise CadslError(
            f"this is truncated: its header states {size:,} bytes of shape {shape}, "
            f"and {length - file.tell():,} follow"
        )
    return size
