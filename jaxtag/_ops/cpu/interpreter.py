"""The fused kernel: it takes one jet after another through a list of instructions, in the cache.

Its operands are the mask, the instructions, their buffers, the weights, which results to clear, and then
any padded arrays.
Its results are each task's sums for the weights' gradients, and then any padded arrays.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Int
from numba import carray

from jaxtag._ops.cpu import attention, buffers, edges, pairs, rows
from jaxtag._ops.cpu.bridge import Address, Kernel, flat, operand, result, result_count
from jaxtag._ops.cpu.buffers import Buffer, Slots, lanes_for
from jaxtag._ops.cpu.compiling import borrowing, compiled, inlined
from jaxtag._ops.cpu.memory import CACHE_LINE, aligned_zeros, round_up
from jaxtag._ops.cpu.products import FEW_ROWS, Flat
from jaxtag._ops.cpu.simd import LANES
from jaxtag._ops.cpu.tiles import COLUMNS, ROWS

(
    LOAD,
    UNPOOL,
    DENSE,
    AFFINE,
    MULTIPLY,
    GATE,
    LOGISTIC,
    PLACE,
    RESCALE,
    SCALE_ROWS,
    ROW_PRODUCTS,
    CENTRE,
    NORMALISE,
    NORMALISE_BACKWARD,
    PAIR_FEATURES,
    SUM_PARTNERS,
    SUM_LANES,
    SPREAD,
    GATHER,
    SCATTER,
    SUM_EDGES,
    ATTEND,
    ATTEND_BACKWARD,
    WEIGHTED_SUMS,
    WEIGHTS_BACKWARD,
    VALUES_BACKWARD,
    # These write to the results.
    STORE,
    POOL,
    ADD_PRODUCTS,
    ADD_SUMS,
    RESCALE_BACKWARD,
) = range(31)
POOLINGS = ("sum", "maximum", "squares")
SUM, MAXIMUM, SQUARES = range(len(POOLINGS))
FIRST_ARRAY, FIRST_RESULT = 5, 1
# The table of buffers has these columns. Its row 0 is an empty buffer, and stands for none.
OF_PAIRS, OFFSET, WIDTH, ROWS_EACH = range(4)


class Memory(NamedTuple):
    """What a task has for one jet after another."""

    table: Int[np.ndarray, "buffers 4"]
    values: Flat
    first_plane: int
    weights: Flat
    sums: Flat
    scratch: Flat
    offsets: Int[np.ndarray, " features"]


@inlined
def _plane_size(count: int) -> int:
    """An odd number of cache lines, which spreads the planes over the cache's sets."""
    return (-(-(count + FEW_ROWS) * lanes_for(count) // CACHE_LINE) | 1) * CACHE_LINE


@inlined
def _buffer(memory: Memory, index: int, count: int, plane: int) -> Buffer:
    offset, width = np.int64(memory.table[index, OFFSET]), np.int64(memory.table[index, WIDTH])
    of_pairs = memory.table[index, OF_PAIRS] > 0
    start = memory.first_plane + offset * plane if of_pairs else offset * round_up(count, FEW_ROWS)
    stride = plane if of_pairs else lanes_for(width)
    count *= memory.table[index, ROWS_EACH]
    return Buffer(memory.values, start, stride, width, of_pairs, count)  # type: ignore[arg-type]


@compiled
def _of_jet(array: tuple[Address, np.ndarray], jet: int) -> Flat:
    size = array[1][1:].prod()
    return flat(array)[jet * size : (jet + 1) * size]


@compiled
def _transfer(
    operation: int,
    y: Buffer,
    a: Buffer,
    b: Buffer,
    frame: Address,
    number: int,
    pooling: int,
    jet: int,
    slots: Slots,
) -> None:
    """The instructions that read the call's operand of this number, or write its result."""
    reads = operation < STORE
    array = _of_jet(operand(frame, number) if reads else result(frame, number), jet)
    if operation in (LOAD, STORE):
        buffers.exchange(y if reads else a, array, slots, operand(frame, 0)[1][1], reads)
    elif operation == UNPOOL and pooling == MAXIMUM:
        rows.unpool_maximum(y, array, a)
    elif operation == UNPOOL:
        rows.unpool_sum(y, array, a, b)
    elif pooling == MAXIMUM:
        rows.largest_row(array, a)
    else:
        rows.add_rows(array, np.int64(0), a, pooling == SQUARES)


@borrowing
def _run(
    code: Int[np.ndarray, "instructions 9"],
    numbers: np.ndarray,
    memory: Memory,
    frame: Address,
    jet: int,
    slots: Slots,
) -> None:
    """An instruction is its operation, two outputs, three inputs, and three integers or floats."""
    count = len(slots)
    weights, sums, scratch, plane = memory.weights, memory.sums, memory.scratch, _plane_size(count)
    for index in range(len(code)):
        line = code[index]
        operation, m, n, flag = line[0], np.int64(line[6]), np.int64(line[7]), line[8] > 0
        y, z = _buffer(memory, line[1], count, plane), _buffer(memory, line[2], count, plane)
        a, b = _buffer(memory, line[3], count, plane), _buffer(memory, line[4], count, plane)
        c = _buffer(memory, line[5], count, plane)
        if operation == DENSE and y.of_pairs:
            pairs.dense(y, a, b, weights, m, n, flag)
        elif operation == DENSE:
            rows.dense(y, a, b, weights, m, n, flag)
        elif operation == ADD_PRODUCTS and a.of_pairs:
            pairs.add_products(sums[m:], a, b, memory.offsets)
        elif operation == ADD_PRODUCTS:
            rows.add_kernel_gradient(sums, m, a, b)
        elif operation == ADD_SUMS and a.of_pairs:
            pairs.add_planes(sums[m:], a)
        elif operation == ADD_SUMS:
            rows.add_rows(sums, m, a, flag)
        elif operation == AFFINE:
            buffers.affine(y, a, b, numbers[index, 6], numbers[index, 7])
        elif operation == MULTIPLY:
            buffers.multiply(y, a, b)
        elif operation == GATE:
            buffers.gate(y, a, b)
        elif operation == LOGISTIC:
            buffers.logistic(y, a)
        elif operation == PLACE:
            buffers.place(y, a, b, m)
        elif operation == RESCALE:
            rows.rescale(y, a, weights, m, n, flag)
        elif operation == RESCALE_BACKWARD:
            rows.rescale_backward(y, a, b, c, weights[m:], sums[n:])
        elif operation == SCALE_ROWS:
            rows.scale_rows(y, a, b)
        elif operation == ROW_PRODUCTS:
            rows.row_products(y, a, b)
        elif operation == CENTRE:
            rows.centre(y, a, flag)
        elif operation == NORMALISE:
            rows.normalise(y, z, a, numbers[index, 6])
        elif operation == NORMALISE_BACKWARD:
            rows.normalise_backward(y, a, b, c)
        elif operation == ATTEND:
            attention.attend(y, z, a, b, scratch)
        elif operation == ATTEND_BACKWARD:
            attention.attend_backward(y, z, a, b, c, scratch)
        elif operation == WEIGHTED_SUMS:
            attention.weighted_sums(y, a, b, scratch)
        elif operation == WEIGHTS_BACKWARD:
            attention.weights_backward(y, a, b, scratch)
        elif operation == VALUES_BACKWARD:
            attention.values_backward(y, a, b)
        elif operation == PAIR_FEATURES:
            pairs.features(y, a, b, c, scratch)
        elif operation == SUM_PARTNERS:
            pairs.sum_partners(y, a, b, scratch)
        elif operation == SUM_LANES:
            pairs.sum_lanes(y, a)
        elif operation == SPREAD:
            pairs.spread(y, a, b, c, scratch)
        elif operation == GATHER:
            edges.gather(y, a, b, c, slots)
        elif operation == SCATTER:
            edges.scatter(y, a, b, slots)
        elif operation == SUM_EDGES:
            edges.sum_own(y, a)
        else:
            _transfer(operation, y, a, b, frame, m, n, jet, slots)


@compiled
def _memory(frame: Address, task: int, most_particles: int) -> Memory:
    pointer, shape = operand(frame, 2)
    table = carray(pointer, (shape[0], shape[1]), np.int32)
    columns = planes = widest = 0
    for of_pairs, offset, width, rows_each in table:
        widest = max(widest, lanes_for(width))
        if of_pairs:
            planes = max(planes, offset + width + ROWS)  # a tile of gradients reads past the last
        else:
            columns = max(columns, offset + lanes_for(width) * rows_each)
    first_plane = round_up((columns + LANES) * (most_particles + FEW_ROWS), CACHE_LINE)
    sums = _of_jet(result(frame, 0), task)
    sums[:] = 0
    return Memory(
        table,
        aligned_zeros(first_plane + planes * _plane_size(most_particles)),
        first_plane,
        flat(operand(frame, 3)),
        sums,
        aligned_zeros((widest + LANES) * (lanes_for(most_particles) + FEW_ROWS)),
        np.zeros(widest + COLUMNS, np.int64),
    )


@Kernel
def _fused_layers(frame: Address, task: int, tasks: int) -> int:
    (jets, all_slots), (pointer, shape) = operand(frame, 0)[1], operand(frame, 1)
    real = flat(operand(frame, 0)).reshape(jets, all_slots)
    code = carray(pointer, (shape[0], shape[1]), np.int32)
    numbers = carray(pointer, (shape[0], shape[1]), np.float32)
    first, end, most = task * jets // tasks, (task + 1) * jets // tasks, 0
    slots, counts = np.empty((end - first, all_slots), np.int64), np.zeros(end - first, np.int64)
    for own in range(end - first):
        for slot in range(all_slots):
            slots[own, counts[own]] = slot
            counts[own] += real[first + own, slot] > 0
        most = max(most, counts[own])
    memory, cleared = _memory(frame, task, most), flat(operand(frame, 4))
    for jet in range(first, end):
        for index in range(FIRST_RESULT, result_count(frame)):
            if cleared[index]:
                _of_jet(result(frame, index), jet)[:] = 0
        if counts[jet - first]:
            _run(code, numbers, memory, frame, jet, slots[jet - first, : counts[jet - first]])
    return 0


interpret = _fused_layers
