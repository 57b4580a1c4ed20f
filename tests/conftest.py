import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxtag  # which loads none of its modules yet
from tests import shapes

shapes.install()
os.environ["OMP_NUM_THREADS"] = "1"  # the tests run side by side, and idle OpenMP threads spin
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # on a GPU, they also share its memory
# Containers often set this, and then every process that a test starts compiles JAX from source.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
DATA = Path(__file__).parent / "data"
jax.config.update("jax_numpy_rank_promotion", "raise")


@pytest.fixture(scope="session", autouse=True)
def private_caches(tmp_path_factory):
    """Keep the tests, and the commands that they start, out of the user's caches."""
    os.environ["JAXTAG_DATA"] = str(tmp_path_factory.mktemp("jets"))
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(tmp_path_factory.mktemp("xla"))
    if not jax.config.jax_compilation_cache_dir:
        jax.config.update("jax_compilation_cache_dir", os.environ["JAX_COMPILATION_CACHE_DIR"])
    os.environ["PYTHONPATH"] = str(DATA.parents[1])


@pytest.fixture(scope="module", autouse=True)
def quick_compilation(request):
    """XLA spends a third of a test's time on optimising. Only the physics and the kernels are tested with that."""
    is_quick = request.path.parent.name not in ("_ops", "images", "jets", "substructure")
    os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = str(is_quick)
    if is_quick != jax.config.values["jax_disable_most_optimizations"]:
        jax.config.update("jax_disable_most_optimizations", is_quick)
        jax.clear_caches()


@pytest.fixture(autouse=True)
def no_saved_programs(monkeypatch):
    """A command turns them on for its whole process, where the next test may patch the code that they came from."""
    monkeypatch.setattr("jaxtag._utils.switches.program_folder", None)


@pytest.fixture(scope="session")
def data_folder():
    return DATA


def _load(name):
    stored = np.load(DATA / f"{name}_jets.npz")
    columns = {key: stored[key] for key in stored if key != "label"}
    return jaxtag.Labelled(jaxtag.Jets.from_pt_eta_phi(**columns), stored["label"])


@pytest.fixture(scope="session")
def fat():
    return _load("fat")


@pytest.fixture(scope="session")
def pf():
    return _load("pf")


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def scramble(rng):
    """The same jets with shuffled constituents, and extra padding between them that holds NaN."""

    def scrambled(jets, extra=9):
        order = rng.random((len(jets), jets.pt.shape[1] + extra)).argsort(axis=1)
        pt, eta, phi, mass = (
            np.take_along_axis(np.pad(x, ((0, 0), (0, extra))), order, axis=1)
            for x in (jets.pt, jets.eta, jets.phi, jets.mass)
        )
        return jaxtag.Jets.from_pt_eta_phi(
            pt, *(np.where(pt > 0, x, np.nan) for x in (eta, phi, mass))
        )

    return scrambled


@pytest.fixture(scope="session")
def python():
    """Run a module as a user would, and return the finished process."""

    def run(module, *arguments, cwd=None):
        command = [sys.executable, "-m", module, *map(str, arguments)]
        return subprocess.run(
            command, cwd=cwd, capture_output=True, text=True, timeout=500, check=False
        )

    return run


@pytest.fixture
def refused(capsys):
    """Check that a command's ``main`` fails with one line, and return that line."""

    def run(main, *arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        (line,) = capsys.readouterr().err.splitlines()
        assert status != 0
        return line

    return run


@pytest.fixture(scope="session")
def flavoured(pf):
    """Three classes: gluons, quarks, and quarks with a made-up d0 of heavy tails and a count of vertices."""
    rng, jets = np.random.default_rng(3), pf.jets
    labels = pf.labels + pf.labels * (rng.random(len(jets)) < 0.5)
    d0 = 0.01 * rng.standard_cauchy(jets.pt.shape) + (labels == 2)[:, None] * rng.exponential(
        0.3, jets.pt.shape
    )
    columns = {
        "particle_inputs": {"d0": np.float32(d0 * (jets.pt > 0))},
        "jet_inputs": {"n_sv": rng.poisson(0.1 + 4 * (labels == 2))},
    }
    return jaxtag.Labelled(replace(jets, **columns), labels, classes=("g", "q", "b"))


@pytest.fixture(scope="session")
def halves():
    """Training and validation jets."""
    return lambda data: [data.select(rows) for rows in np.split(np.arange(len(data.jets)), [400])]


@pytest.fixture
def with_random_weights(rng):
    """Random values everywhere, so that a bias or a running average in the wrong place shows."""

    def filled(tagger, jets):
        like = jax.eval_shape(tagger.model.init, jax.random.key(0), tagger.inputs(jets[:2]))
        weights = jax.tree.map(
            lambda x: rng.normal(0, 1.5 / np.sqrt(np.prod(x.shape[:-1]) + 9), x.shape).astype("f4"),
            like["params"],
        )
        if "batch_stats" in like:
            weights["batch_stats"] = jax.tree.map(
                lambda x: rng.uniform(0.02, 0.3, x.shape).astype("f4"), like["batch_stats"]
            )
        return replace(tagger, weights=weights)

    return filled
