"""Hard processes and decays as Pythia's settings, and the cuts that keep Pythia from wasting its time."""

from dataclasses import asdict, dataclass
from typing import NamedTuple

from jaxtag._utils.errors import JaxtagError

TOP, Z, W, HIGGS = 6, 23, 24, 25
TOP_MASS = 173.0  # Pythia's
MASSES = {TOP: TOP_MASS, Z: 91.2, W: 80.4, HIGGS: 125.0}
MASS_RANGES = {TOP: (100.0, 500.0), **dict.fromkeys((Z, W, HIGGS), (20.0, 500.0))}

Count = tuple[tuple[int, ...], int]
"""Some PDG ids, and how many such particles the hard process must have after its decays."""
NO_HEAVY_QUARKS: Count = ((4, 5), 0)
ONE_LEPTON: Count = ((11, 13), 1)
TWO_NEUTRINOS: Count = ((12, 14, 16), 2)

# Initial-state radiation stays below the hard scale, as it does for dijets. Without this limit it makes hard gluon
# jets beside slow resonances. Those pass the truth matching, and any cut on the hard process would lose some of them.
LIMITED_RADIATION = "SpaceShower:pTmaxMatch = 1"


def only(resonance: int, products: str, rule: str = "onIfAny") -> tuple[str, ...]:
    """The settings that leave a resonance just these decays."""
    return f"{resonance}:onMode = off", f"{resonance}:{rule} = {products}"


class Decay(NamedTuple):
    settings: tuple[str, ...] = ()
    counts: tuple[Count, ...] = ()


QUARKS = "1 2 3 4 5"
INVISIBLE_Z = only(Z, "12 14 16")
_TO_WW = only(HIGGS, "24 24", "onIfMatch")
DECAYS = {
    TOP: {"bqq": Decay(only(W, QUARKS)), "blv": Decay(only(W, "11 13"))},
    W: {
        "qq": Decay((*only(W, QUARKS), "24:offIfAny = 6")),
        "ud": Decay(only(W, "2 1", "onIfMatch")),
        "cs": Decay(only(W, "4 3", "onIfMatch")),
        "cb": Decay(only(W, "4 5", "onIfMatch")),
    },
    Z: {
        name: Decay(only(Z, products))
        for name, products in {"qq": QUARKS, "bb": "5", "cc": "4", "tautau": "15"}.items()
    },
    HIGGS: {
        **{
            name: Decay(only(HIGGS, f"{pid} {pid}", "onIfMatch"))
            for name, pid in {"bb": 5, "cc": 4, "gg": 21, "tautau": 15}.items()
        },
        "4q": Decay((*_TO_WW, *only(W, QUARKS), "24:offIfAny = 6")),
        "lvqq": Decay((*_TO_WW, *only(W, f"{QUARKS} 11 13"), "24:offIfAny = 6"), (ONE_LEPTON,)),
    },
}


class Process(NamedTuple):
    """What collides, and what comes of it. The default leaves everything to a user's own settings."""

    hard: tuple[str, ...] = ()
    """The settings that a Les Houches file replaces."""
    energy: float | None = None
    resonance: int | None = None
    """The particle whose mass and decay can be chosen."""
    decay: str | None = None
    settings: tuple[str, ...] = ()
    counts: tuple[Count, ...] = ()
    multiple_interactions: bool = True

    def chosen_decay(self) -> Decay:
        return DECAYS[self.resonance][self.decay] if self.resonance and self.decay else Decay()

    def mass_settings(self, mass: float) -> list[str]:
        # A heavy Higgs boson would be very broad, and Pythia has none below 50 GeV.
        narrow = ["25:mWidth = 0.004", "25:doForceWidth = on", "25:mMin = 10"]
        return [f"{self.resonance}:m0 = {mass:g}", *narrow * (self.resonance == HIGGS)]


@dataclass(frozen=True)
class GenerationCuts:
    """Cuts that save time by dropping events which are very unlikely to give a jet in the pT window.

    Floors and the scale are fractions of the window's lower edge, and ceilings are multiples of its upper edge.

    Attributes:
        parton: The lowest pT of the hard process, from 0.1 to 1.
        cone: The pT that a cone in the selected range of η must hold once the hard radiation is done, from 0 to
            1. With 0, every event is kept.
        parton_ceiling: The highest pT of the hard process, if there is one.
        cone_ceiling: The pT that the core of that cone must stay below, if there is one.
        scale: The shower's pT at which the cones are inspected, if not 0.1. Later costs more, and foretells more.
        margin: How far the cone reaches beyond the jet radius and the range of η, if not 0.3 and 0.4.
    """

    parton: float = 0.5
    cone: float = 0.85
    parton_ceiling: float | None = None
    cone_ceiling: float | None = None
    scale: float | None = None
    margin: float | None = None

    def __post_init__(self) -> None:
        if not (0.1 <= self.parton <= 1 and 0 <= self.cone <= 1):
            raise JaxtagError(
                f"the parton cut must be from 0.1 to 1 and the cone cut from 0 to 1, not {self.parton} and {self.cone}"
            )
        if not all(x is None or x >= 1 for x in (self.parton_ceiling, self.cone_ceiling)):
            raise JaxtagError("a ceiling below 1 would cut into the pT window")
        if self.scale is not None and not 0.005 <= self.scale <= 0.5:
            raise JaxtagError(f"the scale must be from 0.005 to 0.5, not {self.scale}")

    def describe(self) -> dict[str, float]:
        """Return the cuts that are in force, by name."""
        return {name: cut for name, cut in asdict(self).items() if cut is not None}
