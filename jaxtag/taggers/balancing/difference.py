"""How far two classes or mixtures differ in pT and η. Any such difference is one that a tagger may learn instead."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxtag._utils.errors import JaxtagError
from jaxtag.data.labelled import Labelled, in_blocks
from jaxtag.data.spool import Spool
from jaxtag.jets import Jets
from jaxtag.jets.kinematics import host_axes
from jaxtag.metrics import Estimate, Roc

FEWEST_JETS, MOST_JETS = 10, 200_000  # of each class, and of all
BINS = 255
CENTRED_IN_ETA, CENTRED_IN_BOTH, NORMALISED_PT = 0.15, 0.5, (0.8, 1.2)
SIGMAS, LEAST_AUC = 3.0, 0.51

Kinematics = Float[np.ndarray, "jets 2"]


class Difference(NamedTuple):
    """How much two mixtures or classes differ in their jets' pT and η.

    Attributes:
        auc: The AUC of a cross-validated classifier that sees only pT and η. It is 0.5 if they tell nothing.
        pt: The largest gap between the two cumulative distributions of pT, from 0 to 1.
        eta: The same for |η|.
    """

    auc: Estimate
    pt: float
    eta: float

    def is_significant(self) -> bool:
        """Return whether the difference is beyond chance, and large enough to change a tagger's performance.

        For that, the AUC must be above 0.51, and more than three standard errors above 0.5.
        """
        return self.auc.exceeds(0.5, SIGMAS) and self.auc.value > LEAST_AUC

    def __str__(self) -> str:
        return (
            f"pT and η alone separate them with AUC {self.auc}; their distributions "
            f"are up to {self.pt:.1%} apart in pT and {self.eta:.1%} in |η|"
        )


def jet_kinematics(jets: Jets | Spool) -> Kinematics:
    """Compute the pT and η of each jet's summed momentum, which are what `Balance` makes alike.

    If the sample has been centred on each jet's axis, every η is given as 0. If it has been normalised to each
    jet's pT, every pT is given as 1.

    Args:
        jets: A batch of jets, or a `Spool` of them.

    Returns:
        An array of shape (jets, 2), whose columns are the pT in GeV and η.
    """
    return kinematics_from(np.hstack([host_axes(block) for _, block in in_blocks(jets)]))


def kinematics_from(axes: Float[np.ndarray, "3 jets"]) -> Kinematics:
    """Return each jet's pT and η from the result of `host_axes`.

    If a sample is given relative to each jet's axis or pT, a constant takes the place of η or pT. What is left
    of such an η or pT measures the jet's shape, which is for the tagger to learn.
    """
    pt, eta, _ = axes
    if (filled := pt > 0).any():
        low, high = np.quantile(pt[filled], [0.25, 0.75])
        eta = np.zeros_like(eta) if is_centred(axes[:, filled]) else eta
        pt = np.ones_like(pt) if NORMALISED_PT[0] < low <= high < NORMALISED_PT[1] else pt
    return np.stack([pt, eta], axis=1)


def is_centred(axes: Float[np.ndarray, "3 jets"]) -> bool:
    """Whether these jets have been moved to η = 0, by their axes or their hardest constituents."""
    from_eta, from_phi = np.quantile(np.abs(axes[1:]), 0.75, axis=1)
    return bool(from_eta < CENTRED_IN_ETA or max(from_eta, from_phi) < CENTRED_IN_BOTH)


def counted_jets(data: Labelled) -> list[Bool[np.ndarray, " jets"]]:
    """For each class, its jets whose weight is not 0."""
    labels = data.class_numbers()
    counted = True if data.weights is None else np.asarray(data.weights) != 0
    return [(labels == label) & counted for label in range(len(data.class_names()))]


def enough_jets(
    mixtures: Labelled, kinematics: Kinematics | None
) -> tuple[Kinematics, Int[np.ndarray, " jets"], Float[np.ndarray, " jets"]]:
    """Return the pT and η, the labels and the weights of the jets to fit.

    A large sample is cut to a fixed random choice of at most `MOST_JETS`, which is enough for two variables.
    """
    classes = [np.flatnonzero(x) for x in reversed(counted_jets(mixtures))]
    if min(map(len, classes)) < FEWEST_JETS:
        sizes = " and ".join(str(len(x)) for x in classes)
        raise JaxtagError(f"each class or mixture needs at least {FEWEST_JETS} jets, not {sizes}")
    rng = np.random.default_rng(0)
    rows = np.concatenate([rng.permutation(x)[: MOST_JETS // len(classes)] for x in classes])
    weights = mixtures.loss_weights()
    points = (jet_kinematics(mixtures.jets) if kinematics is None else kinematics)[rows]
    return (
        points,
        mixtures.class_numbers()[rows],
        np.ones(len(rows)) if weights is None else weights[rows],
    )


def kinematic_difference(mixtures: Labelled, kinematics: Kinematics | None = None) -> Difference:
    """Measure how well pT and η alone separate mixtures or classes. It needs no truth labels.

    Args:
        mixtures: The jets, labelled by their mixture or class.
        kinematics: Their `jet_kinematics`, if those are at hand.

    Returns:
        The difference. For more than two classes, it is the clearest between class 0 and another.
    """
    points, labels, weights = enough_jets(mixtures, kinematics)
    pairs = (np.isin(labels, (0, label)) for label in range(1, labels.max() + 1))
    found = (_difference(points[rows], np.sign(labels[rows]), weights[rows]) for rows in pairs)
    return max(found, key=lambda x: (x.is_significant(), x.auc.value))


def _difference(
    points: Kinematics, labels: Int[np.ndarray, " jets"], weights: Float[np.ndarray, " jets"]
) -> Difference:
    from sklearn.ensemble import HistGradientBoostingClassifier

    weights = weights * len(labels) / np.bincount(labels, weights)[labels]

    # The trees would bin the jets like this themselves, but far more slowly with weights.
    edges = np.quantile(points, np.linspace(0, 1, BINS + 1)[1:-1], axis=0)
    bins = np.stack([np.searchsorted(edges[:, i], points[:, i]) for i in range(2)], axis=1)
    scores, odd = np.zeros(len(labels)), np.arange(len(labels)) % 2 == 1
    for known in (odd, ~odd):
        trees = HistGradientBoostingClassifier(max_depth=2, max_iter=50, early_stopping=False)
        trees.fit(bins[known], labels[known], sample_weight=weights[known])
        scores[~known] = trees.decision_function(bins[~known])

    def gap(values: np.ndarray) -> float:
        _, level = np.unique(values, return_inverse=True)
        return float(
            np.abs(np.cumsum(np.bincount(level, weights * (2 * labels - 1)))).max() / len(labels)
        )

    return Difference(
        Roc(labels, scores, weights).auc(), gap(points[:, 0]), gap(np.abs(points[:, 1]))
    )
