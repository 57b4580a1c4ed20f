"""A BDT's input."""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from jaxtag.inputs.base import BuiltInInputs
from jaxtag.jets.container import Jets, is_traced
from jaxtag.substructure import features
from jaxtag.substructure.table import NEED_PID, Observable, name_of

# DeepTop's two lists, and the quark/gluon paper's.
SOFTDROP = ("m_sd", "m", "tau2", "tau3", "tau2_sd", "tau3_sd")
HEPTOPTAGGER = ("htt_open_m_rec", "htt_open_f_rec", "htt_open_r_opt_diff")
QUARK_GLUON = ("ptd", "n_charged", "n_neutral", "axis_major", "axis_minor")


@dataclass(frozen=True)
class FeatureInputs(BuiltInInputs):
    """A table of observables, as (jets, features), with any jet inputs as its last columns.

    Attributes:
        names: The observables, as for `jaxtag.substructure.features`: names, or your own functions of one jet.
        radius: The jets' radius.
    """

    names: tuple[Observable, ...]
    radius: float

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "names", tuple(self.names))
        if not any(map(callable, self.names)):  # which may read them
            self._refuse_particle_inputs()

    @property
    def columns(self) -> list[str]:
        """The names of the table's columns."""
        return [*map(name_of, self.names), *self.jet_inputs]

    def encode(self, jets: Jets) -> Float[Array | np.ndarray, "jets features"]:
        _, per_jet = self.standardised(jets)
        table = features(jets, self.names, radius=self.radius)
        xp: Any = jnp if is_traced(jets) else np
        columns = xp.stack(
            [table[name_of(x)] for x in self.names] + per_jet, axis=1, dtype=np.float32
        )
        is_empty = ~(jets.pt != 0).any(axis=1, keepdims=True)
        return xp.where(is_empty & xp.isnan(columns), 0, columns)

    @property
    def needs_types(self) -> bool:  # type: ignore[override]
        return any(name in NEED_PID for name in self.names)
