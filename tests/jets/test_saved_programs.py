"""Traced programs that are kept between runs give the same answers, and are never stale."""

import functools

import jax
import numpy as np
import pytest

import jaxtag
from jaxtag._utils import switches
from jaxtag.jets import batching, saved_programs
from jaxtag.substructure import shapes


@pytest.fixture
def saved(tmp_path, monkeypatch):
    """Each call forgets the process's own programs, and counts the saved ones."""
    monkeypatch.setattr(switches, "program_folder", tmp_path)

    def count():
        batching._of_chunk.clear_cache()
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
