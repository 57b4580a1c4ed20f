"""Whether what a file's first rows hold can be jets, and in which unit."""

import numpy as np
from jaxtyping import Float

from jaxtag._utils.errors import JaxtagError
from jaxtag.data.table import JetTable
from jaxtag.jets import Jets
from jaxtag.jets.kinematics import host_axes, host_distances

ROWS_TO_JUDGE = 100
# In GeV, the first is past the LHC. In MeV, the second is below any jet.
SURELY_MEV, SURELY_GEV = 15_000.0, 5_000.0
SOFTEST_TYPICAL_PT = 5.0
# Even pile-up in a jet of R = 2 lies nearer than this, and no jet's momenta cancel so far.
WIDEST_TYPICAL_DISTANCE, LEAST_PT_SHARE = 1.5, 0.4
FEWEST_ENTRIES, FEWEST_CONSTITUENTS = (
    20,
    100,
)  # to tell jets from other rows, and to judge their shape
# In towers, particle flow and particles alike, from R = 0.4 to 1.5 and from 20 GeV to 1.5 TeV,
# 95% of the constituents lie within 0.87 R. The farthest are soft tracks that the field bent inwards.
MOST_CONSTITUENTS, THEIR_REACH = 0.95, 0.87
SMALLEST_RADIUS, RADIUS_FACTOR = 0.1, 1.4
HEAVIEST_PARTICLE = 50.0  # in GeV; a pion is heavier in MeV
ANY_JETS = "--any-jets reads it as it is"


def typical_pt(jets: Jets | JetTable) -> float:
    """The median of the jets' scalar sums, for jets that are not empty; NaN without any."""
    if isinstance(jets, JetTable):
        sums = np.bincount(np.repeat(np.arange(len(jets)), jets.count), jets.constituents["pt"])
    else:
        sums = np.sum(jets.pt, axis=1)
    return float(np.median(sums[sums > 0])) if sums.any() else np.nan


def apparent_radius(jets: Jets) -> float:
    """The jet radius, as the constituents' distances from their axes show it."""
    distances = host_distances(jets, *host_axes(jets)[1:])[jets.pt != 0]
    return max(float(np.quantile(distances, MOST_CONSTITUENTS) / THEIR_REACH), SMALLEST_RADIUS)


def radius_outside(jets: Jets, narrowest: float, widest: float) -> float | None:
    """The `apparent_radius` of jets that are not empty, if it is plainly outside this range."""
    if np.count_nonzero(jets.pt) < FEWEST_CONSTITUENTS:
        return None
    found, margin = apparent_radius(jets), RADIUS_FACTOR * (1 + 8 / len(jets))  # wider for few jets
    return None if narrowest / margin <= found <= widest * margin else found


def remark_on_radius(jets: Jets, radius: float) -> str | None:
    """If a radius that the user gave is plainly not that of these jets."""
    if (found := radius_outside(jets[np.any(jets.pt, axis=1)], radius, radius)) is None:
        return None
    return f"WARNING: the radius given is {radius:g}, but these jets' constituents reach to about {found:.2g}."


def require_one_unit(jets: Jets) -> None:
    real = jets.pt > 0
    heavy = jets.mass[real] > np.maximum(jets.pt[real], HEAVIEST_PARTICLE)
    if heavy.sum() > max(FEWEST_ENTRIES, len(heavy) / 10):
        raise JaxtagError(
            f"{heavy.mean():.0%} of its constituents have a mass above both {HEAVIEST_PARTICLE:g} GeV and their pT: "
            f"give the mass or energy in the unit of the momenta; {ANY_JETS}"
        )


def why_not_jets(jets: Jets) -> str | None:
    """The evidence, if the rows' entries point in all directions."""
    jets = jets[np.any(jets.pt, axis=1)]
    real = jets.pt > 0
    if real.sum() < FEWEST_ENTRIES:
        return None
    jet_pt, *axis = host_axes(jets)
    spread = np.median(host_distances(jets, *axis)[real])
    share = np.median(jet_pt / jets.pt.sum(axis=1))
    if spread <= WIDEST_TYPICAL_DISTANCE and share >= LEAST_PT_SHARE:
        return None
    return (
        f"their entries typically lie ΔR = {spread:.1f} from their axis, and add up to {share:.0%} of their "
        "summed pT. They may be whole events, which need clustering first, or arrays of (constituents, jets), "
        "which need transposing"
    )


def require_jets_in_rows(pt: Float[np.ndarray, "rows columns"]) -> None:
    """Refuse an array whose columns, and not its rows, fall in pT or end in padding, as jets' constituents do."""

    def falls(values: np.ndarray) -> bool:
        return bool((values[:, 1:] <= values[:, :-1]).all())

    real = pt > 0
    if min(pt.shape) < 5 or real.sum() < FEWEST_ENTRIES:
        return
    lengths = len(np.unique(real.sum(axis=0)))  # a few holes in the last row are no evidence
    if (falls(pt.T) and not falls(pt)) or (falls(real.T) and not falls(real) and lengths >= 4):
        raise JaxtagError(
            f"its arrays seem to be (constituents, jets): transpose them, so that each row is a jet; {ANY_JETS}"
        )
