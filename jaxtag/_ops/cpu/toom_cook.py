"""The transforms of Winograd's algorithm: four outputs of a filter from ``taps + 3`` products.

In one dimension, ``y = output((filter g) * input(d))``. See Lavin and Gray, arXiv:1509.09308.
"""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from numba import types
from numba.extending import intrinsic
from numpy.polynomial.polynomial import polyfromroots

from jaxtag._ops.cpu.simd import LANES, VECTOR, emit_call, emit_load, emit_store

OUTPUTS = 4
POINTS = np.array([1, -1, 2, -2, 0.5, -0.5, 0])  # as many as are needed, and then infinity


class Transforms(NamedTuple):
    """The filter's is a matrix. The others are intrinsics ``(target, start, stride, source, start, stride)``."""

    filter: Float[np.ndarray, "products taps"]
    input: Any
    output: Any
    transposed_output: Any
    transposed_input: Any
    add_transposed_input: Any


def transforms(taps: int) -> Transforms:
    """For four or five taps."""
    points = POINTS[: OUTPUTS + taps - 2]
    others = [np.delete(points, index) for index in range(len(points))]
    interpolation = np.array(
        [*(np.append(polyfromroots(x), 0) for x in others), polyfromroots(points)]
    )

    def evaluation(terms: int) -> np.ndarray:
        return np.vstack([np.vander(points, terms, increasing=True), np.eye(terms)[-1]])

    # Sums and differences of the values at opposite points halve the work of every transform.
    pairs = np.eye(len(points) + 1)
    pairs[:6, :6] = np.kron(np.eye(3), [[1, 1], [1, -1]])
    before, after = (
        np.linalg.solve(pairs, interpolation),
        evaluation(OUTPUTS).T @ np.linalg.inv(pairs),
    )
    return Transforms(
        evaluation(taps) / np.append((points[:, None] - others).prod(axis=1), 1)[:, None],
        _linear_map(before, pairs),
        _linear_map(pairs, after),
        _linear_map(after.T, pairs),
        _linear_map(pairs, before.T),
        _linear_map(pairs, before.T, add=True),
    )


def _linear_map(*matrices: np.ndarray, add: bool = False) -> Any:
    """The intrinsic that takes strided vectors through the matrices in turn, and stores or adds them."""

    def combine(builder: Any, row: np.ndarray, values: list[Any]) -> Any:
        (weight, value), *rest = (
            (VECTOR([w] * LANES), x) for w, x in zip(row.tolist(), values, strict=True) if w
        )
        total = builder.fmul(weight, value)
        for term in rest:
            total = emit_call(builder, f"fmuladd.v{LANES}f32", VECTOR, *term, total)
        return total

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> None:
        target, source = (
            context.make_array(signature.args[i])(context, builder, args[i]).data for i in (0, 3)
        )

        def offset(start: Any, stride: Any, index: int) -> Any:
            return builder.add(start, builder.mul(stride, stride.type(index)))

        values = [
            emit_load(builder, source, offset(args[4], args[5], i))
            for i in range(matrices[0].shape[1])
        ]
        for matrix in matrices:
            values = [combine(builder, row, values) for row in matrix.round(12)]
        for index, value in enumerate(values):
            at = offset(args[1], args[2], index)
            emit_store(
                builder,
                builder.fadd(value, emit_load(builder, target, at)) if add else value,
                target,
                at,
            )

    def typed(_: Any, target: Any, to: Any, step: Any, source: Any, at: Any, stride: Any) -> Any:
        n = types.int64
        return types.void(target, n, n, source, n, n), codegen

    return intrinsic(typed)
