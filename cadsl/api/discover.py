"""Finding the rule behind frames."""

from collections.abc import Callable
from dataclasses import fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from cadsl.api.automaton import CellularAutomaton
from cadsl.api.discovery.data import DiscoveryInput
from cadsl.api.discovery.result import Findings
from cadsl.api.discovery.search import DiscoveryOptions, prepare_search, run_search
from cadsl.api.inputs.options import FrameSource, check_keywords
from cadsl.discovery.budget import OutOfTime
from cadsl.discovery.remarks import remark
from cadsl.formats.output import check_outputs, replace_atomically
from cadsl.model.errors import CadslError, Location


class Discovery(Findings):
    """What the frames say of the rule behind them, and that rule as an automaton.

    `verdict` says how far the rule can be trusted, and `complete` is false if the search was cut
    short. Where there is no rule, asking for one raises a `CadslError`.
    """

    @cached_property
    def automaton(self) -> CellularAutomaton:
        """The automaton that `source` describes."""
        return CellularAutomaton(self.setup_of_rule)


@check_keywords
def discover(
    data: FrameSource | CellularAutomaton,
    *,
    output: str | Path | None = None,
    cleaned: str | Path | None = None,
    probe: str | Path | None = None,
    progress: Callable[[str], None] | None = None,
    **options: Unpack[DiscoveryOptions],
) -> Discovery:
    """The shortest explanation of some frames.

    `data` is an array, a file or folder, a list of those, or a spec with a `discover` task.

    - `axes`: such as `"tyx"` or `"stx"`. `gap`: the steps from one frame to the next.
    - `frames`: the only ones to read, such as `"3..9"`.
    - `missing`, `outside`: the values of cells that were not seen, or are no part of the world.
    - `labels`: names for the values, or other values for them.
    - `cell_size`, `crop`: pixels to a cell, and the part of a picture to read.
    - `states`: how many states the colours of a picture show.
    - `layers`: maps or arrays, by name, on which the rule may depend. `times`: each frame's date.
    - `radius`: the furthest to look. `evaluations`, `time_limit`: the budget of evolution, and
      seconds for the whole search. `population="random"` evolves without natural seeds.
    - `output`, `cleaned`, `probe`: files for the spec, the frames as they truly were, and a start
      that would settle the unseen cases. `progress` hears what the search is doing.
    """
    prepared = prepare_search(data, options, progress)
    _check_outputs(prepared.inputs[0], output, cleaned, probe)
    findings = run_search(prepared)
    found = Discovery(*(getattr(findings, field.name) for field in fields(findings)))
    if found.has_rule:
        if output is not None:
            found.write(output)
        if cleaned is not None:
            try:
                with prepared.budget.enforce():
                    frames = found.cleaned
                _save(Path(cleaned), frames, **found.hidden)
            except OutOfTime:
                found = replace(
                    found, complete=False, _doubts=(*found._doubts, remark("not-cleaned"))
                )
        if probe is not None and found.probe is not None:
            _save(Path(probe), found.probe)
    return found


def _check_outputs(
    given: DiscoveryInput, output: str | Path | None, *arrays: str | Path | None
) -> None:
    check_outputs([output, *arrays], given.files)
    if output is not None and Path(output).suffix.lower() not in (".ca", ".md", ""):
        raise CadslError(
            "the output is a spec; give it a name that ends in .ca", Location(str(output))
        )
    for path in (Path(path) for path in arrays if path is not None):
        if path.suffix.lower() not in (".npy", ".npz"):
            raise CadslError("frames are written as .npy or .npz", Location(str(path)))


def _save(path: Path, frames: np.ndarray | list[np.ndarray], /, **layers: Any) -> None:
    """Write one array, or several runs. An archive of one also takes its layers."""
    is_archive = path.suffix.lower() == ".npz"
    if isinstance(frames, list) and not is_archive:
        raise CadslError("runs of different sizes need an .npz file", Location(str(path)))
    with replace_atomically(path) as scratch, scratch.open("wb") as file:
        if isinstance(frames, list):
            np.savez_compressed(file, *frames)
        elif is_archive:
            np.savez_compressed(file, frames=frames, **layers)
        else:
            np.save(file, frames)
