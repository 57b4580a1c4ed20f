"""DeepTop's samples of fat jets: the processes, the calorimeter and the cuts."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any

from jaxtag._utils.errors import JaxtagError
from jaxtag.simulation.samples import BaseSample

COLLISION_ENERGY = 14_000.0
TOP_MASS = 173.0  # Pythia's
LIGHTEST, HEAVIEST = 100.0, 500.0
HIGHEST_FORWARD_ENERGY = 2_000.0  # beyond it, nearly every event would be vetoed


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
    # Pythia's own W′ is made at rest. A narrow W of the top's mass, beside a parton, is boosted.
    "wprime": Process(
        (
            "WeakBosonAndParton:qqbar2Wg = on",
            "WeakBosonAndParton:qg2Wq = on",
            f"24:m0 = {TOP_MASS:g}",
            "24:mWidth = 1.5",
            "24:doForceWidth = on",
            "24:onMode = off",
            "24:onIfAny = 1 2 3 4 5",
            "24:offIfAny = 6",
        ),
        label=1,
        match_to=24,
    ),
}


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
    """The jet radius, the range of |η|, and the largest ΔR to the truth particle."""

    radius: float = 1.5
    max_eta: float = 1.0
    match_radius: float = 1.2
    min_eta: float = 0.0


@dataclass(frozen=True)
class GenerationCuts:
    """Cuts that spare hopeless events, as fractions of the window's lower edge."""

    parton: float = 0.5
    """The lowest pT of the hard process."""
    cone: float = 0.85
    """The pT that a cone in the range of η must hold once the hard radiation is done; 0 keeps every event."""

    def __post_init__(self) -> None:
        if not (0.1 <= self.parton <= 1 and 0 <= self.cone <= 1):
            raise JaxtagError(f"{self}: parton must be from 0.1 to 1, and cone from 0 to 1")


@dataclass(frozen=True)
class Sample(BaseSample):
    """Fat calorimeter jets, with the pT window on the jets."""

    detector: Calorimeter = field(default_factory=Calorimeter)
    selection: FatJetSelection = field(default_factory=FatJetSelection)
    cuts: GenerationCuts = field(default_factory=GenerationCuts)
    mass: float | None = None
    """Of the top or the W′ in GeV, in place of 173."""

    processes = PROCESSES
    events_per_shard = 5_000

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.mass is not None and PROCESSES[self.process].match_to is None:
            raise JaxtagError(f"{self.process} has no resonance whose mass could be set")
        if self.mass is not None and not LIGHTEST <= self.mass <= HEAVIEST:
            raise JaxtagError(
                f"the mass must be from {LIGHTEST:g} to {HEAVIEST:g} GeV, not {self.mass}"
            )
        if not 0 <= self.selection.min_eta < self.selection.max_eta:
            raise JaxtagError(f"{self.selection} leaves no range of |η|")
        if self.selection.min_eta and self.pt.low > highest_forward_pt(self.selection.min_eta):
            raise JaxtagError(
                f"jets of {self.pt} GeV beyond |η| = {self.selection.min_eta:g} are too rare to simulate"
            )

    def pythia_settings(self) -> list[str]:
        process = PROCESSES[self.process]
        return [
            f"Beams:eCM = {COLLISION_ENERGY:g}",
            "PartonLevel:MPI = off",
            f"PhaseSpace:pTHatMin = {self.cuts.parton * self.pt.low:g}",
            *process.settings,
            *([f"{process.match_to}:m0 = {self.mass:g}"] if self.mass else []),
        ]

    def reconstruction(self) -> dict[str, Any]:
        return {
            "detector": asdict(self.detector),
            "selection": {name: cut for name, cut in asdict(self.selection).items() if cut},
            "cuts": asdict(self.cuts),
        }


def highest_forward_pt(min_eta: float) -> float:
    """The highest lower edge of a window that can be simulated beyond this |η|."""
    return HIGHEST_FORWARD_ENERGY / math.cosh(min_eta)
