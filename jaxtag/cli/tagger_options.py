"""The options of ``jaxtag train`` that choose the tagger."""

import argparse
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import jaxtag
from jaxtag._utils.errors import JaxtagError
from jaxtag.cli.reading import add_column_arguments, read_options_for
from jaxtag.scripting import build_named, import_named, load_tagger, name_or_own
from jaxtag.taggers.named import MIRRORS, MODERN_MODELS, NAMED, ON_TABLES, nearest_name
from jaxtag.taggers.pretrained import TAGGER_HELP

DEFAULT_MODEL = "subjet_net"
TYPES = {"five": True, "full": "full", "charge": "charge", "none": False}
OF_INPUTS = ("mirror", "towers", "types")
OF_NETWORKS = ("batch_size", "precision", "patience", "algorithm", "loss", "decorrelation_strength")


def add_tagger_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--model",
        type=name_or_own(tuple(NAMED)),
        metavar="NAME",
        help=f"one of {', '.join(NAMED)} (default: {DEFAULT_MODEL}); "
        "or your own Flax module or Tagger, as MODULE:NAME",
    )
    add(
        "--inputs",
        type=name_or_own(tuple(NAMED)),
        metavar="NAME",
        help="the inputs of that named model, or your own as MODULE:NAME (default for your own network: those of pfn)",
    )
    add(
        "--features",
        nargs="+",
        action="extend",
        metavar="NAME",
        help="the BDT's observables; your own function of one jet is MODULE:NAME",
    )
    add(
        "--start-from",
        type=Path,
        metavar="TAGGER",
        help=f"fine-tune this tagger, also onto other classes: {TAGGER_HELP}",
    )
    add(
        "--decorrelate",
        metavar="NAME",
        help="an observable such as m or m_sd, or a jet column, whose shape in the background no cut may change",
    )
    add(
        "--decorrelation-strength",
        type=float,
        metavar="X",
        help="of that loss in a network, which needs no tuning; with 0, only the quantile map after it acts",
    )
    add("--radius", type=float, metavar="R", help="default: judged from the constituents")
    add(
        "--types",
        choices=TYPES,
        help="what is read of particle types: five kinds (the default, if the files have them), or the full 13",
    )
    add(
        "--mirror",
        choices=MIRRORS,
        help="a network's augmentation: random mirrors in η (the default, but with extra columns), also in φ, "
        "which is only for labels that are blind to charge, or none",
    )
    add(
        "--towers",
        action="store_true",
        help="read DeepTop's towers at their cells' centres; the tagger then scores only jets on that grid",
    )
    add_column_arguments(parser)


class TaggerChoice:
    """The chosen model and inputs. Bad options and a missing library are refused here, before any file is read."""

    def __init__(self, options: argparse.Namespace, *, is_on_table: bool = False) -> None:
        self.options, self.start, self.is_on_table = options, None, is_on_table
        features = [x for text in options.features or [] for x in text.split(",") if x]
        self.features = list(map(import_named, features))
        if options.start_from:
            models, inputs = ([x] * bool(x) for x in (options.model, options.inputs))
            self.start = load_tagger(options.start_from, models, inputs, features)
            self.model, self.inputs = self.start.model, self.start.inputs
            self.name = nearest_name(self.model) or type(self.model).__name__
            self._require_same_tagger(self.start)
        else:
            if options.inputs and not options.model:
                raise JaxtagError("--inputs needs --model, to name the network that reads them")
            chosen = options.model or DEFAULT_MODEL
            if chosen == "bdt" and options.mixtures and options.folds:
                chosen = "search_bdt"
            self.model, self.inputs = build_named(chosen), build_named(options.inputs or "")
            self.name = chosen.rpartition(":")[2]
            if isinstance(self.model, jaxtag.Tagger):
                self.model, self.inputs = self.model.model, self.inputs or self.model.inputs
        model = NAMED[self.model].model() if isinstance(self.model, str) else self.model
        if not (self.start or isinstance(self.model, str)):
            jaxtag.Tagger(
                self._own_inputs() or jaxtag.inputs.Inputs(), model
            )  # refuses what is no model
        self.is_bdt = isinstance(model, jaxtag.bdt.Booster)
        self._refuse_unused_options()
        if self.is_bdt:  # its epochs are its trees, each of which is one pass over the jets
            changes = {"trees": options.epochs, "learning_rate": options.learning_rate}
            self.model = replace(model, **{name: x for name, x in changes.items() if x is not None})
            self.model.require_library()

    def _own_inputs(self) -> Any:
        return None if isinstance(self.inputs, str) else self.inputs

    def columns(self) -> list[Any]:
        """All that name extra columns to read."""
        from jaxtag.substructure.table import is_feature

        name = self.options.decorrelate
        is_column = name and (self.reads_tables or not is_feature(name))
        flattened = SimpleNamespace(jet_inputs=[name] if is_column else [])
        return [self.options, flattened, *filter(None, [self._own_inputs()])]

    @property
    def reads_tables(self) -> bool:
        own = self._own_inputs()
        return (
            self.is_on_table
            or self.name == "dense"
            or (own is not None and not own.reads_constituents)
        )

    def for_files(self, first: Path) -> "TaggerChoice":
        """If the first file is a table without constituents, a BDT is the default, on all its columns."""
        from jaxtag.jets.column_names import matching_columns

        options = self.options
        if (
            self.start
            or options.inputs
            or options.features
            or options.model in set(NAMED) - set(ON_TABLES)
        ):
            return self
        reading = read_options_for(options, *self.columns(), tables=True)
        reading = replace(reading, signal=(), background=(), check_labels=False)
        with jaxtag.data.JetFile(first, reading) as file:
            if not file.is_table:
                return self
        if not options.jet_inputs:
            with jaxtag.data.JetFile(first, replace(reading, all_columns=True)) as file:
                columns = next(iter(file)).jets.jet_inputs
            left_out = matching_columns(options.decorrelate or "", columns)
            options.jet_inputs = [x for x in columns if x not in left_out]
            print(
                f"{first} is a table: training on {', '.join(options.jet_inputs) or 'no columns'}"
            )
        options.model = options.model or "bdt"
        return TaggerChoice(options, is_on_table=True)

    def _require_same_tagger(self, start: "jaxtag.Tagger") -> None:
        from jaxtag.taggers.file import has_own_code

        options = self.options
        is_built_in = not has_own_code(start)
        other_name = options.model in NAMED and options.model != self.name
        if other_name or (is_built_in and options.model and options.model not in NAMED):
            raise JaxtagError(
                f"{options.start_from} is a {self.name}, and cannot start a {options.model}"
            )
        new_features = set(self.features) - set(getattr(self.inputs, "names", ()))
        if new_features or options.inputs in NAMED or (is_built_in and options.inputs):
            raise JaxtagError(
                f"{options.start_from} keeps its inputs, so it cannot take other --inputs or --features"
            )
        for kind in ("particle_inputs", "jet_inputs"):
            if set(getattr(options, kind)) - set(getattr(self.inputs, kind)):
                raise JaxtagError(
                    f"{options.start_from} keeps its inputs, so it cannot take new {_flag(kind)}"
                )

    def _refuse_unused_options(self) -> None:
        inputs = self.inputs or nearest_name(self.model) or "pfn"
        inputs = "bdt" if inputs == "search_bdt" else inputs
        if self.options.decorrelation_strength is not None and not self.options.decorrelate:
            raise JaxtagError("--decorrelation-strength needs --decorrelate")
        if isinstance(inputs, str):
            unused = [] if inputs in MODERN_MODELS else ["towers"]
            unused += ["mirror"] * (inputs in ("bdt", "dense", "wide_convnet")) + ["features"] * (
                inputs != "bdt"
            )
            unused += ["types"] * (inputs in ("convnet", "dense", "wide_convnet", "efn"))
        else:
            unused = [*OF_INPUTS, "radius" if self.start else "features"]
        subject = "--start-from, which keeps its settings" if self.start else f"--model {self.name}"
        for name in (*unused, *OF_NETWORKS * self.is_bdt):
            if (value := getattr(self.options, name)) is not None and value is not False:
                raise JaxtagError(f"{_flag(name)} does not apply to {subject}")

    def tagger(self, jets: Any) -> "jaxtag.Tagger":
        """For these training jets."""
        if self.start:
            return replace(self.start, model=self.model)
        options, inputs = self.options, self.inputs or None
        if self.features:
            radius = jaxtag.taggers.Typical.of(jets, options.radius).radius
            columns = {x: getattr(options, x) for x in ("particle_inputs", "jet_inputs")}
            inputs = jaxtag.inputs.FeatureInputs(tuple(self.features), radius, **columns)
        return jaxtag.default_tagger(
            self.model,
            jets,
            options.radius,
            inputs=inputs,
            types=TYPES.get(options.types),
            **{
                x: getattr(options, x)
                for x in ("mirror", "towers", "particle_inputs", "jet_inputs")
            },
        )


def _flag(name: str) -> str:
    return "--optimiser" if name == "algorithm" else f"--{name.replace('_', '-')}"
