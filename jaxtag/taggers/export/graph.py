"""An ONNX graph under construction, whose values have the shapes that JAX traced.

Those shapes may be symbolic, such as ``(jets, 2*slots)``. Every float is float32 and every integer
int64, for which even old runtimes have all operators.
"""

import ast
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from onnx import helper, numpy_helper

# The operators of JAX's symbolic sizes.
ARITHMETIC = {ast.Add: "Add", ast.Sub: "Sub", ast.Mult: "Mul"}
FUNCTIONS = {"floordiv": "Div", "mod": "Mod", "max": "Max", "min": "Min"}


class Value(NamedTuple):
    """A tensor of the graph. ``known`` is its content, if that does not depend on the jets."""

    name: str
    shape: tuple[Any, ...]
    dtype: Any
    known: np.ndarray | None = None


def stored_as(dtype: Any) -> np.dtype:
    if dtype == np.bool_:
        return np.dtype(bool)
    return np.dtype(np.int64 if jnp.issubdtype(dtype, jnp.integer) else np.float32)


def onnx_type(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


class Graph:
    """``graph("Add", x, y)`` adds a node, and returns the name of its result."""

    def __init__(self, opset: int) -> None:
        self.opset = opset
        self.nodes: list[Any] = []
        self.outermost = self.nodes
        self.sizes: dict[str, str] = {}
        """For each symbolic size, the tensor of shape (1,) that holds it."""
        self.constants: dict[str, np.ndarray] = {}
        self._numbers = count()

    def new_name(self) -> str:
        return f"/{next(self._numbers)}"

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        return self.with_results(1, operator, *inputs, **attributes)[0]

    def with_results(
        self, results: int, operator: str, *inputs: Any, **attributes: Any
    ) -> list[str]:
        """An input is a name, a `Value`, or the content of a constant."""
        names = [self.new_name() for _ in range(results)]
        given = [x if isinstance(x, str) else self.value(x).name for x in inputs]
        self.nodes.append(helper.make_node(operator, given, names, **attributes))
        return names

    def value(self, content: Any) -> Value:
        if isinstance(content, Value):
            return content
        known, name = np.asarray(content), self.new_name()
        self.constants[name] = known.astype(stored_as(known.dtype))
        return Value(name, known.shape, known.dtype, known)

    def initialisers(self) -> list[Any]:
        """The constants that nodes use."""
        used = set(_inputs_of(self.nodes))
        return [
            numpy_helper.from_array(x, name) for name, x in self.constants.items() if name in used
        ]

    @contextmanager
    def writing_to(self, nodes: list[Any]) -> Iterator[list[Any]]:
        """New nodes go to this list, such as that of a loop's body."""
        outer, self.nodes = self.nodes, nodes
        try:
            yield nodes
        finally:
            self.nodes = outer

    def vector(self, sizes: Sequence[Any]) -> str:
        """A tensor of these sizes, which may be symbolic."""
        if all(isinstance(x, int | np.integer) for x in sizes):
            return self.value(np.array(sizes, np.int64)).name
        if (key := str([str(x) for x in sizes])) not in self.sizes:
            with self.writing_to(self.outermost):  # so that every loop sees it
                parts = [ast.parse(str(x).replace("^", "**"), mode="eval").body for x in sizes]
                self.sizes[key] = self("Concat", *map(self._size, parts), axis=0)
        return self.sizes[key]

    def _size(self, formula: ast.expr) -> str:
        match formula:
            case ast.Name(name):
                return self.sizes[name]
            case ast.Constant(int(number)):
                return self.vector([number])
            case ast.UnaryOp(ast.USub(), operand):
                return self("Mul", self._size(operand), [-1])
            case ast.BinOp(base, ast.Pow(), ast.Constant(int(power))):
                return self("ReduceProd", self("Expand", self._size(base), [power]))
            case ast.BinOp(left, operator, right):
                return self(ARITHMETIC[type(operator)], self._size(left), self._size(right))
            case ast.Call(ast.Name(name), [left, right]):
                a, b = self._size(left), self._size(right)
                if name == "floordiv":  # ONNX rounds towards zero
                    a = self("Sub", a, self("Mod", a, b))
                return self(FUNCTIONS[name], a, b)
        raise NotImplementedError(f"the size {ast.unparse(formula)}")

    def reshape(self, x: Any, shape: Sequence[Any]) -> str:
        return self("Reshape", x, self.vector(shape))

    def transpose(self, x: Any, order: Sequence[int]) -> Any:
        order = list(map(int, order))
        return x if order == sorted(order) else self("Transpose", x, perm=order)

    def cast(self, x: Any, dtype: Any) -> str:
        return self("Cast", x, to=onnx_type(dtype))


def _inputs_of(nodes: Sequence[Any]) -> Iterator[str]:
    for node in nodes:
        yield from node.input
        for attribute in node.attribute:
            yield from _inputs_of(attribute.g.node)
