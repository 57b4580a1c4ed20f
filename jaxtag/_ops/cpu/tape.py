"""The fused kernel's operations, each with the instructions for its value and for its gradients."""

import math
from collections.abc import Callable, Collection, Sequence
from functools import partial
from itertools import accumulate

import jax
import jax.numpy as jnp
from jax import Array
from jax.extend.core import Var

from jaxtag._ops.cpu import interpreter as op
from jaxtag._ops.cpu.products import FEW_ROWS
from jaxtag._ops.cpu.program import NONE, Program, Value, padded
from jaxtag._ops.cpu.simd import LANES
from jaxtag._ops.cpu.tiles import COLUMNS, ROWS
from jaxtag._ops.fusion import PAIRS_OR_EDGES

Backward = Callable[[Value], None]
"""Given the gradient of a result, it adds to those of the inputs."""


def _up(size: int, multiple: int) -> int:
    return size + -size % multiple


def _stretch_of_sums(start: int, size: int, results: list[Array]) -> Array:
    return results[0][start : start + size]


class Tape:
    """``arrays`` are XLA's values, of which the ``varied`` ones need gradients."""

    def __init__(
        self, arrays: dict[Var, Array], varied: Collection[Var], private: Collection[Var]
    ) -> None:
        self.program, self.arrays, self.varied, self.private = Program(), arrays, varied, private
        self._steps: dict[Value, Backward] = {}
        """For each value that depends on a varied array, in the order of the instructions."""
        self._gradients: dict[Value, Value] = {}
        self._readers: list[tuple[Var, Callable[[list[Array]], Array]]] = []
        """How to find an array's gradient, or a term of it, in the kernel's results."""

    def emit(
        self, operation: int, like: Value, inputs: Sequence[Value], numbers: Sequence[float] = ()
    ) -> Value:
        """An instruction with one output, of the same kind and width as ``like``."""
        output = self.program.new_value(*like[1:])
        self.program.add(operation, [output], inputs, numbers)
        return output

    def add_gradient(self, x: Value, term: Value) -> None:
        if x in self._gradients:
            term = self.emit(op.AFFINE, x, [term, self._gradients[x]], [1.0])
        self._gradients[x] = term

    def gradients(self, real: Array) -> dict[Var, Array]:
        """Run the tape backwards from the gradients added so far, and give those of the varied arrays."""
        for value, backward in reversed(self._steps.items()):
            if value in self._gradients:
                backward(self._gradients[value])
        results, found = self.program.run(real), dict[Var, Array]()
        for x, read in self._readers:
            found[x] = found[x] + read(results) if x in found else read(results)
        return found

    def _record(self, y: Value, backward: Backward, *inputs: Value | Var | None) -> Value:
        """Instructions for gradients that nothing needs are dropped later."""
        if any(x in (self._steps if isinstance(x, Value) else self.varied) for x in inputs):
            self._steps[y] = backward
        return y

    def _pass_back(
        self, x: Value, operation: int, inputs: Sequence[Value], numbers: Sequence[float] = ()
    ) -> None:
        self.add_gradient(x, self.emit(operation, x, inputs, numbers))

    def _sum(
        self, operation: int, inputs: Sequence[Value], shape: tuple[int, ...]
    ) -> Callable[[list[Array]], Array]:
        """An instruction that sums over all jets into an array of this shape, and how to read that."""
        shape = (*shape, LANES) if inputs[0].of_pairs else shape
        start = self.program.place_of_sums(math.prod(shape))
        self.program.add(operation, [], inputs, [start])

        def read(results: list[Array]) -> Array:
            sums = results[0][start : start + math.prod(shape)].reshape(shape)
            return sums.sum(axis=-1) if inputs[0].of_pairs else sums

        return read

    def _vector_gradient(self, vector: Var | None, terms: Value) -> None:
        if vector is not None and vector in self.varied:
            read = self._sum(op.ADD_SUMS, [terms], (_up(terms.width, LANES),))
            self._readers.append((vector, lambda results: read(results)[: terms.width]))

    def _kernel_gradient(self, kernel: Var, x: Value, dy: Value) -> None:
        def tiles(a: Value, b: Value) -> tuple[int, int]:
            rows, columns = (ROWS, COLUMNS) if x.of_pairs else (FEW_ROWS, LANES)
            return _up(a.width, rows), _up(b.width, columns)

        is_turned = x.of_pairs and math.prod(tiles(dy, x)) < math.prod(tiles(x, dy))
        a, b = (dy, x) if is_turned else (x, dy)
        read = self._sum(op.ADD_PRODUCTS, [a, b], tiles(a, b))

        def gradient(results: list[Array]) -> Array:
            sums = read(results)[: a.width, : b.width]
            return sums.T if is_turned else sums

        self._readers.append((kernel, gradient))

    def _weights(self, *weights: Var | None) -> list[int]:
        return [
            self.program.place_of_weights(None if x is None else self.arrays[x]) for x in weights
        ]

    def load(self, x: Var, shape: tuple[int, ...], of_pairs: bool) -> Value:
        """An array of particles, pairs or edges, broadcast to the shape. One number per slot is one feature."""

        def broadcast(array: Array) -> Array:
            return jnp.broadcast_to(array, shape)

        def backward(dy: Value) -> None:
            number = self.program.number_of_result(shape, x in self.private)
            self.program.add(op.STORE, [], [dy], [number])
            summed = jax.linear_transpose(broadcast, self.arrays[x])
            self._readers.append((x, lambda results: summed(results[number])[0]))

        like = Value(0, False, shape[-1] if len(shape) > 2 else 1)
        if len(shape) == PAIRS_OR_EDGES:
            like = like._replace(of_pairs=True) if of_pairs else like._replace(rows=shape[2])
        number = self.program.number_of_array(broadcast(self.arrays[x]))
        return self._record(self.emit(op.LOAD, like, [], [number]), backward, x)

    def dense(self, x: Value, kernel: Var, bias: Var | None, relu: bool) -> Value:
        def backward(dy: Value) -> None:
            dy = self.emit(op.GATE, y, [dy, y]) if relu else dy
            self._vector_gradient(bias, dy)
            if kernel in self.varied:
                self._kernel_gradient(kernel, x, dy)
            if x in self._steps:
                turned = self.program.place_of_weights(self.arrays[kernel].T)
                inputs = [dy, self._gradients.get(x, NONE)]
                self._gradients[x] = self.emit(op.DENSE, x, inputs, [turned, -1])

        like = x._replace(width=kernel.aval.shape[1])
        y = self.emit(op.DENSE, like, [x], [*self._weights(kernel, bias), relu])
        return self._record(y, backward, x, kernel, bias)

    def rescale(self, x: Value, scale: Var, bias: Var | None, relu: bool) -> Value:
        def backward(dy: Value) -> None:
            stride = _up(x.width, LANES)
            sums = self.program.place_of_sums(2 * stride)
            self._pass_back(x, op.RESCALE_BACKWARD, [dy, x, y if relu else NONE], [places[0], sums])
            for vector, start in (scale, sums), (bias, sums + stride):
                if vector in self.varied:
                    self._readers.append((vector, partial(_stretch_of_sums, start, x.width)))

        places = self._weights(scale, bias)
        y = self.emit(op.RESCALE, x, [x], [*places, relu])
        return self._record(y, backward, x, scale, bias)

    def unpool(self, x: Value, gradient: Array, pooling: int) -> None:
        numbers = [self.program.number_of_array(padded(gradient, LANES)), pooling]
        if pooling == op.MAXIMUM:
            self._pass_back(x, op.UNPOOL, [x], numbers)
        else:
            inputs = [x if pooling == op.SQUARES else NONE, self._gradients.get(x, NONE)]
            self._gradients[x] = self.emit(op.UNPOOL, x, inputs, numbers)

    def normalise(self, x: Value, centred: bool, epsilon: float) -> Value:
        if centred or x.width % LANES:
            x = self._centre(x, centred)
        y, sizes = (self.program.new_value(False, width, x.rows) for width in (x.width, 1))
        self.program.add(op.NORMALISE, [y, sizes], [x], [float(epsilon)])
        return self._record(
            y, lambda dy: self._pass_back(x, op.NORMALISE_BACKWARD, [dy, y, sizes]), x
        )

    def _centre(self, x: Value, subtracts_mean: bool) -> Value:
        numbers = [0, 0, subtracts_mean]
        y = self.emit(op.CENTRE, x, [x], numbers)
        return self._record(y, lambda dy: self._pass_back(x, op.CENTRE, [dy], numbers), x)

    def attend(self, projected: Value, bias: Value, heads: int) -> Value:
        def with_planes(operation: int, width: int, *inputs: Value) -> list[Value]:
            outputs = [self.program.new_value(False, width), self.program.new_value(True, heads)]
            self.program.add(operation, outputs, inputs)
            return outputs

        def backward(dy: Value) -> None:
            gradients = with_planes(op.ATTEND_BACKWARD, projected.width, dy, projected, weights)
            self.add_gradient(projected, gradients[0])
            if bias is not NONE:
                self.add_gradient(bias, gradients[1])

        y, weights = with_planes(op.ATTEND, projected.width // 3, projected, bias)
        return self._record(y, backward, projected, bias)

    def outer_sum(self, own: Value, other: Value) -> Value:
        def backward(dy: Value) -> None:
            self._pass_back(own, op.SUM_PARTNERS, [dy])
            self._pass_back(other, op.SUM_LANES, [dy])

        y = self.emit(op.SPREAD, own._replace(of_pairs=True), [own, NONE, other])
        return self._record(y, backward, own, other)

    def sum_pairs(self, pairs: Value, weights: Value) -> Value:
        y = self.emit(op.SUM_PARTNERS, pairs._replace(of_pairs=False), [pairs, weights])
        return self._record(y, lambda dy: self._pass_back(pairs, op.SPREAD, [dy, weights]), pairs)

    def weighted_sums(self, weights: Value, values: Value) -> Value:
        def backward(dy: Value) -> None:
            self._pass_back(weights, op.WEIGHTS_BACKWARD, [dy, values])
            self._pass_back(values, op.VALUES_BACKWARD, [dy, weights])

        like = values._replace(width=weights.width * values.width)
        y = self.emit(op.WEIGHTED_SUMS, like, [weights, values])
        return self._record(y, backward, weights, values)

    def gather(self, own: Value, other: Value, neighbours: Value, count: int) -> Value:
        def backward(dy: Value) -> None:
            if own is not NONE:
                self._pass_back(own, op.SUM_EDGES, [dy])
            if other is not NONE:
                self._pass_back(other, op.SCATTER, [dy, neighbours])

        like = Value(0, False, own.width or other.width, count)
        return self._record(
            self.emit(op.GATHER, like, [own, other, neighbours]), backward, own, other
        )

    def sum_edges(self, edges: Value) -> Value:
        y = self.emit(op.SUM_EDGES, edges._replace(rows=1), [edges])
        return self._record(y, lambda dy: self._pass_back(edges, op.GATHER, [dy]), edges)

    def concatenate(self, parts: Sequence[Value]) -> Value:
        def backward(dy: Value) -> None:
            for part, start in zip(parts, starts, strict=True):
                self._pass_back(part, op.PLACE, [dy], [-start])

        *starts, width = accumulate((x.width for x in parts), initial=0)
        y = NONE
        for part, start in zip(parts, starts, strict=True):
            y = self.emit(op.PLACE, part._replace(width=width), [part, y], [start])
        return self._record(y, backward, *parts)

    def affine(self, x: Value, factor: float, added: Value | float = 0.0) -> Value:
        def backward(dy: Value) -> None:
            self.add_gradient(
                x, dy if factor == 1 else self.emit(op.AFFINE, x, [dy], [factor, 0.0])
            )
            if other is not NONE:
                self.add_gradient(other, dy)

        other, offset = (added, 0.0) if isinstance(added, Value) else (NONE, added)
        return self._record(
            self.emit(op.AFFINE, x, [x, other], [factor, offset]), backward, x, other
        )

    def multiply(self, a: Value, b: Value) -> Value:
        def backward(dy: Value) -> None:
            self._pass_back(a, op.MULTIPLY, [dy, b])
            self._pass_back(b, op.MULTIPLY, [dy, a])

        return self._record(self.emit(op.MULTIPLY, a, [a, b]), backward, a, b)

    def scale_rows(self, x: Value, factors: Value) -> Value:
        def backward(dy: Value) -> None:
            self._pass_back(x, op.SCALE_ROWS, [dy, factors])
            self._pass_back(factors, op.ROW_PRODUCTS, [dy, x])

        return self._record(self.emit(op.SCALE_ROWS, x, [x, factors]), backward, x, factors)

    def relu(self, x: Value) -> Value:
        y = self.emit(op.GATE, x, [x, x])
        return self._record(y, lambda dy: self._pass_back(x, op.GATE, [dy, y]), x)

    def logistic(self, x: Value) -> Value:
        def backward(dy: Value) -> None:
            rest = self.emit(op.AFFINE, y, [y], [-1.0, 1.0])
            self._pass_back(x, op.MULTIPLY, [dy, self.emit(op.MULTIPLY, y, [y, rest])])

        y = self.emit(op.LOGISTIC, x, [x])
        return self._record(y, backward, x)
