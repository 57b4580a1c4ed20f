"""Read-only machines, updated checkouts, other platforms and other hosts."""

import configparser
import ctypes
import os
import shutil
import subprocess
import sys
from importlib.metadata import PackageNotFoundError
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from jaxtag import JaxtagError
from jaxtag._ops.cpu import bridge
from jaxtag.scripting.hosts import listening_address
from jaxtag.simulation import PtWindow, Sample
from jaxtag.simulation.pythia import PYTHIA

ROOT = Path(__file__).parents[2]
HELPER = "from jaxtag._ops.cpu.compiling import compiled\n@compiled\ndef helper():\n    return {}\n"
KERNEL = """
from numba import int64
from jaxtag._ops.cpu.compiling import c_function
from jaxtag._ops.cpu.helper import helper
@c_function(int64())
def kernel():
    return helper()
"""


@pytest.fixture
def checkout(tmp_path):
    shutil.copytree(
        ROOT / "jaxtag", tmp_path / "jaxtag", ignore=shutil.ignore_patterns("__pycache__")
    )
    return tmp_path


def run_in(folder, code, **environment):
    own = {name: x for name, x in os.environ.items() if "CACHE" not in name}
    done = subprocess.run(
        [sys.executable, "-B", "-c", code],
        cwd=folder,
        env=own | environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


@pytest.mark.slow
def test_a_changed_helper_is_compiled_again_and_an_unchanged_one_is_not(checkout):
    (checkout / "jaxtag/_ops/cpu/kernel.py").write_text(KERNEL)
    code = "from jaxtag._ops.cpu.kernel import kernel; print(kernel.ctypes(), kernel.cache_hits)"
    results = []
    for value in (1, 1, 2):
        (checkout / "jaxtag/_ops/cpu/helper.py").write_text(HELPER.format(value))
        results.append(run_in(checkout, code))
    assert results == [["1", "0"], ["1", "1"], ["2", "0"]]
    assert len(list(checkout.glob("jaxtag/_ops/__pycache__/kernels-*"))) == 1


@pytest.mark.slow
def test_stored_kernels_load_without_numbas_compiler():
    code = """
import sys, jaxtag
jets = jaxtag.Jets.from_pt_eta_phi([1, 2], [0, 0], [0, 0])
print(jaxtag.clustering.inclusive_jets(jets, "kt", 0.4).pt[0], "numba.cpython.heapq" in sys.modules)
"""
    own = {name: x for name, x in os.environ.items() if name == "NUMBA_CACHE_DIR"}
    run_in(ROOT, code, **own)  # which may have to compile
    assert run_in(ROOT, code, **own) == ["3.0", "False"]


@pytest.mark.slow
def test_kernels_run_where_nothing_can_be_written(checkout):
    # Permissions do not bind root, so files stand where the folders would have to be made.
    for name in ("home", "jaxtag/_ops/__pycache__", "jaxtag/_ops/cpu/__pycache__"):
        (checkout / name).touch()
    code = """
import jaxtag
jaxtag.devices.cache_compilations()
print(jaxtag.clustering.inclusive_jets(jaxtag.Jets.from_pt_eta_phi([1, 2], [0, 0], [0, 0]), "kt", 0.4).pt[0])
"""
    assert run_in(checkout, code, HOME=str(checkout / "home")) == ["3.0"]


@pytest.mark.parametrize(
    ("system", "machine", "version", "has_wheel"),
    [
        ("linux", "x86_64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.99-1", True),
        ("linux", "aarch64", "#1 SMP", False),
        ("darwin", "arm64", "Darwin Kernel Version 23.6.0: Mon Jul 29", False),
        ("darwin", "arm64", "Darwin Kernel Version 24.1.0: Thu Oct 10", True),
    ],
)
def test_pythia_is_installed_only_where_it_has_a_wheel(system, machine, version, has_wheel):
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    lines = [
        *setup["options"]["install_requires"].splitlines(),
        *(ROOT / "requirements.txt").read_text().splitlines(),
    ]
    (pythia,) = (Requirement(line) for line in lines if line.startswith("pythia"))
    platform = {"sys_platform": system, "platform_machine": machine, "platform_version": version}
    assert (pythia.marker.evaluate(platform), str(pythia.specifier)) == (
        has_wheel,
        f"=={PYTHIA}",
    )


def test_simulating_without_pythia_says_how_to_get_it(monkeypatch):
    def absent(name):
        raise PackageNotFoundError(name)

    monkeypatch.setattr("jaxtag.simulation.pythia.version", absent)
    with pytest.raises(JaxtagError, match="pip install pythia8mc"):
        Sample("top", PtWindow(350, 450)).describe()


def test_a_handler_declares_the_layout_that_it_was_written_for():
    metadata, extension, frame = ((ctypes.c_int64 * 32)() for _ in range(3))
    extension[bridge.EXTENSION_TYPE], extension[bridge.EXTENSION_METADATA] = (
        1,
        ctypes.addressof(metadata),
    )
    frame[bridge.FRAME_EXTENSION] = ctypes.addressof(extension)
    assert bridge._handle.ctypes(ctypes.addressof(frame), 0, 0) == 0
    assert divmod(metadata[3], 2**32) == (1, 0)  # minor and major, whichever jaxlib is installed


def test_the_coordinator_listens_on_loopback_only_when_asked_to():
    assert listening_address("node0:9876") is None
    assert all(listening_address(x) == x for x in ("localhost:1", "127.0.0.1:9876", "[::1]:2"))
    with pytest.raises(JaxtagError, match="HOST:PORT"):
        listening_address("node0")
