"""Traced programs that are kept between runs give the same answers, and are never stale."""

import functools
import pickle

import jax
import numpy as np
import pytest

import jaxtag
from jaxtag._utils import switches
from jaxtag.jets import batching, saved_programs
from jaxtag.substructure import shapes
from jaxtag.training import prediction, size_groups


@pytest.fixture
def saved(tmp_path, monkeypatch):
    """Each call forgets the process's own programs, and counts the saved ones."""
    monkeypatch.setattr(switches, "program_folder", tmp_path)

    def count():
        batching._of_chunk.clear_cache()
        prediction._logits.clear_cache()
        size_groups._work_on_padding.cache_clear()
        return len(list(tmp_path.iterdir()))

    count()
    yield count
    count()


def test_a_saved_program_is_not_traced_again_and_gives_the_same_answers(fat, saved, monkeypatch):
    jets = fat.jets[:20]
    expected = jax.jit(lambda x: jaxtag.clustering.merge_history(x, "ca", 1.5))(jets)
    jaxtag.clustering.merge_history(jets, "ca", 1.5)
    assert saved() == 1
    monkeypatch.setattr(saved_programs, "_traced", None)
    found = jaxtag.clustering.merge_history(jets, "ca", 1.5)
    assert type(found) is type(expected)
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_whatever_changes_a_trace_gets_its_own_program(fat, saved, monkeypatch):
    def mass(jets=fat.jets[:5], names=("m",), radius=1.5):
        jaxtag.substructure.features(jets, names, radius=radius)
        return saved()

    assert [mass(), mass(), mass(radius=1.0)] == [1, 1, 2]
    assert [mass(radius=0.8), mass(names=["pt"]), mass(fat.jets[:300])] == [3, 4, 5]
    with jaxtag.lowerings(False):
        assert mass() == 6
    with jax.default_matmul_precision("highest"):
        assert mass() == 7
    monkeypatch.setattr(saved_programs, "_source_checksum", lambda: "another release")
    assert mass() == 8


def test_a_users_code_is_never_saved(fat, saved):
    def leading(jet):
        return jet.pt.max()

    jets = fat.jets[:5]
    jaxtag.substructure.features(jets, ["m", leading], radius=1.5)
    jaxtag.map_jets(leading, jets)
    jaxtag.map_jets(functools.wraps(shapes.shapes)(leading), jets)
    assert saved() == 0


def test_a_saved_network_takes_new_weights_and_a_users_network_is_not_saved(
    fat, saved, with_random_weights, monkeypatch
):
    class Own(jaxtag.models.PFN):
        pass

    def check(model):
        tagger = with_random_weights(jaxtag.Tagger(inputs, model), jets)
        expected = model.apply(jaxtag.models.variables(tagger.weights), inputs(jets))
        np.testing.assert_allclose(tagger.logits_of(encoded), expected, rtol=1e-4, atol=1e-5)
        return saved() - before

    jets, inputs = fat.jets[:2], jaxtag.inputs.SetInputs(types=False)
    encoded, before = inputs.encode(jets), saved()
    assert check(Own((8,), (4,))) == 0
    assert check(jaxtag.models.PFN((8,), (4,))) == 2  # its program, and its work on padding
    monkeypatch.setattr(saved_programs, "_traced", None)
    assert check(jaxtag.models.PFN((8,), (4,))) == 2


def test_a_program_for_another_processor_is_traced_again(fat, saved, tmp_path):
    expected = jaxtag.clustering.merge_history(fat.jets[:5], "ca", 1.5)
    (path,) = tmp_path.iterdir()
    own = pickle.loads(path.read_bytes())
    others = {name + "0": module for name, module in own.kernels.items()}
    path.write_bytes(pickle.dumps(own._replace(program=b"", kernels=others)))
    saved()
    found = jaxtag.clustering.merge_history(fat.jets[:5], "ca", 1.5)
    np.testing.assert_array_equal(found.distance, expected.distance)


@pytest.mark.slow
def test_a_second_command_finds_its_program_and_its_kernel(
    python, data_folder, tmp_path, monkeypatch
):
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", str(tmp_path / "cache"))
    command = "features", data_folder / "fat_jets.npz", "--radius", 1.5, "--features", "m_sd", "-o"
    tables, files = [], []
    for output in tmp_path / "first.npz", tmp_path / "second.npz":
        done = python("jaxtag", *command, output)
        assert done.returncode == 0, done.stderr
        tables.append(np.load(output)["m_sd"])
        files.append(set((tmp_path / "cache").rglob("*")))
    assert any(path.parent.name == "jaxtag-traced" for path in files[0])
    assert files[0] == files[1]
    np.testing.assert_array_equal(*tables)
