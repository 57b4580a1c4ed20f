"""Making the training and validation jets safe to learn from, and recording what they are."""

import zlib
from dataclasses import dataclass, replace

import jax
import numpy as np
from jaxtyping import Bool, Float

from jaxtag._utils.errors import JaxtagError, UnlikeJetsError, concerning, counting_jets_from
from jaxtag.data.labelled import Labelled, in_blocks
from jaxtag.data.plausibility import ROWS_TO_JUDGE, why_not_jets
from jaxtag.data.table import JetTable
from jaxtag.inputs import Inputs
from jaxtag.jets import Jets
from jaxtag.jets.kinematics import host_axes
from jaxtag.taggers import typical
from jaxtag.taggers.artefacts import incomparable, suspicious
from jaxtag.taggers.balancing import Balance, kinematic_difference
from jaxtag.taggers.balancing.balance import NoOverlapError
from jaxtag.taggers.balancing.difference import (
    FEWEST_JETS,
    Kinematics,
    counted_jets,
    kinematics_from,
)
from jaxtag.taggers.domain import Domain
from jaxtag.taggers.seen import Keys, SeenJets, enough_are_fresh, jet_keys, keys_for

JETS_TO_JUDGE = 2048  # of each class
DISTINCT_SHARE = 0.99
NO_BALANCE = "--no-balance (in Python, balance=False)"


@dataclass
class Sample:
    """Labelled jets, with what one pass over them shows. Jets are left out by a weight of 0."""

    data: Labelled
    pt: Float[np.ndarray, " jets"]
    kinematics: Kinematics
    keys: Keys
    checksum: int
    """Of the constituents themselves, and so the same on every device."""
    filled_classes: list[Jets]
    """Some jets of each class, none of them empty."""

    @classmethod
    def of(cls, data: Labelled) -> "Sample":
        _require_usable_weights(data)
        shown = [x[:: len(x) // JETS_TO_JUDGE + 1] for x in map(np.flatnonzero, counted_jets(data))]
        axes, keys, checksum, pieces = [], [], 0, []
        for rows, jets in in_blocks(data.jets):
            jets = jax.tree.map(np.asarray, jets)
            with counting_jets_from(int(rows[0])):
                jets.validate()
            axes.append(host_axes(jets))
            keys.append(jet_keys(jets))
            for column in jax.tree.leaves(jets):
                checksum = zlib.crc32(np.ascontiguousarray(column).data, checksum)
            plain = replace(jets, particle_inputs={}, jet_inputs={})
            pieces.append([JetTable.from_jets(plain[np.isin(rows, x)]) for x in shown])
        classes = [
            typical.spread_over(JetTable.concatenate(x, {}).to_jets(), JETS_TO_JUDGE)
            for x in zip(*pieces, strict=True)
        ]
        all_axes = np.hstack(axes)
        return cls(
            data, all_axes[0], kinematics_from(all_axes), np.concatenate(keys), checksum, classes
        )

    @classmethod
    def of_table(cls, data: Labelled, inputs: Inputs) -> "Sample":
        """Rows of which only columns are read."""
        _require_usable_weights(data)
        keys = np.concatenate([keys_for(inputs, jets) for _, jets in in_blocks(data.jets)])
        return cls(
            data, np.zeros(len(keys)), np.zeros((len(keys), 2)), keys, zlib.crc32(keys.data), []
        )

    @property
    def has_telling_keys(self) -> bool:
        """In a table of few distinct values, other rows than these would have the same keys."""
        return bool(self.filled_classes) or len(np.unique(self.keys)) > DISTINCT_SHARE * len(
            self.keys
        )

    @property
    def counted(self) -> Bool[np.ndarray, " jets"]:
        return np.any(counted_jets(self.data), axis=0)

    def leave_out(self, jets: Bool[np.ndarray, " jets"]) -> None:
        self.data = self.data.reweighted(1.0 * ~jets)

    def domain(self, *, uses_tower_grid: bool) -> Domain:
        if not self.filled_classes:
            return Domain()
        return Domain.of(
            self.pt[self.counted], self.filled_classes, uses_tower_grid=uses_tower_grid
        )


def _require_usable_weights(data: Labelled) -> None:
    """Negative ones are refused only where they would enter a loss."""
    data.without_negative_weights("absolute").loss_weights()


def prepare(
    train: Labelled,
    validation: Labelled | None,
    *,
    balance: bool,
    any_jets: bool = False,
    seen_before: SeenJets | None = None,
    inputs: Inputs,
) -> tuple[Sample, Sample | None, list[str]]:
    """The two samples, with the weights to train with, and remarks on all that was found or changed."""
    samples, remarks, is_table = {}, [], not inputs.reads_constituents
    for name, data in ("training", train), ("validation", validation):
        if data is not None:
            samples[name] = sample = Sample.of_table(data, inputs) if is_table else Sample.of(data)
            remarks += _leave_out_empty_jets(sample, name)
    training, held_out = samples["training"], samples.get("validation")
    if not (any_jets or is_table):
        remarks += _compare(training, held_out)
    remarks += training.data.remarks_on_weights()
    if held_out and training.has_telling_keys:
        remarks += _leave_out_training_jets(training, held_out, seen_before)
    if balance and not is_table:
        remarks += _balance(training, held_out)
    return training, held_out, remarks


def _leave_out_empty_jets(sample: Sample, name: str) -> list[str]:
    if not (empty := sample.keys == 0).any():
        return []
    sample.leave_out(empty)
    if not all(map(np.any, counted_jets(sample.data))):
        raise JaxtagError(f"all the {name} jets of one class are empty")
    return [f"{empty.sum():,} {name} jets have no constituents, and are left out."]


def _compare(training: Sample, validation: Sample | None) -> list[str]:
    """Refuse classes, or validation jets, that are of different kinds; and remark on lesser doubts."""
    names, (first, *others) = training.data.class_names(), training.filled_classes
    names = names if len(names) == 2 else tuple(f"class {name}" for name in names)
    pairs = [(jets, first, (name, names[0])) for jets, name in zip(others, names[1:], strict=True)]
    cause = next(filter(None, (incomparable(*pair) for pair in pairs)), None)
    if validation and not cause:
        domain = training.domain(uses_tower_grid=False)
        found = next(filter(None, map(domain.mismatch, validation.filled_classes)), None)
        cause = found and f"the validation jets are unlike the training jets: {found}"
    if cause:
        raise UnlikeJetsError(
            f"{cause}. To train even so, pass --any-jets (in Python, any_jets=True)"
        )
    causes = filter(None, (why_not_jets(x[:ROWS_TO_JUDGE]) for x in training.filled_classes))
    remarks = [f"The training rows do not look like jets: {x}." for x in causes][:1]
    return remarks + list(dict.fromkeys(x for pair in pairs for x in suspicious(*pair)))


def _leave_out_training_jets(
    training: Sample, validation: Sample, seen_before: SeenJets | None
) -> list[str]:
    repeated = np.isin(validation.keys, training.keys)
    if seen_before is not None:
        repeated |= seen_before.recognises(validation.keys, trained_only=True)
    repeated &= validation.counted
    if not repeated.any():
        return []
    found = f"{repeated.sum():,} of the {len(repeated):,} validation jets are also training jets"
    if not enough_are_fresh(np.asarray(validation.data.labels), validation.counted & ~repeated):
        return [f"{found}, so the validation figures are too good."]
    validation.leave_out(repeated)
    return [f"{found}, and are left out of the validation."]


def _balance(training: Sample, validation: Sample | None) -> list[str]:
    if min(map(np.sum, counted_jets(training.data))) < FEWEST_JETS:
        return []
    before = kinematic_difference(training.data, training.kinematics)
    if not before.is_significant():
        return []
    try:
        weights = Balance.fit(training.data, training.kinematics)
    except NoOverlapError as error:
        raise NoOverlapError(
            f"{error}. A tagger would learn that difference; to let it, pass {NO_BALANCE}"
        ) from error
    counted = training.counted.sum()
    training.data = weights.apply(training.data, training.kinematics)
    if validation:
        validation.data = weights.apply(validation.data, validation.kinematics)
        with concerning(
            "once the validation jets are balanced in pT and η as the training jets are"
        ):
            _require_usable_weights(validation.data)
    after, beyond = (
        kinematic_difference(training.data, training.kinematics),
        counted - training.counted.sum(),
    )
    return [
        f"{'Signal and background' if len(training.filled_classes) == 2 else 'Some classes'} differ: {before}.",
        f"Weights balance them in pT and η, which leaves an AUC of {after.auc}; {NO_BALANCE} turns that off.",
        *["WARNING: that is still a clear difference, which the tagger can learn."]
        * after.is_significant(),
        *[f"{beyond:,} training jets lie beyond the other class's range, and are left out."]
        * bool(beyond),
    ]
