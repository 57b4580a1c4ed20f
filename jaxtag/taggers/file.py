"""The tagger file, described in ``data/README.md``."""

import re
from dataclasses import asdict, fields
from typing import TYPE_CHECKING, Any

from flax.traverse_util import flatten_dict, unflatten_dict

from jaxtag._utils.errors import JaxtagError
from jaxtag._utils.files import PathLike
from jaxtag.bdt import GradientBoosting, XGBoost
from jaxtag.data.tensors import read_tensors, write_tensors
from jaxtag.inputs import (
    AlignedImageInputs,
    FeatureInputs,
    ImageInputs,
    ParticleImageInputs,
    SequenceInputs,
    SetInputs,
)
from jaxtag.models import FCN, GRU, PFN, ConvNet, Transformer
from jaxtag.taggers.domain import Domain
from jaxtag.taggers.seen import SeenJets

if TYPE_CHECKING:
    from jaxtag.taggers.tagger import Tagger

FORMAT = ("tagger", 2)
SEEN_JETS = "@seen_jets"  # a tensor beside the weights
# These names are written to files, and so are the fields of their classes.
PARTS: dict[str, Any] = {
    "images": ImageInputs,
    "features": FeatureInputs,
    "particle_images": ParticleImageInputs,
    "sequences": SequenceInputs,
    "aligned_images": AlignedImageInputs,
    "sets": SetInputs,
    "convnet": ConvNet,
    "fcn": FCN,
    "gru": GRU,
    "pfn": PFN,
    "transformer": Transformer,
    "gradient_boosting": GradientBoosting,
    "xgboost": XGBoost,
}


def describe(tagger: "Tagger") -> dict[str, Any]:
    description = {
        "inputs": _describe_part(tagger.inputs),
        "model": _describe_part(tagger.model),
        "provenance": tagger.provenance,
    }
    return description | ({} if tagger.weights is None else {"domain": asdict(tagger.domain)})


def _describe_part(part: Any) -> dict[str, Any]:
    kind = {cls: name for name, cls in PARTS.items()}[type(part)]
    names = [x.name for x in fields(part) if x.name not in ("parent", "name")]  # Flax's own
    return {"kind": kind, "settings": {name: getattr(part, name) for name in names}}


def write(path: PathLike, tagger: "Tagger") -> None:
    seen = {} if tagger.seen_jets is None else {SEEN_JETS: tagger.seen_jets.keys}
    write_tensors(path, *FORMAT, flatten_dict(tagger.weights, sep="/") | seen, describe(tagger))


def read(path: PathLike) -> dict[str, Any]:
    """The fields of a `Tagger`."""
    arrays, description = read_tensors(path, *FORMAT, migrations={1: _from_version_1})
    try:
        parts = {
            part: PARTS[description[part]["kind"]](**description[part]["settings"])
            for part in ("inputs", "model")
        }
        domain = Domain(**description["domain"])
    except (KeyError, TypeError) as error:
        raise JaxtagError(f"cannot read {path}: it needs a newer jaxtag ({error})") from error
    seen = SeenJets(arrays.pop(SEEN_JETS)) if SEEN_JETS in arrays else None
    weights, provenance = unflatten_dict(arrays, sep="/"), description["provenance"]
    return parts | {
        "weights": weights,
        "provenance": provenance,
        "domain": domain,
        "seen_jets": seen,
    }


def _from_version_1(description: dict[str, Any]) -> dict[str, Any]:
    """It has no domain, and its ``tau21`` is 21-subjettiness."""
    settings = description["inputs"]["settings"]
    if "names" in settings:
        settings["names"] = [re.sub(r"^tau(?=\d\d)", "tau_", x) for x in settings["names"]]
    return description | {"domain": asdict(_domain_in(description["provenance"], settings))}


def _domain_in(provenance: dict[str, Any], inputs: dict[str, Any]) -> Domain:
    """As much as version 1 recorded: an experiment's samples, or what `default_tagger` judged."""
    on_grid = bool(inputs.get("towers"))
    match provenance:
        case {
            "samples": [
                {"pt": window, "selection": {"radius": radius} as cuts, "detector": detector},
                *_,
            ]
        }:
            low, high = cuts.get("jet_pt", window)
            towers = isinstance(detector, dict)  # the calorimeter's settings
            on_grid |= towers and "mode" in inputs and inputs.get("zoom", 1) == 1
            kind: Any = "towers" if towers else "particles"
            return Domain([low, (low + high) / 2, high], [radius, radius], kind, None, on_grid)
        case {"typical_pt": pt, "radius": radius}:
            # Its range of pT is unknown, and its radius could be judged half as large again as it was.
            pts = [round(pt * factor, 1) for factor in (1 / 3, 1, 3)]
            return Domain(pts, [radius / 1.5, radius], "towers" if on_grid else None, None, on_grid)
    return Domain(on_tower_grid=on_grid)
