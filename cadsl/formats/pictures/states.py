"""Which state each colour of some pictures stands for."""

from collections.abc import Sequence
from dataclasses import replace
from operator import itemgetter

import numpy as np

from cadsl.formats.pictures.colors import LIGHTNESS, NEAR, find_nearest, parse_colors
from cadsl.formats.stored_frames import Frames
from cadsl.model import limits
from cadsl.model.errors import Location

_COLORS_SHOWN = 12
_FRAMES_COUNTED = 16
"""Enough frames to tell which colours are common and which follow which."""

_NEARLY_WHITE = 180
"""The least level of 255, in every channel, of a colour that may stand for paper."""

_IN_CYCLE = 0.95
"""The share of a colour's changes that go to the next of a cycle. The rest allow for a cut."""

_EITHER_GROUND = "either colour may be the background; --labels 0=1,1=0 gives the complement"


def assign_states(runs: list[Frames], declared: Sequence[str | None]) -> list[Frames]:
    """States by the spec's colours if they account for all, or else from the background on.

    Until now each run's cells are places among its own colours, if it has any.
    """
    texts = sorted({color for run in runs for color in run.colors})
    if not texts:
        return [_drop_time(run) for run in runs]
    limits.STATES.check(len(texts), Location(runs[0].name))
    palette, first = parse_colors(texts), next(run for run in runs if run.colors)
    states, is_in_doubt = _assign_by_color(palette, declared), False
    if states is None:
        ground = _find_background(first.array)
        is_in_doubt = ground is None and len(texts) == 2
        place = None if ground is None else texts.index(first.colors[ground])
        states = _assign_by_lightness(palette, place)
        if set(first.colors) == set(texts):
            places = [texts.index(color) for color in first.colors]
            states[places] = _follow_cycle(first, states[places])
    by_color = dict(zip(texts, states.tolist(), strict=True))
    assigned = []
    for run in runs:
        rivals = [assign_states([it], declared)[0] for it in run.rivals if len(runs) == 1]
        if is_in_doubt and run.colors:
            run.notes.append(_EITHER_GROUND)
            rivals.append(_apply_states(run, {color: 1 - it for color, it in by_color.items()}))
        assigned.append(replace(_apply_states(run, by_color), rivals=tuple(rivals)))
    return assigned


def _apply_states(run: Frames, states: dict[str, int]) -> Frames:
    if not run.colors:
        return _drop_time(run)
    own = np.array([states[color] for color in run.colors], np.uint8)
    array = np.stack([own.take(frame) for frame in run.array])
    ordered = sorted(states, key=states.__getitem__)
    shown = [f"{color} = {states[color]}" for color in ordered[:_COLORS_SHOWN]]
    if len(ordered) > _COLORS_SHOWN:
        shown.append(f"… ({len(ordered)} in all)")
    notes = [*run.notes, f"colours are states: {', '.join(shown)}"]
    colors = tuple({states[color]: color for color in ordered}.values())
    return _drop_time(replace(run, array=array, notes=notes, colors=colors, rivals=()))


def _drop_time(run: Frames) -> Frames:
    return run.map_arrays(itemgetter(0)) if len(run.array) == 1 else run


def _find_background(indices: np.ndarray) -> int | None:
    """The colour that fills the start of a run, or else outnumbers any other two to one."""
    start = indices[0] if len(indices) > 1 else indices[0, 0]
    indices = indices[:: len(indices) // _FRAMES_COUNTED | 1]
    for cells, lead in ((start, 9), (indices, 2)):
        counts = np.bincount(cells.ravel(), minlength=2)
        second, first = np.sort(counts)[-2:]
        if first >= lead * second and (second or cells is indices):
            return int(counts.argmax())
    return None


def _assign_by_lightness(palette: np.ndarray, background: int | None) -> np.ndarray:
    """A state for each colour: 0 for the background, and the others from its end of the scale.

    With no background, 0 is white if there is a white, and otherwise the darkest.
    """
    lightness = palette @ LIGHTNESS
    if len(palette) == 1:
        return np.zeros(1, int)
    if background is None:
        is_on_white = (palette.min(axis=1) >= _NEARLY_WHITE).any()
        background = int(lightness.argmax() if is_on_white else lightness.argmin())
    order = -lightness if lightness[background] > lightness.mean() else lightness
    order[background] = -np.inf
    return np.argsort(np.argsort(order, kind="stable"))


def _follow_cycle(run: Frames, states: np.ndarray) -> np.ndarray:
    """The states in the order in which cells take them, if all go round one cycle.

    Generations, cyclic and epidemic rules number theirs so, whatever colours they are drawn in.
    """
    count, cells = len(states), run.array[:_FRAMES_COUNTED]
    is_changed = cells[:-1] != cells[1:]
    if run.hidden is not None:
        is_changed &= ~run.hidden[:_FRAMES_COUNTED].any(axis=0)
    changes = np.zeros((count, count), int)
    np.add.at(changes, (cells[:-1][is_changed], cells[1:][is_changed]), 1)
    cycle = [states.argmin()]
    for _ in range(count - 1):
        cycle.append(changes[cycle[-1]].argmax())
    is_followed = changes[cycle, np.roll(cycle, -1)] > _IN_CYCLE * changes[cycle].sum(axis=1)
    return np.argsort(cycle) if len(set(cycle)) == count and is_followed.all() else states


def _assign_by_color(palette: np.ndarray, colors: Sequence[str | None]) -> np.ndarray | None:
    """The state whose `#rrggbb` each colour is near, or None if that does not account for them.

    Colours that are near none take the states that have no colour, the lightest first.
    """
    states = [state for state, color in enumerate(colors) if color]
    uncolored = [state for state, color in enumerate(colors) if not color]
    if not states:
        return None
    known = parse_colors([color for color in colors if color])
    nearest = find_nearest(palette, known)
    others = np.flatnonzero(np.abs(palette - known[nearest]).max(axis=1) > NEAR)
    if len(others) > min(len(uncolored), len(palette) - 1):
        return None
    found = np.array(states)[nearest]
    found[others[np.argsort(-palette[others].astype(int) @ LIGHTNESS)]] = uncolored[: len(others)]
    return found
