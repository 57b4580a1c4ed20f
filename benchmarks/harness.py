"""Timing contenders on the same work, in other processes, and checking that they agree."""

import resource
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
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
    items: int | None = None
    """If not the case's."""
    repeat: bool = True
    fresh: bool = True
    """Whether it gets a process of its own, without which its peak memory is unknown."""
    counts_items: bool = False
    """Whether the last number of its result is the number of items, which is then not known beforehand."""


@dataclass(frozen=True)
class Case:
    name: str
    items: int
    ours: Contender
    peers: list[Contender]
    agree: Callable[[Any, Any], bool] | None
    """Judges our first result against a peer's."""
    unit: str = "jets"
    operations: float | None = None
    """Floating-point operations per item, if that is what limits the work."""
    before: Contender | None = None
    """Its ``prepare`` runs first, to write files or to make a further check."""


class Timing(NamedTuple):
    name: str
    first_call: float
    rate: float
    spread: float
    """Half the interquartile range, over the median."""
    peak_bytes: int | None
    result: Any


def mostly_close(rtol: float, atol: Any, share: float = 0.995) -> Callable[[Any, Any], bool]:
    """A check that this share of the jets agree in every value."""

    def agree(ours: Any, theirs: Any) -> bool:
        close = np.isclose(ours, theirs, rtol, atol).reshape(len(ours), -1)
        return bool(close.all(axis=1).mean() >= share)

    return agree


@cache
def _shared_process(_: str) -> loky.ProcessPoolExecutor:
    return loky.ProcessPoolExecutor(1)


def _elsewhere(contender: Contender, work: Callable[..., Any], *arguments: Any) -> Any:
    if not contender.fresh:
        return _shared_process(contender.name).submit(work, *arguments).result()
    with loky.ProcessPoolExecutor(1) as process:
        return process.submit(work, *arguments).result()


def run_case(case: Case) -> tuple[Timing, Timing | None]:
    """Our timing, and that of the fastest installed peer."""
    if case.before and find_spec(case.before.needs):
        _elsewhere(case.before, case.before.prepare)
    ours, *peers = (
        _elsewhere(contender, _time, contender, contender.items or case.items)
        for contender in (case.ours, *case.peers)
        if find_spec(contender.needs)
    )
    for peer in peers:
        if case.agree and not case.agree(ours.result, peer.result):
            raise AssertionError(f"{case.name}: the results of jaxtag and {peer.name} differ")
    return ours, max(peers, key=lambda peer: peer.rate, default=None)


def peak_operations() -> float:
    """The machine's limit: floating-point operations a second in a large float32 matrix product."""
    products = [Contender("product", x) for x in (_jax_product, _numpy_product)] * 2
    return max(_elsewhere(x, _time, x, 2 * PRODUCT_SIZE**3).rate for x in products)


def _numpy_product() -> Work:
    matrix = np.random.default_rng(0).random((PRODUCT_SIZE, PRODUCT_SIZE), np.float32)
    return lambda: matrix @ matrix


def _jax_product() -> Work:
    import jax

    matrix = jax.random.normal(jax.random.key(0), (PRODUCT_SIZE, PRODUCT_SIZE))
    return lambda: (matrix @ matrix).block_until_ready()


def _time(contender: Contender, items: int) -> Timing:
    work, repeat = contender.prepare(), contender.repeat
    started = perf_counter()
    result = work()
    first_call = perf_counter() - started
    result = np.array(result[:CHECKED_ROWS])
    items = int(result[-1]) if contender.counts_items else items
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
        items / median,
        float(np.ptp(quartiles) / 2 / median),
        _peak_bytes(contender) if contender.fresh else None,
        result,
    )


def _peak_bytes(contender: Contender) -> int:
    """A command's memory is that of the process that it starts."""
    whose = [resource.RUSAGE_SELF, *[resource.RUSAGE_CHILDREN] * (not contender.repeat)]
    return max(bytes_of_max_rss(resource.getrusage(x)) for x in whose)


def bytes_of_max_rss(usage: resource.struct_rusage) -> int:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
