import os
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxtag

os.environ["OMP_NUM_THREADS"] = "1"  # the tests run side by side, and idle OpenMP threads spin
DATA = Path(__file__).parent / "data"
jax.config.update("jax_numpy_rank_promotion", "raise")


@pytest.fixture(scope="session", autouse=True)
def private_caches(tmp_path_factory):
    """Keep the tests, and the commands that they start, out of the user's caches."""
    os.environ["JAXTAG_DATA"] = str(tmp_path_factory.mktemp("jets"))
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(tmp_path_factory.mktemp("xla"))
    os.environ["PYTHONPATH"] = str(DATA.parents[1])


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
