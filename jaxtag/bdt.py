"""Boosted decision trees: grown by scikit-learn, then kept and scored as plain arrays."""

from dataclasses import dataclass
from typing import Any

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


@dataclass(frozen=True)
class GradientBoosting:
    """scikit-learn's ``GradientBoostingClassifier``, by default with DeepTop's settings."""

    trees: int = 200
    depth: int = 2
    learning_rate: float = 0.1
    subsample: float = 0.9

    def fit(
        self,
        table: Float[np.ndarray, "jets features"],
        labels: Int[np.ndarray, " jets"],
        *,
        seed: int = 0,
        report: Report = silent,
    ) -> Forest:
        from sklearn.ensemble import GradientBoostingClassifier  # slow, and not needed to score

        classifier = GradientBoostingClassifier(
            n_estimators=self.trees,
            max_depth=self.depth,
            learning_rate=self.learning_rate,
            subsample=self.subsample,
            random_state=seed,
        )
        classifier.fit(
            table, labels, monitor=lambda tree, *_: report(tree + 1, self.trees, "trees")
        )
        return _to_arrays(classifier)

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


def _to_arrays(classifier: Any) -> Forest:
    trees = [estimator.tree_ for estimator in classifier.estimators_[:, 0]]
    nodes = max(tree.node_count for tree in trees)

    def stack(attribute: str) -> np.ndarray:
        rows = [getattr(tree, attribute).ravel() for tree in trees]
        return np.array([np.pad(row, (0, nodes - len(row))) for row in rows])

    leaf, exact = stack("children_left") < 0, stack("threshold")
    rounded = exact.astype(np.float32)
    background, signal = classifier.init_.class_prior_
    return {
        "feature": np.where(leaf, 0, stack("feature")).astype(np.int32),
        # Rounding down keeps every float32 on the side where scikit-learn puts it.
        "threshold": np.where(rounded > exact, np.nextafter(rounded, np.float32(-np.inf)), rounded),
        "left": np.where(leaf, np.arange(nodes), stack("children_left")).astype(np.int32),
        "right": np.where(leaf, np.arange(nodes), stack("children_right")).astype(np.int32),
        "value": (classifier.learning_rate * stack("value")).astype(np.float32),
        "baseline": np.array(np.log(signal / background), np.float32),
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
