"""Running a sweep's tasks on Dask: in this process's threads, or on a cluster.

Tasks are handed over a few at a time, so memory does not grow with their number.
"""

import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any

from cadsl.model.errors import CadslError
from cadsl.sweeps.chunks import collect_chunks, run_task
from cadsl.sweeps.plan import SweepTask
from cadsl.sweeps.store import Store

_TASKS_IN_A_GRAPH = 256
_TASKS_FOR_A_THREAD = 4
_CONNECT_SECONDS = 10

OnTask = Callable[[SweepTask], object]


def run_locally(
    tasks: Iterator[SweepTask], store: Store, workers: int | None, on_task: OnTask
) -> None:
    """Run tasks on `workers` threads, by default one to a core. Kernels and codecs free the GIL."""
    from dask.system import CPU_COUNT
    from dask.threaded import get

    stopped = threading.Event()

    def give_up_if_stopped(_: int) -> None:
        if stopped.is_set():
            raise CancelledError

    def run(task: SweepTask) -> None:
        run_task(task, store.write, give_up_if_stopped)
        on_task(task)

    with ThreadPoolExecutor(workers or CPU_COUNT) as pool:
        try:
            while some := list(islice(tasks, _TASKS_IN_A_GRAPH)):
                graph = {("sweep", i): (partial(run, task),) for i, task in enumerate(some)}
                get(graph, list(graph), pool=pool)
        finally:
            stopped.set()


def run_on_cluster(tasks: Iterator[SweepTask], store: Store, address: str, on_task: OnTask) -> None:
    """Run tasks on a scheduler's workers, which send back chunks and so need no shared disk."""
    with _open_client(address) as client:
        for task, chunks in _gather_results(client, tasks):
            for key, chunk in chunks.items():
                store.write(key, chunk)
            on_task(task)


def _gather_results(
    client: Any, tasks: Iterator[SweepTask]
) -> Iterator[tuple[SweepTask, dict[str, bytes]]]:
    """Each task's chunks as they arrive. Dask gives a lost worker's tasks to the others."""
    from distributed import KilledWorker, as_completed

    address, finished = client.scheduler.address, as_completed(loop=client.loop)
    pending: dict[Any, SweepTask] = {}
    try:
        while True:
            room = _TASKS_FOR_A_THREAD * max(1, sum(client.nthreads().values())) - len(pending)
            for task in islice(tasks, max(0, room)):
                future = client.submit(partial(collect_chunks, task), pure=False)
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
            "up and have this version of cadsl; the same command then goes on from here."
        ) from None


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
