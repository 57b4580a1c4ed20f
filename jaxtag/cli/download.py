"""Fetch a public dataset into the cache, check it, and print where it is."""

import argparse

from jaxtag._utils.progress import progress_bar
from jaxtag.data.downloads import DATASETS, ZENODO, download


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "names", nargs="+", choices=DATASETS, metavar="NAME", help="any of %(choices)s"
    )
    parser.add_argument("--mirror", default=ZENODO, metavar="URL", help="default: %(default)s")


def run(options: argparse.Namespace) -> None:
    for name in options.names:
        with progress_bar(name) as report:
            path = download(name, mirror=options.mirror, report=report)
        print(f"Please cite Zenodo record {DATASETS[name].record}: {DATASETS[name].credit}")
        print(path)
