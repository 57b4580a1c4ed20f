"""`Sample`: everything that determines a sample's jets, as a named combination of parts and a user's changes to it."""

import hashlib
import json
import math
from collections.abc import Collection, Sequence
from dataclasses import KW_ONLY, asdict, dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Literal, get_args

from jaxtag._utils.errors import JaxtagError
from jaxtag._utils.files import PathLike
from jaxtag.simulation.checks import check_combination, check_options
from jaxtag.simulation.commands import Commands
from jaxtag.simulation.detectors import DETECTORS, Detector
from jaxtag.simulation.jet_cuts import JetDefinition, Match, QuarkGluonSelection, Selection
from jaxtag.simulation.les_houches import LesHouches
from jaxtag.simulation.named import (
    FAT_JETS,
    JETCLASS,
    JETCLASS_CLASSES,
    NAMED,
    QUARK_GLUON,
    Parts,
)
from jaxtag.simulation.processes import (
    LIMITED_RADIATION,
    MASSES,
    GenerationCuts,
    Process,
)
from jaxtag.simulation.pythia import pythia_version
from jaxtag.simulation.window import PtWindow

# Raise this with any change to the code that alters a sample's jets. It enters the name of the
# sample's cache folder, so the old jets are then no longer used.
REVISION = 1

PILEUP_MARGIN = 3.0  # standard deviations, which are about 1 GeV times √(collisions × area)

Split = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = get_args(Split)


@dataclass(frozen=True)
class Sample:
    """The definition of a sample of jets: a process, a detector, a jet definition, a selection and truth matching.

    A named sample brings all of these, and any that you give take the place of its own. Without a name, the process
    is yours, from ``pythia`` or ``lhe``, and ``pt``, ``detector`` and ``jets`` are needed.

    Attributes:
        process: One of `SAMPLES`, such as "top", "qcd", "higgs" or "top-reference"; or None for your own.
        pt: The window on the reconstructed jets' pT, in GeV. The benchmark sets have their own.
        seed: The random seed, from 0 to 2³² − 1.
        detector: "atlas", "cms", "jetclass", "calorimeter" or "none"; or a `ParticleFlow` or `Calorimeter`.
        selection: The range of η, and how many leading jets count. Your own process keeps all within |η| < 2.
        cuts: The cuts that drop hopeless events early. Your own process has none.
        mass: The mass of a named sample's resonance in GeV: from 100 to 500 for a top, and from 20 for a boson.
        decay: Its decay: "bqq" or "blv" for a top; "qq", "ud", "cs" or "cb" for a W; "qq", "bb", "cc" or "tautau"
            for a Z; "bb", "cc", "gg", "tautau", "4q" or "lvqq" for a Higgs boson. The first is the default.
        jets: The radius R, or a `JetDefinition`.
        match: The PDG id of the particle that a jet must point at, or a `Match`. 0 turns the matching off.
        pileup: The mean number of minimum-bias collisions that are laid over each event, up to 200.
        pythia: A Pythia command file, or a list of its lines. They come after a named sample's settings.
        lhe: A Les Houches file of the hard process, in place of Pythia's own matrix elements.
        label: The jets' label, from 0 to 127. For your own process it is 1 with matching, and otherwise 0.

    Example:
        >>> higgs = Sample("higgs", PtWindow(500, 600), decay="cc", detector="cms", jets=0.8)
        >>> own = Sample(pythia="zprime.cmnd", pt=PtWindow(900, 1100), detector="atlas", jets=1.0, match=6)
    """

    process: str | None = None
    pt: PtWindow = None  # type: ignore[assignment]  # None asks for the named sample's own
    seed: int = 0
    detector: Detector | str | None = None
    selection: Selection | None = None
    cuts: GenerationCuts | None = None
    mass: float | None = None
    _: KW_ONLY
    decay: str | None = None
    jets: JetDefinition | float | None = None
    match: Match | int | None = None
    pileup: float = 0
    pythia: Commands | PathLike | Sequence[str] | None = None
    lhe: LesHouches | PathLike | None = None
    label: int | None = None

    processes: ClassVar[Collection[str]] = NAMED

    def __post_init__(self) -> None:
        if self.process is None and self.pythia is None and self.lhe is None:
            raise JaxtagError("name a sample, or give a Pythia command file or a Les Houches file")
        if self.process is not None and self.process not in self.processes:
            raise JaxtagError(
                f"unknown sample {self.process!r}: choose from {', '.join(self.processes)}"
            )
        if not (pt := self.pt or (NAMED[self.process].pt if self.process else None)):
            raise JaxtagError(f"{self.name} jets need a pT window, such as 350-450")
        if not isinstance(pt, PtWindow):
            raise JaxtagError(f"pt must be a PtWindow, such as PtWindow(350, 450), not {pt!r}")
        object.__setattr__(self, "pt", pt)
        # Files are read once, so that copies of the sample and its workers need not read them again.
        if self.pythia is not None and not isinstance(self.pythia, Commands):
            object.__setattr__(self, "pythia", Commands.read(self.pythia))
        if self.lhe is not None and not isinstance(self.lhe, LesHouches):
            object.__setattr__(self, "lhe", LesHouches.read(self.lhe))
        check_options(self)
        check_combination(self)

    @property
    def name(self) -> str:
        """The named sample, or "own"."""
        return self.process or "own"

    @property
    def commands(self) -> Commands:
        """The user's settings for Pythia."""
        return self.pythia if isinstance(self.pythia, Commands) else Commands()

    @property
    def events_file(self) -> LesHouches | None:
        """The Les Houches file, if there is one."""
        return self.lhe if isinstance(self.lhe, LesHouches) else None

    @cached_property
    def parts(self) -> Parts:
        """The process, detector, jet definition, selection, matching and cuts that are in force."""
        return self._combine_parts()

    def _combine_parts(self) -> Parts:
        base = NAMED[self.process] if self.process else self._own_parts()
        jets, match = self.jets, self.match
        if jets is not None and not isinstance(jets, JetDefinition):
            jets = replace(base.jets, radius=jets)
        if match is not None and not isinstance(match, Match):
            match = replace(base.match, pid=match) if match and base.match else Match(match)
        parts = base._replace(
            process=base.process._replace(decay=self.decay or base.process.decay),
            detector=_detector(self.detector) if self.detector else base.detector,
            jets=jets or base.jets,
            selection=self.selection or base.selection,
            match=match or base.match,
            label=base.label if self.label is None else self.label,
            pt=base.pt and self.pt,
        )
        if self.lhe or self.cuts:
            return parts._replace(cuts=self.cuts)
        is_changed = parts._replace(label=base.label) != base
        if base.pt and (is_changed or self.mass or self.pileup or self.commands):
            # A benchmark's tight cuts hold only for its own jets.
            settings = dict.fromkeys((*parts.process.settings, LIMITED_RADIATION))
            process = parts.process._replace(settings=tuple(settings))
            parts = parts._replace(process=process, cuts=GenerationCuts())
        # Even at rest, a heavy resonance gives its products a high pT. If jets need not follow it, no cut is safe.
        resonance = parts.process.resonance
        is_followed = not resonance or (parts.match and parts.match.pid == resonance)
        if not is_followed and (self.mass or MASSES[resonance or 0]) > self.pt.low / 2:
            return parts._replace(cuts=None)
        return parts

    def _own_parts(self) -> Parts:
        if self.detector is None or self.jets is None:
            raise JaxtagError(
                f"your own process needs a detector ({', '.join(DETECTORS)}) and a jet radius"
            )
        is_matched = self.match.pid if isinstance(self.match, Match) else self.match
        jets = self.jets if isinstance(self.jets, JetDefinition) else JetDefinition(self.jets)
        return Parts(
            Process(),
            _detector(self.detector),
            jets,
            Selection(),
            None,
            None,
            int(bool(is_matched)),
        )

    def jet_window(self) -> tuple[float, float]:
        """Return the lowest and the highest pT of the jets that are kept, in GeV and after any energy correction."""
        return self.parts.selection.jet_window(self.pt)

    def lowest_hard_pt(self) -> float:
        """Return the pT in GeV that a jet in the window must have without its pile-up. Generation cuts follow it."""
        exposure = self.pileup * math.pi * self.parts.jets.radius**2
        added = self.parts.detector.pileup_density * exposure + PILEUP_MARGIN * math.sqrt(exposure)
        return self.pt.low - added

    def pythia_settings(self) -> list[str]:
        """Return every departure from Pythia's defaults, except for the seed and the names of files."""
        process = self.parts.process
        source = ["Beams:frameType = 4"] if self.lhe else [*self._phase_space(), *process.hard]
        return [
            *([f"Beams:eCM = {process.energy:g}"] if process.energy and not self.lhe else []),
            *([] if process.multiple_interactions else ["PartonLevel:MPI = off"]),
            *source,
            *process.chosen_decay().settings,
            *process.settings,
            # Showers start from the file's scale. Harder radiation would count POWHEG's twice.
            *([LIMITED_RADIATION] if self.lhe else []),
            *(process.mass_settings(self.mass) if self.mass else []),
            *self.commands.settings,
        ]

    def _phase_space(self) -> list[str]:
        edges: dict[str, float] = {}
        if isinstance(self.parts.selection, QuarkGluonSelection):
            edges = {"Min": self.pt.low, "Max": self.pt.high}
        elif cuts := self.parts.cuts:
            edges = {"Min": cuts.parton * self.lowest_hard_pt()}
            edges |= {"Max": cuts.parton_ceiling * self.pt.high} if cuts.parton_ceiling else {}
        return [f"PhaseSpace:pTHat{edge} = {pt:g}" for edge, pt in edges.items()]

    def describe(self) -> dict[str, Any]:
        """Return the sample's definition as JSON values. Its cache folder and its seeds follow from them."""
        parts = self.parts
        selection = {"radius": parts.jets.radius, **parts.selection.describe(self.pt)}
        if parts.match:
            selection["match_radius"] = parts.match.distance(parts.jets.radius)
        # The papers' samples leave out what their names imply.
        implied = _details(NAMED[self.name]) if self.name in FAT_JETS | QUARK_GLUON else {}
        optional = {
            "cuts": parts.cuts and parts.cuts.describe(),
            "pileup": float(self.pileup),
            "lhe_events_sha256": self.events_file and self.events_file.digest,
            "files_sha256": self.commands.checksums(),
            "classes": self.name in JETCLASS and self.label is None and JETCLASS_CLASSES,
        }
        return {
            "process": self.name,
            "pt": [self.pt.low, self.pt.high],
            "seed": self.seed,
            "detector": parts.detector.describe(),
            "selection": selection,
            **{key: x for key, x in _details(parts).items() if x != implied.get(key)},
            **{key: x for key, x in optional.items() if x},
            "pythia": self.pythia_settings(),
            "pythia_version": pythia_version(),
            "revision": REVISION,
        }

    def cache_name(self) -> str:
        """Return a folder name that changes whenever the jets would."""
        digest = hashlib.sha256(json.dumps(self.describe(), sort_keys=True).encode()).hexdigest()
        return f"{self.name}-{self.pt}-seed{self.seed}-{digest[:12]}"


@dataclass(frozen=True)
class QuarkGluonSample(Sample):
    """A `Sample` of the quark/gluon paper: anti-kT particle-flow jets of R = 0.4, from proton collisions at 13 TeV.

    Its process is "zjet" or "dijet" for the realistic mixtures, "zq" or "qq" for pure quark jets, and "zg" or "gg"
    for pure gluon jets. Its ``pt`` is the partons' bin, one of `QUARK_GLUON_BINS`; the jets' range is `jet_window`.

    Attributes:
        paper_cuts: Whether to apply the paper's event selection. Without it there is no heavy-quark veto, and any
            of the leading jets in range is kept.
    """

    _: KW_ONLY
    paper_cuts: bool = True

    processes = QUARK_GLUON

    def _combine_parts(self) -> Parts:
        parts = super()._combine_parts()
        if self.paper_cuts or not isinstance(parts.selection, QuarkGluonSelection):
            return parts
        return parts._replace(
            process=parts.process._replace(counts=()),
            selection=replace(parts.selection, paper_cuts=False),
        )


def _detector(choice: Detector | str) -> Detector:
    if isinstance(choice, str) and choice not in DETECTORS:
        raise JaxtagError(f"unknown detector {choice!r}: choose from {', '.join(DETECTORS)}")
    return DETECTORS[choice] if isinstance(choice, str) else choice


def _details(parts: Parts) -> dict[str, Any]:
    return {
        "recluster": parts.jets.recluster,
        "match": parts.match and asdict(parts.match),
        "label": parts.label,
    }
