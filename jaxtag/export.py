"""A trained network as an ONNX model."""

import json
from importlib.util import find_spec
from typing import Any

import numpy as np

from jaxtag import __version__
from jaxtag.bdt import Booster
from jaxtag.errors import JaxtagError
from jaxtag.files import PathLike, write_atomically
from jaxtag.models import FCN, GRU, ConvNet
from jaxtag.models.convnet import PADDING
from jaxtag.models.layers import STATISTICS
from jaxtag.ops.batch_norm import EPSILON
from jaxtag.particle_types import TYPES
from jaxtag.tagger import Tagger

OPSET, IR_VERSION = 17, 8
INPUT, OUTPUT = "inputs", "score"
Shape = list[int | str]


class _Graph:
    """Nodes in order. Operands are the names of earlier results, or constants."""

    def __init__(self, weights: dict[str, Any]) -> None:
        self.weights = weights
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def __call__(self, operation: str, *operands: Any, result: int = 0, **attributes: Any) -> str:
        from onnx import helper, numpy_helper

        names = []
        for operand in operands:
            if not isinstance(operand, str):
                self.constants.append(
                    numpy_helper.from_array(np.asarray(operand), f"constant_{len(self.constants)}")
                )
            names.append(operand if isinstance(operand, str) else self.constants[-1].name)
        name = f"{operation}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operation, names, [""] * result + [name], **attributes))
        return name

    def dense(self, x: str, layer: str) -> str:
        return self("Gemm", x, self.weights[layer]["kernel"], self.weights[layer]["bias"])

    def norm(self, x: str, layer: str) -> str:
        own, seen = self.weights[layer], self.weights[STATISTICS][layer]
        return self(
            "BatchNormalization",
            x,
            own["scale"],
            own["bias"],
            seen["mean"],
            seen["variance"],
            epsilon=EPSILON,
        )


def _convnet(graph: _Graph, model: ConvNet, inputs: Any) -> tuple[Shape, str]:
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
    x = graph("Flatten", x)
    for layer in range(model.dense_layers):
        x = graph("Relu", graph.dense(x, f"dense_{layer}"))
    return [inputs.size, inputs.size], graph.dense(x, "output")


def _fcn(graph: _Graph, model: FCN, inputs: Any) -> tuple[Shape, str]:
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


def _gru(graph: _Graph, model: GRU, inputs: Any) -> tuple[Shape, str]:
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


BUILDERS: dict[type, Any] = {ConvNet: _convnet, FCN: _fcn, GRU: _gru}


def export_onnx(tagger: Tagger, path: PathLike) -> str:
    """Write a model from ``tagger.inputs(jets)`` to each jet's score. Returns its account of the input."""
    if isinstance(tagger.model, Booster):
        raise JaxtagError("only networks can be exported to ONNX, and this tagger is a BDT")
    if not find_spec("onnx"):
        raise JaxtagError("exporting needs the onnx package: pip install onnx")
    from onnx import TensorProto, checker, helper

    tagger.require_weights()
    graph = _Graph(tagger.weights)
    shape, logits = BUILDERS[type(tagger.model)](graph, tagger.model, tagger.inputs)
    graph("Gather", graph("Softmax", logits), 1, axis=1)
    graph.nodes[-1].output[0] = OUTPUT

    account = (
        f"{INPUT}: float32 ({', '.join(map(str, ['jets', *shape]))}). {tagger.inputs.explain()}"
    )
    given = helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, ["jets", *shape], account)
    score = helper.make_tensor_value_info(
        OUTPUT, TensorProto.FLOAT, ["jets"], "Each jet's signal probability."
    )
    model = helper.make_model(
        helper.make_graph(graph.nodes, "tagger", [given], [score], graph.constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="jaxtag",
        producer_version=__version__,
        doc_string=account,
    )
    helper.set_model_props(
        model, {name: json.dumps(part) for name, part in tagger.describe().items()}
    )
    checker.check_model(model)
    write_atomically(path, model.SerializeToString())
    return account
