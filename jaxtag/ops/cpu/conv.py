"""Direct convolution with bias and ReLU, and its gradients, one image at a time in cache.

An image's planes are copied into a zero-bordered canvas and treated as one long row, so that each
tap of the kernel is a fixed offset, and every vector is full whatever the image's width.
"""

import jax
import numpy as np
from jax import Array
from numba import carray

from jaxtag.ops.cpu.bridge import Address, Kernel, compiled, flat, operand, result
from jaxtag.ops.cpu.memory import round_up
from jaxtag.ops.cpu.planes import (
    add_up,
    add_weight_gradient,
    blank_canvas,
    copy_rows,
    correlate,
    geometry,
    tap_offsets,
    task_count,
)
from jaxtag.ops.cpu.products import Flat
from jaxtag.ops.cpu.simd import LANES
from jaxtag.ops.cpu.tiles import ROWS, SLACK


@compiled
def _paste_image(
    canvas: Flat, images: Flat, image: int, channels: int, height: int, width: int, padding: int
) -> None:
    """Copy one image's planes into the canvas, inside their borders of zeros."""
    stride = width + 2 * padding
    for channel in range(channels):
        to = (channel * (height + 2 * padding) + padding) * stride + padding
        at = (image * channels + channel) * height * width
        copy_rows(canvas, to, stride, images, None, at, width, height, width)


@Kernel
def _conv_forward(frame: Address, task: int, tasks: int) -> int:
    x, kernel, y = flat(operand(frame, 0)), flat(operand(frame, 1)), flat(result(frame, 0))
    images, channels, height, width, features, out_height, out_width, size, padding = geometry(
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

    offsets = tap_offsets(channels, size, plane, stride)
    canvas, out = blank_canvas(channels * plane), blank_canvas(padded_features * out_plane)
    for image in range(task * images // tasks, (task + 1) * images // tasks):
        _paste_image(canvas, x, image, channels, height, width, padding)
        correlate(out, out_plane, pixels, canvas, offsets, weights, bias)
        for feature in range(features):
            to = (image * features + feature) * out_height * out_width
            copy_rows(
                y, to, out_width, out, out, feature * out_plane, stride, out_height, out_width
            )
    return 0


@Kernel
def _conv_backward(frame: Address, task: int, tasks: int) -> int:
    x, kernel = flat(operand(frame, 0)), flat(operand(frame, 1))
    y, dy, dx = flat(operand(frame, 2)), flat(operand(frame, 3)), flat(result(frame, 0))
    images, channels, height, width, features, out_height, out_width, size, padding = geometry(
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

    offsets = tap_offsets(channels, size, plane, stride)
    dy_offsets = (
        tap_offsets(features, size, dy_plane, stride) + start - reach + padding * (stride + 1)
    )
    canvas, gradient = blank_canvas(channels * plane), blank_canvas(padded_features * dy_plane)
    out, no_bias = blank_canvas(padded_channels * dx_plane), np.zeros(padded_channels, np.float32)
    sums = blank_canvas(padded_features * len(offsets) * LANES)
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
            copy_rows(gradient, to, stride, dy, y, at, out_width, out_height, out_width)
            d_parameters[taps, feature] += add_up(gradient[to : to + pixels])
        add_weight_gradient(
            sums, gradient, start, dy_plane, padded_features, pixels, canvas, offsets
        )
        if len(dx):
            correlate(out, dx_plane, dx_pixels, gradient, dy_offsets, flipped, no_bias)
            for channel in range(channels):
                to = (image * channels + channel) * height * width
                copy_rows(dx, to, width, out, None, channel * dx_plane, stride, height, width)

    for tap in range(taps):
        channel, position = divmod(tap, size * size)
        for feature in range(features):
            at = (feature * len(offsets) + tap) * LANES
            d_parameters[position * channels + channel, feature] = add_up(sums[at : at + LANES])
    return 0


def forward(x: Array, kernel: Array, bias: Array, *, shape: tuple[int, ...]) -> Array:
    """`jaxtag.ops.conv.conv_relu`, whose output has the given shape."""
    return _conv_forward(
        jax.ShapeDtypeStruct(shape, x.dtype), x, kernel, bias, tasks=task_count(len(x))
    )


def backward(
    x: Array, kernel: Array, y: Array, dy: Array, *, need_dx: bool
) -> tuple[Array | None, Array, Array]:
    """The gradients of the images, if needed, the kernel and the bias."""
    tasks, features = task_count(len(x)), kernel.shape[-1]
    shapes = (x.shape if need_dx else (0,), (tasks, kernel.size // features + 1, features))
    results = tuple(jax.ShapeDtypeStruct(shape, x.dtype) for shape in shapes)
    dx, parts = _conv_backward(results, x, kernel, y, dy, tasks=tasks)
    total = parts.sum(axis=0)
    return dx if need_dx else None, total[:-1].reshape(kernel.shape), total[-1]
