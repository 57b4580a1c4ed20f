"""The detectors that a sample can have. `jaxtag.simulation.response` works out what they see."""

from dataclasses import asdict, dataclass
from typing import Any, ClassVar

from jaxtag._utils.errors import JaxtagError

KINEMATICS = ("pt", "eta", "phi")
IDENTITY = ("mass", "pid")
IMPACT_PARAMETERS = ("d0", "dz", "d0_error", "dz_error")
CARD_TITLES = {"atlas": "ATLAS", "cms": "CMS", "jetclass": "JetClass"}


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

    columns: ClassVar[tuple[str, ...]] = KINEMATICS
    pileup_density: ClassVar[float] = 0.6

    def __post_init__(self) -> None:
        if not 0 <= self.min_tower_energy <= 100:
            raise JaxtagError(
                f"the tower threshold must be from 0 to 100 GeV, not {self.min_tower_energy}"
            )

    def describe(self) -> dict[str, Any]:
        """Return the settings as JSON values."""
        return asdict(self)


@dataclass(frozen=True)
class ParticleFlow:
    """A tracker and two calorimeters, combined into particle-flow candidates as Delphes does.

    Tracks keep their PDG id and mass, and have the extra columns ``d0``, ``dz``, ``d0_error`` and ``dz_error`` in
    mm. Photons have the id 22, neutral hadrons 130, and both have zeros in those columns.

    Attributes:
        card: "atlas" for the ATLAS card of Delphes 3.3.2, "cms" for the CMS card of 3.5.1, or "jetclass" for
            JetClass's variant of that, in which a track's energy comes from the calorimeter.
        kinematics_only: Whether to store only pT, η and φ, as the top tagging reference set does.
    """

    card: str = "cms"
    kinematics_only: bool = False

    def __post_init__(self) -> None:
        if self.card not in CARD_TITLES:
            raise JaxtagError(f"unknown card {self.card!r}: choose from {', '.join(CARD_TITLES)}")

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that each constituent has."""
        return KINEMATICS + (() if self.kinematics_only else IDENTITY + IMPACT_PARAMETERS)

    @property
    def pileup_density(self) -> float:
        """The pT that one pile-up collision adds to central jets, in GeV per unit area."""
        return 0.55 if self.card == "atlas" else 0.34

    def describe(self) -> str:
        """Return the detector's name in words."""
        return (
            f"{CARD_TITLES[self.card]} particle flow" + ", kinematics only" * self.kinematics_only
        )


@dataclass(frozen=True)
class NoDetector:
    """Pythia's visible final particles as they are, with their PDG ids and masses."""

    columns: ClassVar[tuple[str, ...]] = KINEMATICS + IDENTITY
    pileup_density: ClassVar[float] = 0.43

    def describe(self) -> str:
        """Return the detector's name in words."""
        return "none"


Detector = Calorimeter | ParticleFlow | NoDetector
DETECTORS: dict[str, Detector] = {
    **{card: ParticleFlow(card) for card in CARD_TITLES},
    "calorimeter": Calorimeter(),
    "none": NoDetector(),
}
