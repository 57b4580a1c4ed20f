import jax
import numpy as np
import pytest

import jaxtag
from benchmarks import files
from benchmarks.files import write_npz
from jaxtag.data import Reader, labelled, spool
from jaxtag.training import Recipe

RECIPE = Recipe(epochs=6, batch_size=20, learning_rate=0.003, algorithm="adam")


@pytest.fixture
def splits(pf, tmp_path, monkeypatch):
    """From a file ordered by class, as if memory held only 100 jets."""
    monkeypatch.setattr(labelled, "JETS_PER_BLOCK", 100)
    monkeypatch.setattr(spool, "JETS_PER_SLAB", 3)
    monkeypatch.setattr(spool, "STRATA", 30)
    write_npz(tmp_path / "jets.npz", pf.select(np.argsort(pf.labels, kind="stable")))
    return jaxtag.load_for_training(Reader(tmp_path / "jets.npz"), validation_share=0.2)


def test_every_jet_comes_once_an_epoch_with_the_classes_in_proportion(splits):
    train, _ = splits
    ((_, whole),) = train.jets.blocks(1000)
    epochs = [list(train.jets.blocks(100, seed=(0, epoch))) for epoch in range(2)]
    orders = [np.concatenate([rows for rows, _ in blocks]) for blocks in epochs]
    assert (
        sorted(orders[0])
        == list(range(len(train.jets)))
        != orders[0].tolist()
        != orders[1].tolist()
    )
    for rows, jets in epochs[0]:
        np.testing.assert_array_equal(jets.pt, whole.pt[rows, : jets.pt.shape[1]])
        assert abs(train.labels[rows].mean() - train.labels.mean()) < 0.1


@pytest.mark.slow
def test_streaming_learns_as_well_as_memory_and_resumes_to_the_same_result(splits, pf, tmp_path):
    def interrupt(done, total, note):
        if done == 2:
            raise KeyboardInterrupt

    tagger = jaxtag.default_tagger("gru", splits[0].jets)
    streamed = tagger.fit(*splits, recipe=RECIPE)
    with pytest.raises(KeyboardInterrupt):
        tagger.fit(*splits, recipe=RECIPE, checkpoint=tmp_path / "checkpoint", report=interrupt)
    resumed = tagger.fit(*splits, recipe=RECIPE, checkpoint=tmp_path / "checkpoint")
    jax.tree.map(np.testing.assert_array_equal, resumed.weights, streamed.weights)

    in_memory = tagger.fit(
        *(jaxtag.Labelled(next(x.jets.blocks(1000))[1], x.labels) for x in splits), recipe=RECIPE
    )
    ours, expected = (pf.roc(x.score(pf.jets)).auc().value for x in (streamed, in_memory))
    assert ours > max(expected - 0.04, 0.78)


def test_an_events_jets_stay_on_one_side(pf, tmp_path):
    np.savez(
        tmp_path / "jets.npz", **files.polar(pf.jets), label=pf.labels, event=np.arange(600) // 3
    )
    train, validation = jaxtag.load_for_training(Reader(tmp_path / "jets.npz"))
    assert not set(train.events) & set(validation.events)
    assert (len(train.jets) + len(validation.jets), len(validation.jets)) == (
        600,
        pytest.approx(60, abs=6),
    )
