import os
import signal

import distributed
import numpy as np
import pytest

from jaxtag import JaxtagError
from jaxtag.cli import main
from jaxtag.data import read_jets
from jaxtag.simulation import PtWindow, Request, Sample, simulate

REQUEST = Request(Sample("qcd", PtWindow(350, 450), seed=11), 300)


@pytest.fixture(scope="module")
def alone():
    return simulate([REQUEST._replace(jets=450)])[0]


@pytest.mark.slow
def test_a_dask_cluster_that_loses_a_worker_gives_the_same_jets(alone, tmp_path, monkeypatch):
    monkeypatch.setenv("JAXTAG_DATA", str(tmp_path))
    settings = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "local_directory": tmp_path / "dask",
    }
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster:
        killed = []

        def kill_a_busy_worker(done, total, note):
            busy = [
                worker.name for worker in cluster.scheduler.workers.values() if worker.processing
            ]
            if done and busy and not killed:
                killed.append(cluster.workers[busy[0]].pid)
                os.kill(killed[0], signal.SIGKILL)

        (table,) = simulate([REQUEST], dask=cluster.scheduler_address, report=kill_a_busy_worker)
    assert killed
    np.testing.assert_equal(table.constituents, alone.slice(0, 300).constituents)


def test_an_address_without_a_scheduler_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("JAXTAG_DATA", str(tmp_path))
    with pytest.raises(JaxtagError, match="cannot reach a Dask scheduler"):
        simulate([REQUEST], dask="nonsense://127.0.0.1:1")


@pytest.mark.slow
def test_batch_jobs_share_the_work_and_gather_to_the_same_jets(alone, tmp_path, monkeypatch):
    monkeypatch.setenv("JAXTAG_DATA", str(tmp_path))
    command = ["simulate", "qcd", "--pt", "350-450", "--seed", "11", "--jets", "201", "-o"]
    for name, share in (("a", ["--shard", "0/2"]), ("b", ["--shard", "1/2"]), ("all", [])):
        assert main([*command, str(tmp_path / f"{name}.h5"), *share]) == 0
    a, b, gathered = (read_jets(tmp_path / f"{name}.h5") for name in ("a", "b", "all"))
    assert (len(a), len(b)) == (101, 100)
    assert not set(a.columns["event"]) & set(b.columns["event"])
    assert set(b.constituents["pt"]) < set(alone.constituents["pt"])
    np.testing.assert_equal(gathered.constituents, alone.slice(0, 201).constituents)
