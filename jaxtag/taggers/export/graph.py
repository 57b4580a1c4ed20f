"""An ONNX graph under construction."""

from typing import Any

import numpy as np

from jaxtag._ops.batch_norm import EPSILON
from jaxtag.models.layers import STATISTICS

INPUT = "inputs"
Shape = list[int | str]


class Graph:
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

    def dense_layers(self, x: str, count: int) -> str:
        """The logits, after this many layers with ReLU."""
        for layer in range(count):
            x = self("Relu", self.dense(x, f"dense_{layer}"))
        return self.dense(x, "output")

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
