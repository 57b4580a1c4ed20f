"""Every kernel and training step lowers for accelerators, in a form that suits them."""

import re
from functools import partial

import jax
import jax.export
import jax.numpy as jnp
import numpy as np
import pytest

from jaxtag import Jets, Tagger, clustering, images, substructure
from jaxtag.inputs.features import QUARK_GLUON, SOFTDROP
from jaxtag.substructure.table import FEATURES
from jaxtag.taggers import MODELS, default_recipe, default_tagger
from jaxtag.training.epoch import Place, Run, initial_state, take_steps
from jaxtag.training.learner import Examples, Learner
from jaxtag.training.network import Network
from jaxtag.training.sharding import all_devices
from jaxtag.training.size_groups import Groups

JETS = Jets(
    *[jax.ShapeDtypeStruct((8, 32), jnp.float32)] * 4, jax.ShapeDtypeStruct((8, 32), jnp.int32)
)
HOT_KERNELS = {
    "preprocess": partial(images.preprocess, mode="full"),
    "BDT inputs": partial(substructure.features, names=SOFTDROP + QUARK_GLUON, radius=1.5),
    "merge history": partial(clustering.merge_history, algorithm="antikt", radius=0.4),
}
KERNELS = HOT_KERNELS | {
    "image mass": images.mass_by_step,
    "soft pixels": partial(images.drop_soft_pixels, threshold=5.0),
    "cropped": partial(images.preprocess_and_count, zoom=2.0),
    "features": partial(substructure.features, names=list(FEATURES), radius=1.5),
    "inclusive jets": partial(clustering.inclusive_jets, algorithm="kt", radius=0.3),
    "exclusive jets": lambda jets: clustering.exclusive_jets(jets, 3),
    "soft drop": partial(substructure.soft_drop, z_cut=0.1, beta=0.0),
    "N-subjettiness": lambda jets: substructure.nsubjettiness(
        jets, 3, radius=1.5, axes="one_pass_kt"
    ),
    "trimming": partial(substructure.trim, radius=0.2, pt_fraction=0.05),
    "filtering": partial(substructure.filter_subjets, radius=0.3, n=3),
    "Lund plane": substructure.lund_declusterings,
}


def lowered(function, platform, *arguments):
    program = jax.export.export(
        jax.jit(lambda *x: jax.tree.leaves(function(*x))), platforms=[platform]
    )(*arguments).mlir_module()
    assert not re.findall(r"custom_call @jaxtag_|callback|[x<]f64>", program)
    return program


def assert_float32_products(program):
    products = re.findall(r".*stablehlo\.(?:dot_general|convolution).*", program)
    assert products
    assert all(line.count("HIGHEST") == 2 for line in products)


@pytest.mark.parametrize("platform", ["tpu", "cuda"])
@pytest.mark.parametrize("name", KERNELS)
def test_kernels_lower_with_their_products_at_the_highest_precision(name, platform):
    program = lowered(KERNELS[name], platform, JETS)
    assert all(
        "HIGHEST, HIGHEST" in line
        for line in program.splitlines()
        if "stablehlo.dot_general" in line
    )
    if platform == "tpu" and name in HOT_KERNELS:
        assert "stablehlo.scatter" not in program


@pytest.mark.parametrize("platform", ["tpu", "cuda"])
@pytest.mark.parametrize(
    "model", [name for name in MODELS if name not in ("bdt", "large_transformer")]
)
def test_training_lowers_without_the_cpu_kernels(model, platform, pf, monkeypatch):
    tagger = default_tagger(model, pf.jets)
    examples = Examples(tagger.inputs.encode(pf.jets[:100]), pf.labels[:100])
    groups = Groups(10, (24, examples.inputs.pt.shape[1])) if model == "transformer" else None
    learner = Learner(
        Network(tagger.model, tagger.inputs), default_recipe(model, 100), 100, all_devices(), groups
    )

    keys = jax.random.split(jax.random.key(0), 2)
    monkeypatch.setattr("jaxtag.devices.platform", lambda: platform.replace("cuda", "gpu"))
    state = jax.eval_shape(partial(initial_state.__wrapped__, learner), keys, examples.inputs)
    rows = np.arange(100).reshape(2, 2, 25)
    run = Run(rows, rows > 0, jax.tree.map(lambda x: x[rows], examples))
    arrays, form = jax.tree.flatten((state, run, Place(*np.int32([0, 2, 9]))))

    def steps(arrays):
        state, run, place = jax.tree.unflatten(form, arrays)
        return take_steps(learner, state, jax.random.split(jax.random.key(0), 2), run, place)

    program = lowered(steps, platform, arrays)
    assert_float32_products(program)
    # Under vmap, writing one slice is a scatter too, but one without a list of places.
    scatters = [line for line in program.splitlines() if "stablehlo.scatter" in line]
    assert platform != "tpu" or not any("index_vector_dim" in line for line in scatters)


@pytest.mark.parametrize("platform", ["tpu", "cuda"])
@pytest.mark.parametrize("name", ["convnet", "fcn", "gru", "pfn", "transformer"])
def test_scores_are_float32_on_accelerators(name, platform, data_folder):
    tagger = Tagger.load(data_folder / "v1" / f"{name}.tagger")
    assert_float32_products(lowered(tagger.score, platform, JETS))
