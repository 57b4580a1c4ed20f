"""Generalised-kT clustering in O(N²): each cluster remembers its geometric nearest neighbour.

Searches run over float32 vectors, and momenta add in float64.
"""

import math

import jax
import numpy as np
from jax import Array
from numba import carray

from jaxtag._ops.cpu import simd
from jaxtag._ops.cpu.bridge import Address, Kernel, operand, result
from jaxtag._ops.cpu.compiling import compiled, inlined
from jaxtag._ops.cpu.memory import aligned_zeros, round_up
from jaxtag._ops.cpu.momenta import MASS, PT, add_momentum, azimuth, rapidity, set_momentum
from jaxtag._ops.cpu.simd import LANES
from jaxtag._ops.merge_history import NONE, SCALE_LIMIT

TASKS = 16
FAR, INFINITY, TWO_PI = np.float32(1e18), np.float32(np.inf), np.float32(2 * np.pi)

# Rows of the work arrays. Clusters that are gone lie FAR away, at an infinite distance.
Y, PHI, SCALE, GAP, NEIGHBOUR, DISTANCE, ROW = range(7)
ORDER, SIZE, PLACE, LABEL, BY_PT = range(5)
# The fields of a History, as they are stacked in the two results.
HARDER, SOFTER, START, SPLIT, STOP, RANK, JET = range(7)
STEP_DISTANCE, DELTA_R, PT_HARDER, PT_SOFTER, MASS_HARDER, MASS_SOFTER, STEP_MASS = range(7)
JET_PT, JET_Y, JET_PHI, JET_MASS = range(7, 11)


@inlined
def _first_equal(work: np.ndarray, row: int, count: int, value: float) -> int:
    wanted, at, first = simd.splat(value), row * work.shape[1], 0
    for start in range((count - 1) // LANES * LANES, -1, -LANES):  # backwards, to need no branch
        lanes = simd.equal(simd.load(work, at + start), wanted)
        first = start + simd.lowest_bit(lanes | 1 << LANES) if lanes else first
    return first


@inlined
def _find_neighbour(work: np.ndarray, row: int, count: int, slot: int, reach: float) -> None:
    """Fill ``row`` with the squared ΔR from one cluster to all, and note its nearest."""
    width, own_y = work.shape[1], work[Y, slot]
    y, phi, least = simd.splat(own_y), simd.splat(work[PHI, slot]), simd.splat(INFINITY)
    for start in range(0, count, LANES):
        dy = simd.load(work, Y * width + start) - y
        dphi = simd.difference(simd.load(work, PHI * width + start), phi)
        dphi = simd.minimum(dphi, simd.splat(TWO_PI) - dphi)
        gaps = simd.with_lane(dy * dy + dphi * dphi, slot - start, INFINITY)
        simd.store(work, row * width + start, gaps)
        least = simd.minimum(least, gaps)
    gap = simd.smallest(least)
    work[GAP, slot], work[NEIGHBOUR, slot] = gap, _first_equal(work, row, count, gap)
    work[DISTANCE, slot] = work[SCALE, slot] * min(gap, reach)


@inlined
def _scale(pt: float, power: float) -> float:
    scale = (
        1.0
        if power == 0
        else pt * pt
        if power == 1
        else 1 / (pt * pt)
        if power == -1
        else pt ** (2 * power)
    )
    return min(max(scale, 1 / SCALE_LIMIT), SCALE_LIMIT)


@inlined
def _sort(
    pt: np.ndarray, y: np.ndarray, phi: np.ndarray, mass: np.ndarray, order: np.ndarray
) -> int:
    """Insert the real particles into ``order`` by falling pT, and count them."""
    count = 0
    for new in range(len(pt)):
        if pt[new] > 0:
            place = count
            while place > 0:
                old = order[place - 1]
                if (-pt[old], y[old], phi[old], mass[old]) <= (
                    -pt[new],
                    y[new],
                    phi[new],
                    mass[new],
                ):
                    break
                order[place] = old
                place -= 1
            order[place] = new
            count += 1
    return count


@inlined
def _merge_all(
    count: int,
    power: float,
    reach: float,
    work: np.ndarray,
    momenta: np.ndarray,
    slots: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
) -> None:
    width = work.shape[1]
    for slot in range(count):
        _find_neighbour(work, ROW, count, slot, reach)

    for step in range(count):
        least = simd.splat(INFINITY)
        for start in range(0, count, LANES):
            least = simd.minimum(least, simd.load(work, DISTANCE * width + start))
        distance = simd.smallest(least)
        softer, harder = _first_equal(work, DISTANCE, count, distance), NONE
        values[STEP_DISTANCE, step] = distance / reach
        if work[GAP, softer] < reach:
            values[DELTA_R, step] = math.sqrt(work[GAP, softer])
            other = int(work[NEIGHBOUR, softer])
            harder, softer = min(softer, other), max(softer, other)
            if momenta[harder, PT] < momenta[softer, PT]:
                harder, softer = softer, harder

        indices[HARDER, step], indices[SOFTER, step] = harder, softer
        indices[STOP, step] = slots[SIZE, softer]
        values[PT_SOFTER, step], values[MASS_SOFTER, step] = (
            momenta[softer, PT],
            momenta[softer, MASS],
        )
        values[STEP_MASS, step] = momenta[softer, MASS]
        work[Y, softer], work[DISTANCE, softer] = FAR, INFINITY
        work[GAP, softer], work[NEIGHBOUR, softer] = -1, -2

        if harder != NONE:
            indices[START, step] = slots[SIZE, harder]
            values[PT_HARDER, step], values[MASS_HARDER, step] = (
                momenta[harder, PT],
                momenta[harder, MASS],
            )
            slots[SIZE, harder] += slots[SIZE, softer]
            add_momentum(momenta, harder, softer)
            values[STEP_MASS, step] = momenta[harder, MASS]
            work[Y, harder], work[PHI, harder] = rapidity(momenta, harder), azimuth(momenta, harder)
            work[SCALE, harder] = _scale(momenta[harder, PT], power)
            _find_neighbour(work, ROW, count, harder, reach)

        # Revisit the clusters that lost their neighbour, or that the new cluster may be nearer to.
        gone, moved = simd.splat(np.float32(softer)), simd.splat(np.float32(harder))
        for start in range(0, count, LANES):
            neighbours = simd.load(work, NEIGHBOUR * width + start)
            orphans = simd.equal(neighbours, gone) | simd.equal(neighbours, moved)
            nearer = 0
            if harder != NONE:
                nearer = simd.at_most(
                    simd.load(work, ROW * width + start), simd.load(work, GAP * width + start)
                )
            lanes = orphans | nearer
            while lanes:
                lane = simd.lowest_bit(lanes)
                lanes &= lanes - 1
                slot = start + lane
                if nearer >> lane & 1 and work[ROW, slot] < work[GAP, slot]:
                    work[GAP, slot], work[NEIGHBOUR, slot] = work[ROW, slot], harder
                    work[DISTANCE, slot] = work[SCALE, slot] * min(work[ROW, slot], reach)
                else:
                    _find_neighbour(work, ROW + 1, count, slot, reach)


@inlined
def _number_jets(
    count: int,
    work: np.ndarray,
    momenta: np.ndarray,
    slots: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
) -> None:
    """Write out the finished clusters by falling pT, and label each with its place."""
    jets = 0
    for step in range(count):
        if indices[HARDER, step] == NONE:
            place = jets
            while (
                place > 0 and values[PT_SOFTER, slots[BY_PT, place - 1]] < values[PT_SOFTER, step]
            ):
                slots[BY_PT, place] = slots[BY_PT, place - 1]
                place -= 1
            slots[BY_PT, place] = step
            jets += 1
    for place in range(jets):
        slot = indices[SOFTER, slots[BY_PT, place]]
        slots[LABEL, slot] = place
        values[JET_PT, place], values[JET_MASS, place] = momenta[slot, PT], momenta[slot, MASS]
        values[JET_Y, place], values[JET_PHI, place] = rapidity(momenta, slot), work[PHI, slot]


@inlined
def _lay_out(count: int, slots: np.ndarray, indices: np.ndarray) -> None:
    """Walk back through the steps, whose START and STOP hold sizes, to give each its ranks."""
    placed = 0
    for step in range(count - 1, -1, -1):
        harder, softer = indices[HARDER, step], indices[SOFTER, step]
        if harder == NONE:
            start = placed
            placed += indices[STOP, step]
        else:
            start, slots[LABEL, softer] = slots[PLACE, harder], slots[LABEL, harder]
            indices[HARDER, step] = slots[ORDER, harder]
        split = start + indices[START, step]
        indices[START, step], indices[SPLIT, step] = start, split
        indices[STOP, step] += split
        indices[SOFTER, step] = slots[ORDER, softer]
        slots[PLACE, softer] = indices[RANK, slots[ORDER, softer]] = split
        indices[JET, slots[ORDER, softer]] = slots[LABEL, softer]


@compiled
def _rows(frame: Address, index: int, jets: int, width: int) -> np.ndarray:
    return carray(operand(frame, index)[0], (jets, width), np.float32)


@Kernel
def _merge_history(frame: Address, task: int, tasks: int) -> int:
    shape = operand(frame, 0)[1]
    jets, width = shape[:-1].prod(), shape[-1]
    pt, y = _rows(frame, 0, jets, width), _rows(frame, 1, jets, width)
    phi, mass = _rows(frame, 2, jets, width), _rows(frame, 3, jets, width)
    powers, radii = _rows(frame, 4, jets, 1), _rows(frame, 5, jets, 1)
    all_indices = carray(result(frame, 0)[0], (jets, 7, width), np.int32)
    all_values = carray(result(frame, 1)[0], (jets, 11, width), np.float32)
    row_size = round_up(width, LANES)
    work = aligned_zeros((ROW + 2) * row_size).reshape(ROW + 2, row_size)
    momenta, slots = np.empty((width, 6)), np.empty((5, width), np.int64)

    for jet in range(task * jets // tasks, (task + 1) * jets // tasks):
        indices, values = all_indices[jet], all_values[jet]
        for step in range(width):
            indices[HARDER, step] = indices[SOFTER, step] = NONE
            indices[RANK, step] = indices[JET, step] = NONE
            indices[START, step] = indices[SPLIT, step] = indices[STOP, step] = 0
        values[:] = 0
        power, reach = np.float64(powers[jet, 0]), radii[jet, 0] * radii[jet, 0]
        count = _sort(pt[jet], y[jet], phi[jet], mass[jet], slots[ORDER])
        for slot in range(count, round_up(count, LANES)):
            work[Y, slot], work[PHI, slot], work[DISTANCE, slot] = FAR, 0, INFINITY
            work[GAP, slot], work[NEIGHBOUR, slot] = -1, -2
        for slot in range(count):
            at = jet, slots[ORDER, slot]
            set_momentum(momenta, slot, pt[at], y[at], phi[at], mass[at])
            work[Y, slot], work[PHI, slot] = y[at], phi[at] - TWO_PI * np.rint(phi[at] / TWO_PI)
            work[SCALE, slot], slots[SIZE, slot] = _scale(momenta[slot, PT], power), 1
        _merge_all(count, power, reach, work, momenta, slots, indices, values)
        _number_jets(count, work, momenta, slots, indices, values)
        _lay_out(count, slots, indices)
    return 0


def merge_history(*operands: Array) -> tuple[Array, ...]:
    """The fields of the history and of the jets, from the portable form's arguments."""
    width = len(operands[0])
    results = (
        jax.ShapeDtypeStruct((7, width), np.int32),
        jax.ShapeDtypeStruct((11, width), np.float32),
    )
    indices, values = _merge_history(results, *operands, tasks=TASKS, vmap_method="broadcast_all")
    return (*indices, *values)
