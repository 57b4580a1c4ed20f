"""The sizes, models and recipes of the quark/gluon experiment, and how they depart from the paper."""

from __future__ import annotations

import argparse
from dataclasses import dataclass, replace
from typing import Any

import jaxtag
from experiments.options import (
    added_tagger,
    departures_section,
    model_name,
    require_distinct_names,
    size_factor,
)
from jaxtag.scripting import chosen_recipe
from jaxtag.simulation import QUARK_GLUON_RADIUS, PtWindow
from jaxtag.taggers import MODERN_MODELS

# The quark-like and the gluon-like sample of each row of the paper's table 1.
PAIRS = {"mixed": ("zjet", "dijet"), "zjet": ("zq", "zg"), "dijet": ("qq", "gg")}
MODELS = ("bdt", "fcn", "gru", *MODERN_MODELS)
FEWEST_JETS = 40  # of any sample and split


@dataclass(frozen=True)
class Preset:
    name: str
    jets: dict[str, dict[str, int]]
    """Of each sample of a pair, by split."""
    taggers: dict[str, jaxtag.Tagger]
    recipes: dict[str, jaxtag.training.Recipe]

    @property
    def supervised_on(self) -> str:
        """The pure pair that has training jets."""
        return next(pair for pair in ("zjet", "dijet") if "train" in self.jets[pair])

    def describe(self) -> dict[str, Any]:
        models = {name: tagger.describe() for name, tagger in self.taggers.items()}
        return {
            "name": self.name,
            "jets": self.jets,
            "models": models,
            "recipes": {name: x.describe() for name, x in self.recipes.items()},
        }

    def section(self) -> jaxtag.evaluation.Section:
        """The report's account of this preset, beside the paper's."""

        def rows(preset: Preset) -> dict[str, str]:
            settings = {
                f"{' and '.join(PAIRS[pair])}: {split} jets of each": f"{jets:,}"
                for pair, splits in preset.jets.items()
                for split, jets in splits.items()
            }
            for name in (name for name in self.taggers if name in preset.taggers):
                parts = preset.taggers[name].describe()
                recipe = preset.recipes[name].describe() if name in preset.recipes else {}
                for part, values in (
                    (" inputs", parts["inputs"]["settings"]),
                    ("", parts["model"]["settings"]),
                    (" recipe", recipe),
                ):
                    settings |= {
                        f"{name}{part}: {key.replace('_', ' ')}": str(x)
                        for key, x in values.items()
                    }
            return settings

        return departures_section(
            self.name,
            rows(self),
            rows(_paper()),
            "Hard processes are Pythia 8's own at 13 TeV, or the Les Houches files given, where the paper has "
            "MadGraph's. The particle-flow detector is jaxtag's own, with the parameters of Delphes's CMS card.",
        )


def _sizes(
    supervised_on: str, mixed: tuple[int, int], pure: tuple[int, int], tests: tuple[int, int]
) -> dict[str, dict[str, int]]:
    sizes = {"mixed": dict(zip(("train", "validation"), mixed, strict=True))}
    sizes |= {pair: {"test": jets} for pair, jets in zip(("zjet", "dijet"), tests, strict=True)}
    sizes[supervised_on] |= dict(zip(("train", "validation"), pure, strict=True))
    return sizes


def _bdt() -> jaxtag.Tagger:
    return jaxtag.Tagger(
        jaxtag.inputs.FeatureInputs(jaxtag.inputs.features.QUARK_GLUON, QUARK_GLUON_RADIUS),
        jaxtag.bdt.XGBoost(),
    )


def _paper() -> Preset:
    inputs, models = jaxtag.inputs, jaxtag.models
    plain = jaxtag.training.Recipe(
        batch_size=512, weight_decay=0.0, max_gradient_norm=None, schedule="constant"
    )
    return Preset(
        "paper",
        _sizes("zjet", (70_000, 30_000), (50_000, 20_000), (30_000, 30_000)),
        {
            "bdt": _bdt(),
            "fcn": jaxtag.Tagger(inputs.ParticleImageInputs(), models.FCN()),
            "gru": jaxtag.Tagger(inputs.SequenceInputs(), models.GRU()),
        },
        {
            "fcn": replace(
                plain, epochs=20, algorithm="rmsprop", learning_rate=0.001, momentum=0.9
            ),
            "gru": replace(plain, epochs=60, learning_rate=0.01, momentum=0.0),
        },
    )


def _faster(
    name: str, jets: dict[str, dict[str, int]], channels: tuple[int, ...], units: int
) -> Preset:
    """Narrower networks, on logarithms of pT, with Adam. The labels are blind to charge, so both mirrors serve."""
    inputs, models = jaxtag.inputs, jaxtag.models
    adam = jaxtag.training.Recipe(algorithm="adam", learning_rate=0.003, weight_decay=0.05)
    sequences = inputs.SequenceInputs(
        logarithmic=True, mirror=True, mirror_phi=True, angle_scale=QUARK_GLUON_RADIUS / 4
    )
    return Preset(
        name,
        jets,
        {
            "bdt": _bdt(),
            "fcn": jaxtag.Tagger(
                inputs.ParticleImageInputs(logarithmic=True, mirror=True, mirror_phi=True),
                models.FCN(channels, momentum=0.9),
            ),
            "gru": jaxtag.Tagger(sequences, models.GRU(units, units, dropout=0.0, momentum=0.9)),
        },
        {"fcn": replace(adam, epochs=6), "gru": replace(adam, epochs=12)},
    )


def presets() -> dict[str, Preset]:
    # A pure dijet costs a quarter of a pure Z+jet to simulate, so the faster presets train on dijets.
    quick = _sizes("dijet", (12_000, 2_500), (8_000, 1_500), (2_000, 4_000))
    standard = _sizes("dijet", (50_000, 10_000), (40_000, 5_000), (10_000, 20_000))
    return {
        "quick": _faster("quick", quick, (16, 16, 16, 16), 64),
        "standard": _faster("standard", standard, (16, 32, 32, 16), 128),
        "paper": _paper(),
    }


def choose_preset(options: argparse.Namespace, window: PtWindow) -> Preset:
    """The named preset, with the options that replace parts of it, and any models from beyond the paper."""
    preset, sizes = presets()[options.preset], presets()[options.sizes or options.preset].jets
    factor = size_factor(options, sizes["mixed"]["train"])
    jets = {
        pair: {split: max(round(n * factor), FEWEST_JETS) for split, n in splits.items()}
        for pair, splits in sizes.items()
    }
    typical = jaxtag.taggers.Typical(window.low, QUARK_GLUON_RADIUS, types=True)
    wanted = options.models or [*preset.taggers, *["transformer"] * (preset.name == "standard")]
    require_distinct_names(wanted, MODELS)
    taggers, recipes = {}, {}
    for text in dict.fromkeys([*(x for x in MODELS if x in wanted), *wanted]):
        name = model_name(text)
        taggers[name] = preset.taggers.get(text) or added_tagger(text, typical)
        if not isinstance(taggers[name].model, jaxtag.bdt.Booster):
            default = jaxtag.default_recipe(taggers[name].model, 2 * jets["mixed"]["train"])
            recipes[name] = chosen_recipe(options, preset.recipes.get(text, default))
    return Preset(preset.name, jets, taggers, recipes)
