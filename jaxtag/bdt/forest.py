"""Trees as plain arrays, and scoring with them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from jaxtag._utils.errors import JaxtagError
from jaxtag._utils.progress import Report, silent

Forest = dict[str, np.ndarray]
"""``feature``, ``threshold``, ``left``, ``right`` and ``value``, each of shape (trees, nodes), and
the ``baseline`` log-odds. A jet goes left if its feature is at most the threshold; a leaf is its
own child."""

SCORING_BATCH = 1024
JETS_TO_JUDGE, HIGHEST_LOSS = 20_000, 0.75  # sound boosting only lowers the loss, from log 2


class Rows(NamedTuple):
    """What trees are grown on."""

    table: Float[np.ndarray, "jets features"]
    labels: Int[np.ndarray, " jets"]
    weights: Float[np.ndarray, " jets"] | None = None
    events: Int[np.ndarray, " jets"] | None = None
    log_odds: Float[np.ndarray, " jets"] | None = None
    """From the trees that are there already, if the new ones add to them."""


class Tree(NamedTuple):
    """One tree's nodes. A leaf has a negative ``left``."""

    feature: Int[np.ndarray, " nodes"]
    threshold: Float[np.ndarray, " nodes"]
    left: Int[np.ndarray, " nodes"]
    right: Int[np.ndarray, " nodes"]
    value: Float[np.ndarray, " nodes"]


class Booster(ABC):
    depth: int
    learning_rate: float

    @abstractmethod
    def grow(self, rows: Rows, seed: int, report: Report) -> tuple[Forest, dict[str, Any]]:
        """New trees, and what is worth recording of how they were chosen."""

    def require_library(self) -> None:  # noqa: B027 (most need no check)
        """Fail now, and not after the jets are read, if the library that grows the trees cannot load."""

    def fit(
        self, rows: Rows, *, start: Forest | None = None, seed: int = 0, report: Report = silent
    ) -> tuple[Forest, dict[str, Any]]:
        """`grow`, going on from the trees of ``start`` if there are any."""
        if start is not None:
            rows = rows._replace(log_odds=self.log_odds(start, rows.table))
        forest, record = self.grow(rows, seed, report)
        forest = forest if start is None else _joined(start, forest)
        if (
            not (loss := self.loss(forest, rows, stride=len(rows.labels) // JETS_TO_JUDGE + 1))
            < HIGHEST_LOSS
        ):
            raise JaxtagError(
                f"the training diverged: its loss rose to {loss:.3g}, from {np.log(2):.3g} by chance: "
                f"lower the learning rate, now {self.learning_rate:g}"
            )
        return forest, record

    def loss(self, forest: Forest, rows: Rows, stride: int = 1) -> float:
        """The mean cross entropy, of every ``stride``-th row."""
        margins = self.log_odds(forest, rows.table[::stride]) * (2 * rows.labels[::stride] - 1)
        weights = None if rows.weights is None else rows.weights[::stride]
        return float(np.average(np.logaddexp(0, -margins), weights=weights))

    def log_odds(
        self, forest: Forest, table: Float[np.ndarray, "jets features"]
    ) -> Float[np.ndarray, " jets"]:
        # XLA reads a subnormal number as 0. The threshold of "below 0" is one, and must stay below 0.
        threshold, least = forest["threshold"], np.finfo(np.float32).smallest_normal
        threshold = np.where(threshold < 0, np.minimum(threshold, -least), threshold)
        trees = jax.device_put(forest | {"threshold": threshold})
        padded = np.pad(table, ((0, SCORING_BATCH - len(table) % SCORING_BATCH), (0, 0)))
        batches = padded.reshape(-1, SCORING_BATCH, table.shape[1])
        depth = _depth(forest)
        return np.concatenate([_log_odds(trees, x, depth) for x in batches])[: len(table)]

    def predict(
        self, forest: Forest, table: Float[np.ndarray, "jets features"]
    ) -> Float[np.ndarray, " jets"]:
        """The signal probability of each row."""
        return np.exp(-np.logaddexp(0, -self.log_odds(forest, table)))


def _depth(forest: Forest) -> int:
    """Of the deepest tree, which may come from an earlier training with other settings."""
    tree, depth = np.arange(len(forest["left"])), 0
    node = np.zeros_like(tree)
    while (splits := forest["left"][tree, node] != node).any() and depth < forest["left"].shape[1]:
        tree, node, depth = tree[splits], node[splits], depth + 1
        tree, node = (
            np.tile(tree, 2),
            np.append(forest["left"][tree, node], forest["right"][tree, node]),
        )
    return depth


def _joined(first: Forest, second: Forest) -> Forest:
    """The trees of both. No jet reaches the nodes that pad the smaller ones."""
    nodes = max(x["left"].shape[1] for x in (first, second))
    return {
        name: np.concatenate(
            [np.pad(x[name], ((0, 0), (0, nodes - x[name].shape[1]))) for x in (first, second)]
        )
        for name in Tree._fields
    } | {"baseline": np.array(first["baseline"] + second["baseline"])}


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
def _log_odds(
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
    return jax.lax.scan(add_tree, jnp.full(len(table), forest["baseline"]), trees)[0]
