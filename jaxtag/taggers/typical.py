"""What a sample's jets are like: their pT, their radius and their kind of constituent."""

from typing import Literal, NamedTuple

import jax
import numpy as np

from jaxtag._utils.errors import JaxtagError
from jaxtag.data.plausibility import apparent_radius, remark_on_radius, typical_pt, why_not_jets
from jaxtag.data.spool import Spool
from jaxtag.images import ETA_STEP, PHI_STEP
from jaxtag.images.pixels import PHI_CELLS
from jaxtag.inputs import Inputs
from jaxtag.inputs.particles import Types, has_only_charges
from jaxtag.jets import Jets
from jaxtag.jets.kinematics import host_distances
from jaxtag.jets.particle_types import charge_sign
from jaxtag.jets.pdg_ids import are_pdg_ids

USUAL_RADII = np.array([0.2, 0.4, 0.5, 0.6, 0.8, 1.0, 1.2, 1.5, 2.0])
JETS_TO_JUDGE = 4096
# Count the constituents within ΔR = NEAR of the hardest, and divide by those between NEAR and FAR.
# The ratio is 0.055 for towers, 0.125 for evenly spread points, and 0.3 to 1 for the particles of
# jets above 100 GeV.
NEAR, FAR = 0.04, 0.12
TOWER_RATIO, EVEN_RATIO, PARTICLE_RATIO = 0.085, 0.125, 0.2
TOWER_EVIDENCE = 100

Constituents = Literal["towers", "particles"]


class Typical(NamedTuple):
    """What a sample's jets are typically like, so that a tagger's inputs can be chosen to suit them.

    Attributes:
        pt: The median over the jets of the scalar sum of their constituents' pT, in GeV.
        radius: The jet radius R.
        types: True if the constituents have PDG ids, "charge" if only their charges are known, and otherwise False.
        towers: Whether the constituents are towers of DeepTop's grid of 0.1 × 5°.
    """

    pt: float
    radius: float
    types: Types = False
    towers: bool = False

    @classmethod
    def of(cls, jets: Jets | Spool, radius: float | None = None) -> "Typical":
        """Judge a sample from up to 4,096 jets that are spread all over it.

        Args:
            jets: A batch of jets, or a `Spool` of them.
            radius: The jet radius, if it is known. A warning is printed if it plainly does not fit the jets.
                Without it, the usual radius nearest to the constituents' reach is taken, and rows that do not
                look like jets are refused.

        Returns:
            The sample's typical pT, radius and kind of constituent.
        """
        jets = spread_over(jets, JETS_TO_JUDGE)
        if not len(jets):
            raise JaxtagError("the jets have no constituents")
        types: Types = "charge" if has_only_charges(jets) else has_types(jets)
        if radius is None:
            if cause := why_not_jets(jets):
                raise JaxtagError(
                    f"these rows are not jets: {cause}; to train on them even so, give a radius"
                )
            radius = USUAL_RADII[np.abs(USUAL_RADII - apparent_radius(jets)).argmin()]
        elif remark := remark_on_radius(jets, radius):
            print(remark)
        return cls(typical_pt(jets), float(radius), types, are_on_the_grid(jets))


def spread_over(jets: Jets | Spool, most: int, inputs: Inputs | None = None) -> Jets:
    """At most so many jets from all over the sample, on the host and without those that are empty for the inputs."""
    if isinstance(jets, Spool):
        jets = next(jets.blocks(most, seed=(0,)))[1]
    jets = jax.tree.map(np.asarray, jets[:: max(-(-len(jets) // most), 1)])
    return jets[(inputs or Inputs()).filled(jets)]


def has_types(jets: Jets) -> bool:
    return jets.pid is not None and are_pdg_ids(np.asarray(jets.pid[jets.pt != 0]))


def kind_of_constituent(jets: Jets) -> Constituents | None:
    """Return whether the constituents are "towers" or "particles", or None if the jets do not tell.

    Particles crowd around the hardest one, which towers of any grid cannot do.
    """
    hardest = np.arange(len(jets)), np.argmax(jets.pt, axis=1)
    distances = host_distances(jets, np.asarray(jets.eta[hardest]), np.asarray(jets.phi[hardest]))
    distances[hardest] = np.nan
    near = np.count_nonzero(distances < NEAR)
    far = np.count_nonzero(distances < FAR) - near
    if near < min(TOWER_RATIO * far, EVEN_RATIO * far - 3 * np.sqrt(EVEN_RATIO * far)):
        return "towers"
    crowded = near > max(
        PARTICLE_RATIO * far, TOWER_RATIO * far + 4 * np.sqrt(TOWER_RATIO * far) + 5
    )
    return "particles" if crowded else None


def charged_share(jets: Jets) -> float | None:
    """Return the share of the constituents that are charged, or None if their types are not known."""
    if jets.pid is None or not has_types(jets):
        return None
    return float(np.mean(charge_sign(jets.pid[jets.pt != 0]) != 0))


def are_on_the_grid(jets: Jets) -> bool:
    """Return whether the constituents are clearly towers of DeepTop's grid.

    Two towers never share a cell of their own grid, but often share one of a grid shifted by half a cell.
    """
    return _sharing_cells(jets, 0.5) > TOWER_EVIDENCE * (_sharing_cells(jets, 0) + 1)


def are_off_the_grid(jets: Jets) -> bool:
    """Return whether the constituents are clearly not towers of DeepTop's grid.

    If there are too few jets to tell, both this and `are_on_the_grid` are false.
    """
    return _sharing_cells(jets, 0) > 1 + _sharing_cells(jets, 0.5) / 10


def _sharing_cells(jets: Jets, shift: float) -> int:
    eta, phi = (np.where(jets.pt != 0, x, np.nan).astype(float) for x in (jets.eta, jets.phi))
    row, column = np.floor(eta / ETA_STEP + shift), np.floor(phi / PHI_STEP + shift)
    cells = np.sort(row * PHI_CELLS + column % PHI_CELLS, axis=1)
    return int(np.count_nonzero(np.diff(cells, axis=1) == 0))
