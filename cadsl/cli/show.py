"""`cadsl show`."""

from typing import Annotated, Any

from typer import Option

from cadsl.cli import options


@options.share(*options.AUTOMATON, *options.START, *options.FRAMES, "frames", "show")
def show(
    subject: options.SpecOrDataArgument = None,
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
