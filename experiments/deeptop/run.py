"""A run of the DeepTop experiment: its samples and its folder. Jets are made only when first needed."""

from __future__ import annotations

import argparse
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import jaxtag
from experiments.deeptop.presets import Preset
from experiments.options import added_tagger
from jaxtag.scripting import chosen_recipe, history_callback, simulate_with
from jaxtag.simulation import SPLITS, PtWindow, Sample
from jaxtag.studies import RADIUS


def typical_jets(window: PtWindow) -> jaxtag.taggers.Typical:
    return jaxtag.taggers.Typical((window.low + window.high) / 2, RADIUS, towers=True)


@dataclass
class Run:
    samples: list[Sample]
    """Of tops, and of QCD jets."""
    preset: Preset
    folder: jaxtag.evaluation.RunFolder
    options: argparse.Namespace
    taggers: dict[str, jaxtag.Tagger] = field(default_factory=dict)
    """The paper's four."""
    modern: dict[str, jaxtag.Tagger] = field(default_factory=dict)

    def simulate(self, requests: list[jaxtag.simulation.Request]) -> list[jaxtag.data.JetTable]:
        return simulate_with(self.options, requests)

    @cached_property
    def data(self) -> dict[str, jaxtag.Labelled]:
        """Section 2.1: top and QCD fat jets, by split."""
        tables = self.simulate(
            [
                jaxtag.simulation.Request(sample, self.preset.jets[split], split)
                for split in SPLITS
                for sample in self.samples
            ]
        )
        return {
            split: jaxtag.Labelled.from_tables(*tables[2 * i : 2 * i + 2])
            for i, split in enumerate(SPLITS)
        }

    def train(
        self,
        name: str,
        tagger: jaxtag.Tagger,
        *,
        jets: int | None = None,
        seeds: int = 1,
        recipe: jaxtag.training.Recipe | None = None,
    ) -> list[jaxtag.Tagger]:
        """The folder's taggers of this name, one per seed. Any that it lacks are trained, on ``jets`` per class."""

        def fit(**settings: Any) -> list[jaxtag.Tagger]:
            train = self.data["train"].first_of_each_class(jets) if jets else self.data["train"]
            untrained = jaxtag.Tagger(tagger.inputs, tagger.model).with_provenance(
                samples=self.folder.settings["samples"]
            )
            return untrained.fit_seeds(
                train,
                self.data["validation"],
                recipe=recipe or self.preset.recipe,
                balance=False,  # as in the paper
                callback=history_callback(self.options, self.folder.path / f"{name}.tagger"),
                **settings,
            )

        return self.folder.taggers(
            name, [(self.samples[0].seed + repeat) % 2**32 for repeat in range(seeds)], fit, tagger
        )

    def train_modern(
        self, model: Any, name: str = "", *, jets: int | None = None, seeds: int = 1, **changes: Any
    ) -> list[jaxtag.Tagger]:
        """`train` with its own recipe, for a named model from beyond the paper, or for a user's `Tagger`."""
        is_named, name = isinstance(model, str), name or model
        tagger = added_tagger(model, typical_jets(self.samples[0].pt)) if is_named else model
        recipe = jaxtag.default_recipe(tagger.model, 2 * (jets or self.preset.jets["train"]))
        recipe = replace(chosen_recipe(self.options, recipe), **changes)
        trained = self.train(name, tagger, jets=jets, seeds=seeds, recipe=recipe)
        if not trained[0].provenance.get("recipe", {}).items() <= recipe.describe().items():
            raise jaxtag.JaxtagError(
                f"{self.folder.path / name}.tagger was trained with another recipe: choose another --out"
            )
        return trained
