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
from jaxtag.cli.reading import FILES, add_format_arguments, add_selection_arguments, make_reader
from jaxtag.cli.tagger_options import TaggerChoice, add_tagger_arguments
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
    add_tagger_arguments(parser)
    add_recipe_arguments(parser, "default: to suit the model and the number of jets")
    add("--seed", type=int, default=0, metavar="N", help="default: %(default)s")
    add_negative_weights_argument(parser)
    add_output_argument(parser, "top.tagger")
    add_format_arguments(parser)
    add_selection_arguments(parser)
    add_host_arguments(parser)


def _reader(options: argparse.Namespace, choice: TaggerChoice) -> "Reader":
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
    return make_reader(options, *choice.columns())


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
    from jaxtag.mixtures import fit_seeds_on_mixtures
    from jaxtag.taggers import Tagger, default_recipe
    from jaxtag.training import discard_finished

    prepare_command()
    choice, seeds = TaggerChoice(options), training_seeds(options)
    chosen_recipe(options, default_recipe(choice.model, 1))
    reader, options.validation = _reader(options, choice), expand(options.validation)
    sources = [*reader.paths(), *options.validation]
    sources += [tagger_path(options.start_from)] if options.start_from else []
    require_free_name(options.output)
    output = prepare_output(options.output, inputs=sources)
    checkpoint = None if choice.is_bdt else output.with_name(f"{output.name}.checkpoint")
    callback = history_callback(options, output)

    train, validation = _load(options, reader, output.parent)
    if choice.start and set(train.class_names()) == set(choice.start.classes):
        train = train.numbered_as(choice.start.classes)
    tagger, classes = choice.tagger(train.jets), train.class_names()
    radius = f" for R = {tagger.provenance['radius']:g}" if "radius" in tagger.provenance else ""
    print(
        f"{'Fine-tuning' if choice.start else 'Training'} {choice.name}{radius} on "
        f"{len(train.jets):,} jets, with {len(validation.jets):,} "
        f"for validation, {'with' if tagger.inputs.needs_types else 'without'} particle types, on {describe_device()}",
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
    fit: Any = fit_seeds_on_mixtures if options.mixtures else Tagger.fit_seeds
    with concerning(", ".join(map(str, reader.paths()))), progress_bar(choice.name) as report:
        taggers = fit(
            tagger,
            *(x.without_negative_weights(options.negative_weights) for x in (train, validation)),
            recipe=chosen_recipe(options, recipe),
            seeds=seeds,
            balance=options.balance,
            any_jets=options.any_jets,
            checkpoint=checkpoint,
            callback=callback,
            report=report,
        )
    if is_first_process():
        chosen = {
            name: x
            for name in ("signal_class", "background_class")
            if (x := getattr(options, name))
        }
        files = [path.name for path in reader.paths()]
        _keep_best([x.with_provenance(files=files, **chosen) for x in taggers], output)
        if checkpoint:
            discard_finished(checkpoint)


def _keep_best(taggers: list["Tagger"], output: Path) -> None:
    from jaxtag.metrics import Estimate

    if unseen := taggers[0].provenance.get("constituents_not_seen"):
        print(f"{unseen:,} constituents of the training jets lie outside what the tagger sees")
    if record := taggers[0].provenance.get("mixtures"):
        print(
            f"The mixtures as given: {record['before']}",
            *([f"Balanced: {record['after']}"] * record["balanced"]),
            sep="\n",
        )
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
