"""Join files of any supported format into one jaxtag jet file."""

import argparse

from jaxtag.cli.output import add_output_argument, prepare_output, set_aside
from jaxtag.cli.reading import FILES, add_format_arguments, add_selection_arguments, make_reader


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", **FILES)
    add_output_argument(parser, "jets.h5")
    add_format_arguments(parser)
    add_selection_arguments(parser)


def run(options: argparse.Namespace) -> None:
    from jaxtag.data import convert

    reader = make_reader(options)
    output = prepare_output(options.output, inputs=reader.paths())
    with set_aside(output) as new:
        jets = convert(reader, new)
    print(f"Wrote {jets:,} jets to {output}")
