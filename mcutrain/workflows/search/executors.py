"""Where the trials of a search run: local processes, a Dask cluster, or a user's executor."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError, Executor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress

import psutil

from mcutrain.errors import McutrainError, UsageError, needs_extra, quoted

_CLUSTER_TIMEOUT_S = 10
_WATCH_INTERVAL_S = 0.25


def pool_for(
    workers: int | None, cluster: str | None, executor: Executor | None
) -> AbstractContextManager[Executor]:
    """The one place to run trials that the user chose, or else a process for each core."""
    if sum(each is not None for each in (workers, cluster, executor)) > 1:
        raise UsageError("choose one of --workers, --cluster and an executor.")
    if workers is not None and workers < 1:
        raise UsageError("--workers must be at least 1.")
    if executor is not None:
        return nullcontext(executor)
    if cluster is not None:
        return _dask_cluster(cluster)
    return _local_processes(workers)


@contextmanager
def _local_processes(workers: int | None) -> Iterator[Executor]:
    """Spawned processes. Unlike the standard library's, they do not run the user's script again."""
    import loky

    executor = loky.ProcessPoolExecutor(workers, initializer=_start_worker, initargs=(os.getpid(),))
    try:
        yield executor
    finally:
        executor.shutdown(kill_workers=True)


def _start_worker(search_id: int) -> None:
    # Ctrl-C reaches every process of a terminal, and only the search is to act on it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=(search_id,), daemon=True).start()


def _end_with(search_id: int) -> None:
    """A search that is killed cannot stop its workers, so each one watches it."""
    with suppress(psutil.NoSuchProcess):
        search = psutil.Process(search_id)
        while search.is_running() and search.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_WATCH_INTERVAL_S)
    os._exit(1)


@contextmanager
def _dask_cluster(address: str) -> Iterator[Executor]:
    """The workers of a running Dask scheduler. They need the same mcutrain."""
    with needs_extra("cluster"):
        from distributed import Client, KilledWorker
    try:
        client = Client(address, timeout=_CLUSTER_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise McutrainError(
            f"no Dask scheduler answers at {quoted(address)}. Give its address as tcp://HOST:PORT."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_CLUSTER_TIMEOUT_S)
        except TimeoutError as error:
            raise McutrainError(f"the Dask scheduler at {address} has no workers.") from error
        try:
            yield client.get_executor(pure=False)
        except (ImportError, KilledWorker, CancelledError, ConnectionError) as error:
            raise McutrainError(
                f"the cluster failed ({type(error).__name__}). "
                "Check that it is up, and that its workers have this version of mcutrain."
            ) from error
