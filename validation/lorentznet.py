"""LorentzNet (arXiv:2201.08187), for scoring jets with the weights that its authors published."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

import jaxtag

BLOCKS, WIDTH_STEP, JETS_PER_CALL = 6, 12, 4
SPECIES = (
    11,
    13,
    22,
    130,
    211,
    321,
    2112,
    2212,
)  # in the order of the quark/gluon network's inputs

Weights = Mapping[str, Array]


class Training(NamedTuple):
    """What the weights do not record."""

    step: float
    """The size of each block's update to the momenta."""
    slots: int
    """The padded length of its batches, by which the network divides its sum over the particles."""


TOP, QUARK_GLUON = Training(step=0.005, slots=92), Training(step=0.001, slots=148)


def load_weights(path: Path) -> Weights:
    """From an ``.npz`` of the released checkpoint's tensors, by their names."""
    with np.load(path) as stored:
        return {name.removeprefix("module."): jnp.asarray(stored[name]) for name in stored}


def _minkowski(a: Array, b: Array) -> Array:
    product = a * b
    return product[..., 0] - product[..., 1:].sum(axis=-1)


def _compress(x: Array) -> Array:
    """The paper's ψ."""
    return jnp.copysign(jnp.log1p(jnp.abs(x)), x)


def _linear(weights: Weights, name: str, x: Array) -> Array:
    return jnp.inner(x, weights[f"{name}.weight"]) + weights.get(f"{name}.bias", 0.0)


def _normalised(weights: Weights, name: str, x: Array) -> Array:
    mean, variance, scale, shift = (
        weights[f"{name}.{part}"] for part in ("running_mean", "running_var", "weight", "bias")
    )
    return scale * (x - mean) / jnp.sqrt(variance + 1e-5) + shift


def _messages(
    weights: Weights, block: str, h: Float[Array, "n hidden"], p: Float[Array, "n 4"]
) -> Float[Array, "n n hidden"]:
    """The paper's φ_e, weighted by its φ_m. The first layer acts on each end of an edge before they are paired."""
    first, hidden = weights[f"{block}.phi_e.0.weight"], h.shape[1]
    difference = p[:, None] - p
    edges = (
        jnp.inner(h, first[:, :hidden])[:, None]
        + jnp.inner(h, first[:, hidden:-2])
        + _compress(_minkowski(difference, difference))[..., None] * first[:, -2]
        + _compress(_minkowski(p[:, None], p))[..., None] * first[:, -1]
    )
    edges = jax.nn.relu(_normalised(weights, f"{block}.phi_e.1", edges))
    edges = jax.nn.relu(_linear(weights, f"{block}.phi_e.3", edges))
    return edges * jax.nn.sigmoid(_linear(weights, f"{block}.phi_m.0", edges))


def _log_odds(
    weights: Weights,
    training: Training,
    p: Float[Array, "n 4"],
    scalars: Float[Array, "n scalars"],
    is_real: Bool[Array, " n"],
) -> Float[Array, ""]:
    linear = partial(_linear, weights)
    is_edge = jnp.outer(is_real, is_real) * (1 - jnp.identity(len(p)))
    h = linear("embedding", scalars)
    for index in range(BLOCKS):
        block = f"LGEBs.{index}"
        messages = _messages(weights, block, h, p)
        if index < BLOCKS - 1:
            pull = linear(f"{block}.phi_x.2", jax.nn.relu(linear(f"{block}.phi_x.0", messages)))
            shifts = jnp.einsum("ij,ijk->ik", is_edge, (pull * (p[:, None] - p)).clip(-100, 100))
            p += training.step * shifts / is_edge.sum(axis=1, keepdims=True).clip(1)
        received = jnp.einsum("ij,ijk->ik", is_edge, messages)
        update = linear(f"{block}.phi_h.0", jnp.concatenate([h, received, scalars], axis=1))
        update = jax.nn.relu(_normalised(weights, f"{block}.phi_h.1", update))
        h += linear(f"{block}.phi_h.3", update)
    pooled = is_real @ h / training.slots
    background, signal = linear("graph_dec.3", jax.nn.relu(linear("graph_dec.0", pooled)))
    return signal - background


def _score(weights: Weights, training: Training, p: np.ndarray, scalars: np.ndarray) -> np.ndarray:
    """Jets of about the same size go together, so that little time is spent on padding."""
    network = jax.jit(jax.vmap(partial(_log_odds, weights, training)))
    is_real, scores = p[..., 0] > 0, np.zeros(len(p))
    order = np.argsort(is_real.sum(axis=1))
    for rows in np.resize(order, (-(-len(p) // JETS_PER_CALL), JETS_PER_CALL)):
        width = -(-is_real[rows].sum(axis=1).max() // WIDTH_STEP) * WIDTH_STEP
        scores[rows] = network(*(x[rows, :width] for x in (p, scalars, is_real)))
    return scores


def _four_momenta(jets: jaxtag.Jets) -> Float[np.ndarray, "jets n 4"]:
    """E, px, py and pz, rounded to float32 only at the end."""
    pt, eta, phi, mass = (np.asarray(x, float) for x in (jets.pt, jets.eta, jets.phi, jets.mass))
    energy = np.hypot(pt * np.cosh(eta), mass)
    return np.dstack([energy, pt * np.cos(phi), pt * np.sin(phi), pt * np.sinh(eta)]).astype("f")


def top_log_odds(weights: Weights, jets: jaxtag.Jets) -> Float[np.ndarray, " jets"]:
    """Two beams of mass 1 come first. A particle's scalar is ψ of its mass, which here is only rounding."""
    beams = np.tile(np.array([[2**0.5, 0, 0, 1], [2**0.5, 0, 0, -1]], "f"), (len(jets), 1, 1))
    p = np.concatenate([beams, _four_momenta(jets)], axis=1)
    exact = p.astype(float) ** 2
    masses = np.log1p(np.abs(exact[..., 0] - exact[..., 1:].sum(axis=-1)) ** 0.5)
    is_beam = np.arange(p.shape[1]) < len(beams[0])
    return _score(weights, TOP, p, np.dstack([masses * ~is_beam, masses * is_beam]).astype("f"))


def quark_gluon_log_odds(weights: Weights, jets: jaxtag.Jets) -> Float[np.ndarray, " jets"]:
    species = np.abs(np.asarray(jets.pid))[..., None] == SPECIES
    return _score(weights, QUARK_GLUON, _four_momenta(jets), species.astype("f"))
