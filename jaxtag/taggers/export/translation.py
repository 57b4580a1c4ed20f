"""From a JAX function to ONNX nodes, one primitive at a time. Calls and loops are here, and the other rules beside."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend.core import Literal
from jax.interpreters.partial_eval import dce_jaxpr
from onnx import TensorProto, helper

from jaxtag._utils.errors import JaxtagError
from jaxtag.taggers.export.graph import Graph, Value, onnx_type, stored_as

Rule = Callable[..., Any]
RULES: dict[str, Rule] = {}
"""By primitive. ``rule(graph, out, *operands, **parameters)`` gives the results, whose shapes are in ``out``."""

SMALL = 64  # values; a constant may grow to so many when it is worked out in advance


def rule(*primitives: str) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(primitives, function))
        return function

    return register


def in_jax(graph: Graph, function: Callable[..., Any], *operands: Value) -> list[Value]:
    """Add the nodes of a JAX function, which lets a rule be written in terms of simpler primitives."""
    like = [jax.ShapeDtypeStruct(x.shape, x.dtype) for x in operands]
    return translate(graph, jax.make_jaxpr(function)(*like), operands)


def needed_part(traced: Any) -> tuple[Any, list[bool]]:
    """A jaxpr without the work that no result needs, and which of its inputs that still reads."""
    jaxpr = getattr(traced, "jaxpr", traced)
    return dce_jaxpr(jaxpr, [True] * len(jaxpr.outvars))


def translate(graph: Graph, traced: Any, operands: Sequence[Any]) -> list[Value]:
    """Add the nodes of a jaxpr, and return its results."""
    jaxpr, is_read = needed_part(traced)
    values = dict(
        zip(jaxpr.constvars, map(graph.value, getattr(traced, "consts", ())), strict=True)
    )
    values |= zip(
        jaxpr.invars, (x for x, read in zip(operands, is_read, strict=True) if read), strict=True
    )

    def value_of(atom: Any) -> Value:
        if isinstance(atom, Literal):
            return graph.value(np.asarray(atom.val, atom.aval.dtype))
        return values[atom]

    for equation in jaxpr.eqns:
        out = [x.aval for x in equation.outvars]
        results = _apply(graph, equation, out, list(map(value_of, equation.invars)))
        results = results if isinstance(results, list) else [results]
        for variable, like, x in zip(equation.outvars, out, results, strict=True):
            named = Value(x, (), None) if isinstance(x, str) else graph.value(x)
            values[variable] = named._replace(shape=like.shape, dtype=like.dtype)
    return list(map(value_of, jaxpr.outvars))


def _apply(graph: Graph, equation: Any, out: list[Any], operands: list[Value]) -> Any:
    name, parameters = equation.primitive.name, equation.params
    called = parameters.get("jaxpr", parameters.get("call_jaxpr", parameters.get("call")))
    if called is not None and name not in RULES:  # jit, custom rules and checkpoints
        return translate(graph, called, operands)
    if len(out) == 1 and 0 in out[0].shape:  # Reshape would read the 0 as "the same as before"
        return np.zeros([x if isinstance(x, int) else 1 for x in out[0].shape], out[0].dtype)
    if operands and all(x.known is not None for x in operands) and _is_small(out, operands):
        with jax.core.eval_context():
            return equation.primitive.bind(*(x.known for x in operands), **parameters)
    try:
        if name not in RULES:
            raise NotImplementedError
        return RULES[name](graph, out, *operands, **parameters)
    except NotImplementedError as error:
        raise JaxtagError(
            f"this tagger uses JAX's operation {name}{f' with {error}' if str(error) else ''}, "
            "which has no translation to ONNX"
        ) from error


def _is_small(out: list[Any], operands: list[Value]) -> bool:
    limit = max(sum(math.prod(x.shape) for x in operands), SMALL)
    is_fixed = all(isinstance(size, int) for x in out for size in x.shape)
    return is_fixed and all(x.size <= limit for x in out)


@rule("platform_index")
def _platform(graph: Graph, out: Any, *, platforms: Sequence[Any]) -> Any:
    """The form for a TPU if there is one, which has no scatter; or else the portable one."""
    return np.int32(next(i for i, names in enumerate(platforms) if names is None or "tpu" in names))


@rule("cond")
def _cond(graph: Graph, out: Any, index: Value, *operands: Value, branches: Any, **_: Any) -> Any:
    if index.known is not None:
        return translate(graph, branches[int(index.known)], operands)
    results = zip(*(translate(graph, x, operands) for x in branches), strict=True)
    return [in_jax(graph, jax.lax.select_n, index, *cases)[0] for cases in results]


def _loop(
    graph: Graph,
    limits: tuple[Any, Any],
    start: Sequence[Value],
    body: Callable[[Value, list[Value]], tuple[Any, list[Value]]],
) -> list[str]:
    """``limits`` are the number of turns and the first condition.

    ``body(turn, carried)`` gives the next condition, and the carried values followed by any to be stacked.
    """
    turn, go_on = Value(graph.new_name(), (), np.int32), Value(graph.new_name(), (), np.bool_)
    carried = [Value(graph.new_name(), x.shape, x.dtype) for x in start]
    with graph.writing_to([]) as nodes:
        condition, results = body(turn, carried)
        outputs = [x._replace(name=graph("Identity", x)) for x in (condition or go_on, *results)]

    def declared(x: Value) -> Any:
        return helper.make_tensor_value_info(
            x.name, onnx_type(stored_as(x.dtype)), [None] * len(x.shape)
        )

    inputs = [
        helper.make_tensor_value_info(turn.name, TensorProto.INT64, []),
        *map(declared, [go_on, *carried]),
    ]
    inner = helper.make_graph(nodes, graph.new_name(), inputs, list(map(declared, outputs)))
    return graph.with_results(len(results), "Loop", *limits, *start, body=inner)


@rule("scan")
def _scan(
    graph: Graph, out: Any, *operands: Value, jaxpr: Any, length: Any, reverse: bool, **_: Any
) -> Any:
    # What is scanned over, or stacked, has one axis more than it has in the body.
    fixed = sum(
        len(x.shape) == y.aval.ndim for x, y in zip(operands, jaxpr.jaxpr.invars, strict=True)
    )
    carries = sum(x.ndim == y.aval.ndim for x, y in zip(out, jaxpr.jaxpr.outvars, strict=True))
    constants, start, rows = (
        operands[: fixed - carries],
        operands[fixed - carries : fixed],
        operands[fixed:],
    )

    def in_order(x: Any) -> Any:
        return RULES["rev"](graph, None, x, dimensions=[0]) if reverse else x

    ordered = list(map(in_order, rows))

    def body(turn: Value, carried: list[Value]) -> Any:
        row = [
            Value(graph("Gather", x, turn), y.shape[1:], y.dtype)
            for x, y in zip(ordered, rows, strict=True)
        ]
        return None, translate(graph, jaxpr, [*constants, *carried, *row])

    results = _loop(graph, (graph.reshape(graph.vector([length]), []), True), start, body)
    return [*results[:carries], *map(in_order, results[carries:])]


@rule("while")
def _while(
    graph: Graph,
    out: Any,
    *operands: Value,
    cond_jaxpr: Any,
    body_jaxpr: Any,
    cond_nconsts: int,
    **_: Any,
) -> Any:
    constants, start = operands[cond_nconsts : -len(out)], operands[-len(out) :]

    def unfinished(carried: Sequence[Value]) -> Value:
        """Under ``vmap``, there is a condition for each jet."""
        return translate(graph, cond_jaxpr, [*operands[:cond_nconsts], *carried])[0]

    def any_unfinished(carried: Sequence[Value]) -> Value:
        return in_jax(graph, jax.numpy.any, unfinished(carried))[0]

    def where(condition: Any, new: Any, old: Any) -> Any:
        return jax.lax.select(
            jax.lax.broadcast_in_dim(condition, new.shape, range(condition.ndim)), new, old
        )

    def body(turn: Value, carried: list[Value]) -> Any:
        condition, results = (
            unfinished(carried),
            translate(graph, body_jaxpr, [*constants, *carried]),
        )
        results = [
            in_jax(graph, where, condition, *pair)[0] for pair in zip(results, carried, strict=True)
        ]
        return any_unfinished(results), results

    return _loop(graph, ("", any_unfinished(start)), start, body)
