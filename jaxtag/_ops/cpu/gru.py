"""A GRU's final state and its weight gradients, with no arithmetic on padding.

Jets are sorted by length and dealt to tasks in groups. A group's steps lie one after another on a
tape, each with a row for every jet that is still running.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Int
from numba import carray

from jaxtag._ops.cpu import simd
from jaxtag._ops.cpu.bridge import Address, Kernel, flat, operand, result, sum_of_tasks
from jaxtag._ops.cpu.compiling import compiled
from jaxtag._ops.cpu.elementary import sigmoid
from jaxtag._ops.cpu.memory import CACHE_LINE, aligned_zeros
from jaxtag._ops.cpu.products import PANEL, multiply
from jaxtag._ops.cpu.simd import LANES
from jaxtag._ops.cpu.tiles import ROWS
from jaxtag._ops.gru import portable_final_state

# A row of the tape holds these, each as wide as the state, and then the step's input.
STATE, RESET, UPDATE, RECURRENT, CANDIDATE, INPUT = range(6)
GATES = 4  # RESET to CANDIDATE, in the columns of the input weights
SMALL_GROUP, LARGE_GROUP, ENOUGH_TASKS = 32, 64, 8
ROWS_PER_PASS = 128  # of the weight gradients

Indices = Int[np.ndarray, " n"]


@compiled
def _plan(frame: Address, task: int, tasks: int) -> tuple[Indices, Indices, Indices]:
    """A task's jets, longest first; how many run in each step; and each step's first row."""
    lengths = flat(operand(frame, 0))
    count, total = np.zeros(int(lengths.max()) + 2, np.int64), len(lengths)
    for length in lengths:
        count[int(length)] += 1
    place, order = total - np.cumsum(count), np.zeros(total, np.int64)
    for jet in range(total):
        order[place[int(lengths[jet])]] = jet
        place[int(lengths[jet])] += 1

    first, end = task * total // tasks, (task + 1) * total // tasks
    running = np.zeros(int(lengths[order[first]]) + 1, np.int64)
    start = np.zeros(len(running), np.int64)
    for rank in range(end):
        length = int(lengths[order[rank]])
        if rank < first:
            start[0] += length
        else:
            for step in range(length):
                running[step] += 1
    for step in range(1, len(start)):
        start[step] = start[step - 1] + running[step - 1]
    return order[first:end], running, start


@Kernel
def _gru_forward(frame: Address, task: int, tasks: int) -> int:
    x, input_weights, weights = (
        flat(operand(frame, 1)),
        flat(operand(frame, 2)),
        flat(operand(frame, 3)),
    )
    final, tape = flat(result(frame, 0)), flat(result(frame, 1))
    _, steps, features = operand(frame, 1)[1]
    units, width = result(frame, 0)[1][1], result(frame, 1)[1][1]
    jets, running, start = _plan(frame, task, tasks)
    gate_width = GATES * units + CACHE_LINE
    gates = aligned_zeros((len(jets) + ROWS) * gate_width)
    state, one = aligned_zeros((len(jets) + ROWS) * (units + CACHE_LINE)), simd.splat(np.float32(1))
    inputs = aligned_zeros((len(jets) + ROWS) * features)

    for step in range(len(running) - 1):
        rows = running[step]
        for row in range(rows):
            for feature in range(features):
                inputs[row * features + feature] = x[
                    (jets[row] * steps + step) * features + feature
                ]
        target = (gates, 0, gate_width)
        multiply(
            target,
            (inputs, 0, features, 1),
            (input_weights, 0, GATES * units, PANEL),
            (rows, features, GATES * units),
            False,
        )
        if step:
            multiply(
                target,
                (state, 0, units + CACHE_LINE, 1),
                (weights, 0, PANEL, units * PANEL),
                (rows, units, 3 * units),
                True,
            )
        for row in range(rows):
            line = (start[step] + row) * width
            for unit in range(0, units, LANES):
                at, own = row * gate_width + unit, row * (units + CACHE_LINE) + unit
                reset, update = (
                    sigmoid(simd.load(gates, at)),
                    sigmoid(simd.load(gates, at + units)),
                )
                recurrent, before = simd.load(gates, at + 2 * units), simd.load(state, own)
                drive = simd.load(gates, at + 3 * units) + reset * recurrent
                half = sigmoid(drive + drive)
                candidate = half + half - one
                simd.store(state, own, candidate + update * (before - candidate))
                if len(tape):
                    for part, value in enumerate((before, reset, update, recurrent, candidate)):
                        simd.store(tape, line + part * units + unit, value)
            for feature in range(width - INPUT * units if len(tape) else 0):
                tape[line + INPUT * units + feature] = (
                    inputs[row * features + feature] if feature < features else 0
                )

    for row in range(len(jets)):
        for unit in range(0, units, LANES):
            simd.store(
                final, jets[row] * units + unit, simd.load(state, row * (units + CACHE_LINE) + unit)
            )
    return 0


@Kernel
def _gru_backward(frame: Address, task: int, tasks: int) -> int:
    tape, transposed, d_final = (
        flat(operand(frame, 1)),
        flat(operand(frame, 2)),
        flat(operand(frame, 3)),
    )
    width, units = operand(frame, 1)[1][1], operand(frame, 3)[1][1]
    features = width - INPUT * units
    d_input_weights = carray(result(frame, 0)[0], (tasks, features * GATES * units), np.float32)[
        task
    ]
    d_weights = carray(result(frame, 1)[0], (tasks, units * 3 * units), np.float32)[task]
    d_input_weights[:], d_weights[:] = 0, 0
    jets, running, start = _plan(frame, task, tasks)

    # Gate gradients wait, in the tape's order, until there are enough for an efficient product.
    capacity, gate_width, stride = (
        ROWS_PER_PASS + len(jets),
        GATES * units + CACHE_LINE,
        units + CACHE_LINE,
    )
    d_gates, d_state = (
        aligned_zeros((capacity + ROWS) * gate_width),
        aligned_zeros((len(jets) + ROWS) * stride),
    )
    waiting, one = 0, simd.splat(np.float32(1))
    for step in range(len(running) - 2, -1, -1):
        rows = running[step]
        waiting += rows
        first = (capacity - waiting) * gate_width
        for row in range(rows):
            for unit in range(0, units, LANES):
                own, line = row * stride + unit, (start[step] + row) * width + unit
                is_last = row >= running[step + 1]
                d_after = (
                    simd.load(d_final, jets[row] * units + unit)
                    if is_last
                    else simd.load(d_state, own)
                )
                reset, update = (
                    simd.load(tape, line + RESET * units),
                    simd.load(tape, line + UPDATE * units),
                )
                candidate = simd.load(tape, line + CANDIDATE * units)
                d_candidate = d_after * (one - update)
                d_drive = d_candidate * (one - candidate * candidate)
                d_reset = (
                    d_drive * simd.load(tape, line + RECURRENT * units) * reset * (one - reset)
                )
                d_update = (
                    d_candidate * update * (simd.load(tape, line + STATE * units) - candidate)
                )
                for gate, value in enumerate((d_reset, d_update, d_drive * reset, d_drive)):
                    simd.store(d_gates, first + row * gate_width + gate * units + unit, value)
                simd.store(d_state, own, d_after * update)
        if step:
            multiply(
                (d_state, 0, stride),
                (d_gates, first, gate_width, 1),
                (transposed, 0, PANEL, 3 * units * PANEL),
                (rows, 3 * units, units),
                True,
            )
        if waiting >= ROWS_PER_PASS or step == 0:
            line, gradients = start[step] * width, (d_gates, first, gate_width, PANEL)
            multiply(
                (d_input_weights, 0, GATES * units),
                (tape, line + INPUT * units, 1, width),
                gradients,
                (features, waiting, GATES * units),
                True,
            )
            for column in range(0, 3 * units, PANEL):
                multiply(
                    (d_weights, column * units, PANEL),
                    (tape, line, 1, width),
                    (d_gates, first + column, gate_width, PANEL),
                    (units, waiting, PANEL),
                    True,
                )
            waiting = 0
    return 0


def _tasks(jets: int) -> int:
    return max(-(-jets // LARGE_GROUP), min(-(-jets // SMALL_GROUP), ENOUGH_TASKS))


def _panels(matrix: Array) -> Array:
    """The columns in groups, each contiguous."""
    return matrix.reshape(len(matrix), -1, PANEL).swapaxes(0, 1)


def _run(
    lengths: Array, x: Array, input_weights: Array, weights: Array, *, record: bool
) -> tuple[Array, Array]:
    (jets, steps, features), units = x.shape, len(weights)
    tape = (jets * steps if record else 0, INPUT * units + features + -features % CACHE_LINE)
    results = tuple(jax.ShapeDtypeStruct(shape, x.dtype) for shape in ((jets, units), tape))
    return _gru_forward(results, lengths, x, input_weights, _panels(weights), tasks=_tasks(jets))


@jax.custom_vjp
def _final_state(lengths: Array, x: Array, input_weights: Array, weights: Array) -> Array:
    return _run(lengths, x, input_weights, weights, record=False)[0]


def _forward(*operands: Array) -> tuple[Array, Any]:
    final, tape = _run(*operands, record=True)
    return final, (*operands, tape)


def _backward(saved: Any, d_final: Array) -> tuple[Array | None, ...]:
    lengths, x, input_weights, weights, tape = saved
    tasks, units = _tasks(len(x)), len(weights)
    shapes = (
        (tasks, tape.shape[1] - INPUT * units, GATES * units),
        (tasks, 3 * units // PANEL, units, PANEL),
    )
    results = tuple(jax.ShapeDtypeStruct(shape, x.dtype) for shape in shapes)
    parts = _gru_backward(results, lengths, tape, _panels(weights.T), d_final, tasks=tasks)
    d_input_weights, d_panels = map(sum_of_tasks, parts)
    # Training needs no gradient of the inputs, and XLA then drops this.
    (dx,) = jax.vjp(lambda x: portable_final_state(lengths, x, input_weights, weights), x)[1](
        d_final
    )
    return (
        None,
        dx,
        d_input_weights[: len(input_weights)],
        d_panels.swapaxes(0, 1).reshape(weights.shape),
    )


_final_state.defvjp(_forward, _backward)


def final_state(lengths: Array, x: Array, input_weights: Array, weights: Array) -> Array:
    """`jaxtag._ops.gru.final_state`. Extra units, with weights of 0, fill the last panel."""
    units, extra = len(weights), -len(weights) % PANEL

    def widen(matrix: Array, extra_rows: int) -> Array:
        gates = matrix.reshape(len(matrix), -1, units)
        return jnp.pad(gates, ((0, extra_rows), (0, 0), (0, extra))).reshape(
            len(matrix) + extra_rows, -1
        )

    lengths = jnp.nan_to_num(lengths).clip(0, x.shape[1])
    return _final_state(lengths, x, widen(input_weights, 0), widen(weights, extra))[:, :units]
