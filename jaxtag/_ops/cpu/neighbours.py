"""The search for each particle's nearest neighbours, without the padding."""

import jax
import numpy as np
from jax import Array

from jaxtag._ops.cpu import simd
from jaxtag._ops.cpu.bridge import Address, Kernel, flat, operand, result, task_count
from jaxtag._ops.cpu.compiling import borrowing, inlined
from jaxtag._ops.cpu.memory import round_up
from jaxtag._ops.cpu.products import Flat
from jaxtag._ops.cpu.simd import LANES

JETS_PER_TASK = 16


@borrowing
def _measure(distances: Flat, turned: Flat, features: int, particle: int, count: int) -> None:
    """The squared distances from one particle. ``turned`` has a row for each coordinate."""
    width = len(distances)
    for start in range(0, width, LANES):
        total = simd.splat(np.float32(0))
        for row in range(0, features * width, width):
            step = simd.load(turned, row + start) - simd.splat(turned[np.uint64(row + particle)])
            total = total + step * step
        simd.store(distances, start, total)
    distances[particle] = np.inf
    for j in range(count, width):
        distances[j] = np.inf


@inlined
def _place_of_least(distances: Flat) -> int:
    lanes = simd.load(distances, 0)
    for start in range(LANES, len(distances), LANES):
        lanes = simd.minimum(lanes, simd.load(distances, start))
    least = simd.splat(simd.smallest(lanes))
    for start in range(0, len(distances), LANES):
        bits = simd.equal(simd.load(distances, start), least)
        if bits != 0:
            return start + simd.lowest_bit(bits)
    return len(distances)


@Kernel
def _nearest(frame: Address, task: int, tasks: int) -> int:
    (jets, all_slots, features), wanted = operand(frame, 1)[1], result(frame, 0)[1][2]
    real = flat(operand(frame, 0)).reshape(jets, all_slots)
    points = flat(operand(frame, 1)).reshape(jets, all_slots, features)
    found = flat(result(frame, 0)).reshape(jets, all_slots, wanted)
    slots, room = np.empty(all_slots, np.int64), round_up(all_slots, LANES)
    turned, distances = np.zeros(features * room, np.float32), np.zeros(room, np.float32)
    for jet in range(task * jets // tasks, (task + 1) * jets // tasks):
        count = 0
        for slot in range(all_slots):
            for number in range(wanted):
                found[jet, slot, number] = slot
            slots[count] = slot
            count += real[jet, slot] > 0
        width = round_up(count, LANES)
        for i in range(count):
            for feature in range(features):
                turned[feature * width + i] = points[jet, slots[i], feature]
        for i in range(count):
            _measure(distances[:width], turned, features, i, count)
            for number in range(min(wanted, count - 1)):
                j = _place_of_least(distances[:width])
                if j < count:  # as it is for finite coordinates
                    found[jet, slots[i], number], distances[j] = slots[j], np.inf
    return 0


def nearest(real: Array, points: Array, count: int) -> Array:
    """`jaxtag._ops.neighbours.portable_nearest`."""
    shape = jax.ShapeDtypeStruct((*real.shape, count), np.float32)
    return _nearest(shape, real, points, tasks=task_count(len(real), JETS_PER_TASK))
