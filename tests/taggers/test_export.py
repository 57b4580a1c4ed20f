import json
from dataclasses import replace

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import onnx
import onnxruntime
import pytest

from benchmarks import files
from benchmarks.own_networks import MessagePassing, PlainAttention
from jaxtag import JaxtagError, Tagger, export_onnx
from jaxtag.bdt import XGBoost
from jaxtag.inputs import (
    AlignedImageInputs,
    FeatureInputs,
    ImageInputs,
    MomentumInputs,
    ParticleImageInputs,
    SequenceInputs,
    SetInputs,
)
from jaxtag.models import FCN, GRU, PFN, ConvNet, SubjetNet, Transformer
from jaxtag.substructure import features
from tests import own_code

COLUMNS = {"particle_inputs": ["d0"], "jet_inputs": ["n_sv"]}
TAGGERS = {
    "convnet": Tagger(
        ImageInputs(zoom=3.75, logarithmic=True), ConvNet(kernel_size=6, pool_size=4)
    ),
    "fcn": Tagger(ParticleImageInputs(logarithmic=True), FCN((8, 4))),
    "gru": Tagger(SequenceInputs(length=None, logarithmic=True), GRU(12, 8)),
    "gru sequence": Tagger(
        SequenceInputs(length=20, types=False, scale=30.0), GRU(6, 8, output="sequence")
    ),
    "aligned convnet": Tagger(AlignedImageInputs(size=16, half_width=0.4), ConvNet()),
    "efn": Tagger(SetInputs(types=False, angle_scale=0.1), PFN((16, 32), (8,), energy_flow=True)),
    "transformer": Tagger(SetInputs(towers=True), Transformer(16, 2, 2, (8,))),
    "subjet network": Tagger(MomentumInputs(jet_eta=True), SubjetNet(16, 1, 3, (8,))),
    "full images": Tagger(
        ImageInputs("full", size=20, threshold=1.0, jet_inputs=["n_sv"]), ConvNet(1)
    ),
    "extra columns": Tagger(SetInputs(types="full", **COLUMNS), PFN((8,), (8,), classes=3)),
    "own graph": Tagger(SetInputs(**COLUMNS), own_code.Graph()),
    "own messages": Tagger(SetInputs(), MessagePassing(8, 4, 1)),
    "own attention": Tagger(SetInputs(), PlainAttention(8, 2, 1)),
    "own inputs": Tagger(own_code.Moments(), own_code.Mlp()),
    "own on observables": Tagger(
        FeatureInputs(("tau2", "z_g", own_code.leading_share), 0.4), own_code.Mlp()
    ),
}


def run(path, columns):
    session = onnxruntime.InferenceSession(path)
    types = {"tensor(float)": np.float32, "tensor(int32)": np.int32}
    return session.run(
        ["score"], {x.name: columns[x.name].astype(types[x.type]) for x in session.get_inputs()}
    )[0]


@pytest.mark.parametrize("name", TAGGERS)
def test_an_exported_network_scores_raw_constituents(
    name, flavoured, with_random_weights, rng, tmp_path
):
    jets, path = flavoured.jets[:40], tmp_path / "model.onnx"
    jets = replace(jets, pt=jets.pt * (np.arange(jets.pt.shape[1]) < 3 * np.arange(40)[:, None]))
    tagger = with_random_weights(TAGGERS[name], jets)
    account, expected = export_onnx(tagger, path), tagger.score(jets, any_jets=True)
    assert np.isnan(expected[0]).all()  # it is empty, and the exported model must say so too
    assert expected[1:].std(axis=0).max() > 3e-4

    order = rng.permutation(jets.pt.shape[1])
    shuffled = jets.map_slots(lambda x: x[:, order])
    shuffled = replace(shuffled, eta=np.where(shuffled.pt > 0, shuffled.eta, np.nan))
    for part, rows in (
        (shuffled, slice(None)),
        (jets[2:3, :6], slice(2, 3)),
        (jets[:1, :0], slice(1)),
        (jets[:0], slice(0)),
    ):
        np.testing.assert_allclose(run(path, files.polar(part)), expected[rows], atol=3e-5)

    model = onnx.load(path)
    assert (model.doc_string, model.opset_import[0].version) == (account, 12)
    assert json.loads(model.metadata_props[0].value) == tagger.describe()["inputs"]
    assert [x.name for x in model.graph.input] == [
        *("pt", "eta", "phi", "mass"),
        *["pid"] * tagger.inputs.needs_types,
        *tagger.inputs.particle_inputs,
        *tagger.inputs.jet_inputs,
    ]


def test_a_bdt_takes_its_features_by_name(flavoured, tmp_path):
    inputs = FeatureInputs(("ptd", "n_charged"), 0.4, jet_inputs=["n_sv"])
    tagger = Tagger(inputs, XGBoost(12, 3, candidates=0)).fit(flavoured, balance=False)
    export_onnx(tagger, tmp_path / "model.onnx")
    table = features(flavoured.jets, inputs.names, radius=0.4) | flavoured.jets.jet_inputs
    np.testing.assert_allclose(
        run(tmp_path / "model.onnx", table), tagger.score(flavoured.jets), atol=1e-5
    )


def network_of(function):
    class Own(nn.Module):
        @nn.compact
        def __call__(self, x):
            return nn.Dense(2)(function(x).reshape(len(x), -1))

    return Tagger(SetInputs(types=False, length=12), Own())


OPERATIONS = {
    "activations": lambda x: (
        nn.gelu(x) + nn.elu(x) + nn.softplus(x) + nn.gelu(x, False) + nn.log_softmax(x)
    ),
    "sorting": lambda x: (
        jnp.sort(x, axis=1).cumsum(axis=2) + x.argmax(axis=1)[:, None] + x[:, ::-1, :1]
    ),
    "indexing": jax.vmap(
        lambda x: jnp.take(x, (99 * x[:, 1]).astype(int) + 9, 0, fill_value=1) + x.at[3].set(1)
    ),
    "windows": lambda x: nn.avg_pool(
        nn.Conv(4, (3,), 2, feature_group_count=2)(x), (3,), padding="SAME"
    ),
    "recurrence": lambda x: nn.Bidirectional(*(nn.RNN(nn.LSTMCell(3)) for _ in range(2)))(x),
    "choices": jax.vmap(
        lambda x: jax.lax.cond(x[0, 1] > 0, jnp.tanh, lambda x: jnp.round(x) % 2, x)
    ),
    "loop": jax.vmap(lambda x: jax.lax.while_loop(lambda x: x[0, 0] > 0.1, lambda x: 0.7 * x, x)),
    "segment sums": jax.vmap(lambda x: jax.ops.segment_sum(x, (3 * x[:, 6]).astype(int), 2)),
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_usual_jax_operations_are_translated(name, pf, with_random_weights, tmp_path):
    operation, jets = OPERATIONS[name], pf.jets[:9]
    with jax.numpy_rank_promotion("allow"):
        tagger = with_random_weights(network_of(operation), jets)
        account, expected = (
            export_onnx(tagger, tmp_path / "x.onnx"),
            tagger.score(jets, any_jets=True),
        )
    np.testing.assert_allclose(run(tmp_path / "x.onnx", files.polar(jets)), expected, atol=1e-5)
    assert f"opset {16 if name == 'segment sums' else 12}" in account


def test_an_operation_without_a_translation_is_named(pf, with_random_weights, tmp_path):
    tagger = with_random_weights(network_of(lambda x: jnp.abs(jnp.fft.rfft(x))), pf.jets)
    with pytest.raises(JaxtagError, match="operation fft, which has no translation"):
        export_onnx(tagger, tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_a_network_on_the_top_taggers_observables_takes_them_by_name(tmp_path):
    weights = own_code.Mlp().init(jax.random.key(0), np.ones((1, 2)))
    tagger = Tagger(FeatureInputs(("htt_m_rec", "m"), 1.5), own_code.Mlp(), weights["params"])
    export_onnx(tagger, tmp_path / "model.onnx")
    table = np.float32([[1, 2], [3, -1]])
    found = run(tmp_path / "model.onnx", dict(zip(tagger.inputs.names, table.T, strict=True)))
    np.testing.assert_allclose(
        found, nn.softmax(tagger.model.apply(weights, table))[:, 1], atol=1e-5
    )
