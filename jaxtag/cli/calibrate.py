"""Store working points in a trained tagger, perhaps after decorrelating it with a quantile map."""

import argparse
from pathlib import Path
from types import SimpleNamespace

from jaxtag._utils.errors import concerning
from jaxtag.cli.output import add_output_argument, new_output, prepare_output
from jaxtag.cli.reading import FILES, add_format_arguments, add_selection_arguments, make_reader
from jaxtag.cli.working_points import add_working_point_arguments, chosen_targets
from jaxtag.scripting import (
    add_negative_weights_argument,
    add_own_code_arguments,
    load_tagger,
    print_table,
)
from jaxtag.taggers.pretrained import TAGGER_HELP, require_free_name, tagger_path

SHARE_FOR_THRESHOLDS = 1 / 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("tagger", type=Path, metavar="TAGGER", help=TAGGER_HELP)
    add(
        "--data",
        dest="files",
        nargs="+",
        action="extend",
        **FILES,
        help="files with their own labels, that it was not trained on; for mistag rates, --background alone will do",
    )
    add("--decorrelate", metavar="NAME", help="an observable such as m or m_sd, or a jet column")
    add_output_argument(parser, "calibrated.tagger")
    add_working_point_arguments(parser, "each of which gets its own threshold")
    add_negative_weights_argument(parser)
    add_own_code_arguments(parser)
    add_format_arguments(parser)
    add_selection_arguments(parser)


def run(options: argparse.Namespace) -> None:
    from jaxtag.data import load_labelled
    from jaxtag.data.loading import held_out
    from jaxtag.devices import prepare_command
    from jaxtag.taggers.calibration import quantities_to_flatten, require_two_classes

    prepare_command()
    tagger = load_tagger(options.tagger, options.model, options.inputs, options.features)
    require_two_classes(tagger, "calibration")
    columns = (
        quantities_to_flatten(tagger, options.decorrelate).columns if options.decorrelate else ()
    )
    tables = not tagger.inputs.reads_constituents
    reader = make_reader(options, tagger, SimpleNamespace(jet_inputs=columns), tables=tables)
    require_free_name(options.output)
    output = prepare_output(options.output, inputs=[*reader.paths(), tagger_path(options.tagger)])
    data = load_labelled(reader, folder=output.parent, one_class=True)
    with concerning(", ".join(map(str, reader.paths()))):
        if options.decorrelate:
            for_cuts = held_out(data.events, SHARE_FOR_THRESHOLDS)
            positive = data.reweighted(1.0 * ~for_cuts).without_negative_weights(
                options.negative_weights
            )
            data = data.reweighted(1.0 * for_cuts)
            tagger = tagger.decorrelated(positive, options.decorrelate, any_jets=options.any_jets)
            print(
                f"Its score is now its quantile among background of the same {options.decorrelate}. Two thirds "
                "of the events served for that, and the others set the thresholds."
            )
        tagger = tagger.with_working_points(
            data, chosen_targets(options), pt_edges=options.pt_edges, any_jets=options.any_jets
        )
    print_table(
        [["Working point", "Column", "Thresholds"]]
        + [
            [
                str(x.target),
                f"pass_{x.target.name}",
                ", ".join(f"{cut:.6g}" for cut in x.thresholds),
            ]
            for x in tagger.working_points
        ]
    )
    with new_output(output) as new:
        tagger.save(new)
    print(f"Wrote {output}")
