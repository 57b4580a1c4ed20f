"""`Tagger`: inputs, a model and its weights. One interface for networks and BDTs."""

from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict
from jaxtyping import Float
from numpy.typing import ArrayLike

from jaxtag import __version__, training
from jaxtag.bdt import GradientBoosting
from jaxtag.data.tensors import read_tensors, write_tensors
from jaxtag.errors import JaxtagError, counting_jets_from
from jaxtag.files import PathLike
from jaxtag.inputs import FeatureInputs, ImageInputs
from jaxtag.jets import Jets, is_traced
from jaxtag.metrics import signal_mask
from jaxtag.models import ConvNet
from jaxtag.progress import Report, silent

FORMAT = ("tagger", 1)
# These names are written to files, and so are the fields of their classes.
PARTS: dict[str, Any] = {
    "images": ImageInputs,
    "features": FeatureInputs,
    "convnet": ConvNet,
    "gradient_boosting": GradientBoosting,
}
JETS_PER_BLOCK = 2**14  # bounds the memory of scoring


class Labelled(NamedTuple):
    """Jets with labels of 1 for signal and 0 for background."""

    jets: Jets
    labels: ArrayLike

    def of_class(self, label: int) -> Jets:
        return self.jets[np.asarray(self.labels) == label]


@dataclass(frozen=True, eq=False)
class Tagger:
    """An untrained tagger is its inputs and model; `fit` returns a trained one."""

    inputs: ImageInputs | FeatureInputs
    model: ConvNet | GradientBoosting
    weights: Any = field(default=None, repr=False)
    provenance: dict[str, Any] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        if isinstance(self.model, ConvNet) != isinstance(self.inputs, ImageInputs):
            raise JaxtagError("a ConvNet needs ImageInputs, and a BDT needs FeatureInputs")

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
        """Train. Only networks use ``validation``, to choose the epoch, and ``recipe`` and ``checkpoint``."""
        started, examples = monotonic(), self._examples(*train)
        record: dict[str, Any] = {
            "jaxtag": __version__,
            "seed": seed,
            "train_jets": len(examples.labels),
        }
        if isinstance(self.model, GradientBoosting):
            weights = self.model.fit(
                examples.inputs, np.asarray(examples.labels), seed=seed, report=report
            )
        elif validation is None:
            raise JaxtagError("a network needs validation jets, to choose its best epoch")
        else:
            weights, train_loss, validation_loss = training.fit(
                self.model,
                recipe,
                examples,
                self._examples(*validation),
                seed=seed,
                checkpoint=Path(checkpoint) if checkpoint else None,
                report=report,
            )
            record |= {
                "recipe": asdict(recipe),
                "train_loss": train_loss,
                "validation_loss": validation_loss,
            }
        record["seconds"] = round(monotonic() - started, 1)
        return replace(self, weights=weights).with_provenance(**record)

    def with_provenance(self, **facts: Any) -> "Tagger":
        """The same tagger, with more JSON values on record."""
        return replace(self, provenance=self.provenance | facts)

    def _examples(self, jets: Jets, labels: ArrayLike) -> training.Examples:
        signal: Any = signal_mask(labels, len(jets)).astype(np.int32)
        return training.Examples(self.inputs(jets), signal)

    def score(self, jets: Jets) -> Float[np.ndarray, " jets"]:
        """Each jet's signal probability, in order."""
        self._require_weights()
        if is_traced(jets):
            raise JaxtagError(
                "Tagger.score works outside jit; inside, apply tagger.model to images"
            )
        if jets.pt.ndim == 1:
            return np.asarray(self.score(jets[None])[0])
        scores = []
        for start in range(0, max(len(jets), 1), JETS_PER_BLOCK):
            with counting_jets_from(start):
                scores.append(self._predict(self.inputs(jets[start : start + JETS_PER_BLOCK])))
        return np.concatenate(scores)

    def _predict(self, inputs: np.ndarray) -> Float[np.ndarray, " jets"]:
        if isinstance(self.model, GradientBoosting):
            return self.model.predict(self.weights, inputs)
        return training.predict(self.model, self.weights, inputs)

    def save(self, path: PathLike) -> None:
        """Write one file, without pickle, that holds all that scoring needs."""
        self._require_weights()
        write_tensors(path, *FORMAT, flatten_dict(self.weights, sep="/"), self.describe())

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

    def _require_weights(self) -> None:
        if self.weights is None:
            raise JaxtagError("this tagger is not trained: use the one that fit returns")


def _describe(part: Any) -> dict[str, Any]:
    kind = {cls: name for name, cls in PARTS.items()}[type(part)]
    names = [
        item.name for item in fields(part) if item.name not in ("parent", "name")
    ]  # Flax's own
    return {"kind": kind, "settings": {name: getattr(part, name) for name in names}}
