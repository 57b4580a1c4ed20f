"""The anti-kT jets of rows that are whole events."""

import fastjet
import numpy as np
from jaxtyping import Int

from jaxtag.data.finder import Groups, axis, cluster
from jaxtag.data.table import JetTable

NEUTRINOS = (12, 14, 16)


def find_jets(
    events: JetTable, radius: float, min_pt: float
) -> tuple[JetTable, Int[np.ndarray, " events"], int]:
    """The jets with their events' columns, hardest first; how many each event has; and the neutrinos left out."""
    particles = events.constituents
    pt, eta, phi = (particles[name].astype(float) for name in ("pt", "eta", "phi"))
    pz, mass = pt * np.sinh(eta), np.maximum(particles.get("mass", 0), 0, dtype=float)
    energy = np.sqrt(pt**2 + pz**2 + mass**2)
    momentum = np.array([pt * np.cos(phi), pt * np.sin(phi), pz, energy])

    visible = ~np.isin(np.abs(particles.get("pid", np.zeros(len(pt), int))), NEUTRINOS)
    owner = np.repeat(np.arange(len(events)), events.count)
    groups = Groups(np.flatnonzero(visible), np.bincount(owner[visible], minlength=len(events)))
    jets, event = cluster(momentum, groups, fastjet.antikt_algorithm, radius, min_pt)

    total = jets.total(momentum) if len(event) else np.zeros((4, 0))
    jet_mass = np.sqrt(np.maximum(total[3] ** 2 - (total[:3] ** 2).sum(axis=0), 0))
    own = dict(
        zip(("jet_pt", "jet_eta", "jet_phi", "jet_mass"), (*axis(total), jet_mass), strict=True)
    )
    order = np.lexsort((-own["jet_pt"], event))
    place = np.repeat(np.argsort(order), jets.size)
    # Positive floats are in the order of their bits, so one sort serves both the jets and their constituents.
    softness = ~particles["pt"][jets.member].view(np.uint32)
    members = jets.member[np.argsort(place << 32 | softness, kind="stable")]
    table = JetTable(
        jets.size[order],
        {name: x[members] for name, x in particles.items()},
        {name: x[event] for name, x in events.columns.items()}
        | {name: x[order].astype(np.float32) for name, x in own.items()},
    )
    return table, np.bincount(event, minlength=len(events)), int((~visible).sum())
