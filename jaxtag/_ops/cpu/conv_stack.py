"""`jaxtag._ops.conv_stack.conv_stack` and its gradients. A group of images passes all the layers in cache."""

from functools import partial
from typing import Any

import jax
import numpy as np
from jax import Array
from jaxtyping import Int
from numba import carray

from jaxtag._ops.conv_stack import ConvBlocks, Images, Maps
from jaxtag._ops.cpu import lane_layers as layers
from jaxtag._ops.cpu import simd
from jaxtag._ops.cpu.bridge import Address, Kernel, flat, operand, result, sum_of_tasks, task_count
from jaxtag._ops.cpu.compiling import borrowing, compiled
from jaxtag._ops.cpu.conv_stages import (
    CHANNELS,
    DIRECT,
    HEIGHT,
    KIND,
    PLANE,
    POOL,
    ROW,
    SIZE,
    START,
    TILED,
    WEIGHTS,
    WIDTH,
    Stages,
    program,
)
from jaxtag._ops.cpu.lane_layers import (
    BACKWARD_TILES,
    PLACES,
    Canvas,
    padded_taps,
    pixel,
)
from jaxtag._ops.cpu.memory import aligned_empty, aligned_zeros
from jaxtag._ops.cpu.products import FEW_ROWS, Flat
from jaxtag._ops.cpu.simd import LANES
from jaxtag._ops.cpu.tiles import SLACK

IMAGES_PER_TASK = 16


@compiled
def _canvas(tape: Flat, stage: Int[np.ndarray, " 9"]) -> Canvas:
    _, _, channels, height, width, row, plane, start, _ = stage
    return Canvas(tape[start:], channels, height, width, row, plane)


@compiled
def _begin(frame: Address) -> tuple[Stages, Flat, Flat, Int[np.ndarray, " taps"]]:
    """The stages and weights, and scratch memory for values and for offsets."""
    table, shape = operand(frame, 0)
    stages = carray(table, (shape[0], shape[1]), np.int32).astype(np.int64)
    channels = stages[:, CHANNELS].max()
    tiles = (PLACES + 2 * channels * layers.SLOTS * BACKWARD_TILES) * LANES
    scratch = aligned_empty(max(tiles, channels * (stages[:, ROW].max() + SLACK)))
    offsets = np.zeros(padded_taps(stages[:, SIZE].max() ** 2 * channels), np.int64)
    return stages, flat(operand(frame, 1)), scratch, offsets


@borrowing
def _exchange(
    canvas: Canvas, maps: Flat, shape: tuple[int, int], first: int, inwards: bool
) -> None:
    """Copy between lanes and ``maps``, whose ``shape`` starts with (images, channels). Spare lanes get zeros."""
    (images, channels), size = shape, canvas.height * canvas.width
    for channel in range(canvas.channels if inwards else channels):
        for row in range(canvas.height):
            start, lanes = (
                pixel(canvas, channel, row, 0),
                min(images - first, LANES) * (channel < channels),
            )
            if inwards and lanes < LANES:
                layers.clear(canvas.values, start, start + canvas.width * LANES)
            for lane in range(lanes):
                at = ((first + lane) * channels + channel) * size + row * canvas.width
                for column in range(canvas.width):
                    inside, outside = (
                        np.uint64(start + column * LANES + lane),
                        np.uint64(at + column),
                    )
                    if inwards:
                        canvas.values[inside] = maps[outside]
                    else:
                        maps[outside] = canvas.values[inside]


@compiled
def _tape_size(stages: Stages) -> int:
    return stages[-1, START] + stages[-1, CHANNELS] * stages[-1, PLANE] + SLACK


@Kernel
def _conv_stack_forward(frame: Address, task: int, tasks: int) -> int:
    stages, weights, scratch, offsets = _begin(frame)
    images, maps, tapes = flat(operand(frame, 2)), flat(result(frame, 0)), flat(result(frame, 1))
    (count, features, _, _), size = result(frame, 0)[1], _tape_size(stages)
    tape, groups = aligned_empty(0 if len(tapes) else size), -(-count // LANES)
    for group in range(task * groups // tasks, (task + 1) * groups // tasks):
        tape = tapes[group * size :] if len(tapes) else tape
        y = _canvas(tape, stages[0])
        _exchange(y, images, (count, np.int64(1)), group * LANES, True)
        layers.clear_borders(y)
        for stage in stages[1:]:
            x, y = y, _canvas(tape, stage)
            layers.clear_borders(y)
            if stage[KIND] == POOL:
                layers.pool(y, x, stage[SIZE])
            elif stage[KIND] == TILED:
                layers.tiled(y, x, weights[stage[WEIGHTS] :], scratch)
            else:
                layers.direct(y, x, stage[SIZE], weights[stage[WEIGHTS] :], scratch, offsets)
        _exchange(y, maps, (count, features), group * LANES, False)
    return 0


@compiled
def _kernel_shape(stages: Stages, index: int) -> tuple[int, int, int]:
    """A stage's weights as matrices: how many, their rows, and their columns."""
    kind, size, features = stages[index, :3]
    channels = stages[index - 1, CHANNELS]
    if kind == TILED:
        return PLACES, channels, features
    return 1, size * size * channels, features * (kind == DIRECT)


@compiled
def _add_lanes(d_weights: Flat, sums: Flat, shape: tuple[int, int, int]) -> None:
    matrices, rows, features = shape
    for feature in range(features):
        d_weights[matrices * rows * features + feature] = simd.total(
            simd.load(sums, feature * LANES)
        )
        for matrix in range(matrices):
            at = features + (matrix * features + feature) * padded_taps(rows)
            for row in range(rows):
                total = simd.total(simd.load(sums, (at + row) * LANES))
                d_weights[(matrix * rows + row) * features + feature] = total


@Kernel
def _conv_stack_backward(frame: Address, task: int, tasks: int) -> int:
    stages, weights, scratch, offsets = _begin(frame)
    tapes, d_maps, d_images = (
        flat(operand(frame, 2)),
        flat(operand(frame, 3)),
        flat(result(frame, 1)),
    )
    count, features, _, _ = operand(frame, 3)[1]
    starts = np.zeros(len(stages) + 1, np.int64)
    for index in range(1, len(stages)):
        matrices, rows, columns = _kernel_shape(stages, index)
        starts[index + 1] = starts[index] + (1 + matrices * padded_taps(rows)) * columns * LANES
    sums, groups = aligned_zeros(starts[-1]), -(-count // LANES)
    room = (np.maximum(stages[:, CHANNELS], FEW_ROWS) * stages[:, PLANE]).max()
    dx, dy = aligned_empty(room), aligned_empty(room)

    for group in range(task * groups // tasks, (task + 1) * groups // tasks):
        tape = tapes[group * _tape_size(stages) :]
        x = _canvas(tape, stages[-1])
        _exchange(Canvas(dx, *x[1:]), d_maps, (count, features), group * LANES, True)
        for index in range(len(stages) - 1, 0, -1):
            stage, x, y, dx, dy = stages[index], _canvas(tape, stages[index - 1]), x, dy, dx
            own, own_sums = weights[stage[WEIGHTS] :], sums[starts[index] :]
            wanted = dx[: x.channels * x.plane if index > 1 or len(d_images) else 0]
            layers.clear(wanted, 0, len(wanted))
            if stage[KIND] == POOL:
                layers.pool_backward(dx, dy, y, x, stage[SIZE])
            elif stage[KIND] == TILED:
                layers.tiled_backward(own_sums, dx, dy, y, x, own, scratch, offsets)
            else:
                layers.direct_backward(
                    own_sums, wanted, dy, y, x, stage[SIZE], own, scratch, offsets
                )
        if len(d_images):
            _exchange(Canvas(dx, *x[1:]), d_images, (count, np.int64(1)), group * LANES, False)

    d_weights = flat(result(frame, 0))[task * len(weights) : (task + 1) * len(weights)]
    d_weights[:] = 0
    for index in range(1, len(stages)):
        _add_lanes(
            d_weights[stages[index, WEIGHTS] :], sums[starts[index] :], _kernel_shape(stages, index)
        )
    return 0


def _run(
    stages: Stages, features: int, row: Array, images: Images, *, record: bool
) -> tuple[Maps, Array]:
    tapes = (-(-len(images) // LANES) * record, _tape_size.py_func(stages))
    shapes = ((len(images), features, *stages[-1, HEIGHT : WIDTH + 1]), tapes)
    results = tuple(jax.ShapeDtypeStruct(shape, np.float32) for shape in shapes)
    return _conv_stack_forward(
        results, stages, row, images, tasks=task_count(len(images), IMAGES_PER_TASK)
    )


def conv_stack(images: Images, blocks: ConvBlocks, pool: int) -> Maps:
    stages, row = program(images.shape[1:], blocks, pool)
    run = partial(_run, stages, len(blocks[-1][-1].bias))

    def forward(row: Any, images: Any) -> tuple[Maps, Any]:
        maps, tapes = run(row.value, images.value, record=True)
        # Training needs no gradient of the images. A pytree's structure carries that fact statically.
        return maps, (row.value, tapes, () if images.perturbed else None)

    def backward(saved: Any, d_maps: Maps) -> tuple[Array, Images | None]:
        (row, tapes, marker), tasks = saved, task_count(len(d_maps), IMAGES_PER_TASK)
        shapes = ((tasks, len(row)), (0,) if marker is None else images.shape)
        results = tuple(jax.ShapeDtypeStruct(shape, np.float32) for shape in shapes)
        parts, d_images = _conv_stack_backward(results, stages, row, tapes, d_maps, tasks=tasks)
        return sum_of_tasks(parts), None if marker is None else d_images

    stack = jax.custom_vjp(lambda *operands: run(*operands, record=False)[0])
    stack.defvjp(forward, backward, symbolic_zeros=True)
    return stack(row, images)
