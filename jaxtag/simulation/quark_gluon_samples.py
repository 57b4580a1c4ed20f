"""The quark/gluon paper's samples: Z+jet and dijet events, real and pure, in four bins of pT."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from jaxtag._utils.errors import JaxtagError
from jaxtag._utils.files import checksum
from jaxtag.simulation.samples import BaseSample, PtWindow

COLLISION_ENERGY = 13_000.0
QUARK_GLUON_RADIUS = 0.4
LHE_REVISION = 2  # as `samples.REVISION`, for the way in which Les Houches files are read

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


class Process(NamedTuple):
    subprocesses: tuple[str, ...]
    label: int
    has_z: bool = False


_ZQ, _ZG = ("WeakBosonAndParton:qg2gmZq",), ("WeakBosonAndParton:qqbar2gmZg",)
_QQ = ("HardQCD:qq2qq", "HardQCD:gg2qqbar", "HardQCD:qqbar2qqbarNew")
_GG = ("HardQCD:gg2gg", "HardQCD:qqbar2gg")
PROCESSES = {
    "zjet": Process(_ZQ + _ZG, label=1, has_z=True),
    "dijet": Process((*_QQ, "HardQCD:qg2qg", *_GG), label=0),
    "zq": Process(_ZQ, label=1, has_z=True),
    "zg": Process(_ZG, label=0, has_z=True),
    "qq": Process(_QQ, label=1),
    "gg": Process(_GG, label=0),
}


@dataclass(frozen=True)
class QuarkGluonSample(BaseSample):
    """The definition of a sample of anti-kT particle-flow jets of R = 0.4, from proton collisions at 13 TeV.

    Attributes:
        process: "zjet" or "dijet" for the realistic mixtures, "zq" or "qq" for pure quark jets, and "zg" or
            "gg" for pure gluon jets. Jets of "zjet", "zq" and "qq" get the label 1, and the others 0.
        pt: The window on the pT of the hard process's partons: 100–110, 200–220, 500–550 or 1000–1100 GeV. The
            jets' own range is `jet_window`.
        seed: The random seed, from 0 to 2³² − 1.
        lhe: A Les Houches file of the hard process, in place of Pythia's own matrix elements.
        paper_cuts: Whether to apply the quark/gluon paper's event selection. Without it there is no heavy-quark
            veto, and any of the leading jets in range is kept.
    """

    lhe: Path | None = None
    paper_cuts: bool = True

    processes = PROCESSES
    events_per_shard = 1_000

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.pt not in TRIMS:
            raise JaxtagError(
                f"{self.pt} GeV is not a quark/gluon bin: choose from {', '.join(map(str, TRIMS))}"
            )
        if self.lhe is not None:
            object.__setattr__(self, "lhe", Path(self.lhe).expanduser().absolute())

    def jet_window(self) -> tuple[float, float]:
        """Return the lowest and the highest pT of the jets that are kept, in GeV and after the energy correction."""
        low, high = TRIMS[self.pt]
        return low * self.pt.low, high * self.pt.low

    def pythia_settings(self) -> list[str]:
        process = PROCESSES[self.process]
        decays = ["23:onMode = off", "23:onIfAny = 13"] if process.has_z else []
        if self.lhe:
            return ["Beams:frameType = 4", *decays]
        return [
            f"Beams:eCM = {COLLISION_ENERGY:g}",
            f"PhaseSpace:pTHatMin = {self.pt.low:g}",
            f"PhaseSpace:pTHatMax = {self.pt.high:g}",
            "WeakZ0:gmZmode = 2" if process.has_z else "HardQCD:nQuarkNew = 3",
            *(f"{name} = on" for name in process.subprocesses),
            *decays,
        ]

    def reconstruction(self) -> dict[str, Any]:
        return {
            "detector": "CMS particle flow",
            "selection": {
                "radius": QUARK_GLUON_RADIUS,
                "jet_pt": self.jet_window(),
                "paper_cuts": self.paper_cuts,
            },
            **(
                {"lhe_sha256": checksum(self.lhe), "lhe_revision": LHE_REVISION} if self.lhe else {}
            ),
        }
