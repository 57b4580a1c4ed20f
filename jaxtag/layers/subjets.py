"""A Lorentz-equivariant layer, in which each particle gathers subjets around itself and reads their invariants."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from jaxtag._ops import particles as ops
from jaxtag._ops.particles import Mask, PerSlot
from jaxtag._utils.errors import JaxtagError
from jaxtag.jets.kinematics import MINKOWSKI, minkowski
from jaxtag.layers.pairs import Pairs, outer_sum, require_pairs, weighted_sums
from jaxtag.layers.particles import Dense

FourMomenta = Float[Array, "jets slots 4"]

# At the start, the subjets are cones of these radii, whose edges are this steep in ln ΔR.
NARROWEST, WIDEST, STEEPNESS = 0.05, 0.9, 5.0
PACE = 3.0  # how much faster than other weights the cones' shapes are learned

# A subjet V has these sums after its four-momentum. P is the jet's four-momentum.
V_DOT_P, SHARE, COUNT, SUMS = 4, 5, 6, 8
# Each output is the tanh of these multiples of V², V·P, P², the share of the pT, and the number of particles.
OUTPUTS = np.array(
    [
        [3, 0, 0, 0, 0],  # its squared mass
        [40, 0, 0, 0, 0],  # the same, for light subjets
        [3, -6, 3, 0, 0],  # that of the rest of the jet, (P − V)²
        [0, 1, 0, 0, 0],  # its energy in the jet's rest frame, times the jet's mass
        [0, 0, 0, 1, 0],
        [0, 0, 0, 0, 0.05],
    ],
    np.float32,
)


def cones(
    features: int, count: int
) -> tuple[Float[np.ndarray, "features count"], Float[np.ndarray, " count"]]:
    """The weights and biases that give the starting cones, from pair features of which the first is ln ΔR."""
    falling = np.repeat(-STEEPNESS * np.eye(features, 1), count, axis=1)
    return falling, STEEPNESS * np.log(np.geomspace(NARROWEST, WIDEST, count))


class Subjets(nn.Module):
    """Learned subjets around each particle. Call it as ``Subjets()(pairs, momenta, shares, mask, x)``.

    Particle j belongs to each subjet of particle i with a weight from 0 to 1. That is learned from the ``pairs`` of
    `pair_features`, and from the features ``x`` of both particles, if they are given. The ``momenta`` are summed with
    these weights, and give six features of each subjet: its mass on two scales, the mass of the rest of the jet, its
    energy in the jet's rest frame, the sum of its pT ``shares``, and its number of particles. So a particle
    from a top quark's b jet can see the W's mass.

    The ``momenta`` are (E, px, py, pz), in units of about a jet's mass. Their frame does not matter, but float32 is
    most accurate near the jet's rest frame, as `MomentumInputs` gives them.

    Attributes:
        count: The number of subjets of each particle.
    """

    count: int = 8

    @nn.compact
    def __call__(
        self,
        pairs: Pairs,
        momenta: FourMomenta,
        shares: PerSlot,
        mask: Mask,
        x: Float[Array, "jets slots inputs"] | None = None,
    ) -> Float[Array, "jets slots outputs"]:
        require_pairs(mask, pairs.shape)
        if momenta.shape != (*mask.shape, 4):
            raise JaxtagError(f"momenta need the shape (jets, slots, 4), not {momenta.shape}")
        if momenta.dtype.itemsize < 4:
            raise JaxtagError(
                f"a subjet's mass, from E² − p², needs float32, and not {momenta.dtype}"
            )
        membership = self._membership(pairs, mask, x)
        with jax.default_matmul_precision("highest"):  # for the same reason
            return _invariants(membership, momenta, shares, mask)

    def _membership(
        self, pairs: Pairs, mask: Mask, x: Float[Array, "jets slots inputs"] | None
    ) -> Array:
        shape = (pairs.shape[-1], self.count)
        kernel = PACE * self.param("kernel", nn.initializers.zeros, shape)
        bias = PACE * self.param("bias", nn.initializers.zeros, shape[1:])
        falling, edges = (x.astype(kernel.dtype) for x in cones(*shape))
        logits = ops.pair_dense(mask, pairs, kernel + falling, bias + edges)
        if x is not None:
            start = nn.initializers.variance_scaling(0.3, "fan_in", "uniform")
            own, other = (
                Dense(self.count, False, start, name=n)(x, mask) for n in ("own", "other")
            )
            logits += outer_sum(own, other, mask)
        return nn.sigmoid(logits)


def _invariants(
    membership: Pairs, momenta: FourMomenta, shares: PerSlot, mask: Mask
) -> Float[Array, "jets slots outputs"]:
    momenta = ops.real_only(mask, momenta)
    with_jet = minkowski(momenta, momenta.sum(axis=1, keepdims=True))
    scalars = [with_jet, shares, jnp.ones_like(shares), jnp.zeros_like(shares)]
    values = jnp.concatenate([momenta, jnp.stack(scalars, axis=2)], axis=2)
    sums = weighted_sums(membership, values, mask)

    # Fixed matrices pick the invariants out of the sums, so that all of this stays in the fused kernel.
    of_squares, of_sums = np.zeros((2, SUMS, len(OUTPUTS)), np.float32)
    of_squares[:4] = np.outer(MINKOWSKI, OUTPUTS[:, 0])
    of_sums[[V_DOT_P, SHARE, COUNT]] = OUTPUTS.T[[1, 3, 4]]
    jet_mass_squared = jnp.broadcast_to(with_jet.sum(axis=1, keepdims=True), mask.shape)
    each = np.eye(membership.shape[-1], dtype=np.float32)
    terms = [
        (sums * sums, np.kron(each, of_squares)),
        (sums, np.kron(each, of_sums)),
        (jet_mass_squared[:, :, None], np.tile(OUTPUTS[None, :, 2], membership.shape[-1])),
    ]
    first, second, third = (
        ops.dense(mask, y, jnp.asarray(matrix, y.dtype), None) for y, matrix in terms
    )
    return 3 * jnp.tanh(first + second + third)
