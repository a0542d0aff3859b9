"""`cadsl forecast`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from cadsl.cli import options


@options.share(*options.AUTOMATON, *options.START, *options.FRAMES, *options.SCHEDULING, "previous")
def forecast(
    spec: Annotated[str, Argument(metavar="SPEC", help="A .ca spec.", show_default=False)],
    steps: Annotated[int, Option(metavar="N", help="How many steps ahead.")] = 1,
    samples: Annotated[
        int | None,
        Option(metavar="S", help="Runs in the ensemble, 100 by default. Exact chances need none."),
    ] = None,
    demand: Annotated[
        list[str] | None,
        Option(
            metavar="STATE=COUNT,…",
            help="Cells that the map must have: built=45000, built=+2000, or `expected`.",
        ),
    ] = None,
    protect: Annotated[
        str | None,
        Option(metavar="FILE", help="A map or a given layer; where it is not 0, nothing changes."),
    ] = None,
    output: Annotated[
        list[Path] | None, options.declare_outputs("The map, as .tif, .npy, .csv, .txt or .png")
    ] = None,
    chances: Annotated[
        Path | None, Option(metavar="FILE", help="A .tif or .npy with a band for each state.")
    ] = None,
    backend: options.BackendOption = "auto",
    **shared: Any,
) -> None:
    """Give the chance of each state some steps ahead, and the likeliest map.

    Example: cadsl forecast rules.ca --init 1999.tif --demand built=+2000 -o 2005.tif
    """
    from cadsl.api import forecast as forecasting

    found = forecasting.forecast(
        spec, None, steps, samples=samples, demand=demand or None, protect=protect, output=output,
        chances=chances, backend=backend, **shared,
    )  # fmt: skip
    options.report(found)
