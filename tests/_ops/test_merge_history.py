import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxtag._ops.merge_history import history_and_jets, portable_merge_history
from jaxtag.jets.kinematics import Momenta, centred


@jax.jit
def both(particles, power, radius):
    ours = jax.vmap(lambda p: history_and_jets(p, power, radius))(particles)
    return ours, jax.vmap(lambda p: portable_merge_history(*p, power, radius))(particles)


@pytest.mark.parametrize(("power", "radius"), [(0.0, 1000.0), (1.0, 0.2), (-1.0, 0.1), (0.5, 0.3)])
def test_cpu_kernel_matches_portable_definition(pf, scramble, power, radius):
    particles = jax.vmap(centred)(scramble(pf.jets[:100]))
    ours, portable = both(particles, jnp.float32(power), jnp.float32(radius))
    same = [
        np.isclose(a, b, rtol=1e-3, atol=1e-4).all(axis=1)
        for a, b in zip(*map(jax.tree.leaves, (ours, portable)), strict=True)
    ]
    assert np.all(same, axis=0).sum() >= 99  # a near-tie may fall either way


def test_exact_ties_go_to_the_hardest_then_the_lowest_rapidity():
    y = jnp.array([[3.0, 2.5, 0.5, 0.0, -2.0, -2.5]])
    particles = Momenta(jnp.array([[1.0, 1, 1, 2, 1, 1]]), y, 0 * y, 0 * y)
    for history, _ in both(particles, jnp.float32(0), jnp.float32(1)):
        assert history.harder[0, :3].tolist() == [3, 5, 1]
        assert history.softer[0, :3].tolist() == [2, 4, 0]


def test_unphysical_input_under_jit_gives_nan_and_spares_the_other_jets(fat):
    particles = jax.vmap(centred)(fat.jets[:3])
    run = jax.jit(jax.vmap(history_and_jets, (0, None, None)))
    history, jets = run(particles._replace(y=particles.y.at[1, 2].set(jnp.nan)), 0.0, jnp.inf)
    assert np.isnan(jets.pt[:, 0]).tolist() == [False, True, False]
    assert history.jet.max(axis=1).tolist() == [0, -1, 0]
    for power, radius in ((jnp.nan, 1.0), (1.0, jnp.nan), (1.0, -1.0)):
        assert np.isnan(run(particles, power, radius)[1].pt).all()
