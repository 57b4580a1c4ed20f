"""Compute substructure observables, with one row per jet in the order of the files."""

import argparse
from pathlib import Path

from jaxtag.cli.output import add_output_argument, prepare_output, set_aside
from jaxtag.errors import BadJetError, JaxtagError, counting_jets_from

COPIED = ("label", "weight", "event")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="+",
        type=Path,
        metavar="FILE",
        help="jaxtag jet files, or plain arrays in .npz or .h5",
    )
    parser.add_argument("--radius", type=float, required=True, metavar="R", help="the jets' radius")
    parser.add_argument(
        "--features",
        nargs="+",
        metavar="NAME",
        help="default: masses, τ1 to τ4, HEPTopTagger2 and shapes",
    )
    add_output_argument(parser, "table.npz|.h5|.csv|.parquet")


def run(options: argparse.Namespace) -> None:
    import numpy as np

    from jaxtag.data.columns import check_format, write_columns
    from jaxtag.data.readers import read_chunks
    from jaxtag.devices import cache_compilations
    from jaxtag.progress import progress_bar
    from jaxtag.substructure.table import default_features, features

    check_format(options.output)
    output = prepare_output(options.output, inputs=options.files)
    cache_compilations()
    names = [name for text in options.features or [] for name in text.split(",") if name]
    tables = []
    for path in options.files:
        with progress_bar(path.name) as report:
            done = 0
            for jets, columns, jets_in_file in read_chunks(path):
                try:
                    with counting_jets_from(done):
                        table = features(
                            jets, names or default_features(jets), radius=options.radius
                        )
                except BadJetError as error:
                    raise JaxtagError(f"{path}: {error}") from error
                tables.append(table | {name: columns[name] for name in COPIED if name in columns})
                done += len(jets)
                report(done, jets_in_file, "jets")

    shared = [name for name in tables[0] if all(name in table for table in tables)]
    if partial := sorted({name for table in tables for name in table} - set(shared)):
        print(f"Left out {', '.join(partial)}, which only some of the files have")
    table = {name: np.concatenate([table.pop(name) for table in tables]) for name in shared}
    with set_aside(output):
        write_columns(output, table)
    print(f"Wrote {len(shared)} columns for {len(table[shared[0]]):,} jets to {output}")
