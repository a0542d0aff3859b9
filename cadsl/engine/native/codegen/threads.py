"""Sharing a native loop among the processor's cores."""

import ctypes
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cache
from pathlib import Path

from cadsl.model.errors import CadslError

_MOST_THREADS = 256
_CPU_LIMIT = Path("/sys/fs/cgroup/cpu.max")


def count_threads() -> int:
    """The threads to use: `CADSL_THREADS`, or else one for each core that we may use."""
    if asked := os.environ.get("CADSL_THREADS", "").strip():
        if not (asked.isdecimal() and int(asked) > 0):
            raise CadslError(f"CADSL_THREADS must be a whole number above 0, not `{asked}`")
        return int(asked)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _read_quota(_CPU_LIMIT))


@cache
def _read_quota(limit: Path) -> int:
    """The cores' worth of time that a container allows. More threads would wait for each other."""
    try:
        share, period = map(int, limit.read_text().split())
    except (OSError, ValueError):
        return _MOST_THREADS
    return -(-share // period)


@cache
def locate_yield() -> int:
    """The address of the system's function that lets another thread have this core."""
    if sys.platform == "win32":
        function = ctypes.windll.kernel32.SwitchToThread
    else:
        function = ctypes.CDLL(None).sched_yield
    return ctypes.cast(function, ctypes.c_void_p).value or 0


@cache
def _get_pool(process: int) -> ThreadPoolExecutor:
    """The helpers of one process. A forked child has none of its parent's."""
    return ThreadPoolExecutor(max_workers=_MOST_THREADS, thread_name_prefix=f"cadsl-{process}")


def run_together(work: Callable[[], None], threads: int) -> None:
    """Call a function that takes jobs from a queue, here and on other threads.

    Helpers that have not started when the queue is empty are not waited for. The others are,
    whatever happens here.
    """
    if threads == 1:
        work()
        return
    helpers = []
    with suppress(RuntimeError):  # There are no helpers to be had once the main thread has ended.
        for _ in range(threads - 1):
            helpers.append(_get_pool(os.getpid()).submit(work))
    try:
        work()
    finally:
        started = [helper for helper in helpers if not helper.cancel()]
        wait(started)
    for helper in started:
        helper.result()
