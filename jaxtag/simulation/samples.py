"""What defines a simulated sample: process, pT window, detector, jet selection and seed."""

import hashlib
import json
import re
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from typing import Any, Literal, get_args

from jaxtag.errors import JaxtagError

# Raise this with any change that alters the jets of an unchanged Sample: it names the cache.
REVISION = 1

COLLISION_ENERGY = 14_000.0
LOWEST_PT, HIGHEST_PT = 100.0, 4_000.0

Split = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = get_args(Split)


@dataclass(frozen=True)
class Process:
    """A hard process, and how its jets are labelled."""

    settings: tuple[str, ...]
    label: int
    match_to: int | None = None
    """The PDG id of the particle that a jet must point at."""


PROCESSES = {
    "top": Process(
        (
            "Top:gg2ttbar = on",
            "Top:qqbar2ttbar = on",
            "24:onMode = off",
            "24:onIfAny = 1 2 3 4 5",
            # Initial-state radiation stays below the hard scale, as it does for dijets. Unlimited,
            # it makes gluon jets beside slow tops, which pass the matching and no parton cut spares.
            "SpaceShower:pTmaxMatch = 1",
        ),
        label=1,
        match_to=6,
    ),
    "qcd": Process(("HardQCD:all = on",), label=0),
}


@dataclass(frozen=True)
class PtWindow:
    """A range of jet pT in GeV."""

    low: float
    high: float

    def __post_init__(self) -> None:
        if not self.low < self.high:
            raise JaxtagError(f"pT window {self} is empty: the lower edge comes first")
        if not LOWEST_PT <= self.low <= HIGHEST_PT:
            raise JaxtagError(
                f"pT window {self} cannot be simulated: for fat jets at 14 TeV, the lower edge "
                f"must be between {LOWEST_PT:g} and {HIGHEST_PT:g} GeV"
            )
        if self.high > COLLISION_ENERGY:
            raise JaxtagError(
                f"pT window {self} ends above the collision energy; it is read in GeV"
            )
        # 350 and 350.0 must name the same cache.
        object.__setattr__(self, "low", float(self.low))
        object.__setattr__(self, "high", float(self.high))

    @classmethod
    def parse(cls, text: str) -> "PtWindow":
        """Read a window as it is typed, such as ``350-450``, or pasted from a paper."""
        edge = r"\s*(\d+(?:\.\d*)?)\s*"
        match = re.fullmatch(rf"{edge}[-\u2010-\u2015\u2212]{edge}(?:GeV\s*)?", text, re.IGNORECASE)
        if match is None:
            raise JaxtagError(f"pT window {text!r} is not LOW-HIGH in GeV, such as 350-450")
        return cls(float(match[1]), float(match[2]))

    def __str__(self) -> str:
        return f"{self.low:g}-{self.high:g}"


@dataclass(frozen=True)
class Layer:
    """One calorimeter layer, with σ² = (constant E)² + stochastic² E + noise², E in GeV."""

    constant: float
    stochastic: float
    noise: float
    min_energy: float
    min_significance: float = 1.0


@dataclass(frozen=True)
class Calorimeter:
    """Towers behind a solenoid. Lengths are in metres, the field in tesla, energies in GeV."""

    field: float = 3.8
    radius: float = 1.29
    half_length: float = 3.0
    max_eta: float = 3.0
    eta_cells: int = 60
    phi_cells: int = 72
    ecal: Layer = Layer(constant=0.008, stochastic=0.11, noise=0.40, min_energy=0.5)
    hcal: Layer = Layer(constant=0.05, stochastic=1.5, noise=0.0, min_energy=1.0)
    min_tower_energy: float = 1.0

    def __post_init__(self) -> None:
        if not 0 <= self.min_tower_energy <= 100:
            raise JaxtagError(
                f"the tower threshold must be from 0 to 100 GeV, not {self.min_tower_energy}"
            )


@dataclass(frozen=True)
class FatJetSelection:
    """The jet radius, the largest |η|, and the largest ΔR to the truth particle."""

    radius: float = 1.5
    max_eta: float = 1.0
    match_radius: float = 1.2


@dataclass(frozen=True)
class GenerationCuts:
    """Cuts that spare hopeless events, as fractions of the window's lower edge."""

    parton: float = 0.5
    """The lowest pT of the hard process."""
    cone: float = 0.85
    """The pT that a central cone must hold once the hard radiation is done; 0 keeps every event."""

    def __post_init__(self) -> None:
        if not (0.1 <= self.parton <= 1 and 0 <= self.cone <= 1):
            raise JaxtagError(f"{self}: parton must be from 0.1 to 1, and cone from 0 to 1")


@dataclass(frozen=True)
class Sample:
    """Everything that determines a sample's jets."""

    process: str
    pt: PtWindow
    seed: int = 0
    detector: Calorimeter = field(default_factory=Calorimeter)
    selection: FatJetSelection = field(default_factory=FatJetSelection)
    cuts: GenerationCuts = field(default_factory=GenerationCuts)

    def __post_init__(self) -> None:
        if self.process not in PROCESSES:
            raise JaxtagError(
                f"unknown sample {self.process!r}: choose from {', '.join(PROCESSES)}"
            )
        if not 0 <= self.seed < 2**32:
            raise JaxtagError(f"seed {self.seed} is not between 0 and {2**32 - 1}")

    def pythia_settings(self) -> list[str]:
        """Every departure from Pythia's defaults, except the seed."""
        return [
            f"Beams:eCM = {COLLISION_ENERGY:g}",
            "PartonLevel:MPI = off",
            f"PhaseSpace:pTHatMin = {self.cuts.parton * self.pt.low:g}",
            *PROCESSES[self.process].settings,
        ]

    def describe(self) -> dict[str, Any]:
        """The sample's definition as JSON values, for provenance."""
        return {
            "process": self.process,
            "pt": [self.pt.low, self.pt.high],
            "seed": self.seed,
            "detector": asdict(self.detector),
            "selection": asdict(self.selection),
            "cuts": asdict(self.cuts),
            "pythia": self.pythia_settings(),
            "pythia_version": version("pythia8mc"),
            "revision": REVISION,
        }

    def cache_name(self) -> str:
        """A folder name that changes whenever the jets would."""
        digest = hashlib.sha256(json.dumps(self.describe(), sort_keys=True).encode()).hexdigest()
        return f"{self.process}-{self.pt}-seed{self.seed}-{digest[:12]}"
