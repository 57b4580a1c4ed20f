"""Describe a jaxtag jet file or a .tagger file."""

import argparse
import json
from pathlib import Path
from typing import Any

LONGEST_LIST = 12


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE")


def run(options: argparse.Namespace) -> None:
    facts = _tagger(options.file) if options.file.suffix == ".tagger" else _jet_file(options.file)
    for name, value in facts.items():
        if isinstance(value, list) and len(value) > LONGEST_LIST:
            value = f"{len(value):,} values, from {value[0]} to {value[-1]}"
        print(f"{name:<16}", value if isinstance(value, str) else json.dumps(value))


def _jet_file(path: Path) -> dict[str, Any]:
    import numpy as np

    from jaxtag.data import read_jets

    table = read_jets(path)
    facts = {"jets": f"{len(table):,}", "columns": ", ".join([*table.constituents, *table.columns])}
    if len(table):
        jet = np.repeat(np.arange(len(table)), table.count)
        pt, phi = table.constituents["pt"], table.constituents["phi"]
        jet_pt = np.hypot(
            *(np.bincount(jet, pt * part(phi), len(table)) for part in (np.cos, np.sin))
        )
        facts["constituents"] = (
            f"{table.count.min()} to {table.count.max()} a jet, mean {table.count.mean():.1f}"
        )
        facts["jet pT"] = f"{jet_pt.min():.1f} to {jet_pt.max():.1f} GeV, mean {jet_pt.mean():.1f}"
    if "label" in table.columns:
        labels, counts = np.unique(table.columns["label"], return_counts=True)
        facts["labels"] = ", ".join(
            f"{count:,} of {label}" for label, count in zip(labels, counts, strict=True)
        )
    return facts | table.provenance


def _tagger(path: Path) -> dict[str, Any]:
    from jaxtag.tagger import Tagger

    description = Tagger.load(path).describe()
    return {name: description[name] for name in ("inputs", "model")} | dict(
        description["provenance"]
    )
