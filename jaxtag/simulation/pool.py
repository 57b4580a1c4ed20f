"""The workers. Local ones are spawned, kept off the accelerator, and stopped with their parent."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from multiprocessing import resource_tracker
from typing import NamedTuple

import loky

from jaxtag._utils.cluster import dask_executor
from jaxtag._utils.errors import JaxtagError
from jaxtag.data.table import JetTable
from jaxtag.simulation.shards import Shard

WORKER_ENVIRONMENT = {
    "JAX_PLATFORMS": "cpu",
    "CUDA_VISIBLE_DEVICES": "",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}


class Pool(NamedTuple):
    submit: Callable[[Shard], Future[JetTable]]
    workers: int


@contextmanager
def dask_pool(address: str, workers: int | None = None) -> Iterator[Pool]:
    with dask_executor(address, "a shard for good; finished shards are cached") as (
        executor,
        threads,
    ):
        yield Pool(lambda shard: executor.submit(_simulate, shard), workers or threads)


@contextmanager
def worker_pool(workers: int | None = None) -> Iterator[Pool]:
    """This machine's cores. Leaving the block ends the workers at once."""
    workers = workers or loky.cpu_count()
    executor = loky.ProcessPoolExecutor(
        workers, initializer=_start_worker, initargs=(os.getpid(),), env=WORKER_ENVIRONMENT
    )

    resource_tracker.ensure_running()  # or the first worker's start would, and undo the mask below

    def submit(shard: Shard) -> Future[JetTable]:
        # Workers start here and inherit the mask, so Ctrl-C reaches the parent alone.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        try:
            future: Future[JetTable] = executor.submit(_simulate, shard)
            return future
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    try:
        yield Pool(submit, workers)
    except loky.BrokenProcessPool as error:
        raise JaxtagError(
            "a simulation worker died, perhaps for lack of memory; finished shards are cached"
        ) from error
    finally:
        executor.shutdown(kill_workers=True)


def _start_worker(parent: int) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # every worker would print FastJet's banner

    def follow_parent() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()


def _simulate(shard: Shard) -> JetTable:
    from jaxtag.simulation.worker import simulate_shard  # only workers load Pythia and FastJet

    return simulate_shard(shard)
