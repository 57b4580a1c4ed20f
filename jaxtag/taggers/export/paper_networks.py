"""The ConvNet, FCN and GRU in ONNX. Each function returns the shape of a jet's input, and the logits."""

from typing import Any

import numpy as np

from jaxtag._ops.conv_stack import PADDING
from jaxtag.jets.particle_types import TYPES
from jaxtag.models import FCN, GRU, ConvNet
from jaxtag.taggers.export.graph import INPUT, Graph, Shape


def convnet(graph: Graph, model: ConvNet, inputs: Any) -> tuple[Shape, str]:
    x = graph("Unsqueeze", INPUT, [1])
    for block in range(model.blocks):
        if block and model.pool_size:
            x = graph(
                "MaxPool", x, kernel_shape=[model.pool_size] * 2, strides=[model.pool_size] * 2
            )
        for layer in range(model.layers_per_block):
            own = graph.weights[f"conv_{block}_{layer}"]
            x = graph(
                "Relu",
                graph(
                    "Conv", x, own["kernel"].transpose(3, 2, 0, 1), own["bias"], pads=[PADDING] * 4
                ),
            )
    return [inputs.size, inputs.size], graph.dense_layers(graph("Flatten", x), model.dense_layers)


def fcn(graph: Graph, model: FCN, inputs: Any) -> tuple[Shape, str]:
    x = graph("Transpose", INPUT, perm=[0, 3, 1, 2])
    for block in range(len(model.channels)):
        x = graph(
            "Relu",
            graph.norm(
                graph("Conv", x, graph.weights[f"conv_{block}"].transpose(3, 2, 0, 1)),
                f"norm_{block}",
            ),
        )
    logits = graph.dense(graph("Flatten", graph("GlobalAveragePool", x)), "output")
    return [inputs.size, inputs.size, 2 * len(TYPES) if inputs.types else 2], logits


def gru(graph: Graph, model: GRU, inputs: Any) -> tuple[Shape, str]:
    from onnx import TensorProto

    def in_onnx_order(matrix: np.ndarray) -> np.ndarray:
        reset, update, candidate = np.split(matrix, 3, axis=1)
        return np.hstack([update, reset, candidate]).T[None]

    reset, update, recurrent, candidate = np.split(graph.weights["bias"], 4)
    bias = np.concatenate([update, reset, candidate, 0 * update, 0 * reset, recurrent])[None]
    real = graph("Greater", graph("Gather", INPUT, 0, axis=2), np.float32(0))
    lengths = graph("ReduceSum", graph("Cast", real, to=TensorProto.INT32), [1], keepdims=0)
    kernels = (in_onnx_order(graph.weights[name]) for name in ("kernel", "recurrent_kernel"))
    final = model.output == "final"
    steps = graph("Transpose", INPUT, perm=[1, 0, 2])
    states = graph(
        "GRU",
        steps,
        *kernels,
        bias,
        lengths,
        result=int(final),
        hidden_size=model.units,
        linear_before_reset=1,
    )
    x = graph("Flatten", graph("Transpose", states, perm=[1, 0, 2] if final else [2, 0, 1, 3]))
    for layer in range(2):
        x = graph("Relu", graph.dense(graph.norm(x, f"norm_{layer}"), f"dense_{layer}"))
    return [inputs.length or "constituents", len(graph.weights["kernel"])], graph.dense(x, "logits")
