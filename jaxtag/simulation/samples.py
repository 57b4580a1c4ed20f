"""What every simulated sample has: a process, a pT window, a seed, and three splits."""

import hashlib
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from typing import Any, ClassVar, Literal, get_args

from jaxtag._utils.errors import JaxtagError

# Raise this with any change to the code that alters a sample's jets. It enters the name of the
# sample's cache folder, so the old jets are then no longer used.
REVISION = 1
PYTHIA = "8.317.2"  # as in setup.cfg

LOWEST_PT, HIGHEST_PT, HIGHEST_EDGE = 100.0, 4_000.0, 14_000.0

Split = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = get_args(Split)


def pythia_version() -> str:
    try:
        return version("pythia8mc")
    except PackageNotFoundError:
        raise JaxtagError(
            "simulating needs Pythia, which has wheels only for x86-64 Linux and for macOS 15 or later. "
            f"With a C++ compiler and CMake, build it by: pip install pythia8mc=={PYTHIA}"
        ) from None


@dataclass(frozen=True)
class PtWindow:
    """A range of transverse momentum in which jets are simulated.

    Attributes:
        low: The lower edge, from 100 to 4,000 GeV.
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


@dataclass(frozen=True)
class BaseSample(ABC):
    """Everything that determines a sample's jets."""

    process: str
    pt: PtWindow
    seed: int = 0

    processes: ClassVar[Collection[str]]
    events_per_shard: ClassVar[int]

    def __post_init__(self) -> None:
        if self.process not in self.processes:
            raise JaxtagError(
                f"unknown sample {self.process!r}: choose from {', '.join(self.processes)}"
            )
        if not 0 <= self.seed < 2**32:
            raise JaxtagError(f"seed {self.seed} is not between 0 and {2**32 - 1}")

    @abstractmethod
    def pythia_settings(self) -> list[str]:
        """Every departure from Pythia's defaults, except the seed."""

    @abstractmethod
    def reconstruction(self) -> dict[str, Any]:
        """The detector and the cuts, as JSON values."""

    def describe(self) -> dict[str, Any]:
        """The sample's definition as JSON values, for provenance."""
        return {
            "process": self.process,
            "pt": [self.pt.low, self.pt.high],
            "seed": self.seed,
            **self.reconstruction(),
            "pythia": self.pythia_settings(),
            "pythia_version": pythia_version(),
            "revision": REVISION,
        }

    def cache_name(self) -> str:
        """A folder name that changes whenever the jets would."""
        digest = hashlib.sha256(json.dumps(self.describe(), sort_keys=True).encode()).hexdigest()
        return f"{self.process}-{self.pt}-seed{self.seed}-{digest[:12]}"
