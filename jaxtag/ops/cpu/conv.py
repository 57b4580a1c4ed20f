"""Direct convolution with bias and ReLU, and its gradients, one image at a time in cache.

An image's planes are copied into a zero-bordered canvas and treated as one long row, so that each
tap of the kernel is a fixed offset, and every vector is full whatever the image's width.
"""

import jax
import numpy as np
from jax import Array
from jaxtyping import Float, Int
from numba import carray, njit

from jaxtag.ops.cpu import simd, tiles
from jaxtag.ops.cpu.bridge import OPTIONS, Address, Kernel, compiled, flat, operand, result
from jaxtag.ops.cpu.memory import aligned_zeros, round_up
from jaxtag.ops.cpu.simd import LANES
from jaxtag.ops.cpu.tiles import COLUMNS, ROWS, SLACK

Flat = Float[np.ndarray, " elements"]

IMAGES_PER_TASK, MOST_TASKS = 8, 64
PIXELS_PER_PASS = 512  # of the weight gradient, so that a pass's gradients stay in the L1 cache


@njit(fastmath={"reassoc"}, **OPTIONS)
def _sum(values: Flat) -> np.float32:
    total = np.float32(0)
    for index in range(len(values)):
        total += values[index]
    return total


@compiled
def _canvas(size: int) -> Flat:
    """Zeros with room at the end for a tile to overrun."""
    return aligned_zeros(size + SLACK)


@compiled
def _tap_offsets(channels: int, size: int, plane: int, stride: int) -> Int[np.ndarray, " taps"]:
    """Where each (channel, row, column) of the kernel reads, in a canvas of such planes."""
    offsets = np.zeros(round_up(channels * size * size, COLUMNS), np.int64)
    for tap in range(channels * size * size):
        offsets[tap] = tap // (size * size) * plane + tap // size % size * stride + tap % size
    return offsets


@compiled
def _copy_rows(
    target: Flat,
    target_start: int,
    target_stride: int,
    source: Flat,
    gate: Flat | None,
    source_start: int,
    source_stride: int,
    height: int,
    width: int,
) -> None:
    """Copy a rectangle, and nothing beyond it, with zeros wherever ``gate`` is not positive."""
    for row in range(height):
        to, at = target_start + row * target_stride, source_start + row * source_stride
        if width >= LANES:
            for start in range(0, width, LANES):
                column = min(start, width - LANES)
                value = simd.load(source, at + column)
                if gate is not None:
                    value = simd.zero_where_not_positive(value, simd.load(gate, at + column))
                simd.store(target, to + column, value)
        else:
            for column in range(width):
                closed = gate[at + column] <= 0 if gate is not None else False
                target[to + column] = 0 if closed else source[at + column]


@compiled
def _paste_image(
    canvas: Flat, images: Flat, image: int, channels: int, height: int, width: int, padding: int
) -> None:
    """Copy one image's planes into the canvas, inside their borders of zeros."""
    stride = width + 2 * padding
    for channel in range(channels):
        to = (channel * (height + 2 * padding) + padding) * stride + padding
        at = (image * channels + channel) * height * width
        _copy_rows(canvas, to, stride, images, None, at, width, height, width)


@compiled
def _correlate(
    out: Flat,
    plane: int,
    pixels: int,
    canvas: Flat,
    offsets: Int[np.ndarray, " taps"],
    weights: Float[np.ndarray, "taps channels"],
    bias: Flat,
) -> None:
    """``out[c, p] = bias[c] + Σ weights[tap, c] canvas[p + offsets[tap]]``."""
    taps, channels = weights.shape
    for pixel in range(0, pixels, COLUMNS * LANES):
        for channel in range(0, channels, ROWS):
            total = tiles.spread(tiles.splat_rows(bias, channel))
            for tap in range(taps):
                at = pixel + offsets[tap]
                inputs = (
                    simd.load(canvas, at),
                    simd.load(canvas, at + LANES),
                    simd.load(canvas, at + 2 * LANES),
                )
                total = tiles.add_outer(
                    total, tiles.splat_rows(weights, tap * channels + channel), inputs
                )
            tiles.store_tile(out, channel * plane + pixel, plane, total)


@compiled
def _add_weight_gradient(
    sums: Flat,
    gradient: Flat,
    start: int,
    plane: int,
    channels: int,
    pixels: int,
    canvas: Flat,
    offsets: Int[np.ndarray, " taps"],
) -> None:
    """``sums[c, tap] += Σ gradient[c, start + p] canvas[p + offsets[tap]]``, lane by lane."""
    row_stride = len(offsets) * LANES
    pass_size = round_up(-(-pixels // -(-pixels // PIXELS_PER_PASS)), LANES)
    for channel in range(0, channels, ROWS):
        for first in range(0, pixels, pass_size):
            for tap in range(0, len(offsets), COLUMNS):
                a, b, c = offsets[tap], offsets[tap + 1], offsets[tap + 2]
                corner = channel * row_stride + tap * LANES
                total = tiles.load_tile(sums, corner, row_stride)
                for pixel in range(first, min(first + pass_size, pixels), LANES):
                    rows = tiles.load_rows(gradient, channel * plane + start + pixel, plane)
                    inputs = (
                        simd.load(canvas, pixel + a),
                        simd.load(canvas, pixel + b),
                        simd.load(canvas, pixel + c),
                    )
                    total = tiles.add_outer(total, rows, inputs)
                tiles.store_tile(sums, corner, row_stride, total)


@compiled
def _geometry(frame: Address, output_shape: Int[np.ndarray, " 4"]) -> tuple[int, ...]:
    """The sizes of a call whose first operands are the images and the kernel."""
    images, channels, height, width = operand(frame, 0)[1]
    _, features, out_height, out_width = output_shape
    size = operand(frame, 1)[1][0]
    padding = (out_width - width + size - 1) // 2
    return images, channels, height, width, features, out_height, out_width, size, padding


@Kernel
def _conv_forward(frame: Address, task: int, tasks: int) -> int:
    x, kernel, y = flat(operand(frame, 0)), flat(operand(frame, 1)), flat(result(frame, 0))
    images, channels, height, width, features, out_height, out_width, size, padding = _geometry(
        frame, result(frame, 0)[1]
    )
    stride = width + 2 * padding
    plane, pixels = (height + 2 * padding) * stride, (out_height - 1) * stride + out_width
    out_plane, padded_features = round_up(pixels, SLACK), round_up(features, ROWS)

    weights = np.zeros((channels * size * size, padded_features), np.float32)
    bias = np.zeros(padded_features, np.float32)
    for feature in range(features):
        bias[feature] = flat(operand(frame, 2))[feature]
        for tap in range(len(weights)):
            channel, position = divmod(tap, size * size)
            weights[tap, feature] = kernel[(position * channels + channel) * features + feature]

    offsets = _tap_offsets(channels, size, plane, stride)
    canvas, out = _canvas(channels * plane), _canvas(padded_features * out_plane)
    for image in range(task * images // tasks, (task + 1) * images // tasks):
        _paste_image(canvas, x, image, channels, height, width, padding)
        _correlate(out, out_plane, pixels, canvas, offsets, weights, bias)
        for feature in range(features):
            to = (image * features + feature) * out_height * out_width
            _copy_rows(
                y, to, out_width, out, out, feature * out_plane, stride, out_height, out_width
            )
    return 0


@Kernel
def _conv_backward(frame: Address, task: int, tasks: int) -> int:
    x, kernel = flat(operand(frame, 0)), flat(operand(frame, 1))
    y, dy, dx = flat(operand(frame, 2)), flat(operand(frame, 3)), flat(result(frame, 0))
    images, channels, height, width, features, out_height, out_width, size, padding = _geometry(
        frame, operand(frame, 2)[1]
    )
    # One canvas of gradients serves both products, so it shares the images' stride. The input
    # gradient reads before and after each row: the gaps between rows hold the zeros that it needs.
    stride = width + 2 * padding
    plane, pixels = (height + 2 * padding) * stride, (out_height - 1) * stride + out_width
    reach = (size - 1) * (stride + 1)
    start = round_up(reach, LANES)
    dy_plane = round_up(start + plane + SLACK, LANES)
    dx_pixels = (height - 1) * stride + width
    dx_plane = round_up(dx_pixels, SLACK)
    padded_features, padded_channels = round_up(features, ROWS), round_up(channels, ROWS)

    flipped = np.zeros((features * size * size, padded_channels), np.float32)
    for tap in range(len(flipped)):
        feature, position = divmod(tap, size * size)
        for channel in range(channels):
            flipped[tap, channel] = kernel[
                ((size * size - 1 - position) * channels + channel) * features + feature
            ]

    offsets = _tap_offsets(channels, size, plane, stride)
    dy_offsets = (
        _tap_offsets(features, size, dy_plane, stride) + start - reach + padding * (stride + 1)
    )
    canvas, gradient = _canvas(channels * plane), _canvas(padded_features * dy_plane)
    out, no_bias = _canvas(padded_channels * dx_plane), np.zeros(padded_channels, np.float32)
    sums = _canvas(padded_features * len(offsets) * LANES)
    taps = channels * size * size
    d_parameters = carray(result(frame, 1)[0], (tasks, taps + 1, features), np.float32)[task]
    d_parameters[:] = 0

    for image in range(task * images // tasks, (task + 1) * images // tasks):
        _paste_image(canvas, x, image, channels, height, width, padding)
        for feature in range(features):
            to, at = (
                feature * dy_plane + start,
                (image * features + feature) * out_height * out_width,
            )
            _copy_rows(gradient, to, stride, dy, y, at, out_width, out_height, out_width)
            d_parameters[taps, feature] += _sum(gradient[to : to + pixels])
        _add_weight_gradient(
            sums, gradient, start, dy_plane, padded_features, pixels, canvas, offsets
        )
        if len(dx):
            _correlate(out, dx_plane, dx_pixels, gradient, dy_offsets, flipped, no_bias)
            for channel in range(channels):
                to = (image * channels + channel) * height * width
                _copy_rows(dx, to, width, out, None, channel * dx_plane, stride, height, width)

    for tap in range(taps):
        channel, position = divmod(tap, size * size)
        for feature in range(features):
            at = (feature * len(offsets) + tap) * LANES
            d_parameters[position * channels + channel, feature] = _sum(sums[at : at + LANES])
    return 0


def _tasks(images: int) -> int:
    # Set by the batch alone, so that gradients are summed in the same order on any number of cores.
    return min(-(-images // IMAGES_PER_TASK), MOST_TASKS)


def forward(x: Array, kernel: Array, bias: Array, *, shape: tuple[int, ...]) -> Array:
    """`jaxtag.ops.conv.conv_relu`, whose output has the given shape."""
    return _conv_forward(
        jax.ShapeDtypeStruct(shape, x.dtype), x, kernel, bias, tasks=_tasks(len(x))
    )


def backward(
    x: Array, kernel: Array, y: Array, dy: Array, *, need_dx: bool
) -> tuple[Array | None, Array, Array]:
    """The gradients of the images, if needed, the kernel and the bias."""
    tasks, features = _tasks(len(x)), kernel.shape[-1]
    shapes = (x.shape if need_dx else (0,), (tasks, kernel.size // features + 1, features))
    results = tuple(jax.ShapeDtypeStruct(shape, x.dtype) for shape in shapes)
    dx, parts = _conv_backward(results, x, kernel, y, dy, tasks=tasks)
    total = parts.sum(axis=0)
    return dx if need_dx else None, total[:-1].reshape(kernel.shape), total[-1]
