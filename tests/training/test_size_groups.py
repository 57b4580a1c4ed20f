"""Splitting a batch into groups changes the work, and not the result."""

from functools import partial

import jax
import numpy as np
import pytest

import jaxtag
from benchmarks.own_networks import PlainAttention
from jaxtag.inputs import SetInputs
from jaxtag.models import ConvNet, Transformer
from jaxtag.training import Recipe, size_groups
from jaxtag.training.epoch import initial_state, train_on
from jaxtag.training.learner import Examples, Learner, in_groups
from jaxtag.training.network import Network
from jaxtag.training.prediction import predict
from jaxtag.training.sharding import all_devices
from jaxtag.training.size_groups import Groups

NETWORK = Network(PlainAttention(16, 2, 1), SetInputs())


def test_only_networks_that_work_on_the_padding_are_grouped(pf):
    encoded = NETWORK.inputs.encode(pf.jets)
    assert len(size_groups.group_widths(NETWORK, encoded, 1e6)) > 3
    assert size_groups.group_widths(Network(Transformer(), SetInputs()), encoded, 1e6) == ()


@pytest.mark.slow
def test_groups_give_the_same_training_and_scores(pf, monkeypatch):
    encoded, keys = NETWORK.inputs.encode(pf.jets[:93]), jax.random.key(0)[None]
    learner = Learner(NETWORK, Recipe(batch_size=37, schedule="constant"), 93, all_devices())
    results = []
    two = (24, encoded.pt.shape[1])
    for widths, cores in ((), 1), (two, 1), (two, 2):
        monkeypatch.setattr("jaxtag.training.epoch.cpu_count", lambda cores=cores: cores)
        state = initial_state(learner, keys, encoded)
        state, loss = train_on(
            learner._replace(groups=Groups(8, widths) if widths else None),
            state,
            keys,
            Examples(encoded, pf.labels[:93]),
        )
        monkeypatch.setattr(
            "jaxtag.training.prediction.group_widths", lambda *_, widths=widths: widths
        )
        weights = jax.tree.map(lambda x: x[0], state.weights())
        results.append((weights, loss, predict(NETWORK, weights, encoded)))
    for grouped in results[1:]:
        jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-4), grouped, results[0])


@pytest.mark.parametrize("cores", [1, 2])
def test_a_large_batch_of_images_trains_in_groups_as_it_does_whole(cores, monkeypatch):
    monkeypatch.setattr("jaxtag.training.epoch.cpu_count", lambda: cores)
    rng, keys = np.random.default_rng(0), jax.random.key(0)[None]
    examples = Examples(
        rng.random((400, 8, 8), np.float32), rng.integers(0, 2, 400), rng.random(400, np.float32)
    )
    recipe = Recipe(
        batch_size=299, schedule="constant"
    )  # which leaves a short group and a short batch
    whole = Learner(Network(ConvNet(1, 1, dense_layers=1)), recipe, 400, all_devices())
    start = partial(initial_state, whole, keys, examples.inputs[:1])
    grouped = in_groups(whole, start(), examples)
    assert grouped.groups == (Groups(32) if jaxtag.devices.platform() == "cpu" else None)
    assert (
        in_groups(whole._replace(recipe=Recipe(batch_size=128)), start(), examples).groups is None
    )
    assert in_groups(whole, start(), examples._replace(ranks=np.zeros(400))).groups is None

    found, expected = (train_on(x, start(), keys, examples) for x in (grouped, whole))
    jax.tree.map(partial(np.testing.assert_allclose, rtol=1e-4, atol=1e-5), found, expected)
