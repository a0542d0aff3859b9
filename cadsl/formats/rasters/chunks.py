"""Compressed chunks, measured before Zarr or HDF5 unpacks them without a bound."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from io import BufferedIOBase, BytesIO
from pathlib import Path

import numpy as np

from cadsl.model import limits
from cadsl.model.errors import LimitError

_STREAMS: dict[bytes, Callable[[BytesIO], BufferedIOBase]] = {
    b"\x1f\x8b": gzip.open,
    b"BZ": bz2.open,
    b"\xfd7": lzma.open,
}
_ZSTANDARD, _BLOSC, _ZLIB = b"\x28\xb5\x2f\xfd", b"\x02\x01", b"\x78"

_SPARE_BYTES = 1 << 24
"""Room beyond eight bytes to a cell, for strings and the index of a shard."""


def check_chunks(path: Path, key: str, cells: int) -> None:
    """Refuse a variable with a chunk that unpacks to far more than so many cells."""
    room = min(8 * cells + _SPARE_BYTES, limits.DECODED_BYTES.most)
    if any(_outgrows(chunk, room) for chunk in _read_chunks(path, key)):
        raise LimitError(f"a chunk of {cells:,} cells unpacks to more than {room:,} bytes")


def _read_chunks(path: Path, key: str) -> Iterator[bytes]:
    if path.is_dir():
        folder = path / key if (path / key).is_dir() else path
        yield from (file.read_bytes() for file in folder.rglob("*") if file.is_file())
        return
    import h5py

    with h5py.File(path) as file:
        renamed = f"_nc4_non_coord_{key}"  # NetCDF's name, if a dimension has the variable's.
        stored, offsets = file[renamed if renamed in file else key].id, []
        stored.chunk_iter(lambda chunk: offsets.append(chunk.chunk_offset))
        yield from (stored.read_direct_chunk(offset)[1] for offset in offsets)


def _outgrows(chunk: bytes, room: int) -> bool:
    """Whether a chunk unpacks past the room. One in no form known here is left to the reader."""
    with suppress(OSError, EOFError, zlib.error, lzma.LZMAError):
        if unpack := _STREAMS.get(chunk[:2]):
            return unpack(BytesIO(chunk)).seek(room + 1) > room
        if chunk.startswith(_ZLIB):
            return len(zlib.decompressobj().decompress(chunk, room + 1)) > room
        if chunk.startswith(_BLOSC) and int.from_bytes(chunk[12:16], "little") == len(chunk):
            return int.from_bytes(chunk[4:8], "little") > room
        if chunk.startswith(_ZSTANDARD):
            from numcodecs import Zstd

            try:
                Zstd().decode(chunk, np.empty(room, np.uint8))
            except (ValueError, RuntimeError) as error:
                return "too small" in str(error)
    return False
