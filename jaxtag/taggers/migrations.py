"""Tagger files of earlier versions, each brought to the next."""

import re
from dataclasses import asdict
from typing import Any

from jaxtag.data.labelled import TWO_CLASSES
from jaxtag.data.tensors import Arrays
from jaxtag.taggers.domain import Domain

Description = dict[str, Any]

# For each kind of model, the names of version 2's tensors, and those of version 3.
RENAMED = {
    "convnet": {r"^conv_": r"stack/conv_"},
    "fcn": {r"^conv_\d+$": r"\g<0>/kernel"},
    "gru": {r"^(kernel|recurrent_kernel|bias)$": r"gru/\1", r"^logits/": "output/"},
    "pfn": {r"^particle_\d+$": r"\g<0>/kernel", r"_bias$": "/bias"},
    "transformer": {r"^(particle_\d+|pairs)$": r"\1/kernel", r"_bias$": "/bias"},
}
# Version 2 stacked these for all of a transformer's blocks.
OF_BLOCKS = {
    "pair_logits": "pair_logits/kernel",
    "query_key_value": "attention/query_key_value",
    "mix": "attention/mix/kernel",
    "up": "up/kernel",
    "up/bias": "up/bias",
    "down": "down/kernel",
}


def from_version_2(arrays: Arrays, description: Description) -> tuple[Arrays, Description]:
    """It has two classes, and its networks were not made of `jaxtag.layers`."""
    kind = description["model"]["kind"]
    for pattern, replacement in RENAMED.get(kind, {}).items():
        arrays = {re.sub(pattern, replacement, name): x for name, x in arrays.items()}
    for stacked, name in OF_BLOCKS.items() if kind == "transformer" else ():
        arrays |= {f"block_{block}/{name}": x for block, x in enumerate(arrays.pop(stacked))}
    return arrays, description | {"classes": TWO_CLASSES}


def from_version_1(arrays: Arrays, description: Description) -> tuple[Arrays, Description]:
    """It has no domain, and its ``tau21`` is 21-subjettiness."""
    settings = description["inputs"]["settings"]
    if "names" in settings:
        settings["names"] = [re.sub(r"^tau(?=\d\d)", "tau_", x) for x in settings["names"]]
    return arrays, description | {"domain": asdict(_domain_in(description["provenance"], settings))}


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


MIGRATIONS = {1: from_version_1, 2: from_version_2}
