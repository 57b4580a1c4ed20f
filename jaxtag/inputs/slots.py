"""Putting constituents in order, and changing the number of slots that pad them.

These work on `Jets`, and on `Particles`: on anything with a ``pt``, an ``eta`` and a ``phi`` whose
two-dimensional arrays have a value for each slot.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from jaxtag.jets.container import Jets, is_traced

WIDTH_STEP = 32  # few widths, so few programs to compile


class Particles(NamedTuple):
    """The compact form of the built-in inputs, with η and φ measured from the jet's axis."""

    pt: Float[Array | np.ndarray, "jets slots"]
    eta: Float[Array | np.ndarray, "jets slots"]
    phi: Float[Array | np.ndarray, "jets slots"]
    charge: Int[Array | np.ndarray, "jets slots"]
    type: Int[Array | np.ndarray, "jets slots"]
    particle_inputs: tuple[Any, ...] = ()
    jet_inputs: tuple[Any, ...] = ()
    """Both are standardised."""
    jet_eta: Float[Array | np.ndarray, " jets"] | None = None


Padded = TypeVar("Padded", Jets, Particles)


def has_slots(encoded: Any) -> bool:
    return isinstance(encoded, Jets | Particles)


def sizes(padded: Jets | Particles) -> Any:
    """Each jet's number of constituents."""
    return (padded.pt > 0).sum(axis=1)


def _map_slots(change: Callable[[Any], Any], padded: Padded) -> Padded:
    return jax.tree.map(lambda x: change(x) if x.ndim == 2 else x, padded)


def with_slots(padded: Padded, slots: int) -> Padded:
    """Cut off, or padded with zeros, to this many slots."""

    def resize(x: Any) -> Any:
        if x.shape[1] >= slots:
            return x[:, :slots]
        return (np if isinstance(x, np.ndarray) else jnp).pad(x, ((0, 0), (0, slots - x.shape[1])))

    return _map_slots(resize, padded)


def usual_width(constituents: int) -> int:
    return max(constituents + -constituents % WIDTH_STEP, WIDTH_STEP)


def compact(padded: Padded, length: int | None) -> Padded:
    """By falling pT, with ties broken by angle, and then zeros: up to ``length`` slots, or as many as are needed."""
    if is_traced(padded):
        order = jnp.lexsort((padded.phi, padded.eta, -padded.pt))
        padded = _map_slots(lambda x: jnp.take_along_axis(x, order, axis=1), padded)
        slots = order.shape[1]  # which is symbolic during an export
        return with_slots(
            padded, length or (usual_width(slots) if isinstance(slots, int) else slots)
        )

    # Most files are in order already, and sorting is slow.
    pt, eta, phi = (np.asarray(x) for x in (padded.pt, padded.eta, padded.phi))
    rows = np.flatnonzero(((pt[:, 1:] >= pt[:, :-1]) & (pt[:, 1:] > 0)).any(axis=1))
    rank = np.lexsort((phi[rows], eta[rows], -pt[rows]))

    def sort(column: Any) -> np.ndarray:
        column = np.array(column, copy=bool(len(rows)) or None)
        if len(rows):
            column[rows] = np.take_along_axis(column[rows], rank, axis=1)
        return column

    padded = _map_slots(sort, padded)
    return with_slots(padded, length or usual_width(int(padded.pt.any(axis=0).sum())))
