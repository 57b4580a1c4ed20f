"""A trained network as an ONNX model."""

import json
from importlib.util import find_spec
from typing import Any

import numpy as np

from jaxtag import __version__
from jaxtag._utils.errors import JaxtagError
from jaxtag._utils.files import PathLike
from jaxtag._utils.writing import write_atomically
from jaxtag.bdt import Booster
from jaxtag.models import FCN, GRU, PFN, ConvNet, Transformer
from jaxtag.taggers.export.graph import INPUT, Graph
from jaxtag.taggers.export.paper_networks import convnet, fcn, gru
from jaxtag.taggers.export.set_networks import set_network
from jaxtag.taggers.tagger import Tagger

OPSET, IR_VERSION = 17, 8
OUTPUT = "score"


BUILDERS: dict[type, Any] = {
    ConvNet: convnet,
    FCN: fcn,
    GRU: gru,
    PFN: set_network,
    Transformer: set_network,
}


def export_onnx(tagger: Tagger, path: PathLike) -> str:
    """Write a model from ``tagger.inputs(jets)`` to each jet's score. Returns its account of the input."""
    if isinstance(tagger.model, Booster):
        raise JaxtagError("only networks can be exported to ONNX, and this tagger is a BDT")
    if not find_spec("onnx"):
        raise JaxtagError("exporting needs the onnx package: pip install onnx")
    from onnx import TensorProto, checker, helper

    tagger.require_weights()
    graph = Graph(tagger.weights)
    shape, logits = BUILDERS[type(tagger.model)](graph, tagger.model, tagger.inputs)
    scores = graph("Gather", graph("Softmax", logits), 1, axis=1)
    largest = graph(
        "ReduceMax", graph("Abs", INPUT), axes=list(range(1, len(shape) + 1)), keepdims=0
    )
    graph("Where", graph("Greater", largest, np.float32(0)), scores, np.float32(np.nan))
    graph.nodes[-1].output[0] = OUTPUT

    account = (
        f"{INPUT}: float32 ({', '.join(map(str, ['jets', *shape]))}). {tagger.inputs.explain()}"
    )
    given = helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, ["jets", *shape], account)
    score = helper.make_tensor_value_info(
        OUTPUT, TensorProto.FLOAT, ["jets"], "Each jet's signal probability; NaN for an empty jet."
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
