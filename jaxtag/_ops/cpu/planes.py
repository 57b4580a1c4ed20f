"""Correlating planes of pixels that are laid out as one long row, so that each tap is a fixed offset."""

import numpy as np
from jaxtyping import Int

from jaxtag._ops.cpu import simd, tiles
from jaxtag._ops.cpu.compiling import borrowing
from jaxtag._ops.cpu.memory import round_up
from jaxtag._ops.cpu.products import Flat, Matrix
from jaxtag._ops.cpu.simd import LANES
from jaxtag._ops.cpu.tiles import COLUMNS, ROWS

PIXELS_PER_PASS = 512  # of the weight gradient, so that a pass's gradients stay in the L1 cache


@borrowing
def correlate(
    out: Flat,
    plane: int,
    pixels: int,
    canvas: Flat,
    offsets: Int[np.ndarray, " taps"],
    weights: Flat,
    channels: int,
) -> None:
    """``out[c, p] = bias[c] + Σ weights[tap, c] canvas[p + offsets[tap]]``, with the bias after the weights."""
    taps = len(offsets)
    for pixel in range(0, pixels, COLUMNS * LANES):
        for channel in range(0, channels, ROWS):
            total = tiles.spread(tiles.splat_rows(weights, taps * channels + channel))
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


@borrowing
def add_weight_gradient(
    sums: Flat,
    gradients: Matrix,
    channels: int,
    pixels: int,
    canvas: Flat,
    offsets: Int[np.ndarray, " taps"],
) -> None:
    """``sums[c, tap] += Σ gradients[c, p] canvas[p + offsets[tap]]``, lane by lane."""
    (gradient, start, plane), row_stride = gradients, len(offsets) * LANES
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
