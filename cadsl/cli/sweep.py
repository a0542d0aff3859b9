"""`cadsl sweep`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from cadsl.cli import options


@options.share(
    *options.AUTOMATON, *options.START, *options.FRAMES, "steps", "samples", "every", "block",
    *options.SCHEDULING,
)  # fmt: skip
def sweep(
    spec: Annotated[
        str | None, options.declare_subject("SPEC | PATTERN | RULE", "What to vary.")
    ] = None,
    rules: Annotated[
        list[str] | None,
        Option(
            metavar="[NAME=]SET",
            help="0..255, B3/S23,B36/S23, 'random 100 life-like', 'all life-like' or rules.txt.",
        ),
    ] = None,
    set: Annotated[
        list[str] | None,
        Option(metavar="NAME=VALUES", help="T=1.5..3:0.1 or n=1,2,5; may repeat."),
    ] = None,
    allocations: Annotated[
        str | None, Option(metavar="N | FILES", help="N random ones, or maps with commas between.")
    ] = None,
    output: Annotated[
        list[Path] | None,
        options.declare_outputs("A .zarr store, a .csv of measures, or a .png, .svg or .pdf plot"),
    ] = None,
    measure: Annotated[
        list[str] | None,
        Option(metavar="NAMES", help="density,period,… or all. The default is the spec's own."),
    ] = None,
    skip: options.SkipOption = 0,
    final: Annotated[bool, Option("--final", help="Take only the last frame.")] = False,
    **shared: Any,
) -> None:
    """Run parameters × rules × allocations × samples, and store or measure them.

    If it is interrupted, the same command goes on from where it was.

    Example: cadsl sweep --rules 0..255 --size 64 --steps 63 --samples 100 -o eca.zarr
    """
    from cadsl.api import sweep as sweeping

    params: dict[str, str] = {}
    for assignment in set or ():
        name, _, values = (part.strip() for part in assignment.partition("="))
        params[name] = f"{params[name]},{values}" if name in params else values
    maps = allocations.split(",") if allocations and "," in allocations else allocations
    done = sweeping.sweep(
        spec, rules=rules or None, set=params, allocations=maps, output=output, measure=measure,
        skip=skip, final=final, **shared,
    )  # fmt: skip
    options.report(done)
