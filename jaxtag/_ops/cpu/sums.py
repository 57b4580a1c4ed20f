"""The sums of batch normalisation, in one pass over the maps."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxtag._ops.cpu import simd
from jaxtag._ops.cpu.bridge import Address, Kernel, flat, operand, result
from jaxtag._ops.cpu.simd import LANES

VALUES_PER_TASK, MOST_TASKS = 2**17, 64


@Kernel
def _gated_sums(frame: Address, task: int, tasks: int) -> int:
    values, x, sums = flat(operand(frame, 0)), flat(operand(frame, 1)), flat(result(frame, 0))
    slope, offset = flat(operand(frame, 2)), flat(operand(frame, 3))
    jets, places, channels = operand(frame, 0)[1]
    for jet in range(task * jets // tasks, (task + 1) * jets // tasks):
        for channel in range(0, channels, LANES):
            a, b = simd.load(slope, channel), simd.load(offset, channel)
            plain = weighted = simd.splat(np.float32(0))
            for place in range(jet * places, (jet + 1) * places):
                at = place * channels + channel
                value = simd.zero_where_not_positive(
                    simd.load(values, at), simd.load(x, at) * a + b
                )
                plain, weighted = plain + value, weighted + value * simd.load(x, at)
            simd.store(sums, 2 * jet * channels + channel, plain)
            simd.store(sums, (2 * jet + 1) * channels + channel, weighted)
    return 0


def gated_sums(*operands: Array) -> Array:
    """`jaxtag._ops.batch_norm.portable_gated_sums`."""
    jets, _, channels = operands[0].shape
    padded = [jnp.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, -channels % LANES)]) for x in operands]
    tasks = min(-(-operands[0].size // VALUES_PER_TASK), MOST_TASKS)
    shape = jax.ShapeDtypeStruct((jets, 2, padded[0].shape[-1]), np.float32)
    return _gated_sums(shape, *padded, tasks=tasks)[..., :channels]
