"""The named samples, each a combination of parts."""

from typing import NamedTuple

from jaxtag.simulation.detectors import Calorimeter, Detector, NoDetector, ParticleFlow
from jaxtag.simulation.jet_cuts import (
    QUARK_GLUON_RADIUS,
    JetDefinition,
    Match,
    QuarkGluonSelection,
    Selection,
)
from jaxtag.simulation.processes import (
    HIGGS,
    INVISIBLE_Z,
    LIMITED_RADIATION,
    NO_HEAVY_QUARKS,
    QUARKS,
    TOP,
    TOP_MASS,
    TWO_NEUTRINOS,
    GenerationCuts,
    Process,
    W,
    Z,
    only,
)
from jaxtag.simulation.window import PtWindow


class Parts(NamedTuple):
    """Everything between the beams and a table of jets."""

    process: Process
    detector: Detector
    jets: JetDefinition
    selection: Selection | QuarkGluonSelection
    match: Match | None
    cuts: GenerationCuts | None
    label: int
    pt: PtWindow | None = None
    """A benchmark set's own window."""
    events_per_shard: int = 2_000


def _on(*subprocesses: str) -> tuple[str, ...]:
    return tuple(f"{name} = on" for name in subprocesses)


_Z_ALONE = "WeakZ0:gmZmode = 2"  # no virtual photon
_ZQ, _ZG = _on("WeakBosonAndParton:qg2gmZq"), _on("WeakBosonAndParton:qqbar2gmZg")
_Z_JET = (_Z_ALONE, *_ZQ, *_ZG)
_W_JET = _on("WeakBosonAndParton:qqbar2Wg", "WeakBosonAndParton:qg2Wq")
_TOP_PAIRS = Process(_on("Top:gg2ttbar", "Top:qqbar2ttbar"), resonance=TOP, decay="bqq")
_DIJETS = Process(_on("HardQCD:all"))
_HIGGS_AND_Z = Process(
    _on("HiggsSM:ffbar2HZ"), resonance=HIGGS, decay="bb", settings=(*INVISIBLE_Z, LIMITED_RADIATION)
)


def _deeptop(process: Process) -> Parts:
    return Parts(
        process._replace(energy=14_000, multiple_interactions=False),
        Calorimeter(),
        JetDefinition(1.5, recluster=True),
        Selection(max_eta=1.0),
        Match(process.resonance, within=0.8),
        GenerationCuts(),
        label=int(process.resonance is not None),
        events_per_shard=5_000,
    )


# Pythia's own W′ is made at rest. A narrow W of the top's mass, beside a parton, is boosted.
_NARROW_AND_HEAVY = (f"24:m0 = {TOP_MASS:g}", "24:mWidth = 1.5", "24:doForceWidth = on")
FAT_JETS = {
    "top": _deeptop(_TOP_PAIRS._replace(settings=(LIMITED_RADIATION,))),
    "qcd": _deeptop(_DIJETS),
    "wprime": _deeptop(Process(_W_JET + _NARROW_AND_HEAVY, resonance=W, decay="qq")),
    "w": _deeptop(Process(_W_JET, resonance=W, decay="qq")),
    "z": _deeptop(Process(_Z_JET, resonance=Z, decay="qq")),
    "higgs": _deeptop(_HIGGS_AND_Z),
}


def _quark_gluon(subprocesses: tuple[str, ...], label: int, *, has_z: bool = False) -> Parts:
    return Parts(
        Process(
            (_Z_ALONE if has_z else "HardQCD:nQuarkNew = 3", *subprocesses),
            energy=13_000,
            settings=only(Z, "13") if has_z else (),
            counts=(NO_HEAVY_QUARKS,),
        ),
        ParticleFlow("cms"),
        JetDefinition(QUARK_GLUON_RADIUS),
        QuarkGluonSelection(z_plus_jet=has_z),
        match=None,
        cuts=None,
        label=label,
        events_per_shard=1_000,
    )


_QQ = _on("HardQCD:qq2qq", "HardQCD:gg2qqbar", "HardQCD:qqbar2qqbarNew")
_GG = _on("HardQCD:gg2gg", "HardQCD:qqbar2gg")
QUARK_GLUON = {
    "zjet": _quark_gluon(_ZQ + _ZG, label=1, has_z=True),
    "dijet": _quark_gluon(_QQ + _on("HardQCD:qg2qg") + _GG, label=0),
    "zq": _quark_gluon(_ZQ, label=1, has_z=True),
    "zg": _quark_gluon(_ZG, label=0, has_z=True),
    "qq": _quark_gluon(_QQ, label=1),
    "gg": _quark_gluon(_GG, label=0),
}


def _top_reference(process: Process) -> Parts:
    """Zenodo 2603256. The partons have 500 to 700 GeV."""
    return Parts(
        process._replace(energy=14_000, multiple_interactions=False),
        ParticleFlow("atlas", kinematics_only=True),
        JetDefinition(0.8),
        Selection(max_eta=2.0, leading=1),
        Match(TOP, contained=True) if process.resonance else None,
        GenerationCuts(
            parton=500 / 550,
            parton_ceiling=700 / 650,
            cone=0.975 if process.resonance else 0.97,
            cone_ceiling=None
            if process.resonance
            else 1.15,  # a top's b may lose much to a neutrino
            scale=0.02,
            margin=0.04,
        ),
        label=int(process.resonance is not None),
        pt=PtWindow(550, 650),
        events_per_shard=5_000,
    )


def _quark_gluon_reference(subprocess: tuple[str, ...], label: int) -> Parts:
    """Zenodo 3164691. The partons have over 470 GeV."""
    return Parts(
        Process((_Z_ALONE, *subprocess), 14_000, settings=INVISIBLE_Z, counts=(NO_HEAVY_QUARKS,)),
        NoDetector(),
        JetDefinition(0.4),
        Selection(max_eta=1.7, leading=1, rapidity=True),
        match=None,
        cuts=GenerationCuts(470 / 500, 0.99, cone_ceiling=1.03, scale=0.006, margin=0.1),
        label=label,
        pt=PtWindow(500, 550),
    )


REFERENCE = {
    "top-reference": _top_reference(_TOP_PAIRS),
    "qcd-reference": _top_reference(_DIJETS),
    "quark-reference": _quark_gluon_reference(_ZQ, label=1),
    "gluon-reference": _quark_gluon_reference(_ZG, label=0),
}

# Zenodo 6619768. All but the tops recoil against a Z that decays to neutrinos. The set's showers start from the
# scale of MadGraph's events, as limited radiation does.
_JETCLASS_PROCESSES = {
    "QCD": Process(_Z_JET, settings=INVISIBLE_Z),
    "Hbb": _HIGGS_AND_Z,
    "Hcc": _HIGGS_AND_Z._replace(decay="cc"),
    "Hgg": _HIGGS_AND_Z._replace(decay="gg"),
    "H4q": _HIGGS_AND_Z._replace(decay="4q"),
    "Hqql": _HIGGS_AND_Z._replace(decay="lvqq"),
    "Zqq": Process(
        (_Z_ALONE, *_on("WeakDoubleBoson:ffbar2gmZgmZ")),
        resonance=Z,
        settings=(*only(Z, f"{QUARKS} 12 14 16"), LIMITED_RADIATION),
        counts=(TWO_NEUTRINOS,),
    ),
    "Wqq": Process(
        _on("WeakDoubleBoson:ffbar2ZW"),
        resonance=W,
        decay="qq",
        settings=(*INVISIBLE_Z, LIMITED_RADIATION),
    ),
    "Tbqq": _TOP_PAIRS._replace(settings=(LIMITED_RADIATION,)),
    "Tbl": _TOP_PAIRS._replace(decay="blv", settings=(LIMITED_RADIATION,)),
}
JETCLASS_CLASSES = tuple(_JETCLASS_PROCESSES)
JETCLASS = {
    f"jetclass-{name.lower()}": Parts(
        process._replace(energy=13_000),
        ParticleFlow("jetclass"),
        JetDefinition(0.8),
        Selection(max_eta=2.0),
        Match(process.resonance, contained=True) if process.resonance else None,
        GenerationCuts(450 / 500, 0.9, scale=0.015, margin=0.1),
        label=label,
        pt=PtWindow(500, 1000),
    )
    for label, (name, process) in enumerate(_JETCLASS_PROCESSES.items())
}

NAMED = FAT_JETS | QUARK_GLUON | REFERENCE | JETCLASS
SAMPLES = tuple(NAMED)
