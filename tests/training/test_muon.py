import jax
import numpy as np
import optax
import pytest

from jaxtag.training.muon import muon

MATRICES = {"wide": (16, 40), "tall": (40, 16), "square": (20, 20), "kernel": (2, 3, 24, 17)}
OTHERS = {"bias": (40,), "narrow": (40, 2), "number": ()}


def matrix_axes(params):
    return {
        name: optax.contrib.MuonDimensionNumbers(x.ndim - 2, x.ndim - 1)
        if name in MATRICES
        else None
        for name, x in params.items()
    }


@pytest.mark.parametrize(
    ("platform", "shapes"), [("cpu", MATRICES | OTHERS), ("gpu", MATRICES), ("cpu", OTHERS)]
)
def test_the_steps_are_those_of_optax(platform, shapes, rng, monkeypatch):
    monkeypatch.setattr("jaxtag.devices.platform", lambda: platform)
    rates = optax.linear_schedule(0.1, 0.01, 3)
    theirs = optax.contrib.muon(
        rates,
        beta=0.8,
        adam_b1=0.8,
        weight_decay=0.3,
        consistent_rms=0.2,
        muon_weight_dimension_numbers=matrix_axes,
    )
    start, *gradients = (
        {name: np.float32(rng.normal(0, 0.1**i, x)) for i, (name, x) in enumerate(shapes.items())}
        for _ in range(4)
    )

    def trained(optimiser):
        params, state, update = start, optimiser.init(start), jax.jit(optimiser.update)
        for gradient in gradients:
            updates, state = update(gradient, state, params)
            params = optax.apply_updates(params, updates)
        return params

    with jax.default_matmul_precision("highest"):
        found, expected = trained(muon(rates, 0.8, 0.3)), trained(theirs)
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-4), found, expected)
