"""Trees as plain arrays, and scoring with them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float, Int

from jaxtag._utils.errors import JaxtagError
from jaxtag._utils.progress import Report, silent
from jaxtag.jets.container import is_traced

Forest = dict[str, np.ndarray]
"""``feature``, ``threshold``, ``left``, ``right`` and ``value``, each of shape (trees, nodes), and
the ``baseline`` log-odds. A jet goes left if its feature is at most the threshold; a leaf is its
own child. For N classes beyond two, the baseline has N logits, and tree i adds to class i mod N."""

SCORING_BATCH, NODES_AT_ONCE = 1024, 2**19
JETS_TO_JUDGE, HIGHEST_LOSS = 20_000, 1.08  # times that by chance, which sound boosting only lowers


class Rows(NamedTuple):
    """What trees are grown on."""

    table: Float[np.ndarray, "jets features"]
    labels: Int[np.ndarray, " jets"]
    weights: Float[np.ndarray, " jets"] | None = None
    events: Int[np.ndarray, " jets"] | None = None
    logits: Float[np.ndarray, "jets classes"] | None = None
    """From the trees that are there already, if the new ones add to them."""

    @property
    def classes(self) -> int:
        return int(self.labels.max()) + 1

    def select(self, keep: Bool[np.ndarray, " jets"]) -> "Rows":
        return jax.tree.map(lambda x: x[keep], self)


class Tree(NamedTuple):
    """One tree's nodes. A leaf has a negative ``left``."""

    feature: Int[np.ndarray, " nodes"]
    threshold: Float[np.ndarray, " nodes"]
    left: Int[np.ndarray, " nodes"]
    right: Int[np.ndarray, " nodes"]
    value: Float[np.ndarray, " nodes"]


class Booster(ABC):
    """A way to grow boosted trees. Every kind is kept and scored as the same plain arrays.

    Attributes:
        depth: The most cuts from a tree's root to a leaf.
        learning_rate: The factor on each tree's values.
    """

    depth: int
    learning_rate: float

    @abstractmethod
    def grow(self, rows: Rows, seed: int, report: Report) -> tuple[Forest, dict[str, Any]]:
        """Return new trees for the ``rows`` and a record of their choice, given a ``seed`` and a ``report``."""

    def require_library(self) -> None:  # noqa: B027 (most need no check)
        """Fail now, and not after the jets are read, if the library that grows the trees cannot load."""


def fit_forest(
    booster: Booster,
    rows: Rows,
    *,
    start: Forest | None = None,
    seed: int = 0,
    report: Report = silent,
) -> tuple[Forest, dict[str, Any]]:
    """`Booster.grow`, going on from the trees of ``start`` if there are any."""
    if start is not None:
        rows = rows._replace(logits=np.asarray(forest_logits(start, rows.table)))
    forest, record = booster.grow(rows, seed, report)
    forest, chance = forest if start is None else _joined(start, forest), np.log(rows.classes)
    loss = forest_loss(forest, rows, stride=len(rows.labels) // JETS_TO_JUDGE + 1)
    if not loss < HIGHEST_LOSS * chance:
        raise JaxtagError(
            f"the training diverged: its loss rose to {loss:.3g}, from {chance:.3g} by chance: "
            f"lower the learning rate, now {booster.learning_rate:g}"
        )
    return forest, record | {"final_loss": loss}


def forest_loss(forest: Forest, rows: Rows, stride: int = 1) -> float:
    """The mean cross entropy, of every ``stride``-th row."""
    logits, labels = forest_logits(forest, rows.table[::stride]), rows.labels[::stride]
    losses = np.logaddexp.reduce(logits, axis=1) - logits[np.arange(len(labels)), labels]
    return float(
        np.average(losses, weights=None if rows.weights is None else rows.weights[::stride])
    )


def forest_logits(
    forest: Forest, table: Float[Array | np.ndarray, "jets features"]
) -> Float[Array | np.ndarray, "jets classes"]:
    """It works inside a JAX transformation too."""
    # XLA reads a subnormal number as 0. The threshold of "below 0" is one, and must stay below 0.
    threshold, least = forest["threshold"], np.finfo(np.float32).smallest_normal
    trees = forest | {
        "threshold": np.where(threshold < 0, np.minimum(threshold, -least), threshold)
    }
    depth = _depth(forest)
    if is_traced(table):
        return _logits(trees, table, depth)
    size = max(min(SCORING_BATCH, NODES_AT_ONCE // len(threshold)), 1)
    padded, trees = np.pad(table, ((0, size - len(table) % size), (0, 0))), jax.device_put(trees)
    batches = padded.reshape(-1, size, table.shape[1])
    return np.concatenate([_logits(trees, x, depth) for x in batches])[: len(table)]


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


def mean_forest(forests: Sequence[Forest]) -> Forest:
    """One forest whose logits are the mean of theirs."""
    joined = reduce(_joined, forests)
    return joined | {
        x: np.asarray(joined[x] / np.float32(len(forests))) for x in ("value", "baseline")
    }


def build_forest(trees: Iterable[Tree], baseline: Any) -> Forest:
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


@partial(jax.jit, static_argnums=2)
def _logits(
    forest: dict[str, Array], table: Float[Array, "jets features"], depth: int
) -> Float[Array, "jets classes"]:
    (trees, nodes), baseline = forest["left"].shape, forest["baseline"].reshape(1, -1)
    first = jnp.arange(trees)[None] * nodes

    def at(name: str, node: Int[Array, "jets trees"]) -> Array:
        return forest[name].ravel().take(first + node, mode="clip")

    def descend(_: int, node: Int[Array, "jets trees"]) -> Int[Array, "jets trees"]:
        feature = jnp.take_along_axis(table, at("feature", node), axis=1, mode="clip")
        return jnp.where(feature <= at("threshold", node), at("left", node), at("right", node))

    leaves = jax.lax.fori_loop(0, depth, descend, jnp.zeros((table.shape[0], trees), jnp.int32))
    logits = baseline + at("value", leaves).reshape(table.shape[0], -1, baseline.size).sum(axis=1)
    return jnp.pad(logits, ((0, 0), (1, 0))) if baseline.size == 1 else logits
