"""The Zarr store that a sweep fills.

Zarr lays out the arrays; chunks are written here, which is two to five times as quick and lets a
cluster send them compressed. The whole chunks that exist are the record of what is done. The store
takes its name only when it is complete.
"""

import json
import os
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from locket import LockError, lock_file

from cadsl.model.automaton import Automaton
from cadsl.model.errors import CadslError, Location
from cadsl.scratch import open_scratch
from cadsl.sweeps.chunks import CODEC
from cadsl.sweeps.fingerprint import compute_fingerprint
from cadsl.sweeps.plan import SAMPLE, STEP, Label, SweepPlan, SweepTask, Variable

FORMAT = 1
"""The version of the layout, which the attribute `cadsl_sweep` holds."""

_UNFINISHED = ".partial"
_RULES_IN_CHUNK = "rules_in_chunk"
_HALF_WRITTEN = ".writing-"
_COORDINATE_CHUNK = 1 << 16
_STATED_LENGTH = slice(12, 16)
"""The bytes in which a Blosc chunk states its own length."""


@dataclass(frozen=True)
class Store:
    """The folder of a plan's results."""

    path: Path

    def has(self, task: SweepTask) -> bool:
        """Whether all of a task's chunks are stored whole."""
        return all(_is_whole(self.path / key) for key in task.keys())  # noqa: SIM118

    def write(self, key: str, chunk: bytes) -> None:
        """Store a chunk. Several threads may."""
        scratch = self.path / f"{_HALF_WRITTEN}{os.getpid()}-{threading.get_ident()}"
        scratch.write_bytes(chunk)
        scratch.replace(self.path / key)

    def read(self, task: SweepTask, measure: Variable) -> np.ndarray:
        """A measure for each of a task's runs."""
        try:
            values = CODEC.decode((self.path / task.key(measure)).read_bytes())
        except RuntimeError:
            place = Location(str(self.path / task.key(measure)))
            raise CadslError("this chunk is damaged; delete it and sweep again", place) from None
        return np.frombuffer(values, measure.dtype)[: task.runs]


def _is_whole(chunk: Path) -> bool:
    """A power cut, or a copy that broke off, may leave a file empty, cut short or full of zeros."""
    try:
        with chunk.open("rb", buffering=0) as file:
            stated = int.from_bytes(file.read(_STATED_LENGTH.stop)[_STATED_LENGTH], "little")
            return _STATED_LENGTH.stop <= stated == file.seek(0, os.SEEK_END)
    except FileNotFoundError:
        return False


@contextmanager
def open_store(
    path: Path, plan: SweepPlan, notes: dict[str, Any], is_kept: bool
) -> Iterator[Store]:
    """The plan's store, new or as an earlier sweep left it. `notes` join its attributes.

    It lies beside `path` until the block ends well. It then moves there if `is_kept`, or else goes.
    """
    attributes = {"cadsl_sweep": FORMAT, **_describe_identity(plan)}
    notes = notes | ({_RULES_IN_CHUNK: plan.rules_in_task} if plan.family else {})
    unfinished = path.with_name(path.name + _UNFINISHED)
    try:
        with _lock(path):
            folder = path if is_kept and os.path.lexists(path) else unfinished
            if os.path.lexists(folder):
                _check_same(folder, attributes)
                _mend_coordinates(folder, plan)
            else:
                _create(folder, plan, notes | attributes)
            try:
                yield Store(folder)
            except BaseException:
                if folder == unfinished and not _has_results(folder, plan):
                    _discard(folder)
                raise
            for leftover in folder.glob(f"{_HALF_WRITTEN}*"):
                leftover.unlink()
            if is_kept:
                folder.rename(path)
            else:
                _discard(folder)
    except OSError as error:
        raise CadslError(f"cannot write: {error.strerror or error}", Location(str(path))) from error


@contextmanager
def _lock(path: Path) -> Iterator[None]:
    """Keep other sweeps off a store. The system drops the lock if this process is killed."""
    target = path.resolve()
    if not os.access(target.parent, os.W_OK):  # A finished store may still be read there.
        yield
        return
    file = target.with_name(f".{target.name}.lock")
    try:
        with lock_file(str(file), timeout=0):
            try:
                yield
            finally:
                with suppress(OSError):  # Windows deletes no open file.
                    file.unlink()
    except LockError:
        message = "this is in use by another sweep; wait for that to end, or give another name"
        raise CadslError(message, Location(str(path))) from None


def holds_single_rules(path: Path) -> bool:
    """Whether a store for this output exists, and was laid out for rules that run one by one."""
    for folder in (path, path.with_name(path.name + _UNFINISHED)):
        with suppress(CadslError):
            return _RULES_IN_CHUNK not in read_attributes(folder)
    return False


def read_attributes(path: Path) -> dict[str, Any]:
    """The attributes of a store that this version can read."""
    place = Location(str(path))
    try:
        attributes = json.loads((path / "zarr.json").read_bytes())["attributes"]
        version = attributes["cadsl_sweep"]
    except (OSError, ValueError, KeyError, TypeError):
        what = "this exists, but is" if os.path.lexists(path) else "there is"
        raise CadslError(f"{what} no store of a sweep; give another name", place) from None
    if version != FORMAT:
        raise CadslError(f"this store has format {version}, and cadsl reads {FORMAT}", place)
    return attributes


def _describe_identity(plan: SweepPlan) -> dict[str, Any]:
    """All that results depend on. The fingerprint covers it; the rest names a difference."""
    runs = tuple(
        replace(s, spec=replace(s.spec, expectations=(), task=None)) for s in plan.settings
    )
    variables = tuple((v.name, str(v.dtype), v.chunk) for v in plan.variables)
    axes: tuple = tuple(plan.axes.items())
    if plan.family:
        labels = "\n".join(map(str, axes[-1][1]))
        axes = (*axes[:-1], axes[-1][0], labels, plan.family.tables, plan.rules_in_task)
    if any(_allocates_blocks(setting.spec.automaton) for setting in runs):
        # Release 0.1.0 allocated these by cell, so its results must not be continued.
        axes = (*axes, "one rule to a block")
    return {
        "seed": plan.settings[0].spec.seed,
        "samples": plan.samples,
        "steps": plan.settings[0].times[-1],
        "axes": list(plan.axes),
        "measures": list(plan.measures),
        "fingerprint": compute_fingerprint((axes, runs, plan.batch, variables, plan.block)),
    }


def _allocates_blocks(automaton: Automaton) -> bool:
    return automaton.update.scheme == "margolus" and automaton.allocation is not None


def _check_same(path: Path, wanted: dict[str, Any]) -> None:
    held = read_attributes(path)
    for name, value in wanted.items():
        if held.get(name) != value:
            has = (
                "other settings"
                if name == "fingerprint"
                else f"{name} {held.get(name)}, not {value}"
            )
            message = f"this holds a sweep with {has}; give another name, or delete it"
            raise CadslError(message, Location(str(path)))


def _has_results(path: Path, plan: SweepPlan) -> bool:
    return any(any((path / variable.name).glob("c.*")) for variable in plan.variables)


def _discard(path: Path) -> None:
    """Delete a store, so that its name never holds a part of it."""
    with open_scratch(path.parent) as scratch:
        path.rename(Path(scratch, "store"))


def _create(path: Path, plan: SweepPlan, attributes: dict[str, Any]) -> None:
    import zarr
    from zarr.codecs import BloscCodec

    with open_scratch(path.parent) as scratch:
        folder = Path(scratch, "store")
        group = zarr.create_group(folder, zarr_format=3, attributes=attributes)
        for name, labels in _list_coordinates(plan).items():
            _add_coordinate(group, name, labels)
        for variable in plan.variables:
            group.create_array(
                variable.name,
                shape=(*plan.shape, plan.samples, *variable.shape),
                chunks=(*plan.chunk, *variable.chunk),
                dtype=variable.dtype,
                dimension_names=(*plan.axes, SAMPLE, *variable.axes),
                chunk_key_encoding={"name": "default", "separator": "."},
                compressors=BloscCodec(
                    cname=CODEC.cname, clevel=CODEC.clevel, shuffle="bitshuffle"
                ),
            )
        with warnings.catch_warnings():  # xarray expects what Zarr's standard still lacks.
            warnings.filterwarnings("ignore", "Consolidated metadata")
            zarr.consolidate_metadata(group.store)
        folder.rename(path)


def _list_coordinates(plan: SweepPlan) -> dict[str, Sequence[Label]]:
    steps = {STEP: plan.settings[0].times} if plan.has_diagrams else {}
    return {**plan.axes, SAMPLE: range(plan.samples), **steps}


def _split_labels(labels: Sequence[Label]) -> Iterator[tuple[slice, np.ndarray]]:
    """A coordinate in pieces, for it may be too long to hold at once."""
    for first in range(0, len(labels), _COORDINATE_CHUNK):
        part = slice(first, first + _COORDINATE_CHUNK)
        yield part, np.array(labels[part], _choose_dtype(labels))


def _choose_dtype(labels: Sequence[Label]) -> np.dtype:
    if isinstance(labels[0], str):
        return np.dtypes.StringDType()
    return np.dtype(np.int64) if isinstance(labels, range) else np.array(labels).dtype


def _add_coordinate(group: Any, name: str, labels: Sequence[Label]) -> None:
    array = group.create_array(
        name, shape=len(labels), chunks=(min(len(labels), _COORDINATE_CHUNK),),
        dtype=_choose_dtype(labels), dimension_names=[name],
    )  # fmt: skip
    for part, values in _split_labels(labels):
        array[part] = values


def _mend_coordinates(path: Path, plan: SweepPlan) -> None:
    """Write again any coordinate that does not read back as the plan has it."""
    import zarr

    for name, labels in _list_coordinates(plan).items():
        try:
            array = zarr.open_array(path / name, mode="r")
        except (ValueError, FileNotFoundError):
            message = "the description of this array is damaged; delete the store and sweep again"
            raise CadslError(message, Location(str(path / name))) from None
        with suppress(RuntimeError, ValueError):  # What the codecs make of a damaged chunk.
            if all(np.array_equal(array[part], values) for part, values in _split_labels(labels)):
                continue
        for chunk in (path / name).glob("c/*"):
            chunk.unlink()
        array = zarr.open_array(path / name, mode="r+")
        for part, values in _split_labels(labels):
            array[part] = values
