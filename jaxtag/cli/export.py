"""Write a trained network as an ONNX model."""

import argparse
from pathlib import Path

from jaxtag._utils.errors import concerning
from jaxtag.cli.output import add_output_argument, new_output, prepare_output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tagger", type=Path, metavar="TAGGER")
    add_output_argument(parser, "model.onnx")


def run(options: argparse.Namespace) -> None:
    from jaxtag.taggers import Tagger
    from jaxtag.taggers.export import export_onnx

    output, tagger = (
        prepare_output(options.output, inputs=[options.tagger]),
        Tagger.load(options.tagger),
    )
    with concerning(options.tagger), new_output(output) as new:
        account = export_onnx(tagger, new)
    print(f"Wrote {output}\n{account}")
