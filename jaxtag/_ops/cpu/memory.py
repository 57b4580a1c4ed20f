"""Scratch memory for vector code."""

import numpy as np
from jaxtyping import Float

from jaxtag._ops.cpu.compiling import compiled, inlined

CACHE_LINE = 16  # in float32 values


@inlined
def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


@compiled
def aligned_empty(size: int) -> Float[np.ndarray, " size"]:
    """Memory that starts on a cache line."""
    memory = np.empty(size + CACHE_LINE, np.float32)
    start = -np.int64(memory.ctypes.data) // 4 % CACHE_LINE
    return memory[start : start + size]


@compiled
def aligned_zeros(size: int) -> Float[np.ndarray, " size"]:
    memory = aligned_empty(size)
    memory[:] = 0
    return memory
