"""The workers. Local ones are spawned, kept off the accelerator, and stopped with their parent."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from multiprocessing import resource_tracker
from typing import NamedTuple

import loky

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
    """A Dask cluster. It gives a lost worker's shard to another."""
    if not find_spec("distributed"):
        raise JaxtagError("simulating on a cluster needs Dask: pip install distributed")
    import distributed

    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise JaxtagError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        try:
            submit = partial(client.get_executor(pure=False).submit, _simulate)
            yield Pool(submit, workers or max(sum(client.nthreads().values()), 1))
        except (distributed.KilledWorker, CancelledError) as error:
            raise JaxtagError(
                f"the Dask cluster lost a shard for good; finished shards are cached: {error}"
            ) from error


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
