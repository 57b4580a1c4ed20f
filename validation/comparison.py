"""Comparing the mean observables of two samples of jets."""

import numpy as np

import jaxtag
from jaxtag.metrics import Estimate


def means(jets: jaxtag.Jets) -> dict[str, Estimate]:
    table = jaxtag.substructure.features(jets, ["pt", "m", "m_sd", "tau2", "tau3"], radius=1.5)
    defined = table["tau2"] > 0
    observables = {
        "towers": (jets.pt > 0).sum(axis=1),
        **{name: table[name] for name in ("pt", "m", "m_sd")},
        "τ3/τ2": table["tau3"][defined] / table["tau2"][defined],
    }
    return {name: Estimate(x.mean(), x.std() / np.sqrt(len(x))) for name, x in observables.items()}


def differences(ours: jaxtag.Jets, theirs: jaxtag.Jets) -> dict[str, str]:
    return shifts(means(ours), means(theirs))


def shifts(ours: dict[str, Estimate], theirs: dict[str, Estimate]) -> dict[str, str]:
    """How far each of our means is from theirs."""
    found = {}
    for (name, a), b in zip(ours.items(), theirs.values(), strict=True):
        error = np.hypot(a.error / a.value, b.error / b.value)
        found[name] = f"{100 * (a.value / b.value - 1):+.1f} ± {error:.1%}"
    return found
