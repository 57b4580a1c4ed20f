"""Full disks, kills and overlapping runs cost no result and leave no litter."""

import subprocess
import sys

import pytest

from benchmarks.files import write_npz
from jaxtag._utils.writing import write_atomically
from jaxtag.cli.output import new_output

# A limit on the size of files makes writes fail as a full disk does.
WITH_FULL_DISK = """
import resource, sys
import numpy as np
from jaxtag import JaxtagError
from jaxtag.cli import main
from jaxtag.data import Reader, convert, write_columns
from pathlib import Path
for limit in (0, 100, 3000, 50_000):
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
    assert main(["convert", "jets.npz", "-o", "out.h5"]) == 1
    for suffix in (".h5", ".npz", ".csv", ".parquet"):
        try:
            write_columns(Path("out" + suffix), {"score": np.random.default_rng(0).random(10**5)})
        except JaxtagError as error:
            print("error:", error, file=sys.stderr)
"""
UNTIL_KILLED = """
import sys, time
from jaxtag._utils.writing import atomic_path
with atomic_path(sys.argv[1]) as temporary:
    temporary.write_text("half")
    print(flush=True)
    time.sleep(60)
"""


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_a_full_disk_is_one_line_in_every_format(pf, tmp_path):
    write_npz(tmp_path / "jets.npz", pf)
    (tmp_path / "out.h5").write_text("earlier")
    done = subprocess.run(
        [sys.executable, "-B", "-c", WITH_FULL_DISK],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    lines = done.stderr.splitlines()
    assert len(lines) == 20
    assert all(x.startswith("error: cannot write out.") and "too large" in x for x in lines), lines
    assert (names(tmp_path), (tmp_path / "out.h5").read_text()) == (
        ["jets.npz", "out.h5"],
        "earlier",
    )


def test_the_next_writer_removes_what_a_killed_one_left_but_spares_a_live_one(tmp_path):
    with subprocess.Popen(
        [sys.executable, "-c", UNTIL_KILLED, tmp_path / "a"], stdout=subprocess.PIPE
    ) as job:
        job.stdout.readline()
        write_atomically(tmp_path / "b", b"")
        assert len(names(tmp_path)) == 2
        job.kill()
    write_atomically(tmp_path / "b", b"")
    assert names(tmp_path) == ["b"]


@pytest.mark.parametrize("earlier", [[], ["zero"]])
def test_overlapping_runs_keep_both_results(tmp_path, earlier):
    for text in earlier:
        (tmp_path / "x.txt").write_text(text)
    with new_output(tmp_path / "x.txt") as slow:
        slow.write_text("slow")
        with new_output(tmp_path / "x.txt") as quick:
            quick.write_text("quick")
    assert [(tmp_path / name).read_text() for name in names(tmp_path)] == [
        *earlier,
        "quick",
        "slow",
    ]
