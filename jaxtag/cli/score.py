"""Score jets with a tagger, with one row per jet in the order of the files."""

import argparse
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxtag.cli.per_jet import add_table_arguments, write_table
from jaxtag.cli.reading import FILES, add_format_arguments
from jaxtag.scripting import add_own_code_arguments, load_tagger
from jaxtag.scripting.hosts import add_host_arguments, join_hosts
from jaxtag.taggers.pretrained import TAGGER_HELP, tagger_path

if TYPE_CHECKING:
    from jaxtag.jets import Jets
    from jaxtag.taggers import Tagger


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tagger", type=Path, metavar="TAGGER", help=TAGGER_HELP)
    parser.add_argument("files", nargs="+", **FILES)
    add_table_arguments(parser, "scores")
    add_format_arguments(parser)
    add_own_code_arguments(parser)
    add_host_arguments(parser)


class _Scoring:
    def __init__(self, tagger: "Tagger", any_jets: bool) -> None:
        from jaxtag.taggers import DomainCheck

        self.tagger, self.unseen = tagger, 0
        self.check = DomainCheck(tagger.domain, inputs=tagger.inputs, any_jets=any_jets)

    def __call__(self, jets: "Jets") -> dict[str, Any]:
        from jaxtag.training.sharding import between_processes

        self.check(jets)  # on all the jets, so that every process comes to one verdict
        scores, unseen = between_processes(self.tagger.score_and_count, jets)
        self.unseen += unseen.sum()
        return self.tagger.score_columns(scores) | self.tagger.passes(jets, scores)

    def remarks(self) -> list[str]:
        unseen = self.unseen and f"{self.unseen:,} constituents lie outside what the tagger sees"
        return [remark for remark in (unseen, self.check.remark()) if remark]


def run(options: argparse.Namespace) -> None:
    join_hosts(options)
    from jaxtag.devices import cache_compilations

    cache_compilations()
    tagger = load_tagger(options.tagger, options.model, options.inputs, options.features)
    tables = not tagger.inputs.reads_constituents
    start = partial(_Scoring, tagger, options.any_jets)
    write_table(options, start, [tagger_path(options.tagger)], tagger, tables)
    if tagger.domain.pt is None and not tables:
        print(
            f"{options.tagger} has no record of what its training jets were like, so these were not checked"
        )
