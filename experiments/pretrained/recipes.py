"""The samples and the training stages of each pretrained tagger.

Most events of a benchmark set give no jet in its narrow window. Broad samples keep nearly every hard jet, which
makes their jets 2 to 10 times cheaper to simulate.
"""

from dataclasses import replace
from typing import NamedTuple

import jaxtag
from jaxtag.simulation import GenerationCuts, PtWindow, Sample, Selection
from jaxtag.taggers import Typical, tagger_for
from jaxtag.training import Recipe

Classes = tuple[Sample, Sample]
"""The background's sample, and the signal's."""

TOP = (Sample("qcd-reference"), Sample("top-reference"))
QUARK_GLUON = (Sample("gluon-reference"), Sample("quark-reference"))


def _broad_top(name: str, pythia: list[str] | None = None) -> Sample:
    """Both leading jets, in a wider window."""
    no_veto = GenerationCuts(parton=1.0, cone=0, parton_ceiling=1.0)
    return Sample(
        name, PtWindow(480, 720), selection=Selection(2.0, leading=2), cuts=no_veto, pythia=pythia
    )


def _broad_z_jet(subprocess: str, label: int) -> Sample:
    """A wider window, and no multiple interactions, which take most of Pythia's time."""
    return Sample(
        pythia=[
            "Beams:eCM = 14000",
            f"WeakBosonAndParton:{subprocess} = on",
            "WeakZ0:gmZmode = 2",
            "23:onMode = off",
            "23:onIfAny = 12 14 16",
            "PDFinProcess:nQuarkIn = 3",
            "PhaseSpace:pTHatMin = 480",
            "PartonLevel:MPI = off",
        ],
        pt=PtWindow(400, 700),
        detector="none",
        jets=0.4,
        selection=Selection(2.0, leading=1, rapidity=True),
        label=label,
    )


BROAD_TOP = (_broad_top("qcd-reference"), _broad_top("top-reference"))
_MPI = ["PartonLevel:MPI = on"]
TOP_WITH_MPI = (_broad_top("qcd-reference", _MPI), _broad_top("top-reference", _MPI))
BROAD_QUARK_GLUON = (_broad_z_jet("qqbar2gmZg", 0), _broad_z_jet("qg2gmZq", 1))


class Stage(NamedTuple):
    """One training, which goes on from the weights of the stage before."""

    jets: list[tuple[Classes, int]]
    """Samples, each with its number of training jets over both classes."""
    recipe: Recipe


class Pretraining(NamedTuple):
    untrained: jaxtag.Tagger
    classes: tuple[str, str]
    validation: tuple[Classes, int]
    stages: list[Stage]


def _untrained(typical: Typical, mirror: str, width: int) -> jaxtag.Tagger:
    model = jaxtag.models.SubjetNet(width, blocks=2)
    tagger = tagger_for(model, typical, mirror)
    return replace(tagger, inputs=tagger.inputs.changed(jet_eta=True))


def _recipe(epochs: int, learning_rate: float) -> Recipe:
    return Recipe(epochs, 512, learning_rate, weight_decay=0.06, algorithm="muon", thinning=0.3)


PRETRAININGS = {
    "top": Pretraining(
        _untrained(Typical(600.0, 0.8), "both", width=64),
        ("QCD", "top"),
        (TOP, 10_000),
        [Stage([(BROAD_TOP, 800_000), (TOP, 50_000), (TOP_WITH_MPI, 20_000)], _recipe(8, 0.005))],
    ),
    # A mirror in φ would turn the charges, and most of these quarks are u quarks.
    "quark-gluon": Pretraining(
        _untrained(Typical(520.0, 0.4, types="full"), "eta", width=48),
        ("gluon", "quark"),
        (QUARK_GLUON, 4_000),
        [
            Stage([(BROAD_QUARK_GLUON, 600_000), (QUARK_GLUON, 20_000)], _recipe(5, 0.005)),
            Stage([(QUARK_GLUON, 36_000)], _recipe(2, 0.0005)),
        ],
    ),
}
