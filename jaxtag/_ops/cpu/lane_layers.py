"""Convolution, pooling and their gradients, for as many images at once as a vector has lanes.

Each pixel is one vector, so every load is whole and aligned, whatever the size of the image.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from jaxtag._ops.conv_stack import PADDING
from jaxtag._ops.cpu import simd
from jaxtag._ops.cpu.compiling import borrowing, inlined
from jaxtag._ops.cpu.memory import CACHE_LINE, round_up
from jaxtag._ops.cpu.planes import add_weight_gradient, correlate
from jaxtag._ops.cpu.products import PANEL, Flat, multiply, plain_product
from jaxtag._ops.cpu.simd import LANES
from jaxtag._ops.cpu.tiles import COLUMNS, SLACK
from jaxtag._ops.cpu.toom_cook import OUTPUTS, transforms

# Winograd's algorithm takes 49 products for 4 × 4 outputs of a 4 × 4 kernel, in place of 256.
TAPS = 4
TILE = OUTPUTS + TAPS - 1
PLACES, LINE = TILE * TILE, TILE * LANES
(
    FILTER,
    transform_input,
    transform_output,
    transpose_output,
    transpose_input,
    add_transpose_input,
) = transforms(TAPS)
FORWARD_TILES, BACKWARD_TILES = 2, 10  # at a time
# Transformed tiles lie as [channel, slot, tile], so that every stride is a constant. A slot holds a place.
SLOTS = PLACES + 1

Offsets = Int[np.ndarray, " taps"]


class Canvas(NamedTuple):
    """Planes of pixels inside borders of zeros, which have room for the padding and for whole tiles."""

    values: Flat
    channels: int
    height: int
    width: int
    row: int
    """The stride between rows."""
    plane: int


@inlined
def pixel(canvas: Canvas, channel: int, row: int, column: int) -> int:
    return channel * canvas.plane + (row + PADDING) * canvas.row + (column + PADDING) * LANES


@inlined
def padded_taps(taps: int) -> int:
    return round_up(taps, COLUMNS)


@borrowing
def clear(values: Flat, start: int, end: int) -> None:
    for at in range(start, end, LANES):
        simd.store(values, at, simd.splat(np.float32(0)))


@borrowing
def clear_borders(canvas: Canvas) -> None:
    start = 0
    for channel in range(canvas.channels):
        for row in range(canvas.height):
            clear(canvas.values, start, pixel(canvas, channel, row, 0))
            start = pixel(canvas, channel, row, canvas.width)
    clear(canvas.values, start, canvas.channels * canvas.plane)


@borrowing
def pool(y: Canvas, x: Canvas, size: int) -> None:
    for channel in range(y.channels):
        for row in range(y.height):
            for column in range(y.width):
                corner = pixel(x, channel, row * size, column * size)
                best = simd.load(x.values, corner)
                for i in range(size):
                    for j in range(size):
                        best = simd.maximum(
                            best, simd.load(x.values, corner + i * x.row + j * LANES)
                        )
                simd.store(y.values, pixel(y, channel, row, column), best)


@borrowing
def pool_backward(dx: Flat, dy: Flat, y: Canvas, x: Canvas, size: int) -> None:
    """The gradient goes to each patch's first largest pixel."""
    for channel in range(y.channels):
        for row in range(y.height):
            for column in range(y.width):
                own, corner = (
                    pixel(y, channel, row, column),
                    pixel(x, channel, row * size, column * size),
                )
                best, unspent = simd.load(y.values, own), simd.load(dy, own)
                for i in range(size):
                    for j in range(size):
                        at = corner + i * x.row + j * LANES
                        left = simd.zero_where_not_positive(unspent, best - simd.load(x.values, at))
                        simd.store(dx, at, unspent - left)
                        unspent = left


@inlined
def _tap_offsets(offsets: Offsets, x: Canvas, size: int) -> int:
    taps = size * size * x.channels
    for tap in range(padded_taps(taps)):
        place, channel = divmod(tap % taps, x.channels)
        offsets[tap] = channel * x.plane + place // size * x.row + place % size * LANES
    return taps


@borrowing
def direct(y: Canvas, x: Canvas, size: int, weights: Flat, scratch: Flat, offsets: Offsets) -> None:
    taps, length = _tap_offsets(offsets, x, size), y.width * LANES
    for row in range(y.height):
        correlate(
            scratch,
            length + SLACK,
            length,
            x.values[row * x.row :],
            offsets[:taps],
            weights,
            y.channels,
        )
        for feature in range(y.channels):
            to = pixel(y, feature, row, 0)
            for at in range(0, length, LANES):
                value = simd.load(scratch, feature * (length + SLACK) + at)
                simd.store(y.values, to + at, simd.zero_where_not_positive(value, value))


@borrowing
def direct_backward(
    sums: Flat,
    dx: Flat,
    dy: Flat,
    y: Canvas,
    x: Canvas,
    size: int,
    weights: Flat,
    scratch: Flat,
    offsets: Offsets,
) -> None:
    """``sums`` has the biases' gradients and then the kernel's, lane by lane. An empty ``dx`` is skipped."""
    taps, length, features = _tap_offsets(offsets, x, size), y.width * LANES, y.channels
    gated = (scratch, np.int64(0), length + LANES)
    for row in range(y.height):
        for feature in range(features):
            start, d_bias = pixel(y, feature, row, 0), simd.load(sums, feature * LANES)
            for at in range(0, length, LANES):
                value = simd.zero_where_not_positive(
                    simd.load(dy, start + at), simd.load(y.values, start + at)
                )
                simd.store(scratch, feature * gated[2] + at, value)
                d_bias = d_bias + value
            simd.store(sums, feature * LANES, d_bias)
        source = x.values[row * x.row :]
        add_weight_gradient(
            sums[features * LANES :], gated, features, length, source, offsets[: padded_taps(taps)]
        )
        for tap in range(0, taps if len(dx) else 0, x.channels):
            target, own = (
                (dx, row * x.row + offsets[tap], x.plane),
                (weights, tap * features, features, np.int64(1)),
            )
            plain_product(target, own, gated, (x.channels, features, length), True)


@inlined
def _corner(tile: int, y: Canvas) -> tuple[int, int]:
    down, across = divmod(tile, -(-y.width // OUTPUTS))
    return down * OUTPUTS, across * OUTPUTS


@inlined
def _tiles(y: Canvas) -> int:
    return (-(-y.height // OUTPUTS)) * (-(-y.width // OUTPUTS))


@inlined
def _transform_inputs(
    places: Flat, slot: int, tile: Flat, x: Canvas, y: Canvas, first: int, count: int
) -> None:
    for channel in range(x.channels):
        for index in range(count):
            row, column = _corner(first + index, y)
            corner = pixel(x, channel, row - PADDING, column - PADDING)
            for i in range(TILE):
                transform_input(tile, i * LINE, LANES, x.values, corner + i * x.row, LANES)
            to = channel * SLOTS * slot + index * LANES
            for j in range(TILE):
                transform_input(places, to + j * slot, TILE * slot, tile, j * LANES, LINE)


@borrowing
def tiled(y: Canvas, x: Canvas, weights: Flat, scratch: Flat) -> None:
    """`direct` for a kernel of `TAPS`, whose weights come transformed."""
    channels, features, slot = x.channels, y.channels, FORWARD_TILES * LANES
    tile, outputs = scratch, scratch[PLACES * LANES :]
    inputs = outputs[slot:]  # each product overwrites the inputs of the one before, in cache
    for first in range(0, _tiles(y), FORWARD_TILES):
        count = min(FORWARD_TILES, _tiles(y) - first)
        _transform_inputs(inputs, slot, tile, x, y, first, count)
        for place in range(PLACES):
            multiply(
                (outputs, place * slot, SLOTS * slot),
                (weights, place * channels * features, 1, features),
                (inputs, place * slot, SLOTS * slot, PANEL),
                (features, channels, count * LANES),
                False,
            )
        for index in range(count):
            row, column = _corner(first + index, y)
            for feature in range(features):
                at, corner = feature * SLOTS * slot + index * LANES, pixel(y, feature, row, column)
                for j in range(TILE):
                    transform_output(tile, j * LANES, LINE, outputs, at + j * slot, TILE * slot)
                bias = simd.splat(weights[PLACES * channels * features + feature])
                for i in range(min(OUTPUTS, y.height - row)):
                    transform_output(tile, i * LINE, LANES, tile, i * LINE, LANES)
                    for j in range(OUTPUTS):
                        value = simd.load(tile, i * LINE + j * LANES) + bias
                        if column + j < y.width:
                            simd.store(
                                y.values,
                                corner + i * y.row + j * LANES,
                                simd.zero_where_not_positive(value, value),
                            )


@inlined
def _transform_gradients(
    places: Flat, slot: int, tile: Flat, d_biases: Flat, dy: Flat, y: Canvas, first: int, count: int
) -> None:
    """Beyond the image ``y`` is 0, so ReLU stops whatever ``dy`` holds there."""
    for feature in range(y.channels):
        d_bias = simd.load(d_biases, feature * LANES)
        for index in range(count):
            row, column = _corner(first + index, y)
            corner = pixel(y, feature, row, column)
            for i in range(OUTPUTS):
                for j in range(OUTPUTS):
                    at = corner + i * y.row + j * LANES
                    value = simd.zero_where_not_positive(simd.load(dy, at), simd.load(y.values, at))
                    simd.store(tile, i * LINE + j * LANES, value)
                    d_bias = d_bias + value
                transpose_output(tile, i * LINE, LANES, tile, i * LINE, LANES)
            to = feature * SLOTS * slot + index * LANES
            for j in range(TILE):
                transpose_output(places, to + j * slot, TILE * slot, tile, j * LANES, LINE)
        simd.store(d_biases, feature * LANES, d_bias)


@inlined
def _prefetch(canvas: Canvas, first_row: int, last_row: int, place: int) -> None:
    """One place's share of the tiles between these rows. The tape has long left the cache."""
    share = round_up((last_row + TILE - first_row) * canvas.row // PLACES, CACHE_LINE)
    for channel in range(canvas.channels):
        start = channel * canvas.plane + first_row * canvas.row + place * share
        for at in range(start, start + share, CACHE_LINE):
            simd.prefetch(canvas.values, at)


@borrowing
def tiled_backward(
    sums: Flat,
    dx: Flat,
    dy: Flat,
    y: Canvas,
    x: Canvas,
    weights: Flat,
    scratch: Flat,
    offsets: Offsets,
) -> None:
    """`direct_backward` for `tiled`, with a kernel's sums for each place."""
    channels, features, slot = x.channels, y.channels, BACKWARD_TILES * LANES
    tile, inputs = scratch, scratch[PLACES * LANES :]
    outputs, own = inputs[channels * SLOTS * slot :], offsets[: padded_taps(channels)]
    for channel in range(len(own)):
        own[channel] = channel % channels * SLOTS * slot
    for first in range(0, _tiles(y), BACKWARD_TILES):
        count = min(BACKWARD_TILES, _tiles(y) - first)
        _transform_inputs(inputs, slot, tile, x, y, first, count)
        _transform_gradients(outputs, slot, tile, sums, dy, y, first, count)
        coming = _corner(first + count, y)[0], _corner(first + 2 * count - 1, y)[0]
        for place in range(PLACES):
            if first + count < _tiles(y):
                _prefetch(x, coming[0], coming[1], place)
                _prefetch(y, coming[0], coming[1], place)
            gradient, length = (outputs, place * slot, SLOTS * slot), count * LANES
            at = (1 + place * len(own)) * features * LANES
            add_weight_gradient(sums[at:], gradient, features, length, inputs[place * slot :], own)
            multiply(  # the inputs' gradients take their place
                (inputs, place * slot, SLOTS * slot),
                (weights, place * channels * features, features, 1),
                (outputs, place * slot, SLOTS * slot, PANEL),
                (channels, features, length),
                False,
            )
        for channel in range(channels):
            for index in range(count):
                row, column = _corner(first + index, y)
                at = channel * SLOTS * slot + index * LANES
                for j in range(TILE):
                    transpose_input(tile, j * LANES, LINE, inputs, at + j * slot, TILE * slot)
                corner = pixel(x, channel, row - PADDING, column - PADDING)
                for i in range(TILE):
                    add_transpose_input(dx, corner + i * x.row, LANES, tile, i * LINE, LANES)
