"""A user's own network, inputs, loss, optimiser and observable, from Python."""

import sys
from dataclasses import replace

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxtag
from jaxtag import JaxtagError, Tagger
from jaxtag.bdt import GradientBoosting
from jaxtag.inputs import FeatureInputs, Inputs, SetInputs
from jaxtag.training import Recipe
from jaxtag.training.checks import depends_on_padding
from jaxtag.training.network import Network
from tests.own_code import DeepSets, Mlp, Moments, Unmasked, focal, leading_share

RECIPE = Recipe(epochs=5, batch_size=40, learning_rate=0.01, algorithm="adam")


@pytest.fixture(scope="module")
def trained(pf, halves):
    return Tagger(SetInputs(), DeepSets()).fit(*halves(pf), recipe=RECIPE)


def test_a_network_with_dropout_and_batch_statistics_learns_and_resumes(
    trained, pf, halves, tmp_path
):
    def interrupt(epoch):
        if epoch.epoch == 2:
            raise KeyboardInterrupt

    assert trained.provenance["validation_auc"] > 0.75
    assert np.abs(trained.weights["batch_stats"]["BatchNorm_0"]["mean"]).max() > 1
    tagger, path = Tagger(SetInputs(), DeepSets()), tmp_path / "checkpoint"
    with pytest.raises(KeyboardInterrupt):
        tagger.fit(*halves(pf), recipe=RECIPE, checkpoint=path, callback=interrupt)
    resumed = tagger.fit(*halves(pf), recipe=RECIPE, checkpoint=path)
    jax.tree.map(np.testing.assert_array_equal, resumed.weights, trained.weights)


def test_loading_needs_the_same_code_and_never_imports_it(trained, pf, tmp_path, monkeypatch):
    trained.save(path := tmp_path / "my.tagger")
    for model in (DeepSets(), DeepSets):
        np.testing.assert_array_equal(
            Tagger.load(path, model=model).score(pf.jets), trained.score(pf.jets)
        )

    class Edited(DeepSets):
        def __call__(self, x, training=False):
            return 2 * super().__call__(x, training)

    monkeypatch.delitem(sys.modules, "tests.own_code")
    for model, cause in (
        (None, "your own DeepSets.*--model MODULE:DeepSets"),
        (DeepSets(width=8), r"DeepSets\(width=16\), not 8"),
        (Edited(), "it gives other scores"),
        (Mlp(), "Mlp on SetInputs, with the weights of"),
    ):
        with pytest.raises(JaxtagError, match=cause):
            Tagger.load(path, model=model)
    assert "tests.own_code" not in sys.modules


def test_own_inputs_loss_and_optimiser(pf, halves, tmp_path):
    recipe = replace(RECIPE, loss=focal, algorithm=optax.lion(0.02))
    tagger = Tagger(Moments(0.4), Mlp()).fit(*(splits := halves(pf)), recipe=recipe)
    assert tagger.provenance["validation_auc"] > 0.75
    logits = tagger.model.apply(
        jaxtag.models.variables(tagger.weights), Moments(0.4)(splits[1].jets)
    )
    loss = np.average(focal(logits, splits[1].labels.astype(int)), weights=splits[1].loss_weights())
    assert min(tagger.provenance["validation_loss"]) == pytest.approx(loss, rel=1e-3)
    tagger.save(tmp_path / "x.tagger")
    loaded = Tagger.load(tmp_path / "x.tagger", model=Mlp, inputs=Moments)
    np.testing.assert_array_equal(loaded.score(pf.jets), tagger.score(pf.jets))


def test_an_own_observable_feeds_a_bdt(pf, tmp_path):
    expected = pf.jets.pt.max(axis=1) / pf.jets.pt.sum(axis=1)
    np.testing.assert_allclose(jaxtag.map_jets(leading_share, pf.jets), expected, rtol=1e-5)
    tagger = Tagger(FeatureInputs((leading_share, "ptd"), 0.4), GradientBoosting(trees=5)).fit(pf)
    np.testing.assert_allclose(tagger.inputs(pf.jets)[:, 0], expected, rtol=1e-5)
    tagger.save(path := tmp_path / "x.tagger")
    with pytest.raises(JaxtagError, match="your own observable leading_share"):
        Tagger.load(path)
    loaded = Tagger.load(path, observables=[leading_share])
    np.testing.assert_array_equal(loaded.score(pf.jets), tagger.score(pf.jets))


@pytest.mark.slow
def test_a_network_that_reads_the_padding_scores_alike_however_jets_are_padded(pf, halves, capsys):
    tagger = Tagger(SetInputs(), Unmasked()).fit(*halves(pf), recipe=replace(RECIPE, epochs=1))
    assert "change with the amount of padding" in capsys.readouterr().out
    small = pf.jets[np.count_nonzero(pf.jets.pt, axis=1) < 20]
    wide = small.map_slots(lambda x: np.pad(x, ((0, 0), (0, 100))))
    np.testing.assert_allclose(jax.jit(tagger.score)(wide), tagger.score(small[:, :20]), atol=1e-5)


def network(function):
    class Wrong(nn.Module):
        @nn.compact
        def __call__(self, x, training=False):
            return function(nn.Dense(2)(x[:, 0]))

    return Wrong()


class NeedsMask(nn.Module):
    def __call__(self, x, mask):
        return x


class InNumpy(Inputs):
    def __call__(self, jets):
        return np.log1p(jets.pt)


@pytest.mark.parametrize(
    ("tagger", "changes", "cause"),
    [
        (
            lambda: Tagger(SetInputs(), NeedsMask()),
            {},
            r"signature .* not __call__\(self, x, mask\)",
        ),
        (lambda: Tagger(SetInputs(), Mlp), {}, "an instance of a Flax Linen module"),
        (
            lambda: Tagger(SetInputs(), network(lambda x: x[:, 0])),
            {},
            r"shape \(jets, 2\), but returns \(7,\)",
        ),
        (lambda: Tagger(SetInputs(), Mlp()), {}, r"but returns \(7, \d+, 2\)"),
        (
            lambda: Tagger(SetInputs(), network(lambda x: x @ x)),
            {},
            r"fails, at test_own_code.py:\d+: TypeError",
        ),
        (
            lambda: Tagger(SetInputs(), network(lambda x: nn.Dropout(0.5, deterministic=False)(x))),
            {},
            "random numbers",
        ),
        (lambda: Tagger(InNumpy(), Mlp()), {}, "InNumpy, which must be written in JAX"),
        (lambda: Tagger(Inputs(), Mlp()), {}, "Inputs needs a method __call__"),
        (
            lambda: Tagger(Moments(), Mlp()),
            {"loss": lambda x, y: jnp.mean(x)},
            "one number for each jet",
        ),
        (lambda: Tagger(Moments(), Mlp()), {"algorithm": lambda: None}, "the optimiser"),
    ],
)
def test_mistakes_are_explained_before_training(tagger, changes, cause, pf, halves):
    with pytest.raises(JaxtagError, match=cause):
        tagger().fit(*halves(pf), recipe=replace(RECIPE, **changes), report=pytest.fail)


@pytest.mark.slow
def test_own_inputs_get_just_the_columns_that_they_read_in_training(flavoured, halves, tmp_path):
    class Whatever(Inputs):
        def __call__(self, jets):
            columns = [jets.pt / 100, *jets.particle_inputs.values()]
            columns += [] if jets.pid is None else [jets.pid == 22]
            return jnp.tanh(jnp.stack(columns, axis=2)).sum(axis=1)

    untyped = replace(flavoured, jets=replace(flavoured.jets, pid=None))
    Tagger(Whatever(), Mlp()).fit(*halves(untyped), recipe=RECIPE).save(tmp_path / "x.tagger")
    tagger = Tagger.load(tmp_path / "x.tagger", model=Mlp, inputs=Whatever)
    assert (tagger.inputs.particle_inputs, tagger.inputs.jet_inputs) == (("d0",), ())
    np.testing.assert_array_equal(tagger.score(flavoured.jets), tagger.score(untyped.jets))
    with pytest.raises(JaxtagError, match="needs particle types"):
        Tagger(Whatever(), Mlp()).fit(*halves(flavoured), recipe=RECIPE).score(untyped.jets)


def test_a_call_that_training_would_not_use_is_refused():
    with pytest.raises(JaxtagError, match="would not use its __call__"):
        type("Mine", (SetInputs,), {"__call__": lambda self, jets: jets.pt})


@pytest.mark.parametrize(
    "function",
    [
        lambda h: nn.Dense(2, kernel_init=nn.initializers.zeros)(h.mean(axis=1)),
        lambda h: h[:, :20, :2].mean(axis=1),
    ],
)
def test_a_hidden_dependence_on_the_padding_is_found(function, pf):
    class Hidden(nn.Module):
        @nn.compact
        def __call__(self, x):
            return function(nn.Dense(8)(x))

    assert depends_on_padding(Network(Hidden(), SetInputs()), SetInputs().encode(pf.jets))


def test_trees_refuse_an_observable_that_is_not_a_number(pf):
    def ratio(jet):
        return jnp.where(jet.pt.max() > 150, jnp.nan, jet.pt.max())

    tagger, is_sound = (
        Tagger(FeatureInputs((ratio,), 0.4), GradientBoosting(5)),
        pf.jets.pt.max(axis=1) < 150,
    )
    with pytest.raises(JaxtagError, match="its feature ratio is nan"):
        tagger.fit(pf)
    with pytest.raises(JaxtagError, match="its score is NaN"):
        tagger.fit(pf.select(is_sound)).score(pf.jets)


def test_finished_optimisers_are_told_apart():
    recipes = [replace(RECIPE, algorithm=optax.adam(rate)).describe() for rate in (0.1, 0.1, 0.2)]
    assert recipes[0] == recipes[1] != recipes[2]
