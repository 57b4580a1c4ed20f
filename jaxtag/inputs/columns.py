"""A table's columns as the whole input."""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from jaxtag._utils.errors import JaxtagError
from jaxtag.inputs.base import BuiltInInputs
from jaxtag.jets.container import Jets, is_traced


@dataclass(frozen=True)
class ColumnInputs(BuiltInInputs):
    """The ``jet_inputs`` alone, standardised, as (rows, columns). The rows need no constituents.

    Example:
        >>> tagger = Tagger(ColumnInputs(jet_inputs=["m", "tau21"]), DenseNet())
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        self._refuse_particle_inputs()
        if not self.jet_inputs:
            raise JaxtagError("a tagger on columns needs some: name them with --jet-inputs")

    @property
    def columns(self) -> list[str]:
        """The names of the table's columns."""
        return list(self.jet_inputs)

    @property
    def reads_constituents(self) -> bool:
        return False

    def encode(self, jets: Jets) -> Float[Array | np.ndarray, "jets columns"]:
        xp: Any = jnp if is_traced(jets) else np
        return xp.stack(self.standardised(jets)[1], axis=1, dtype=np.float32)
