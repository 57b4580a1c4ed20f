import jax
import numpy as np
import pytest

from jaxtag import JaxtagError
from jaxtag.layers.step import Step
from jaxtag.training import Recipe
from jaxtag.training.thinning import thinned

JETS = 200_000


@pytest.mark.parametrize(("wrong", "kept"), [(0.0, 0.0), (0.02, 0.1), (0.1, 0.5), (0.6, 1.0)])
def test_thinning_keeps_the_loss_and_the_mean_gradient_and_skips_easy_jets(wrong, kept):
    logits = np.tile(np.log([wrong + 1e-30, 1 - wrong], dtype="f4"), (JETS, 1))
    step = Step(np.arange(JETS), np.ones(JETS, bool), jax.random.key(0))

    def loss(logits):
        return Recipe().losses(logits, np.ones(JETS, np.int32)).sum()

    value, slopes = jax.value_and_grad(lambda x: loss(thinned(x, jax.grad(loss), 0.2, step)))(
        logits
    )
    np.testing.assert_allclose(value, loss(logits), rtol=1e-6)
    np.testing.assert_allclose(slopes.mean(axis=0), [wrong, -wrong], rtol=0.03, atol=1e-20)
    assert slopes.any(axis=1).mean() == pytest.approx(kept, abs=0.005)


@pytest.mark.parametrize("thinning", [-0.1, 2.0, np.nan])
def test_thinning_out_of_range_is_refused(thinning):
    with pytest.raises(JaxtagError, match="thinning must be from 0 to 1"):
        Recipe(thinning=thinning)
