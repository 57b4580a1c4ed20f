"""`Jets`: a pytree of padded constituents."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

from jaxtag._utils.errors import BadConstituentError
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
    """Jets as padded arrays of constituents. It is a pytree, so it passes through ``jit``, ``vmap`` and ``grad``.

    A batch has shape (jets, constituents). Under ``vmap``, or indexed by an integer, it is one jet.
    Padding has ``pt == 0``, and may lie anywhere. Build it with one of the ``from_`` methods.

    Attributes:
        pt: The transverse momenta, in GeV.
        eta: The pseudorapidities.
        phi: The azimuths, in radians.
        mass: The masses, in GeV.
        pid: The PDG ids, or None.
        particle_inputs: Further columns of the same shape, such as ``d0``, by name.
        jet_inputs: Columns with one value for each jet, by name.
    """

    pt: Column
    eta: Column
    phi: Column
    mass: Column
    pid: Int[Array | np.ndarray, "*jets constituents"] | None = None
    particle_inputs: dict[str, Any] = field(default_factory=dict)
    jet_inputs: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def from_pt_eta_phi(
        cls,
        pt: ArrayLike,
        eta: ArrayLike,
        phi: ArrayLike,
        mass: ArrayLike | None = None,
        pid: ArrayLike | None = None,
        *,
        particle_inputs: Mapping[str, ArrayLike] | None = None,
        jet_inputs: Mapping[str, ArrayLike] | None = None,
    ) -> "Jets":
        """Build jets from arrays of shape (jets, constituents), padded with a pT of 0.

        Args:
            pt: The transverse momenta, in GeV.
            eta: The pseudorapidities.
            phi: The azimuths, in radians.
            mass: The masses in GeV; 0 by default.
            pid: The PDG ids, if they are known.
            particle_inputs: Further arrays of the same shape, by name.
            jet_inputs: Arrays of shape (jets,), by name.

        Returns:
            The jets in float32. Outside a JAX transformation, unphysical values are refused.

        Example:
            >>> jets = Jets.from_pt_eta_phi(pt, eta, phi, particle_inputs={"d0": d0})
        """
        columns = {"pt": pt, "eta": eta, "phi": phi, "mass": mass, "pid": pid}
        return cls.from_columns(columns, particle_inputs, jet_inputs)._with_known_ids()

    @classmethod
    def from_four_vectors(
        cls,
        px: ArrayLike,
        py: ArrayLike,
        pz: ArrayLike,
        energy: ArrayLike,
        pid: ArrayLike | None = None,
        *,
        particle_inputs: Mapping[str, ArrayLike] | None = None,
        jet_inputs: Mapping[str, ArrayLike] | None = None,
    ) -> "Jets":
        """Build jets from Cartesian momenta of shape (jets, constituents), padded with zeros.

        Args:
            px: The momenta along x, in GeV.
            py: Those along y.
            pz: Those along the beam.
            energy: The energies. Outside a JAX transformation, masses are found from them in float64.
            pid: The PDG ids, if they are known.
            particle_inputs: Further arrays of the same shape, by name.
            jet_inputs: Arrays of shape (jets,), by name.

        Returns:
            The jets in float32.
        """
        columns = {"px": px, "py": py, "pz": pz, "energy": energy, "pid": pid}
        return cls.from_columns(columns, particle_inputs, jet_inputs)._with_known_ids()

    @classmethod
    def from_awkward(cls, array: Any) -> "Jets":
        """Build jets from an awkward array.

        Args:
            array: A list of constituent records for each jet, with pt, eta and phi or a four-vector.
                Other numeric fields become particle inputs or jet inputs.

        Returns:
            The jets, padded to the largest.
        """
        return cls.from_columns(*conversions.pad_awkward(array))

    @classmethod
    def from_table(cls, columns: Mapping[str, ArrayLike]) -> "Jets":
        """Build rows without constituents, such as jets or events of which only some observables are known.

        Args:
            columns: Arrays with one value for each row, by name. They become the jet inputs.

        Returns:
            The rows, for a tagger on `jaxtag.inputs.ColumnInputs`.
        """
        none = np.zeros((len(next(iter(columns.values()), ())), 0), np.float32)  # type: ignore[arg-type]
        return cls(
            none, none, none, none, jet_inputs=conversions.extra_columns(columns, none.shape[:1])
        )

    @classmethod
    def from_columns(
        cls,
        columns: dict[str, Any],
        particle_inputs: Mapping[str, Any] | None = None,
        jet_inputs: Mapping[str, Any] | None = None,
    ) -> "Jets":
        """Build jets from padded arrays by name.

        Args:
            columns: pt, eta, phi and perhaps mass or energy; or px, py, pz and energy; and perhaps pid.
            particle_inputs: Further arrays of the same shape.
            jet_inputs: Arrays of shape (jets,).

        Returns:
            The jets in float32.
        """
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
            if precise and getattr(columns["energy"], "dtype", None) == np.float16:
                arrays["mass"] = conversions.without_half_precision_noise(arrays)
            arrays = {
                name: x if name == "pid" else xp.asarray(x, np.float32)
                for name, x in arrays.items()
            }
        shape = arrays["pt"].shape
        jets = cls(
            **{"mass": xp.zeros(shape, np.float32), **arrays},
            particle_inputs=conversions.extra_columns(particle_inputs or {}, shape),
            jet_inputs=conversions.extra_columns(jet_inputs or {}, shape[:-1]),
        )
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
                raise BadConstituentError(
                    jet,
                    constituent,
                    f"{name} is {values[jet, constituent]:g}, and must be between {low:g} and {high:g}",
                )

    def zero_padded(self) -> "Jets":
        """Return the same jets with zeros in the padding, whatever it held, and no negative masses."""
        real = self.pt != 0
        jets = self.map_slots(lambda column: jnp.where(real, column, jnp.zeros((), column.dtype)))
        return replace(jets, mass=jnp.where(jets.mass < 0, 0, jets.mass))

    def map_slots(self, change: Callable[[Any], Any]) -> "Jets":
        """Return the jets with ``change`` applied to each array that has a value for each constituent."""
        return replace(
            jax.tree.map(change, replace(self, jet_inputs={})), jet_inputs=self.jet_inputs
        )

    def __len__(self) -> int:
        return len(self.pt)

    def __iter__(self) -> Iterator["Jets"]:
        """JAX clamps an index past the end, so iterating by `__getitem__` alone would never stop."""
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: Any) -> "Jets":
        """Select jets, and perhaps constituents, as in an array."""
        rows = index[0] if isinstance(index, tuple) else index
        per_jet = {
            name: x[rows] if x.ndim or rows is None else x for name, x in self.jet_inputs.items()
        }
        return replace(self.map_slots(lambda column: column[index]), jet_inputs=per_jet)
