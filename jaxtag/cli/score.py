"""Score jets with a tagger, with one row per jet in the order of the files."""

import argparse
from pathlib import Path
from typing import Any

from jaxtag.cli.hosts import add_host_arguments, join_hosts
from jaxtag.cli.output import add_output_argument
from jaxtag.cli.per_jet import write_table
from jaxtag.cli.reading import FILES, add_format_arguments

FAR_FACTOR = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tagger", type=Path, metavar="TAGGER")
    parser.add_argument("files", nargs="+", **FILES)
    add_output_argument(parser, "scores.npz|.h5|.csv|.parquet")
    add_format_arguments(parser)
    add_host_arguments(parser)


def run(options: argparse.Namespace) -> None:
    join_hosts(options)
    from jaxtag.tagger import Tagger
    from jaxtag.training.sharding import between_processes

    tagger, unseen = Tagger.load(options.tagger), 0
    trained_at, far = tagger.provenance.get("typical_pt"), 0

    def score(jets: Any) -> dict[str, Any]:
        nonlocal unseen, far
        if trained_at:
            ratio = jets.pt.sum(axis=1) / trained_at
            far += ((ratio < 1 / FAR_FACTOR) | (ratio > FAR_FACTOR)).sum()
        scores, left_out = between_processes(tagger.score_and_count, jets)
        unseen += left_out.sum()
        return {"score": scores}

    write_table(options, score, [options.tagger])
    if unseen:
        print(f"{unseen:,} constituents lie outside what the tagger sees")
    if far:
        print(
            f"{far:,} jets are over a factor of {FAR_FACTOR} in pT from the {trained_at:g} GeV that it was trained at"
        )
