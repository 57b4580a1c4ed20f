"""Time jaxtag beside its peers, and print one table."""

import os
import sys
from importlib import import_module

from benchmarks.harness import Case, Timing, peak_operations, run_case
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
    comparison = ["not installed", "", ""]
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


def main() -> None:
    parser = Parser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "suites", nargs="*", metavar="SUITE", help=f"from {', '.join(SUITES)}; default: all"
    )
    parser.add_argument(
        "--only", default="", metavar="TEXT", help="run only the rows whose name has this text"
    )
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"unknown suite {', '.join(unknown)}")
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # PyTorch shares the GPU

    rows, limit = [HEADINGS], peak_operations()
    for suite in options.suites or SUITES:
        for case in import_module(f"benchmarks.{suite}").cases():
            if options.only in case.name:
                rows.append(_row(case, *run_case(case), limit))
                print(*rows[-1], sep=" | ", file=sys.stderr)
    from jaxtag.devices import describe_device

    print(
        f"On {describe_device()}, whose limit is {limit / 1e9:.0f} GFLOP/s. "
        "First call, with compilation, and peak memory are ours / the peer's."
    )
    print_table(rows)


if __name__ == "__main__":
    main()
