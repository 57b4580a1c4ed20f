"""A BDT's input."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from jaxtag.inputs.base import Inputs
from jaxtag.jets import Jets
from jaxtag.substructure import features
from jaxtag.substructure.table import NEED_PID

# DeepTop's two lists, and the quark/gluon paper's.
SOFTDROP = ("m_sd", "m", "tau2", "tau3", "tau2_sd", "tau3_sd")
HEPTOPTAGGER = ("htt_open_m_rec", "htt_open_f_rec", "htt_open_r_opt_diff")
QUARK_GLUON = ("ptd", "n_charged", "n_neutral", "axis_major", "axis_minor")


@dataclass(frozen=True)
class FeatureInputs(Inputs):
    """Named substructure observables of jets of the given radius, as the columns of a table."""

    names: tuple[str, ...]
    radius: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "names", tuple(self.names))

    def encode(self, jets: Jets) -> Float[np.ndarray, "jets features"]:
        table = features(jets, self.names, radius=self.radius)
        return np.stack([table[name] for name in self.names], axis=1, dtype=np.float32)

    @property
    def needs_types(self) -> bool:
        return any(name in NEED_PID for name in self.names)

    def explain(self) -> str:
        return f"The columns are {', '.join(self.names)}, for R = {self.radius:g}."
