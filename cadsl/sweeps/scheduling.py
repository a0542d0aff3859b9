"""Running the tasks of a sweep or an ensemble on Dask: in this process's threads, or on a cluster.

Tasks are handed over a few at a time, so memory does not grow with their number.
"""

import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from cadsl.model.errors import CadslError

_TASKS_IN_A_GRAPH = 256
_TASKS_FOR_A_THREAD = 4
"""The tasks handed over at a time, here and on a cluster: enough that no thread waits for work."""
_CONNECT_SECONDS = 10

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")

OnStep = Callable[[int], object]


def run_locally(
    work: Callable[[_Task, OnStep], _Result],
    tasks: Iterator[_Task],
    on_result: Callable[[_Task, _Result], object],
    workers: int | None,
) -> None:
    """Run tasks on `workers` threads, by default one to a core. Kernels and codecs free the GIL.

    `work` reports its steps, so that it can be stopped. Its thread then calls `on_result`.
    """
    from dask.system import CPU_COUNT
    from dask.threaded import get

    stopped = threading.Event()

    def give_up_if_stopped(_: int) -> None:
        if stopped.is_set():
            raise CancelledError

    def run(task: _Task) -> None:
        on_result(task, work(task, give_up_if_stopped))

    with ThreadPoolExecutor(workers or CPU_COUNT) as pool:
        try:
            while some := list(islice(tasks, _TASKS_IN_A_GRAPH)):
                graph = {("task", i): (partial(run, task),) for i, task in enumerate(some)}
                get(graph, list(graph), pool=pool)
        finally:
            stopped.set()


def run_on_cluster(
    work: Callable[[_Task], _Result],
    tasks: Iterator[_Task],
    on_result: Callable[[_Task, _Result], object],
    address: str,
) -> None:
    """Run tasks on a scheduler's workers, which send back results and so need no shared disk."""
    with _open_client(address) as client:
        for task, result in _gather_results(client, work, tasks):
            on_result(task, result)


def _gather_results(
    client: Any, work: Callable[[_Task], _Result], tasks: Iterator[_Task]
) -> Iterator[tuple[_Task, _Result]]:
    """Each task's result as it arrives. Dask gives a lost worker's tasks to the others."""
    from distributed import KilledWorker, as_completed

    address, finished = client.scheduler.address, as_completed(loop=client.loop)
    pending: dict[Any, _Task] = {}
    try:
        # The work may hold large maps. As a task, it is sent once and outlives any worker.
        held = client.submit(partial(partial, work), pure=False)
        while True:
            room = _TASKS_FOR_A_THREAD * max(1, sum(client.nthreads().values())) - len(pending)
            for task in islice(tasks, max(0, room)):
                future = client.submit(partial(_apply, task=task), held, pure=False)
                pending[future] = task
                finished.add(future)
            if not pending:
                return
            for future in finished.next_batch():
                yield pending.pop(future), future.result()
    except (KilledWorker, CancelledError, OSError, ImportError, RuntimeError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise CadslError(
            f"the cluster at {address} failed: {cause}\nCheck that its scheduler and workers are "
            "up and have this version of cadsl; a sweep then goes on from here."
        ) from None


def _apply(work: Callable[[_Task], _Result], task: _Task) -> _Result:
    return work(task)


@contextmanager
def _open_client(address: str) -> Iterator[Any]:
    """A client that logs no tracebacks of its own when the cluster fails."""
    try:
        from distributed import Client
        from distributed.utils import silence_logging_cmgr
    except ImportError:
        raise CadslError("--scheduler needs an extra: pip install 'cadsl[cluster]'") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise CadslError(f"no Dask scheduler answers at {address}: {error}") from None
    with silence_logging_cmgr(logging.CRITICAL), client:
        yield client
