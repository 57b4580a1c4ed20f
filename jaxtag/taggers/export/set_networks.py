"""The PFN and the transformer in ONNX, following `jaxtag._ops.sets`."""

from typing import Any

import jax
import numpy as np

from jaxtag._ops import sets
from jaxtag.jets.particle_types import TYPES
from jaxtag.models.sets import FEATURES, USUAL_PARTICLES, SetNetwork, set_weights_of
from jaxtag.taggers.export.graph import INPUT, Graph, Shape

HALF = np.float32(0.5)


def _relu(graph: Graph, x: str, layer: sets.Dense) -> str:
    return graph("Relu", graph("Add", graph("MatMul", x, layer.kernel), layer.bias))


def _normalised(graph: Graph, x: str) -> str:
    square = graph("ReduceMean", graph("Mul", x, x), axes=[-1])
    return graph("Div", x, graph("Sqrt", graph("Add", square, np.float32(sets.NORM_EPSILON))))


def _pair_features(graph: Graph) -> str:
    def both(feature: int) -> list[str]:
        column = graph("Gather", INPUT, [feature], axis=2)
        return [graph("Unsqueeze", column, [axis]) for axis in (2, 1)]

    halves = [
        graph(function, graph("Mul", graph("Sub", *both(feature)), HALF))
        for function, feature in (("Sinh", sets.ETA), ("Sin", sets.PHI))
    ]
    square = graph("Mul", graph("Add", *(graph("Mul", x, x) for x in halves)), np.float32(4))
    square = graph("Add", square, np.float32(sets.LEAST_DISTANCE_SQUARED))
    distance, pt = graph("Mul", graph("Log", square), HALF), both(sets.LOG_PT)
    kt, mass = (graph("Add", distance, graph(operation, *pt)) for operation in ("Min", "Mean"))
    return graph("Concat", distance, kt, mass, axis=3)


def _block(graph: Graph, h: str, block: sets.Blocks, pairs: str, real: str) -> str:
    normalised = _normalised(graph, h)
    query, key, value = (
        graph(
            "Transpose",
            graph("Reshape", graph("MatMul", normalised, part), [0, 0, -1, sets.HEAD_SIZE]),
            perm=order,
        )
        for part, order in zip(
            np.split(block.query_key_value, 3, axis=1),
            ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]),
            strict=True,
        )
    )
    steering = graph("Transpose", graph("MatMul", pairs, block.pair_logits), perm=[0, 3, 1, 2])
    logits = graph("Add", graph("MatMul", query, key), steering)
    logits = graph("Where", graph("Unsqueeze", real, [1]), logits, np.float32(sets.FAR_BELOW))
    mixed = graph("Transpose", graph("MatMul", graph("Softmax", logits), value), perm=[0, 2, 1, 3])
    h = graph("Add", h, graph("MatMul", graph("Reshape", mixed, [0, 0, -1]), block.mix))
    return graph(
        "Add", h, graph("MatMul", _relu(graph, _normalised(graph, h), block.up), block.down)
    )


def set_network(graph: Graph, model: SetNetwork, inputs: Any) -> tuple[Shape, str]:
    from onnx import TensorProto

    features = FEATURES + (1 + len(TYPES)) * bool(inputs.types)
    layers, pair_layer, blocks = set_weights_of(model, graph.weights, features)
    shares = graph("Unsqueeze", graph("Gather", INPUT, sets.SHARE, axis=2), [1])
    h, real = INPUT, graph("Greater", shares, np.float32(0))
    if pair_layer:
        pairs = _relu(graph, _pair_features(graph), pair_layer)
        summed = graph("Squeeze", graph("MatMul", graph("Unsqueeze", shares, [1]), pairs), [2])
        h = graph("Concat", summed, h, axis=2)
    for layer in layers[:-1]:
        h = _relu(graph, h, layer)
    if blocks:
        for index in range(len(blocks.mix)):
            h = _block(graph, h, jax.tree.map(lambda x, i=index: x[i], blocks), pairs, real)
        h = _normalised(graph, h)
    if model.counts:
        plain = graph("Div", graph("Cast", real, to=TensorProto.FLOAT), np.float32(USUAL_PARTICLES))
        shares = graph("Concat", plain, shares, axis=1)
    sums = graph("Flatten", graph("MatMul", shares, _relu(graph, h, layers[-1])))
    return ["constituents", features], graph.dense_layers(sums, len(model.jet_nodes))
