"""`Inputs`: the way from jets to what a model reads."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Int

from jaxtag._utils.errors import BadJetError, JaxtagError
from jaxtag.inputs.scales import Scale
from jaxtag.inputs.slots import compact
from jaxtag.jets.column_names import matching_columns
from jaxtag.jets.container import Jets, is_traced
from jaxtag.layers.step import Step

MIRROR = 0  # its random numbers' purpose
KINDS_OF_COLUMN = ("particle_inputs", "jet_inputs")
# One class alone, such as b jets in d0, can be tens of times as wide as all together.
OTHER_UNITS, FEWEST_VALUES_TO_JUDGE = 200, 30

Counts = Int[np.ndarray, " jets"]


class Inputs:
    """What a tagger makes of jets before its model sees them. ``inputs(jets)`` gives the model's input.

    For inputs of your own, subclass this and write ``__call__(self, jets)`` in JAX. It gets a batch
    of jets, with constituents by falling pT and zeros after them, and may return any pytree of arrays.

    Attributes:
        particle_inputs: The names of the extra columns per particle that it reads.
        jet_inputs: Those of the columns per jet.
        needs_types: Whether it reads ``pid``. For your own inputs, training finds out all three.
        length: A fixed number of slots, past which the softest constituents are left out. None keeps all.
        scales: How `standardised` changes each extra column. Training learns them.
    """

    particle_inputs: Sequence[str] = ()
    jet_inputs: Sequence[str] = ()
    needs_types: bool = False
    length: int | None = None
    scales: Sequence[Sequence[float]] = ()

    def __init_subclass__(cls) -> None:
        is_in_stages = cls.encode is not Inputs.encode or cls.expand is not Inputs.expand
        if "__call__" in vars(cls) and is_in_stages:
            raise JaxtagError(
                f"{cls.__name__} has encode or expand, so training would not use its __call__. Override expand; "
                "or subclass Inputs itself, and call other inputs in your __call__, as in SetInputs()(jets)"
            )

    def __call__(self, jets: Jets) -> Any:
        """Return the model's input for a batch of ``jets``. It works inside ``jit``, ``vmap`` and ``grad``."""
        x = self.expand(self.encode(jets))
        return x if is_traced(x) else jax.tree.map(np.asarray, x)

    def encode(self, jets: Jets) -> Any:
        """Do the work that training needs only once for each jet.

        Args:
            jets: Many jets on the host, or a batch inside a JAX transformation.

        Returns:
            Arrays with a row for each jet, which training keeps on the device. By default, the jets in order.
        """
        self.require_columns(jets)
        jets = replace(  # so that other jets than the training jets give the same form
            jets,
            pid=jets.pid if self.needs_types else None,
            particle_inputs=self._named(jets, "particle_inputs"),
            jet_inputs=self._named(jets, "jet_inputs"),
        )
        if is_traced(jets):
            return compact(jets.zero_padded(), self.length)
        real = np.asarray(jets.pt) != 0
        jets = jets.map_slots(lambda x: np.where(real, x, np.zeros((), x.dtype)))
        return compact(replace(jets, mass=jets.mass.clip(0)), self.length)

    def augment(self, encoded: Any, step: Step) -> Any:
        """Change a training batch at random. Override it for augmentations of your own.

        Args:
            encoded: A batch of what `encode` gave, which by default is `Jets`.
            step: The source of random numbers.

        Returns:
            The changed batch, in the same form. By default nothing changes.
        """
        return encoded

    def expand(self, encoded: Any) -> Any:
        """Return the model's input for a batch of ``encoded`` rows. This runs in every step, and must be JAX."""
        if type(self).__call__ is not Inputs.__call__:
            return self(encoded)
        if type(self).encode is Inputs.encode:
            raise JaxtagError(f"{type(self).__name__} needs a method __call__(self, jets)")
        return encoded

    @property
    def uses_tower_grid(self) -> bool:
        """Whether the input depends on where jets lie on DeepTop's grid of towers."""
        return False

    @property
    def reads_constituents(self) -> bool:
        """False if it reads only columns, so that a row without constituents is no empty jet."""
        return True

    def filled(self, jets: Jets) -> Any:
        """Return which of the ``jets`` have anything to read. The others get no score."""
        return (jets.pt != 0).any(axis=-1) | (not self.reads_constituents)

    def encode_and_count(self, jets: Jets) -> tuple[Any, Counts]:
        """Return what `encode` gives for the ``jets``, and how many constituents of each the model does not see."""
        past_length = np.count_nonzero(jets.pt, axis=1) - (self.length or jets.pt.shape[1])
        return self.encode(jets), past_length.clip(0)

    def standardised(self, jets: Jets) -> tuple[list[Any], list[Any]]:
        """Bring the extra columns to a size of about 1, with their tails compressed.

        Args:
            jets: Jets that have the columns.

        Returns:
            The arrays of ``particle_inputs``, with zeros in the padding, and those of ``jet_inputs``.
        """
        self.require_columns(jets)
        columns = self._columns(jets)
        scales = self.scales or [(0.0, 1.0, 1.0)] * len(columns)  # until it is trained
        xp: Any = jnp if is_traced(jets) else np
        real, count = xp.asarray(jets.pt) != 0, len(self.particle_inputs)
        columns[:count] = [xp.where(real, x, 0) for x in columns[:count]]
        scaled = [Scale(*scale)(xp.asarray(x)) for x, scale in zip(columns, scales, strict=True)]
        return [x * real for x in scaled[:count]], scaled[count:]

    def with_scales_of(self, jets: Jets) -> Self:
        """Return the same inputs, with the ``scales`` that suit these training ``jets``."""
        self.require_columns(jets)
        return self.changed(scales=tuple(tuple(Scale.of(x)) for x in self._real_values(jets)))

    def changed(self, **attributes: Any) -> Self:
        """Return a copy with other values of these ``attributes``, also of a frozen dataclass."""
        changed = copy.copy(self)
        vars(changed).update(attributes)
        return changed

    def require_columns(self, jets: Jets) -> None:
        """Refuse ``jets`` that lack a column that is read, or have a value in it that is not a number."""
        if self.needs_types and jets.pid is None:
            raise JaxtagError("this tagger needs particle types, but these jets have no pid")
        for kind in KINDS_OF_COLUMN:
            for name, values in self._named(jets, kind).items():
                if not is_traced(jets):
                    real = jets.pt != 0 if kind == "particle_inputs" else self.filled(jets)
                    _require_finite(name, np.asarray(values), np.asarray(real))

    def unit_mismatch(self, jets: Jets) -> str | None:
        """Return which extra column of these ``jets`` is grossly wider or narrower than in training, if any."""
        names = [*self.particle_inputs, *self.jet_inputs]
        for name, trained, values in zip(names, self.scales, self._real_values(jets), strict=False):
            if len(np.unique(values := values[np.isfinite(values)])) >= FEWEST_VALUES_TO_JUDGE:
                factor = Scale.of(values).width / Scale(*trained).width
                if not 1 / OTHER_UNITS < factor < OTHER_UNITS:
                    return (
                        f"their {name} spreads {factor:.2g} times as widely, as if in other units"
                    )
        return None

    def _named(self, jets: Jets, kind: str) -> dict[str, Any]:
        """The columns of one kind that are read, under our names for them."""
        offered, found = getattr(jets, kind), {}
        for name in getattr(self, kind):
            if not (matches := matching_columns(name, offered)):
                have = (
                    f"the {x} {', '.join(getattr(jets, x))}"
                    for x in KINDS_OF_COLUMN
                    if getattr(jets, x)
                )
                raise JaxtagError(
                    f"this tagger needs the column {name!r} among the jets' {kind}, "
                    f"and they have {' and '.join(have) or 'none'}"
                )
            found[name] = offered[matches[0]]
        return found

    def extra_columns(self, jets: Jets) -> dict[str, Any]:
        """Return the columns of these ``jets`` that are read, as they are, by name."""
        return {name: x for kind in KINDS_OF_COLUMN for name, x in self._named(jets, kind).items()}

    def _columns(self, jets: Jets) -> list[Any]:
        return [x for kind in KINDS_OF_COLUMN for x in self._named(jets, kind).values()]

    def _real_values(self, jets: Jets) -> list[np.ndarray]:
        real, filled = np.asarray(jets.pt) != 0, np.asarray(self.filled(jets))
        return [np.asarray(x)[real if x.ndim == 2 else filled] for x in self._columns(jets)]


def _require_finite(name: str, values: np.ndarray, real: Bool[np.ndarray, "..."]) -> None:
    bad = ~np.isfinite(values) & real
    if bad.any():
        raise BadJetError(
            int(np.argwhere(np.atleast_1d(bad))[0, 0]),
            f"its {name} is {values[bad][0]}: give a number there, such as 0 for a missing value",
        )


@dataclass(frozen=True, kw_only=True)
class BuiltInInputs(Inputs):
    """The settings that all of jaxtag's own inputs have."""

    particle_inputs: Sequence[str] = ()
    jet_inputs: Sequence[str] = ()
    scales: Sequence[Sequence[float]] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        for kind in KINDS_OF_COLUMN:
            names = getattr(self, kind)
            object.__setattr__(self, kind, (names,) if isinstance(names, str) else tuple(names))
        object.__setattr__(self, "scales", tuple(map(tuple, self.scales)))

    def _require_positive(self, *names: str) -> None:
        for name in names:
            if not 0 < getattr(self, name) < math.inf:
                raise JaxtagError(
                    f"{type(self).__name__} needs a positive {name}, not {getattr(self, name)}"
                )

    def _refuse_particle_inputs(self) -> None:
        if self.particle_inputs:
            raise JaxtagError(
                f"{type(self).__name__} has no place for particle inputs such as {self.particle_inputs[0]}: "
                "use the subjet network, the PFN, the transformer, the GRU or the FCN"
            )


def beside_images(images: Any, jet_inputs: Sequence[Any]) -> Any:
    """The images alone, or the pair of them and the table of jet inputs."""
    return (images, jnp.stack(jet_inputs, axis=1)) if jet_inputs else images


def mirrored(step: Step, in_eta: bool, in_phi: bool) -> Bool[Array, "2 batch"]:
    """Which jets to mirror in η, and which in φ: half of them, where that is wanted.

    The collisions and the detector are symmetric in η. In the detector's magnetic field, the mirror
    image in φ is that of the opposite charges, so it serves only labels that are blind to charge.
    """
    return (step.uniform(MIRROR, 2).T < 0.5) & np.array([[in_eta], [in_phi]])
