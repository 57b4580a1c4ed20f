"""Substructure from constituents, beside the batch interface of the ``fastjet`` package."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np

import jaxtag
from benchmarks.harness import CHECKED_ROWS, Case, Contender, Work, mostly_close
from benchmarks.inputs import fat_jets, particle_jets
from jaxtag.inputs.features import SOFTDROP

RADIUS = 1.5
SIZES = ((30, 100), (30, 30_000), (150, 100), (150, 4_000))  # constituents, jets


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


def jets_of_size(size: int, count: int) -> "jaxtag.Jets":
    return fat_jets(count).jets if size == 30 else particle_jets(count)


def _ours(work: Callable[["jaxtag.Jets"], Any], size: int, count: int) -> Work:
    return partial(work, jets_of_size(size, count))


def _peer(work: Callable[[Any], Any], size: int, count: int) -> Work:
    import fastjet  # noqa: F401 (its import is not timed)

    return partial(work, to_awkward(jets_of_size(size, count)))


def _our_clustering(jets: "jaxtag.Jets") -> Any:
    return jaxtag.clustering.inclusive_jets(jets, "ca", RADIUS).pt[:, 0]


def _our_top_tagger(jets: "jaxtag.Jets") -> Any:
    return jaxtag.substructure.heptoptagger(jets).m_rec


def _fastjet_clustering(particles: Any) -> Any:
    import awkward as ak
    import fastjet

    definition = fastjet.JetDefinition(fastjet.cambridge_algorithm, RADIUS)
    jets = fastjet.ClusterSequence(particles, definition).inclusive_jets()
    checked = jets[:CHECKED_ROWS]
    return np.asarray(ak.max(np.hypot(checked["px"], checked["py"]), axis=1))


def _fastjet_inputs(particles: Any) -> Any:
    import fastjet

    one_jet = fastjet.JetDefinition(fastjet.cambridge_algorithm, 1000.0)
    taus = {"axes_definition": "KT_Axes", "njets": [2, 3], "R0": RADIUS}
    whole = fastjet.ClusterSequence(particles, one_jet)
    groomed = whole.exclusive_jets_softdrop_grooming(beta=1.0, symmetry_cut=0.2, R0=1.0)
    jet = whole.exclusive_jets(n_jets=1)[:, 0]
    px, py, pz, energy = (np.asarray(jet[name]) for name in ("px", "py", "pz", "E"))
    mass = np.sqrt(np.abs(energy**2 - px**2 - py**2 - pz**2))
    groomed_taus = fastjet.ClusterSequence(groomed.constituents, one_jet).njettiness(**taus)
    return np.column_stack(
        [np.asarray(x) for x in (groomed.msoftdrop, mass, whole.njettiness(**taus), groomed_taus)]
    )


def cases() -> Iterator[Case]:
    inputs = jaxtag.inputs.FeatureInputs(SOFTDROP, RADIUS)
    floors = np.array([0.01, 0.01, 1e-4, 1e-4, 1e-4, 1e-4])
    works = (
        ("Six BDT inputs", inputs, "fastjet", _fastjet_inputs, mostly_close(1e-3, floors)),
        ("C/A clustering", _our_clustering, "fastjet", _fastjet_clustering, mostly_close(1e-4, 0)),
        # The package has no HEPTopTagger, so there are no results to compare: the tests do that.
        ("HEPTopTagger2", _our_top_tagger, "fastjet, C/A alone", _fastjet_clustering, None),
    )
    for (name, ours, peer_name, peer, agree), (size, count) in product(works, SIZES):
        yield Case(
            f"{name}, {count:,} jets of {size}",
            count,
            Contender("jaxtag", partial(_ours, ours, size, count)),
            [Contender(peer_name, partial(_peer, peer, size, count), "fastjet")],
            agree,
        )
