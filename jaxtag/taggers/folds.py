"""Cross-validation: an ensemble whose members each leave one fold of the jets out."""

from dataclasses import replace
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Int

from jaxtag._utils.errors import JaxtagError
from jaxtag.bdt import Booster
from jaxtag.bdt.forest import forest_logits, mean_forest
from jaxtag.data.labelled import Labelled, in_blocks
from jaxtag.data.loading import VALIDATION_SHARE, held_out
from jaxtag.models.weights import ensemble_of
from jaxtag.taggers.fitting import Training, rows_of, with_training_scores
from jaxtag.training import QuantileMap, discard_finished
from jaxtag.training.prediction import probabilities

if TYPE_CHECKING:
    from jaxtag.taggers.tagger import Tagger

MOST_FOLDS = 100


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
    started, seed = monotonic(), training.seeds[0]
    fold, is_bdt = fold_of(data, folds, seed), isinstance(tagger.model, Booster)
    base, sample, _ = training.prepared(tagger, data, None)
    labels, validates = (
        data.class_numbers(),
        held_out(_events(data), VALIDATION_SHARE) & (not is_bdt),
    )
    for index in range(folds):
        sides = [~validates, *[validates] * (not is_bdt)]
        if any(
            len(np.unique(labels[x & (fold != index) & sample.counted])) < len(base.classes)
            for x in sides
        ):
            raise JaxtagError(f"one class has too few jets, or events, for {folds} folds")

    rows = rows_of(base, sample.data) if is_bdt else None
    members, checkpoints = [], []
    logits = np.zeros((len(labels), len(base.classes)), np.float32)
    for index in range(folds):
        out, checkpoint = fold == index, None
        if training.checkpoint:
            checkpoints.append(
                checkpoint := Path(training.checkpoint)
                .expanduser()
                .with_suffix(f".{index}.checkpoint")
            )
        own = replace(
            training,
            seeds=[(seed + index) % 2**32],
            checkpoint=checkpoint,
            report=lambda done, total, note, index=index: training.report(  # type: ignore[misc]
                index * total + done, folds * total, note
            ),
        )
        if rows:
            (member,) = own.grow_trees(base, rows.select(~out), None)
            logits[out] = forest_logits(member.weights, rows.table[out])
        else:
            train, validation = (sample.data.select(~out & x) for x in (~validates, validates))
            (member,) = own.train_networks(base, train, validation, (sample.checksum, folds))
            for places, jets in in_blocks(data.jets):
                if (kept := out[places]).any():
                    logits[places[kept]] = member.logits_of(member.inputs.encode(jets[kept]))
        members.append(member)

    combined = (mean_forest if is_bdt else ensemble_of)([x.weights for x in members])
    ensemble = replace(base, weights=combined).with_provenance(seed=seed, folds=folds)
    if training.decorrelate:
        ensemble = training.flattened(ensemble, data)
    if (
        flat := ensemble.decorrelation
    ):  # single members spread otherwise, and get a map of their own
        values, weights = (
            flat.quantities.of_all(data.jets),
            data.reweighted(1.0 * (labels == 0) * (sample.keys != 0)).weights,
        )
        found = QuantileMap.fit(logits[:, 1] - logits[:, 0], values, np.abs(weights), seed=seed)
        logits = replace(flat, map=found).logits(logits, values)
    scores = probabilities(np.where(sample.keys[:, None] == 0, np.nan, logits))
    for checkpoint in checkpoints * (not is_bdt):
        discard_finished(checkpoint)
    facts = sample.data.auc(scores).numbers("out_of_fold_auc")
    ensemble = ensemble.with_provenance(seconds=round(monotonic() - started, 1), **facts)
    return with_training_scores(ensemble, data), scores
