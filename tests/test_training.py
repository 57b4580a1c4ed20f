from dataclasses import replace

import flax.linen as nn
import jax
import numpy as np
import pytest

from jaxtag import JaxtagError
from jaxtag.training import PAPER_RECIPE, Examples, Recipe, fit, predict

LINEAR = nn.Dense(2, kernel_init=nn.initializers.zeros)
RECIPE = Recipe(epochs=4, batch_size=32)


@pytest.fixture
def examples(rng):
    labels = np.arange(100, dtype=np.int32) % 2
    return Examples(rng.normal(labels[:, None], size=(100, 3)).astype(np.float32), labels)


def test_one_step_of_the_papers_recipe_by_hand(examples):
    result = fit(LINEAR, replace(PAPER_RECIPE, epochs=1), examples, examples)
    gradient = (2 * (0.5 - examples.labels) * 0.25) @ examples.inputs / 100
    np.testing.assert_allclose(result.params["kernel"][:, 1], -0.003 * gradient, rtol=1e-3)
    assert result.train_loss == [0.25]


def test_the_best_epoch_is_kept_and_every_jet_counts(examples):
    misleading = Examples(examples.inputs, 1 - examples.labels)
    result = fit(LINEAR, RECIPE, examples, misleading)
    assert np.argmin(result.validation_loss) == 0
    assert result.train_loss[-1] < result.train_loss[0] < np.log(2)
    scores = predict(LINEAR, result.params, examples.inputs)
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
    jax.tree.map(np.testing.assert_array_equal, resumed, fit(LINEAR, RECIPE, examples, examples))


def test_a_nan_loss_is_an_error(examples):
    examples.inputs[99, 0] = np.nan
    with pytest.raises(JaxtagError, match="NaN or infinite in epoch 1"):
        fit(LINEAR, RECIPE, examples, examples)
