"""What `Tagger.fit` does: it checks the jets, adapts the tagger to them, and trains a network or grows trees."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxtag import __version__
from jaxtag._utils.errors import BadJetError, JaxtagError
from jaxtag._utils.files import PathLike
from jaxtag._utils.progress import Report, silent
from jaxtag._utils.writing import atomic_path
from jaxtag.bdt import Booster
from jaxtag.bdt.forest import Rows, fit_forest, forest_logits, forest_loss
from jaxtag.data.labelled import Labelled
from jaxtag.devices import is_first_process
from jaxtag.metrics import mean_auc
from jaxtag.models.weights import MEMBERS
from jaxtag.taggers.adapting import TRIAL_JETS, adapted, with_slots_for
from jaxtag.taggers.calibration import (
    Quantities,
    quantities_to_flatten,
    with_map,
    with_training_scores,
)
from jaxtag.taggers.examples import examples_of
from jaxtag.taggers.samples import Sample, prepare
from jaxtag.taggers.seen import SeenJets
from jaxtag.taggers.typical import spread_over
from jaxtag.training import loop
from jaxtag.training.distance_correlation import ranks_among
from jaxtag.training.history import Callback, Epoch
from jaxtag.training.network import Network
from jaxtag.training.prediction import probabilities
from jaxtag.training.quantile_map import require_enough_jets
from jaxtag.training.recipe import Recipe

if TYPE_CHECKING:
    from jaxtag.taggers.tagger import Tagger

CONSTANT = 1e-6  # the range of scores that rounding alone gives
FEWEST_TO_JUDGE = 10


class ConstantScoresError(JaxtagError):
    """A training gave a tagger that scores all jets alike."""


@dataclass(frozen=True)
class Training:
    """The options of `Tagger.fit_seeds`."""

    recipe: Recipe
    seeds: Sequence[int] = (0,)
    balance: bool = True
    decorrelate: str | None = None
    any_jets: bool = False
    checkpoint: PathLike | None = None
    report: Report = silent
    callback: Callback | None = None

    def run(self, tagger: "Tagger", train: Labelled, validation: Labelled | None) -> list["Tagger"]:
        started, is_bdt = monotonic(), isinstance(tagger.model, Booster)
        if validation is None and not is_bdt:
            raise JaxtagError("a network needs validation jets, to choose its best epoch")
        base, sample, held_out = self.prepared(tagger, train, validation)
        if is_bdt:
            judge = (
                rows_of(base, held_out.data.without_negative_weights("absolute"))
                if held_out
                else None
            )
            taggers = self.grow_trees(base, rows_of(base, sample.data), judge)
        else:
            assert held_out is not None
            checksums = sample.checksum, held_out.checksum
            taggers = self.train_networks(base, sample.data, held_out.data, checksums)
        # The map must flatten the background as it is, without the weights that balance the classes.
        given = [train, *([validation.numbered_as(base.classes)] if validation else [])]
        if self.decorrelate:
            taggers = [self.flattened(x, *given) for x in taggers]
        seconds = round((monotonic() - started) / len(self.seeds), 1)
        taggers = [with_training_scores(x, train).with_provenance(seconds=seconds) for x in taggers]
        return [_validated(x, held_out.data) for x in taggers] if held_out else taggers

    def flattened(self, tagger: "Tagger", *samples: Labelled) -> "Tagger":
        assert self.decorrelate
        samples = tuple(x.without_negative_weights("absolute") for x in samples)
        return with_map(tagger, self.decorrelate, *samples, seed=tagger.provenance["seed"])

    def prepared(
        self, tagger: "Tagger", train: Labelled, validation: Labelled | None
    ) -> tuple["Tagger", Sample, Sample | None]:
        """The tagger, adapted to the jets; and the two samples, checked and weighted."""
        is_bdt = isinstance(tagger.model, Booster)
        if MEMBERS in (tagger.weights or ()):
            raise JaxtagError("an ensemble of networks cannot be trained further: train a new one")
        if is_bdt:
            tagger.model.require_library()
        train.loss_weights()  # refuses bad labels and weights before any jet is read
        names = train.class_names()
        if (
            tagger.weights is not None
            and names != tagger.classes
            and set(names) == set(tagger.classes)
        ):
            raise JaxtagError(
                f"the tagger's scores are for {', '.join(tagger.classes)}, in that order, and the labels are for "
                f"{', '.join(names)}: number all your jets alike, with Labelled.numbered_as(tagger.classes)"
            )
        validation = validation and validation.numbered_as(names)
        tagger = adapted(tagger, train)
        tagger, remarks = (
            (tagger, [])
            if is_bdt
            else with_slots_for(tagger, self.recipe, train, validation or train)
        )
        if self.decorrelate:  # refused now, if the jets lack it or are too few for its map
            quantities_to_flatten(tagger, self.decorrelate).of(
                spread_over(train.jets, TRIAL_JETS, tagger.inputs)
            )
            backgrounds = [x.background_weights() for x in (train, validation) if x]
            require_enough_jets(np.abs(np.concatenate(backgrounds)))
        if tagger.working_points or (tagger.decorrelation and not self.decorrelate):
            remarks.append(
                "Training changes the scores, so any working points and quantile map are dropped."
            )

        earlier = None if tagger.weights is None else tagger.seen_jets
        sample, held_out, found = prepare(
            train,
            validation,
            balance=self.balance,
            any_jets=self.any_jets,
            seen_before=earlier,
            inputs=tagger.inputs,
        )
        for remark in (remarks := remarks + found):
            print(remark, flush=True)
        # The validation jets choose a network's epoch, and the best of several seeds.
        chooses = not is_bdt or len(self.seeds) > 1 or self.decorrelate
        seen = SeenJets.of(sample.keys, held_out.keys if held_out and chooses else None, earlier)
        base = replace(
            tagger,
            provenance=_starting_provenance(tagger),
            domain=sample.domain(uses_tower_grid=tagger.inputs.uses_tower_grid),
            seen_jets=seen if sample.has_telling_keys else None,
            decorrelation=None,
            working_points=(),
        ).with_provenance(jaxtag=__version__, train_jets=len(train.jets), remarks=remarks)
        return base, sample, held_out

    def grow_trees(self, base: "Tagger", rows: Rows, judge: Rows | None) -> list["Tagger"]:
        start, taggers = base.weights, []
        for seed in self.seeds:
            started = monotonic()
            forest, record = fit_forest(
                base.model, rows, start=start, seed=seed, report=self.report
            )
            loss = auc = np.nan
            if judge:
                loss, scores = (
                    forest_loss(forest, judge),
                    probabilities(forest_logits(forest, judge.table)),
                )
                auc = mean_auc(judge.labels, scores, judge.weights).value
            rate = record.get("chosen", vars(base.model))["learning_rate"]
            rounds = len(forest["value"]) // forest["baseline"].size
            numbers = record.pop("final_loss"), loss, auc, rate, monotonic() - started
            if self.callback:
                self.callback(Epoch(rounds, seed, *numbers))
            if judge and start is not None and loss >= forest_loss(start, judge):
                print(
                    "The new trees do not lower the validation loss, so the starting ones are kept."
                )
                forest = start
            taggers.append(replace(base, weights=forest).with_provenance(seed=seed, **record))
        return taggers

    def train_networks(
        self, base: "Tagger", train: Labelled, validation: Labelled, identity: Any
    ) -> list["Tagger"]:
        checkpoint = Path(self.checkpoint).expanduser() if self.checkpoint else None
        (examples, unseen), (held_out, _) = (
            examples_of(base.inputs, x, self.recipe.batch_size, self.seeds[0], self._ranks(base, x))
            for x in (train, validation)
        )

        def trained(seed: int, fit: loop.Fit) -> "Tagger":
            return replace(base, weights=fit.weights).with_provenance(
                seed=seed,
                recipe=self.recipe.describe(),
                constituents_not_seen=int(unseen.sum()),
                train_loss=fit.train_loss,
                validation_loss=fit.validation_loss,
                **({} if base.weights is None else {"starting_loss": fit.starting_loss}),
            )

        try:
            fits = loop.fit(
                Network(base.model, base.inputs),
                self.recipe,
                examples,
                held_out,
                classes=len(base.classes),
                seeds=self.seeds,
                start=base.weights,
                checkpoint=checkpoint,
                identity=identity,
                report=self.report,
                callback=self.callback or (lambda _: None),
            )
        except loop.DivergedError as error:
            if not (checkpoint and error.fits and is_first_process()):
                raise
            seed, best = min(
                zip(self.seeds, error.fits, strict=True), key=lambda x: min(x[1].validation_loss)
            )
            with atomic_path(path := checkpoint.with_suffix(".best"), keep_earlier=True) as new:
                trained(seed, best).save(new)
            error.args = (f"{error}. The best weights are the tagger {path}",)
            raise
        for fit in fits:
            if fit.best_epoch == 0:
                print("No epoch lowered the validation loss, so the starting weights are kept.")
            elif len(fit.epochs) < self.recipe.epochs:
                print(
                    f"Stopped early after epoch {len(fit.epochs)}; the best was {fit.best_epoch}."
                )
        return list(map(trained, self.seeds, fits))

    def _ranks(self, tagger: "Tagger", data: Labelled) -> np.ndarray | None:
        if not (self.decorrelate and self.recipe.decorrelation):
            return None
        values = Quantities.for_tagger(tagger, [self.decorrelate]).of_all(data.jets)[:, 0]
        return ranks_among(values, data.background_weights())


def _starting_provenance(tagger: "Tagger") -> dict[str, Any]:
    """For a new training. That of a trained tagger moves to ``earlier_trainings``."""
    if tagger.weights is None:
        return tagger.provenance
    latest = dict(tagger.provenance)
    history = [*latest.pop("earlier_trainings", ()), latest]
    kept = {"radius": latest["radius"]} if "radius" in latest else {}
    return kept | {
        "earlier_trainings": history,
        "all_jets_on_record": tagger.has_all_jets_on_record,
    }


def rows_of(tagger: "Tagger", data: Labelled) -> Rows:
    blocks = [
        (tagger.inputs.expand(x), np.asarray(tagger.inputs.filled(jets)))
        for jets, x, _ in tagger.encoded_blocks(data.jets)
    ]
    table, filled = map(np.concatenate, zip(*blocks, strict=True))
    if table.ndim != 2:
        raise JaxtagError(f"a BDT needs inputs of shape (jets, features), not {table.shape}")
    table = np.where(filled[:, None], table, 0)
    if len(bad := np.argwhere(~np.isfinite(table))):
        jet, column = bad[0]
        name = getattr(tagger.inputs, "columns", range(table.shape[1]))[column]
        raise BadJetError(
            int(jet), f"its feature {name} is {table[jet, column]}: give a number there, such as 0"
        )
    return Rows(table.astype(np.float32), data.class_numbers(), data.loss_weights(), data.events)


def _validated(tagger: "Tagger", validation: Labelled) -> "Tagger":
    """With its AUC on record, if it tells jets apart at all."""
    scores, _ = tagger.score_and_count(validation.jets)
    known = scores[~np.isnan(scores.reshape(len(scores), -1)[:, 0])]
    if len(known) >= FEWEST_TO_JUDGE and np.ptp(known, axis=0).max() < CONSTANT:
        raise ConstantScoresError(
            f"the training failed: all {len(known):,} validation jets get the score {known.flat[0]:.3g}. "
            "Lower the learning rate, or train on more jets"
        )
    return tagger.with_provenance(**validation.auc(scores).numbers("validation_auc"))
