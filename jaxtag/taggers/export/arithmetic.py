"""Rules for primitives that compute: element by element, in sums, and in products."""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxtag.taggers.export.graph import Graph, Value, stored_as
from jaxtag.taggers.export.translation import RULES, in_jax, rule

SAME_NAME = "abs acos acosh add asin asinh atan atanh ceil cos cosh erf exp floor log max min mul neg sign sin"
OPERATORS = {
    name: name.title() for name in [*SAME_NAME.split(), "sinh", "sqrt", "sub", "tan", "tanh"]
} | {
    "add_any": "Add",
    "logistic": "Sigmoid",
    "eq": "Equal",
    "lt": "Less",
    "le": "LessOrEqual",
    "gt": "Greater",
    "ge": "GreaterOrEqual",
}
REDUCTIONS = {"sum": "Sum", "prod": "Prod", "max": "Max", "min": "Min", "or": "Max", "and": "Min"}


def _atan2(y: Array, x: Array) -> Array:
    angle = jnp.arctan(y / jnp.where(x == 0, 1, x)) + jnp.where(
        x < 0, jnp.where(y < 0, -np.pi, np.pi), 0
    )
    return jnp.where(x == 0, jnp.sign(y) * (np.pi / 2), angle)


IN_JAX: dict[str, Callable[..., Array]] = {
    "atan2": _atan2,
    "cbrt": lambda x: jnp.sign(x) * jnp.abs(x) ** (1 / 3),
    "clamp": lambda low, x, high: lax.min(lax.max(x, low), high),
    "erfc": lambda x: 1 - lax.erf(x),
    "exp2": lambda x: jnp.exp(x * math.log(2)),
    "expm1": lambda x: jnp.where(jnp.abs(x) < 1e-2, x + x * x / 2 + x * x * x / 6, jnp.exp(x) - 1),
    "is_finite": lambda x: jnp.abs(x) < np.inf,
    "log1p": lambda x: jnp.where(jnp.abs(x) < 1e-2, x - x * x / 2 + x * x * x / 3, jnp.log(1 + x)),
    "ne": lambda x, y: ~lax.eq(x, y),
    "rsqrt": lambda x: 1 / jnp.sqrt(x),
    "square": lambda x: x * x,
}


def as_number(graph: Graph, x: Value) -> Any:
    """Few operators take booleans."""
    return graph.cast(x, np.int64) if x.dtype == np.bool_ else x


def as_type(graph: Graph, x: str, dtype: Any) -> str:
    """The inverse of `as_number`."""
    return graph.cast(x, bool) if dtype == np.bool_ else x


def _elementwise(operator: str, graph: Graph, out: Any, *operands: Value, **_: Any) -> str:
    result = graph(operator, *(as_number(graph, x) for x in operands))
    return graph.cast(result, bool) if out[0].dtype == operands[0].dtype == np.bool_ else result


def _logical(operator: str, graph: Graph, out: Any, *operands: Value) -> str:
    if out[0].dtype != np.bool_:
        raise NotImplementedError("integers")
    return graph(operator, *operands)


def _in_jax(
    function: Callable[..., Array], graph: Graph, out: Any, *operands: Value, **_: Any
) -> Any:
    return in_jax(graph, function, *operands)


def _reduce(
    operator: str, graph: Graph, out: Any, x: Value, *, axes: Sequence[int], **_: Any
) -> Any:
    if not axes:
        return x
    if operator == "ReduceSum" and graph.opset >= 13:
        return graph(operator, x, graph.vector(axes), keepdims=0)
    result = graph(operator, as_number(graph, x), axes=list(map(int, axes)), keepdims=0)
    return as_type(graph, result, x.dtype)


def _place_of_extreme(
    operator: str, graph: Graph, out: Any, x: Value, *, axes: Sequence[int], **_: Any
) -> str:
    values = x if stored_as(x.dtype) == np.float32 else graph.cast(x, np.int32)
    return graph(operator, values, axis=int(axes[0]), keepdims=0)


RULES |= {name: partial(_elementwise, operator) for name, operator in OPERATORS.items()}
RULES |= {name: partial(_logical, name.title()) for name in ("and", "or", "xor", "not")}
RULES |= {name: partial(_in_jax, function) for name, function in IN_JAX.items()}
RULES |= {f"reduce_{name}": partial(_reduce, f"Reduce{x}") for name, x in REDUCTIONS.items()}
RULES |= {f"arg{name}": partial(_place_of_extreme, f"Arg{name.title()}") for name in ("max", "min")}


@rule("convert_element_type")
def _convert(graph: Graph, out: Any, x: Value, **_: Any) -> Any:
    wanted = stored_as(out[0].dtype)
    return x if wanted == stored_as(x.dtype) else graph.cast(x, wanted)


def _divisor(graph: Graph, y: Value) -> Value:
    """An integer division by 0, which JAX allows, would crash the runtime."""
    if stored_as(y.dtype) == np.float32 or (y.known is not None and y.known.all()):
        return y
    return in_jax(graph, lambda y: jnp.where(y == 0, 1, y), y)[0]


@rule("div")
def _divide(graph: Graph, out: Any, x: Value, y: Value) -> str:
    return graph("Div", x, _divisor(graph, y))


@rule("rem")
def _remainder(graph: Graph, out: Any, x: Value, y: Value) -> str:
    return graph("Mod", x, _divisor(graph, y), fmod=1)


@rule("pow")
def _power(graph: Graph, out: Any, x: Value, y: Value) -> str:
    return graph("Pow", x, graph.cast(y, np.float32))


@rule("integer_pow")
def _integer_power(graph: Graph, out: Any, x: Value, *, y: int) -> Any:
    def power(x: Array) -> Array:
        product = reduce(lax.mul, [x] * abs(y) or [jnp.ones_like(x)])
        return product if y >= 0 else 1 / product

    return in_jax(graph, power, x)


@rule("round")
def _round(graph: Graph, out: Any, x: Value, *, rounding_method: Any) -> Any:
    if rounding_method == lax.RoundingMethod.TO_NEAREST_EVEN:
        return graph("Round", x)
    return in_jax(graph, lambda x: jnp.sign(x) * jnp.floor(jnp.abs(x) + 0.5), x)


@rule("select_n")
def _select(graph: Graph, out: Any, which: Value, *cases: Value) -> str:
    result = as_number(graph, cases[0])
    for number, case in enumerate(cases[1:], start=1):
        chosen = which if which.dtype == np.bool_ else graph("Equal", which, number)
        result = graph("Where", chosen, as_number(graph, case), result)
    return as_type(graph, result, out[0].dtype)


@rule("cumsum")
def _running_sum(graph: Graph, out: Any, x: Value, *, axis: int, reverse: bool) -> str:
    return graph("CumSum", x, axis, reverse=int(reverse))


@rule("dot_general")
def _product(graph: Graph, out: Any, *operands: Value, dimension_numbers: Any, **_: Any) -> str:
    matrices = []
    for side, (x, summed, batch) in enumerate(zip(operands, *dimension_numbers, strict=True)):
        free = [axis for axis in range(len(x.shape)) if axis not in (*summed, *batch)]
        groups = [batch, summed, free] if side else [batch, free, summed]
        ordered = graph.transpose(
            graph.cast(x, stored_as(out[0].dtype)), [axis for axes in groups for axis in axes]
        )
        sizes = [math.prod(x.shape[axis] for axis in axes) for axes in groups]
        matrices.append(graph.reshape(ordered, sizes if batch else sizes[1:]))
    return graph.reshape(graph("MatMul", *matrices), out[0].shape)


def _padded(graph: Graph, x: Value, fill: float, padding: Sequence[Any]) -> Value:
    edges = [(low, high, 0) for low, high in padding]
    return in_jax(graph, lambda x: lax.pad(x, jnp.array(fill, x.dtype), edges), x)[0]


@rule("conv_general_dilated")
def _convolve(
    graph: Graph, out: Any, x: Value, kernel: Value, *, dimension_numbers: Any, **how: Any
) -> Any:
    if set(how["lhs_dilation"]) - {1} or how["batch_group_count"] != 1:
        raise NotImplementedError("a transposed kernel")
    input_axes, kernel_axes, output_axes = dimension_numbers
    padding = dict(zip(input_axes[2:], how["padding"], strict=True))
    x = _padded(graph, x, 0, [padding.get(axis, (0, 0)) for axis in range(len(x.shape))])
    result = graph(
        "Conv",
        graph.transpose(x, input_axes),
        graph.transpose(kernel, kernel_axes),
        strides=list(how["window_strides"]),
        dilations=list(how["rhs_dilation"]),
        group=how["feature_group_count"],
    )
    return graph.transpose(result, np.argsort(output_axes).tolist())


def _pool(largest: bool, graph: Graph, out: Any, x: Value, **how: Any) -> Any:
    window, strides = how["window_dimensions"], how["window_strides"]
    if {*how["base_dilation"], *how["window_dilation"]} - {1}:
        raise NotImplementedError("dilation")
    x = _padded(graph, x, -np.inf if largest else 0, how["padding"])
    pooled = [axis for axis, pair in enumerate(zip(window, strides, strict=True)) if pair != (1, 1)]
    if not pooled:
        return x
    order = [*(axis for axis in range(len(x.shape)) if axis not in pooled), *pooled]
    result = graph(
        "MaxPool" if largest else "AveragePool",
        graph.reshape(graph.transpose(x, order), [-1, 1, *(x.shape[axis] for axis in pooled)]),
        kernel_shape=[window[axis] for axis in pooled],
        strides=[strides[axis] for axis in pooled],
    )
    result = result if largest else graph("Mul", result, float(math.prod(window)))
    return graph.transpose(
        graph.reshape(result, [out[0].shape[axis] for axis in order]), np.argsort(order).tolist()
    )


RULES |= {"reduce_window_max": partial(_pool, True), "reduce_window_sum": partial(_pool, False)}
