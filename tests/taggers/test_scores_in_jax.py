"""`Tagger.score` under JAX's transformations."""

from dataclasses import replace

import awkward as ak
import jax
import numpy as np
import pytest

from jaxtag import Jets, Tagger


@pytest.mark.parametrize(
    "name",
    [
        *("convnet", "gru", "efn"),
        *(
            pytest.param(name, marks=pytest.mark.slow)
            for name in ("fcn", "transformer", "wide_convnet", "xgboost")
        ),
    ],
)
def test_jit_vmap_and_grad(name, data_folder, fat, pf):
    tagger = Tagger.load(data_folder / "v1" / f"{name}.tagger")
    jets = (pf if name in ("fcn", "gru", "efn") else fat).jets[:4]
    jets = replace(jets, pt=jets.pt * (np.arange(4) < 3)[:, None])  # the last is empty
    expected = tagger.score(jets)
    np.testing.assert_allclose(jax.jit(jax.vmap(tagger.score))(jets), expected, atol=1e-4)
    if name == "xgboost":
        return

    def total(pt):
        scores = tagger.score(replace(jets, pt=pt))
        return scores[:3].sum(), scores

    slopes, scores = jax.jit(jax.grad(total, has_aux=True))(jets.pt)
    np.testing.assert_allclose(scores, expected, atol=1e-4)
    assert np.isfinite(slopes).all()
    assert not np.any(slopes * (jets.pt == 0))
    # Scaling a jet moves no constituent to another pixel.
    up, down = (
        tagger.score(replace(jets, pt=jets.pt * np.float32(x)))[:3].sum() for x in (1.01, 0.99)
    )
    assert float((slopes * jets.pt).sum()) == pytest.approx((up - down) / 0.02, rel=0.1, abs=2e-4)


def test_an_awkward_array_is_scored(data_folder, pf):
    tagger, jets = Tagger.load(data_folder / "v1" / "pfn.tagger"), pf.jets[:20]
    columns = {name: getattr(jets, name) for name in ("pt", "eta", "phi", "mass", "pid")}
    array = ak.zip(
        {name: ak.from_regular(x)[ak.from_regular(jets.pt > 0)] for name, x in columns.items()}
    )
    np.testing.assert_allclose(tagger.score(array), tagger.score(Jets(**columns)), atol=1e-6)
