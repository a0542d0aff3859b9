"""`cadsl lsp`."""

import signal
from typing import Annotated

from typer import Option


def lsp(
    stdio: Annotated[
        bool, Option("--stdio", help="Changes nothing; some editors pass it.", hidden=True)
    ] = False,
) -> None:
    """Serve an editor: errors as you type, completion, hover and go to definition.

    The editor starts this command, and speaks the Language Server Protocol on its standard input
    and output. docs/tasks/editors.md sets up VS Code and Neovim.
    """
    from cadsl.lsp.server import serve

    # There is nothing to tidy up, and an orderly exit would wait for the editor's next message.
    for kill in signal.Signals:
        if kill.name in ("SIGINT", "SIGTERM", "SIGHUP"):
            signal.signal(kill, signal.SIG_DFL)
    serve()
