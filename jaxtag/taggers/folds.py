"""Cross-validation: an ensemble whose members each leave one fold of the jets out."""

from dataclasses import replace
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxtag._utils.errors import JaxtagError
from jaxtag.bdt import Booster
from jaxtag.bdt.forest import forest_logits, mean_forest
from jaxtag.data.labelled import Labelled, in_blocks
from jaxtag.data.loading import VALIDATION_SHARE, held_out
from jaxtag.models.weights import ensemble_of
from jaxtag.taggers.calibration import Decorrelation, with_training_scores
from jaxtag.taggers.fitting import Training, rows_of
from jaxtag.taggers.samples import Sample
from jaxtag.training import QuantileMap, discard_finished
from jaxtag.training.prediction import probabilities

if TYPE_CHECKING:
    from jaxtag.taggers.tagger import Tagger

MOST_FOLDS = 100
Mask = Bool[np.ndarray, " jets"]
Logits = Float[np.ndarray, "jets classes"]


def fold_of(data: Labelled, folds: int, seed: int) -> Int[np.ndarray, " jets"]:
    """Each jet's fold. An event's jets share one."""
    if not 2 <= folds <= MOST_FOLDS:
        raise JaxtagError(f"the number of folds must be from 2 to {MOST_FOLDS}, not {folds}")
    event = np.unique(_events(data), return_inverse=True)[1]
    return np.random.default_rng(seed).permutation(event.max() + 1)[event] % folds


def _events(data: Labelled) -> Int[np.ndarray, " jets"]:
    return np.arange(len(data.jets)) if data.events is None else np.asarray(data.events)


def fit_folds(
    training: Training, tagger: "Tagger", data: Labelled, folds: int
) -> tuple["Tagger", np.ndarray]:
    """The ensemble, and each jet's score from the member that did not train on it."""
    started, seed = monotonic(), training.seeds[0]
    fold, is_bdt = fold_of(data, folds, seed), isinstance(tagger.model, Booster)
    base, sample, _ = training.prepared(tagger, data, None)
    members = [(_of_member(training, x, folds), fold == x) for x in range(folds)]
    weights, logits = (_grow_trees if is_bdt else _train_networks)(base, sample, members)

    ensemble = replace(base, weights=weights).with_provenance(seed=seed, folds=folds)
    if training.decorrelate:
        ensemble = training.flattened(ensemble, data)
    is_filled = sample.keys != 0
    if ensemble.decorrelation:
        logits = _flattened(ensemble.decorrelation, logits, data.reweighted(1.0 * is_filled), seed)
    scores = probabilities(np.where(is_filled[:, None], logits, np.nan))
    for member, _ in members:
        if member.checkpoint and not is_bdt:
            discard_finished(Path(member.checkpoint))
    facts = sample.data.auc(scores).numbers("out_of_fold_auc")
    ensemble = ensemble.with_provenance(seconds=round(monotonic() - started, 1), **facts)
    return with_training_scores(ensemble, data), scores


def _of_member(training: Training, index: int, folds: int) -> Training:
    """With its own seed and checkpoint, and its share of the progress bar."""

    def report(done: int, total: int, note: str) -> None:
        training.report(index * total + done, folds * total, note)

    checkpoint = training.checkpoint
    return replace(
        training,
        seeds=[(training.seeds[0] + index) % 2**32],
        checkpoint=checkpoint and Path(checkpoint).expanduser().with_suffix(f".{index}.checkpoint"),
        report=report,
    )


def _grow_trees(
    base: "Tagger", sample: Sample, members: list[tuple[Training, Mask]]
) -> tuple[Any, Logits]:
    _require_every_class(sample, [~out for _, out in members], len(members))
    rows, forests = rows_of(base, sample.data), []
    logits = np.zeros((len(rows.table), len(base.classes)), np.float32)
    for training, out in members:
        (member,) = training.grow_trees(base, rows.select(~out), None)
        logits[out] = forest_logits(member.weights, rows.table[out])
        forests.append(member.weights)
    return mean_forest(forests), logits


def _train_networks(
    base: "Tagger", sample: Sample, members: list[tuple[Training, Mask]]
) -> tuple[Any, Logits]:
    data, folds, networks = sample.data, len(members), []
    validates = held_out(_events(data), VALIDATION_SHARE)
    sides = ~validates, validates
    _require_every_class(sample, [~out & side for _, out in members for side in sides], folds)
    logits = np.zeros((len(data.jets), len(base.classes)), np.float32)
    for training, out in members:
        train, validation = (data.select(~out & side) for side in sides)
        (member,) = training.train_networks(base, train, validation, (sample.checksum, folds))
        for places, jets in in_blocks(data.jets):
            if (kept := out[places]).any():
                logits[places[kept]] = member.logits_of(member.inputs.encode(jets[kept]))
        networks.append(member.weights)
    return ensemble_of(networks), logits


def _require_every_class(sample: Sample, parts: list[Mask], folds: int) -> None:
    labels, classes = sample.data.class_numbers(), len(sample.data.class_names())
    if any(len(np.unique(labels[part & sample.counted])) < classes for part in parts):
        raise JaxtagError(f"one class has too few jets, or events, for {folds} folds")


def _flattened(of_ensemble: Decorrelation, logits: Logits, data: Labelled, seed: int) -> Logits:
    """Single members' scores spread otherwise than the ensemble's, so they get a map of their own."""
    values, weights = of_ensemble.quantities.of_all(data.jets), np.abs(data.background_weights())
    own = QuantileMap.fit(logits[:, 1] - logits[:, 0], values, weights, seed=seed)
    return replace(of_ensemble, map=own).logits(logits, values)
