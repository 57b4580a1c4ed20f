"""`Tagger`: inputs, a model and its weights. One interface for networks and BDTs."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict
from jaxtyping import Float

from jaxtag import __version__, training
from jaxtag.bdt import Booster, GradientBoosting, XGBoost
from jaxtag.bdt.forest import Rows
from jaxtag.data.spool import Spool
from jaxtag.data.tensors import read_tensors, write_tensors
from jaxtag.errors import JaxtagError, counting_jets_from
from jaxtag.files import PathLike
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
from jaxtag.jets import Jets, is_traced
from jaxtag.labelled import Labelled, block_size, in_blocks
from jaxtag.models import FCN, GRU, PFN, ConvNet, Transformer, variables
from jaxtag.prefetching import prefetched
from jaxtag.progress import Report, silent

FORMAT = ("tagger", 1)
# These names are written to files, and so are the fields of their classes.
PARTS: dict[str, Any] = {
    "images": ImageInputs,
    "features": FeatureInputs,
    "particle_images": ParticleImageInputs,
    "sequences": SequenceInputs,
    "aligned_images": AlignedImageInputs,
    "sets": SetInputs,
    "convnet": ConvNet,
    "fcn": FCN,
    "gru": GRU,
    "pfn": PFN,
    "transformer": Transformer,
    "gradient_boosting": GradientBoosting,
    "xgboost": XGBoost,
}
READS: dict[type, tuple[type, ...]] = {
    ConvNet: (ImageInputs, AlignedImageInputs),
    FCN: (ParticleImageInputs,),
    GRU: (SequenceInputs,),
    PFN: (SetInputs,),
    Transformer: (SetInputs,),
    GradientBoosting: (FeatureInputs,),
    XGBoost: (FeatureInputs,),
}


@dataclass(frozen=True, eq=False)
class Tagger:
    """An untrained tagger is its inputs and model; `fit` returns a trained one."""

    inputs: Inputs
    model: Any
    weights: Any = field(default=None, repr=False)
    provenance: dict[str, Any] = field(default_factory=dict, repr=False)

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
        checkpoint: PathLike | None = None,
        report: Report = silent,
    ) -> "Tagger":
        """Train, with both classes weighing the same.

        Only networks use ``validation``, to choose the epoch, and ``recipe`` and ``checkpoint``.
        """
        return self.fit_seeds(
            train, validation, recipe=recipe, seeds=[seed], checkpoint=checkpoint, report=report
        )[0]

    def fit_seeds(
        self,
        train: Labelled,
        validation: Labelled | None = None,
        *,
        recipe: training.Recipe = training.Recipe(),
        seeds: Sequence[int],
        checkpoint: PathLike | None = None,
        report: Report = silent,
    ) -> list["Tagger"]:
        """`fit` for each seed. Networks share their inputs and one compiled program."""
        started = monotonic()
        if isinstance(self.model, Booster):
            loss_weights, table = (
                train.loss_weights(),
                np.concatenate([encoded for encoded, _ in self._encoded(train.jets)]),
            )
            rows = Rows(table, np.asarray(train.labels, np.int32), loss_weights, train.events)
            results = [self.model.fit(rows, seed=seed, report=report) for seed in seeds]
        elif validation is None:
            raise JaxtagError("a network needs validation jets, to choose its best epoch")
        else:
            fits = training.fit(
                self.model,
                recipe,
                *(
                    self._examples(data, recipe.batch_size, seeds[0])
                    for data in (train, validation)
                ),
                expander=self.inputs,
                seeds=seeds,
                checkpoint=Path(checkpoint) if checkpoint else None,
                report=report,
            )
            results = [
                (
                    x.weights,
                    {
                        "recipe": asdict(recipe),
                        "train_loss": x.train_loss,
                        "validation_loss": x.validation_loss,
                    },
                )
                for x in fits
            ]
        shared = {
            "jaxtag": __version__,
            "train_jets": len(train.jets),
            "seconds": round((monotonic() - started) / len(seeds), 1),
        }
        return [
            replace(self, weights=weights).with_provenance(seed=seed, **shared, **record)
            for seed, (weights, record) in zip(seeds, results, strict=True)
        ]

    def with_provenance(self, **facts: Any) -> "Tagger":
        """The same tagger, with more JSON values on record."""
        return replace(self, provenance=self.provenance | facts)

    def _examples(
        self, data: Labelled, batch_size: int, seed: int
    ) -> training.Examples | training.Stream:
        jets, weights, labels = data.jets, data.loss_weights(), np.asarray(data.labels, np.int32)

        def examples(rows: Any, block: Jets) -> training.Examples:
            return training.Examples(
                self.inputs.encode(block), labels[rows], None if weights is None else weights[rows]
            )

        if not isinstance(jets, Spool):
            return examples(slice(None), jets)
        size = block_size(jets, batch_size)
        if len(jets) <= size:
            return examples(*next(jets.blocks(size)))

        def blocks(epoch: int | None) -> Iterator[training.Examples]:
            return prefetched(
                examples(*x) for x in jets.blocks(size, None if epoch is None else (seed, epoch))
            )

        identity = (
            jets.checksum,
            *(zlib.crc32(x.data) for x in (labels, weights) if x is not None),
        )
        return training.Stream(len(jets), blocks, examples(*next(jets.blocks(1))), identity)

    def _encoded(self, jets: Jets | Spool) -> Iterator[tuple[Any, Counts]]:
        for rows, block in in_blocks(jets):
            with counting_jets_from(int(rows[:1].sum())):
                encoded = self.inputs.encode_and_count(block)
            yield encoded

    def score(self, jets: Jets | Spool) -> Float[np.ndarray, " jets"]:
        """Each jet's signal probability, in order."""
        return self.score_and_count(jets)[0]

    def score_and_count(self, jets: Jets | Spool) -> tuple[Float[np.ndarray, " jets"], Counts]:
        """`score`, and how many of each jet's constituents the model does not see."""
        self.require_weights()
        if is_traced(jets):
            raise JaxtagError(
                "Tagger.score works outside jit; inside, apply tagger.model to its inputs"
            )
        if isinstance(jets, Jets) and jets.pt.ndim == 1:
            scores, unseen = self.score_and_count(jets[None])
            return scores.squeeze(0), unseen.squeeze(0)
        blocks = [(self._predict(encoded), unseen) for encoded, unseen in self._encoded(jets)]
        scores, unseen = map(np.concatenate, zip(*blocks, strict=True))
        return scores, unseen

    def _predict(self, encoded: Any) -> Float[np.ndarray, " jets"]:
        if isinstance(self.model, Booster):
            return self.model.predict(self.weights, encoded)
        return training.predict(self.model, self.weights, encoded, self.inputs)

    def save(self, path: PathLike) -> None:
        """Write one file, without pickle, that holds all that scoring needs."""
        self.require_weights()
        write_tensors(path, *FORMAT, flatten_dict(self.weights, sep="/"), self.describe())

    def parameter_count(self) -> int:
        """How many numbers training has set: a network's parameters, or a BDT's cuts and leaves."""
        self.require_weights()
        if isinstance(self.model, Booster):
            return int(np.count_nonzero(self.weights["value"]))
        return sum(x.size for x in flatten_dict(variables(self.weights)["params"]).values())

    def describe(self) -> dict[str, Any]:
        """Everything but the weights, as JSON values."""
        return {
            "inputs": _describe(self.inputs),
            "model": _describe(self.model),
            "provenance": self.provenance,
        }

    @classmethod
    def load(cls, path: PathLike) -> "Tagger":
        """Read what `save` wrote."""
        arrays, description = read_tensors(path, *FORMAT)
        try:
            inputs, model = (
                PARTS[description[part]["kind"]](**description[part]["settings"])
                for part in ("inputs", "model")
            )
        except (KeyError, TypeError) as error:
            raise JaxtagError(f"cannot read {path}: it needs a newer jaxtag ({error})") from error
        return cls(inputs, model, unflatten_dict(arrays, sep="/"), description["provenance"])

    def require_weights(self) -> None:
        if self.weights is None:
            raise JaxtagError("this tagger is not trained: use the one that fit returns")


def _describe(part: Any) -> dict[str, Any]:
    kind = {cls: name for name, cls in PARTS.items()}[type(part)]
    names = [
        item.name for item in fields(part) if item.name not in ("parent", "name")
    ]  # Flax's own
    return {"kind": kind, "settings": {name: getattr(part, name) for name in names}}
