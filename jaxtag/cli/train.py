"""Train a tagger: with labels from the files, by file, or from two mixtures."""

import argparse
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from statistics import mean, stdev
from typing import TYPE_CHECKING

from jaxtag.cli.hosts import add_host_arguments, join_hosts
from jaxtag.cli.output import add_output_argument, prepare_output, set_aside
from jaxtag.cli.reading import FILES, add_format_arguments, add_selection_arguments, make_reader
from jaxtag.cli.training_options import (
    add_negative_weights_argument,
    add_recipe_arguments,
    chosen_recipe,
    training_seeds,
)
from jaxtag.errors import JaxtagError
from jaxtag.files import checksum, fingerprint
from jaxtag.model_names import MODELS

if TYPE_CHECKING:
    from jaxtag.data import Reader
    from jaxtag.labelled import Labelled
    from jaxtag.tagger import Tagger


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
        help="leave the mixtures' pT and η as they are",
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
    add_recipe_arguments(parser, "default: to suit the number of jets")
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
    elif not options.balance:
        raise JaxtagError("--no-balance is for --mixtures")
    return make_reader(options)


def _load(options: argparse.Namespace, reader: "Reader", folder: Path) -> list["Labelled"]:
    from jaxtag.loading import load_for_training, load_labelled

    sides = (options.signal, options.background), (reader.paths(), options.validation)
    for first, second in (pair for a, b in sides for pair in product(a, b)):
        if fingerprint(first.expanduser()) == fingerprint(second.expanduser()) and checksum(
            first.expanduser()
        ) == checksum(second.expanduser()):
            raise JaxtagError(
                f"{first} and {second} are identical, and need to hold different jets"
            )
    if not options.validation:
        return list(load_for_training(reader, folder=folder))
    held_out = replace(reader, files=options.validation, signal=[], background=[])
    return [load_labelled(x, folder=folder) for x in (reader, held_out)]


def run(options: argparse.Namespace) -> None:
    join_hosts(options)
    from jaxtag.defaults import default_recipe, default_tagger
    from jaxtag.devices import cache_compilations, describe_device, is_first_process
    from jaxtag.labelled import in_blocks
    from jaxtag.mixtures import IndistinguishableError, fit_seeds_on_mixtures
    from jaxtag.progress import progress_bar

    reader = _reader(options)
    output = prepare_output(options.output, inputs=[*reader.paths(), *options.validation])
    checkpoint, files = (
        output.with_name(f"{output.name}.checkpoint"),
        ", ".join(map(str, reader.paths())),
    )
    seeds = training_seeds(options)
    # This refuses bad values before any file is read.
    chosen_recipe(options, default_recipe(options.model, 1))
    cache_compilations()

    train, validation = _load(options, reader, output.parent)
    tagger = default_tagger(options.model, train.jets, options.radius).with_provenance(
        files=[path.name for path in reader.paths()],
        fingerprints=sorted(
            set().union(
                *replace(reader, files=[*reader.files, *options.validation]).fingerprints().values()
            )
        ),
    )
    print(
        f"Training {options.model} for R = {tagger.provenance['radius']:g} on "
        f"{len(train.jets):,} jets, with {len(validation.jets):,} "
        f"for validation, {'with' if tagger.inputs.needs_types else 'without'} particle types, on {describe_device()}",
        flush=True,
    )
    if getattr(tagger.inputs, "towers", False):
        print(
            "The constituents are towers of 0.1 × 5°, and the tagger reads them at their cells' centres"
        )
    if unseen := sum(tagger.inputs.left_out(jets).sum() for _, jets in in_blocks(train.jets)):
        print(f"{unseen:,} of their constituents lie outside the images", flush=True)
    if train.weights is not None and options.negative_weights != "refuse":
        print(
            f"{(train.weights < 0).sum():,} of their weights are negative, and are "
            f"treated by: {options.negative_weights}"
        )

    fit = (
        partial(fit_seeds_on_mixtures, tagger, balance=options.balance)
        if options.mixtures
        else tagger.fit_seeds
    )
    splits = (
        data.without_negative_weights(options.negative_weights) for data in (train, validation)
    )
    try:
        with progress_bar(options.model) as report:
            recipe = chosen_recipe(options, default_recipe(options.model, len(train.jets)))
            taggers = fit(*splits, recipe=recipe, seeds=seeds, checkpoint=checkpoint, report=report)
    except JaxtagError as error:
        if isinstance(error, IndistinguishableError):
            checkpoint.unlink(missing_ok=True)
        raise JaxtagError(f"{files}: {error}") from error
    if is_first_process():
        _keep_best(taggers, validation, output)
        checkpoint.unlink(missing_ok=True)


def _keep_best(taggers: list["Tagger"], validation: "Labelled", output: Path) -> None:
    from jaxtag.metrics import Estimate

    if record := taggers[0].provenance.get("mixtures"):
        print(
            f"The mixtures as given: {record['before']}",
            *([f"Balanced: {record['after']}"] * record["balanced"]),
            sep="\n",
        )
        aucs = [Estimate.from_numbers(x.provenance["mixtures"], "validation_auc") for x in taggers]
    else:
        aucs = [validation.roc(x.score(validation.jets)).auc() for x in taggers]
    auc, best = max(zip(aucs, taggers, strict=True), key=lambda pair: pair[0].value)
    if len(taggers) > 1:
        values = [x.value for x in aucs]
        print(
            f"Over {len(aucs)} seeds the validation AUC has a mean of {mean(values):.4f} "
            f"and a spread of {stdev(values):.4f}"
        )
    with set_aside(output) as new:
        best.with_provenance(**auc.numbers("validation_auc")).save(new)
    print(
        f"Wrote {output}, of seed {best.provenance['seed']}. Its AUC on the validation "
        f"{'mixtures' if record else 'jets'} is {auc}"
    )
