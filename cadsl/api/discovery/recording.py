"""The faults of a recording in words, and as `--json` gives them."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from cadsl.discovery.data.faults import Fault, FaultKind, Place
from cadsl.discovery.data.observations import Recording

_NAMED = 3
"""Of one kind of fault, so many are named and the rest counted."""

_NUMBERS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight")
_BARS, _WIDTH = "▁▂▃▄▅▆▇█", 60

_CLAUSES: dict[FaultKind, tuple[str, str]] = {
    "time-last": ("time is the last axis", ""),
    "lexical-order": ("the frames are in lexical order, where 10 comes before 2", ""),
    "stuck": ("{cells} stuck", ""),
    "repeat": ("frame {b} repeats frame {a}", "frames are repeats"),
    "gap": ("frames {a} and {b} are {steps} steps apart", "gaps hide lost frames"),
    "drift": ("the picture moves by {shift} at frame {b}", "frames are shifted"),
    "set": ("{cells} set from outside in frame {b}", "frames have cells set from outside"),
    "cut": ("frame {b} does not follow from frame {a}", "frames begin afresh"),
    "break": ("frames {a} and {b} are not one step apart", "pairs are not one step apart"),
}
"""For each kind of fault, the words for one, and for the number that go unnamed."""


def renumber_frames(recording: Recording, first: int) -> Recording:
    """The recording with its frames numbered as in the files, which were read from `first` on."""
    faults = (replace(it, frames=tuple(first + at for at in it.frames)) for it in recording.faults)
    return replace(recording, faults=tuple(faults))


def word_faults(recording: Recording | None) -> str:
    """What the headline adds for a recording."""
    if recording is None:
        return ""
    clauses, has_runs = [], len(recording.given.list_samples()) > 1
    for kind, (_, many) in _CLAUSES.items():
        faults = [fault for fault in recording.faults if fault.kind == kind]
        named = faults if len(faults) <= _NAMED + 1 else faults[:_NAMED]
        clauses += [_word_fault(fault, has_runs) for fault in named]
        if more := len(faults) - len(named):
            clauses.append(f"{more:,} more {many}")
    return f" In the recording, {'; '.join(clauses)}." if clauses else ""


def _word_fault(fault: Fault, has_runs: bool) -> str:
    a, b = fault.frames or (0, 0)
    places = ", ".join(map(_format_place, fault.cells[:_NAMED]))
    count, dots = len(fault.cells), ", …" if fault.cells[_NAMED:] else ""
    cells = f"{count} cells, at {places}{dots}, are" if count > 1 else f"the cell at {places} is"
    steps, shift = _NUMBERS[fault.steps or 0], _format_place(fault.shift)
    clause = _CLAUSES[fault.kind][0].format(a=a, b=b, steps=steps, shift=shift, cells=cells)
    return f"{clause} in run {fault.run}" if has_runs and fault.frames else clause


def _format_place(place: Place) -> str:
    return str(place[0] if len(place) == 1 else place)


def word_misreadings(rates: list[tuple[int, int, float]]) -> str:
    """The commonest misreadings, each a true state, the state read and its chance."""
    parts = (f"{100 * p:.3g}% of the cells in state {a} were read as {b}" for a, b, p in rates)
    return f"Misreading differs by state: {'; '.join(parts)}."


def list_recording_facts(recording: Recording | None) -> Iterator[str]:
    """The errors at each step, where some step had to be set aside."""
    if recording is not None and recording.has_breaks:
        yield (
            f"Cells against the rule at each step, up to {100 * max(recording.errors):.2g}%: "
            f"{_draw_bars(recording.errors)}. Frames count from 0."
        )


def _draw_bars(values: Sequence[float]) -> str:
    """A bar for each value or, where they are many, for the highest of each few."""
    highest = np.array([part.max() for part in np.array_split(values, min(len(values), _WIDTH))])
    levels = np.ceil(highest / highest.max() * (len(_BARS) - 1)).astype(int)
    return "".join(_BARS[level] for level in levels)


def summarize_faults(recording: Recording | None) -> list[dict[str, Any]]:
    """Each fault, with lists for its tuples."""
    return [
        {name: np.array(value).tolist() for name, value in asdict(fault).items()}
        for fault in (recording.faults if recording else ())
    ]
