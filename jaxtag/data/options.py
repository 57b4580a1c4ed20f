"""`ReadOptions`: how to understand a file, and which of its jets to keep."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from jaxtag._utils.errors import JaxtagError

PER_CONSTITUENT = (
    "pt",
    "eta",
    "rapidity",
    "phi",
    "mass",
    "px",
    "py",
    "pz",
    "energy",
    "pid",
    "charge",
    "mask",
)
PER_JET = ("label", "weight", "event")
IGNORABLE = (*PER_JET, "pid", "charge", "mask")


@dataclass(frozen=True)
class ReadOptions:
    """How to understand a file, and which of its jets and columns to keep."""

    collection: str | None = None
    """A Delphes file's jet branch, or one of several ROOT trees or pandas tables."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """The file's own names for any of ours, such as ``{"pt": "clus_pt"}``."""
    mev: bool = False
    """Momenta are in MeV, in every file whose jets are not plainly in GeV."""
    signal: tuple[str | int, ...] = ()
    background: tuple[str | int, ...] = ()
    """Classes by name, number or range such as ``"161-187"``. If one side is not given, it is all the rest."""
    min_pt: float = 0.0
    max_pt: float = math.inf
    max_eta: float = math.inf
    """These cut on the sum of a jet's constituents, in GeV."""
    ignore: tuple[str, ...] = ()
    """Any of label, weight, event, pid, charge, mask and extra columns, to read the file as if it lacked them."""
    check_labels: bool = True
    """Whether a label that is no class is an error. Otherwise it is passed on."""
    any_jets: bool = False
    """Whether rows are read even if they do not look like jets, such as whole events."""
    particle_inputs: Sequence[str] = ()
    """Extra columns with a value for each constituent, by the file's names. The prefix ``part_`` may be left off."""
    jet_inputs: Sequence[str] = ()
    """Extra columns with a value for each jet."""
    all_columns: bool = False
    """Whether every other numeric column of either kind is kept too, as `convert` and `read_jets` do."""

    def __post_init__(self) -> None:
        if unknown := set(self.columns) - {*PER_CONSTITUENT, *PER_JET}:
            raise JaxtagError(
                f"unknown column {', '.join(sorted(unknown))}: choose from {', '.join(PER_CONSTITUENT + PER_JET)}"
            )
        if not (0 <= self.min_pt < self.max_pt and self.max_eta > 0):
            raise JaxtagError(
                f"no jet has pT from {self.min_pt:g} to {self.max_pt:g} GeV and |η| below {self.max_eta:g}"
            )
        for side in ("signal", "background", "ignore", "particle_inputs", "jet_inputs"):
            classes = getattr(self, side)
            object.__setattr__(
                self, side, (classes,) if isinstance(classes, str | int) else tuple(classes)
            )

        if truth := set(self.jet_inputs) & set(PER_JET):
            raise JaxtagError(f"the {truth.pop()} cannot be an input")
        if known := set(self.particle_inputs) & {"pt", "eta", "phi", "mass", "pid"}:
            raise JaxtagError(f"{known.pop()} is read anyway, and cannot also be a particle input")

    @property
    def cuts_jets(self) -> bool:
        """Whether any cut on pT or η is set."""
        return (self.min_pt, self.max_pt, self.max_eta) != (0, math.inf, math.inf)
