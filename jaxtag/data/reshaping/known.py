"""The public sets and experiments' layouts that are read without options, as what ``--columns`` would say."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from jaxtag._utils.errors import JaxtagError
from jaxtag.data.formats.source import Source, choose_one, values_of
from jaxtag.data.layout import has_coordinates
from jaxtag.data.options import PER_JET, ReadOptions
from jaxtag.data.reshaping.links import jets_of_events
from jaxtag.jets.column_names import find_column

LHCO_PARTICLES = 700
PT_AGREEMENT = 0.01  # of a jet's stored pT with its constituents'


@dataclass(frozen=True)
class Known:
    name: str
    columns: Mapping[str, str]
    mev: bool = False
    remarks: Sequence[str] = ()
    provenance: dict[str, Any] = field(default_factory=dict)
    groups: tuple[str, ...] = ("",)
    """Other columns than those that begin so are read only when they are named."""


def _present(source: Source, **choices: str | Sequence[str]) -> dict[str, str]:
    """For each meaning, the first of its names that the file has."""
    found = {
        ours: [x for x in ([names] if isinstance(names, str) else names) if x in source.shapes]
        for ours, names in choices.items()
    }
    return {ours: names[0] for ours, names in found.items() if names}


def _has(source: Source, array: str, axes: int, *widths: int) -> bool:
    shape = source.shapes.get(array, ())
    return len(shape) == axes and shape[-1] in widths


def _energyflow(source: Source, _: ReadOptions) -> Known | None:
    if not _has(source, "X", 3, 4):
        return None
    last = values_of(source.peek(["X"]).get("X", np.zeros(4)))[..., 3]
    if (last != np.floor(last)).any():  # no PDG ids, so some other four-vector
        return None
    return Known("EnergyFlow", {"pt,rapidity,phi,pid": "X"} | _present(source, label="y"))


def _aspen(source: Source, _: ReadOptions) -> Known | None:
    if not _has(source, "PFCands", 3, 11):
        return None
    particle_net = ("H4qvsQCD", "HbbvsQCD", "HccvsQCD", "QCD", "TvsQCD", "WvsQCD", "ZvsQCD", "mass")
    axes = {
        "px,py,pz,energy,d0,d0Err,dz,dzErr,charge,pid,puppi_weight": "PFCands",
        "run,luminosityBlock,event": "event_info",
        "jet_pt,jet_eta,jet_phi,jet_msoftdrop": "jet_kinematics",
        "nConstituents,tau1,tau2,tau3,tau4,"
        + ",".join(f"particleNet_{x}" for x in particle_net): "jet_tagging",
    }
    return Known(
        "Aspen Open Jets",
        {
            names: array
            for names, array in axes.items()
            if source.shapes.get(array, ())[-1:] == (names.count(",") + 1,)
        },
    )


def _jetnet(source: Source, _: ReadOptions) -> Known | None:
    if not (_has(source, "particle_features", 3, 4) and _has(source, "jet_features", 2, 4)):
        return None
    jets = "jet_pt,jet_eta,jet_mass,jet_nparticles"
    return Known("JetNet", {"deta,dphi,pt_share,mask": "particle_features", jets: "jet_features"})


def _hls4ml(source: Source, _: ReadOptions) -> Known | None:
    if not ("jetConstituentList" in source.shapes and "particleFeatureNames" in source.texts):
        return None
    # The names end with one, j1_pdgid, that has no values.
    names = source.texts["particleFeatureNames"][: source.shapes["jetConstituentList"][-1]]
    particles = [re.sub(r"^j1_", "", name) for name in names]
    jets = [
        re.sub(r"^j_", "label_" if re.fullmatch(r"j_[gqwzt]", name) else "jet_", name)
        for name in source.texts.get("jetFeatureNames", ())
    ]
    columns = {",".join("energy" if x == "e" else x for x in particles): "jetConstituentList"}
    return Known("hls4ml", columns | ({",".join(jets): "jets"} if jets else {}))


def _pelican(source: Source, _: ReadOptions) -> Known | None:
    if not _has(source, "Pmu", 3, 4):
        return None
    mask = _present(source, mask="label") if "label" in source.per_constituent else {}
    return Known("PELICAN", {"energy,px,py,pz": "Pmu"} | mask | _present(source, label="is_signal"))


def _lhc_olympics(source: Source, _: ReadOptions) -> Known | None:
    width = 3 * LHCO_PARTICLES
    if not _has(source, "values", 2, width, width + 1):
        return None
    label = {"label": f"values.{width}"} if _has(source, "values", 2, width + 1) else {}
    return Known("LHC Olympics", {"pt,eta,phi": "values"} | label)


def _atlas_top(source: Source, _: ReadOptions) -> Known | None:
    if "fjet_clus_pt" not in source.per_constituent:
        return None
    columns = {x: f"fjet_clus_{x}" for x in ("pt", "eta", "phi")}
    others = _present(
        source, energy="fjet_clus_E", weight="training_weights", event="EventInfo_mcEventNumber"
    )
    return Known("ATLAS top tagging", columns | others, mev=True)


def _atlas_records(source: Source, options: ReadOptions) -> Known | None:
    """salt's and umami's. Energies are not used: beside rounded angles, they would give false masses."""
    tables = [match[1] for x in source.shapes if (match := re.fullmatch(r"(.+)\.(flow_)?deta", x))]
    of_jets = [name.removeprefix("jets.") for name in source.per_jet if name.startswith("jets.")]
    if not (tables and of_jets):
        return None
    usual = ("flow", "flows", "tracks", "tracks_loose", "tracks_ghost")
    table = choose_one("table of constituents", tables, options.collection, *usual)
    fields = {"pt": "pt", "q_over_p": "qOverP", "deta": "deta", "dphi": "dphi", "mask": "valid"}
    columns = {
        ours: f"jets.{x}" for ours in PER_JET if (x := find_column(ours, of_jets))
    } | _present(
        source,
        **{ours: [f"{table}.{x}", f"{table}.flow_{x}"] for ours, x in fields.items()},
        jet_eta=["jets.eta", "jets.eta_btagJes"],
        jet_phi=["jets.phi", "jets.phi_btagJes"],
        label="jets.flavour_label",
        weight="jets.physicalWeight",
    )
    if table.startswith("flow") and "pt" in columns:
        columns.pop("q_over_p", None)
    facts: dict[str, Any] = {"collection": table, "collections": tables}
    label = options.columns.get("label", columns.get("label", ""))
    facts |= {"classes": source.texts[label]} if label in source.texts else {}
    return Known("ATLAS records", columns, True, provenance=facts, groups=(f"{table}.", "jets."))


def _cms(source: Source, options: ReadOptions) -> Known | None:
    """PFNano, BTVNano and NanoAOD with constituents. An RNTuple has a dot where a tree has an underscore."""
    found = (re.fullmatch(r"(\w+?)(PFCands?[_.])jetIdx", name) for name in source.shapes)
    tables = {match[1]: match[2] for match in found if match}
    if not tables:
        return None
    jets = choose_one("jet collection", list(tables), options.collection, "FatJet", "Jet")
    candidates, links, of_jets = tables[jets], jets + tables[jets], jets + tables[jets][-1]
    names = {x: x for x in ("pt", "eta", "phi", "mass", "charge")} | {"pid": "pdgId"}
    columns = _present(source, **{ours: candidates + x for ours, x in names.items()})
    columns |= _present(source, weight="genWeight")
    linking = _present(
        source,
        jet_pt=f"{of_jets}pt",
        jet_link=f"{links}jetIdx",
        constituent_link=[f"{links}pFCandsIdx", f"{links}pfCandIdx"],
    )
    if missing := [x for x in ("pt", "jet_pt", "constituent_link") if x not in columns | linking]:
        raise JaxtagError(f"it is CMS's PFNano, but its {jets} lacks the branch for {missing[0]}")
    remarks = [f"reading {jets}; --collection chooses from {', '.join(tables)}"]
    remarks = remarks if len(tables) > 1 and not (options.collection or options.cluster) else []
    if (
        puppi := f"{candidates}puppiWeight"
    ) in source.shapes and "puppi_weight" not in options.ignore:
        is_puppi = _are_puppi_jets(source, columns | linking, puppi, f"{of_jets}rawFactor")
        if jets == "FatJet" if is_puppi is None else is_puppi:
            columns["puppi_weight"] = puppi
        remarks.append(
            f"momenta are {'' if 'puppi_weight' in columns else 'not '}multiplied by {puppi}"
        )
    facts = {"collection": jets, "collections": list(tables)}
    if options.cluster:
        return Known("CMS PFNano", columns, False, remarks, facts, (candidates,))
    return Known(
        "CMS PFNano", columns | linking, False, remarks, facts, (candidates, links, of_jets)
    )


def _are_puppi_jets(
    source: Source, columns: dict[str, str], puppi: str, raw_factor: str
) -> bool | None:
    """Which sum of their candidates gives the first jets' uncorrected pT. None if that does not tell."""
    if raw_factor not in source.shapes:
        return None
    names = [columns["pt"], columns["phi"], puppi, columns["jet_pt"], raw_factor]
    if not (batch := jets_of_events(source, columns)[0].peek(names)):
        return None
    pt, phi, weight, jet_pt, raw = (values_of(batch[name]) for name in names)
    jet = np.repeat(np.arange(len(raw)), batch[puppi].sizes)

    def error(pt: np.ndarray) -> float:
        px, py = (np.bincount(jet, pt * x, len(raw)) for x in (np.cos(phi), np.sin(phi)))
        return float(np.abs(np.hypot(px, py) - jet_pt * (1 - raw)).sum())

    weighted, plain = error(pt * weight), error(pt)
    is_telling = weighted != plain and min(weighted, plain) < PT_AGREEMENT * jet_pt.sum()
    return weighted < plain if is_telling else None


def _edm4hep(source: Source, options: ReadOptions) -> Known | None:
    found = (re.fullmatch(r"_(.+)_particles\.collectionID", name) for name in source.shapes)
    tables = [match[1] for match in found if match and f"{match[1]}.momentum.x" in source.shapes]
    if not tables:
        return None
    jets = choose_one("collection", tables, options.collection, "Jet")
    if options.cluster:
        particles = choose_one("collection", tables, options.collection, "ReconstructedParticles")
        linking = {}
    else:
        particles = _edm4hep_target(source, jets, tables)
        linking = {
            "first_link": f"{jets}.particles_begin",
            "end_link": f"{jets}.particles_end",
            "constituent_link": f"_{jets}_particles.index",
        }
    columns = {f"p{x}": f"{particles}.momentum.{x}" for x in "xyz"} | _present(
        source,
        energy=f"{particles}.energy",
        pid=f"{particles}.PDG",
        charge=f"{particles}.charge",
        event="EventHeader.eventNumber",
        run="EventHeader.runNumber",
        weight="EventHeader.weight",
    )
    facts = {"collection": options.collection or (particles if options.cluster else jets)}
    groups = (f"{particles}.", f"{facts['collection']}.")
    return Known("EDM4hep", columns | linking, provenance=facts, groups=groups)


def _edm4hep_target(source: Source, jets: str, tables: Sequence[str]) -> str:
    """The collection that the jets are made of. podio's id of a collection is a hash of its name."""
    from sklearn.utils import murmurhash3_32

    name = f"_{jets}_particles.collectionID"
    ids = {
        int(x) for batch in source.read([name], 2**20) for x in np.unique(values_of(batch[name]))
    }
    for table in tables:
        if ids == {murmurhash3_32(table, positive=True)}:
            return table
    raise JaxtagError(
        f"it is EDM4hep, but the members of {jets} are not made of one of its collections of particles: "
        f"choose from {', '.join(tables)} with --collection"
    )


RECOGNISERS: list[Callable[[Source, ReadOptions], Known | None]] = [
    _energyflow,
    _aspen,
    _jetnet,
    _hls4ml,
    _pelican,
    _lhc_olympics,
    _atlas_top,
    _atlas_records,
    _cms,
    _edm4hep,
]


def recognise(source: Source, options: ReadOptions) -> Known | None:
    """A file with columns of our own names, such as one that was converted, is none of these."""
    if has_coordinates(source.per_constituent):
        return None
    return next(filter(None, (x(source, options) for x in RECOGNISERS)), None)
