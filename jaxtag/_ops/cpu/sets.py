"""`jaxtag._ops.sets.set_sums` and its weights' gradients, with no arithmetic on padding.

One jet at a time goes through the whole network, in cache. The backward pass repeats the forward
one, which costs less than keeping its values in memory.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Int
from numba import carray

from jaxtag._ops.cpu import attention, rows, simd
from jaxtag._ops.cpu.attention import lanes_for
from jaxtag._ops.cpu.bridge import Address, Kernel, flat, operand, result, sum_of_tasks, task_count
from jaxtag._ops.cpu.compiling import borrowing, compiled, inlined
from jaxtag._ops.cpu.memory import CACHE_LINE, aligned_zeros, round_up
from jaxtag._ops.cpu.planes import add_weight_gradient
from jaxtag._ops.cpu.products import FEW_ROWS, Flat, Matrix
from jaxtag._ops.cpu.set_stages import (
    ATTEND,
    COLUMN,
    DENSE,
    KIND,
    LINEAR,
    NORM,
    START,
    WIDTH,
    Program,
)
from jaxtag._ops.cpu.simd import LANES
from jaxtag._ops.cpu.tiles import COLUMNS, ROWS
from jaxtag._ops.sets import (
    HEAD_SIZE,
    PAIR_FEATURES,
    PAIR_NODES,
    SHARE,
    Sets,
    SetWeights,
    Sums,
    portable_set_sums,
)

JETS_PER_TASK = 16
WIDTH_MULTIPLE = 16  # whole vectors on every processor

# The weights begin with the pairs' layer and then their logits.
LOGITS = (PAIR_FEATURES + 1) * PAIR_NODES
PAIR_PLANES = PAIR_FEATURES + PAIR_NODES


class Work(NamedTuple):
    """What a task has for one jet after another."""

    stages: Int[np.ndarray, "stages 4"]
    weights: Flat
    heads: int
    """Of all the blocks."""
    values: Flat
    """The output of every stage."""
    planes: Flat
    """The pairs' features, nodes and attention."""
    scratch: Flat


@inlined
def _output(work: Work, values: Flat, stage: int, count: int) -> Matrix:
    room = round_up(count, FEW_ROWS)
    return values, work.stages[stage, COLUMN] * room, np.int64(work.stages[stage, WIDTH])


@inlined
def _plane_size(count: int) -> int:
    """An odd number of cache lines, which spreads the planes over the cache's sets."""
    return (-(-(count + FEW_ROWS) * lanes_for(count) // CACHE_LINE) | 1) * CACHE_LINE


@inlined
def _planes(planes: Flat, first: int, count: int) -> Matrix:
    return planes, first * _plane_size(count), _plane_size(count)


@inlined
def _features(work: Work, count: int) -> Matrix:
    values, first, width = _output(work, work.values, 0, count)
    return values, first + (PAIR_NODES if work.heads else 0), width


@borrowing
def _count(x: np.ndarray) -> int:
    count = 0
    for slot in range(len(x)):
        count += x[slot, SHARE] > 0
    return count


@compiled
def _begin(frame: Address, task: int, tasks: int) -> tuple[Work, np.ndarray, int, int]:
    """The task's memory, all jets, and the first and the end of its own."""
    (jets, slots, features), table = operand(frame, 0)[1], operand(frame, 2)
    x = flat(operand(frame, 0)).reshape(jets, slots, features)
    stages = carray(table[0], (table[1][0], table[1][1]), np.int32)
    first, end, most, heads = task * jets // tasks, (task + 1) * jets // tasks, 0, 0
    for jet in range(first, end):
        most = max(most, _count(x[jet]))
    for stage in stages:
        heads += stage[WIDTH] // HEAD_SIZE * (stage[KIND] == ATTEND)
    values = aligned_zeros((stages[-1, COLUMN] + stages[-1, WIDTH]) * (most + FEW_ROWS))
    planes = (PAIR_PLANES + round_up(heads, ROWS)) * _plane_size(most) if heads else 0
    scratch = aligned_zeros(max(HEAD_SIZE, PAIR_NODES) * lanes_for(most))
    work = Work(stages, flat(operand(frame, 1)), heads, values, aligned_zeros(planes), scratch)
    return work, x, first, end


@borrowing
def _forward(work: Work, jet: np.ndarray, count: int) -> None:
    x, weights = _features(work, count), work.weights
    at = x[1]
    for slot in range(len(jet)):
        if jet[slot, SHARE] > 0:
            for feature in range(jet.shape[1]):
                work.values[np.uint64(at + feature)] = jet[slot, feature]
            for feature in range(jet.shape[1], x[2] - x[1]):
                work.values[np.uint64(at + feature)] = 0
            at += x[2]
    if work.heads:
        features, nodes = _planes(work.planes, 0, count), _planes(work.planes, PAIR_FEATURES, count)
        attention.pair_features(features, x, count, work.scratch)
        attention.pair_layer(nodes, features, weights, x, count, work.scratch)
        rows.plain_product(
            _planes(work.planes, PAIR_PLANES, count),
            rows.by_columns((weights, np.int64(LOGITS), work.heads)),
            nodes,
            (work.heads, np.int64(PAIR_NODES), count * lanes_for(count)),
            False,
        )

    residual = x
    for stage in range(1, len(work.stages)):
        kind, start = work.stages[stage, KIND], np.int64(work.stages[stage, START])
        x, y = (
            _output(work, work.values, stage - 1, count),
            _output(work, work.values, stage, count),
        )
        if kind == DENSE:
            rows.dense_relu(y, x, weights, start, count)
        elif kind == NORM:
            rows.normalise(y, x, count)
            residual = x
        elif kind == LINEAR:
            rows.linear(y, x, weights, start, count)
        elif kind == ATTEND:
            planes = _planes(work.planes, PAIR_PLANES + start, count)
            attention.attend(y, x, planes, count, work.scratch)
        else:
            rows.add_linear(y, residual, x, weights, start, count)


@borrowing
def _sum_particles(sums: Flat, work: Work, count: int) -> None:
    values, start, width = _output(work, work.values, len(work.stages) - 1, count)
    _, shares, stride = _features(work, count)
    for column in range(0, width, LANES):
        plain = weighted = simd.splat(np.float32(0))
        for row in range(count):
            value = simd.load(values, start + row * width + column)
            share = simd.splat(values[np.uint64(shares + row * stride + SHARE)])
            plain, weighted = plain + value, weighted + value * share
        simd.store(sums, column, plain)
        simd.store(sums, width + column, weighted)


@Kernel
def _sets_forward(frame: Address, task: int, tasks: int) -> int:
    work, x, first, end = _begin(frame, task, tasks)
    sums = flat(result(frame, 0)).reshape(len(x), -1)
    for jet in range(first, end):
        count = _count(x[jet])
        if count:
            _forward(work, x[jet], count)
        _sum_particles(sums[jet], work, count)
    return 0


@borrowing
def _sums_backward(d_sums: Flat, work: Work, gradients: Work, count: int) -> None:
    values, start, width = _output(gradients, gradients.values, len(work.stages) - 1, count)
    _, shares, stride = _features(work, count)
    for row in range(count):
        share = simd.splat(work.values[np.uint64(shares + row * stride + SHARE)])
        for column in range(0, width, LANES):
            value = simd.load(d_sums, column) + share * simd.load(d_sums, width + column)
            simd.store(values, start + row * width + column, value)


@borrowing
def _backward(work: Work, gradients: Work, transposed: Flat, count: int) -> None:
    """From the gradient of the last stage to that of the pairs' sums, of their logits, and of the stages' weights."""
    for stage in range(len(work.stages) - 1, 0, -1):
        kind, start = work.stages[stage, KIND], np.int64(work.stages[stage, START])
        x, y = (
            _output(work, work.values, stage - 1, count),
            _output(work, work.values, stage, count),
        )
        dx = _output(gradients, gradients.values, stage - 1, count)
        dy = _output(gradients, gradients.values, stage, count)
        if kind == NORM:
            rows.normalise_backward(dx, x, y, dy, count, stage < len(work.stages) - 2)
        elif kind == ATTEND:
            planes = _planes(work.planes, PAIR_PLANES + start, count)
            d_planes = _planes(gradients.planes, PAIR_PLANES + start, count)
            attention.attend_backward(dx, d_planes, dy, x, planes, count, work.scratch)
        else:
            if kind == DENSE:
                rows.relu_backward(dy, y, gradients.weights, start + x[2] * y[2], count)
            rows.add_kernel_gradient(gradients.weights, start, x, dy, count)
            if dx[2]:
                rows.linear(dx, dy, transposed, start, count)


@borrowing
def _pairs_backward(
    work: Work, gradients: Work, d_logits: Flat, offsets: Int[np.ndarray, " nodes"], count: int
) -> None:
    nodes, d_nodes = (
        _planes(work.planes, PAIR_FEATURES, count),
        _planes(gradients.planes, PAIR_FEATURES, count),
    )
    d_planes = _planes(gradients.planes, PAIR_PLANES, count)
    pairs = count * lanes_for(count)
    for node in range(PAIR_NODES):
        offsets[node] = nodes[1] + node * nodes[2]
    add_weight_gradient(d_logits, d_planes, round_up(work.heads, ROWS), pairs, work.planes, offsets)
    logits = rows.by_rows((work.weights, np.int64(LOGITS), work.heads))
    rows.plain_product(d_nodes, logits, d_planes, (np.int64(PAIR_NODES), work.heads, pairs), False)
    attention.pair_layer_backward(
        gradients.weights,
        d_nodes,
        _output(gradients, gradients.values, 0, count),
        nodes,
        _planes(work.planes, 0, count),
        _features(work, count),
        count,
        work.scratch,
    )


@compiled
def _transposed(work: Work, gradients: Work) -> Flat:
    """Each kernel in its own place, without the rows whose inputs need no gradient."""
    transposed = aligned_zeros(len(work.weights))
    for stage in range(1, len(work.stages)):
        kind, width, _, start = work.stages[stage].astype(np.int64)
        if kind != NORM and kind != ATTEND:
            inputs = np.int64(gradients.stages[stage - 1, WIDTH])
            rows.transpose((transposed, start, inputs), (work.weights, start, width), inputs, width)
    return transposed


@Kernel
def _sets_backward(frame: Address, task: int, tasks: int) -> int:
    work, x, first, end = _begin(frame, task, tasks)
    d_sums = flat(operand(frame, 4)).reshape(len(x), -1)
    gradients = Work(
        carray(operand(frame, 3)[0], work.stages.shape, np.int32),
        flat(result(frame, 0)).reshape(tasks, len(work.weights))[task],
        work.heads,
        aligned_zeros(len(work.values)),
        aligned_zeros(len(work.planes)),
        work.scratch,
    )
    gradients.weights[:] = 0
    transposed, heads = _transposed(work, gradients), round_up(work.heads, ROWS)
    offsets = np.zeros(round_up(PAIR_NODES, COLUMNS), np.int64)
    d_logits = aligned_zeros(heads * len(offsets) * LANES)

    for jet in range(first, end):
        count = _count(x[jet])
        if count:
            _forward(work, x[jet], count)
            _sums_backward(d_sums[jet], work, gradients, count)
            _backward(work, gradients, transposed, count)
        if count and work.heads:
            _pairs_backward(work, gradients, d_logits, offsets, count)

    for head in range(work.heads):
        for node in range(PAIR_NODES):
            at = (head * len(offsets) + node) * LANES
            gradients.weights[LOGITS + node * work.heads + head] = simd.total(
                simd.load(d_logits, at)
            )
    return 0


def serves(x: Sets, weights: SetWeights) -> bool:
    layers = [*weights.layers, *([weights.blocks.up] if weights.blocks else [])]
    if weights.pairs and (len(weights.pairs.bias) != PAIR_NODES or len(weights.layers) < 2):
        return False
    whole_vectors = all(layer.bias.shape[-1] % WIDTH_MULTIPLE == 0 for layer in layers)
    return whole_vectors and x.shape[2] > 3 and bool(weights.pairs) == bool(weights.blocks)


@jax.custom_vjp
def set_sums(x: Sets, weights: SetWeights) -> Sums:
    """`jaxtag._ops.sets.set_sums`."""
    program = Program(weights)
    sums = jax.ShapeDtypeStruct((len(x), 2, len(weights.layers[-1].bias)), x.dtype)
    return _sets_forward(
        sums, x, program.row, program.stages, tasks=task_count(len(x), JETS_PER_TASK)
    )


def _with_operands(x: Any, weights: Any) -> tuple[Sums, Any]:
    weights = jax.tree.map(lambda leaf: leaf.value, weights)
    # Training needs no gradient of the particles. A pytree's structure carries that fact statically.
    return set_sums(x.value, weights), (x.value, weights, () if x.perturbed else None)


def _gradients(saved: Any, d_sums: Sums) -> tuple[Sets | None, SetWeights]:
    x, weights, marker = saved
    program, tasks = Program(weights), task_count(len(x), JETS_PER_TASK)
    parts = jax.ShapeDtypeStruct((tasks, len(program.row)), x.dtype)
    tables = (program.stages, program.gradient_stages())
    parts = _sets_backward(parts, x, program.row, *tables, d_sums, tasks=tasks)
    d_weights = program.unpack(sum_of_tasks(parts))
    if marker is None:
        return None, d_weights
    return jax.vjp(partial(portable_set_sums, weights=weights), x)[1](d_sums)[0], d_weights


set_sums.defvjp(_with_operands, _gradients, symbolic_zeros=True)
