"""Layers on each particle's nearest neighbours, for graph networks such as ParticleNet (arXiv:1902.08570)."""

from collections.abc import Sequence

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Int

from jaxtag._ops import particles as ops
from jaxtag._ops.neighbours import nearest
from jaxtag._ops.particles import Mask
from jaxtag._utils.errors import JaxtagError
from jaxtag.layers.batch_norm import BatchNorm
from jaxtag.layers.pairs import require_pairs
from jaxtag.layers.particles import Dense, require_mask

Neighbours = Int[Array, "jets slots neighbours"]


def nearest_neighbours(
    coordinates: Float[Array, "jets slots dimensions"], mask: Mask, count: int
) -> Neighbours:
    """Find each particle's nearest other particles.

    Args:
        coordinates: Each particle's position, such as its Δη and Δφ, or any learned features.
        mask: The real particles.
        count: The number of neighbours.

    Returns:
        The neighbours' slots, nearest first. If a jet has too few particles, a particle's own slot fills the rest.
    """
    require_pairs(mask, (*coordinates.shape[:2], *coordinates.shape[1:]))
    if count < 1:
        raise JaxtagError(f"need at least 1 neighbour, not {count}")
    return nearest(mask.astype(jnp.float32), jax.lax.stop_gradient(coordinates), count).astype(
        jnp.int32
    )


def gather_neighbours(
    x: Float[Array, "jets slots features"],
    neighbours: Neighbours,
    mask: Mask,
    own: Float[Array, "jets slots features"] | None = None,
) -> Float[Array, "jets slots neighbours features"]:
    """Make edges: the features of each particle's neighbours.

    `Dense`, `BatchNorm` and the other norms take edges with the particles' mask. Sum or average them over axis 2.

    Args:
        x: The features that an edge takes from the neighbour.
        neighbours: The neighbours' slots, from `nearest_neighbours`.
        mask: The real particles.
        own: Features of the particle itself, which are added. ``own=-x`` gives the differences.

    Returns:
        ``own[i] + x[j]`` for each neighbour j of each particle i.
    """
    for array in (x, neighbours):
        require_mask(mask, array.shape[:-1])
    if own is not None and own.shape != x.shape:
        raise JaxtagError(
            f"gather_neighbours needs x and own in one shape, not {x.shape} and {own.shape}"
        )
    return ops.gather(mask, x, neighbours.astype(jnp.float32), own)


class EdgeConv(nn.Module):
    """ParticleNet's block (arXiv:1902.08570). Call it as ``EdgeConv((32, 32, 32))(x, coordinates, mask, training)``.

    Each particle i finds its neighbours j by the ``coordinates``. Dense layers, each with batch normalisation
    and a ReLU, work on the features (x_i, x_j − x_i). Their mean over j is added to a shortcut from x_i.

    Attributes:
        features: The widths of the dense layers.
        neighbours: The number of neighbours.
    """

    features: Sequence[int]
    neighbours: int = 7

    @nn.compact
    def __call__(
        self,
        x: Float[Array, "jets slots inputs"],
        coordinates: Float[Array, "jets slots dimensions"],
        mask: Mask,
        training: bool,
    ) -> Float[Array, "jets slots outputs"]:
        neighbours = nearest_neighbours(coordinates, mask, self.neighbours)
        # The first layer is linear in x_i and x_j, so it can work on particles, which are fewer than edges.
        own, other = (
            Dense(self.features[0], False, name=name)(x, mask) for name in ("own", "other")
        )
        edges = gather_neighbours(other, neighbours, mask, own - other)
        for layer, width in enumerate(self.features):
            edges = Dense(width, False, name=f"dense_{layer}")(edges, mask) if layer else edges
            edges = BatchNorm(relu=True, name=f"norm_{layer}")(edges, mask, training)
        shortcut = Dense(self.features[-1], False, name="shortcut")(x, mask)
        return nn.relu(
            edges.mean(axis=2) + BatchNorm(name="shortcut_norm")(shortcut, mask, training)
        )
