"""Picture files decoded to frames of palette indices."""

import struct
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageSequence, UnidentifiedImageError

from cadsl.formats.text import blame_file
from cadsl.model import limits
from cadsl.model.errors import CadslError, LimitError

_FORMATS = ("PNG", "GIF", "TIFF", "BMP", "PPM", "JPEG", "WEBP")
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, IndexError, TypeError, struct.error)
_WHITE_IN_16_BITS = 0xFFFF


@dataclass(frozen=True, eq=False)
class Pixels:
    """`palette[indices]` is `[frame, y, x, rgb]`. The colours are distinct, and all occur."""

    indices: np.ndarray
    palette: np.ndarray

    @classmethod
    def of_colors(cls, rgb: np.ndarray) -> "Pixels":
        """The pixels of an array `[frame, y, x, rgb]` of bytes."""
        packed = _pack(rgb)
        return cls._of_packed(packed, np.unique(packed))

    @classmethod
    def of_indices(cls, indices: np.ndarray, palette: np.ndarray) -> "Pixels":
        """The same, for a palette that may have unused and repeated colours."""
        used = np.zeros(len(palette), bool)
        for frame in indices:
            used[_list_values(frame)] = True
        packed = _pack(palette)
        tidy = cls._of_packed(packed, np.unique(packed[used]))
        return cls(look_up(tidy.indices, indices), tidy.palette)

    @classmethod
    def join(cls, parts: Sequence["Pixels"]) -> "Pixels":
        """The frames of pictures of one size, one after another."""
        colors = np.unique(np.concatenate([_pack(part.palette) for part in parts]))
        shared = [cls._of_packed(_pack(part.palette), colors) for part in parts]
        frames = [
            look_up(new.indices, part.indices) for new, part in zip(shared, parts, strict=True)
        ]
        return cls(np.concatenate(frames), shared[0].palette)

    @classmethod
    def _of_packed(cls, packed: np.ndarray, colors: np.ndarray) -> "Pixels":
        indices = np.searchsorted(colors, packed).astype(np.min_scalar_type(len(colors) - 1))
        return cls(indices, (colors[:, None] >> np.array([16, 8, 0])).astype(np.uint8))


def look_up(table: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """`table[indices]`, several times faster where both hold bytes."""
    if table.dtype != np.uint8 or indices.dtype != np.uint8:
        return table[indices]
    translated = bytearray(np.ascontiguousarray(indices).data).translate(np.resize(table, 256).data)
    return np.frombuffer(translated, np.uint8).reshape(indices.shape)


def _list_values(frame: np.ndarray) -> np.ndarray:
    is_bytes = frame.dtype == np.uint8
    return np.flatnonzero(Image.fromarray(frame).histogram()) if is_bytes else frame


def _pack(rgb: np.ndarray) -> np.ndarray:
    red, green, blue = (rgb[..., channel].astype(np.uint32) for channel in range(3))
    return red << 16 | green << 8 | blue


@dataclass(frozen=True, eq=False)
class PictureFile:
    """One file. Its frames are `Pixels` or, if it stores numbers rather than colours, an array.

    `palette` is the first frame's as stored, if it has one. Durations are in milliseconds.
    """

    frames: Pixels | np.ndarray
    comment: str
    palette: np.ndarray
    durations: list[float]


def read_picture(path: Path) -> PictureFile:
    """Every frame of a picture file. Transparency shows white."""
    with _open(path) as image:
        pixels = image.width * image.height
        limits.PICTURE_PIXELS.check(pixels)
        limits.DECODED_BYTES.check(pixels * getattr(image, "n_frames", 1))
        comment = image.info.get("comment", "")
        palette = _read_palette(image)
        frames: list[Pixels | np.ndarray] = []
        durations, size = [], image.size
        for page in ImageSequence.Iterator(image):
            if page.size != size:
                raise CadslError(f"page {len(frames) + 1} differs in size from the first")
            frames.append(_decode(page))
            durations.append(page.info.get("duration", 0))
        text = comment.decode(errors="replace") if isinstance(comment, bytes) else str(comment)
        return PictureFile(join_pictures(frames), text, palette, durations)


def join_pictures(parts: Sequence[Pixels | np.ndarray]) -> Pixels | np.ndarray:
    """Frames of one size and kind, one after another."""
    colored = [part for part in parts if isinstance(part, Pixels)]
    numeric = [part for part in parts if isinstance(part, np.ndarray)]
    if colored and numeric:
        raise CadslError("some of these frames hold colours, and others plain numbers")
    return Pixels.join(colored) if colored else np.concatenate(numeric)


@contextmanager
def _open(path: Path) -> Iterator[Image.Image]:
    with blame_file(path), path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            with Image.open(file, formats=_FORMATS) as image:
                yield image
        except Image.DecompressionBombError as error:
            limit = limits.PICTURE_PIXELS
            raise LimitError(f"{limit.name}: this is past the limit of {limit.most:,}") from error
        except UnidentifiedImageError as error:
            raise CadslError(f"this is no picture ({', '.join(_FORMATS)})") from error
        except _DAMAGE as error:
            raise CadslError(f"this picture is truncated or damaged ({error})") from error


def _read_palette(image: Image.Image) -> np.ndarray:
    if image.mode == "L":
        return np.repeat(np.arange(256, dtype=np.uint8), 3).reshape(-1, 3)
    return np.array(image.getpalette() or [], np.uint8).reshape(-1, 3)


def _decode(image: Image.Image) -> Pixels | np.ndarray:
    if image.mode.startswith(("I", "F")):
        numbers = np.asarray(image)
        if not np.isin(numbers, (0, _WHITE_IN_16_BITS)).all():
            return numbers[None]
        image = Image.fromarray(numbers > 0)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    if image.mode == "1":
        image = image.convert("L")
    if image.mode in ("L", "P"):
        return Pixels.of_indices(np.asarray(image)[None], np.resize(_read_palette(image), (256, 3)))
    return Pixels.of_colors(np.asarray(image.convert("RGB"))[None])
