"""`ReadOptions`: how to understand a file, and which of its jets to keep."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from jaxtag._utils.errors import JaxtagError

CLUSTER_MIN_PT = 20.0  # GeV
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
IDENTIFIERS = ("run", "luminosityBlock", "event")
PER_JET = ("label", "weight", *IDENTIFIERS, "jet_index")
# Other forms of the momenta, what they refer to, and how a list of candidates is dealt out to jets.
RELATIVE = ("deta", "dphi", "pt_share", "q_over_p", "puppi_weight")
AXIS = ("jet_pt", "jet_eta", "jet_phi")
LINKS = ("jet_link", "constituent_link", "first_link", "end_link")
ROLES = (*PER_CONSTITUENT, *PER_JET, *RELATIVE, *AXIS, *LINKS)
IGNORABLE = (*PER_JET, "pid", "charge", "mask", "puppi_weight")
LARGEST_RADIUS = 4.0


class NotUnderstoodError(JaxtagError):
    """A sound file in which no jets were found, and which other options may read."""


def axis_names(key: str) -> list[str]:
    """The names in a key of `ReadOptions.columns`. A place that is skipped has an empty one."""
    return ["" if name.strip() == "_" else name.strip() for name in key.split(",")]


@dataclass(frozen=True)
class ReadOptions:
    """How to understand a file, and which of its jets and columns to keep.

    Attributes:
        collection: Which jets of a file to read: a collection of Delphes, CMS or EDM4hep, ATLAS's table of
            constituents, or one of several ROOT trees or pandas tables.
        columns: The file's own names for any of jaxtag's columns, such as ``{"pt": "clus_pt"}``. Several names
            with commas are those of an array's last axis, as in ``{"px,py,pz,energy": "X"}``.
        mev: Whether momenta are in MeV. It applies to every file whose jets are not plainly in GeV.
        signal: The classes that count as signal, by name, number or range such as ``"161-187"``.
        background: The classes that count as background. If only one of the two sides is given, the other is
            all the remaining classes.
        min_pt: The lowest pT of a jet that is kept, in GeV. Like the next two, it cuts on the sum of the jet's
            constituents.
        max_pt: A jet is kept only if its pT is below this, in GeV.
        max_eta: A jet is kept only if its |η| is below this.
        ignore: Any of label, weight, event, pid, charge, mask, puppi_weight and extra columns, to read the file
            as if it lacked them.
        check_labels: Whether a label that is not a class is an error. Otherwise it is passed on.
        any_jets: Whether rows are read even if they do not look like jets, such as whole events.
        particle_inputs: Extra columns with a value for each constituent, by the file's names. The prefix
            ``part_`` may be left off.
        jet_inputs: Extra columns with a value for each jet.
        all_columns: Whether every other numeric column of either kind is kept too, as `convert` and `read_jets` do.
        tables: Whether a file that has only one value for each row in every column is read, as rows without
            constituents.
        cluster: If the file holds whole events, the radius of the anti-kT jets to find in them.
        cluster_min_pt: The lowest pT of those jets, in GeV.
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
    cluster: float | None = None
    cluster_min_pt: float = CLUSTER_MIN_PT
    tables: bool = False

    def __post_init__(self) -> None:
        plain = {key for key in self.columns if "," not in key}
        if unknown := plain - {*ROLES, *self.particle_inputs, *self.jet_inputs}:
            raise JaxtagError(
                f"unknown column {', '.join(sorted(unknown))}: choose from {', '.join(ROLES)}, "
                "or the extra columns that the tagger reads; or name a last axis, as in px,py,pz,energy=X"
            )
        for key in set(self.columns) - plain:
            if len(set(names := list(filter(None, axis_names(key))))) < len(names):
                raise JaxtagError(f"{key} has a name twice")
        if self.cluster is not None and not 0 < self.cluster <= LARGEST_RADIUS:
            raise JaxtagError(
                f"the radius to cluster with must be above 0 and at most {LARGEST_RADIUS:g}, not {self.cluster:g}"
            )
        if not 0 <= self.cluster_min_pt < math.inf:
            raise JaxtagError(f"no jets can be found above {self.cluster_min_pt:g} GeV")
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
