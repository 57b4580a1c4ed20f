"""Describe a file of jets, or a tagger."""

import argparse
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from jaxtag._utils.files import reading
from jaxtag.cli.reading import add_format_arguments, read_options
from jaxtag.taggers.pretrained import tagger_path

LONGEST_LIST, MOST_UNREAD = 12, 40


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE")
    add_format_arguments(parser)


def run(options: argparse.Namespace) -> None:
    from jaxtag.data.paths import expand
    from jaxtag.data.tensors import holds_tensors

    paths = expand(options.file)
    for path in paths:
        with reading(tagger_path(path)):
            is_tagger = holds_tensors(tagger_path(path))
        facts = _tagger(path) if is_tagger else _jet_file(path, options)
        for name, value in (({"file": str(path)} if paths[1:] else {}) | facts).items():
            if (
                isinstance(value, list)
                and len(value) > LONGEST_LIST
                and not isinstance(value[0], str)
            ):
                value = f"{len(value):,} values, from {value[0]} to {value[-1]}"
            print(f"{name:<16}", value if isinstance(value, str) else json.dumps(value))


def _jet_file(path: Path, options: argparse.Namespace) -> dict[str, Any]:
    import numpy as np

    from jaxtag.data import JetFile
    from jaxtag.data.classes import describe_classes
    from jaxtag.data.formats.hdf5 import OWN_FORMAT
    from jaxtag.data.layout import some_of
    from jaxtag.data.options import PER_JET
    from jaxtag.data.table import STANDARD

    # What is in a jaxtag file was accepted once, so it is always described.
    reading_options = replace(read_options(options), all_columns=True, tables=True)
    with JetFile(path, reading_options) as file:
        if file.format == OWN_FORMAT:
            file.options = replace(file.options, any_jets=True)
        parts = []
        for chunk in file:
            table = chunk.table
            parts.append(
                {x: table.columns[x] for x in PER_JET if x in table.columns}
                | {"_count": table.count, "_pt": table.jet_pt_eta()[0]}
            )
    if not parts:
        return {"format": file.format, "events": f"{file.entries_read:,}", "jets": "0"}
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    count, pt = columns["_count"], columns["_pt"]
    facts = {
        "format": file.format,
        "jets": f"{len(count):,}",
        "columns": ", ".join(
            x for x in (*table.constituents, *table.columns) if x in (*STANDARD, *PER_JET)
        ),
        "constituents": f"{count.sum():,}: {count.min()} to {count.max()} a jet, mean {count.mean():.1f}",
        "jet pT": f"{pt.min():.1f} to {pt.max():.1f} GeV, mean {pt.mean():.1f}",
    }
    extras = {
        "particle inputs": set(table.constituents) - {*STANDARD},
        "jet inputs": set(table.columns) - {*PER_JET},
    }
    facts |= {kind: ", ".join(sorted(names)) for kind, names in extras.items() if names}
    if file.is_table:
        facts = {
            "format": f"{file.format}, without constituents",
            "rows": facts["jets"],
            "jet inputs": facts.get("jet inputs", "none"),
        }
    if "label" in columns:
        facts["labels"] = describe_classes(columns["label"], file.classes)
    if (weight := columns.get("weight")) is not None:
        facts["weights"] = (
            f"{weight.min():g} to {weight.max():g}, sum {weight.sum():g}, {(weight < 0).sum():,} negative"
        )
    if file.columns_not_read:
        facts["not read"] = some_of(file.columns_not_read, MOST_UNREAD)
    if notes := file.describe_notes():
        facts["notes"] = "; ".join(notes)
    facts |= {"events": f"{file.entries_read:,}"} if file.has_events else {}
    return facts | {name: x for name, x in file.provenance.items() if x != []}


def _tagger(path: Path) -> dict[str, Any]:
    from jaxtag.taggers.calibration import TRAINING_SCORES
    from jaxtag.taggers.file import read_description

    description = read_description(path)
    parts = {name: description[name] for name in ("inputs", "model", "classes", "domain")}
    parts |= {x: description[x] for x in ("decorrelation", "working_points") if x in description}
    return parts | {x: y for x, y in description["provenance"].items() if x not in TRAINING_SCORES}
