"""Splitting a batch into groups, chiefly by the number of constituents, so that little work goes on padding.

Networks whose particle layers all run in the CPU kernel skip the padding anyway, and get no groups:
each width of a group is one more program to compile.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import numpy as np
from jax.extend.core import Jaxpr
from jaxtyping import Int

from jaxtag import devices
from jaxtag._ops.lowering import lowerings, uses_cpu_kernels
from jaxtag.inputs import Inputs
from jaxtag.inputs.slots import has_slots, sizes, with_slots
from jaxtag.jets.saved_programs import remembered
from jaxtag.training.network import Network

WIDTHS = (16, 24, 32, 40, 48, 56, 64, 80, 96, 128, 160, 192, 256, 384, 512, 768, 1024)
TRIAL_BATCHES, MARKED_WIDTH = 200, 37
FEWEST_ASKED_GROUPS = 8  # with fewer, the threads lose more in waiting than the cache gains
COST_POWER = 1.5  # work grows with the width: linearly for particles, and as the square for pairs


class Groups(NamedTuple):
    """How a training batch is split. The gradient is the sum of the groups'."""

    jets: int
    """The most in one group."""
    widths: tuple[int, ...] = ()
    """The numbers of slots that a group may be cut to, if the inputs are particles."""


class _Costs(NamedTuple):
    """What groups cost on a kind of device."""

    jets_per_group: int
    pairs_per_group: int
    """It bounds the memory."""
    most_widths: int
    compiling: int
    """Compiling one more width is worth as much time as so many jets of 32 slots."""
    least_work: int
    """With fewer values than this for each slot, a network's batch is quicker to train on whole."""


# A CPU's groups stay in its cache. On an accelerator each group costs hundreds of launches, so they are few and large.
CPU, ACCELERATOR = _Costs(8, 2**22, 6, 6000, 300), _Costs(256, 2**23, 5, 100_000, 4000)


def _costs() -> _Costs:
    return CPU if devices.platform() == "cpu" else ACCELERATOR


def jets_per_group(width: int) -> int:
    costs = _costs()
    return max(min(costs.jets_per_group, costs.pairs_per_group // width**2), 1)


def training_groups(
    network: Network, encoded: Any, jets_to_do: float, batch_size: int
) -> Groups | None:
    """Groups by size, or else those that a model asks for to stay in a CPU's cache. None leaves the batch whole."""
    if widths := group_widths(network, encoded, jets_to_do, batch_size):
        return Groups(jets_per_group(widths[-1]), widths)
    jets = getattr(network.model, "cpu_training_group", batch_size)
    worthwhile = batch_size >= FEWEST_ASKED_GROUPS * jets and devices.platform() == "cpu"
    return Groups(jets) if worthwhile else None


def group_widths(
    network: Network, encoded: Any, jets_to_do: float, batch_size: int = 0
) -> tuple[int, ...]:
    """The rising numbers of slots that are worth compiling for jets like these; none if groups would not help.

    With a ``batch_size``, jets are sorted only within such batches.
    """
    if not has_slots(encoded) or (network.inputs and network.inputs.length):
        return ()
    leaves, structure = jax.tree.flatten(encoded)
    like = tuple(jax.ShapeDtypeStruct((1, *x.shape[1:]), x.dtype) for x in leaves)
    least_work = (_costs() if batch_size else CPU).least_work
    if _work_on_padding(network, structure, like, uses_cpu_kernels()) <= least_work:
        return ()
    counts, slots = np.asarray(sizes(encoded)), encoded.pt.shape[1]
    if batch_size:  # each group needs the slots of its largest jet
        batches = np.sort(np.random.default_rng(0).choice(counts, (TRIAL_BATCHES, batch_size)))
        counts = batches[:, :: -jets_per_group(slots)].ravel()
    widths = _cheapest_widths(counts, slots, jets_to_do)
    return tuple(x for x in widths if x >= MARKED_WIDTH or _trace(network, structure, like, x))


def _cheapest_widths(counts: Int[np.ndarray, " jets"], slots: int, jets_to_do: float) -> list[int]:
    """Drop the width that saves least, until each pays for its compilation. The widest stays."""
    widths, costs = [*(x for x in WIDTHS if x < slots), slots], _costs()
    while len(widths) > 1:
        shares = np.bincount(np.searchsorted(widths, counts), minlength=len(widths)) / max(
            len(counts), 1
        )
        savings = jets_to_do * shares[:-1] * np.diff(np.array(widths) ** COST_POWER)
        if len(widths) <= costs.most_widths and savings.min() > costs.compiling * 32**COST_POWER:
            break
        del widths[savings.argmin()]
    return widths


@lru_cache(maxsize=256)
def _trace(network: Network, structure: Any, like: tuple[Any, ...], width: int) -> Jaxpr | None:
    """The model's work on one jet of this width; None if it needs more slots, as for its nearest neighbours."""

    def prepare(*leaves: Any) -> Any:
        encoded = jax.tree.unflatten(structure, leaves)
        weights = network.initial_weights(jax.random.key(0), encoded)
        return weights, network.model_input(with_slots(encoded, width))

    try:
        return jax.make_jaxpr(lambda *x: network.apply(*x))(*jax.eval_shape(prepare, *like)).jaxpr
    except Exception:  # whatever the user's code raises
        return None


@lru_cache(maxsize=256)
def _work_on_padding(
    network: Network, structure: Any, like: tuple[Any, ...], kernels: bool
) -> float:
    """How many values the network computes for an empty slot."""
    with lowerings(kernels):
        encoded = jax.tree.unflatten(structure, like)
        return remembered(_count_padded_values, (network.model, network.inputs), encoded)


def _count_padded_values(model: nn.Module, inputs: Inputs | None, encoded: Any) -> float:
    like, structure = jax.tree.flatten(encoded)
    jaxpr = _trace.__wrapped__(Network(model, inputs), structure, tuple(like), MARKED_WIDTH)
    return 0 if jaxpr is None else sum(_padded_sizes(jaxpr)) / MARKED_WIDTH


def _padded_sizes(jaxpr: Jaxpr) -> Iterator[int]:
    """Of the values that have an axis of slots. A choice between a kernel and its definition counts as the kernel."""
    for equation in jaxpr.eqns:
        yield from (x.aval.size for x in equation.outvars if MARKED_WIDTH in x.aval.shape)
        for inner in equation.params.values():
            if hasattr(inner, "eqns"):
                yield from _padded_sizes(inner)
