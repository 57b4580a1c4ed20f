import os
import socket
import subprocess
import sys
import time

import jax
import numpy as np
import pytest

from benchmarks.files import write_npz
from jaxtag import Tagger

# 541 training jets in batches of 50 divide evenly neither into batches nor between eight devices.
TRAIN = (
    "train",
    "jets.npz",
    "--model",
    "gru",
    "--batch-size",
    "50",
    "--learning-rate",
    "0.0003",
    "--epochs",
)
FCN = """
import sys, numpy as np, jaxtag
from benchmarks.inputs import flow_jets
data = flow_jets(45)
tagger = jaxtag.Tagger(jaxtag.inputs.ParticleImageInputs(size=13, mirror=True), jaxtag.models.FCN((4, 4)))
tagger.fit(data, data, recipe=jaxtag.training.Recipe(epochs=2, batch_size=21)).save(sys.argv[1])
np.save(sys.argv[1], jaxtag.Tagger.load(sys.argv[1]).score(flow_jets(3000).jets))
"""


def start(folder, *arguments, devices=1):
    # Proxies are cleared so that processes meet directly, on loopback.
    environment = {name: x for name, x in os.environ.items() if not name.lower().endswith("_proxy")}
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        cwd=folder,
        env=environment | {"JAX_NUM_CPU_DEVICES": str(devices), "JAX_PLATFORMS": "cpu"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def finish(*jobs):
    try:
        outputs = [job.communicate(timeout=200)[0] for job in jobs]
    finally:
        for job in jobs:
            job.kill()
    assert [job.returncode for job in jobs] == [0] * len(jobs), outputs
    return outputs


def two_processes(folder, *arguments):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    return [
        start(folder, "-m", "jaxtag", *arguments, "--coordinator", address, "--process", f"{i}/2")
        for i in range(2)
    ]


def assert_same_taggers(a, b):
    a, b = Tagger.load(a), Tagger.load(b)
    np.testing.assert_allclose(
        a.provenance["validation_loss"], b.provenance["validation_loss"], rtol=2e-3
    )
    jax.tree.map(
        lambda x, y: np.testing.assert_allclose(x, y, rtol=1e-2, atol=3e-3), a.weights, b.weights
    )


@pytest.mark.slow
def test_eight_devices_match_one(tmp_path):
    finish(*(start(tmp_path, "-c", FCN, f"on{count}", devices=count) for count in (1, 8)))
    assert_same_taggers(tmp_path / "on8", tmp_path / "on1")
    np.testing.assert_allclose(
        np.load(tmp_path / "on8.npy"), np.load(tmp_path / "on1.npy"), atol=1e-4
    )


@pytest.mark.slow
def test_two_processes_that_are_killed_resume_and_match_one(pf, tmp_path):
    write_npz(tmp_path / "jets.npz", pf)
    finish(start(tmp_path, "-m", "jaxtag", *TRAIN, 5, "-o", "one.tagger"))

    jobs = two_processes(tmp_path, *TRAIN, 5, "-o", "two.tagger")
    while not (tmp_path / "two.tagger.checkpoint").exists() and all(
        job.poll() is None for job in jobs
    ):
        time.sleep(0.005)
    for job in jobs:
        job.kill()
    outputs = [job.communicate()[0] for job in jobs]
    assert (tmp_path / "two.tagger.checkpoint").exists(), outputs
    assert not (tmp_path / "two.tagger").exists()

    outputs = finish(*two_processes(tmp_path, *TRAIN, 5, "-o", "two.tagger"))
    assert ["Wrote two.tagger" in output for output in outputs] == [True, False]
    assert_same_taggers(tmp_path / "two.tagger", tmp_path / "one.tagger")

    write_npz(tmp_path / "odd.npz", pf.select(np.arange(301)))
    finish(*two_processes(tmp_path, "score", "one.tagger", "odd.npz", "-o", "scores.npz"))
    expected = Tagger.load(tmp_path / "one.tagger").score(pf.jets[:301])
    assert np.load(tmp_path / "scores.npz")["score"] == pytest.approx(expected, abs=1e-5)


DECORRELATED = """
import sys, numpy as np, jaxtag
rng, labels = np.random.default_rng(0), np.arange(1300) % 2
mass, x = rng.normal(labels, size=(2, 1300))
data = jaxtag.Labelled(jaxtag.Jets.from_table({"mass": mass, "x": x}), labels)
recipe = jaxtag.training.Recipe(epochs=2, batch_size=50, decorrelation=5)
tagger = jaxtag.default_tagger(jaxtag.models.DenseNet((8,)), data.jets)
tagger.fit(data, data, recipe=recipe, decorrelate="mass").save(sys.argv[1])
"""


@pytest.mark.slow
def test_a_correlation_is_of_the_whole_batch_however_devices_share_it(tmp_path):
    finish(*(start(tmp_path, "-c", DECORRELATED, x, devices=x) for x in (1, 3)))
    assert_same_taggers(tmp_path / "1", tmp_path / "3")
