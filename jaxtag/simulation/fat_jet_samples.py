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
            # Initial-state radiation stays below the hard scale, as it does for dijets. Without this
            # limit it makes hard gluon jets beside slow tops. Those pass the truth matching, and any
            # cut on the pT of the hard process would lose some of them.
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
    """The energy resolution and thresholds of one calorimeter layer.

    The resolution is σ² = (constant E)² + stochastic² E + noise², with E in GeV.

    Attributes:
        constant: The constant term, as a fraction of the energy.
        stochastic: The stochastic term, in √GeV.
        noise: The noise term, in GeV.
        min_energy: The lowest measured energy that the layer keeps in a tower, in GeV.
        min_significance: The lowest measured energy that it keeps, in units of σ at that energy.
    """

    constant: float
    stochastic: float
    noise: float
    min_energy: float
    min_significance: float = 1.0


@dataclass(frozen=True)
class Calorimeter:
    """A calorimeter of towers behind a solenoid, whose field bends charged particles on their way to it.

    Attributes:
        field: The magnetic field along the beam, in tesla.
        radius: The solenoid's radius, in metres.
        half_length: Half of its length, in metres.
        max_eta: The |η| up to which there are towers.
        eta_cells: The number of towers of equal width from −``max_eta`` to ``max_eta``.
        phi_cells: The number of towers around the beam.
        ecal: The electromagnetic layer.
        hcal: The hadronic layer.
        min_tower_energy: The energy that a tower's two layers together must exceed, from 0 to 100 GeV.
    """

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
    """How fat jets are clustered, and which of them are kept.

    Attributes:
        radius: The radius R with which the towers are clustered by anti-kT, and then reclustered by Cambridge/Aachen.
        max_eta: A jet's |η| must be below this.
        match_radius: A signal jet must lie within this ΔR of a true top quark or W′.
        min_eta: A jet's |η| must be at least this.
    """

    radius: float = 1.5
    max_eta: float = 1.0
    match_radius: float = 1.2
    min_eta: float = 0.0


@dataclass(frozen=True)
class GenerationCuts:
    """Cuts that save time by dropping events which are very unlikely to give a jet in the pT window.

    Both are fractions of the window's lower edge.

    Attributes:
        parton: The lowest pT of the hard process, from 0.1 to 1.
        cone: The pT that a cone in the selected range of η must hold once the hard radiation is done, from 0 to
            1. With 0, every event is kept.
    """

    parton: float = 0.5
    cone: float = 0.85

    def __post_init__(self) -> None:
        if not (0.1 <= self.parton <= 1 and 0 <= self.cone <= 1):
            raise JaxtagError(f"{self}: parton must be from 0.1 to 1, and cone from 0 to 1")


@dataclass(frozen=True)
class Sample(BaseSample):
    """The definition of a sample of fat calorimeter jets as in DeepTop, from proton collisions at 14 TeV.

    Attributes:
        process: "top" for hadronic top pairs, "qcd" for dijets, or "wprime" for a boosted W′ that decays to two
            quarks. QCD jets get the label 0, and the others 1.
        pt: The window on the reconstructed jets' pT, in GeV.
        seed: The random seed, from 0 to 2³² − 1.
        detector: The calorimeter.
        selection: The jet radius, the range of |η|, and the matching to the true particle.
        cuts: The cuts that drop hopeless events early.
        mass: The mass of the top quark or the W′ in place of 173 GeV, from 100 to 500 GeV.
    """

    detector: Calorimeter = field(default_factory=Calorimeter)
    selection: FatJetSelection = field(default_factory=FatJetSelection)
    cuts: GenerationCuts = field(default_factory=GenerationCuts)
    mass: float | None = None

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
    """Return the highest lower edge of a pT window, in GeV, that can be simulated for jets beyond |η| = ``min_eta``."""
    return HIGHEST_FORWARD_ENERGY / math.cosh(min_eta)
