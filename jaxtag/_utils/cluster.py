"""Tasks on a Dask cluster."""

from collections.abc import Iterator
from concurrent.futures import CancelledError, Executor
from contextlib import contextmanager
from importlib.util import find_spec

from jaxtag._utils.errors import JaxtagError


@contextmanager
def dask_executor(address: str, task: str) -> Iterator[tuple[Executor, int]]:
    """And its number of threads. It gives a lost worker's ``task`` to another."""
    if not find_spec("distributed"):
        raise JaxtagError("--dask needs Dask: pip install distributed")
    import distributed

    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise JaxtagError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        try:
            yield client.get_executor(pure=False), max(sum(client.nthreads().values()), 1)
        except (distributed.KilledWorker, CancelledError) as error:
            raise JaxtagError(f"the Dask cluster lost {task}: {error}") from error
