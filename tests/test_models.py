import jax
import jax.export
import jax.numpy as jnp
import pytest

from jaxtag import JaxtagError
from jaxtag.models import ConvNet

IMAGES = jax.ShapeDtypeStruct((3, 40, 40), jnp.float32)
SCAN = {
    "blocks": (1, 3, 4),
    "layers_per_block": (3, 4, 5),
    "kernel_size": (2, 6, 8),
    "kernels": (6, 10),
    "dense_layers": (2, 4),
    "dense_nodes": (32, 128),
    "pool_size": (None, 4),
}


def shapes(model):
    return jax.eval_shape(model.init_with_output, jax.random.key(0), IMAGES)


def parameters(model):
    return sum(leaf.size for leaf in jax.tree.leaves(shapes(model)[1]))


def test_the_default_is_the_papers_network():
    assert parameters(ConvNet()) == 159_714
    assert shapes(ConvNet())[1]["params"]["dense_0"]["kernel"].shape == (2312, 64)


@pytest.mark.parametrize(
    "setting", [{name: value} for name in SCAN for value in SCAN[name]], ids=str
)
def test_every_scanned_setting_makes_another_network(setting):
    assert shapes(ConvNet(**setting))[0].shape == (3, 2)
    assert parameters(ConvNet(**setting)) != 159_714


def test_a_network_that_shrinks_to_nothing_is_refused_by_name():
    with pytest.raises(JaxtagError, match=r"blocks=4.*kernel_size=8.* nothing in block 3"):
        shapes(ConvNet(blocks=4, kernel_size=8))


def test_training_lowers_for_accelerators_without_the_cpu_kernels():
    model = ConvNet()
    gradient = jax.jit(jax.grad(lambda variables, x: model.apply(variables, x).sum()))
    for platform in ("tpu", "cuda"):
        program = jax.export.export(gradient, platforms=[platform])(
            shapes(model)[1], IMAGES
        ).mlir_module()
        assert "stablehlo.convolution" in program
        assert "custom_call" not in program
