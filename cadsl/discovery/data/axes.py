"""The signs that tell which axis of an array is time."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from cadsl.discovery.data.crops import take_excerpt
from cadsl.discovery.data.observations import Observations, ObservedRun
from cadsl.discovery.data.windows import tabulate
from cadsl.discovery.mdl import count_entropy_bits, count_table_bits
from cadsl.discovery.tables.contingency import ContingencyTable
from cadsl.model.cells.axes import arrange_axes
from cadsl.model.expr import SELF, Cell, Expr
from cadsl.model.neighborhood import make_offset

_FRAMES_TESTED = 24
_SAMPLES_TESTED = 64
_ENTRIES_TESTED = 8_000_000
_PICTURE_SIDE = 512
"""How much of the data is tested, which keeps the tests quick."""

CLEAR_BITS = 50
"""A lead that chance does not give."""

_ORDERED_SHARE = 0.1
"""The share of a narrower reading's signs that will do for frames that are in order."""

_EXPLAINED_SHARE = 1 / 3
"""What a rule must save of the baseline, beyond the likeness of rows. Pictures give it a sixth."""


class Timing(NamedTuple):
    """The signs that what a reading takes for time is time.

    `bits` is how much more, for each cell, some conditions say of the next frame than of one that
    is slid sideways. It `is_ordered` if they also say more of it than of a later one; samples of
    one automaton are alike in any order, but so are the frames of a run that has settled.
    """

    bits: float
    is_ordered: bool


def measure_timing(observations: Observations, conditions: Sequence[Expr]) -> Timing:
    """The signs of time in the first frames of the first samples."""
    cells = _ENTRIES_TESTED // len(observations.states)
    observations = take_excerpt(observations, cells, _FRAMES_TESTED)
    run = observations.runs[0]
    box = slice(_SAMPLES_TESTED), slice(_FRAMES_TESTED)
    times = np.arange(min(run.steps + 1, _FRAMES_TESTED))

    def count(change: Callable[[np.ndarray], np.ndarray]) -> ContingencyTable | None:
        changed = ObservedRun(
            change(run.cells[box]), None if run.seen is None else change(run.seen[box])
        )
        return tabulate(observations.with_runs([changed]), conditions)

    def slide(frames: np.ndarray) -> np.ndarray:
        return np.stack([np.roll(frames[:, t], t * (frames.shape[-1] // 2), -1) for t in times], 1)

    def shuffle(frames: np.ndarray) -> np.ndarray:
        return frames[:, np.random.default_rng(0).permutation(times)]

    def measure_lead(control: Callable[[np.ndarray], np.ndarray]) -> float:
        return max(
            0,
            _measure_saving(given) - 1.1 * max(0, _measure_saving(count(control))) - CLEAR_BITS,
        )

    given = count(np.asarray)
    return Timing(
        measure_lead(slide) / given.cases if given else 0,
        len(times) <= 4 or measure_lead(shuffle) > 0,
    )


def find_true_time(signs: Sequence[Timing]) -> int | None:
    """Of readings with ever fewer axes of space, the first whose time is truly time.

    Bits cannot say, because the rows of a smooth frame foretell one another so well that a batch
    of runs with one axis less looks like the better reading. So frames that are in order need
    only a share of the signs that such a batch has.
    """
    for number, own in enumerate(signs):
        rival = max((narrower.bits for narrower in signs[number + 1 :]), default=0)
        if own.bits > rival * (_ORDERED_SHARE if own.is_ordered else 1):
            return number
    return None


def is_picture(observations: Observations, rule_bits: float) -> bool:
    """Whether what was read as the diagram of a 1-D run is rather one frame of a 2-D run.

    A rule draws the cells of a row independently, given the row before. In a picture the cell
    alongside tells more, and the columns foretell one another about as well as the rows do.
    It is no picture if a rule of `rule_bits` explains far more than the likeness of the rows does.
    """
    baseline = observations.census.baseline_bits
    likeness = _measure_saving(tabulate(observations, [SELF]))
    if baseline - rule_bits - likeness > _EXPLAINED_SHARE * baseline:
        return False
    run, box = observations.runs[0], np.s_[0, :_PICTURE_SIDE, 0, 0, :_PICTURE_SIDE]
    cells, seen = (
        a if a is None else arrange_axes(np.stack([a[box]] * 2), "tyx")
        for a in (run.cells, run.seen)
    )
    assert cells is not None
    picture = Observations(observations.states, (ObservedRun(cells, seen),), (None, None))

    def measure(*places: tuple[int, int]) -> float:
        return _measure_saving(tabulate(picture, [Cell(make_offset(*place)) for place in places]))

    above, beside = [(i, -1) for i in (-1, 0, 1)], [(-1, i) for i in (-1, 0, 1)]
    rows, columns = measure(*above), measure(*beside)
    telling = min(rows, picture.census.baseline_bits - rows) / 10 + CLEAR_BITS / 10
    is_even = min(rows, columns) > 0.7 * max(rows, columns) - CLEAR_BITS / 2
    return is_even and measure(*above, (-1, 0)) > rows + telling


def _measure_saving(counted: ContingencyTable | None) -> float:
    """The bits that a table over a table's conditions saves."""
    return (
        count_entropy_bits(counted.counts.sum(axis=0)) - count_table_bits(counted.counts)
        if counted
        else 0
    )
