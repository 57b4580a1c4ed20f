"""Max pooling and its gradient, for which XLA's CPU code costs more than the convolutions."""

import jax
import numpy as np
from jax import Array
from numba import carray

from jaxtag.ops.cpu.bridge import Address, Kernel, compiled, inlined, operand, result

PLANES_PER_TASK = 64


@compiled
def _planes(buffer: tuple[Address, np.ndarray]) -> np.ndarray:
    shape = buffer[1]
    return carray(buffer[0], (shape[0] * shape[1], shape[2], shape[3]), np.float32)


@inlined
def _pool(x: np.ndarray, y: np.ndarray, size: int) -> None:
    for row in range(y.shape[0]):
        for column in range(y.shape[1]):
            best = np.float32(-np.inf)
            for i in range(size):
                for j in range(size):
                    value = x[np.uint64(row * size + i), np.uint64(column * size + j)]
                    best = value if (value > best) | (value != value) else best
            y[row, column] = best


@inlined
def _unpool(x: np.ndarray, y: np.ndarray, dy: np.ndarray, dx: np.ndarray, size: int) -> None:
    if dx.size != y.size * size * size:
        dx[:] = 0
    for row in range(y.shape[0]):
        for column in range(y.shape[1]):
            best, unspent = y[row, column], dy[row, column]
            for i in range(size):
                for j in range(size):
                    at = np.uint64(row * size + i), np.uint64(column * size + j)
                    share = unspent if x[at] == best else np.float32(0)
                    dx[at] = share
                    unspent -= share


# Both kernels name the usual size as a constant, which lets LLVM unroll and vectorise the patch.
@Kernel
def _pool_forward(frame: Address, task: int, tasks: int) -> int:
    size = carray(operand(frame, 0)[0], 1, np.int32)[0]
    x, y = _planes(operand(frame, 1)), _planes(result(frame, 0))
    for plane in range(task * len(x) // tasks, (task + 1) * len(x) // tasks):
        if size == 2:
            _pool(x[plane], y[plane], 2)
        else:
            _pool(x[plane], y[plane], size)
    return 0


@Kernel
def _pool_backward(frame: Address, task: int, tasks: int) -> int:
    size = carray(operand(frame, 0)[0], 1, np.int32)[0]
    x, y, dy = _planes(operand(frame, 1)), _planes(operand(frame, 2)), _planes(operand(frame, 3))
    dx = _planes(result(frame, 0))
    for plane in range(task * len(x) // tasks, (task + 1) * len(x) // tasks):
        if size == 2:
            _unpool(x[plane], y[plane], dy[plane], dx[plane], 2)
        else:
            _unpool(x[plane], y[plane], dy[plane], dx[plane], size)
    return 0


def _tasks(x: Array) -> int:
    return -(-x.shape[0] * x.shape[1] // PLANES_PER_TASK)


def forward(x: Array, *, size: int) -> Array:
    """`jaxtag.ops.pool.max_pool`."""
    y = jax.ShapeDtypeStruct((*x.shape[:2], x.shape[2] // size, x.shape[3] // size), x.dtype)
    return _pool_forward(y, np.int32(size), x, tasks=_tasks(x))


def backward(x: Array, y: Array, dy: Array, *, size: int) -> Array:
    """The gradient of the input."""
    dx = jax.ShapeDtypeStruct(x.shape, x.dtype)
    return _pool_backward(dx, np.int32(size), x, y, dy, tasks=_tasks(x))
