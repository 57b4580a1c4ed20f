"""Score jets with a tagger, with one row per jet in the order of the files."""

import argparse
from collections import defaultdict
from pathlib import Path
from typing import Any

from jaxtag.cli.output import add_output_argument
from jaxtag.cli.per_jet import write_table
from jaxtag.cli.reading import FILES, add_format_arguments
from jaxtag.scripting import add_own_code_arguments, load_tagger
from jaxtag.scripting.hosts import add_host_arguments, join_hosts
from jaxtag.taggers.pretrained import TAGGER_HELP, tagger_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tagger", type=Path, metavar="TAGGER", help=TAGGER_HELP)
    parser.add_argument("files", nargs="+", **FILES)
    add_output_argument(parser, "scores.npz|.h5|.csv|.parquet")
    add_format_arguments(parser)
    add_own_code_arguments(parser)
    add_host_arguments(parser)


def run(options: argparse.Namespace) -> None:
    join_hosts(options)
    from jaxtag.devices import cache_compilations
    from jaxtag.taggers import DomainCheck
    from jaxtag.training.sharding import between_processes

    cache_compilations()
    tagger, unseen = load_tagger(options.tagger, options.model, options.inputs, options.features), 0
    checks: dict[Path, DomainCheck] = defaultdict(
        lambda: DomainCheck(tagger.domain, inputs=tagger.inputs, any_jets=options.any_jets)
    )

    def score(file: Any, jets: Any) -> dict[str, Any]:
        nonlocal unseen
        checks[file.path](jets)  # on all the jets, so that every process comes to one verdict
        scores, left_out = between_processes(tagger.score_and_count, jets)
        unseen += left_out.sum()
        return tagger.score_columns(scores)

    write_table(options, score, [tagger_path(options.tagger)], tagger.inputs)
    if unseen:
        print(f"{unseen:,} constituents lie outside what the tagger sees")
    if tagger.domain.pt is None:
        print(
            f"{options.tagger} has no record of what its training jets were like, so these were not checked"
        )
    for path, check in checks.items():
        if remark := check.remark():
            print(f"{path}: {remark}")
