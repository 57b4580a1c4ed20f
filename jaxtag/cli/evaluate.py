"""Compare taggers on labelled jets, in a report."""

import argparse
from pathlib import Path

from jaxtag._utils.errors import JaxtagError, concerning
from jaxtag._utils.writing import make_writable_folder
from jaxtag.cli.reading import FILES, add_format_arguments, add_selection_arguments, make_reader
from jaxtag.scripting.running import print_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("taggers", nargs="+", type=Path, metavar="TAGGER")
    parser.add_argument(
        "--data",
        dest="files",
        nargs="+",
        action="extend",
        **FILES,
        help="files with their own labels",
    )
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    add_format_arguments(parser)
    add_selection_arguments(parser)


def run(options: argparse.Namespace) -> None:
    from jaxtag._utils.progress import progress_bar
    from jaxtag.data.loading import load_labelled
    from jaxtag.devices import cache_compilations
    from jaxtag.evaluation.comparison import COLUMNS, SEEN_MARK, evaluate
    from jaxtag.metrics import Estimate
    from jaxtag.taggers import DomainCheck, Tagger

    cache_compilations()
    reader, output = make_reader(options), options.output.expanduser()
    taggers: dict[str, Tagger] = {}
    for path in options.taggers:
        is_unique = [x.stem for x in options.taggers].count(path.stem) == 1
        name = path.stem if is_unique and path.stem not in COLUMNS else str(path)
        while name in (*taggers, *COLUMNS):
            name += "′"
        taggers[name] = Tagger.load(path)
    typed = [name for name, tagger in taggers.items() if tagger.inputs.needs_types]
    for file, chunk in reader.openings():
        if typed and chunk.jets.pid is None:
            raise JaxtagError(f"{file.path} has no particle types, which {typed[0]} needs")
        for name, tagger in taggers.items():
            with concerning(f"{file.path}, for {name}"):
                DomainCheck(tagger.domain, any_jets=options.any_jets)(chunk.jets)

    make_writable_folder(output.parent)
    data = load_labelled(reader, folder=output.parent)
    with progress_bar("Scoring") as report:
        metrics = evaluate(taggers, data, output, any_jets=options.any_jets, report=report)

    names = ("auc", "rejection_30", "rejection_50")
    print_table(
        [
            ["Tagger", "AUC", "R30", "R50"],
            *(
                [
                    tagger + SEEN_MARK * row["on_training_jets"],
                    *(str(Estimate.from_numbers(row, x)) for x in names),
                ]
                for tagger, row in metrics["taggers"].items()
            ),
        ]
    )
    print("R30 and R50 are the background rejections at 30% and 50% signal efficiency.")
    print(f"Report: {output / 'report.html'}")
