"""Following particles round a ring, on which they keep their order and all move one way."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cadsl.discovery.budget import check_time
from cadsl.discovery.data.observations import Observations

_LONGEST_HOP = 16
"""A longer hop is taken for a wrong reading, such as of holes as particles."""

UNUSED = ("its hop two steps ago", "its leader's last hop", "its leader's gap", "its leader's hop")
"""What is noted of a particle only to check that it does not matter."""


@dataclass(frozen=True, eq=False)
class Tracks:
    """Every hop that particles make along x, in the direction `way`, over cells that are `empty`.

    - `values` has a list for each of `hop`, the `gap` ahead and the gap `behind`, the state's label
      `before` and `after`, the `speed`, which is the hop before, and `UNUSED`. -1 is unknown.
    - `speeds` has for each run the hop that brought each particle, in the shape of its cells.
      A first frame has the hop to come.
    """

    empty: int
    way: int
    values: dict[str, np.ndarray]
    speeds: list[np.ndarray]


def list_conserved_states(observations: Observations) -> list[int]:
    """The indices of the states whose count no step of any run changes."""
    kept = np.ones(len(observations.states), bool)
    for run in observations.runs:
        counts = run.frequencies[..., : len(kept)]
        kept[: counts.shape[-1]] &= (counts == counts[:, :1]).all(axis=(0, 1))
    return np.flatnonzero(kept).tolist()


def list_tracks(observations: Observations) -> Iterator[Tracks]:
    """Each way to read the frames as hops that stop short of where the next particle stood."""
    labels = np.array(observations.states.values)
    for empty in list_conserved_states(observations):
        for way in (1, -1):
            speeds = [np.zeros(run.cells.shape, np.uint8) for run in observations.runs]
            parts = [
                _follow(frames[:, 0, 0, ::way], plane[:, 0, 0, ::way], empty, labels)
                for run, planes in zip(observations.runs, speeds, strict=True)
                for frames, plane in zip(run.cells, planes, strict=True)
                if run.steps and (frames[0] != empty).any()
            ]
            if parts and all(parts):
                values = {name: np.concatenate([it[name] for it in parts]) for name in parts[0]}
                if values["hop"].any():
                    yield Tracks(int(labels[empty]), way, values, speeds)


def _follow(
    frames: np.ndarray, speeds: np.ndarray, empty: int, labels: np.ndarray
) -> dict[str, np.ndarray]:
    """The values of `Tracks` for frames `[t, x]`, or none if a hop is too long. Fills `speeds`."""
    check_time()
    length, times = frames.shape[1], np.arange(len(frames))[:, None]
    places = np.nonzero(frames != empty)[1].reshape(len(frames), -1).astype(np.int32)
    gaps = ((np.roll(places, -1, 1) - places - 1) % length)[:-1]
    has_wrapped = places[1:, :1] < places[:-1, :1]
    arrivals = np.where(has_wrapped, np.roll(places[1:], -1, 1), places[1:])
    hops = (arrivals - places[:-1]) % length
    if (hops > np.minimum(gaps, _LONGEST_HOP)).any():
        return {}
    speeds[times[1:], arrivals], speeds[0, places[0]] = hops, hops[0]
    last, older = np.full((2, *hops.shape), -1)
    last[1:] = speeds[times[1:-1], places[1:-1]]
    older[1:] = np.where(has_wrapped[:-1], np.roll(last[:-1], 1, 1), last[:-1])
    found = {
        "hop": hops,
        "gap": gaps,
        "behind": np.roll(gaps, 1, 1),
        "before": labels[frames[times[:-1], places[:-1]]],
        "after": labels[frames[times[1:], arrivals]],
        "speed": last,
    }
    has_leader = places.shape[1] > 1
    leaders = (np.roll(it, -1, 1) * has_leader for it in (last, gaps, hops))
    found |= zip(UNUSED, (older, *leaders), strict=True)
    return {name: values.ravel() for name, values in found.items()}
