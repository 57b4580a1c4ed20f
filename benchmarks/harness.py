"""Timing contenders on the same work, in other processes, and checking that they agree."""

import resource
import statistics
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, partial
from importlib.util import find_spec
from itertools import chain
from multiprocessing import get_context
from queue import SimpleQueue
from time import perf_counter
from typing import Any, NamedTuple

import loky
import numpy as np

Work = Callable[[], Any]
CHECKED_ROWS, PRODUCT_SIZE, CONTENDERS_OF_A_CASE = 2000, 3072, 3
SECONDS, BRIEF_SECONDS, MOST_SECONDS, FEWEST_REPEATS = 1.5, 0.4, 4.0, 3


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


def _installed(case: Case) -> list[Contender]:
    return [x for x in (case.ours, *case.peers) if find_spec(x.needs)]


def _judged(case: Case, ours: Timing, *peers: Timing) -> tuple[Timing, Timing | None]:
    for peer in peers:
        if case.agree and not case.agree(ours.result, peer.result):
            raise AssertionError(f"{case.name}: the results of jaxtag and {peer.name} differ")
    return ours, max(peers, key=lambda peer: peer.rate, default=None)


def run_case(case: Case) -> tuple[Timing, Timing | None]:
    """Our timing, and that of the fastest installed peer."""
    if case.before and find_spec(case.before.needs):
        _elsewhere(case.before, case.before.prepare)
    return _judged(
        case, *(_elsewhere(x, _time, x, x.items or case.items) for x in _installed(case))
    )


def run_together(cases: Sequence[Case], processes: int) -> Iterator[tuple[Timing, Timing | None]]:
    """`run_case` for each, where compiling takes far longer than the work, as on a GPU.

    So many processes compile side by side. When all are ready, each is timed while the others wait.
    """
    size = processes // CONTENDERS_OF_A_CASE + 1
    # Each wave's processes end, which frees the device's memory.
    for start in range(0, len(cases), size):
        yield from _run_wave(cases[start : start + size], processes)


def _run_wave(cases: Sequence[Case], processes: int) -> Iterator[tuple[Timing, Timing | None]]:
    with ExitStack() as stack:
        idle = SimpleQueue[Executor]()
        for _ in range(processes):
            # Not loky's, which replace a process whose memory has grown. A TPU serves only this process.
            own = (
                ProcessPoolExecutor(1, get_context("spawn"))
                if processes > 1
                else ThreadPoolExecutor(1)
            )
            idle.put(stack.enter_context(own))

        def in_idle_process(work: Callable[[], Any]) -> tuple[Executor, Any]:
            process = idle.get()
            try:
                return process, process.submit(work).result()
            finally:
                idle.put(process)

        start = stack.enter_context(ThreadPoolExecutor(processes)).submit
        warm = [
            [start(in_idle_process, partial(_keep, x)) for x in _installed(case)] for case in cases
        ]
        checks = [start(in_idle_process, case.before.prepare) for case in cases if case.before]
        for future in chain(checks, *warm):
            future.result()
        for case, futures in zip(cases, warm, strict=True):
            places = (future.result() for future in futures)
            yield _judged(
                case, *(x.submit(_time_kept, key, case.items).result() for x, key in places)
            )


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


class _Warm(NamedTuple):
    contender: Contender
    work: Work
    first_call: float
    result: Any


_KEPT: dict[int, _Warm] = {}


def _warm_up(contender: Contender) -> _Warm:
    work = contender.prepare()
    started = perf_counter()
    result = work()
    return _Warm(contender, work, perf_counter() - started, np.array(result[:CHECKED_ROWS]))


def _keep(contender: Contender) -> int:
    warm = _warm_up(contender)
    _KEPT[id(warm)] = warm
    return id(warm)


def _time_kept(key: int, items: int) -> Timing:
    return _repeat(_KEPT.pop(key), items, BRIEF_SECONDS)


def _time(contender: Contender, items: int) -> Timing:
    return _repeat(_warm_up(contender), items, SECONDS)


def _repeat(warm: _Warm, items: int, seconds: float) -> Timing:
    (contender, work, first_call, result), repeat = warm, warm.contender.repeat
    items = int(result[-1]) if contender.counts_items else items
    times = [] if repeat else [first_call]
    while (
        repeat
        and (len(times) < FEWEST_REPEATS or sum(times) < seconds)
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
