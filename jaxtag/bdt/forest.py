"""Trees as plain arrays, and scoring with them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from jaxtag.progress import Report, silent

Forest = dict[str, np.ndarray]
"""``feature``, ``threshold``, ``left``, ``right`` and ``value``, each of shape (trees, nodes), and
the ``baseline`` log-odds. A jet goes left if its feature is at most the threshold; a leaf is its
own child."""

SCORING_BATCH = 1024


class Rows(NamedTuple):
    """What trees are grown on."""

    table: Float[np.ndarray, "jets features"]
    labels: Int[np.ndarray, " jets"]
    weights: Float[np.ndarray, " jets"] | None = None
    events: Int[np.ndarray, " jets"] | None = None


class Tree(NamedTuple):
    """One tree's nodes. A leaf has a negative ``left``."""

    feature: Int[np.ndarray, " nodes"]
    threshold: Float[np.ndarray, " nodes"]
    left: Int[np.ndarray, " nodes"]
    right: Int[np.ndarray, " nodes"]
    value: Float[np.ndarray, " nodes"]


class Booster(ABC):
    depth: int

    @abstractmethod
    def fit(
        self, rows: Rows, *, seed: int = 0, report: Report = silent
    ) -> tuple[Forest, dict[str, Any]]:
        """The trees, and what is worth recording of how they were chosen."""

    def predict(
        self, forest: Forest, table: Float[np.ndarray, "jets features"]
    ) -> Float[np.ndarray, " jets"]:
        """The signal probability of each row."""
        trees = jax.device_put(forest)
        padded = np.pad(table, ((0, SCORING_BATCH - len(table) % SCORING_BATCH), (0, 0)))
        batches = padded.reshape(-1, SCORING_BATCH, table.shape[1])
        return np.concatenate([_probability(trees, batch, self.depth) for batch in batches])[
            : len(table)
        ]


def plant(trees: Iterable[Tree], baseline: float) -> Forest:
    """Trees of any sizes as one forest."""
    trees = list(trees)
    nodes = max(len(tree.left) for tree in trees)
    feature, exact, left, right, value = (
        np.array([np.pad(row, (0, nodes - len(row))) for row in rows])
        for rows in zip(*trees, strict=True)
    )
    leaf, rounded = left < 0, exact.astype(np.float32)
    return {
        "feature": np.where(leaf, 0, feature).astype(np.int32),
        # Rounding down keeps every float32 on the side where it was grown.
        "threshold": np.where(rounded > exact, np.nextafter(rounded, np.float32(-np.inf)), rounded),
        "left": np.where(leaf, np.arange(nodes), left).astype(np.int32),
        "right": np.where(leaf, np.arange(nodes), right).astype(np.int32),
        "value": value.astype(np.float32),
        "baseline": np.array(baseline, np.float32),
    }


@jax.jit
def _probability(
    forest: dict[str, Array], table: Float[Array, "jets features"], depth: int
) -> Float[Array, " jets"]:
    def add_tree(total: Array, tree: dict[str, Array]) -> tuple[Array, None]:
        def descend(_: int, node: Int[Array, " jets"]) -> Int[Array, " jets"]:
            feature = jnp.take_along_axis(table, tree["feature"][node][:, None], axis=1)[:, 0]
            return jnp.where(
                feature <= tree["threshold"][node], tree["left"][node], tree["right"][node]
            )

        leaf = jax.lax.fori_loop(0, depth, descend, jnp.zeros(len(table), jnp.int32))
        return total + tree["value"][leaf], None

    trees = {name: values for name, values in forest.items() if name != "baseline"}
    return jax.nn.sigmoid(
        jax.lax.scan(add_tree, jnp.full(len(table), forest["baseline"]), trees)[0]
    )
