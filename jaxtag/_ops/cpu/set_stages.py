"""A set network as the CPU kernel reads it: one row of weights, and a table of stages."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from jaxtag._ops.cpu.products import FEW_ROWS
from jaxtag._ops.sets import HEAD_SIZE, PAIR_NODES, Blocks, Dense, SetWeights

# Each stage reads the output of the one before it. ADD_LINEAR adds the input of the last NORM.
INPUT, DENSE, NORM, LINEAR, ATTEND, ADD_LINEAR = range(6)
BLOCK = (NORM, LINEAR, ATTEND, ADD_LINEAR, NORM, DENSE, ADD_LINEAR)
# A stage's kind, the width and first column of its output, and its first weight or head.
KIND, WIDTH, COLUMN, START = range(4)


class Program:
    """The row has any pairs' layer and logits, and then each stage's kernel with any bias as a last row."""

    def __init__(self, weights: SetWeights) -> None:
        self.weights, (first, *later) = weights, weights.layers
        first = first._replace(
            kernel=jnp.pad(first.kernel, ((0, -len(first.kernel) % FEW_ROWS), (0, 0)))
        )
        layers = [_joined(layer) for layer in (first, *later)]
        self.pieces: list[Array] = []
        if weights.pairs and (blocks := weights.blocks):
            self.pieces = [_joined(weights.pairs), blocks.pair_logits.swapaxes(0, 1)]
            self.pieces += [blocks.query_key_value, blocks.mix, _joined(blocks.up), blocks.down]
        self.pieces += layers
        self.starts = np.cumsum([0] + [x.size for x in self.pieces])
        self.row = jnp.concatenate([x.ravel() for x in self.pieces])

        starts = self.starts[-len(layers) - 1 : -1]
        *stages, last = [(DENSE, x.shape[1], at) for x, at in zip(layers, starts, strict=True)]
        stages = [(INPUT, len(first.kernel), 0), *stages, *self._blocks(), last]
        kinds, widths, starts = np.array(stages).T
        self.stages = np.stack(
            [kinds, widths, np.cumsum(widths) - widths, starts], 1, dtype=np.int32
        )

    def _blocks(self) -> list[tuple[int, int, int]]:
        if not self.weights.blocks:
            return []
        count, inner, width = self.weights.blocks.mix.shape
        hidden = self.weights.blocks.down.shape[1]
        stages: list[tuple[int, int, int]] = []
        widths = (width, 3 * inner, inner, width, width, hidden, width)
        for block in range(count):
            project, mix, up, down = self.starts[2:6] + block * np.diff(self.starts[2:7]) // count
            starts = (0, project, block * inner // HEAD_SIZE, mix, 0, up, down)
            stages += zip(BLOCK, widths, starts, strict=True)
        return [*stages, (NORM, width, 0)]

    def gradient_stages(self) -> Int[np.ndarray, "stages 4"]:
        """Where the outputs' gradients go. All blocks share their columns, and so does the residual stream."""
        table, kinds = self.stages.copy(), self.stages[:, KIND]
        table[0, WIDTH] = PAIR_NODES if self.weights.pairs else 0
        if self.weights.blocks:
            first, end = np.flatnonzero(kinds == NORM)[[0, -1]]
            table[first:end, COLUMN] = np.resize(
                table[first : first + len(BLOCK), COLUMN], end - first
            )
            table[kinds == ADD_LINEAR, COLUMN] = table[first - 1, COLUMN]
        return table

    def unpack(self, row: Float[Array, " weights"]) -> SetWeights:
        """Another row, such as a gradient, in the form of the weights."""
        parts = jnp.split(row, self.starts[1:-1])
        pieces = jax.tree.map(lambda x, like: x.reshape(like.shape), parts, self.pieces)
        first, *later = map(_split, pieces[-len(self.weights.layers) :])
        layers = (first._replace(kernel=first.kernel[: len(self.weights.layers[0].kernel)]), *later)
        if not self.weights.blocks:
            return SetWeights(layers)
        pairs, logits, projection, mix, up, down = pieces[:6]
        blocks = Blocks(logits.swapaxes(0, 1), projection, mix, _split(up), down)
        return SetWeights(layers, _split(pairs), blocks)


def _joined(layer: Dense) -> Float[Array, "*blocks inputs+1 outputs"]:
    return jnp.concatenate([layer.kernel, layer.bias[..., None, :]], axis=-2)


def _split(matrix: Float[Array, "*blocks inputs+1 outputs"]) -> Dense:
    return Dense(matrix[..., :-1, :], matrix[..., -1, :])
