"""`Tagger`: inputs, a model and its weights. One interface for networks and BDTs."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np
from flax.traverse_util import flatten_dict
from jaxtyping import Float

from jaxtag import __version__, training
from jaxtag._utils.errors import BadJetError, JaxtagError, counting_jets_from
from jaxtag._utils.files import PathLike
from jaxtag._utils.progress import Report, silent
from jaxtag._utils.writing import atomic_path
from jaxtag.bdt import Booster, GradientBoosting, XGBoost
from jaxtag.bdt.forest import Rows
from jaxtag.data.labelled import Labelled, in_blocks
from jaxtag.data.spool import Spool
from jaxtag.devices import is_first_process
from jaxtag.inputs import (
    AlignedImageInputs,
    FeatureInputs,
    ImageInputs,
    Inputs,
    ParticleImageInputs,
    SequenceInputs,
    SetInputs,
)
from jaxtag.inputs.base import Counts
from jaxtag.jets.container import Jets, is_traced
from jaxtag.models import FCN, GRU, PFN, ConvNet, Transformer, variables
from jaxtag.taggers import file
from jaxtag.taggers.domain import Domain, DomainCheck
from jaxtag.taggers.examples import examples_of
from jaxtag.taggers.samples import Sample, prepare
from jaxtag.taggers.seen import SeenJets

READS: dict[type, tuple[type, ...]] = {
    ConvNet: (ImageInputs, AlignedImageInputs),
    FCN: (ParticleImageInputs,),
    GRU: (SequenceInputs,),
    PFN: (SetInputs,),
    Transformer: (SetInputs,),
    GradientBoosting: (FeatureInputs,),
    XGBoost: (FeatureInputs,),
}


CONSTANT = 1e-6  # the range of scores that rounding alone gives
FEWEST_TO_JUDGE = 10

Scores = Float[np.ndarray, " jets"]


class ConstantScoresError(JaxtagError):
    """A training gave a tagger that scores all jets alike."""


@dataclass(frozen=True, eq=False)
class Tagger:
    """An untrained tagger is its inputs and model; `fit` returns a trained one."""

    inputs: Inputs
    model: Any
    weights: Any = field(default=None, repr=False)
    provenance: dict[str, Any] = field(default_factory=dict, repr=False)
    domain: Domain = field(default=Domain(), repr=False)
    """What the jets of its latest training were like."""
    seen_jets: SeenJets | None = field(default=None, repr=False)
    """The jets that it was trained or chosen on."""

    def __post_init__(self) -> None:
        if type(self.model) not in READS:
            raise JaxtagError(
                f"a tagger's model is one of {', '.join(kind.__name__ for kind in READS)}"
            )
        if not isinstance(self.inputs, needed := READS[type(self.model)]):
            names = " or ".join(kind.__name__ for kind in needed)
            raise JaxtagError(f"{type(self.model).__name__} needs {names}")
        if (
            isinstance(self.inputs, SequenceInputs)
            and self.model.output == "sequence"
            and not self.inputs.length
        ):
            raise JaxtagError("a GRU with output='sequence' needs SequenceInputs of a fixed length")

    def fit(
        self,
        train: Labelled,
        validation: Labelled | None = None,
        *,
        recipe: training.Recipe = training.Recipe(),
        seed: int = 0,
        balance: bool = True,
        any_jets: bool = False,
        checkpoint: PathLike | None = None,
        report: Report = silent,
    ) -> "Tagger":
        """Train, with both classes weighing the same. A trained tagger goes on from its weights; a BDT adds trees.

        With ``balance``, classes that differ significantly in pT or η are weighted to be alike in
        them. That, and any jets that are left out, is printed and kept under ``remarks`` in the
        provenance. Classes of different kinds of jet are refused, unless ``any_jets``.

        Only networks need ``validation``, to choose the epoch, and use ``recipe`` and
        ``checkpoint``.
        """
        return self.fit_seeds(
            train,
            validation,
            recipe=recipe,
            seeds=[seed],
            balance=balance,
            any_jets=any_jets,
            checkpoint=checkpoint,
            report=report,
        )[0]

    def fit_seeds(
        self,
        train: Labelled,
        validation: Labelled | None = None,
        *,
        recipe: training.Recipe = training.Recipe(),
        seeds: Sequence[int],
        balance: bool = True,
        any_jets: bool = False,
        checkpoint: PathLike | None = None,
        report: Report = silent,
    ) -> list["Tagger"]:
        """`fit` for each seed. Networks share their inputs and one compiled program."""
        started, is_bdt = monotonic(), isinstance(self.model, Booster)
        if is_bdt:
            self.model.require_library()
        elif validation is None:
            raise JaxtagError("a network needs validation jets, to choose its best epoch")
        earlier = None if self.weights is None else self.seen_jets
        sample, held_out, remarks = prepare(
            train, validation, balance=balance, any_jets=any_jets, seen_before=earlier
        )
        for remark in remarks:
            print(remark, flush=True)
        # The validation jets choose a network's epoch, and the best of several seeds.
        chooses = not is_bdt or len(seeds) > 1
        seen = SeenJets.of(sample.keys, held_out.keys if held_out and chooses else None, earlier)
        domain = sample.domain(uses_tower_grid=self.inputs.uses_tower_grid)
        base = replace(self, provenance=self._starting_provenance(), domain=domain, seen_jets=seen)
        base = base.with_provenance(jaxtag=__version__, train_jets=len(train.jets), remarks=remarks)

        if is_bdt:
            taggers = base._grow_trees(sample, held_out, seeds, report)
        else:
            assert held_out is not None
            path = Path(checkpoint) if checkpoint else None
            taggers = base._train_networks(sample, held_out, recipe, seeds, path, report)
        seconds = round((monotonic() - started) / len(seeds), 1)
        taggers = [x.with_provenance(seconds=seconds) for x in taggers]
        return [x._validated(held_out.data) for x in taggers] if held_out else taggers

    def _starting_provenance(self) -> dict[str, Any]:
        """For a new training. That of a trained tagger moves to ``earlier_trainings``."""
        if self.weights is None:
            return self.provenance
        latest = dict(self.provenance)
        history = [*latest.pop("earlier_trainings", ()), latest]
        return {"earlier_trainings": history, "all_jets_on_record": self.has_all_jets_on_record}

    @property
    def has_all_jets_on_record(self) -> bool:
        """False if `seen_jets` lacks a training, as it does any by jaxtag 0.3.0 or earlier."""
        return self.seen_jets is not None and self.provenance.get("all_jets_on_record", True)

    def _grow_trees(
        self, train: Sample, validation: Sample | None, seeds: Sequence[int], report: Report
    ) -> list["Tagger"]:
        rows = self._rows(train.data)
        judge = None
        if self.weights is not None and validation:
            judge = self._rows(validation.data.without_negative_weights("absolute"))
        taggers = []
        for seed in seeds:
            forest, record = self.model.fit(rows, start=self.weights, seed=seed, report=report)
            if judge and self.model.loss(forest, judge) >= self.model.loss(self.weights, judge):
                print(
                    "The new trees do not lower the validation loss, so the starting ones are kept."
                )
                forest = self.weights
            taggers.append(replace(self, weights=forest).with_provenance(seed=seed, **record))
        return taggers

    def _rows(self, data: Labelled) -> Rows:
        table = np.concatenate([encoded for _, encoded, _ in self._encoded(data.jets)])
        return Rows(table, np.asarray(data.labels, np.int32), data.loss_weights(), data.events)

    def _train_networks(
        self,
        train: Sample,
        validation: Sample,
        recipe: training.Recipe,
        seeds: Sequence[int],
        checkpoint: Path | None,
        report: Report,
    ) -> list["Tagger"]:
        (examples, unseen), (held_out, _) = (
            examples_of(self.inputs, x.data, recipe.batch_size, seeds[0])
            for x in (train, validation)
        )

        def trained(seed: int, fit: training.Fit) -> "Tagger":
            losses = {
                name: x for name, x in fit._asdict().items() if name != "weights" and x is not None
            }
            return replace(self, weights=fit.weights).with_provenance(
                seed=seed, recipe=asdict(recipe), constituents_not_seen=int(unseen.sum()), **losses
            )

        try:
            fits = training.fit(
                self.model,
                recipe,
                examples,
                held_out,
                expander=self.inputs,
                seeds=seeds,
                start=self.weights,
                checkpoint=checkpoint,
                identity=(train.checksum, validation.checksum),
                report=report,
            )
        except training.DivergedError as error:
            if not (checkpoint and error.fits and is_first_process()):
                raise
            seed, best = min(
                zip(seeds, error.fits, strict=True), key=lambda x: min(x[1].validation_loss)
            )
            with atomic_path(path := checkpoint.with_suffix(".best"), keep_earlier=True) as new:
                trained(seed, best).save(new)
            error.args = (f"{error}. The best weights are the tagger {path}",)
            raise
        for fit in fits:
            if fit.starting_loss is not None and fit.starting_loss <= min(fit.validation_loss):
                print("No epoch lowered the validation loss, so the starting weights are kept.")
        return list(map(trained, seeds, fits))

    def _validated(self, validation: Labelled) -> "Tagger":
        """With its AUC on record, if it tells jets apart at all."""
        scores, _ = self.score_and_count(validation.jets)
        known = scores[~np.isnan(scores)]
        if len(known) >= FEWEST_TO_JUDGE and np.ptp(known) < CONSTANT:
            raise ConstantScoresError(
                f"the training failed: all {len(known):,} validation jets get the score {known[0]:.3g}. "
                "Lower the learning rate, or train on more jets"
            )
        return self.with_provenance(**validation.roc(scores).auc().numbers("validation_auc"))

    def with_inputs(self, **changes: Any) -> "Tagger":
        return Tagger(replace(self.inputs, **changes), self.model)

    def with_provenance(self, **facts: Any) -> "Tagger":
        """The same tagger, with more JSON values on record."""
        return replace(self, provenance=self.provenance | facts)

    def _encoded(self, jets: Jets | Spool) -> Iterator[tuple[Jets, Any, Counts]]:
        for rows, block in in_blocks(jets):
            with counting_jets_from(int(rows[:1].sum())):
                encoded, unseen = self.inputs.encode_and_count(block)
            yield block, encoded, unseen

    def score(self, jets: Jets | Spool, *, any_jets: bool = False) -> Scores:
        """Each jet's signal probability, in order; NaN for a jet without constituents.

        Jets of other units, another radius or another kind of constituent than the training jets
        are refused, and a warning counts those outside the trained pT. ``any_jets`` skips both.
        """
        check = None if any_jets else DomainCheck(self.domain)
        scores, _ = self.score_and_count(jets, check)
        if check and (remark := check.remark()):
            warnings.warn(remark, stacklevel=2)
        return scores

    def score_and_count(
        self, jets: Jets | Spool, check: DomainCheck | None = None
    ) -> tuple[Scores, Counts]:
        """The scores, and how many of each jet's constituents the model does not see.

        The jets are compared with the training jets only if a ``check`` is given.
        """
        self.require_weights()
        if is_traced(jets):
            raise JaxtagError(
                "Tagger.score works outside jit; inside, apply tagger.model to its inputs"
            )
        if isinstance(jets, Jets) and jets.pt.ndim == 1:
            scores, unseen = self.score_and_count(jets[None], check)
            return scores.squeeze(0), unseen.squeeze(0)
        blocks: list[tuple[Scores, Counts]] = []
        for block, encoded, unseen in self._encoded(jets):
            if check:
                check(block)
            scores, filled = self._predict(encoded), np.any(block.pt, axis=1)
            if (failed := np.isnan(scores) & filled).any():
                jet = sum(len(x) for x, _ in blocks) + int(failed.argmax())
                raise BadJetError(
                    jet,
                    "its score is NaN: it is far from the training jets, or the weights are unsound",
                )
            blocks.append((np.where(filled, scores, np.nan), unseen))
        scores, unseen = map(np.concatenate, zip(*blocks, strict=True))
        return scores, unseen

    def _predict(self, encoded: Any) -> Scores:
        if isinstance(self.model, Booster):
            return self.model.predict(self.weights, encoded)
        return training.predict(self.model, self.weights, encoded, self.inputs)

    def save(self, path: PathLike) -> None:
        """Write one file, without pickle, that holds all that scoring needs."""
        self.require_weights()
        file.write(path, self)

    @classmethod
    def load(cls, path: PathLike) -> "Tagger":
        """Read what `save` wrote, in this release or an earlier one."""
        return cls(**file.read(path))

    def describe(self) -> dict[str, Any]:
        """Everything but the weights, as JSON values."""
        return file.describe(self)

    def parameter_count(self) -> int:
        """How many numbers training has set: a network's parameters, or a BDT's cuts and leaves."""
        self.require_weights()
        if isinstance(self.model, Booster):
            return int(np.count_nonzero(self.weights["value"]))
        return sum(x.size for x in flatten_dict(variables(self.weights)["params"]).values())

    def require_weights(self) -> None:
        if self.weights is None:
            raise JaxtagError("this tagger is not trained: use the one that fit returns")
