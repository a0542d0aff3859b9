"""What the options make of a raster's nodata, and whether they name values that it has."""

from collections.abc import Sequence
from dataclasses import replace
from math import isnan

import numpy as np

from cadsl.api.inputs.frames.cell_values import fill_holes, list_seen, parse_labels
from cadsl.api.inputs.options import FrameOptions, check_number
from cadsl.formats.stored_frames import Frames
from cadsl.model.errors import CadslError, Location


def apply_nodata_options(frames: Frames, options: FrameOptions) -> Frames:
    """The frames with their axes in order, and their nodata as the options have it.

    `labels` may make a state of the nodata value, and `missing` holes of all its cells.
    """
    axes, nodata = options.get("axes"), frames.profile.nodata if frames.profile else None
    frames = frames.sort_axes(frames.axes) if axes is None else replace(frames, axes=None)
    if frames.profile is None:
        return frames
    if nodata is not None and nodata in parse_labels(options.get("labels")):
        return fill_holes(frames.hide_outside(), nodata)
    is_map = axes is None or "y" in axes.lower()
    is_missing = _is_nodata(check_number("missing", options.get("missing")), frames)
    return frames.hide_outside() if is_missing or not is_map else frames


def check_options_match(arrays: Sequence[Frames], options: FrameOptions) -> None:
    """Refuse an option that no cell has the value for, since that is a mistake."""
    named: dict[str, list[float | None]] = {
        "outside": [check_number("outside", options.get("outside"))],
        "missing": [check_number("missing", options.get("missing"))],
        "labels": list(parse_labels(options.get("labels"))),
    }
    for option, listed in named.items():
        values = [value for value in listed if value is not None]
        if values and not any(_has_value(it, value) for value in values for it in arrays):
            shown = " or ".join(f"{value:g}" for value in values)
            raise CadslError(
                f"--{option} matches no cell: none is {shown}", Location(arrays[0].name)
            )


def drop_redundant_outside(arrays: Sequence[Frames], options: FrameOptions) -> FrameOptions:
    """The options without an `outside` that names the rasters' nodata, which says nothing new."""
    outside = check_number("outside", options.get("outside"))
    is_nodata = all(_is_nodata(outside, frames) and frames.outside is not None for frames in arrays)
    return options | {"outside": None} if is_nodata else options


def _is_nodata(value: float | None, frames: Frames) -> bool:
    if value is None or frames.profile is None:
        return False
    return isnan(value) or value == frames.profile.nodata


def _has_value(frames: Frames, value: float) -> bool:
    if _is_nodata(value, frames):
        return frames.hidden is not None or frames.outside is not None
    if isnan(value):
        return frames.hidden is not None or bool(np.isnan(frames.array).any())
    return any(np.any(part == value) for part in list_seen(frames))
