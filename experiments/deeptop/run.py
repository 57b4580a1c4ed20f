"""A run of the DeepTop experiment: its samples and its folder. Jets are made only when first needed."""

from __future__ import annotations

import argparse
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import jaxtag
from experiments.deeptop.presets import Preset
from jaxtag.scripting import chosen_recipe, simulate_with
from jaxtag.simulation import SPLITS, Sample
from jaxtag.studies import RADIUS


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
                **settings,
            )

        return self.folder.taggers(
            name, [(self.samples[0].seed + repeat) % 2**32 for repeat in range(seeds)], fit
        )

    def train_modern(
        self, model: str, name: str = "", *, jets: int | None = None, seeds: int = 1, **changes: Any
    ) -> list[jaxtag.Tagger]:
        """`train` for a model from beyond the paper, with its own recipe."""
        window = self.samples[0].pt
        typical = jaxtag.taggers.Typical((window.low + window.high) / 2, RADIUS, towers=True)
        recipe = jaxtag.default_recipe(model, 2 * (jets or self.preset.jets["train"]))
        recipe = replace(chosen_recipe(self.options, recipe), **changes)
        tagger, path = (
            jaxtag.taggers.tagger_for(model, typical, "both"),  # tops and antitops are one class
            self.folder.path / f"{name or model}.tagger",
        )
        if (
            path.exists()
            and jaxtag.training.Recipe(**jaxtag.Tagger.load(path).provenance["recipe"]) != recipe
        ):
            raise jaxtag.JaxtagError(
                f"{path} was trained with another recipe: choose another --out"
            )
        return self.train(name or model, tagger, jets=jets, seeds=seeds, recipe=recipe)
