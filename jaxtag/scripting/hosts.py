"""Spreading a command's work over processes and hosts."""

import argparse
import re
from typing import TYPE_CHECKING

from jaxtag._utils.errors import JaxtagError

if TYPE_CHECKING:
    from jaxtag.data import JetTable
    from jaxtag.simulation import Request


def add_worker_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options ``--workers`` and ``--dask``, which say where jets are simulated, to a ``parser``."""
    parser.add_argument(
        "--workers", type=int, metavar="N", help="simulation processes (default: all cores)"
    )
    parser.add_argument(
        "--dask", metavar="ADDRESS", help="simulate on this Dask scheduler's workers"
    )


def simulate_with(options: argparse.Namespace, requests: list["Request"]) -> list["JetTable"]:
    """Simulate jets on the workers that the command line asks for, and show a progress bar.

    Args:
        options: The parsed options, including those of `add_worker_arguments`.
        requests: The jets that are wanted, as for `jaxtag.simulation.simulate`.

    Returns:
        A table of jets for each request.
    """
    from jaxtag._utils.progress import progress_bar
    from jaxtag.simulation import simulate

    with progress_bar("Simulating") as report:
        return simulate(requests, workers=options.workers, dask=options.dask, report=report)


def add_host_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group(
        "several hosts", "Start the same command on each, with the same files."
    ).add_argument
    add("--coordinator", metavar="HOST:PORT", help="where the first process listens")
    add("--process", metavar="I/N", help="this is process I of N, counted from 0")


def parse_share(text: str) -> tuple[int, int]:
    """Read I/N."""
    index, _, count = (part.strip() for part in text.partition("/"))
    if not (index.isdecimal() and count.isdecimal() and int(index) < int(count)):
        raise JaxtagError(f"{text!r} is not I/N with I from 0 to N − 1, such as 0/4")
    return int(index), int(count)


def listening_address(coordinator: str) -> str | None:
    """Return the address on which the first process listens, or None for JAX's default of every interface.

    It is the ``coordinator`` itself only if that is a loopback address. The host's own name cannot be used,
    because Debian resolves it to loopback, where the other hosts could not connect.
    """
    host, _, port = coordinator.rpartition(":")
    if not (host and port.isdecimal()):
        raise JaxtagError(f"{coordinator!r} is not HOST:PORT, such as node0:9876")
    return coordinator if re.fullmatch(r"localhost|127(\.\d+){3}|\[::1\]", host) else None


def join_hosts(options: argparse.Namespace) -> None:
    """Connect to the other processes, if there are any. This must come before JAX first computes."""
    if not (options.coordinator or options.process):
        return
    if not (options.coordinator and options.process):
        raise JaxtagError("--coordinator and --process go together")
    import jax

    index, count = parse_share(options.process)
    jax.distributed.initialize(
        options.coordinator,
        count,
        index,
        cluster_detection_method="deactivate",
        coordinator_bind_address=listening_address(options.coordinator),
    )
