"""``python -m benchmarks.scale``: converting, training on and scoring files of two sizes, as whole processes."""

import argparse
import tempfile
from pathlib import Path

import loky
import numpy as np

from benchmarks.files import WRITERS
from benchmarks.inputs import flow_jets
from benchmarks.startup import run_python
from jaxtag.scripting.running import print_table


def _write(path: Path, jets: int) -> None:
    data = flow_jets(jets, distinct=True)
    WRITERS["plain HDF5"](path, data.select(np.argsort(data.labels, kind="stable")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jets", type=int, nargs="+", default=[200_000, 2_000_000])
    parser.add_argument("--model", default="convnet")
    options = parser.parse_args()
    rows = [["Command", "Jets", "Seconds", "µs a jet", "Peak (GB)"]]
    for jets in options.jets:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            with loky.ProcessPoolExecutor(
                1
            ) as other:  # a child's peak memory starts at its parent's
                other.submit(_write, folder / "arrays.h5", jets).result()
            commands = (
                ["convert", folder / "arrays.h5", "-o", folder / "jets.h5"],
                [
                    "train",
                    folder / "jets.h5",
                    "--model",
                    options.model,
                    "--epochs",
                    1,
                    "-o",
                    folder / "x.tagger",
                ],
                ["score", folder / "x.tagger", folder / "jets.h5", "-o", folder / "scores.npz"],
            )
            for command in commands:
                seconds, peak = run_python(["-m", "jaxtag", *map(str, command)], folder / "xla")
                rows.append(
                    [
                        str(command[0]),
                        f"{jets:,}",
                        f"{seconds:.1f}",
                        f"{seconds / jets * 1e6:.1f}",
                        f"{peak / 1e9:.2f}",
                    ]
                )
    print_table(rows)


if __name__ == "__main__":
    main()
