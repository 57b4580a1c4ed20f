"""Taggers know what their training jets were like, and which they were."""

import json
from dataclasses import replace

import jax
import numpy as np
import pytest

import jaxtag
from benchmarks.files import cartesian
from jaxtag import Jets, Labelled, Tagger
from jaxtag._utils.errors import UnlikeJetsError
from jaxtag.bdt import XGBoost
from jaxtag.inputs import FeatureInputs, ImageInputs
from jaxtag.jets.kinematics import host_axes
from jaxtag.jets.particle_types import charge_sign
from jaxtag.studies import scale_energy
from jaxtag.taggers import DomainCheck, seen
from jaxtag.taggers.samples import Sample
from jaxtag.taggers.typical import Typical

BDT = Tagger(FeatureInputs(("pt", "m"), 1.0), XGBoost(20, 3, 0.3, candidates=0))


@pytest.fixture(scope="module")
def tagger(fat, tmp_path_factory):
    path = tmp_path_factory.mktemp("tagger") / "top.tagger"
    BDT.fit(fat.select(np.arange(600))).save(path)
    return Tagger.load(path)


def domain_of(data, uses_tower_grid=False):
    return Sample.of(data).domain(uses_tower_grid=uses_tower_grid)


def relative_to_axis(jets, zoom=1):
    _, eta, phi = host_axes(jets)[:, :, None]
    turn = (jets.phi - phi + np.pi) % (2 * np.pi) - np.pi
    return replace(jets, eta=np.float32(zoom * (jets.eta - eta)), phi=np.float32(zoom * turn))


@pytest.mark.parametrize("factor", [1e-3, 1e3])
@pytest.mark.parametrize("rows", [slice(None), 7])
def test_other_units_are_refused(tagger, fat, factor, rows):
    jets = scale_energy(fat.jets, factor)[rows]
    with pytest.raises(UnlikeJetsError, match=r"other units.*--any-jets"):
        tagger.score(jets)
    assert np.isfinite(tagger.score(jets, any_jets=True)).all()


def test_another_radius_or_kind_of_constituent_is_refused(tagger, fat, pf):
    charged = replace(pf.jets, pt=pf.jets.pt * (charge_sign(pf.jets.pid) != 0))
    for domain, jets, cause in (
        (tagger.domain, pf.jets, "radius is about R = 0.4"),
        (domain_of(pf), fat.jets, "radius is about R = 1.5"),
        (domain_of(pf), relative_to_axis(pf.jets, zoom=2), "radius is about R = 0.[78]"),
        (tagger.domain, relative_to_axis(pf.jets, zoom=3), "constituents are particles"),
        (replace(domain_of(pf), radius=None), fat.jets, "constituents are towers"),
        (domain_of(pf), charged, "100% of their constituents are charged"),
    ):
        with pytest.raises(UnlikeJetsError, match=cause):
            DomainCheck(domain)(jets)


def test_no_choice_of_like_jets_is_refused(fat, pf, rng):
    for data in (fat, pf):
        domain = domain_of(data.select(np.arange(300)), uses_tower_grid=True)
        few = np.count_nonzero(data.jets.pt, axis=1) < 14
        random = (data.jets[rng.integers(600, size=size)] for size in (1, 3, 10, 40) * 40)
        for jets in (data.of_class(0), data.of_class(1), data.jets[few], *random):
            check = DomainCheck(domain)
            check(jets)
            assert check.remark() is None


def test_jets_outside_the_trained_pt_are_counted(tagger, fat):
    jets = replace(
        fat.jets, pt=fat.jets.pt * np.float32(np.where(np.arange(1200) < 77, 2.5, 1))[:, None]
    )
    with pytest.warns(
        UserWarning, match="^77 of 1,200 jets lie outside the trained pT range of 350"
    ):
        tagger.score(jets)


def test_a_few_stray_tracks_do_not_widen_the_radius(pf):
    last = np.arange(pf.jets.pt.shape[1]) == np.count_nonzero(pf.jets.pt, axis=1)[:, None] - 1
    strays = last & (np.arange(600) % 3 == 0)[:, None]
    assert Typical.of(replace(pf.jets, phi=pf.jets.phi + np.float32(1.5) * strays)).radius == 0.4


@pytest.mark.parametrize("model", ["fcn", "gru", "transformer", "wide_convnet"])
def test_default_inputs_are_the_same_relative_to_the_axis(model, fat):
    inputs, jets = jaxtag.default_tagger(model, fat.jets).inputs, fat.jets[:40]
    same = np.isclose(inputs(relative_to_axis(jets)), inputs(jets), atol=1e-3)
    assert same.reshape(40, -1).all(axis=1).sum() >= 39  # a tower may lie on a pixel's edge


def test_inputs_that_rely_on_the_grid_refuse_jets_off_it(fat, pf):
    on_grid = [ImageInputs(), jaxtag.default_tagger("pfn", fat.jets, towers=True).inputs]
    assert all(x.uses_tower_grid for x in on_grid)
    with pytest.raises(UnlikeJetsError, match="relative to the jet's axis"):
        DomainCheck(domain_of(fat, uses_tower_grid=True))(relative_to_axis(fat.jets[:5]))
    DomainCheck(domain_of(fat))(relative_to_axis(fat.jets))
    with pytest.raises(jaxtag.JaxtagError, match="not recognisably towers"):
        jaxtag.default_tagger("pfn", pf.jets, towers=True)


def test_jets_are_recognised_in_any_order_padding_frame_or_format(tagger, fat, scramble):
    vectors = {name: np.float32(x) for name, x in cartesian(fat.jets).items()}
    truncated = jax.tree.map(lambda x: x[:, :8], fat.jets)
    for jets in (
        truncated,
        scramble(fat.jets),
        relative_to_axis(fat.jets),
        Jets.from_four_vectors(**vectors),
    ):
        found = tagger.seen_jets.recognises(seen.jet_keys(jets))
        assert found[:600].sum() >= 598
        assert not found[600:].any()


def test_the_keys_in_tagger_files_keep_their_meaning(data_folder, fat):
    stored = Tagger.load(data_folder / "v2" / "bdt.tagger")
    assert (
        stored.seen_jets.recognises(seen.jet_keys(fat.jets)).tolist()
        == [True] * 200 + [False] * 1000
    )


@pytest.mark.slow
def test_training_jets_are_kept_out_of_the_figures_or_marked(tagger, fat, tmp_path):
    fresh = fat.select(np.arange(600, 1200))
    numbers = jaxtag.evaluate({"top": tagger}, fat, tmp_path / "half")["taggers"]["top"]
    assert numbers["auc"] == pytest.approx(fresh.roc(tagger.score(fresh.jets)).auc().value)
    assert (numbers["test_jets"], numbers["training_jets_found"]) == (600, 600)
    assert not numbers["on_training_jets"]
    assert np.load(tmp_path / "half" / "scores.npz")["in_figures"].tolist() == [0] * 600 + [1] * 600

    jaxtag.evaluate({"top": tagger}, fat.select(np.arange(100, 300)), tmp_path / "slice")
    metrics = json.loads((tmp_path / "slice" / "metrics.json").read_text())
    assert metrics["taggers"]["top"]["on_training_jets"]
    assert list(metrics["studies"]["mass_sculpting"]) == ["top"]
    assert "top (on training jets)" in (tmp_path / "slice" / "report.html").read_text()


@pytest.mark.slow
def test_going_on_from_a_tagger_without_a_record_gives_no_all_clear(tagger, fat, tmp_path):
    later = replace(tagger, seen_jets=None).fit(fat.select(np.arange(600, 900)))
    metrics = jaxtag.evaluate({"top": later}, fat.select(np.arange(600)), tmp_path)
    assert "no record of some or all of its training jets" in metrics["remarks"][0]


@pytest.mark.slow
def test_a_large_training_has_a_bounded_record_that_still_marks_figures(fat, tmp_path, monkeypatch):
    monkeypatch.setattr(seen, "MOST_KEYS", 150)
    tagger = BDT.fit(fat.select(np.arange(600)))
    assert len(tagger.seen_jets.keys) == 150
    numbers = jaxtag.evaluate({"top": tagger}, fat, tmp_path)["taggers"]["top"]
    assert numbers["on_training_jets"]
    assert numbers["training_jets_found"] == pytest.approx(600, rel=0.25)


def test_evaluating_checks_each_class_and_leaves_out_empty_jets(tagger, fat, tmp_path):
    test = fat.select(np.arange(600, 1200))

    def scaled(factors):
        return Labelled(
            replace(test.jets, pt=test.jets.pt * np.float32(factors)[:, None]), test.labels
        )

    for rare in (test.labels == 0, test.labels == 1):
        in_tev = scaled(np.where(rare, 1e-3, 1)).select(~rare | (np.arange(600) < 60))
        with pytest.raises(UnlikeJetsError, match=r"top: .*other units"):
            jaxtag.evaluate({"top": tagger}, in_tev, tmp_path / "tev")
    assert not any(tmp_path.iterdir())
    metrics = jaxtag.evaluate({"top": tagger}, scaled(np.arange(600) >= 30), tmp_path / "empty")
    assert metrics["taggers"]["top"]["test_jets"] == 570
    assert metrics["remarks"] == ["30 jets have no constituents, and are left out."]


def test_whole_events_get_no_default_tagger(pf):
    events = jax.tree.map(lambda x: x[:60].reshape(6, -1), pf.jets)
    with pytest.raises(jaxtag.JaxtagError, match="not jets"):
        jaxtag.default_tagger("pfn", events)
    assert jaxtag.default_tagger("pfn", events, radius=2.0).provenance["radius"] == 2


@pytest.mark.slow
def test_evaluating_says_what_flatters_every_tagger(tagger, fat, rng, tmp_path):
    test = fat.select(np.arange(600, 1200))
    harder = replace(test.jets, pt=test.jets.pt * np.float32(1 + 0.04 * test.labels)[:, None])
    for index, (data, remark) in enumerate(
        (
            (
                test.select(np.tile(np.arange(600), 4)),
                "1,800 jets repeat others, so the true errors are about 2 times",
            ),
            (test.reweighted(np.where(np.arange(600) == 3, 1e9, 1)), "jets count as 1."),
            (replace(test, labels=1 - test.labels), "its signal may have been the other class"),
            (replace(test, jets=harder), "The test classes differ"),
        )
    ):
        assert remark in " ".join(
            jaxtag.evaluate({"top": tagger}, data, tmp_path / str(index))["remarks"]
        )


def test_a_radius_that_does_not_fit_the_jets_is_pointed_out(fat, capsys):
    for radius in (1.5, 0.4):
        jaxtag.default_tagger("bdt", fat.jets, radius)
    assert capsys.readouterr().out.count("the radius given is") == 1
