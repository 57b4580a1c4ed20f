"""Write a trained network as an ONNX model."""

import argparse
from pathlib import Path

from jaxtag.cli.output import add_output_argument, prepare_output, set_aside
from jaxtag.errors import JaxtagError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tagger", type=Path, metavar="TAGGER")
    add_output_argument(parser, "model.onnx")


def run(options: argparse.Namespace) -> None:
    from jaxtag.export import export_onnx
    from jaxtag.tagger import Tagger

    output, tagger = (
        prepare_output(options.output, inputs=[options.tagger]),
        Tagger.load(options.tagger),
    )
    try:
        with set_aside(output) as new:
            account = export_onnx(tagger, new)
    except JaxtagError as error:
        raise JaxtagError(f"{options.tagger}: {error}") from error
    print(f"Wrote {output}\n{account}")
