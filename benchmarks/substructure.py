"""Substructure from constituents, beside the batch interface of the ``fastjet`` package."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import jaxtag
from benchmarks.harness import Case, Contender, Work, mostly_close
from benchmarks.inputs import fat_jets

BDT_INPUTS = ("m_sd", "m", "tau2", "tau3", "tau2_sd", "tau3_sd")


def to_awkward(jets: "jaxtag.Jets") -> Any:
    """Four-vectors in double precision, as ``fastjet`` takes them. The tests use it too."""
    import awkward as ak

    real = np.asarray(jets.pt) > 0
    pt, eta, phi, mass = (
        np.asarray(x)[real].astype(float) for x in (jets.pt, jets.eta, jets.phi, jets.mass)
    )
    columns = {
        "px": pt * np.cos(phi),
        "py": pt * np.sin(phi),
        "pz": pt * np.sinh(eta),
        "E": np.hypot(pt * np.cosh(eta), mass),
    }
    return ak.unflatten(ak.zip(columns), real.sum(axis=1))


def _our_inputs(count: int) -> Work:
    jets = fat_jets(count).jets
    return partial(jaxtag.inputs.FeatureInputs(BDT_INPUTS, 1.5), jets)


def _fastjet_inputs(count: int) -> Work:
    import fastjet

    particles = to_awkward(fat_jets(count).jets)
    one_jet = fastjet.JetDefinition(fastjet.cambridge_algorithm, 1000.0)
    taus = {"axes_definition": "KT_Axes", "njets": [2, 3], "R0": 1.5}

    def run() -> Any:
        whole = fastjet.ClusterSequence(particles, one_jet)
        groomed = whole.exclusive_jets_softdrop_grooming(beta=1.0, symmetry_cut=0.2, R0=1.0)
        jet = whole.exclusive_jets(n_jets=1)[:, 0]
        px, py, pz, energy = (np.asarray(jet[name]) for name in ("px", "py", "pz", "E"))
        mass = np.sqrt(np.abs(energy**2 - px**2 - py**2 - pz**2))
        groomed_taus = fastjet.ClusterSequence(groomed.constituents, one_jet).njettiness(**taus)
        return np.column_stack(
            [
                np.asarray(x)
                for x in (groomed.msoftdrop, mass, whole.njettiness(**taus), groomed_taus)
            ]
        )

    return run


def cases() -> Iterator[Case]:
    agree = mostly_close(1e-3, np.array([0.01, 0.01, 1e-4, 1e-4, 1e-4, 1e-4]))
    for count in (100, 20_000):
        ours = Contender("jaxtag", partial(_our_inputs, count))
        peer = Contender("fastjet", partial(_fastjet_inputs, count), "fastjet")
        yield Case(f"Six BDT inputs, {count:,} jets", count, ours, [peer], agree)
