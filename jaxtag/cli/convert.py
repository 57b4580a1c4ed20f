"""Join files of any supported format into one jaxtag jet file."""

import argparse

from jaxtag._utils.errors import JaxtagError
from jaxtag.cli.output import add_output_argument, new_output, prepare_output
from jaxtag.cli.reading import FILES, add_format_arguments, add_selection_arguments, make_reader


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", **FILES)
    add_output_argument(parser, "jets.h5")
    add_format_arguments(parser)
    add_selection_arguments(parser)


def run(options: argparse.Namespace) -> None:
    from jaxtag.data import convert

    if options.output.suffix.lower() in (".npz", ".root", ".parquet", ".csv"):
        raise JaxtagError(f"cannot write {options.output}: a jet file is HDF5, so name it .h5")
    reader = make_reader(options)
    output = prepare_output(options.output, inputs=reader.paths())
    with new_output(output) as new:
        jets = convert(reader, new)
    print(f"Wrote {jets:,} jets to {output}")
