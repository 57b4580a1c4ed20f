"""Train a tagger: with labels from the files, by file, or from two mixtures."""

import argparse
import filecmp
from dataclasses import replace
from itertools import product
from pathlib import Path
from statistics import mean, stdev
from typing import TYPE_CHECKING, Any

from jaxtag._utils.errors import JaxtagError, concerning
from jaxtag.cli.output import add_output_argument, new_output, prepare_output
from jaxtag.cli.reading import FILES, add_format_arguments, add_selection_arguments, make_reader
from jaxtag.model_names import MIRRORS, MODELS, MODERN_MODELS
from jaxtag.scripting.hosts import add_host_arguments, join_hosts
from jaxtag.scripting.training_options import (
    add_negative_weights_argument,
    add_recipe_arguments,
    chosen_recipe,
    training_seeds,
)

if TYPE_CHECKING:
    from jaxtag.bdt import Booster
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
        "--model",
        choices=MODELS,
        default="convnet",
        metavar="NAME",
        help="one of %(choices)s (default: %(default)s)",
    )
    add("--radius", type=float, metavar="R", help="default: judged from the constituents")
    add(
        "--mirror",
        choices=MIRRORS,
        help="a network's augmentation: random mirrors in η (the default), also in φ, "
        "which is only for labels that are blind to charge, or none",
    )
    add(
        "--towers",
        action="store_true",
        help="read DeepTop's towers at their cells' centres; the tagger then scores only jets on that grid",
    )
    add_recipe_arguments(parser, "default: to suit the model and the number of jets")
    add("--seed", type=int, default=0, metavar="N", help="default: %(default)s")
    add_negative_weights_argument(parser)
    add_output_argument(parser, "top.tagger")
    add_format_arguments(parser)
    add_selection_arguments(parser)
    add_host_arguments(parser)


def _reader(options: argparse.Namespace) -> "Reader":
    if options.mixtures:
        if options.files or options.signal or options.background or options.validation:
            raise JaxtagError("--mixtures takes its two files, and no others")
        options.signal, options.background = ([path] for path in options.mixtures)
    return make_reader(options)


def _load(options: argparse.Namespace, reader: "Reader", folder: Path) -> list["Labelled"]:
    from jaxtag.data.loading import load_for_training, load_labelled

    sides = (options.signal, options.background), (reader.paths(), options.validation)
    for first, second in (pair for a, b in sides for pair in product(a, b)):
        if filecmp.cmp(first.expanduser(), second.expanduser(), shallow=False):
            raise JaxtagError(
                f"{first} and {second} are identical, and need to hold different jets"
            )
    if not options.validation:
        return list(load_for_training(reader, folder=folder))
    held_out = replace(reader, files=options.validation, signal=[], background=[])
    return [load_labelled(x, folder=folder) for x in (reader, held_out)]


def _refuse_unused_options(options: argparse.Namespace) -> None:
    unused = [] if options.model in MODERN_MODELS else ["towers"]
    unused += {"bdt": ["batch_size", "precision", "mirror"], "wide_convnet": ["mirror"]}.get(
        options.model, []
    )
    if given := [name for name in unused if getattr(options, name) not in (None, False)]:
        raise JaxtagError(
            f"--{given[0].replace('_', '-')} does not apply to --model {options.model}"
        )


def _chosen_bdt(options: argparse.Namespace) -> "Booster":
    """A BDT's epochs are its trees, each of which is one pass over the jets."""
    from jaxtag.taggers.named import DEFAULT_BDT

    changes = {"trees": options.epochs, "learning_rate": options.learning_rate}
    return replace(DEFAULT_BDT, **{name: x for name, x in changes.items() if x is not None})


def run(options: argparse.Namespace) -> None:
    join_hosts(options)
    from jaxtag._utils.progress import progress_bar
    from jaxtag.devices import cache_compilations, describe_device, is_first_process
    from jaxtag.mixtures import fit_seeds_on_mixtures
    from jaxtag.taggers import Tagger
    from jaxtag.taggers.named import default_recipe, default_tagger
    from jaxtag.training import discard_finished

    reader, is_bdt = _reader(options), options.model == "bdt"
    output = prepare_output(options.output, inputs=[*reader.paths(), *options.validation])
    checkpoint = None if is_bdt else output.with_name(f"{output.name}.checkpoint")
    # Bad options and a missing library are refused before any file is read.
    seeds = training_seeds(options)
    _refuse_unused_options(options)
    chosen_recipe(options, default_recipe(options.model, 1))
    if is_bdt:
        _chosen_bdt(options).require_library()
    cache_compilations()

    train, validation = _load(options, reader, output.parent)
    tagger = default_tagger(
        options.model,
        train.jets,
        options.radius,
        mirror=options.mirror or "eta",
        towers=options.towers,
    ).with_provenance(
        files=[path.name for path in reader.paths()],
        **{
            name: x
            for name in ("signal_class", "background_class")
            if (x := getattr(options, name))
        },
    )
    if is_bdt:
        tagger = replace(tagger, model=_chosen_bdt(options))
    print(
        f"Training {options.model} for R = {tagger.provenance['radius']:g} on "
        f"{len(train.jets):,} jets, with {len(validation.jets):,} "
        f"for validation, {'with' if tagger.inputs.needs_types else 'without'} particle types, on {describe_device()}",
        flush=True,
    )
    if train.weights is not None and options.negative_weights != "refuse":
        print(
            f"{(train.weights < 0).sum():,} of their weights are negative, and are "
            f"treated by: {options.negative_weights}"
        )

    fit: Any = fit_seeds_on_mixtures if options.mixtures else Tagger.fit_seeds
    with concerning(", ".join(map(str, reader.paths()))), progress_bar(options.model) as report:
        taggers = fit(
            tagger,
            *(x.without_negative_weights(options.negative_weights) for x in (train, validation)),
            recipe=chosen_recipe(options, default_recipe(options.model, len(train.jets))),
            seeds=seeds,
            balance=options.balance,
            any_jets=options.any_jets,
            checkpoint=checkpoint,
            report=report,
        )
    if is_first_process():
        _keep_best(taggers, output)
        if checkpoint:
            discard_finished(checkpoint)


def _keep_best(taggers: list["Tagger"], output: Path) -> None:
    from jaxtag.metrics import Estimate

    if unseen := taggers[0].provenance.get("constituents_not_seen"):
        print(f"{unseen:,} constituents of the training jets lie outside the images")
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
        f"Wrote {output}, of seed {best.provenance['seed']}. Its AUC on the validation "
        f"{'mixtures' if record else 'jets'} is {auc}"
        + ", which is not clearly better than chance"
        * (not auc.exceeds(0.5))
    )
