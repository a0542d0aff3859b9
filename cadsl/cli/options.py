"""Options that several commands share, each declared once."""

from collections.abc import Callable, Iterable
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option, echo
from typer.core import TyperCommand

from cadsl.model.errors import CadslError


def declare_subject(kinds: str, text: str) -> Any:
    """The one argument of a command, which may be of these kinds."""
    return Argument(metavar=f"[{kinds}]", help=text, show_default=False)


SpecArgument = Annotated[
    Path | None, declare_subject("SPEC | PATTERN", "A .ca spec, or a pattern such as glider.rle.")
]
SpecOrDataArgument = Annotated[
    str | None,
    declare_subject(
        "SPEC | PATTERN | RULE | DATA",
        "A .ca spec, a pattern, a rule such as B3/S23, or a file of frames.",
    ),
]
BackendOption = Annotated[
    str, Option(metavar="NAME", help="auto, native, tf or reference; all give the same cells.")
]
SkipOption = Annotated[int, Option(metavar="N", help="Leave out the first N frames.")]
JsonOption = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]


def declare_outputs(kinds: str) -> Any:
    """The option `-o` of a command that writes several files, of these kinds."""
    return Option("--output", "-o", metavar="FILE", help=f"{kinds}; may repeat.")


def _declare(kind: Any, metavar: str, text: str, *flags: str, **checks: Any) -> Any:
    return Annotated[kind | None, Option(*flags, metavar=metavar, help=text, **checks)]


_FOR_FRAMES = {
    "axes": _declare(str, "tyx", "The array's axes, from s, t, z, y and x."),
    "missing": _declare(float, "V", "The value of cells that were not seen."),
    "outside": _declare(float, "V", "The value of cells that are no part of the world."),
    "labels": _declare(str, "0=dead,…", "Which of the file's values is which state."),
    "cell_size": _declare(float, "PIXELS", "The side of a cell in a picture."),
    "crop": _declare(str, "L,T,R,B", "The part of a picture to read, in pixels."),
    "states": _declare(int, "K", "How many states a picture's colours show."),
    "headers": _declare(
        str, "WHICH", "Whether a table's first row, column, both or none number its cells."
    ),
}
_FOR_AUTOMATA = {
    "rule": _declare(str, "RULE", "B3/S23, 'wolfram 110', WireWorld.rule, …", "--rule"),
    "set": _declare(list[str], "NAME=VALUE", "Override a param; may repeat."),
    "boundary": _declare(
        str, "B", "periodic, 'fixed STATE', reflect or infinite; or one per axis, with commas."
    ),
    "seed": _declare(int, "N", "The seed of all random numbers."),
    "allocation": _declare(str, "FILE", "A map of rule indices."),
    "layers": _declare(list[str], "NAME=FILE", "The values of a layer; may repeat.", "--layer"),
    "rules_dir": _declare(Path, "FOLDER", "Where Golly .rule files and imported specs are."),
}
_FOR_STARTS = {
    "size": _declare(str, "WxH", "W, WxH or WxHxD cells."),
    "init": _declare(
        str, "FILE", "The start: an array, picture or pattern; or single, random, 'random 0.3'."
    ),
    "frame": _declare(int, "K", "Start from this frame of --init; -1 is its last."),
}
_FOR_SCHEDULING = {
    "workers": _declare(int, "N", "Threads on this machine."),
    "scheduler": _declare(str, "ADDRESS", "Run on this Dask cluster instead."),
}
_SHARED = _FOR_FRAMES | _FOR_AUTOMATA | _FOR_STARTS | _FOR_SCHEDULING | {
    "previous": _declare(str, "FILE", "The frame before the start, for a rule with memory."),
    "frames": _declare(str, "A..B", "Read only these frames, counting from 0."),
    "steps": _declare(int, "N", "How many steps to take."),
    "samples": _declare(int, "S", "How many samples to run."),
    "every": _declare(int, "N", "Take every Nth frame.", min=1),
    "block": _declare(int, "N", "The side of a block, for the block entropy."),
    "show": _declare(str, "LAYER", "Take this layer in place of the states."),
}  # fmt: skip
FRAMES, AUTOMATON, START = tuple(_FOR_FRAMES), tuple(_FOR_AUTOMATA), tuple(_FOR_STARTS)
SCHEDULING = tuple(_FOR_SCHEDULING)

_Command = Callable[..., None]


def share(*names: str) -> Callable[[_Command], _Command]:
    """Give a command these options besides its own, as the `**keywords` that the API takes.

    An option of its own hides one of the same name. In its help, those for frames come last.
    """

    def decorate(command: _Command) -> _Command:
        declared = signature(command).parameters
        argument, *own, _ = declared.values()
        shared = {
            name: Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=_SHARED[name])
            for name in names
            if name not in declared
        }
        options = [*shared.values(), *(one.replace(kind=one.KEYWORD_ONLY) for one in own)]
        options.sort(key=lambda option: option.name in FRAMES)

        @wraps(command)
        def call(**given: Any) -> None:
            for name, parse in (("set", _parse_params), ("layers", _parse_layers)):
                if name in shared:
                    given[name] = parse(given[name] or []) or None
            command(**given)

        call.__signature__ = Signature([argument, *options])  # type: ignore[attr-defined]
        return call

    return decorate


class StrictCommand(TyperCommand):
    """Refuses a second file for an option that takes one, of which Typer would keep the last."""

    def parse_args(self, ctx: Context, args: list[str]) -> list[str]:  # type: ignore[override]
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option in given:
            if option.metavar == "FILE" and not option.multiple and given.count(option) > 1:
                raise CadslError(f"`cadsl {self.name}` takes one {option.opts[-1]}, not several")
        return super().parse_args(ctx, args)


def tell(notes: Iterable[str]) -> None:
    """Say on standard error how the input was read."""
    for note in notes:
        echo(note, err=True)


def report(result: Any, as_json: bool = False, soft_wrap: bool = False) -> None:
    """Tell a result's notes, and print it."""
    from cadsl.render.terminal.console import get_consoles

    tell(result.notes)
    if as_json:
        echo(result.to_json())
    else:
        get_consoles().out.print(result, soft_wrap=soft_wrap)


def tell_error(error: CadslError | str) -> None:
    """Say on standard error what is wrong with the input."""
    echo(f"error: {error}", err=True)


def _parse_params(assignments: list[str]) -> dict[str, int | float]:
    """The values of `--set NAME=VALUE` options."""
    params: dict[str, int | float] = {}
    for assignment in assignments:
        name, _, value = assignment.partition("=")
        try:
            params[name.strip()] = int(value) if value.strip(" +-").isdecimal() else float(value)
        except ValueError:
            raise CadslError(f"cannot read --set {assignment}; write it as NAME=NUMBER") from None
    return params


def _parse_layers(assignments: list[str]) -> dict[str, str]:
    """The files of `--layer NAME=FILE` options."""
    layers: dict[str, str] = {}
    for assignment in assignments:
        name, _, file = assignment.partition("=")
        if not (name := name.strip()) or not file:
            raise CadslError(f"cannot read --layer {assignment}; write it as NAME=FILE")
        if name in layers:
            raise CadslError(f"--layer gives `{name}` twice; for a time axis, give a folder")
        layers[name] = file
    return layers
