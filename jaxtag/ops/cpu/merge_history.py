"""Generalised-kT clustering in O(N²): each cluster remembers its geometric nearest neighbour.

Searches run over float32 vectors. Momenta add in float64, as px, py, E + pz and E − pz.
"""

import math

import jax
import numpy as np
from jax import Array
from numba import carray

from jaxtag.ops.cpu import simd
from jaxtag.ops.cpu.bridge import Address, Kernel, compiled, inlined, operand, result
from jaxtag.ops.cpu.simd import LANES
from jaxtag.ops.merge_history import NONE, SCALE_LIMIT

TASKS = 16
FAR, INFINITY, TWO_PI = np.float32(1e18), np.float32(np.inf), np.float32(2 * np.pi)

# Rows of the work arrays. Clusters that are gone lie FAR away, at an infinite distance.
Y, PHI, SCALE, GAP, NEIGHBOUR, DISTANCE, ROW = range(7)
PX, PY, PLUS, MINUS, PT, MASS = range(6)
ORDER, SIZE, PLACE, LABEL, BY_PT = range(5)
# The fields of a History, as they are stacked in the two results.
HARDER, SOFTER, START, SPLIT, STOP, RANK, JET = range(7)
STEP_DISTANCE, DELTA_R, PT_HARDER, PT_SOFTER, MASS_HARDER, MASS_SOFTER, STEP_MASS = range(7)


@inlined
def _first_equal(work: np.ndarray, row: int, count: int, value: float) -> int:
    wanted, at = simd.splat(value), row * work.shape[1]
    for start in range(0, count, LANES):
        lanes = simd.equal(simd.load(work, at + start), wanted)
        if lanes:
            return start + simd.lowest_bit(lanes)
    return 0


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


@compiled
def _sort(
    pt: np.ndarray, y: np.ndarray, phi: np.ndarray, mass: np.ndarray, order: np.ndarray
) -> int:
    """Insert the real particles into ``order`` by falling pT, and count them; none if one is NaN."""
    count = 0
    for new in range(len(pt)):
        if pt[new] > 0:
            if not (math.isfinite(pt[new] + phi[new] + mass[new]) and abs(y[new]) < 300):
                return 0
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


@compiled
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
            for part in (PX, PY, PLUS, MINUS):
                momenta[harder, part] += momenta[softer, part]
            px, py, plus, minus = (
                momenta[harder, PX],
                momenta[harder, PY],
                momenta[harder, PLUS],
                momenta[harder, MINUS],
            )
            pt2 = px * px + py * py
            momenta[harder, PT], momenta[harder, MASS] = (
                math.sqrt(pt2),
                math.sqrt(max(plus * minus - pt2, 0)),
            )
            values[STEP_MASS, step] = momenta[harder, MASS]
            work[Y, harder], work[PHI, harder] = math.log(plus / minus) / 2, math.atan2(py, px)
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


@compiled
def _number_jets(count: int, slots: np.ndarray, indices: np.ndarray, values: np.ndarray) -> None:
    """Label each finished cluster with its place in the order of falling pT."""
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
        slots[LABEL, indices[SOFTER, slots[BY_PT, place]]] = place


@compiled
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
    all_values = carray(result(frame, 1)[0], (jets, 7, width), np.float32)
    work = np.empty((ROW + 2, -(-width // LANES) * LANES), np.float32)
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
        for slot in range(count, -(-count // LANES) * LANES):
            work[Y, slot], work[PHI, slot], work[DISTANCE, slot] = FAR, 0, INFINITY
            work[GAP, slot], work[NEIGHBOUR, slot] = -1, -2
        for slot in range(count):
            at = jet, slots[ORDER, slot]
            own_pt, own_mass, angle = np.float64(pt[at]), np.float64(mass[at]), np.float64(phi[at])
            mt, boost = math.sqrt(own_pt**2 + own_mass**2), math.exp(np.float64(y[at]))
            momenta[slot, PX], momenta[slot, PY] = (
                own_pt * math.cos(angle),
                own_pt * math.sin(angle),
            )
            momenta[slot, PLUS], momenta[slot, MINUS] = mt * boost, mt / boost
            momenta[slot, PT], momenta[slot, MASS], slots[SIZE, slot] = own_pt, own_mass, 1
            work[Y, slot], work[PHI, slot] = y[at], angle - 2 * np.pi * np.rint(angle / (2 * np.pi))
            work[SCALE, slot] = _scale(own_pt, power)
        _merge_all(count, power, reach, work, momenta, slots, indices, values)
        _number_jets(count, slots, indices, values)
        _lay_out(count, slots, indices)
    return 0


def merge_history(*operands: Array) -> tuple[Array, ...]:
    """The fields of `jaxtag.ops.merge_history.History`, from its portable form's arguments."""
    width = len(operands[0])
    results = (
        jax.ShapeDtypeStruct((7, width), np.int32),
        jax.ShapeDtypeStruct((7, width), np.float32),
    )
    indices, values = _merge_history(results, *operands, tasks=TASKS, vmap_method="broadcast_all")
    return (*indices, *values)
