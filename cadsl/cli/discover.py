"""`cadsl discover`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option, echo

from cadsl.cli import options

if TYPE_CHECKING:
    from cadsl.api.inputs.setup import Setup


@options.share(*options.FRAMES, "frames", "layers", "seed")
def discover(
    data: Annotated[
        list[str],
        Argument(
            metavar="(DATA... | SPEC)",
            help="Frames (.npy, .npz, text, images, a GIF, a folder), or a spec with a task.",
            show_default=False,
        ),
    ],
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write the literate spec.")
    ] = None,
    radius: Annotated[int | None, Option(metavar="R", help="The furthest to look.")] = None,
    gap: Annotated[int | None, Option(metavar="N", help="Frames are N steps apart.")] = None,
    times: Annotated[
        str | None, Option(metavar="1985,1991", help="The date of each frame, to fit rates.")
    ] = None,
    evaluations: Annotated[
        int | None, Option(metavar="N", help="The budget of evolution; 0 turns it off.")
    ] = None,
    time_limit: Annotated[
        float | None, Option(metavar="SECONDS", help="Stop then, and keep the best rule so far.")
    ] = None,
    population: Annotated[
        str | None,
        Option(metavar="seeded|random", help="Start evolution from natural or random conditions."),
    ] = None,
    cleaned: Annotated[
        Path | None, Option(metavar="FILE", help="Write the frames without noise and holes.")
    ] = None,
    probe: Annotated[
        Path | None, Option(metavar="FILE", help="Write a start that shows the unseen cases.")
    ] = None,
    as_json: options.JsonOption = False,
    **shared: Any,
) -> None:
    """Find the shortest rule that explains some frames.

    The exit status is 1 if the verdict is no-rule or undecided.

    Example: cadsl discover data.npy -o rules.ca
    """
    _discover_and_report(
        data, as_json, output=output, radius=radius, gap=gap, evaluations=evaluations,
        time_limit=time_limit, population=population, cleaned=cleaned, probe=probe, times=times,
        **shared,
    )  # fmt: skip


def run_task(setup: "Setup", output: Path | None, seed: int | None) -> None:
    """What `cadsl run` does with a spec that has a task and no rule."""
    _discover_and_report(setup, False, output=output, seed=seed)


def _discover_and_report(data: Any, as_json: bool, **keywords: Any) -> None:
    from cadsl.api.discover import discover
    from cadsl.render.terminal.console import get_consoles
    from cadsl.render.terminal.progress import show_progress

    with show_progress("Reading the frames") as bar:
        found = discover(
            data, progress=lambda doing: setattr(bar, "description", doing), **keywords
        )
    if as_json:
        echo(json.dumps(found.summary()))
    else:
        get_consoles().out.print(found)
    if keywords.get("probe") and found.has_rule and found.probe is None:
        echo("The data showed every case, so no probe was written.", err=True)
    if found.verdict in ("no-rule", "undecided"):
        raise Exit(1)
