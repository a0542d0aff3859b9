"""The cells of an enlarged GIF, stored at its end so that they are read without its pixels.

They are an application extension, which viewers skip: a CRC-32 of all the bytes before it, the
height and width in cells, and each frame's palette indices in one zlib stream.
"""

import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from os import SEEK_END
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import BinaryIO

import numpy as np

from cadsl.model import limits

_START, _END = b"!\xff\x0bCADSLCEL1.0", b"\0;"
_HEADER = struct.Struct("<III")
_BLOCK = 255


@contextmanager
def append_cell_copy(
    file: BinaryIO, sheets: Iterator[np.ndarray]
) -> Iterator[Iterator[np.ndarray]]:
    """Give the sheets to write to `file` as a GIF, then add their copy if they were enlarged."""
    first, packer = next(sheets), zlib.compressobj(1)
    with SpooledTemporaryFile(1 << 16) as spool:

        def copy(sheet: np.ndarray) -> np.ndarray:
            spool.write(packer.compress(sheet.tobytes()))
            return sheet

        yield map(copy, chain([first], sheets))
        spool.write(packer.flush())
        file.seek(len(b"GIF89a"))
        if int.from_bytes(file.read(2), "little") == first.shape[1]:
            return
        file.truncate(file.seek(-len(b";"), SEEK_END))
        file.seek(0)
        checksum = 0
        while block := file.read(1 << 16):
            checksum = zlib.crc32(block, checksum)
        file.write(_START + bytes([_HEADER.size]) + _HEADER.pack(checksum, *first.shape))
        spool.seek(0)
        while block := spool.read(_BLOCK):
            file.write(bytes([len(block)]) + block)
        file.write(_END)


def read_cell_copy(path: Path) -> np.ndarray | None:
    """The indices `[t, y, x]` in a GIF's copy, unless it has none or has been changed since."""
    data = memoryview(whole := path.read_bytes())
    if (start := whole.rfind(_START)) < 0 or not whole.endswith(_END):
        return None
    header = start + len(_START) + 1
    blocks = np.frombuffer(data[header + _HEADER.size : -len(_END)], np.uint8)
    with suppress(struct.error, zlib.error, ValueError):
        checksum, height, width = _HEADER.unpack_from(data, header)
        if checksum == zlib.crc32(data[:start]):
            packed, unpacker = np.delete(blocks, np.s_[:: _BLOCK + 1]), zlib.decompressobj()
            cells = unpacker.decompress(packed.data, limits.DECODED_BYTES.most + 1)
            limits.DECODED_BYTES.check(len(cells))
            if unpacker.eof and cells:
                return np.frombuffer(bytearray(cells), np.uint8).reshape(-1, height, width)
    return None
