"""Features of pairs of particles, layers on them, and the ways between particles and pairs."""

import flax.linen as nn
from jax import Array
from jaxtyping import Float

from jaxtag._ops import particles as ops
from jaxtag._ops.particles import Mask, PerSlot
from jaxtag._utils.errors import JaxtagError
from jaxtag.layers.particles import Dense, Features, require_mask

MOST_SLOTS = 1024

Pairs = Float[Array, "jets slots slots features"]


def require_pairs(mask: Mask, shape: tuple[int, ...]) -> None:
    """Refuse what is not (jets, slots, slots, features) for this mask, and more pairs than memory holds."""
    require_mask(mask, shape)
    if len(shape) != 4 or shape[:3] != (*mask.shape, mask.shape[-1]):
        raise JaxtagError(f"pairs need the shape (jets, slots, slots, features), not {shape}")
    if isinstance(shape[1], int) and shape[1] > MOST_SLOTS:  # it is symbolic during an export
        raise JaxtagError(
            f"this network reads every pair, and takes jets of up to {MOST_SLOTS:,} "
            "constituents: use the PFN for more"
        )


def pair_features(
    eta: PerSlot, phi: PerSlot, log_pt: PerSlot, mask: Mask
) -> Float[Array, "jets slots slots 3"]:
    """Compute the invariants of each pair of particles, as in ParT (arXiv:2202.03772).

    The particles count as massless. Their distance d is about ΔR, and is defined by m² = pT₁ pT₂ d².

    Args:
        eta: Each particle's η, from any origin. It is feature 1 of `SetInputs`.
        phi: Its φ, which is feature 2.
        log_pt: The logarithm of its pT, which is feature 3.
        mask: The real particles.

    Returns:
        ln d, ln kT and ln m, where kT is d times the smaller pT.
    """
    for x in (eta, phi, log_pt):
        require_pairs(mask, (*x.shape, x.shape[-1], 1))
    return ops.pair_features(mask, eta, phi, log_pt)


class PairDense(Dense):
    """A linear layer on each pair of particles. Call it as ``PairDense(16)(pairs, mask)``, with the particles' mask.

    Attributes:
        features: The number of outputs.
        use_bias: Whether a bias is added.
        kernel_init: The initialiser of the weights.
    """

    @nn.compact
    def __call__(self, x: Pairs, mask: Mask) -> Float[Array, "jets slots slots outputs"]:
        require_pairs(mask, x.shape)
        return ops.pair_dense(mask, x, *self._weights(x))


def outer_sum(own: Features, other: Features, mask: Mask) -> Pairs:
    """Make pairs from particles, as the first step of message passing.

    A dense layer on the joined features of i and j equals the outer sum of two dense layers on particles.

    Args:
        own: The features that pair (i, j) takes from particle i.
        other: Those that it takes from particle j.
        mask: The real particles.

    Returns:
        ``own[i] + other[j]`` for each pair.
    """
    require_pairs(mask, (*own.shape[:2], *other.shape[1:]))
    if own.shape != other.shape:
        raise JaxtagError(
            f"outer_sum needs two arrays of one shape, not {own.shape} and {other.shape}"
        )
    return ops.outer_sum(mask, own, other)


def sum_pairs(pairs: Pairs, mask: Mask, weights: PerSlot | None = None) -> Features:
    """Sum the messages that each particle receives.

    Args:
        pairs: The features of each pair (i, j).
        mask: The real particles.
        weights: A factor for each sender j, such as its share of the jet's pT.

    Returns:
        For each particle i, the sum over all j, including i itself.
    """
    require_pairs(mask, pairs.shape)
    weights = mask if weights is None else weights
    require_mask(mask, weights.shape)
    return ops.sum_pairs(mask, pairs, weights.astype(pairs.dtype))


def weighted_sums(
    weights: Float[Array, "jets slots slots channels"], values: Features, mask: Mask
) -> Float[Array, "jets slots sums"]:
    """Sum the particles' features for each particle, with several sets of weights.

    Unlike attention, the weights need not add up to 1, so four-momenta add up to that of a subjet.

    Args:
        weights: For each channel, the weight of particle j in the sums of particle i.
        values: The features to sum.
        mask: The real particles.

    Returns:
        For each particle, the sums of all the features with the first channel's weights, then the second's, and so on.
    """
    require_pairs(mask, weights.shape)
    require_mask(mask, values.shape[:-1])
    return ops.weighted_sums(mask, weights, values)
