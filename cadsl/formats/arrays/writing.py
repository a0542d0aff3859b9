"""Arrays written piece by piece, so that a history need not fit in memory."""

import shutil
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import numpy as np

from cadsl.model.errors import CadslError


def write_npy(
    path: Path, shape: tuple[int, ...], dtype: np.dtype, chunks: Iterable[np.ndarray]
) -> None:
    """Write an array of `shape` from consecutive stretches of time, each `[s, t, ...]`."""
    size, free = prod(shape) * dtype.itemsize, shutil.disk_usage(path.parent).free
    if size > free:
        raise CadslError(
            f"the frames need {size:,} bytes and the disk has {free:,} free; use --every or --final"
        )
    with path.open("wb") as file:
        header = {
            "descr": np.lib.format.dtype_to_descr(dtype),
            "fortran_order": False,
            "shape": shape,
        }
        np.lib.format.write_array_header_1_0(file, header)
        position = file.tell()
        for chunk in chunks:
            for sample, frames in enumerate(chunk):
                file.seek(position + sample * (size // len(chunk)))
                file.write(np.ascontiguousarray(frames, dtype).data)
            position += chunk[0].size * dtype.itemsize


Streamed = tuple[tuple[int, ...], np.dtype, Iterable[np.ndarray]]
"""The shape, type and chunks of `write_npy`."""


def wrap_whole(array: np.ndarray) -> Streamed:
    """An array that is in memory already, as one chunk."""
    return array.shape, array.dtype, [array[None]]


def write_npz(path: Path, arrays: Mapping[str, Streamed]) -> None:
    """Write a compressed archive of streamed arrays."""
    with (
        TemporaryDirectory(dir=path.parent) as folder,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        member = Path(folder, "member.npy")
        for name, array in arrays.items():
            write_npy(member, *array)
            archive.write(member, f"{name}.npy")


class Spool:
    """Chunks set aside in a scratch file, until it is their array's turn to be written."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._count = file, 0

    def add(self, chunk: np.ndarray) -> None:
        """Set one aside."""
        np.save(self._file, chunk)
        self._count += 1

    def __iter__(self) -> Iterator[np.ndarray]:
        self._file.seek(0)
        return (np.load(self._file) for _ in range(self._count))
