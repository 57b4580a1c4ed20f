"""The quark/gluon paper's samples: Z+jet and dijet events, real and pure, in four bins of pT."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from jaxtag._utils.errors import JaxtagError
from jaxtag._utils.files import checksum
from jaxtag.simulation.samples import BaseSample, PtWindow

COLLISION_ENERGY = 13_000.0
RADIUS = 0.4
LHE_REVISION = 2  # as `samples.REVISION`, for the way in which Les Houches files are read

# The paper drops the softest and hardest 15% of jets. One window per bin, in multiples of its lower
# edge, serves all samples: each sample's own quantiles would be edges for a network to learn.
TRIMS = {
    PtWindow(100, 110): (0.815, 1.159),
    PtWindow(200, 220): (0.819, 1.123),
    PtWindow(500, 550): (0.821, 1.093),
    PtWindow(1000, 1100): (0.824, 1.076),
}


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
    """Particle-flow jets of R = 0.4, with the pT window on the hard process's partons."""

    lhe: Path | None = None
    """A Les Houches file of the hard process, in place of Pythia's own matrix elements."""
    paper_cuts: bool = True
    """Without them there is no heavy-quark veto, and any of the leading jets in range is kept."""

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
        """The range of the jets' corrected pT in GeV."""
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
                "radius": RADIUS,
                "jet_pt": self.jet_window(),
                "paper_cuts": self.paper_cuts,
            },
            **(
                {"lhe_sha256": checksum(self.lhe), "lhe_revision": LHE_REVISION} if self.lhe else {}
            ),
        }
