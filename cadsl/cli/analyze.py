"""`cadsl analyze`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from cadsl.cli import options


@options.share(
    *options.AUTOMATON,
    *options.START,
    *options.FRAMES,
    "frames",
    "steps",
    "samples",
    "every",
    "block",
)
def analyze(
    subject: options.SpecOrDataArgument = None,
    measure: Annotated[
        list[str] | None,
        Option(metavar="NAMES", help="Only these, such as density,cycle. The default is all."),
    ] = None,
    skip: options.SkipOption = 0,
    backend: options.BackendOption = "auto",
    output: Annotated[
        list[Path] | None,
        options.declare_outputs("A .csv of each step, or a .png, .svg or .pdf of curves"),
    ] = None,
    json: options.JsonOption = False,
    **shared: Any,
) -> None:
    """Measure a run: density, entropies, damage, its cycle, and the rule's traits.

    Example: cadsl analyze 'wolfram 110' --size 200 --steps 400
    """
    from cadsl.api import analyze as analyzing

    analysis = analyzing.analyze(
        subject, skip=skip, backend=backend, measure=measure, output=output, **shared
    )
    options.report(analysis, json)
