"""Rules for primitives that move values: reshaping, slicing, sorting, gathering and scattering."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxtag.taggers.export.arithmetic import as_number, as_type
from jaxtag.taggers.export.graph import Graph, Value, stored_as
from jaxtag.taggers.export.translation import RULES, in_jax, rule

SCATTER_ADD_OPSET = 16


class NeedsNewerOpsetError(Exception):
    """The graph must be built again, for `SCATTER_ADD_OPSET`."""


@rule("copy", "copy_p", "stop_gradient", "optimization_barrier", "name", "reduce_precision")
def _same(graph: Graph, out: Any, *operands: Value, **_: Any) -> Any:
    return list(operands)


@rule("dim_as_value")
def _size(graph: Graph, out: Any, *, dim: Any) -> str:
    return graph.reshape(graph.vector([dim]), [])


@rule("reshape", "squeeze")
def _reshape(graph: Graph, out: Any, x: Value, **how: Any) -> str:
    order = how["dimensions"] if "new_sizes" in how else None
    return graph.reshape(graph.transpose(x, order or ()), out[0].shape)


@rule("broadcast_in_dim")
def _broadcast(
    graph: Graph, out: Any, x: Any, *, broadcast_dimensions: Sequence[int], **_: Any
) -> str:
    sizes = dict(zip(broadcast_dimensions, x.shape, strict=True))
    shape = tuple(sizes.get(axis, 1) for axis in range(len(out[0].shape)))
    x = graph.reshape(x, shape)
    return x if shape == out[0].shape else graph("Expand", x, graph.vector(out[0].shape))


@rule("iota")
def _count(graph: Graph, out: Any, *, dimension: int, **_: Any) -> str:
    size, dtype = out[0].shape[dimension], out[0].dtype
    numbers = graph.cast(graph("Range", 0, _size(graph, None, dim=size), 1), stored_as(dtype))
    return _broadcast(graph, out, Value(numbers, (size,), dtype), broadcast_dimensions=[dimension])


@rule("transpose")
def _transpose(graph: Graph, out: Any, x: Value, *, permutation: Sequence[int]) -> Any:
    return graph.transpose(x, permutation)


@rule("concatenate")
def _concatenate(graph: Graph, out: Any, *parts: Value, dimension: int) -> str:
    return graph("Concat", *(x for x in parts if x.shape[dimension] != 0), axis=dimension)


@rule("stack")
def _stack(graph: Graph, out: Any, *parts: Value, axis: int) -> str:
    shape = (*parts[0].shape[:axis], 1, *parts[0].shape[axis:])
    return graph("Concat", *(graph.reshape(x, shape) for x in parts), axis=axis)


@rule("unstack")
def _unstack(graph: Graph, out: Any, x: Value, *, axis: int) -> list[str]:
    return [graph("Gather", x, index, axis=axis) for index in range(len(out))]


@rule("tile")
def _tile(graph: Graph, out: Any, x: Value, *, reps: Sequence[Any]) -> str:
    return graph("Tile", x, graph.vector(reps))


@rule("slice")
def _slice(
    graph: Graph, out: Any, x: Value, *, start_indices: Any, limit_indices: Any, strides: Any
) -> Any:
    axes = range(len(x.shape))
    ranges = (start_indices, limit_indices, axes, strides or [1] * len(axes))
    return graph("Slice", x, *map(graph.vector, ranges)) if axes else x


@rule("split")
def _split(graph: Graph, out: Any, x: Value, *, sizes: Sequence[Any], axis: int) -> list[str]:
    edges = pairwise(accumulate(sizes, initial=0))
    return [
        graph("Slice", x, graph.vector([start]), graph.vector([stop]), [axis])
        for start, stop in edges
    ]


@rule("rev")
def _reverse(graph: Graph, out: Any, x: Any, *, dimensions: Sequence[int]) -> str:
    back = [-1] * len(dimensions)
    return graph("Slice", x, back, [-(2**62)] * len(back), list(dimensions), back)


@rule("pad")
def _pad(graph: Graph, out: Any, x: Value, fill: Value, *, padding_config: Any) -> Any:
    low, high, between = zip(*padding_config, strict=True)
    if set(between) != {0}:
        raise NotImplementedError("padding between the values")
    if {*low, *high} == {0}:
        return x
    result = graph("Pad", as_number(graph, x), graph.vector([*low, *high]), as_number(graph, fill))
    return as_type(graph, result, x.dtype)


@rule("top_k")
def _top(graph: Graph, out: Any, x: Value, *, k: Any, axis: int = -1, **_: Any) -> list[str]:
    return graph.with_results(2, "TopK", x, graph.vector([k]), axis=axis)


@rule("sort")
def _sort(graph: Graph, out: Any, *columns: Value, dimension: int, num_keys: int, **_: Any) -> Any:
    """ONNX's TopK keeps equal values in order, so it can sort by each key in turn, from the last."""
    size, results = graph.vector([columns[0].shape[dimension]]), list(columns)
    for key in reversed(range(num_keys)):
        _values, order = graph.with_results(
            2, "TopK", as_number(graph, results[key]), size, axis=dimension, largest=0
        )
        results = [
            Value(graph("GatherElements", x, order, axis=dimension), x.shape, x.dtype)
            for x in results
        ]
    return results


def _flat_places(
    starts: Array, *, whole: Sequence[Any], part: Sequence[Any], window: Sequence[Any], numbers: Any
) -> tuple[Array, Array]:
    """For each element of a gather's result, its place in the flattened operand, and whether its window lies inside.

    ``whole`` and ``part`` are the shapes of the operand and the result. The ``numbers`` are a gather's
    dimension numbers; a scatter's mean the same, in the same order.
    """
    window_axes, collapsed, indexed, operand_batch, starts_batch = map(list, numbers)
    batch_axes = [axis for axis in range(len(part)) if axis not in window_axes]
    sliced = [axis for axis in range(len(whole)) if axis not in collapsed + operand_batch]
    counted = dict(
        zip(
            sliced + operand_batch, window_axes + [batch_axes[x] for x in starts_batch], strict=True
        )
    )
    places, inside = jnp.zeros(part, jnp.int32), jnp.ones(part, bool)
    for axis, size in enumerate(whole):
        places *= size
        if axis in counted:
            places += lax.broadcasted_iota(jnp.int32, part, counted[axis])
        if axis in indexed:
            start = lax.index_in_dim(starts, indexed.index(axis), starts.ndim - 1, keepdims=False)
            start = lax.broadcast_in_dim(start.astype(jnp.int32), part, batch_axes)
            clipped = jnp.minimum(jnp.maximum(start, 0), size - window[axis])
            places, inside = places + clipped, inside & (clipped == start)
    return places, inside


@rule("gather")
def _gather(
    graph: Graph, out: Any, x: Value, starts: Value, *, dimension_numbers: Any, **how: Any
) -> Any:
    find = partial(
        _flat_places,
        whole=x.shape,
        part=out[0].shape,
        window=how["slice_sizes"],
        numbers=dimension_numbers,
    )
    is_filled = how["mode"] == lax.GatherScatterMode.FILL_OR_DROP
    places, *inside = in_jax(graph, lambda starts: find(starts)[: 1 + is_filled], starts)
    result = Value(graph("Gather", graph.reshape(x, [-1]), places), out[0].shape, x.dtype)
    if not is_filled:
        return result
    return in_jax(
        graph,
        lambda inside, x: jnp.where(inside, x, np.array(how["fill_value"], x.dtype)),
        *inside,
        result,
    )


def _scatter(
    adds: bool, graph: Graph, out: Any, x: Value, starts: Value, updates: Value, **how: Any
) -> str:
    if adds and graph.opset < SCATTER_ADD_OPSET:
        raise NeedsNewerOpsetError
    numbers, size = how["dimension_numbers"], math.prod(x.shape)
    sizes = (updates.shape[axis] for axis in numbers[0])
    window = [
        1 if axis in (*numbers[1], *numbers[3]) else next(sizes) for axis in range(len(x.shape))
    ]

    def flattened(x: Array, starts: Array, updates: Array) -> tuple[Array, ...]:
        """What lies outside goes to one more place at the end."""
        places, inside = _flat_places(
            starts, whole=x.shape, part=updates.shape, window=window, numbers=numbers
        )
        places = (
            places if how["mode"] == lax.GatherScatterMode.CLIP else jnp.where(inside, places, size)
        )
        return jnp.pad(x.ravel(), (0, 1)), places.ravel(), updates.ravel()

    operands = in_jax(graph, flattened, x, starts, updates)
    result = graph("ScatterElements", *operands, **({"reduction": "add"} if adds else {}))
    return graph.reshape(graph("Slice", result, [0], [-1]), x.shape)


RULES |= {"scatter": partial(_scatter, False), "scatter-add": partial(_scatter, True)}


@rule("dynamic_slice")
def _moving_slice(graph: Graph, out: Any, x: Value, *starts: Value, slice_sizes: Any) -> Any:
    axes = tuple(range(len(starts)))
    numbers = lax.GatherDimensionNumbers(axes, (), axes)
    return in_jax(
        graph,
        lambda x, *at: lax.gather(x, jnp.stack(at), numbers, slice_sizes, mode="clip"),
        x,
        *starts,
    )


@rule("dynamic_update_slice")
def _moving_update(graph: Graph, out: Any, x: Value, update: Value, *starts: Value) -> Any:
    axes = tuple(range(len(starts)))
    numbers = lax.ScatterDimensionNumbers(axes, (), axes)

    def updated(x: Array, update: Array, *at: Array) -> Array:
        return lax.scatter(x, jnp.stack(at), update, numbers, mode="clip")

    return in_jax(graph, updated, x, update, *starts)
