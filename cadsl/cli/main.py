"""The `cadsl` command: its subcommands, and how it ends when something goes wrong."""

import atexit
import gc
import os
import signal
import sys
from typing import Annotated

import typer

from cadsl.cli.analyze import analyze
from cadsl.cli.check import CheckCommand, check
from cadsl.cli.compile import compile_
from cadsl.cli.discover import discover
from cadsl.cli.forecast import forecast
from cadsl.cli.lsp import lsp
from cadsl.cli.options import StrictCommand, tell_error
from cadsl.cli.run import RunCommand, run
from cadsl.cli.show import show
from cadsl.cli.sweep import sweep
from cadsl.model.errors import CadslError
from cadsl.version import __version__

BAD_INPUT = 2
CLOSED_PIPE = 141
"""What a shell reports of a program that SIGPIPE ended."""

app = typer.Typer(
    name="cadsl",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command(cls=RunCommand)(run)
app.command(cls=StrictCommand)(discover)
app.command(cls=StrictCommand)(forecast)
app.command("compile", cls=StrictCommand)(compile_)
app.command(cls=CheckCommand)(check)
app.command(cls=StrictCommand)(show)
app.command(cls=StrictCommand)(analyze)
app.command(cls=StrictCommand)(sweep)
app.command()(lsp)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"cadsl {__version__}")
        raise typer.Exit


@app.callback()
def cadsl(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Run cellular automata, discover their rules from frames, and compile them to CNNs.

    Example: cadsl run --rule B3/S23
    """


def main() -> None:
    """Run a command. Bad input ends in one message, and a polite kill tidies up as Ctrl-C does."""
    _spare_collections()
    for kill in signal.Signals:
        if kill.name in ("SIGTERM", "SIGHUP") and signal.getsignal(kill) is not signal.SIG_IGN:
            signal.signal(kill, lambda number, _: sys.exit(128 + number))
    try:
        _run_command()
    except (BrokenPipeError, SystemExit) as ending:
        # Typer and Rich exit with 1 when the reader has gone, and here that is a negative answer.
        if not any(isinstance(it, BrokenPipeError) for it in (ending, ending.__context__)):
            raise
        for stream in (1, 2):  # Python flushes them once more as it ends.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        sys.exit(CLOSED_PIPE)


def _run_command() -> None:
    try:
        try:
            app()
        finally:
            if sys.stdout is not None:
                sys.stdout.flush()
    except BrokenPipeError:
        raise
    except CadslError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError:
        _fail("out of memory; use a smaller grid, fewer samples or fewer frames")


def _spare_collections() -> None:
    """Collect garbage less often during imports, and not at exit: a sixth of a short command."""
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)


def _fail(message: str) -> None:
    tell_error(message)
    sys.exit(BAD_INPUT)
