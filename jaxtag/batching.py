"""The one driver that applies a one-jet kernel to many jets, in bounded memory and few shapes."""

from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

import jax
import numpy as np
from jaxtyping import Int
from loky import cpu_count

from jaxtag.errors import JaxtagError
from jaxtag.jets import Jets, is_traced

MAX_CONSTITUENTS = 4096
WIDTHS = (32, 64, 128, 192, 256, 512, 1024, 2048, MAX_CONSTITUENTS)
# A chunk holds at most this many constituent slots, and this many pairs of them.
CPU_CHUNK, ACCELERATOR_CHUNK = (2**15, 2**23), (2**21, 2**27)
MOST_THREADS = 8


def map_jets(kernel: Callable[..., Any], jets: Jets, **settings: Hashable) -> Any:
    """``kernel(jet, **settings)`` for every jet, stacked; one jet gives one result.

    Inside a JAX transformation this is ``vmap``. Outside, jets are checked, grouped by size and
    sent to the device in chunks, and the results are NumPy arrays in the jets' own order.
    """
    if not isinstance(jets, Jets):
        raise JaxtagError(f"expected Jets, not {type(jets).__name__}: see Jets.from_pt_eta_phi")
    if jets.pt.ndim == 1:
        return jax.tree.map(lambda result: result[0], map_jets(kernel, jets[None], **settings))
    batched = partial(_batched, kernel, tuple(settings.items()))
    if is_traced(jets):
        return batched(jets)

    jets = jax.tree.map(np.asarray, jets)
    jets.validate()
    chunks = list(_plan_chunks(_extents(jets)))
    with ThreadPoolExecutor(min(cpu_count(), MOST_THREADS)) as threads:
        programs: dict[tuple[int, int], Future[Any]] = {}
        for shape in dict.fromkeys(shape for _, shape in chunks):
            example = jax.tree.map(
                lambda x, shape=shape: jax.ShapeDtypeStruct(shape, x.dtype), jets
            )
            lowered = _batched.lower(*batched.args, example)
            programs[shape] = threads.submit(lowered.compile)
        results = jax.tree.map(
            lambda x: np.empty((len(jets), *x.shape[1:]), x.dtype), lowered.out_info
        )

        def run(rows: Int[np.ndarray, " rows"], shape: tuple[int, int]) -> None:
            chunk = programs[shape].result()(jax.tree.map(partial(_gather, rows, shape), jets))
            for result, part in zip(jax.tree.leaves(results), jax.tree.leaves(chunk), strict=True):
                result[rows] = np.asarray(part)[: len(rows)]

        list(threads.map(run, *zip(*chunks, strict=True)))
    return results


@partial(jax.jit, static_argnums=(0, 1))
def _batched(kernel: Callable[..., Any], settings: tuple[tuple[str, Any], ...], jets: Jets) -> Any:
    return jax.vmap(partial(kernel, **dict(settings)))(jets)


def _extents(jets: Jets) -> Int[np.ndarray, " jets"]:
    """How many slots of each jet come before its trailing padding."""
    width = jets.pt.shape[1]
    slots = np.arange(1, width + 1, dtype=np.min_scalar_type(width))
    extents = (np.asarray(jets.pt != 0) * slots).max(axis=1, initial=0)
    if extents.max(initial=0) > MAX_CONSTITUENTS:
        raise JaxtagError(
            f"jet {extents.argmax()} fills {extents.max()} constituent slots; the limit is {MAX_CONSTITUENTS}"
        )
    return extents


def _plan_chunks(
    extents: Int[np.ndarray, " jets"],
) -> Iterator[tuple[Int[np.ndarray, " rows"], tuple[int, int]]]:
    """Each chunk's jets and padded shape. Smaller jets fill up the chunks of larger ones."""
    slots, pairs = CPU_CHUNK if jax.default_backend() == "cpu" else ACCELERATOR_CHUNK
    remaining = np.argsort(extents, kind="stable")[::-1]
    while True:  # no jets still make one chunk, which gives the results their shapes
        width = WIDTHS[np.searchsorted(WIDTHS, extents[remaining[:1]].max(initial=0))]
        rows = max(min(slots // width, pairs // width**2), 1)
        yield remaining[:rows], (rows, width)
        remaining = remaining[rows:]
        if len(remaining) == 0:
            return


def _gather(
    rows: Int[np.ndarray, " rows"], shape: tuple[int, int], column: np.ndarray
) -> np.ndarray:
    chunk = np.zeros(shape, column.dtype)
    chunk[: len(rows), : column.shape[1]] = column[rows, : shape[1]]
    return chunk
