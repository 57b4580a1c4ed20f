"""Which jets a sample holds: how they are clustered, selected and matched to the truth."""

from dataclasses import asdict, dataclass
from typing import Any

from jaxtag._utils.errors import JaxtagError
from jaxtag.simulation.window import PtWindow

SMALLEST_RADIUS, LARGEST_RADIUS = 0.05, 3.0

# The paper drops the softest and hardest 15% of jets. Here each bin has one window for all samples,
# given in multiples of the bin's lower edge. If each sample were cut at its own quantiles, a network
# could tell the samples apart by where their pT ends.
TRIMS = {
    PtWindow(100, 110): (0.815, 1.159),
    PtWindow(200, 220): (0.819, 1.123),
    PtWindow(500, 550): (0.821, 1.093),
    PtWindow(1000, 1100): (0.824, 1.076),
}
QUARK_GLUON_BINS = tuple(TRIMS)
QUARK_GLUON_RADIUS = 0.4


@dataclass(frozen=True)
class JetDefinition:
    """How jets are clustered, with FastJet's anti-kT algorithm.

    Attributes:
        radius: The radius R, from 0.05 to 3.
        recluster: Whether each jet is replaced by the hardest Cambridge/Aachen jet of its constituents, as in DeepTop.
    """

    radius: float
    recluster: bool = False

    def __post_init__(self) -> None:
        if not SMALLEST_RADIUS <= self.radius <= LARGEST_RADIUS:
            raise JaxtagError(
                f"the jet radius must be from {SMALLEST_RADIUS:g} to {LARGEST_RADIUS:g}, not {self.radius}"
            )
        object.__setattr__(self, "radius", float(self.radius))


@dataclass(frozen=True)
class Selection:
    """Which of an event's jets in the pT window are kept.

    Attributes:
        max_eta: A jet's |η| must be below this.
        min_eta: A jet's |η| must be at least this.
        leading: A jet must be among this many hardest of its event, at any η. With None, any jet may be kept.
        rapidity: Whether the two cuts are on the rapidity, in place of η.
    """

    max_eta: float = 2.0
    min_eta: float = 0
    leading: int | None = None
    rapidity: bool = False

    def __post_init__(self) -> None:
        if not 0 <= self.min_eta < self.max_eta:
            raise JaxtagError(f"no jet has |η| from {self.min_eta:g} to {self.max_eta:g}")
        if self.leading is not None and self.leading < 1:
            raise JaxtagError(f"the number of leading jets must be at least 1, not {self.leading}")

    def jet_window(self, pt: PtWindow) -> tuple[float, float]:
        """Return the lowest and the highest pT of the jets that are kept, given the sample's ``pt``."""
        return pt.low, pt.high

    def describe(self, pt: PtWindow) -> dict[str, Any]:
        """Return the cuts that are in force as JSON values, given the sample's ``pt``."""
        return {name: cut for name, cut in asdict(self).items() if cut}


@dataclass(frozen=True)
class QuarkGluonSelection:
    """The quark/gluon paper's selection of Z+jet or dijet events. The sample's pT is then a bin for the partons."""

    z_plus_jet: bool
    paper_cuts: bool = True

    def jet_window(self, pt: PtWindow) -> tuple[float, float]:
        if pt not in TRIMS:
            raise JaxtagError(
                f"{pt} GeV is not a quark/gluon bin: choose from {', '.join(map(str, TRIMS))}"
            )
        low, high = TRIMS[pt]
        return low * pt.low, high * pt.low

    def describe(self, pt: PtWindow) -> dict[str, Any]:
        return {"jet_pt": self.jet_window(pt), "paper_cuts": self.paper_cuts}


@dataclass(frozen=True)
class Match:
    """Truth matching: a jet is kept only if it points at a certain particle of the hard process.

    Attributes:
        pid: The particle's PDG id, which stands for its antiparticle too. A resonance is taken as it is just before
            its decay, and a quark, gluon or lepton as it is before the shower. With None, every jet is kept.
        within: The largest ΔR from the jet's axis, in units of the jet radius.
        contained: Whether the quarks, gluons and charged leptons of its decay must lie as close too.
    """

    pid: int | None
    within: float = 1.0
    contained: bool = False

    def __post_init__(self) -> None:
        if not self.within > 0:
            raise JaxtagError(f"the matching distance must be positive, not {self.within}")
        if self.contained and not self.pid:
            raise JaxtagError("a decay can only be contained if a particle is matched: give its id")
        if self.pid and self.pid < 0:
            raise JaxtagError(
                f"matching does not tell particles from antiparticles: give {-self.pid} for both"
            )
        object.__setattr__(self, "pid", self.pid or None)

    def distance(self, radius: float) -> float:
        """Return the largest ΔR for jets of this ``radius``."""
        return round(self.within * radius, 9)
