"""Before a training: adapting a tagger to the jets' classes, columns and sizes."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from jax.interpreters.partial_eval import dce_jaxpr

from jaxtag._ops.lowering import lowerings
from jaxtag._utils.errors import JaxtagError, users_code
from jaxtag._utils.settings import name_of_code, settings_of
from jaxtag.bdt import Booster
from jaxtag.data.labelled import Labelled
from jaxtag.data.spool import Spool
from jaxtag.inputs import Inputs
from jaxtag.inputs.base import KINDS_OF_COLUMN
from jaxtag.inputs.slots import usual_width
from jaxtag.jets import Jets
from jaxtag.taggers.file import KINDS, own_observables
from jaxtag.taggers.typical import spread_over
from jaxtag.training.checks import check_network, depends_on_padding
from jaxtag.training.learner import Learner
from jaxtag.training.network import Network
from jaxtag.training.recipe import Recipe
from jaxtag.training.sharding import all_devices

if TYPE_CHECKING:
    from jaxtag.taggers.tagger import Tagger

JETS_FOR_SCALES, TRIAL_JETS = 20_000, 64


def adapted(tagger: "Tagger", train: Labelled) -> "Tagger":
    """With an output for each class, and with the columns that it reads and their scales."""
    return _with_scales(_with_columns(_for_classes(tagger, train.class_names()), train), train)


def with_slots_for(
    tagger: "Tagger", recipe: Recipe, *samples: Labelled
) -> tuple["Tagger", list[str]]:
    """Try a network on a few jets. One whose scores depend on the padding gets a fixed number of slots."""
    # Of the built-in networks, only one reads the padding.
    may_read_padding = type(tagger.model) not in KINDS or type(tagger.inputs) not in KINDS
    may_read_padding |= getattr(tagger.model, "output", None) == "sequence"
    remarks = []
    if may_read_padding and not tagger.inputs.length:
        jets, network = (
            spread_over(samples[0].jets, TRIAL_JETS, tagger.inputs),
            Network(tagger.model, tagger.inputs),
        )
        encoded = tagger.inputs.encode(jets)
        check_network(Learner(network, recipe, 1, all_devices()), encoded, len(tagger.classes))
        if depends_on_padding(network, encoded):
            length = usual_width(max(_most_constituents(x.jets) for x in samples))
            tagger = replace(tagger, inputs=tagger.inputs.changed(length=length))
            remarks.append(
                f"{name_of_code(tagger.model)}'s logits change with the amount of padding, so it always gets "
                f"{length} slots, and will not see constituents past those. If it masks the padding, "
                "it takes jets of any size, and trains faster."
            )
    return tagger, remarks


def _for_classes(tagger: "Tagger", classes: tuple[str, ...]) -> "Tagger":
    model = tagger.model
    if not isinstance(model, Booster):
        model = model.clone(classes=len(classes)) if "classes" in settings_of(model) else model
    elif tagger.weights is not None and len(classes) != len(tagger.classes):
        raise JaxtagError(
            f"trees for {len(tagger.classes)} classes cannot go on with {len(classes)}: train a new BDT"
        )
    return replace(tagger, model=model, classes=classes)


def _with_columns(tagger: "Tagger", train: Labelled) -> "Tagger":
    """With the names of any further columns that a user's inputs or observables turn out to read."""
    inputs = tagger.inputs
    observables = own_observables(inputs)
    if tagger.weights is not None or (type(inputs) in KINDS and not observables):
        return tagger
    jets, has_own_encoding = (
        spread_over(train.jets, TRIAL_JETS),
        type(inputs).encode is not Inputs.encode,
    )

    def build(jets: Jets) -> Any:
        return inputs.expand(inputs.encode(jets) if has_own_encoding else jets)

    try:
        with lowerings(False), users_code(f"{name_of_code(inputs)}, which must be written in JAX,"):
            jaxpr = jax.make_jaxpr(build)(jets).jaxpr
    except JaxtagError as error:
        if isinstance(error.__cause__, KeyError):
            error.args = (
                f"{error}. If that is a column of the file, name it with --particle-inputs or --jet-inputs",
            )
        raise
    is_read = jax.tree.unflatten(
        jax.tree.structure(jets), dce_jaxpr(jaxpr, [True] * len(jaxpr.outvars))[1]
    )
    for kind in KINDS_OF_COLUMN:
        found = [
            x
            for x, read in getattr(is_read, kind).items()
            if read and x not in getattr(inputs, kind)
        ]
        if found and observables and kind == "jet_inputs":
            raise JaxtagError(
                f"an observable reads {found[0]}: name it among the jet_inputs, which also makes it a feature"
            )
        inputs = inputs.changed(**{kind: (*getattr(inputs, kind), *found)}) if found else inputs
    return replace(
        tagger,
        inputs=inputs.changed(needs_types=True) if is_read.pid and not observables else inputs,
    )


def _with_scales(tagger: "Tagger", train: Labelled) -> "Tagger":
    """A trained tagger keeps its own, which its weights rely on."""
    inputs = tagger.inputs
    if tagger.weights is not None or not (inputs.particle_inputs or inputs.jet_inputs):
        return tagger
    if not isinstance(train.jets, Spool):
        inputs.require_columns(train.jets)
    try:
        return replace(
            tagger, inputs=inputs.with_scales_of(spread_over(train.jets, JETS_FOR_SCALES, inputs))
        )
    except JaxtagError:  # find the first bad jet, by its own number
        for _ in tagger.encoded_blocks(train.jets):
            pass
        raise


def _most_constituents(jets: Any) -> int:
    return (
        jets.most_constituents
        if isinstance(jets, Spool)
        else int(np.count_nonzero(jets.pt, axis=1).max())
    )
