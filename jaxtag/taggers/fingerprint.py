"""A tagger's file does not hold a user's code. The logits of a few made-up jets show whether it is the same code."""

from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from jaxtyping import Float

from jaxtag._ops.lowering import lowerings
from jaxtag._utils.errors import JaxtagError, users_code
from jaxtag._utils.files import PathLike
from jaxtag._utils.settings import name_of_code
from jaxtag.bdt import Booster
from jaxtag.taggers.trial_jets import trial_jets

if TYPE_CHECKING:
    from jaxtag.taggers.tagger import Tagger

TOLERANCE = 2e-3


def fingerprint(tagger: "Tagger") -> Float[np.ndarray, "jets classes"]:
    encoded = tagger.inputs.encode(trial_jets(tagger.inputs, tagger.domain))
    if isinstance(tagger.model, Booster):
        return np.asarray(tagger.logits_of(encoded), float)
    with lowerings(False):  # which is quicker for so few
        logits = jax.jit(
            lambda x: tagger.logits_of(x), compiler_options={"xla_backend_optimization_level": 0}
        )
        return np.asarray(logits(encoded), float)


def require_fingerprint(tagger: "Tagger", stored: Any, path: PathLike) -> None:
    code = f"{name_of_code(tagger.model)} on {name_of_code(tagger.inputs)}"
    with users_code(f"{code}, with the weights of {path},"):
        found, expected = fingerprint(tagger), np.array(stored, float)
    tolerance = TOLERANCE * (1 + np.abs(np.nan_to_num(expected)))
    if found.shape != expected.shape or (np.abs(found - expected) > tolerance).any():
        raise JaxtagError(
            f"{code} is not the code that {path} was trained with: it gives other scores"
        )
