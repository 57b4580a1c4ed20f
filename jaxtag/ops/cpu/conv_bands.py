"""`jaxtag.ops.cpu.conv` for 4 × 4 kernels, with Winograd's algorithm down the columns.

A band of four output rows takes seven row-wise correlations in place of sixteen. The bands of a few
images lie end to end as one long row. Zeros come out only nearly zero, so the forward pass of
training, whose zeros decide where gradients flow, stays direct.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Int
from numba import carray

from jaxtag.ops.cpu import simd
from jaxtag.ops.cpu.bridge import Address, Kernel, compiled, flat, operand, result
from jaxtag.ops.cpu.memory import round_up
from jaxtag.ops.cpu.planes import (
    add_up,
    add_weight_gradient,
    blank_canvas,
    copy_rows,
    correlate,
    geometry,
    task_count,
)
from jaxtag.ops.cpu.products import Flat
from jaxtag.ops.cpu.simd import LANES
from jaxtag.ops.cpu.tiles import COLUMNS, ROWS, SLACK
from jaxtag.ops.cpu.toom_cook import OUTPUTS, transforms

TAPS = 4
PLACES = OUTPUTS + TAPS - 1
FILTER, transform_input, transform_output, transpose_output, _, add_transpose_input = transforms(
    TAPS
)
PIXELS_PER_GROUP, FEWEST_CHANNELS, FEWEST_ROWS = 432, 4, 8

Layout = tuple[int, int, int, int, int]
"""An image's bands; a band's length; that in whole vectors; the images in a group; a plane's length."""


@compiled
def _layout(width: int, padding: int, out_height: int) -> Layout:
    bands, length = -(-out_height // OUTPUTS), width + 2 * padding
    group = max(PIXELS_PER_GROUP // (bands * length), 1)
    return (
        bands,
        length,
        round_up(length, LANES),
        group,
        round_up(group * bands * length, SLACK) + 3 * LANES,
    )


@compiled
def _offsets(channels: int, plane: int, direction: int) -> Int[np.ndarray, " taps"]:
    offsets = np.full(round_up(channels * TAPS, COLUMNS), LANES, np.int64)
    for tap in range(channels * TAPS):
        offsets[tap] += tap // TAPS * plane + direction * (tap % TAPS)
    return offsets


@compiled
def _transform_images(
    planes: Flat,
    canvas: Flat,
    x: Flat,
    first: int,
    images: int,
    shape: tuple[int, int, int, int],
    layout: Layout,
) -> None:
    """Each band's last vector overruns into the next band, which is written after it."""
    (channels, height, width, padding), (bands, length, stride, _, plane) = shape, layout
    for image in range(images):
        for channel in range(channels):
            at = ((first + image) * channels + channel) * height * width
            copy_rows(canvas, padding * (stride + 1), stride, x, None, at, width, height, width)
            for band in range(bands):
                to = channel * plane + LANES + (image * bands + band) * length
                for column in range(0, stride, LANES):
                    transform_input(
                        planes,
                        to + column,
                        channels * plane,
                        canvas,
                        band * OUTPUTS * stride + column,
                        stride,
                    )


@Kernel
def _bands_forward(frame: Address, task: int, tasks: int) -> int:
    x, bias, y = flat(operand(frame, 0)), flat(operand(frame, 2)), flat(result(frame, 0))
    images, channels, height, width, features, out_height, out_width, _, padding = geometry(
        frame, result(frame, 0)[1]
    )
    weights = flat(operand(frame, 1)).reshape(PLACES, channels * TAPS, len(bias))
    bands, length, stride, group, plane = layout = _layout(width, padding, out_height)
    canvas, rows = (
        blank_canvas((bands * OUTPUTS + TAPS) * stride),
        blank_canvas(bands * OUTPUTS * stride),
    )
    inputs, outputs = (
        blank_canvas(PLACES * channels * plane),
        blank_canvas(PLACES * len(bias) * plane),
    )
    offsets, no_bias = _offsets(channels, plane, 1), np.zeros_like(bias)

    end = (task + 1) * images // tasks
    for first in range(task * images // tasks, end, group):
        count = min(group, end - first)
        _transform_images(
            inputs, canvas, x, first, count, (channels, height, width, padding), layout
        )
        for place in range(PLACES):
            # The first place is added to all four rows as it is, so it can carry the bias.
            source, target = (
                inputs[place * channels * plane :],
                outputs[place * len(bias) * plane :],
            )
            correlate(
                target,
                plane,
                count * bands * length,
                source,
                offsets,
                weights[place],
                no_bias if place else bias,
            )
        for image in range(count):
            for feature in range(features):
                for band in range(bands):
                    at = feature * plane + (image * bands + band) * length
                    for column in range(0, out_width, LANES):
                        transform_output(
                            rows,
                            band * OUTPUTS * stride + column,
                            stride,
                            outputs,
                            at + column,
                            len(bias) * plane,
                        )
                to = ((first + image) * features + feature) * out_height * out_width
                copy_rows(y, to, out_width, rows, rows, 0, stride, out_height, out_width)
    return 0


@Kernel
def _bands_backward(frame: Address, task: int, tasks: int) -> int:
    x, y, dy, dx = (
        flat(operand(frame, 0)),
        flat(operand(frame, 2)),
        flat(operand(frame, 3)),
        flat(result(frame, 0)),
    )
    images, channels, height, width, features, out_height, out_width, _, padding = geometry(
        frame, operand(frame, 2)[1]
    )
    all_channels, all_features = round_up(channels, ROWS), round_up(features, ROWS)
    flipped = flat(operand(frame, 1)).reshape(PLACES, features * TAPS, all_channels)
    bands, length, stride, group, plane = layout = _layout(width, padding, out_height)
    canvas, rows = (
        blank_canvas((bands * OUTPUTS + TAPS) * stride),
        blank_canvas(bands * OUTPUTS * stride),
    )
    d_canvas, no_bias = (
        blank_canvas((bands * OUTPUTS + TAPS) * stride),
        np.zeros(all_channels, np.float32),
    )
    inputs, d_inputs = (
        blank_canvas(PLACES * channels * plane),
        blank_canvas(PLACES * all_channels * plane),
    )
    d_outputs, zero = blank_canvas(PLACES * all_features * plane), simd.splat(np.float32(0))
    offsets, back = _offsets(channels, plane, 1), _offsets(features, plane, -1)
    per_place = all_features * len(offsets) * LANES
    sums, taps = blank_canvas(PLACES * per_place), channels * TAPS
    d_parameters = carray(result(frame, 1)[0], (tasks, PLACES * taps + 1, features), np.float32)[
        task
    ]
    d_parameters[-1] = 0

    end = (task + 1) * images // tasks
    for first in range(task * images // tasks, end, group):
        count = min(group, end - first)
        pixels = count * bands * length
        _transform_images(
            inputs, canvas, x, first, count, (channels, height, width, padding), layout
        )
        for feature in range(features):
            for image in range(count):
                at = ((first + image) * features + feature) * out_height * out_width
                copy_rows(rows, 0, stride, dy, y, at, out_width, out_height, out_width)
                for band in range(bands):
                    to = feature * plane + LANES + (image * bands + band) * length
                    for column in range(0, stride, LANES):
                        transpose_output(
                            d_outputs,
                            to + column,
                            all_features * plane,
                            rows,
                            band * OUTPUTS * stride + column,
                            stride,
                        )
            start = feature * plane + LANES
            for place in range(PLACES):  # what a larger group left there
                simd.store(d_outputs, place * all_features * plane + start + pixels, zero)
            d_parameters[-1, feature] += add_up(d_outputs[start : start + pixels])
        for place in range(PLACES):
            gradient, source = (
                d_outputs[place * all_features * plane :],
                inputs[place * channels * plane :],
            )
            add_weight_gradient(
                sums[place * per_place :],
                gradient,
                LANES,
                plane,
                all_features,
                pixels,
                source,
                offsets,
            )
            if len(dx):
                correlate(
                    d_inputs[place * all_channels * plane :],
                    plane,
                    pixels,
                    gradient,
                    back,
                    flipped[place],
                    no_bias,
                )
        for image in range(count if len(dx) else 0):
            for channel in range(channels):
                for at in range(0, (bands * OUTPUTS + TAPS) * stride, LANES):
                    simd.store(d_canvas, at, zero)
                for band in range(bands):
                    at = channel * plane + (image * bands + band) * length
                    for column in range(0, stride, LANES):
                        add_transpose_input(
                            d_canvas,
                            band * OUTPUTS * stride + column,
                            stride,
                            d_inputs,
                            at + column,
                            all_channels * plane,
                        )
                to = ((first + image) * channels + channel) * height * width
                copy_rows(
                    dx, to, width, d_canvas, None, padding * (stride + 1), stride, height, width
                )

    for place in range(PLACES):
        for tap in range(taps):
            for feature in range(features):
                at = place * per_place + (feature * len(offsets) + tap) * LANES
                d_parameters[place * taps + tap, feature] = add_up(sums[at : at + LANES])
    return 0


def serves(x: Array, kernel: Array) -> bool:
    return (
        kernel.shape[0] == TAPS
        and min(kernel.shape[2:]) >= FEWEST_CHANNELS
        and x.shape[2] >= FEWEST_ROWS
    )


def _weights(kernel: Array, order: str) -> Array:
    """The transformed kernel, by place, plane, column and padded plane. `geometry` reads the first axis as the size."""
    weights = jnp.einsum(f"pr,rkcf->p{order[0]}k{order[1]}", FILTER.astype(np.float32), kernel)
    return jnp.pad(weights, [(0, 0)] * 3 + [(0, -weights.shape[-1] % ROWS)]).reshape(TAPS, -1)


def forward(x: Array, kernel: Array, bias: Array, *, shape: tuple[int, ...]) -> Array:
    operands = (x, _weights(kernel, "cf"), jnp.pad(bias, (0, -len(bias) % ROWS)))
    return _bands_forward(jax.ShapeDtypeStruct(shape, x.dtype), *operands, tasks=task_count(len(x)))


def backward(
    x: Array, kernel: Array, y: Array, dy: Array, *, need_dx: bool
) -> tuple[Array | None, Array, Array]:
    tasks, (channels, features) = task_count(-(-len(x) // 2)), kernel.shape[2:]
    shapes = (x.shape if need_dx else (0,), (tasks, PLACES * channels * TAPS + 1, features))
    results = tuple(jax.ShapeDtypeStruct(shape, x.dtype) for shape in shapes)
    dx, parts = _bands_backward(results, x, _weights(kernel, "fc"), y, dy, tasks=tasks)
    total = parts.sum(axis=0)
    d_weights = total[:-1].reshape(PLACES, channels, TAPS, features)
    return (
        dx if need_dx else None,
        jnp.einsum("pr,pckf->rkcf", FILTER.astype(np.float32), d_weights),
        total[-1],
    )
