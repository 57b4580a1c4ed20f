"""Comparing the mean observables of two samples of jets."""

import numpy as np

import jaxtag
from jaxtag.metrics import Estimate, mean_of


def observables(jets: jaxtag.Jets, radius: float) -> dict[str, np.ndarray]:
    table = jaxtag.substructure.features(jets, ["pt", "m", "m_sd", "tau2", "tau3"], radius=radius)
    defined = table["tau2"] > 0
    return {
        "constituents": np.asarray((jets.pt > 0).sum(axis=1)),
        **{name: np.asarray(table[name]) for name in ("pt", "m", "m_sd")},
        "τ3/τ2": np.asarray(table["tau3"][defined] / table["tau2"][defined]),
    }


def means(jets: jaxtag.Jets, radius: float = 1.5) -> dict[str, Estimate]:
    return {name: mean_of(x) for name, x in observables(jets, radius).items()}


def differences(ours: jaxtag.Jets, theirs: jaxtag.Jets, radius: float = 1.5) -> dict[str, str]:
    return shifts(means(ours, radius), means(theirs, radius))


def shifts(ours: dict[str, Estimate], theirs: dict[str, Estimate]) -> dict[str, str]:
    """How far each of our means is from theirs."""
    found = {}
    for (name, a), b in zip(ours.items(), theirs.values(), strict=True):
        error = np.hypot(a.error / a.value, b.error / b.value)
        found[name] = f"{100 * (a.value / b.value - 1):+.1f} ± {error:.1%}"
    return found
