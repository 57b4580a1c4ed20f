"""``python -m benchmarks.startup``: whole processes on 100 and on a million jets, twice each.

It times ``jaxtag features`` and a script that calls ``features``, from start to exit, for the six
BDT inputs. The first run has no compiled programs; the second finds those of the first.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import loky
import numpy as np

from benchmarks.harness import bytes_of_max_rss
from benchmarks.substructure import jets_of_size
from jaxtag.inputs.features import SOFTDROP
from jaxtag.scripting.running import print_table

SCRIPT = """
import sys, numpy, jaxtag
jaxtag.devices.cache_compilations()
jets = jaxtag.Jets.from_pt_eta_phi(**numpy.load(sys.argv[1]))
jaxtag.substructure.features(jets, sys.argv[2:], radius=1.5)
"""


def _write(path: Path, size: int, count: int) -> None:
    jets = jets_of_size(size, count)
    np.savez(path, pt=jets.pt, eta=jets.eta, phi=jets.phi)


def run_python(arguments: list[str], cache: Path) -> tuple[float, int]:
    """The seconds and peak bytes of a Python process."""
    started, environment = perf_counter(), os.environ | {"JAX_COMPILATION_CACHE_DIR": str(cache)}
    process = subprocess.Popen(
        [sys.executable, *arguments], env=environment, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{arguments} failed")
    return perf_counter() - started, bytes_of_max_rss(usage)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jets", type=int, nargs="+", default=[100, 1_000_000])
    parser.add_argument("--constituents", type=int, nargs="+", choices=(30, 150), default=[30, 150])
    options = parser.parse_args()
    rows = [
        [
            "Jets",
            "Through",
            "First run (s)",
            "Second run (s)",
            "Compiled again",
            "Beyond the input (GB)",
        ]
    ]
    for size, count in ((size, count) for size in options.constituents for count in options.jets):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "jets.npz")
            with loky.ProcessPoolExecutor(
                1
            ) as other:  # a child's peak memory starts at its parent's
                other.submit(_write, path, size, count).result()
            command = [
                "-m",
                "jaxtag",
                "features",
                str(path),
                "--radius",
                "1.5",
                "-o",
                f"{folder}/table.npz",
                "--features",
            ]
            for name, arguments in (("command", command), ("script", ["-c", SCRIPT, str(path)])):
                cache = Path(folder, name)
                first, first_peak = run_python([*arguments, *SOFTDROP], cache)
                programs = set(cache.iterdir())
                second, second_peak = run_python([*arguments, *SOFTDROP], cache)
                beyond = (max(first_peak, second_peak) - path.stat().st_size) / 1e9
                again = len(set(cache.iterdir()) - programs)
                rows.append(
                    [
                        f"{count:,} of {size}",
                        name,
                        f"{first:.1f}",
                        f"{second:.1f}",
                        str(again),
                        f"{beyond:.2f}",
                    ]
                )
    print_table(rows)


if __name__ == "__main__":
    main()
