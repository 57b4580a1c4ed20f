"""Time jaxtag beside its peers, and print one table."""

import math
import os
import sys
from collections.abc import Iterator, Sequence
from importlib import import_module

import jax
import loky

from benchmarks.harness import Case, Timing, peak_operations, run_case, run_together
from jaxtag.scripting.running import Parser, print_table

SUITES = (
    "networks",
    "own_networks",
    "commands",
    "scan",
    "images",
    "substructure",
    "reading",
    "simulation",
)
ACCELERATOR = "accelerator"
BYTES_PER_PROCESS = 4e9  # on the device
HEADINGS = [
    "Work",
    "jaxtag",
    "Fastest peer",
    "Its rate",
    "Ratio",
    "Of the limit",
    "First call (s)",
    "Peak (GB)",
]


def _row(case: Case, ours: Timing, peer: Timing | None, limit: float) -> list[str]:
    def rate(timing: Timing) -> str:
        return f"{float(f'{timing.rate:.3g}'):,.0f} {case.unit}/s"

    both = [ours, peer] if peer else [ours]
    comparison = ["not installed" if case.peers else "", "", ""]
    if peer:
        ratio = ours.rate / peer.rate
        spread = (
            f" ± {ratio * (ours.spread**2 + peer.spread**2) ** 0.5:.2f}" if case.ours.repeat else ""
        )
        comparison = [peer.name, rate(peer), f"{ratio:.2f}{spread}"]
    first = " / ".join(f"{timing.first_call:.2f}" for timing in both)
    return [
        case.name,
        rate(ours),
        *comparison,
        f"{case.operations * ours.rate / limit:.0%}" if case.operations else "",
        first,
        " / ".join(f"{timing.peak_bytes / 1e9:.1f}" for timing in both if timing.peak_bytes),
    ]


def _processes() -> int:
    """How many can compile for the accelerator at once. A TPU serves only one process."""
    device = jax.devices()[0]
    if device.platform != "gpu":
        return 1
    return max(
        min(loky.cpu_count(), int(device.memory_stats()["bytes_limit"] / BYTES_PER_PROCESS)), 1
    )


def timed_cases(suite: str, text: str) -> Iterator[tuple[Case, tuple[Timing, Timing | None]]]:
    """A suite's temporary files last only until it has given its last case, so each is run as it comes."""
    cases = (x for x in import_module(f"benchmarks.{suite}").cases() if text in x.name)
    if suite != ACCELERATOR:
        return ((case, run_case(case)) for case in cases)
    together = list(cases)
    return zip(together, run_together(together, _processes()), strict=True)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = Parser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "suites",
        nargs="*",
        metavar="SUITE",
        help=f"from {', '.join(SUITES)}, which are the default; or {ACCELERATOR}, for a GPU or a TPU",
    )
    parser.add_argument(
        "--only", default="", metavar="TEXT", help="run only the rows whose name has this text"
    )
    options = parser.parse_args(arguments)
    if unknown := set(options.suites) - {*SUITES, ACCELERATOR}:
        parser.error(f"unknown suite {', '.join(unknown)}")
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # PyTorch shares the GPU

    from jaxtag import devices

    suites = options.suites or SUITES
    if ACCELERATOR in suites and devices.platform() == "cpu":
        parser.error("JAX finds no GPU or TPU")
    rows, limit = [HEADINGS], peak_operations() if set(suites) - {ACCELERATOR} else math.nan
    for suite in suites:
        for case, found in timed_cases(suite, options.only):
            rows.append(_row(case, *found, limit))
            print(*rows[-1], sep=" | ", file=sys.stderr)
    print(
        f"On {devices.describe_device()}"
        + ("." if math.isnan(limit) else f", whose limit is {limit / 1e9:.0f} GFLOP/s."),
        "First call, with compilation, and peak memory are ours / the peer's.",
    )
    print_table(rows)


if __name__ == "__main__":
    main()
