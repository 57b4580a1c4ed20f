"""Correlating planes of pixels that are laid out as one long row, so that each tap is a fixed offset."""

import numpy as np
from jaxtyping import Float, Int
from numba import njit

from jaxtag.ops.cpu import simd, tiles
from jaxtag.ops.cpu.bridge import OPTIONS, Address, compiled, operand
from jaxtag.ops.cpu.memory import aligned_zeros, round_up
from jaxtag.ops.cpu.products import Flat
from jaxtag.ops.cpu.simd import LANES
from jaxtag.ops.cpu.tiles import COLUMNS, ROWS, SLACK

PIXELS_PER_PASS = 512  # of the weight gradient, so that a pass's gradients stay in the L1 cache
IMAGES_PER_TASK, MOST_TASKS = 8, 64


@njit(fastmath={"reassoc"}, **OPTIONS)
def add_up(values: Flat) -> np.float32:
    total = np.float32(0)
    for index in range(len(values)):
        total += values[index]
    return total


@compiled
def blank_canvas(size: int) -> Flat:
    """Zeros with room at the end for a tile to overrun."""
    return aligned_zeros(size + SLACK)


@compiled
def tap_offsets(channels: int, size: int, plane: int, stride: int) -> Int[np.ndarray, " taps"]:
    """Where each (channel, row, column) of the kernel reads, in a canvas of such planes."""
    offsets = np.zeros(round_up(channels * size * size, COLUMNS), np.int64)
    for tap in range(channels * size * size):
        offsets[tap] = tap // (size * size) * plane + tap // size % size * stride + tap % size
    return offsets


@compiled
def copy_rows(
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
def correlate(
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
def add_weight_gradient(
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
def geometry(frame: Address, output_shape: Int[np.ndarray, " 4"]) -> tuple[int, ...]:
    """The sizes of a call whose first operands are the images and the kernel."""
    images, channels, height, width = operand(frame, 0)[1]
    _, features, out_height, out_width = output_shape
    size = operand(frame, 1)[1][0]
    padding = (out_width - width + size - 1) // 2
    return images, channels, height, width, features, out_height, out_width, size, padding


def task_count(images: int) -> int:
    # Set by the batch alone, so that gradients are summed in the same order on any number of cores.
    return min(-(-images // IMAGES_PER_TASK), MOST_TASKS)
