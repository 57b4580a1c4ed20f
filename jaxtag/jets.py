"""`Jets`: a pytree of padded constituents."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

from jaxtag.errors import JaxtagError

MAX_ETA = 20.0
MAX_PT = 1e9

Column = Float[Array | np.ndarray, "*jets constituents"]


def is_traced(tree: Any) -> bool:
    """Whether any array in a pytree is inside ``jit``, ``vmap`` or ``grad``."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Jets:
    """Constituents in GeV and radians, with ``pt == 0`` as padding, anywhere and in any order.

    A batch has shape (jets, constituents). Under ``vmap``, or indexed by an integer, it is one jet.
    """

    pt: Column
    eta: Column
    phi: Column
    mass: Column
    pid: Int[Array | np.ndarray, "*jets constituents"] | None = None

    @classmethod
    def from_pt_eta_phi(
        cls,
        pt: ArrayLike,
        eta: ArrayLike,
        phi: ArrayLike,
        mass: ArrayLike | None = None,
        pid: ArrayLike | None = None,
    ) -> "Jets":
        """Build float32 jets. Outside a JAX transformation, unphysical values are refused."""
        traced = is_traced([x for x in (pt, eta, phi, mass) if isinstance(x, Array)])
        xp: Any = jnp if traced else np
        columns = {}
        for name, values in {"pt": pt, "eta": eta, "phi": phi, "mass": mass, "pid": pid}.items():
            if values is None:
                continue
            try:
                columns[name] = xp.asarray(values, np.int32 if name == "pid" else np.float32)
            except (TypeError, ValueError) as error:
                raise JaxtagError(
                    f"{name} is not a rectangular array of numbers: pad it with zeros"
                ) from error
        shapes = {name: column.shape for name, column in columns.items()}
        if len(set(shapes.values())) > 1 or len(shapes["pt"]) not in (1, 2):
            raise JaxtagError(f"jets need arrays of one shape, (jets, constituents), not {shapes}")
        jets = cls(**{"mass": xp.zeros(shapes["pt"], np.float32), **columns})
        if not traced:
            jets.validate()
        return jets

    def validate(self) -> None:
        """Refuse unphysical constituents, naming the first jet that has one."""
        pt, eta, phi, mass = (np.atleast_2d(x) for x in (self.pt, self.eta, self.phi, self.mass))
        limits = (
            ("pt", pt, 0, MAX_PT),
            ("eta", eta, -MAX_ETA, MAX_ETA),
            ("phi", phi, -4 * np.pi, 4 * np.pi),
            ("mass", mass, 0, MAX_PT),
        )
        for name, values, low, high in limits:
            if low <= values.min(initial=0) and values.max(initial=0) <= high:
                continue
            bad = ~((low <= values) & (values <= high)) & (pt != 0)
            if name == "mass":  # E² − p² in float32 leaves massless particles slightly negative
                bad[bad] = ~(np.abs(mass[bad]) < 0.01 * pt[bad] * np.cosh(eta[bad]))
            if bad.any():
                jet, constituent = np.unravel_index(bad.argmax(), bad.shape)
                raise JaxtagError(
                    f"jet {jet}, constituent {constituent}: {name} is {values[jet, constituent]:g}, "
                    f"and must be between {low:g} and {high:g}"
                )

    def zero_padded(self) -> "Jets":
        """The same jets with zeros in the padding, whatever it held, and no negative masses."""
        real = self.pt != 0
        pt, eta, phi = (jnp.where(real, column, 0) for column in (self.pt, self.eta, self.phi))
        return Jets(pt, eta, phi, jnp.where(real & ~(self.mass < 0), self.mass, 0), self.pid)

    def __len__(self) -> int:
        return len(self.pt)

    def __getitem__(self, index: Any) -> "Jets":
        """Select jets, as on the first axis of an array."""
        return jax.tree.map(lambda column: column[index], self)
