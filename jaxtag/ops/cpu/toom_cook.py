"""The transforms of Winograd's F(4, 5): four outputs of a five-tap filter from eight products.

In one dimension, ``y = OUTPUT ((FILTER g) * (INPUT d))``. See Lavin and Gray, arXiv:1509.09308.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.polynomial.polynomial import polyfromroots

from jaxtag.ops.cpu.simd import LANES, VECTOR, emit_call, emit_load, emit_store

OUTPUTS, TAPS = 4, 5
TILE = OUTPUTS + TAPS - 1
POINTS = np.array([1, -1, 2, -2, 0.5, -0.5, 0])  # and infinity


def _evaluation(terms: int) -> np.ndarray:
    """From a polynomial's coefficients to its values at the points."""
    return np.vstack([np.vander(POINTS, terms, increasing=True), np.eye(terms)[-1]])


_others = [np.delete(POINTS, index) for index in range(len(POINTS))]
_INPUT = np.array(
    [*(np.append(polyfromroots(roots), 0) for roots in _others), polyfromroots(POINTS)]
)
_OUTPUT = _evaluation(OUTPUTS).T
FILTER = _evaluation(TAPS) / np.append((POINTS[:, None] - _others).prod(axis=1), 1)[:, None]

# Sums and differences of the values at opposite points halve the work of every transform.
_PAIRS = np.eye(TILE)
_PAIRS[:6, :6] = np.kron(np.eye(3), [[1, 1], [1, -1]])
_INPUT_REST, _OUTPUT_REST = np.linalg.solve(_PAIRS, _INPUT), _OUTPUT @ np.linalg.inv(_PAIRS)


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


transform_input = _linear_map(_INPUT_REST, _PAIRS)
transform_output = _linear_map(_PAIRS, _OUTPUT_REST)
transpose_output = _linear_map(_OUTPUT_REST.T, _PAIRS)
transpose_input = _linear_map(_PAIRS, _INPUT_REST.T)
add_transpose_input = _linear_map(_PAIRS, _INPUT_REST.T, add=True)
