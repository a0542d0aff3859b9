"""Options that several commands share."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option, echo
from typer.core import TyperCommand

from cadsl.model.errors import CadslError

SpecArgument = Annotated[
    Path | None,
    Argument(
        metavar="[SPEC | PATTERN]",
        help="A .ca spec, or a pattern such as glider.rle.",
        show_default=False,
    ),
]
RuleOption = Annotated[
    str | None, Option("--rule", metavar="RULE", help="B3/S23, 'wolfram 110', WireWorld.rule, …")
]
RulesDirOption = Annotated[
    Path | None, Option("--rules-dir", metavar="FOLDER", help="Where Golly .rule files are.")
]
SetOption = Annotated[
    list[str] | None, Option("--set", metavar="NAME=VALUE", help="Override a param; may repeat.")
]
LayerOption = Annotated[
    list[str] | None,
    Option("--layer", metavar="NAME=FILE", help="The values of a layer; may repeat."),
]
ShowOption = Annotated[
    str | None, Option("--show", metavar="LAYER", help="Take this layer in place of the states.")
]
SizeOption = Annotated[str | None, Option("--size", metavar="WxH", help="W, WxH or WxHxD cells.")]
BoundaryOption = Annotated[
    str | None,
    Option(
        "--boundary",
        metavar="B",
        help="periodic, 'fixed STATE', reflect or infinite; or one per axis, with commas.",
    ),
]
InitOption = Annotated[
    str | None,
    Option(
        "--init",
        metavar="FILE",
        help="The start: an array, picture or pattern; or single, random, 'random 0.3'.",
    ),
]
FrameOption = Annotated[
    int | None,
    Option("--frame", metavar="K", help="Start from this frame of --init; -1 is its last."),
]
LabelsOption = Annotated[
    str | None,
    Option("--labels", metavar="0=dead,…", help="Which of the file's values is which state."),
]
StepsOption = Annotated[int | None, Option("--steps", metavar="N", help="How many steps to take.")]
SeedOption = Annotated[
    int | None, Option("--seed", metavar="N", help="The seed of all random numbers.")
]
BackendOption = Annotated[
    str,
    Option(
        "--backend", metavar="NAME", help="auto, native, tf or reference; all give the same cells."
    ),
]
AllocationOption = Annotated[
    str | None, Option("--allocation", metavar="FILE", help="A map of rule indices.")
]
EveryOption = Annotated[
    int | None, Option("--every", metavar="N", min=1, help="Take every Nth frame.")
]
AxesOption = Annotated[
    str | None, Option("--axes", metavar="tyx", help="The array's axes, from s, t, z, y and x.")
]
MissingOption = Annotated[
    float | None, Option("--missing", metavar="V", help="The value of cells that were not seen.")
]
OutsideOption = Annotated[
    float | None,
    Option("--outside", metavar="V", help="The value of cells that are no part of the world."),
]
JsonOption = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]
CellSizeOption = Annotated[
    float | None, Option("--cell-size", metavar="PIXELS", help="The side of a cell in a picture.")
]
CropOption = Annotated[
    str | None,
    Option("--crop", metavar="L,T,R,B", help="The part of a picture to read, in pixels."),
]
FramesOption = Annotated[
    str | None, Option("--frames", metavar="A..B", help="Read only these frames, counting from 0.")
]
StatesOption = Annotated[
    int | None, Option("--states", metavar="K", help="How many states a picture's colours show.")
]
HeadersOption = Annotated[
    str | None,
    Option(
        "--headers",
        metavar="WHICH",
        help="Whether a table's first row, column, both or none number its cells.",
    ),
]


class Command(TyperCommand):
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


def tell_error(error: CadslError | str) -> None:
    """Say on standard error what is wrong with the input."""
    echo(f"error: {error}", err=True)


def parse_params(assignments: list[str] | None) -> dict[str, int | float]:
    """The values of `--set NAME=VALUE` options."""
    params: dict[str, int | float] = {}
    for assignment in assignments or ():
        name, _, value = assignment.partition("=")
        try:
            params[name.strip()] = int(value) if value.strip(" +-").isdecimal() else float(value)
        except ValueError:
            raise CadslError(f"cannot read --set {assignment}; write it as NAME=NUMBER") from None
    return params


def parse_layers(assignments: list[str] | None) -> dict[str, str] | None:
    """The files of `--layer NAME=FILE` options, if there are any."""
    layers: dict[str, str] = {}
    for assignment in assignments or ():
        name, _, file = assignment.partition("=")
        if not (name := name.strip()) or not file:
            raise CadslError(f"cannot read --layer {assignment}; write it as NAME=FILE")
        if name in layers:
            raise CadslError(f"--layer gives `{name}` twice; for a time axis, give a folder")
        layers[name] = file
    return layers or None
