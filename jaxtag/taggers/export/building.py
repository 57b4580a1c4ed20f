"""A JAX function of one jet as a whole ONNX model, for any numbers of jets and slots."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.export
import numpy as np
from onnx import helper

from jaxtag.taggers.export.graph import Graph, Value, onnx_type, stored_as
from jaxtag.taggers.export.indexing import SCATTER_ADD_OPSET, NeedsNewerOpsetError
from jaxtag.taggers.export.signature import OUTPUT, Input
from jaxtag.taggers.export.translation import needed_part, translate

OPSET = 12  # the first with comparisons and extremes of integers


def build_model(function: Callable[..., Any], inputs: Sequence[Input], fewest_slots: int) -> Any:
    """``function`` takes one jet's ``inputs``, with at least so many slots, and returns its scores."""
    jets, slots = jax.export.symbolic_shape("jets, slots", constraints=[f"slots >= {fewest_slots}"])
    like = [jax.ShapeDtypeStruct((jets, slots)[: len(x.axes)], x.dtype) for x in inputs]
    traced = jax.make_jaxpr(jax.vmap(function))(*like)
    try:
        return _model(Graph(OPSET), traced, inputs, fewest_slots)
    except NeedsNewerOpsetError:
        return _model(Graph(SCATTER_ADD_OPSET), traced, inputs, fewest_slots)


def _model(graph: Graph, traced: Any, inputs: Sequence[Input], fewest_slots: int) -> Any:
    axes, given = inputs[0].axes, graph("Shape", inputs[0].name)
    shape = graph("Max", given, [1, fewest_slots][: len(axes)])
    graph.sizes |= {name: graph("Gather", shape, [axis]) for axis, name in enumerate(axes)}

    def padded(x: Input) -> str:
        """With zeros up to the traced shape. ONNX's Pad would refuse an input without values."""
        result = graph.cast(x.name, stored_as(x.dtype))
        for axis, name in enumerate(x.axes):
            own = graph("Shape", result)
            missing = graph("Sub", graph.sizes[name], graph("Gather", own, [axis]))
            room = graph("ScatterElements", own, [axis], missing)
            zeros = graph.cast(graph("ConstantOfShape", room), stored_as(x.dtype))
            result = graph("Concat", result, zeros, axis=axis)
        return result

    kept = [
        x
        for x, is_read in zip(inputs, needed_part(traced)[1], strict=True)
        if is_read or not x.is_optional
    ]
    operands = [
        Value(padded(x), like.shape, x.dtype) if x in kept else None
        for x, like in zip(inputs, traced.in_avals, strict=True)
    ]
    (scores,) = translate(graph, traced, operands)
    graph("Slice", scores, [0], graph("Gather", given, [0]))
    graph.nodes[-1].output[0] = OUTPUT

    declared = [
        helper.make_tensor_value_info(x.name, onnx_type(x.dtype), x.axes, x.meaning) for x in kept
    ]
    output = helper.make_tensor_value_info(
        OUTPUT, onnx_type(np.float32), ["jets", *scores.shape[1:]]
    )
    opsets = [helper.make_opsetid("", graph.opset)]
    return helper.make_model(
        helper.make_graph(graph.nodes, "tagger", declared, [output], graph.initialisers()),
        opset_imports=opsets,
        ir_version=helper.find_min_ir_version_for(opsets),
    )
