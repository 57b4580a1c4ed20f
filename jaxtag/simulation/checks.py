"""Refusing samples whose options are out of range, or whose parts do not fit together."""

import math
import re
from typing import TYPE_CHECKING

from jaxtag._utils.errors import JaxtagError
from jaxtag.simulation.detectors import Calorimeter, NoDetector
from jaxtag.simulation.jet_cuts import QuarkGluonSelection
from jaxtag.simulation.named import JETCLASS, NAMED, QUARK_GLUON
from jaxtag.simulation.processes import DECAYS, MASS_RANGES, Process

if TYPE_CHECKING:
    from jaxtag.simulation.samples import Sample

LOWEST_NAMED_PT = 100.0  # the generation cuts are not safe below it
LOWEST_PT_BESIDE_PILEUP = 30.0
HIGHEST_FORWARD_ENERGY = 2_000.0  # beyond it, nearly every event would be vetoed
MOST_PILEUP, MOST_LABEL = 200, 127
NO_HADRONS = re.compile(r"(partonlevel:all|hadronlevel:all|hadronlevel:hadronize) = off")


def check_options(sample: "Sample") -> None:
    """Each option on its own."""
    for subject, value, most in (
        ("the seed", sample.seed, 2**32 - 1),
        ("the pile-up", sample.pileup, MOST_PILEUP),
        ("the label", sample.label or 0, MOST_LABEL),
    ):
        if not 0 <= value <= most:
            raise JaxtagError(f"{subject} must be from 0 to {most}, not {value}")
    process = NAMED[sample.process].process if sample.process else Process()
    if sample.decay is not None:
        if sample.process in JETCLASS:
            raise JaxtagError(f"{sample.name} is a class of JetClass, whose decay is fixed")
        if not process.resonance:
            raise JaxtagError(f"{sample.name} has no resonance whose decay could be chosen")
        if sample.decay not in (decays := DECAYS[process.resonance]):
            raise JaxtagError(
                f"{sample.name} has no decay {sample.decay!r}: choose from {', '.join(decays)}"
            )
    if sample.mass is not None:
        if not process.resonance:
            raise JaxtagError(f"{sample.name} has no resonance whose mass could be set")
        lightest, heaviest = MASS_RANGES[process.resonance]
        if not lightest <= sample.mass <= heaviest:
            raise JaxtagError(
                f"the mass must be from {lightest:g} to {heaviest:g} GeV, not {sample.mass}"
            )


def check_combination(sample: "Sample") -> None:
    """The parts that are in force, together."""
    parts, selection = sample.parts, sample.parts.selection
    sample.jet_window()
    sample.commands.require_source(sample.events_file, sample.process)
    if sample.lhe and (sample.mass or sample.decay or sample.cuts):
        raise JaxtagError(
            "a Les Houches file brings its own masses, decays and cuts; "
            "for particles that it leaves undecayed, give Pythia's settings"
        )
    _check_settings(sample)
    if isinstance(selection, QuarkGluonSelection):
        if parts.cuts:
            raise JaxtagError(f"{sample.name} has no generation cuts: its pT is the partons' own")
        if selection.z_plus_jet and isinstance(parts.detector, Calorimeter):
            raise JaxtagError(f"{sample.name} needs the Z's muons, which a calorimeter misses")
    elif sample.process in QUARK_GLUON:
        raise JaxtagError(f"{sample.name} has the paper's selection, which cannot be changed")
    elif selection.min_eta and sample.pt.low > highest_forward_pt(selection.min_eta):
        raise JaxtagError(
            f"jets of {sample.pt} GeV beyond |η| = {selection.min_eta:g} are too rare to simulate"
        )
    if parts.cuts and sample.pt.low < LOWEST_NAMED_PT:
        raise JaxtagError(
            f"pT window {sample.pt} cannot be simulated with generation cuts: "
            f"it must start at {LOWEST_NAMED_PT:g} GeV or more"
        )
    if parts.cuts and sample.lowest_hard_pt() < LOWEST_PT_BESIDE_PILEUP:
        raise JaxtagError(
            f"pile-up of {sample.pileup:g} alone may give a jet of R = {parts.jets.radius:g} about "
            f"{sample.pt.low - sample.lowest_hard_pt():.0f} GeV: choose a smaller radius or a higher pT window"
        )


def _check_settings(sample: "Sample") -> None:
    """A user's settings for Pythia come last, and must not undo another option."""
    parts, settings = sample.parts, sample.commands.settings
    decaying = {x.partition(":")[0] for x in parts.process.chosen_decay().settings}
    undone = {
        "the parton cut": sample.cuts and r"phasespace:pthatmin ",
        "the mass": sample.mass and rf"{parts.process.resonance}:m0 ",
        "the decay": sample.decay and rf"({'|'.join(decaying)}):(on|off|addchannel|\d)",
    }
    for setting in settings:
        for option, pattern in undone.items():
            if pattern and re.match(pattern, setting):
                raise JaxtagError(f"{option} is given twice: also by the setting {setting}")
        if NO_HADRONS.fullmatch(setting) and not isinstance(parts.detector, NoDetector):
            raise JaxtagError(
                f"{setting} leaves bare partons, which only the detector none can take"
            )
        if setting.startswith("susy:") and setting.endswith(" on") and not sample.commands.files:
            raise JaxtagError(f"{setting} needs a spectrum: name it with SLHA:file")


def highest_forward_pt(min_eta: float) -> float:
    """Return the highest lower edge of a pT window, in GeV, that can be simulated for jets beyond |η| = ``min_eta``."""
    return HIGHEST_FORWARD_ENERGY / math.cosh(min_eta)
