from dataclasses import replace

import flax.linen as nn
import jax
import numpy as np
import optax
import pytest
from sklearn.metrics import roc_auc_score

from jaxtag import JaxtagError
from jaxtag.training import PAPER_RECIPE, Recipe, discard_finished
from jaxtag.training.epoch import take_steps
from jaxtag.training.learner import Examples
from jaxtag.training.loop import fit as fit_seeds
from jaxtag.training.network import Network
from jaxtag.training.prediction import predict, probabilities


class Linear(nn.Module):
    @nn.compact
    def __call__(self, x, training=False):
        return nn.Dense(2, kernel_init=nn.initializers.zeros, name="layer")(x)


def fit(*arguments, **settings):
    return fit_seeds(*arguments, **settings)[0]


def assert_alike(a, b, **tolerances):
    parts = [(x.weights, x.train_loss, x.validation_loss) for x in (a, b)]
    jax.tree.map(lambda x, y: np.testing.assert_allclose(x, y, **tolerances), *parts)


LINEAR = Network(Linear())
RECIPE = Recipe(epochs=4, batch_size=32)


@pytest.fixture
def examples(rng):
    labels = np.arange(100, dtype=np.int32) % 2
    return Examples(rng.normal(labels[:, None], size=(100, 3)).astype(np.float32), labels)


def test_one_step_of_the_papers_recipe_by_hand(examples):
    result = fit(LINEAR, replace(PAPER_RECIPE, epochs=1), examples, examples)
    gradient = (2 * (0.5 - examples.labels) * 0.25) @ examples.inputs / 100
    np.testing.assert_allclose(
        result.weights["layer"]["kernel"][:, 1], -0.003 * gradient, rtol=1e-3
    )
    assert result.train_loss == [0.25]


def test_the_best_epoch_is_kept_and_every_jet_counts(examples):
    misleading = Examples(examples.inputs, 1 - examples.labels)
    result = fit(LINEAR, RECIPE, examples, misleading)
    assert np.argmin(result.validation_loss) == 0
    assert result.train_loss[-1] < result.train_loss[0] < np.log(2)
    scores = probabilities(predict(LINEAR, result.weights, examples.inputs))
    loss = -np.log(np.where(misleading.labels, scores, 1 - scores)).mean()
    assert loss == pytest.approx(result.validation_loss[0], rel=1e-3)


def test_an_interrupted_run_resumes_to_the_same_result(examples, tmp_path):
    def interrupt(done, total, note):
        if done == 2:
            raise KeyboardInterrupt

    checkpoint, seen = tmp_path / "checkpoint", []
    with pytest.raises(KeyboardInterrupt):
        fit(LINEAR, RECIPE, examples, examples, checkpoint=checkpoint, report=interrupt)
    with pytest.raises(JaxtagError, match="other settings or jets"):
        fit(
            LINEAR,
            RECIPE,
            examples._replace(inputs=examples.inputs + 1),
            examples,
            checkpoint=checkpoint,
        )
    resumed = fit(
        LINEAR,
        RECIPE,
        examples,
        examples,
        checkpoint=checkpoint,
        report=lambda done, *_: seen.append(done),
    )
    assert seen == [2, 3, 4]
    assert_alike(resumed, fit(LINEAR, RECIPE, examples, examples), rtol=0)


def test_a_nan_loss_is_an_error(examples):
    examples.inputs[99, 0] = np.nan
    with pytest.raises(JaxtagError, match="NaN or infinite in epoch 1"):
        fit(LINEAR, RECIPE, examples, examples)


def test_a_weight_of_two_counts_as_two_jets(examples):
    recipe = replace(PAPER_RECIPE, epochs=3, learning_rate=0.5)
    rows = np.r_[0:50, 0:50]
    doubled = Examples(examples.inputs[rows], examples.labels[rows])
    weighted = examples._replace(weights=np.repeat(np.float32([2, 0]), 50))
    ours, expected = (fit(LINEAR, recipe, x, x) for x in (weighted, doubled))
    assert_alike(ours, expected, rtol=1e-4)


def test_the_first_step_of_rmsprop_is_keras_s(examples):
    recipe = replace(PAPER_RECIPE, epochs=1, algorithm="rmsprop", momentum=0.9, learning_rate=0.001)
    kernel = fit(LINEAR, recipe, examples, examples).weights["layer"]["kernel"]
    np.testing.assert_allclose(np.abs(kernel), 0.001 / np.sqrt(1 - 0.9), rtol=1e-3)


@pytest.mark.parametrize("vmap", [False, True])
def test_seeds_trained_together_match_those_trained_alone(examples, vmap, monkeypatch):
    monkeypatch.setattr("jaxtag.training.epoch.side_by_side", lambda: vmap)
    recipe = replace(RECIPE, epochs=4 + vmap)  # so that each way has its own program
    together = fit_seeds(LINEAR, recipe, examples, examples, seeds=[5, 6])
    alone = [fit(LINEAR, recipe, examples, examples, seeds=[seed]) for seed in (5, 6)]
    for pair in zip(together, alone, strict=True):
        assert_alike(*pair, atol=1e-5)
    assert together[0].train_loss != together[1].train_loss


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"labels": np.arange(100) % 3}, "jet 2 has 2"),
        ({"labels": np.ones(99, int)}, "99 labels, but inputs or weights of 100"),
        ({"weights": np.full(100, np.nan)}, "weights must be"),
    ],
)
def test_labels_and_weights_that_the_loss_cannot_use_are_refused(examples, change, cause):
    with pytest.raises(JaxtagError, match=cause):
        fit(LINEAR, RECIPE, examples._replace(**change), examples)


def test_overlapping_trainings_leave_each_others_checkpoint(examples, tmp_path):
    def stop(done, *_):
        if done == 2:
            raise KeyboardInterrupt

    def start_another(done, *_):
        if done == 0:
            with pytest.raises(KeyboardInterrupt):
                fit(LINEAR, RECIPE, examples, examples, seeds=[1], checkpoint=path, report=stop)

    path, epochs = tmp_path / "checkpoint", []
    fit(LINEAR, RECIPE, examples, examples, checkpoint=path, report=start_another)
    discard_finished(path)
    fit(
        LINEAR,
        RECIPE,
        examples,
        examples,
        seeds=[1],
        checkpoint=path,
        report=lambda done, *_: epochs.append(done),
    )
    assert epochs == [2, 3, 4]


def test_a_callback_gets_each_epochs_numbers_and_patience_stops_early(examples):
    misleading, seen = Examples(examples.inputs, 1 - examples.labels), []
    recipe = replace(RECIPE, epochs=20, patience=2, schedule="constant")
    result = fit(LINEAR, recipe, examples, misleading, callback=seen.append)
    assert [x.epoch for x in seen] == [1, 2, 3]
    assert [x.validation_loss for x in seen] == result.validation_loss
    scores = probabilities(predict(LINEAR, result.weights, examples.inputs))
    assert seen[0].validation_auc == pytest.approx(roc_auc_score(misleading.labels, scores))
    assert seen[0].learning_rate == pytest.approx(recipe.learning_rate)


def test_other_numbers_of_jets_and_epochs_share_the_training_program(rng):
    programs = []
    for jets, epochs in (200, 1), (333, 2):
        examples = Examples(rng.random((jets, 3), np.float32), np.arange(jets) % 2)
        fit(Network(Linear()), Recipe(epochs=epochs, batch_size=8), examples, examples)
        programs.append(take_steps._cache_size())
    assert programs[0] == programs[1]


@pytest.mark.parametrize("steps", [7, 60, 1001])
def test_the_cosine_schedule_is_optaxs(steps):
    expected = optax.warmup_cosine_decay_schedule(0.0, 0.05, steps // 20, steps)
    numbers = np.arange(steps + 2)
    np.testing.assert_allclose(Recipe(epochs=1).rates(steps)(numbers), expected(numbers), atol=1e-8)
