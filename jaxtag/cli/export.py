"""Write a tagger as an ONNX model, from raw constituents to scores."""

import argparse
from pathlib import Path

from jaxtag._utils.errors import concerning
from jaxtag.cli.output import add_output_argument, new_output, prepare_output
from jaxtag.scripting import add_own_code_arguments, load_tagger
from jaxtag.taggers.pretrained import TAGGER_HELP, tagger_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tagger", type=Path, metavar="TAGGER", help=TAGGER_HELP)
    add_output_argument(parser, "model.onnx")
    add_own_code_arguments(parser)


def run(options: argparse.Namespace) -> None:
    from jaxtag.taggers import export_onnx

    output = prepare_output(options.output, inputs=[tagger_path(options.tagger)])
    tagger = load_tagger(options.tagger, options.model, options.inputs, options.features)
    with concerning(options.tagger), new_output(output) as new:
        account = export_onnx(tagger, new)
    print(f"Wrote {output}\n{account}")
