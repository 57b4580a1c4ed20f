"""What an exported tagger takes, and the JAX function from those inputs to one jet's scores."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxtag.bdt import Booster
from jaxtag.inputs import FeatureInputs
from jaxtag.inputs.scales import Scale
from jaxtag.jets import Jets
from jaxtag.taggers.tagger import Tagger
from jaxtag.training.prediction import probabilities

OUTPUT = "score"
PER_JET, PER_SLOT = ("jets",), ("jets", "slots")


class Input(NamedTuple):
    name: str
    meaning: str
    axes: tuple[str, ...] = PER_SLOT
    dtype: Any = np.float32
    is_optional: bool = False
    """Whether it is left out if the tagger does not read it."""


Signature = tuple[list[Input], Callable[..., Array]]
CONSTITUENTS = [
    Input("pt", "in GeV, in any order, with 0 for padding"),
    Input("eta", "the pseudorapidity"),
    Input("phi", "in radians"),
    Input("mass", "in GeV"),
    Input("pid", "the PDG id", dtype=np.int32, is_optional=True),
]


def signature_of(tagger: Tagger) -> Signature:
    # HEPTopTagger2's search has no form for a symbolic number of slots.
    has_top_tagger = any(str(x).startswith("htt_") for x in getattr(tagger.inputs, "names", ()))
    is_on_features = not tagger.inputs.reads_constituents or (
        isinstance(tagger.inputs, FeatureInputs)
        and (has_top_tagger or isinstance(tagger.model, Booster))
    )
    inputs, function = (_on_features if is_on_features else _on_constituents)(tagger)
    taken = {OUTPUT}
    for index, x in enumerate(inputs):  # a jet's own column may be called pt too
        name = x.name
        while name in taken:
            name = f"{'jet' if x.axes == PER_JET else 'particle'}_{name}"
        inputs[index] = x._replace(name=name)
        taken.add(name)
    return inputs, function


def _on_constituents(tagger: Tagger) -> Signature:
    per_particle, per_jet = tagger.particle_inputs, tagger.jet_inputs

    def score(*columns: Array) -> Array:
        extras = iter(columns[len(CONSTITUENTS) :])
        named: Any = [{name: next(extras) for name in names} for names in (per_particle, per_jet)]
        return tagger.score(Jets(*columns[: len(CONSTITUENTS)], *named))  # type: ignore[arg-type]

    extras = [Input(name, "as in training") for name in per_particle]
    return [
        *CONSTITUENTS,
        *extras,
        *(Input(name, "as in training", PER_JET) for name in per_jet),
    ], score


def _on_features(tagger: Tagger) -> Signature:
    inputs: Any = tagger.inputs
    observables = len(getattr(inputs, "names", ()))
    scales, flat = inputs.scales[len(inputs.particle_inputs) :], tagger.decorrelation
    flattened = flat.quantities.names if flat else ()
    names = [*inputs.columns, *(x for x in flattened if x not in inputs.columns)]

    def score(*columns: Array) -> Array:
        extras = [Scale(*scale)(x) for scale, x in zip(scales, columns[observables:], strict=False)]
        logits = tagger.logits_of(jnp.stack([*columns[:observables], *extras])[None])
        if flat:
            logits = flat.logits(
                logits, jnp.stack([columns[names.index(x)] for x in flattened])[None]
            )
        return probabilities(logits)[0]

    def meaning(place: int) -> str:
        if place < observables or names[place] not in tagger.jet_inputs:
            return f"the observable, for R = {inputs.radius:g}"
        return "as in training"

    return [Input(name, meaning(place), PER_JET) for place, name in enumerate(names)], score
