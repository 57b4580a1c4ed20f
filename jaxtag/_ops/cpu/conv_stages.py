"""A ConvNet's layers as the CPU kernel reads them: one row of weights, and a table of stages."""

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from jaxtag._ops.conv_stack import PADDING, ConvBlocks
from jaxtag._ops.cpu.lane_layers import FILTER, TAPS
from jaxtag._ops.cpu.products import FEW_ROWS
from jaxtag._ops.cpu.simd import LANES
from jaxtag._ops.cpu.tiles import ROWS
from jaxtag._ops.cpu.toom_cook import OUTPUTS

TILE_FILTER = np.kron(FILTER, FILTER).astype(np.float32)

# Each stage reads the canvas of the one before it.
IMAGE, DIRECT, TILED, POOL = range(4)
# A stage's kind and kernel or patch; its canvas; and where its weights start.
KIND, SIZE, CHANNELS, HEIGHT, WIDTH, ROW, PLANE, START, WEIGHTS = range(9)
Stages = Int[np.ndarray, "stages 9"]


def program(
    shape: tuple[int, ...], blocks: ConvBlocks, pool: int
) -> tuple[Stages, Float[Array, " weights"]]:
    """For images of this shape. Channels of zeros fill whole register tiles."""
    table = [[IMAGE, 1, 1, *shape, 0]]
    pieces: list[Array] = []
    for index, block in enumerate(blocks):
        if index and pool > 1:
            channels, height, width, _ = table[-1][CHANNELS:]
            table.append([POOL, pool, channels, height // pool, width // pool, 0])
        for kernel, bias in block:
            (channels, height, width, _), size = table[-1][CHANNELS:], len(kernel)
            kind, spare = TILED if size == TAPS and channels > 1 else DIRECT, -len(bias) % ROWS
            kernel = jnp.pad(kernel, ((0, 0), (0, 0), (0, channels - kernel.shape[2]), (0, spare)))
            if kind == TILED:
                kernel = jnp.matmul(TILE_FILTER, kernel.reshape(TAPS**2, -1))
            shrink, at = size - 1 - 2 * PADDING, sum(x.size for x in pieces)
            table.append([kind, size, len(bias) + spare, height - shrink, width - shrink, at])
            pieces += [kernel.ravel(), jnp.pad(bias, (0, spare))]
    overrun = jnp.zeros(FEW_ROWS * table[1][CHANNELS], np.float32)
    return _with_canvases(np.array(table)), jnp.concatenate([*pieces, overrun])


def _with_canvases(stages: Int[np.ndarray, "stages 6"]) -> Stages:
    """Each has room for its padding, for its own whole tiles, and for those that the next stage reads."""
    sides, is_tiled = stages[:, HEIGHT : WIDTH + 1], stages[:, KIND, None] == TILED
    whole = is_tiled * (sides + -sides % OUTPUTS)
    read = np.roll(whole + is_tiled * (TAPS - 1), -1, axis=0)
    rows, columns = np.maximum.reduce([sides + 2 * PADDING, whole + PADDING, read]).T
    planes = (rows * columns | 1) * LANES
    ends = np.cumsum(planes * stages[:, CHANNELS])
    layout = np.transpose([columns * LANES, planes, np.append(0, ends[:-1])])
    return np.insert(stages, [ROW] * 3, layout, axis=1).astype(np.int32)
