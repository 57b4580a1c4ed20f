"""The worker processes: spawned, kept off the accelerator, and stopped with their parent."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from multiprocessing import resource_tracker

import loky

from jaxtag.data.table import JetTable
from jaxtag.errors import JaxtagError
from jaxtag.simulation.shards import Shard

WORKER_ENVIRONMENT = {
    "JAX_PLATFORMS": "cpu",
    "CUDA_VISIBLE_DEVICES": "",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}


@contextmanager
def worker_pool(workers: int) -> Iterator[Callable[[Shard], Future[JetTable]]]:
    """A function that sends a shard to a worker. Leaving the block ends the workers at once."""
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
        yield submit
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
