"""The range of pT in which jets are simulated."""

import re
from dataclasses import dataclass

from jaxtag._utils.errors import JaxtagError

LOWEST_PT, HIGHEST_PT, HIGHEST_EDGE = 5.0, 4_000.0, 14_000.0


@dataclass(frozen=True)
class PtWindow:
    """A range of transverse momentum in which jets are simulated.

    Attributes:
        low: The lower edge, from 5 to 4,000 GeV.
        high: The upper edge in GeV, which is above the lower and at most 14,000.
    """

    low: float
    high: float

    def __post_init__(self) -> None:
        if not self.low < self.high:
            raise JaxtagError(f"pT window {self} is empty: the lower edge comes first")
        if not LOWEST_PT <= self.low <= HIGHEST_PT:
            raise JaxtagError(
                f"pT window {self} cannot be simulated: the lower edge "
                f"must be between {LOWEST_PT:g} and {HIGHEST_PT:g} GeV"
            )
        if self.high > HIGHEST_EDGE:
            raise JaxtagError(
                f"pT window {self} ends above the collision energy; it is read in GeV"
            )
        # 350 and 350.0 must name the same cache.
        object.__setattr__(self, "low", float(self.low))
        object.__setattr__(self, "high", float(self.high))

    @classmethod
    def parse(cls, text: str) -> "PtWindow":
        """Return the window in GeV that ``text`` names, typed as ``350-450`` or pasted as ``350–450 GeV``."""
        edge = r"\s*(\d+(?:\.\d*)?)\s*"
        match = re.fullmatch(rf"{edge}[-\u2010-\u2015\u2212]{edge}(?:GeV\s*)?", text, re.IGNORECASE)
        if match is None:
            raise JaxtagError(f"pT window {text!r} is not LOW-HIGH in GeV, such as 350-450")
        return cls(float(match[1]), float(match[2]))

    def __str__(self) -> str:
        return f"{self.low:g}-{self.high:g}"
