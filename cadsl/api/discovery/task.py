"""The `discover` task of a spec: its data, its options, and what the spec declares."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cadsl.api.inputs.loading import open_setup
from cadsl.api.inputs.setup import HasSetup, Setup
from cadsl.model.errors import CadslError, Location, suggest_or_list
from cadsl.model.states import States


@dataclass(frozen=True)
class SpecTask:
    """Files of frames, keywords for `discover`, the spec's states, and the files behind it."""

    sources: list[Path]
    options: dict[str, Any]
    states: States
    inputs: tuple[Path, ...]


def read_task(data: Any, known: Collection[str]) -> SpecTask | None:
    """The task, if `data` is an automaton or the path of a spec. Its options must be `known`."""
    first, *others = data if isinstance(data, list | tuple) and data else [data]
    if isinstance(first, str | Path) and Path(first).suffix.lower() in (".ca", ".md"):
        if others:
            raise CadslError("give either data or one spec", Location(str(first)))
        data = open_setup(Path(first))
    if isinstance(data, HasSetup):
        data = data.setup
    if not isinstance(data, Setup):
        return None
    task, states = data.spec.task, data.spec.automaton.states
    if task is None:
        raise CadslError(
            'the spec has no task; add `discover from "frames.npy"`, or give the frames themselves',
            Location(str(data.path)) if data.path else None,
        )
    options: dict[str, Any] = {} if states.outside is None else {"outside": states.outside}
    for name, value in task.options:
        if name not in known:
            hint = suggest_or_list(name, known, "options")
            raise CadslError(f"`discover` has no option `{name}`{hint}", task.location)
        options[name] = value
    folder = data.path.parent if data.path else Path()
    return SpecTask([folder / source for source in task.sources], options, states, data.inputs)
