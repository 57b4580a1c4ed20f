"""Grouping jets by size changes the work, and not the result."""

import jax
import numpy as np
import pytest

from benchmarks.own_networks import PlainAttention
from jaxtag.inputs import SetInputs
from jaxtag.models import Transformer
from jaxtag.training import Recipe, size_groups
from jaxtag.training.epoch import initial_state, train_on
from jaxtag.training.learner import Examples, Learner
from jaxtag.training.network import Network
from jaxtag.training.prediction import predict
from jaxtag.training.sharding import all_devices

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
            learner._replace(widths=widths), state, keys, Examples(encoded, pf.labels[:93])
        )
        monkeypatch.setattr(
            "jaxtag.training.prediction.group_widths", lambda *_, widths=widths: widths
        )
        weights = jax.tree.map(lambda x: x[0], state.weights())
        results.append((weights, loss, predict(NETWORK, weights, encoded)))
    for grouped in results[1:]:
        jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-4), grouped, results[0])
