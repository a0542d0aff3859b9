"""MP4 and WebM films, through PyAV.

FFmpeg is handed an open file and told its container, so a film cannot make it open anything else.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

from PIL import Image

from cadsl.formats.text import blame_file
from cadsl.model import limits
from cadsl.model.errors import CadslError

SUFFIXES = (".mp4", ".webm")

_ENCODERS = {
    ".mp4": ("libx264", {"crf": "8", "preset": "veryfast"}),
    ".webm": ("libvpx-vp9", {"lossless": "1", "deadline": "realtime", "cpu-used": "8"}),
}


def probe_video(path: Path) -> tuple[int, str]:
    """The number of frames in a film, and its comment."""
    with _open(path) as film:
        stream = film.streams.video[0]
        limits.PICTURE_PIXELS.check(stream.codec_context.width * stream.codec_context.height)
        tags = {key.lower(): text for key, text in film.metadata.items()}
        return sum(packet.size > 0 for packet in film.demux(stream)), tags.get("comment", "")


def read_video(path: Path) -> Iterator[Image.Image]:
    """Each frame of a film, upright."""
    with _open(path) as film:
        for frame in film.decode(video=0):
            limits.PICTURE_PIXELS.check(frame.width * frame.height)
            yield frame.to_image().rotate(frame.rotation, expand=True)


def write_video(path: Path, frames: Iterable[Image.Image], milliseconds: int, comment: str) -> None:
    """Write frames of even width and height, in a form that browsers play."""
    av, suffix = _import_av(), path.suffix.lower()
    codec, options = _ENCODERS[suffix]
    try:
        with path.open("wb") as file, av.open(file, "w", format=suffix[1:]) as film:
            film.metadata["comment"] = comment
            stream = film.add_stream(codec, Fraction(1000, milliseconds), options)
            for number, frame in enumerate(frames):
                if not number:
                    encoder = stream.codec_context
                    encoder.width, encoder.height, encoder.pix_fmt = *frame.size, "yuv420p"
                film.mux(stream.encode(av.VideoFrame.from_image(frame.convert("RGB"))))
            film.mux(stream.encode())
    except av.FFmpegError as error:
        raise CadslError(f"cannot encode this film ({error.strerror})") from error


@contextmanager
def _open(path: Path) -> Iterator[Any]:
    with blame_file(path), path.open("rb") as file:
        av, container = _import_av(), path.suffix.lower()[1:]
        try:
            with av.open(file, format=container, options={"protocol_whitelist": "none"}) as film:
                if not film.streams.video or film.streams.video[0].codec_context is None:
                    raise CadslError("this film has no pictures that can be decoded")
                yield film
        except (av.FFmpegError, UnicodeDecodeError) as error:
            raise CadslError(f"this is no {container} film, or a damaged one") from error


def _import_av() -> Any:
    try:
        import av
    except ImportError:
        raise CadslError("films need PyAV: pip install 'cadsl[video]'") from None
    return av
