"""`cadsl show`."""

from typing import Annotated, Any

from typer import Argument, Option

from cadsl.cli import options


@options.share(*options.AUTOMATON, *options.START, *options.FRAMES, "frames", "show")
def show(
    subject: Annotated[
        str | None,
        Argument(
            metavar="[SPEC | PATTERN | RULE | DATA]",
            help="A .ca spec, a pattern, a rule such as B3/S23, or a file of frames.",
            show_default=False,
        ),
    ] = None,
    cell: Annotated[
        str | None, Option(metavar="X,Y", help="Explain what the rule does to this cell.")
    ] = None,
    step: Annotated[
        int | None,
        Option(metavar="T", min=0, help="The frame to explain the cell in, or to draw."),
    ] = None,
    **shared: Any,
) -> None:
    """Draw a spec, a rule or a file of frames, or explain one cell.

    Example: cadsl show specs/life.ca --cell 10,4 --step 3
    """
    from cadsl.api import show as showing

    showing.show(subject, cell=cell, step=step, **shared)
