import fastjet
import numpy as np
import pytest

from jaxtag import Jets


@pytest.fixture(scope="session")
def pseudojets():
    """One jet's constituents for FastJet's classic interface, with their slots as user indices."""

    def convert(jet):
        particles = []
        for slot in np.flatnonzero(jet.pt):
            pt, eta, phi, mass = (float(x[slot]) for x in (jet.pt, jet.eta, jet.phi, jet.mass))
            energy = np.hypot(pt * np.cosh(eta), mass)
            particles.append(
                fastjet.PseudoJet(pt * np.cos(phi), pt * np.sin(phi), pt * np.sinh(eta), energy)
            )
            particles[-1].set_user_index(int(slot))
        return particles

    return convert


@pytest.fixture(scope="session")
def narrow(pf):
    """Real jets, boosted to 3 TeV and a fifteenth of their width, and moved across φ = π."""
    jets = pf.jets[:40]
    turn = np.angle(np.exp(1j * (jets.phi - jets.phi[:, :1])))
    eta = jets.eta[:, :1] + (jets.eta - jets.eta[:, :1]) / 15
    return Jets.from_pt_eta_phi(
        15 * jets.pt, eta, np.angle(-np.exp(1j * turn / 15)), jets.mass, jets.pid
    )


@pytest.fixture(scope="session")
def mixed(fat, pf, narrow):
    """Forty jets each of calorimeter towers, massive particle-flow objects, and narrow ones."""
    parts = fat.jets[:40], pf.jets[:40], narrow
    width = max(part.pt.shape[1] for part in parts)
    return Jets.from_pt_eta_phi(
        *(
            np.concatenate(
                [
                    np.pad(getattr(part, name), ((0, 0), (0, width - part.pt.shape[1])))
                    for part in parts
                ]
            )
            for name in ("pt", "eta", "phi", "mass")
        )
    )
