import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxtag import JaxtagError
from jaxtag.inputs import SequenceInputs
from jaxtag.models import FCN, GRU, ConvNet
from jaxtag.studies import architectures

IMAGES = jax.ShapeDtypeStruct((3, 40, 40), jnp.float32)


def shapes(model):
    return jax.eval_shape(model.init_with_output, jax.random.key(0), IMAGES)


def parameters(model):
    return sum(leaf.size for leaf in jax.tree.leaves(shapes(model)[1]))


def test_the_default_is_the_papers_network():
    assert parameters(ConvNet()) == 159_714
    assert shapes(ConvNet())[1]["params"]["dense_0"]["kernel"].shape == (2312, 64)


def test_every_scanned_setting_makes_another_network():
    _, *others = architectures().values()
    assert len(others) == 17
    assert all(
        shapes(model)[0].shape == (3, 2) and parameters(model) != 159_714 for model in others
    )


def test_a_network_that_shrinks_to_nothing_is_refused_by_name():
    with pytest.raises(JaxtagError, match=r"4 blocks.*kernel_size=8.* nothing in block 3"):
        shapes(ConvNet(blocks=4, kernel_size=8))


def test_the_quark_gluon_networks_have_the_papers_sizes():
    def count(model, *shape):
        found = jax.eval_shape(model.init, jax.random.key(0), jnp.zeros((1, *shape)))["params"]
        return sum(leaf.size for leaf in jax.tree.leaves(found))

    convolutions = 25 * (10 * 32 + 32 * 64 + 64 * 64 + 64 * 32)
    assert count(FCN(), 33, 33, 10) == convolutions + 2 * (32 + 64 + 64 + 32) + 33 * 2
    gru, dense = 3 * 512 * (9 + 512) + 4 * 512, 513 * 256 + 257 * 256 + 257 * 2
    assert count(GRU(), 64, 9) == gru + 2 * (512 + 256) + dense
    assert count(GRU(output="sequence"), 64, 9) > 64 * 512 * 256


def test_the_gru_ignores_padding(pf):
    model = GRU(8, 8)
    sequences = SequenceInputs(scale=20.0)(pf.jets[:6])
    weights = model.init(jax.random.key(0), sequences)
    longer = np.pad(sequences, ((0, 0), (0, 9), (0, 0)))
    np.testing.assert_allclose(
        model.apply(weights, longer), model.apply(weights, sequences), atol=1e-5
    )
