"""`Jets`: a pytree of padded constituents."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

from jaxtag._utils.errors import BadJetError
from jaxtag.jets import conversions
from jaxtag.jets.column_names import CARTESIAN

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
        columns = {"pt": pt, "eta": eta, "phi": phi, "mass": mass, "pid": pid}
        return cls.from_columns(columns)._with_known_ids()

    @classmethod
    def from_four_vectors(
        cls,
        px: ArrayLike,
        py: ArrayLike,
        pz: ArrayLike,
        energy: ArrayLike,
        pid: ArrayLike | None = None,
    ) -> "Jets":
        """Build from Cartesian momenta, padded with zeros. On the host, masses are found in float64."""
        columns = {"px": px, "py": py, "pz": pz, "energy": energy, "pid": pid}
        return cls.from_columns(columns)._with_known_ids()

    @classmethod
    def from_awkward(cls, array: Any) -> "Jets":
        """Build from an awkward array with a list of constituent records for each jet."""
        return cls.from_columns(conversions.pad_awkward(array))

    @classmethod
    def from_columns(cls, columns: dict[str, Any]) -> "Jets":
        """Build from pt, eta, phi and perhaps mass or energy; or px, py, pz and energy; and perhaps pid."""
        traced = is_traced([x for x in columns.values() if isinstance(x, Array)])
        xp: Any = jnp if traced else np
        precise = "energy" in columns and not traced
        arrays = conversions.as_arrays(columns, xp, np.float64 if precise else np.float32)
        with np.errstate(all="ignore"):  # what is not finite is refused below, by jet
            if "px" in arrays:
                arrays |= conversions.polar(*map(arrays.pop, CARTESIAN))
            elif "energy" in arrays:
                arrays["mass"] = conversions.invariant_mass(
                    arrays.pop("energy"), arrays["pt"] * xp.cosh(arrays["eta"])
                )
            arrays = {
                name: x if name == "pid" else xp.asarray(x, np.float32)
                for name, x in arrays.items()
            }
        jets = cls(**{"mass": xp.zeros(arrays["pt"].shape, np.float32), **arrays})
        if not traced:
            jets.validate()
        return jets

    def _with_known_ids(self) -> "Jets":
        if isinstance(self.pid, np.ndarray):
            conversions.refuse_own_codes(self.pid[self.pt != 0])
        return self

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
            if (
                name == "mass"
                and values.max(initial=0) <= high
                and (mass >= -conversions.ROUNDING * pt).all()
            ):
                continue  # rounding alone, as after most conversions from four-vectors
            bad = ~((low <= values) & (values <= high)) & (pt != 0)
            if name == "mass":
                bad[bad] = ~(np.abs(mass[bad]) < conversions.ROUNDING * pt[bad] * np.cosh(eta[bad]))
            if bad.any():
                jet, constituent = divmod(int(bad.argmax()), bad.shape[1])
                raise BadJetError(
                    jet,
                    f"constituent {constituent}: {name} is {values[jet, constituent]:g}, "
                    f"and must be between {low:g} and {high:g}",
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
