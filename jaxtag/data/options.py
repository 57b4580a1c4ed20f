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
    """How to understand a file, and which of its jets and columns to keep.

    Attributes:
        collection: A Delphes file's jet branch, or the name of one of several ROOT trees or pandas tables.
        columns: The file's own names for any of jaxtag's columns, such as ``{"pt": "clus_pt"}``.
        mev: Whether momenta are in MeV. It applies to every file whose jets are not plainly in GeV.
        signal: The classes that count as signal, by name, number or range such as ``"161-187"``.
        background: The classes that count as background. If only one of the two sides is given, the other is
            all the remaining classes.
        min_pt: The lowest pT of a jet that is kept, in GeV. Like the next two, it cuts on the sum of the jet's
            constituents.
        max_pt: A jet is kept only if its pT is below this, in GeV.
        max_eta: A jet is kept only if its |η| is below this.
        ignore: Any of label, weight, event, pid, charge, mask and extra columns, to read the file as if it
            lacked them.
        check_labels: Whether a label that is not a class is an error. Otherwise it is passed on.
        any_jets: Whether rows are read even if they do not look like jets, such as whole events.
        particle_inputs: Extra columns with a value for each constituent, by the file's names. The prefix
            ``part_`` may be left off.
        jet_inputs: Extra columns with a value for each jet.
        all_columns: Whether every other numeric column of either kind is kept too, as `convert` and `read_jets` do.
    """

    collection: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    mev: bool = False
    signal: tuple[str | int, ...] = ()
    background: tuple[str | int, ...] = ()
    min_pt: float = 0.0
    max_pt: float = math.inf
    max_eta: float = math.inf
    ignore: tuple[str, ...] = ()
    check_labels: bool = True
    any_jets: bool = False
    particle_inputs: Sequence[str] = ()
    jet_inputs: Sequence[str] = ()
    all_columns: bool = False

    def __post_init__(self) -> None:
        if unknown := set(self.columns) - {
            *PER_CONSTITUENT,
            *PER_JET,
            *self.particle_inputs,
            *self.jet_inputs,
        }:
            raise JaxtagError(
                f"unknown column {', '.join(sorted(unknown))}: choose from {', '.join(PER_CONSTITUENT + PER_JET)}, "
                "or the extra columns that the tagger reads"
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
