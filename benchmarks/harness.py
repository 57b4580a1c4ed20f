"""Timing contenders on the same work, each in a fresh process, and checking that they agree."""

import resource
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from time import perf_counter
from typing import Any, NamedTuple

import loky
import numpy as np

Work = Callable[[], Any]
CHECKED_ROWS, PRODUCT_SIZE = 2000, 3072
SECONDS, MOST_SECONDS, FEWEST_REPEATS = 1.5, 4.0, 3


class Contender(NamedTuple):
    name: str
    prepare: Callable[[], Any]
    """Puts the inputs in the contender's favourite form, untimed, and returns the work to time."""
    needs: str = "jaxtag"


@dataclass(frozen=True)
class Case:
    name: str
    items: int
    ours: Contender
    peers: list[Contender]
    agree: Callable[[Any, Any], bool] | None
    """Judges our first result against a peer's."""
    unit: str = "jets"
    repeat: bool = True
    operations: float | None = None
    """Floating-point operations per item, if that is what limits the work."""
    check: Contender | None = None
    """A further comparison, untimed, whose ``prepare`` raises if it fails."""


class Timing(NamedTuple):
    name: str
    first_call: float
    seconds: float
    spread: float
    """Half the interquartile range, over the median."""
    peak_bytes: int
    result: Any


def mostly_close(rtol: float, atol: Any, share: float = 0.995) -> Callable[[Any, Any], bool]:
    """A check that this share of the jets agree in every value."""

    def agree(ours: Any, theirs: Any) -> bool:
        close = np.isclose(ours, theirs, rtol, atol).reshape(len(ours), -1)
        return bool(close.all(axis=1).mean() >= share)

    return agree


def run_case(case: Case) -> tuple[Timing, Timing | None]:
    """Our timing, and that of the fastest installed peer."""
    timings = []
    if case.check and find_spec(case.check.needs):
        with loky.ProcessPoolExecutor(1) as process:
            process.submit(case.check.prepare).result()
    for contender in (case.ours, *case.peers):
        if find_spec(contender.needs):
            with loky.ProcessPoolExecutor(1) as process:
                timings.append(process.submit(_time, contender, case.repeat).result())
    ours, *peers = timings
    for peer in peers:
        if case.agree and not case.agree(ours.result, peer.result):
            raise AssertionError(f"{case.name}: the results of jaxtag and {peer.name} differ")
    return ours, min(peers, key=lambda peer: peer.seconds, default=None)


def peak_operations() -> float:
    """The machine's limit: floating-point operations a second in a large float32 matrix product."""
    with loky.ProcessPoolExecutor(1) as process:
        return (
            2
            * PRODUCT_SIZE**3
            / process.submit(_time, Contender("product", _product), True).result().seconds
        )


def _product() -> Work:
    import jax

    matrix = jax.random.normal(jax.random.key(0), (PRODUCT_SIZE, PRODUCT_SIZE))
    return lambda: (matrix @ matrix).block_until_ready()


def _time(contender: Contender, repeat: bool) -> Timing:
    work = contender.prepare()
    started = perf_counter()
    result = work()
    first_call = perf_counter() - started
    result = np.array(result[:CHECKED_ROWS])
    times = [] if repeat else [first_call]
    while (
        repeat
        and (len(times) < FEWEST_REPEATS or sum(times) < SECONDS)
        and sum(times) < MOST_SECONDS
    ):
        started = perf_counter()
        work()
        times.append(perf_counter() - started)
    median, quartiles = statistics.median(times), np.percentile(times, [25, 75])
    return Timing(
        contender.name,
        first_call,
        median,
        float(np.ptp(quartiles) / 2 / median),
        bytes_of_max_rss(resource.getrusage(resource.RUSAGE_SELF)),
        result,
    )


def bytes_of_max_rss(usage: resource.struct_rusage) -> int:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
