import json
from dataclasses import replace

import jax
import numpy as np
import onnxruntime
import pytest

from jaxtag import JaxtagError, Tagger, export_onnx
from jaxtag.inputs import (
    AlignedImageInputs,
    ImageInputs,
    ParticleImageInputs,
    SequenceInputs,
    SetInputs,
)
from jaxtag.models import FCN, GRU, PFN, ConvNet, Transformer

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
}


@pytest.mark.parametrize("name", TAGGERS)
def test_an_exported_model_scores_as_the_saved_tagger_does(name, pf, rng, tmp_path):
    tagger, jets = TAGGERS[name], pf.jets[:50]
    jets = replace(jets, pt=jets.pt * (np.arange(jets.pt.shape[1]) < 3 * np.arange(50)[:, None]))
    shapes = jax.eval_shape(tagger.model.init, jax.random.key(0), tagger.inputs(jets))
    # Random values everywhere, so that a bias or a running average in the wrong place shows.
    weights = jax.tree.map(
        lambda x: rng.normal(0, 1.5 / np.sqrt(np.prod(x.shape[:-1]) + 9), x.shape).astype(
            np.float32
        ),
        shapes["params"],
    )
    if "batch_stats" in shapes:
        weights["batch_stats"] = jax.tree.map(
            lambda x: rng.uniform(0.02, 0.3, x.shape).astype(np.float32), shapes["batch_stats"]
        )
    replace(tagger, weights=weights).save(tmp_path / "x.tagger")
    tagger = Tagger.load(tmp_path / "x.tagger")
    assert (tagger.inputs, tagger.model) == (TAGGERS[name].inputs, TAGGERS[name].model)

    account = export_onnx(tagger, tmp_path / "model.onnx")
    session, expected = onnxruntime.InferenceSession(tmp_path / "model.onnx"), tagger.score(jets)
    assert np.isnan(expected[0])  # it is empty, and the exported model must say so too
    assert expected[1:].std() > 3e-4
    for rows in (slice(None), slice(2, 3)):
        np.testing.assert_allclose(
            session.run(["score"], {"inputs": tagger.inputs(jets[rows])})[0],
            expected[rows],
            atol=1e-5,
        )
    metadata = session.get_modelmeta()
    assert (metadata.description, json.loads(metadata.custom_metadata_map["inputs"])) == (
        account,
        tagger.describe()["inputs"],
    )


def test_a_bdt_is_refused(data_folder, tmp_path):
    with pytest.raises(JaxtagError, match="only networks"):
        export_onnx(Tagger.load(data_folder / "v1" / "bdt.tagger"), tmp_path / "model.onnx")
