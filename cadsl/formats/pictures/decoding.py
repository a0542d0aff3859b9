"""Picture files decoded, one frame at a time."""

import re
import struct
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, ImageSequence, UnidentifiedImageError

from cadsl.formats.pictures import video
from cadsl.formats.text import blame_file
from cadsl.model import limits
from cadsl.model.errors import CadslError, LimitError

_FORMATS = ("PNG", "GIF", "TIFF", "BMP", "PPM", "JPEG", "WEBP")
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, IndexError, TypeError, struct.error)
_WHITE_IN_16_BITS = 0xFFFF
_GIF_TICK = 10
"""The milliseconds to which a GIF rounds the time of a frame."""

_FRAME_RATES = (30, 24, 60, 15, 12, *range(1, 60))


@dataclass(frozen=True, eq=False)
class PictureFile:
    """What a file says of itself. `palette` is the first frame's as stored, if it has one."""

    path: Path
    count: int
    is_lossy: bool
    comment: str
    palette: np.ndarray

    def decode(self) -> Iterator[tuple[Image.Image, float]]:
        """Each frame, good until the next is asked for, with its milliseconds."""
        if self.path.suffix.lower() in video.SUFFIXES:
            yield from ((frame, 0) for frame in video.read_video(self.path))
            return
        with _open(self.path) as image:
            for page in ImageSequence.Iterator(image):
                limits.PICTURE_PIXELS.check(page.width * page.height)  # A later one may be larger.
                page.load()
                upright = ImageOps.exif_transpose(page) if self.count == 1 else page
                yield upright, page.info.get("duration", 0)


def open_picture(path: Path) -> PictureFile:
    """The header of a picture, an animation or a film."""
    if path.suffix.lower() in video.SUFFIXES:
        count, comment = video.probe_video(path)
        return PictureFile(path, count, True, comment, np.zeros((0, 3), np.uint8))
    with _open(path) as image:
        limits.PICTURE_PIXELS.check(image.width * image.height)
        comment = image.info.get("comment", "")
        text = comment.decode(errors="replace") if isinstance(comment, bytes) else str(comment)
        palette = np.array(image.getpalette() or [], np.uint8).reshape(-1, 3)
        if image.mode == "L":
            palette = np.arange(256, dtype=np.uint8).repeat(3).reshape(-1, 3)
        is_lossy = _is_lossy(image, path)
        return PictureFile(path, getattr(image, "n_frames", 1), is_lossy, text, palette)


def _is_lossy(image: Image.Image, path: Path) -> bool:
    if image.format == "WEBP":  # Pillow does not say which of the two codecs a file has.
        chunk = re.search(rb"VP8[ L]", path.read_bytes())
        return chunk is not None and chunk[0] == b"VP8 "
    return image.format in ("JPEG", "MPO") or image.info.get("compression") == "jpeg"


def convert_to_array(image: Image.Image) -> np.ndarray:
    """`[y, x, rgb]` or, if the picture holds numbers, `[y, x]`.

    Transparency is white, unless that would hide all that a still shows.
    """
    if image.mode.startswith(("I", "F")):
        numbers = np.asarray(image)
        if not np.isin(numbers, (0, _WHITE_IN_16_BITS)).all():
            return numbers
        image = Image.fromarray(numbers > 0)
    if image.has_transparency_data:
        is_still, drawn = not getattr(image, "is_animated", False), image.convert("RGBA")
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), drawn)
        if is_still and np.asarray(image).min() == 255:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), drawn)
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def count_repeats(durations: Sequence[float]) -> np.ndarray | None:
    """How many equal frames a writer merged into each, or None if no frame rate says.

    A long first or last frame is more often a pause, so those count once.
    """
    inner, usual = np.array(durations[1:-1]), Counter(durations).most_common(1)[0][0]
    usual = min(usual, inner.min(initial=usual))
    if not usual or (inner == usual).all():
        return np.ones(len(durations), int)
    periods = [1000 / rate for rate in _FRAME_RATES if abs(1000 / rate - usual) < _GIF_TICK]
    for period, slack in ((usual, 0.5), *((period, _GIF_TICK) for period in periods)):
        repeats = np.maximum(np.round(inner / period + 0.1), 1)
        if (np.abs(inner - repeats * period) < slack).all():
            return np.array([1, *repeats, 1], int)
    return None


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
