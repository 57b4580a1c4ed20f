"""The one driver that applies a one-jet kernel to many jets, in bounded memory and few shapes."""

from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import jax
import numpy as np
from jax import Array
from jaxtyping import Int
from loky import cpu_count

from jaxtag import devices
from jaxtag._utils.errors import JaxtagError
from jaxtag.jets.container import Jets, is_traced
from jaxtag.jets.conversions import MAX_CONSTITUENTS, require_few_enough
from jaxtag.jets.saved_programs import call_saved

WIDTHS = (32, 48, 64, 96, 128, 192, 256, 512, 1024, 2048, MAX_CONSTITUENTS)
# A chunk holds at most this many constituent slots, and this many pairs of them.
CPU_CHUNK, ACCELERATOR_CHUNK = (2**14, 2**23), (2**21, 2**27)
SLOTS_WORTH_A_SHAPE = 2**17
FEW_JETS = 128  # up to this many get a small chunk of their own shape
MOST_THREADS = 8

Numbers = dict[str, Any]
Settings = tuple[tuple[str, Hashable], ...]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class _PerSlot:
    values: Any
    padding: int = field(metadata={"static": True})


def per_slot(values: Array, padding: int = 0) -> Any:
    """Mark a result of `map_jets`'s function as having one entry for each constituent slot.

    Args:
        values: The result for one jet, of shape (slots,).
        padding: The value for slots past the jet's last constituent.

    Returns:
        What the function should return in its place. `map_jets` then gives an array of the jets' own shape.
    """
    return _PerSlot(values, padding)


def require(condition: Any, message: str) -> None:
    """Refuse a kernel's setting, unless it is traced and so cannot be known."""
    if not is_traced(condition) and not condition:
        raise JaxtagError(message)


def map_jets(
    kernel: Callable[..., Any], jets: Jets, numbers: Numbers | None = None, **settings: Any
) -> Any:
    """Apply a JAX function of one jet to many jets, in bounded memory and on all cores.

    Jets are checked, grouped by size and sent to the device in chunks. Inside ``jit``, ``vmap`` or
    ``grad``, this is ``vmap``.

    Args:
        kernel: Called as ``kernel(jet, **numbers, **settings)`` on a `Jets` of shape (slots,). Its result
            must not depend on the padding, which has ``pt == 0``. It may return any pytree of arrays.
        jets: A batch of jets, or one.
        numbers: Keyword arguments whose values can change, or be traced, without compiling again.
        **settings: Keyword arguments for which each new value compiles again.

    Returns:
        The results, stacked in the jets' order. Outside a JAX transformation they are NumPy arrays.

    Example:
        >>> leading_share = jaxtag.map_jets(lambda jet: jet.pt.max() / jet.pt.sum(), jets)
    """
    if not isinstance(jets, Jets):
        raise JaxtagError(f"expected Jets, not {type(jets).__name__}: see Jets.from_pt_eta_phi")
    if jets.pt.ndim == 1:
        return jax.tree.map(lambda x: x[0], map_jets(kernel, jets[None], numbers, **settings))
    if jets.pt.size == 0:  # nothing to trace, and the host's chunks are never empty
        jets = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), jets)
    numbers = {name: x if is_traced(x) else float(x) for name, x in (numbers or {}).items()}
    static = tuple((name, x.item() if hasattr(x, "item") else x) for name, x in settings.items())
    results = (_batched if is_traced((jets, numbers)) else _in_chunks)(
        kernel, static, jets, numbers
    )
    return jax.tree.map(lambda x: x.values if _is_per_slot(x) else x, results, is_leaf=_is_per_slot)


def _is_per_slot(result: Any) -> bool:
    return isinstance(result, _PerSlot)


@partial(jax.jit, static_argnums=(0, 1))
def _batched(kernel: Callable[..., Any], settings: Settings, jets: Jets, numbers: Numbers) -> Any:
    if jets.mass is None:  # known to be 0, which lets XLA drop the work that masses need
        jets = replace(jets, mass=jax.numpy.zeros_like(jets.pt))
    return jax.vmap(lambda jet: kernel(jet.zero_padded(), **dict(settings), **numbers))(jets)


@partial(jax.jit, static_argnums=(0, 1))
def _of_chunk(kernel: Callable[..., Any], settings: Settings, jets: Jets, numbers: Numbers) -> Any:
    return call_saved(_batched, (kernel, settings), jets, numbers)


def _in_chunks(kernel: Callable[..., Any], settings: Settings, jets: Jets, numbers: Numbers) -> Any:
    jets = jax.tree.map(np.asarray, jets)
    chunks = list(_plan_chunks(_extents(jets)))
    omitted: dict[str, Any] = {} if jets.mass.any() else {"mass": None}

    def allocate(like: Any) -> Any:
        if _is_per_slot(like):
            return replace(like, values=np.zeros(jets.pt.shape, like.values.dtype))
        return np.empty((len(jets), *like.shape[1:]), like.dtype)

    def gather(rows: Int[np.ndarray, " rows"], shape: tuple[int, int]) -> Jets:
        chunk = jax.tree.map(partial(_gather, rows, shape), jets)
        try:
            chunk.validate()
        except JaxtagError:
            jets.validate()  # to name the first bad jet by its place among all
            raise
        return replace(chunk, **omitted)

    def keep(rows: Int[np.ndarray, " rows"], parts: Any) -> None:
        jax.tree.map(partial(_scatter, rows), results, parts, is_leaf=_is_per_slot)

    def run(rows: Int[np.ndarray, " rows"], shape: tuple[int, int]) -> None:
        chunk = gather(rows, shape)
        keep(rows, programs[shape].result()(chunk, numbers))

    if len(chunks) == 1:  # threads would cost more than the work
        with jax.core.eval_context():  # also where the caller is being traced
            parts = _of_chunk(kernel, settings, gather(*chunks[0]), numbers)
        results = jax.tree.map(allocate, parts, is_leaf=_is_per_slot)
        keep(chunks[0][0], parts)
        return results

    # Threads compile one shape while the next is traced, and keep every core busy with small work.
    with ThreadPoolExecutor(min(cpu_count(), MOST_THREADS)) as threads:
        programs: dict[tuple[int, int], Future[Any]] = {}
        for shape in dict.fromkeys(shape for _, shape in chunks):
            example = jax.tree.map(
                lambda x, shape=shape: jax.ShapeDtypeStruct(shape[: x.ndim], x.dtype), jets
            )
            lowered = _of_chunk.lower(kernel, settings, replace(example, **omitted), numbers)
            programs[shape] = threads.submit(lowered.compile)
        results = jax.tree.map(allocate, lowered.out_info, is_leaf=_is_per_slot)
        list(threads.map(run, *zip(*chunks, strict=True)))
    return results


def _extents(jets: Jets) -> Int[np.ndarray, " jets"]:
    """How many slots of each jet come before its trailing padding."""
    width = jets.pt.shape[1]
    slots = np.arange(1, width + 1, dtype=np.min_scalar_type(width))
    extents = (np.asarray(jets.pt != 0) * slots).max(axis=1, initial=0)
    require_few_enough(extents)
    return extents


def _choose_widths(extents: Int[np.ndarray, " jets"]) -> list[int]:
    """The widths worth compiling: the widest needed, and those that save enough padding."""
    jets_by_width = np.bincount(np.searchsorted(WIDTHS, extents), minlength=1)
    widths, waiting = [], 0
    for index, jets in enumerate(jets_by_width[:-1]):
        waiting += jets
        if waiting * (WIDTHS[index + 1] - WIDTHS[index]) >= SLOTS_WORTH_A_SHAPE:
            widths.append(WIDTHS[index])
            waiting = 0
    return [*widths, WIDTHS[len(jets_by_width) - 1]]


def _plan_chunks(
    extents: Int[np.ndarray, " jets"],
) -> Iterator[tuple[Int[np.ndarray, " rows"], tuple[int, int]]]:
    """Each chunk's jets and padded shape. Smaller jets fill up the chunks of larger ones."""
    slots, pairs = CPU_CHUNK if devices.platform() == "cpu" else ACCELERATOR_CHUNK
    widths, remaining = _choose_widths(extents), np.argsort(extents, kind="stable")[::-1]
    while True:  # no jets still make one chunk, which gives the results their shapes
        width = widths[np.searchsorted(widths, extents[remaining[:1]].max(initial=0))]
        rows = max(min(slots // width, pairs // width**2), 1)
        rows = min(rows, FEW_JETS) if len(extents) <= FEW_JETS else rows
        yield remaining[:rows], (rows, width)
        remaining = remaining[rows:]
        if len(remaining) == 0:
            return


def _gather(
    rows: Int[np.ndarray, " rows"], shape: tuple[int, int], column: np.ndarray
) -> np.ndarray:
    chunk = np.zeros(shape[: column.ndim], column.dtype)
    if column.ndim == 1:
        chunk[: len(rows)] = column[rows]
    else:
        chunk[: len(rows), : column.shape[1]] = column[rows, : shape[1]]
    return chunk


def _scatter(rows: Int[np.ndarray, " rows"], result: Any, part: Any) -> None:
    if not _is_per_slot(result):
        result[rows] = np.asarray(part)[: len(rows)]
        return
    width = min(result.values.shape[1], part.values.shape[1])
    result.values[rows, :width] = np.asarray(part.values)[: len(rows), :width]
    if result.padding:
        result.values[rows, width:] = result.padding
