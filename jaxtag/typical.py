"""What a sample's jets are like, as far as the choice of a tagger goes."""

from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxtag.data.spool import Spool
from jaxtag.errors import JaxtagError
from jaxtag.images import ETA_STEP, PHI_STEP
from jaxtag.images.pixels import PHI_CELLS
from jaxtag.inputs.particles import has_only_charges
from jaxtag.jets import Jets

USUAL_RADII = np.array([0.2, 0.4, 0.5, 0.6, 0.8, 1.0, 1.2, 1.5, 2.0])
JETS_TO_JUDGE = 4096
TOWER_EVIDENCE = 100

Column = Float[np.ndarray, "jets constituents"]


class Typical(NamedTuple):
    pt: float
    """The median of the scalar sums."""
    radius: float
    types: bool | Literal["charge"] = False
    towers: bool = False
    """Whether the constituents are towers of DeepTop's grid."""

    @classmethod
    def of(cls, jets: Jets | Spool) -> "Typical":
        """Judged from jets all over the sample."""
        if isinstance(jets, Spool):
            jets = next(jets.blocks(JETS_TO_JUDGE, seed=(0,)))[1]
        jets = jets[:: max(-(-len(jets) // JETS_TO_JUDGE), 1)]
        pt, eta, phi = (np.asarray(x, float) for x in (jets.pt, jets.eta, jets.phi))
        filled = pt.any(axis=1)
        if not filled.any():
            raise JaxtagError("the jets have no constituents")
        pt, eta, phi = (np.where(pt != 0, x, 0)[filled] for x in (pt, eta, phi))
        types: bool | Literal["charge"] = (
            "charge" if has_only_charges(jets) else jets.pid is not None
        )
        median = float(np.median(pt.sum(axis=1)))
        return cls(median, _radius(pt, eta, phi), types, _are_towers(pt, eta, phi))


def _radius(pt: Column, eta: Column, phi: Column) -> float:
    """The usual jet radius nearest to how far the constituents reach."""
    turn = np.exp(1j * phi)
    centre = (pt * eta).sum(axis=1, keepdims=True) / pt.sum(axis=1, keepdims=True)
    angle = np.angle(turn * (pt * turn).sum(axis=1, keepdims=True).conj())
    reach = (np.hypot(eta - centre, angle) * (pt != 0)).max(axis=1)
    return float(USUAL_RADII[np.abs(USUAL_RADII - np.quantile(reach, 0.75)).argmin()])


def _are_towers(pt: Column, eta: Column, phi: Column) -> bool:
    """Towers never share a cell of their own grid, but often one of a shifted grid."""

    def sharing(shift: float) -> int:
        row, column = np.floor(eta / ETA_STEP + shift), np.floor(phi / PHI_STEP + shift)
        cells = np.sort(np.where(pt != 0, row * PHI_CELLS + column % PHI_CELLS, np.nan), axis=1)
        return int(np.count_nonzero(np.diff(cells, axis=1) == 0))

    return sharing(0.5) > TOWER_EVIDENCE * (sharing(0) + 1)
