"""What a tagger's training jets were like, and the check of other jets against that."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from jaxtag._utils.errors import UnlikeJetsError
from jaxtag.data.plausibility import FEWEST_CONSTITUENTS, apparent_radius, radius_outside
from jaxtag.inputs import Inputs
from jaxtag.jets import Jets
from jaxtag.jets.kinematics import host_axes, host_pt
from jaxtag.taggers import typical
from jaxtag.taggers.balancing.difference import is_centred

JETS_TO_JUDGE, FEWEST_LATER_JETS, FEWEST_TO_PLACE = 256, 100, 8
UNIT_FACTOR, PT_MARGIN = 50.0, 1.05
STRAY_SHARE = 0.0005  # of the training jets, at each end of their range of pT
ALL_CHARGED, PARTLY_CHARGED = 0.99, 0.85


@dataclass(frozen=True)
class Domain:
    """A summary of a tagger's training jets, against which other jets are checked.

    Whatever is None is not known, and is not checked.

    Attributes:
        pt: The lowest, the median and the highest pT of the jets in GeV, leaving out 0.05% of them at each end.
        radius: The jet radius of each class as its constituents show it, in rising order.
        constituents: Whether the constituents were "towers" or "particles".
        charged_share: The share of the constituents that were charged, in the class where it was largest.
        on_tower_grid: Whether they were towers of DeepTop's grid, and the tagger's inputs rely on that.
    """

    pt: Sequence[float] | None = None
    radius: Sequence[float] | None = None
    constituents: typical.Constituents | None = None
    charged_share: float | None = None
    on_tower_grid: bool = False

    @classmethod
    def of(
        cls, pt: Float[np.ndarray, " jets"], classes: Sequence[Jets], *, uses_tower_grid: bool
    ) -> "Domain":
        """Summarise a tagger's training jets.

        Args:
            pt: The pT of all the training jets, in GeV.
            classes: Some jets of each class, none of them empty.
            uses_tower_grid: Whether the tagger's inputs rely on DeepTop's grid of towers.

        Returns:
            The summary.
        """
        low, high = np.quantile(pt, [STRAY_SHARE, 1 - STRAY_SHARE], method="nearest")
        kinds = set(map(typical.kind_of_constituent, classes)) - {None}
        shares = [x for jets in classes if (x := typical.charged_share(jets)) is not None]
        return cls(
            [float(f"{x:.4g}") for x in (low, np.median(pt), high)],
            sorted(round(apparent_radius(jets), 3) for jets in classes),
            kinds.pop() if len(kinds) == 1 else None,
            # Where one class is all tracks, or has few constituents, any share is possible.
            round(max(shares), 3)
            if shares and not min(shares) < PARTLY_CHARGED < max(shares)
            else None,
            uses_tower_grid and all(map(typical.are_on_the_grid, classes)),
        )

    def mismatch(self, jets: Jets) -> str | None:
        """Check whether jets differ grossly from the training jets.

        It compares the units of their momenta, their radius, their kind of constituent, their charged share and
        their grid of towers.

        Args:
            jets: A batch of jets, none of them empty.

        Returns:
            A description of the first difference that is found, or None if there is none.
        """
        return self._other_units(jets) or self._other_shape(jets) or self._off_the_grid(jets)

    def _other_units(self, jets: Jets) -> str | None:
        if self.pt is None:
            return None
        (low, median, high), found = self.pt, np.median(host_pt(jets))
        if min(low, median / UNIT_FACTOR) <= found <= max(high, median * UNIT_FACTOR):
            return None
        return (
            f"their pT is about {found:,.4g}, and that of the training jets {median:g} GeV, "
            "so they seem to be in other units than GeV"
        )

    def _other_shape(self, jets: Jets) -> str | None:
        if np.count_nonzero(jets.pt) < FEWEST_CONSTITUENTS:
            return None
        if self.radius and (found := radius_outside(jets, self.radius[0], self.radius[-1])):
            return f"their radius is about R = {found:.2g}, and that of the training jets {self.radius[-1]:.2g}"
        kind = typical.kind_of_constituent(jets)
        if self.constituents and kind and kind != self.constituents:
            return (
                f"their constituents are {kind}, and those of the training jets {self.constituents}"
            )
        share, trained = typical.charged_share(jets), self.charged_share
        if (
            share is not None
            and trained is not None
            and (min(share, trained) < PARTLY_CHARGED and max(share, trained) > ALL_CHARGED)
        ):
            return f"{share:.0%} of their constituents are charged, and {trained:.0%} of the training jets' were"
        return None

    def _off_the_grid(self, jets: Jets) -> str | None:
        if not (self.on_tower_grid and typical.are_off_the_grid(jets)):
            return None
        return (
            "the tagger reads towers on a fixed grid of 0.1 × 5°, and these constituents do not lie on it, "
            "as happens when η and φ are relative to the jet's axis"
        )


class DomainCheck:
    """A running check of one sample against a tagger's training jets. Call it on each block of the sample.

    It refuses a gross mismatch, and counts the jets outside the trained range of pT.

    Args:
        domain: The summary of the training jets.
        inputs: The tagger's inputs, if the units of their extra columns are to be checked too.
        any_jets: Whether to accept a gross mismatch. Jets outside the range of pT are still counted.
    """

    def __init__(
        self, domain: Domain, *, any_jets: bool = False, inputs: Inputs | None = None
    ) -> None:
        self.domain, self.any_jets, self.inputs = domain, any_jets, inputs or Inputs()
        self.jets = self.outside = 0
        self._judged: set[int] = set()

    def __call__(self, jets: Jets, group: int = 0) -> None:
        """Check one block of jets, and raise an error if they are grossly unlike the training jets.

        Args:
            jets: The block.
            group: The number of the part of the sample, such as a class, that the block belongs to. Each
                group's first block is judged however small it is, and later ones only if they are large enough
                to tell.
        """
        sample = typical.spread_over(jets, JETS_TO_JUDGE, self.inputs)
        # A last block of only a few jets is not representative, so it is not judged.
        is_telling = len(sample) >= (FEWEST_LATER_JETS if group in self._judged else 1)
        is_judged = is_telling and not self.any_jets
        if is_judged and (
            cause := self.domain.mismatch(sample)
            or self.inputs.unit_mismatch(sample)
            or self._lost_eta(sample)
        ):
            raise UnlikeJetsError(
                f"these jets are unlike those that the tagger was trained on: {cause}. "
                "To score them even so, pass --any-jets (in Python, any_jets=True)"
            )
        self._judged |= {group} if is_telling else set()
        self.jets += len(jets)
        if self.domain.pt is not None:
            (low, _, high), pt = self.domain.pt, host_pt(jets)
            outside = (pt > 0) & ((pt < low / PT_MARGIN) | (pt > high * PT_MARGIN))
            self.outside += int(outside.sum())

    def _lost_eta(self, jets: Jets) -> str | None:
        reads_eta = getattr(self.inputs, "jet_eta", False)
        if reads_eta and len(jets) >= FEWEST_TO_PLACE and is_centred(host_axes(jets)):
            return "the tagger reads each jet's η, and these all lie at 0, as when η is relative to the jet's axis"
        return None

    def remark(self) -> str | None:
        """Return a warning of how many jets so far lie over 5% outside the trained range of pT, or None if none do."""
        if self.domain.pt is None or not self.outside:
            return None
        low, _, high = self.domain.pt
        return (
            f"{self.outside:,} of {self.jets:,} jets lie outside the trained pT range of "
            f"{low:g} to {high:g} GeV, by over {PT_MARGIN - 1:.0%}"
        )
