"""A process that reads specs for the server, and is ended when it takes too long.

Proving a rule sound can take many seconds, and opening a file that a spec names can block for good.
A thread could not be stopped.
"""

import asyncio
import multiprocessing
import os
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

_PATIENCE = 30.0
"""Seconds for one call. The limits on specs keep reading well below this on an idle machine."""

_GRACE = 1.0
"""Seconds for a call whose answer is no longer wanted: about what a new process takes to start."""

_POLL = 0.1
"""Seconds between looks at whether an answer is still wanted."""


class NoAnswerError(Exception):
    """A call took too long, or failed in a way that the reader does not foresee."""


class Worker:
    """Calls the functions of `cadsl.lsp.meaning` by name, one at a time."""

    def __init__(self) -> None:
        self._queue = ThreadPoolExecutor(1)
        self._running: tuple[BaseProcess, Connection] | None = None

    async def call(self, function: str, *arguments: object) -> Any:
        """The function's result. Cancelling the task abandons the call."""
        abandoned = threading.Event()
        try:
            return await asyncio.wrap_future(
                self._queue.submit(self._call, (function, arguments), abandoned)
            )
        finally:
            abandoned.set()

    def close(self) -> None:
        """End the process, once every call has been answered or abandoned."""
        self._queue.shutdown(cancel_futures=True)
        self._stop()

    def _call(self, request: tuple[str, tuple], abandoned: threading.Event) -> Any:
        try:
            pipe = self._connect()
            pipe.send(request)
            began = time.monotonic()
            while not pipe.poll(_POLL):
                if time.monotonic() - began > (_GRACE if abandoned.is_set() else _PATIENCE):
                    self._stop()
                    raise NoAnswerError(f"reading it took more than {_PATIENCE:.0f} seconds")
            answer = pipe.recv()
        except (EOFError, OSError):
            self._stop()
            raise NoAnswerError("the process that read it ended") from None
        if isinstance(answer, NoAnswerError):
            raise answer
        return answer

    def _connect(self) -> Connection:
        if self._running is None:
            context = multiprocessing.get_context("spawn")
            ours, theirs = context.Pipe()
            process = context.Process(target=_answer_calls, args=(theirs,), daemon=True)
            process.start()
            theirs.close()
            self._running = process, ours
            ours.recv()  # Its imports do not count against the first call.
        return self._running[1]

    def _stop(self) -> None:
        if self._running:
            process, pipe = self._running
            self._running = None
            process.kill()
            process.join()
            pipe.close()


def _answer_calls(pipe: Connection) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    from cadsl.lsp import meaning

    pipe.send("ready")
    while True:
        try:
            function, arguments = pipe.recv()
        except EOFError:
            return
        try:
            answer = getattr(meaning, function)(*arguments)
        except Exception as error:
            traceback.print_exc()
            answer = NoAnswerError(f"cadsl failed with {type(error).__name__}")
        pipe.send(answer)


def _end_with_parent() -> None:
    """Leave no process behind when an editor kills the server in the middle of a call."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
