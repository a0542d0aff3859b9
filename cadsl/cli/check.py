"""`cadsl check`."""

import os
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Exit, Option

from cadsl.cli import options
from cadsl.model.errors import CadslError, Location

_PASSED, _FAILED, _UNREADABLE = range(3)


class CheckCommand(options.StrictCommand):
    """Lets further files of frames follow `--against DATA`, as a shell's `*.tif` leaves them."""

    def parse_args(self, ctx: Context, args: list[str]) -> list[str]:  # type: ignore[override]
        spelled: list[str] = []
        for arg in args:
            if spelled[-2:-1] == ["--against"] and os.path.isfile(arg):  # noqa: PTH113
                from cadsl.api.inputs.subject import is_data

                spelled += ["--against"] if is_data(arg) else []
            spelled.append(arg)
        return super().parse_args(ctx, spelled)


@options.share(*options.AUTOMATON, *options.FRAMES, "frames")
def check(
    specs: Annotated[
        list[str] | None,
        Argument(
            metavar="[SPEC]...", help="Specs, folders of them, or a rule.", show_default=False
        ),
    ] = None,
    against: Annotated[
        list[str] | None,
        Option(metavar="DATA...", help="Score the rule on these frames instead."),
    ] = None,
    backend: options.BackendOption = "auto",
    json: Annotated[bool, Option("--json", help="Print one JSON object for each spec.")] = False,
    **shared: Any,
) -> None:
    """Test specs' `expect` lines, or score a rule on observed frames.

    Warns of clauses that can never fire. The exit status is 1 if an expectation fails or the
    frames do not fit. A stochastic rule is also compared with a Markov chain and persistence, and
    is `approximate` if it does not fit but beats those.

    Example: cadsl check specs/life.ca --against data.npy
    """
    from cadsl.api import check as checking

    status = _PASSED
    for subject in [found for spec in specs or () for found in _list_specs(spec)] or [None]:
        try:
            checked = checking.check(subject, against or None, backend=backend, **shared)
        except CadslError as error:
            options.tell_error(error)
            status = _UNREADABLE
            continue
        options.report(checked, json, soft_wrap=True)
        status = max(status, _PASSED if checked else _FAILED)
    raise Exit(status)


def _list_specs(name: str) -> list[str | None]:
    """The specs in a folder, or else the name itself."""
    if not os.path.isdir(name):  # noqa: PTH112 (a Path fails on a code too long for a name)
        return [name]
    if not (found := sorted(Path(name).glob("*.ca"))):
        raise CadslError("this folder holds no .ca file", Location(name))
    return [*map(str, found)]
