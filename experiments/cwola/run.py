"""One pT bin of the quark/gluon experiment: its samples, fractions and taggers, each made when first needed."""

from __future__ import annotations

import argparse
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

import jaxtag
from experiments.cwola.presets import PAIRS, Preset
from jaxtag.scripting import history_callback, simulate_with, training_seeds
from jaxtag.simulation import QuarkGluonSample

CENTRAL_ETA = 1.0
CHANNELS = ("zjet", "dijet")
NO_ESTIMATE = "There is no estimate: it needs a weak tagger, and mixtures that differ enough."


class Training(NamedTuple):
    weak: bool
    central: bool = False
    balanced: bool = False


TRAININGS = {
    "weak": Training(weak=True),
    "weak_central": Training(weak=True, central=True),
    "weak_balanced": Training(weak=True, balanced=True),
    "supervised": Training(weak=False),
    "supervised_central": Training(weak=False, central=True),
}


def model_and_training(tagger: str) -> tuple[str, str]:
    kind = next(kind for kind in TRAININGS if tagger.endswith(f"_{kind}"))
    return tagger.removesuffix(f"_{kind}"), kind


def tagger_names(preset: Preset) -> list[str]:
    return [f"{model}_{kind}" for model in preset.taggers for kind in TRAININGS]


@dataclass
class Run:
    samples: dict[str, QuarkGluonSample]
    preset: Preset
    folder: jaxtag.evaluation.RunFolder
    options: argparse.Namespace
    names: list[str]
    """Of the taggers to train."""
    failures: dict[str, str] = field(default_factory=dict)
    """Why a weak tagger is missing, by its name."""

    @cached_property
    def tables(self) -> dict[tuple[str, str], jaxtag.data.JetTable]:
        """Sections II and III: the selected jets, by process and split."""
        is_weak = all(TRAININGS[model_and_training(name)[1]].weak for name in self.names)
        requests = {
            (process, split): jaxtag.simulation.Request(self.samples[process], jets, split)  # type: ignore[arg-type]
            for pair, splits in self.preset.jets.items()
            for split, jets in splits.items()
            for process in PAIRS[pair]
            if not is_weak or pair == "mixed" or split == "test"
        }
        tables = dict(
            zip(requests, simulate_with(self.options, list(requests.values())), strict=True)
        )
        for (process, split), table in tables.items():
            if len(table) < requests[process, split].jets:
                print(
                    f"The Les Houches file of {process} gives only {len(table):,} {split} jets",
                    flush=True,
                )
        return tables

    def setup_section(self) -> jaxtag.evaluation.Section:
        """With the sizes that were reached: those of the smaller sample of a pair."""
        jets = {
            pair: {
                split: min(len(self.tables.get((x, split), ())) for x in PAIRS[pair])
                for split in splits
            }
            for pair, splits in self.preset.jets.items()
        }
        return replace(self.preset, jets=jets).section()

    def data(self, pair: str, split: str) -> jaxtag.Labelled:
        """A pair's jets, labelled by their sample alone."""
        data = jaxtag.Labelled.from_tables(
            *(self.tables[process, split] for process in PAIRS[pair])
        )
        return (
            data
            if split == "test"
            else data.without_negative_weights(self.options.negative_weights)
        )

    @cached_property
    def balance(self) -> jaxtag.mixtures.Balance:
        return jaxtag.mixtures.Balance.fit(self.data("mixed", "train"))

    def factors(self, data: jaxtag.Labelled, training: Training) -> np.ndarray:
        """What the η cut, or the balancing, multiplies each jet's weight by."""
        kinematics = jaxtag.mixtures.jet_kinematics(data.jets)
        if training.balanced:
            return self.balance.factors(data.labels, kinematics)
        return 1.0 * (np.abs(kinematics[:, 1]) < (CENTRAL_ETA if training.central else np.inf))

    def fractions(self, training: Training, truth: str = "quark") -> list[jaxtag.metrics.Estimate]:
        """The quarks' share of each mixture's effective cross section, after a training's cut or weights."""
        fractions = []
        for process in PAIRS["mixed"]:
            data = jaxtag.Labelled.from_tables(
                *(self.tables[process, split] for split in self.preset.jets["mixed"])
            )
            is_quark = np.concatenate(
                [self.tables[process, split].columns[truth] for split in self.preset.jets["mixed"]]
            )
            fractions.append(
                jaxtag.metrics.mean_of(
                    is_quark, data.weights * self.factors(data, training), data.events
                )
            )
        return fractions

    @cached_property
    def taggers(self) -> dict[str, jaxtag.Tagger]:
        return {name: trained[0] for name, trained in self.repeats.items()}

    @cached_property
    def repeats(self) -> dict[str, list[jaxtag.Tagger]]:
        """Sections IV and V: every model with every training and seed, but for those that the mixtures cannot teach."""
        self.tables  # noqa: B018 (so that the simulation's bar comes first)
        trained = {}
        for name in self.names:
            model, kind = model_and_training(name)
            log = history_callback(self.options, self.folder.path / f"{name}.tagger")
            fit = partial(self._fit, model, TRAININGS[kind], callback=log)
            try:
                trained[name] = self.folder.taggers(
                    name, training_seeds(self.options), fit, self.preset.taggers[model]
                )
            except jaxtag.mixtures.IndistinguishableError as error:
                self.failures[name] = str(error)
                print(f"No {name}: {error}", flush=True)
        return trained

    def _fit(self, model: str, training: Training, **settings: Any) -> list[jaxtag.Tagger]:
        pair = "mixed" if training.weak else self.preset.supervised_on
        splits = [self.data(pair, split) for split in ("train", "validation")]
        if training.central:
            splits = [data.select(self.factors(data, training) > 0) for data in splits]
        samples = [self.samples[process] for process in PAIRS[pair]]
        tagger = self.preset.taggers[model].with_provenance(
            samples=[x.describe() for x in samples], central=training.central
        )
        settings["recipe"] = self.preset.recipes.get(model)
        if not training.weak:
            return tagger.fit_seeds(*splits, balance=False, **settings)  # as in the paper
        jaxtag.mixtures.require_distinct_fractions(*self.fractions(training))
        return jaxtag.mixtures.fit_seeds_on_mixtures(
            tagger, *splits, balance=training.balanced, **settings
        )

    def score(self, name: str, jets: jaxtag.Jets) -> np.ndarray:
        """The run's own jets need no check. The report counts the constituents that a tagger does not see."""
        return np.asarray(self.taggers[name].score(jets, any_jets=True))

    @cached_property
    def scores(self) -> dict[str, dict[str, np.ndarray]]:
        """Of the pure test jets, over the whole range of η: by channel, and then by tagger."""
        jets = {channel: self.data(channel, "test").jets for channel in CHANNELS}
        return {
            channel: {name: self.score(name, jets[channel]) for name in self.taggers}
            for channel in CHANNELS
        }
