"""Unpadded 5 × 5 convolution and its gradients, with 64 products for each 4 × 4 outputs, not 400.

Tiles of 8 × 8 pixels are transformed a group at a time. Each of the 64 places in a tile is then one
matrix product over channels. At the far edges, tiles move inwards and overlap their neighbours.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numba import carray

from jaxtag._ops.cpu import simd
from jaxtag._ops.cpu.bridge import Address, Kernel, flat, operand, result, sum_of_tasks, task_count
from jaxtag._ops.cpu.compiling import inlined
from jaxtag._ops.cpu.memory import CACHE_LINE, aligned_zeros
from jaxtag._ops.cpu.products import PANEL, Flat, multiply
from jaxtag._ops.cpu.simd import LANES
from jaxtag._ops.cpu.toom_cook import OUTPUTS, transforms

TAPS = 5
TILE = OUTPUTS + TAPS - 1
(
    FILTER,
    transform_input,
    transform_output,
    transpose_output,
    transpose_input,
    add_transpose_input,
) = transforms(TAPS)
PLACES = TILE * TILE
GROUP = 32  # tiles
IMAGES_PER_TASK = 32
LINE = TILE * LANES  # a row of the scratch tile, which holds one vector of channels per pixel


@inlined
def _tiles_per_image(height: int, width: int) -> int:
    return (-(-(height - TAPS + 1) // OUTPUTS)) * (-(-(width - TAPS + 1) // OUTPUTS))


@inlined
def _locate(tile: int, height: int, width: int) -> tuple[int, int, int, int]:
    """A tile's first pixel in the input and in the output, and the rows and columns that it repeats."""
    image, within = divmod(tile, _tiles_per_image(height, width))
    down, across = divmod(within, -(-(width - TAPS + 1) // OUTPUTS))
    row, column = min(down * OUTPUTS, height - TILE), min(across * OUTPUTS, width - TILE)
    return (
        (image * height + row) * width + column,
        (image * (height - TAPS + 1) + row) * (width - TAPS + 1) + column,
        down * OUTPUTS - row,
        across * OUTPUTS - column,
    )


@inlined
def _plane(channels: int) -> int:
    """One place of all a group's tiles. The extra line spreads the places over the cache's sets."""
    return GROUP * channels + CACHE_LINE


@inlined
def _transform_inputs(
    planes: Flat,
    x: Flat,
    first: int,
    tiles: int,
    height: int,
    width: int,
    channels: int,
    scratch: Flat,
) -> None:
    plane = _plane(channels)
    for tile in range(tiles):
        pixel = _locate(first + tile, height, width)[0]
        for channel in range(0, channels, LANES):
            for row in range(TILE):
                at = (pixel + row * width) * channels + channel
                transform_input(scratch, row * LINE, LANES, x, at, channels)
            for column in range(TILE):
                to = column * plane + tile * channels + channel
                transform_input(planes, to, TILE * plane, scratch, column * LANES, LINE)


@Kernel
def _winograd_forward(frame: Address, task: int, tasks: int) -> int:
    x, weights, y = flat(operand(frame, 0)), flat(operand(frame, 1)), flat(result(frame, 0))
    images, height, width, channels = operand(frame, 0)[1]
    _, _, out_width, features = result(frame, 0)[1]
    in_plane, out_plane = _plane(channels), _plane(features)
    inputs, outputs = aligned_zeros(PLACES * in_plane), aligned_zeros(PLACES * out_plane)
    scratch = aligned_zeros(TILE * LINE)

    per_image = _tiles_per_image(height, width)
    end = (task + 1) * images // tasks * per_image
    for first in range(task * images // tasks * per_image, end, GROUP):
        tiles = min(GROUP, end - first)
        _transform_inputs(inputs, x, first, tiles, height, width, channels, scratch)
        for place in range(PLACES):
            multiply(
                (outputs, place * out_plane, features),
                (inputs, place * in_plane, channels, 1),
                (weights, place * channels * features, features, PANEL),
                (tiles, channels, features),
                False,
            )
        for tile in range(tiles):
            pixel = _locate(first + tile, height, width)[1]
            for feature in range(0, features, LANES):
                for column in range(TILE):
                    at = column * out_plane + tile * features + feature
                    transform_output(scratch, column * LANES, LINE, outputs, at, TILE * out_plane)
                for row in range(OUTPUTS):
                    to = (pixel + row * out_width) * features + feature
                    transform_output(y, to, features, scratch, row * LINE, LANES)
    return 0


@inlined
def _transform_output_gradients(
    planes: Flat,
    dy: Flat,
    first: int,
    tiles: int,
    height: int,
    width: int,
    features: int,
    scratch: Flat,
) -> None:
    plane, out_width, zero = _plane(features), width - TAPS + 1, simd.splat(np.float32(0))
    for tile in range(tiles):
        _, pixel, repeated_rows, repeated_columns = _locate(first + tile, height, width)
        for feature in range(0, features, LANES):
            for row in range(OUTPUTS):
                for column in range(OUTPUTS):
                    value = simd.load(dy, (pixel + row * out_width + column) * features + feature)
                    counted = row >= repeated_rows and column >= repeated_columns
                    simd.store(scratch, row * LINE + column * LANES, value if counted else zero)
                transpose_output(scratch, row * LINE, LANES, scratch, row * LINE, LANES)
            for column in range(TILE):
                to = column * plane + tile * features + feature
                transpose_output(planes, to, TILE * plane, scratch, column * LANES, LINE)


@inlined
def _add_input_gradients(
    dx: Flat,
    planes: Flat,
    first: int,
    tiles: int,
    height: int,
    width: int,
    channels: int,
    scratch: Flat,
) -> None:
    plane, image_size = _plane(channels), height * width * channels
    for tile in range(tiles):
        pixel = _locate(first + tile, height, width)[0]
        if (first + tile) % _tiles_per_image(height, width) == 0:
            for at in range(pixel * channels, pixel * channels + image_size, LANES):
                simd.store(dx, at, simd.splat(np.float32(0)))
        for channel in range(0, channels, LANES):
            for column in range(TILE):
                at = column * plane + tile * channels + channel
                transpose_input(scratch, column * LANES, LINE, planes, at, TILE * plane)
            for row in range(TILE):
                to = (pixel + row * width) * channels + channel
                add_transpose_input(dx, to, channels, scratch, row * LINE, LANES)


@Kernel
def _winograd_backward(frame: Address, task: int, tasks: int) -> int:
    x, transposed, dy = flat(operand(frame, 0)), flat(operand(frame, 1)), flat(operand(frame, 2))
    images, height, width, channels = operand(frame, 0)[1]
    features, dx = operand(frame, 2)[1][3], flat(result(frame, 0))
    d_weights = carray(result(frame, 1)[0], (tasks, len(transposed)), np.float32)[task]
    in_plane, out_plane = _plane(channels), _plane(features)
    inputs, outputs = aligned_zeros(PLACES * in_plane), aligned_zeros(PLACES * out_plane)
    scratch = aligned_zeros(TILE * LINE)

    per_image = _tiles_per_image(height, width)
    start, end = task * images // tasks * per_image, (task + 1) * images // tasks * per_image
    for first in range(start, end, GROUP):
        tiles = min(GROUP, end - first)
        _transform_inputs(inputs, x, first, tiles, height, width, channels, scratch)
        _transform_output_gradients(outputs, dy, first, tiles, height, width, features, scratch)
        for place in range(PLACES):
            multiply(
                (d_weights, place * channels * features, features),
                (inputs, place * in_plane, 1, channels),
                (outputs, place * out_plane, features, PANEL),
                (channels, tiles, features),
                first > start,
            )
            if len(dx):  # the inputs' gradients take their place
                multiply(
                    (inputs, place * in_plane, channels),
                    (outputs, place * out_plane, features, 1),
                    (transposed, place * channels * features, channels, PANEL),
                    (tiles, features, channels),
                    False,
                )
        if len(dx):
            _add_input_gradients(dx, inputs, first, tiles, height, width, channels, scratch)
    return 0


@jax.custom_vjp
def _convolve(x: Array, weights: Array) -> Array:
    images, height, width, _ = x.shape
    shape = (images, height - TAPS + 1, width - TAPS + 1, weights.shape[-1])
    return _winograd_forward(
        jax.ShapeDtypeStruct(shape, x.dtype), x, weights, tasks=task_count(images, 8)
    )


def _forward(x: Any, weights: Any) -> tuple[Array, Any]:
    return _convolve(x.value, weights.value), (x.value, weights.value, () if x.perturbed else None)


def _backward(saved: Any, dy: Array) -> tuple[Array | None, Array]:
    x, weights, marker = saved
    need_dx, tasks = marker is not None, task_count(len(x), IMAGES_PER_TASK)
    shapes = (x.shape if need_dx else (0,), (tasks, *weights.shape))
    results = tuple(jax.ShapeDtypeStruct(shape, x.dtype) for shape in shapes)
    dx, parts = _winograd_backward(results, x, weights.swapaxes(1, 2), dy, tasks=tasks)
    return dx if need_dx else None, sum_of_tasks(parts)


_convolve.defvjp(_forward, _backward, symbolic_zeros=True)


def serves(x: Array, kernel: Array) -> bool:
    return kernel.shape[:2] == (TAPS, TAPS) and min(x.shape[1:3]) >= TILE


def convolve(x: Array, kernel: Array) -> Array:
    """`jaxtag._ops.conv.valid_conv`, for the shapes that it `serves`."""
    channels, features = kernel.shape[2:]
    x = jnp.pad(x, [(0, 0)] * 3 + [(0, -channels % LANES)])
    kernel = jnp.pad(kernel, [(0, 0), (0, 0), (0, -channels % LANES), (0, -features % LANES)])
    both_axes = np.kron(FILTER, FILTER).astype(np.float32)
    weights = jnp.tensordot(both_axes, kernel.reshape(TAPS * TAPS, *kernel.shape[2:]), 1)
    return _convolve(x, weights)[..., :features]
