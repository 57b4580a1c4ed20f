"""Compare taggers on labelled jets, in a report."""

import argparse
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from jaxtag._utils.errors import JaxtagError, concerning
from jaxtag._utils.writing import make_writable_folder
from jaxtag.cli.reading import FILES, add_format_arguments, add_selection_arguments, make_reader
from jaxtag.cli.working_points import add_working_point_arguments, chosen_targets
from jaxtag.scripting import add_own_code_arguments, load_tagger, print_table
from jaxtag.taggers.pretrained import TAGGER_HELP


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("taggers", nargs="+", type=Path, metavar="TAGGER", help=TAGGER_HELP)
    parser.add_argument(
        "--data",
        dest="files",
        nargs="+",
        action="extend",
        **FILES,
        help="files with their own labels",
    )
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    parser.add_argument(
        "--against",
        metavar="CLASS",
        help="with more than two classes, the background of the ROC curves (default: QCD, or else the first)",
    )
    parser.add_argument(
        "--binned-by",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME",
        help="observables or jet columns to draw the efficiencies against, besides pT and η",
    )
    add_working_point_arguments(
        parser, "for the thresholds in each (default: bins of equal numbers)"
    )
    add_own_code_arguments(parser)
    add_format_arguments(parser)
    add_selection_arguments(parser)


def run(options: argparse.Namespace) -> None:
    from jaxtag._utils.progress import progress_bar
    from jaxtag.data.loading import load_labelled
    from jaxtag.devices import prepare_command
    from jaxtag.evaluation.comparison import COLUMNS, SEEN_MARK, evaluate
    from jaxtag.evaluation.working_points import table_of
    from jaxtag.metrics import Estimate
    from jaxtag.substructure.table import is_feature
    from jaxtag.taggers import DomainCheck, Tagger

    prepare_command()
    output = options.output.expanduser()
    taggers: dict[str, Tagger] = {}
    for path in options.taggers:
        is_unique = [x.stem for x in options.taggers].count(path.stem) == 1
        name = path.stem if is_unique and path.stem not in COLUMNS else str(path)
        while name in (*taggers, *COLUMNS):
            name += "′"
        taggers[name] = load_tagger(path, options.model, options.inputs, options.features)
    tables = not any(x.inputs.reads_constituents for x in taggers.values())
    binned = SimpleNamespace(
        jet_inputs=[x for x in options.binned_by if tables or not is_feature(x)]
    )
    reader = make_reader(options, *taggers.values(), binned, tables=tables)
    classes = max((x.classes for x in taggers.values()), key=len)
    if len(classes) > 2 and (
        options.signal or options.background or options.signal_class or options.background_class
    ):
        raise JaxtagError(
            f"a tagger of the classes {', '.join(classes)} has no one signal: "
            "give labelled files, or --class NAME FILE..."
        )
    typed = [name for name, tagger in taggers.items() if tagger.inputs.needs_types]
    for file, chunk in reader.openings():
        if typed and chunk.jets.pid is None:
            raise JaxtagError(f"{file.path} has no particle types, which {typed[0]} needs")
        for name, tagger in taggers.items():
            with concerning(f"{file.path}, for {name}"):
                DomainCheck(tagger.domain, inputs=tagger.inputs, any_jets=options.any_jets)(
                    chunk.jets
                )

    make_writable_folder(output.parent)
    by_name = len(classes) > 2 or set(reader.classes) == set(classes)
    data = load_labelled(reader, folder=output.parent, classes=classes if by_name else None)
    with progress_bar("Scoring") as report:
        metrics = evaluate(
            taggers,
            data,
            output,
            background=options.against,
            working_points=chosen_targets(options),
            pt_edges=options.pt_edges,
            binned_by=options.binned_by,
            any_jets=options.any_jets,
            report=report,
        )

    def cells(numbers: dict[str, Any]) -> list[str]:
        return [
            str(Estimate.from_numbers(numbers, x)) for x in ("auc", "rejection_30", "rejection_50")
        ]

    rows = {
        name + SEEN_MARK * row["on_training_jets"]: row for name, row in metrics["taggers"].items()
    }
    if len(classes) == 2:
        print_table(
            [["Tagger", "AUC", "R30", "R50"], *([name, *cells(row)] for name, row in rows.items())]
        )
    else:
        for name, row in rows.items():
            print(f"{name} has an accuracy of {Estimate.from_numbers(row, 'accuracy')}")
        curves = [
            [name, x, *cells(own)]
            for name, row in rows.items()
            for x, own in row["classes"].items()
        ]
        print_table(
            [["Tagger", f"Class, against {metrics['background']}", "AUC", "R30", "R50"], *curves]
        )
    print_table(table_of({name: row["working_points"] for name, row in rows.items()}))
    if len(classes) > 2 and not options.against:
        print("--against CLASS chooses another background.")
    print("R30 and R50 are the background rejections at 30% and 50% signal efficiency.")
    print(f"Report: {output / 'report.html'}")
