"""Numba functions as XLA FFI handlers, run on XLA's own thread pool.

The word offsets below are those of version 0.1 of jaxlib's ``xla/ffi/api/c_api.h``. Each handler
declares that version, whichever is installed, so that XLA refuses it once it drops that layout.
"""

from collections.abc import Callable
from typing import Any

import jax
import numba
import numpy as np
from numba import carray, int64

from jaxtag._ops.cpu.closures import closure
from jaxtag._ops.cpu.compiling import c_function, compiled
from jaxtag._ops.cpu.intrinsics import call, fetch_add, pointer
from jaxtag._ops.cpu.simd import LANES
from jaxtag._utils.switches import KERNEL_MODULES

MOST_TASKS = 32
API_MAJOR, API_MINOR = 0, 1
FRAME_EXTENSION, FRAME_API, FRAME_CONTEXT, FRAME_OPERANDS, FRAME_RESULTS = 1, 2, 3, 9, 14
FRAME_RESULT_COUNT = 12
BUFFER_DATA, BUFFER_RANK, BUFFER_DIMS = 3, 4, 5
EXTENSION_TYPE, EXTENSION_METADATA, METADATA_TYPE = 1, 3, 1
API_SCHEDULE, API_THREAD_COUNT = 17, 18

# The record that the threads of one call share.
KERNEL, FRAME, TASKS, CLAIMED, FINISHED, OWNERS = range(6)

malloc = numba.types.ExternalFunction("malloc", int64(int64))
free = numba.types.ExternalFunction("free", numba.void(int64))
sched_yield = numba.types.ExternalFunction("sched_yield", numba.int32())

Address = int


@compiled
def _words(address: Address, count: int = 32) -> np.ndarray:
    return carray(pointer(address), count, np.int64)


@compiled
def _buffer(frame: Address, table: int, index: int) -> tuple[Any, np.ndarray]:
    buffer = _words(_words(_words(frame)[table])[index])
    return pointer(buffer[BUFFER_DATA]), _words(buffer[BUFFER_DIMS], buffer[BUFFER_RANK])


@compiled
def operand(frame: Address, index: int) -> tuple[Any, np.ndarray]:
    """The data pointer and shape of a call's operand."""
    return _buffer(frame, FRAME_OPERANDS, index + 1)


@compiled
def result(frame: Address, index: int) -> tuple[Any, np.ndarray]:
    """The data pointer and shape of a call's result."""
    return _buffer(frame, FRAME_RESULTS, index)


@compiled
def result_count(frame: Address) -> int:
    return _words(frame)[FRAME_RESULT_COUNT]


@compiled
def flat(buffer: tuple[Any, np.ndarray]) -> np.ndarray:
    """An operand or result of float32, along one axis."""
    return carray(buffer[0], buffer[1].prod(), np.float32)


@compiled
def _claim_tasks(address: Address) -> None:
    job = _words(address)
    task = fetch_add(address + 8 * CLAIMED, 1)
    while task < job[TASKS]:
        call(job[KERNEL], (job[FRAME], task, job[TASKS]))
        fetch_add(address + 8 * FINISHED, 1)
        task = fetch_add(address + 8 * CLAIMED, 1)


@compiled
def _release(job: Address) -> None:
    if fetch_add(job + 8 * OWNERS, -1) == 1:
        free(job)


@c_function(numba.void(int64))
def _help(job: Address) -> None:
    _claim_tasks(job)
    _release(job)


@c_function(int64(int64, int64, int64))
def _handle(frame: Address, kernel: Address, helper: Address) -> int:
    fields = _words(frame)
    extension = fields[FRAME_EXTENSION]
    if extension and _words(extension)[EXTENSION_TYPE] & 0xFFFFFFFF == METADATA_TYPE:
        metadata = _words(_words(extension)[EXTENSION_METADATA])
        metadata[1], metadata[2], metadata[3] = 24, 0, API_MAJOR | API_MINOR << 32
        return 0

    tasks = carray(_buffer(frame, FRAME_OPERANDS, 0)[0], 1, np.int32)[0]
    api, request = _words(fields[FRAME_API]), np.zeros(6, np.int64)
    request[0], request[2], request[3] = 32, fields[FRAME_CONTEXT], request.ctypes.data + 40
    if tasks > 1:
        call(api[API_THREAD_COUNT], (np.int64(request.ctypes.data),))
    helpers = max(min(request[5], tasks) - 1, 0)

    # A helper may start after this call has returned, so the last owner frees the record.
    address = malloc(8 * (OWNERS + 1))
    job = _words(address, OWNERS + 1)
    job[:] = 0
    job[KERNEL], job[FRAME], job[TASKS], job[OWNERS] = kernel, frame, tasks, helpers + 1
    request[0], request[3], request[4] = 40, helper, address
    for _ in range(helpers):
        call(api[API_SCHEDULE], (np.int64(request.ctypes.data),))
    _claim_tasks(address)
    while fetch_add(address + 8 * FINISHED, 0) < tasks:
        sched_yield()
    _release(address)
    return request[1]  # no error; reading it keeps the request alive until here


class Kernel:
    """Decorates ``body(frame, task, tasks)``, which does one of ``tasks`` parts of a call.

    The result is called on arrays from traced JAX code. ``body`` reads them with `operand` and
    fills `result`; it must give the same answer whichever thread runs which task.
    """

    def __init__(self, body: Callable[[Address, int, int], int]) -> None:
        self.name = f"jaxtag{body.__name__}_{LANES}"  # a call is laid out for the vectors' width
        self.body = c_function(int64(int64, int64, int64))(body)
        handler = closure(_handle.address, self.body.address, _help.address)
        jax.ffi.register_ffi_target(self.name, jax.ffi.pycapsule(handler), "cpu")
        KERNEL_MODULES[self.name] = body.__module__

    def __call__(
        self, results: Any, *operands: Any, tasks: int, vmap_method: str = "sequential"
    ) -> Any:
        invoke = jax.ffi.ffi_call(self.name, results, vmap_method=vmap_method)
        return invoke(np.int32(tasks), *operands)


def task_count(items: int, per_task: int) -> int:
    """Set by the batch alone, so that gradients are summed in the same order on any number of cores."""
    return min(-(-items // per_task), MOST_TASKS)


def sum_of_tasks(parts: jax.Array) -> jax.Array:
    """The sum over the first axis, in one pass. XLA's own reduction is far slower there."""
    return sum(parts[1:], parts[0])
