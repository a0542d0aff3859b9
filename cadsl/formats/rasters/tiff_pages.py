"""The pages of a TIFF, each as a file of its own.

GDAL opens a page by reading all those before it, so a long run would cost the square of its length.
"""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cadsl.model import limits
from cadsl.model.errors import CadslError

PAGE_NAME = "page.tif"
"""What GDAL is to call a page, so that nothing in a file's own name is taken for a prefix."""


@dataclass(frozen=True)
class TiffPage:
    """The bytes to lay over a file, by their place, so that it holds this page alone."""

    path: Path
    patches: dict[int, bytes]

    def open(self, name: str, mode: str = "rb") -> io.FileIO:
        """The patched file, for rasterio's `opener`. No other name exists."""
        if name != PAGE_NAME:
            raise FileNotFoundError(name)
        return _PatchedFile(self)


class _PatchedFile(io.FileIO):
    def __init__(self, page: TiffPage) -> None:
        super().__init__(page.path)
        self._patches = page.patches

    def read(self, size: int | None = -1, /) -> bytes:
        start, data = self.tell(), bytearray(super().read(size))
        for place, patch in self._patches.items():
            low, high = max(place, start), min(place + len(patch), start + len(data))
            if low < high:
                data[low - start : high - start] = patch[low - place : high - place]
        return bytes(data)


def split_pages(path: Path, firsts: Sequence[int]) -> list[TiffPage]:
    """The pages that begin at these directories, counted from 0. Between lie overviews and masks.

    A broken chain of directories is refused, where GDAL would take it for a shorter one.
    """
    with path.open("rb") as file:
        mark, end = file.read(4), path.stat().st_size
        order: Literal["little", "big"] = "little" if mark.startswith(b"II") else "big"
        link, count, entry = (8, 8, 20) if b"+" in mark else (4, 2, 12)

        def read_number(place: int, size: int) -> int:
            if place + size > end:
                raise CadslError("this TIFF is truncated: a page lies past its end")
            file.seek(place)
            return int.from_bytes(file.read(size), order)

        links: dict[int, int] = {}  # Where each directory says where the next one is.
        place = read_number(link, link)
        while place and place not in links:
            links[place] = place + count + entry * read_number(place, count)
            limits.RASTER_PAGES.check(len(links))
            place = read_number(links[place], link)
    places = list(links)
    return [
        TiffPage(path, {link: places[a].to_bytes(link, order), links[places[b - 1]]: bytes(link)})
        for a, b in zip(firsts, [*firsts[1:], len(places)], strict=False)
    ]
