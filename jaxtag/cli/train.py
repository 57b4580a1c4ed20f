"""Train a tagger: with labels from the files, by file or class, or from two mixtures."""

import argparse
import filecmp
from dataclasses import replace
from itertools import combinations, product
from pathlib import Path
from statistics import mean, stdev
from typing import TYPE_CHECKING, Any

from jaxtag._utils.errors import JaxtagError, concerning
from jaxtag.cli.output import add_output_argument, new_output, prepare_output
from jaxtag.cli.reading import (
    FILES,
    add_format_arguments,
    add_selection_arguments,
    make_reader,
    read_options_for,
)
from jaxtag.cli.tagger_options import TaggerChoice, add_tagger_arguments
from jaxtag.scripting import print_table
from jaxtag.scripting.hosts import add_host_arguments, join_hosts
from jaxtag.scripting.training_options import (
    add_negative_weights_argument,
    add_recipe_arguments,
    chosen_recipe,
    history_callback,
    training_seeds,
)
from jaxtag.taggers.pretrained import require_free_name, tagger_path

if TYPE_CHECKING:
    from jaxtag.data import Reader
    from jaxtag.data.labelled import Labelled
    from jaxtag.taggers import Tagger


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="*", **FILES, help="files with their own labels")
    add(
        "--mixtures",
        nargs=2,
        type=Path,
        metavar=("A", "B"),
        help="weak supervision; A is the signal-enriched one",
    )
    add(
        "--no-balance",
        dest="balance",
        action="store_false",
        help="let the tagger learn a difference in pT or η between the classes or mixtures",
    )
    add(
        "--validation",
        nargs="+",
        action="extend",
        **FILES,
        help="labelled files to choose the epoch on (default: a tenth of the events)",
    )
    add(
        "--folds",
        type=int,
        metavar="K",
        help="train an ensemble by cross-validation, and write out-of-fold scores; with --mixtures, for searches",
    )
    add_tagger_arguments(parser)
    add_recipe_arguments(parser, "default: to suit the model and the number of jets")
    add("--seed", type=int, default=0, metavar="N", help="default: %(default)s")
    add_negative_weights_argument(parser)
    add_output_argument(parser, "top.tagger")
    add_format_arguments(parser)
    add_selection_arguments(parser)
    add_host_arguments(parser)


def _reader(options: argparse.Namespace, choice: TaggerChoice) -> tuple["Reader", TaggerChoice]:
    if options.mixtures:
        if (
            options.files
            or options.signal
            or options.background
            or options.validation
            or options.classes
        ):
            raise JaxtagError("--mixtures takes its two files, and no others")
        options.signal, options.background = ([path] for path in options.mixtures)
    reader = make_reader(options, *choice.columns())
    if not reader.paths()[0].is_file():
        return reader, choice  # which is refused with the others
    choice = choice.for_files(reader.paths()[0])
    reading = read_options_for(options, *choice.columns(), tables=choice.reads_tables)
    return replace(reader, options=reading), choice


def _load(options: argparse.Namespace, reader: "Reader", folder: Path) -> list["Labelled"]:
    from jaxtag.data.loading import load_for_training, load_labelled

    sides = [
        *combinations((paths for _, paths in reader.groups()[1:]), 2),
        (reader.paths(), options.validation),
    ]
    for first, second in (pair for a, b in sides for pair in product(a, b)):
        if filecmp.cmp(Path(first).expanduser(), Path(second).expanduser(), shallow=False):
            raise JaxtagError(
                f"{first} and {second} are identical, and need to hold different jets"
            )
    if options.folds is not None:
        return [load_labelled(reader, folder=folder, origins=True)]
    if not options.validation:
        return list(load_for_training(reader, folder=folder))
    held_out = replace(reader, files=options.validation, signal=[], background=[], classes={})
    train = load_labelled(reader, folder=folder)
    classes = train.class_names()
    return [
        train,
        load_labelled(
            held_out, folder=folder, classes=classes if reader.classes or len(classes) > 2 else None
        ),
    ]


def run(options: argparse.Namespace) -> None:
    join_hosts(options)
    from jaxtag._utils.progress import progress_bar
    from jaxtag.data.paths import expand
    from jaxtag.devices import describe_device, is_first_process, prepare_command
    from jaxtag.mixtures import fit_folds_on_mixtures, fit_seeds_on_mixtures
    from jaxtag.taggers import Tagger, default_recipe
    from jaxtag.training import discard_finished

    prepare_command()
    choice, seeds = TaggerChoice(options), training_seeds(options)
    chosen_recipe(options, default_recipe(choice.model, 1))
    if options.folds is not None and (options.validation or options.seeds > 1):
        raise JaxtagError(
            "--folds makes its own validation jets and seeds: leave out --validation and --seeds"
        )
    (reader, choice), options.validation = _reader(options, choice), expand(options.validation)
    sources = [*reader.paths(), *options.validation]
    sources += [tagger_path(options.start_from)] if options.start_from else []
    require_free_name(options.output)
    output = prepare_output(options.output, inputs=sources)
    if options.folds is not None:
        prepare_output(_out_of_fold_path(output), inputs=sources)
    checkpoint = None if choice.is_bdt else output.with_name(f"{output.name}.checkpoint")
    callback = history_callback(options, output)

    train, *validation = _load(options, reader, output.parent)
    if choice.start and set(train.class_names()) == set(choice.start.classes):
        train = train.numbered_as(choice.start.classes)
    tagger, classes = choice.tagger(train.jets), train.class_names()
    radius = f" for R = {tagger.provenance['radius']:g}" if "radius" in tagger.provenance else ""
    held_out = (
        f"with {len(validation[0].jets):,} for validation"
        if validation
        else f"in {options.folds} folds"
    )
    types = (
        f"{'with' if tagger.inputs.needs_types else 'without'} particle types, "
        * tagger.inputs.reads_constituents
    )
    print(
        f"{'Fine-tuning' if choice.start else 'Training'} {choice.name}{radius} on "
        f"{len(train.jets):,} {'jets' if tagger.inputs.reads_constituents else 'rows'}, "
        f"{held_out}, {types}on {describe_device()}",
        *[f"The {len(classes)} classes are {', '.join(classes)}"] * (len(classes) > 2),
        sep="\n",
        flush=True,
    )
    if train.weights is not None and options.negative_weights != "refuse":
        print(
            f"{(train.weights < 0).sum():,} of their weights are negative, and are "
            f"treated by: {options.negative_weights}"
        )

    recipe = default_recipe(choice.model, len(train.jets), fine_tuning=bool(choice.start))
    if options.decorrelation_strength is not None:
        recipe = replace(recipe, decorrelation=options.decorrelation_strength)
    samples = [x.without_negative_weights(options.negative_weights) for x in (train, *validation)]
    with concerning(", ".join(map(str, reader.paths()))), progress_bar(choice.name) as report:
        settings = {x: getattr(options, x) for x in ("balance", "decorrelate", "any_jets")}
        settings |= {"recipe": chosen_recipe(options, recipe), "report": report}
        settings |= {"checkpoint": checkpoint, "callback": callback}
        if validation:
            fit: Any = fit_seeds_on_mixtures if options.mixtures else Tagger.fit_seeds
            taggers = fit(tagger, *samples, seeds=seeds, **settings)
        else:
            fit = fit_folds_on_mixtures if options.mixtures else Tagger.fit_folds
            *taggers, scores = fit(tagger, *samples, options.folds, seed=seeds[0], **settings)
    if is_first_process():
        chosen = {
            name: x
            for name in ("signal_class", "background_class")
            if (x := getattr(options, name))
        }
        files = [path.name for path in reader.paths()]
        taggers = [x.with_provenance(files=files, **chosen) for x in taggers]
        _describe_training(taggers[0].provenance)
        if validation:
            _keep_best(taggers, output)
        else:
            _keep_ensemble(taggers[0], train, scores, output)
        if checkpoint:
            discard_finished(checkpoint)


def _describe_training(facts: dict[str, Any]) -> None:
    if unseen := facts.get("constituents_not_seen"):
        print(f"{unseen:,} constituents of the training jets lie outside what the tagger sees")
    if "before" in (record := facts.get("mixtures", {})):
        print(
            f"The mixtures as given: {record['before']}",
            *([f"Balanced: {record['after']}"] * record["balanced"]),
            sep="\n",
        )


def _keep_ensemble(tagger: "Tagger", data: "Labelled", scores: Any, output: Path) -> None:
    from jaxtag.data import write_columns
    from jaxtag.metrics import Estimate
    from jaxtag.taggers.folds import fold_of

    facts, path = tagger.provenance, _out_of_fold_path(output)
    columns = {"label": data.labels, "fold": fold_of(data, facts["folds"], facts["seed"])}
    columns |= {} if data.weights is None else {"weight": data.weights}
    with new_output(output) as new:
        tagger.save(new)
    with new_output(path) as new:
        write_columns(new, tagger.score_columns(scores) | columns | (data.origins or {}))
    auc = Estimate.from_numbers(facts, "out_of_fold_auc")
    print(f"Wrote {output}, and the out-of-fold scores to {path}. Their AUC is {auc}")
    if excesses := facts.get("mixtures", {}).get("excesses"):
        print_table(
            [["Highest scores", "In A", "Expected from B", "Local significance"]]
            + [
                [
                    f"{100 * x['share']:g}%",
                    f"{x['observed']:,.0f}",
                    f"{x['expected']:,.1f}",
                    f"{x['significance']:+.1f} σ",
                ]
                for x in excesses
            ]
        )


def _out_of_fold_path(output: Path) -> Path:
    return output.with_name(f"{output.name.removesuffix('.tagger')}.out_of_fold.npz")


def _keep_best(taggers: list["Tagger"], output: Path) -> None:
    from jaxtag.metrics import Estimate

    record = taggers[0].provenance.get("mixtures")
    aucs = [
        Estimate.from_numbers(x.provenance.get("mixtures", x.provenance), "validation_auc")
        for x in taggers
    ]
    auc, best = max(zip(aucs, taggers, strict=True), key=lambda pair: pair[0].value)
    if len(taggers) > 1:
        values = [x.value for x in aucs]
        print(
            f"Over {len(aucs)} seeds the validation AUC has a mean of {mean(values):.4f} "
            f"and a spread of {stdev(values):.4f}"
        )
    with new_output(output) as new:
        best.with_provenance(**auc.numbers("validation_auc")).save(new)
    print(
        f"Wrote {output}, of seed {best.provenance['seed']}. "
        f"Its {'mean ' * (len(best.classes) > 2)}AUC on the validation "
        f"{'mixtures' if record else 'jets'} is {auc}"
        + ", which is not clearly better than chance"
        * (not auc.exceeds(0.5))
    )
