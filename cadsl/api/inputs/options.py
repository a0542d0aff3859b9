"""The options that several commands share, and the checks of their values."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import wraps
from inspect import signature
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, ParamSpec, TypedDict, TypeVar, cast, get_args

from numpy.typing import ArrayLike

from cadsl.formats.stored_frames import Crop
from cadsl.model import limits
from cadsl.model.errors import CadslError, suggest_or_list, suggest_spelling

Params = Mapping[str, int | float]
Labels = str | Mapping[Any, Any]
ArraySource = ArrayLike | str | Path
FrameSource = ArraySource | Sequence[str | Path] | Iterator[ArrayLike]
Layers = Mapping[str, FrameSource]
Outputs = str | Path | Sequence[str | Path] | None
ParamValues = str | float | Iterable[float]
RuleSet = str | Path | int | Iterable[str | int]
RuleSets = RuleSet | Mapping[str, RuleSet]
Allocations = int | ArraySource | Iterable[ArraySource]

_Options = TypeVar("_Options", bound=Mapping[str, object])
_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


class FrameOptions(TypedDict, total=False):
    """How to read frames, whether as data or as a start. None is the same as not given.

    - `axes`: the array's axes in order, from `s` (samples), `t`, `z`, `y` and `x`.
    - `frames`: which frames to keep, as `"3..9"`, counting from 0; either end may be left out.
    - `missing`: the value of cells that were not seen, besides NaN and masked cells.
    - `outside`: the value of cells that are no part of the world; it may be NaN.
    - `labels`: which value is which state, as `"0=dead,255=alive"` or a dictionary.
    - `cell_size`, `crop`: the pixels to a cell, and the part of a picture to read.
    - `states`: how many states the colours of a picture show.
    - `headers`: whether a table's first `row`, `column`, `both` or `none` number its cells.
    """

    axes: str | None
    frames: str | range | None
    missing: float | None
    outside: float | None
    labels: Labels | None
    cell_size: float | None
    crop: Crop | str | None
    states: int | None
    headers: str | None


class WorldOptions(FrameOptions, total=False):
    """The options of `CellularAutomaton.replace` but for `set` and `steps`."""

    rule: str | int | None
    rules_dir: str | Path | None
    size: str | int | Sequence[int] | None
    boundary: str | Sequence[str] | None
    init: ArraySource | None
    frame: int | None
    previous: ArraySource | None
    allocation: ArraySource | None
    layers: Layers | None
    samples: int | str | None
    seed: int | None


class RunOptions(WorldOptions, total=False):
    """The options of `CellularAutomaton.replace`, for calls that take `steps` by position."""

    set: Params | None


class SweepOverrides(WorldOptions, total=False):
    """The options of `CellularAutomaton.replace`, for a call whose `set` has several values."""

    steps: int | None


class Overrides(RunOptions, total=False):
    """The options of `CellularAutomaton.replace`."""

    steps: int | None


def check_keywords(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Make a function with `**options: Unpack[...]` refuse keywords that it does not declare."""
    known: list[str] = []
    for name, parameter in signature(function).parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            known += get_args(parameter.annotation)[0].__annotations__
        elif name not in ("self", "setup"):
            known.append(name)

    @wraps(function)
    def call(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        for name in keywords:
            if name not in known:
                raise CadslError(f"no option `{name}`{suggest_or_list(name, known, 'options')}")
        return function(*arguments, **keywords)

    return call


def drop_unset(options: _Options) -> _Options:
    """The options that are not None."""
    return cast(_Options, {name: value for name, value in options.items() if value is not None})


def select_options(options: Mapping[str, object], kind: type[_Options]) -> _Options:
    """The options that `kind` declares, and that are not None."""
    names = kind.__annotations__
    return cast(_Options, {n: v for n, v in options.items() if v is not None and n in names})


def drop_frame_options(options: Overrides) -> Overrides:
    """The options that are no `FrameOptions`."""
    names = FrameOptions.__annotations__
    return cast(Overrides, {name: value for name, value in options.items() if name not in names})


def list_outputs(given: Outputs) -> list[Path]:
    """The files of the option `output`."""
    return [*map(Path, [given] if isinstance(given, str | PathLike) else given or [])]


def format_flag(option: str) -> str:
    """An option as the command line spells it."""
    return "--layer" if option == "layers" else f"--{option.replace('_', '-')}"


def check_whole_number(name: str, value: Any, least: int, limit: limits.Limit) -> int:
    """An option's value, which must be a whole number from `least` to the limit."""
    if isinstance(value, str) and value.isdecimal() and len(value) < 30:
        value = int(value)
    if not isinstance(value, Integral) or int(value) < least:
        raise CadslError(f"{name} must be a whole number of at least {least}, not {value!r}")
    limit.check(int(value))
    return int(value)


def check_number(name: str, value: Any) -> float | None:
    """An option's value, which must be a number or None."""
    try:
        return None if value is None else float(value)
    except (TypeError, ValueError):
        raise CadslError(f"`{name}` takes a number, not {value!r}") from None


def check_choice(option: str, value: Any, choices: tuple[str, ...]) -> Any:
    """The value of an option, if it is one of the choices."""
    if value not in choices:
        hint = suggest_spelling(str(value), choices) or f"; choose from {', '.join(choices)}"
        raise CadslError(f"no {option} `{value}`{hint}")
    return value


def check_every(every: int) -> int:
    """The option `every`, which must be positive."""
    return 1 if every == 1 else check_whole_number("every", every, 1, limits.STEPS)


def check_block(block: int | None) -> int | None:
    """The option `block`, which must be positive."""
    return None if block is None else check_whole_number("block", block, 1, limits.GRID_SIDE)


def select_steps(last: int, skip: int, every: int | None, final: bool = False) -> range:
    """The steps whose frames are measured, of a run to step `last`."""
    if final:
        return range(last, last + 1)
    if check_whole_number("skip", skip, 0, limits.STEPS) > last:
        raise CadslError(f"--skip {skip} leaves no frame, since the last is frame {last}")
    times = range(skip, last + 1, 1 if every is None else check_every(every))
    limits.MEASURED_FRAMES.check(len(times))
    return times
