"""Turning a run of particle operations into the fused kernel's instructions, forwards and backwards.

The backward pass repeats the forward one, jet by jet, which costs less than keeping its values in memory.
"""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import reduce
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_derivatives import SymbolicZero
from jax.extend.core import Var

from jaxtag._ops.cpu import interpreter as op
from jaxtag._ops.cpu.program import NONE, Value
from jaxtag._ops.cpu.simd import LANES
from jaxtag._ops.cpu.tape import Tape
from jaxtag._ops.fusion import GEOMETRY, PAIRS_OR_EDGES, PARTICLES, TAKE_PAIRS, Node


def run_nodes(
    nodes: Sequence[Node],
    inputs: Sequence[Var],
    outputs: Sequence[Var],
    private: Collection[Var],
    portable: Callable[..., list[Array]],
    real: Array,
    arrays: Sequence[Array],
) -> list[Array]:
    """The ``outputs`` of the nodes, for the mask ``real`` and the ``arrays`` of the ``inputs``.

    The padding of ``private`` values, and of their gradients, is left as it is found.
    """
    geometry = {x for node in nodes for x in node.inputs[GEOMETRY.get(node.operation, slice(0))]}

    def translate(arrays: Sequence[Array], varied: Collection[Var] = ()) -> _Translation:
        return _Translation(
            nodes, outputs, Tape(dict(zip(inputs, arrays, strict=True)), varied, private)
        )

    @jax.custom_vjp
    def run(real: Array, *arrays: Array) -> list[Array]:
        return translate(arrays).results(real)

    def forward(real: Any, *arrays: Any) -> tuple[list[Array], Any]:
        values = [x.value for x in arrays]
        # A pytree's structure carries statically which gradients are wanted.
        return run(real.value, *values), (
            real.value,
            values,
            [() if x.perturbed else None for x in arrays],
        )

    def backward(saved: Any, cotangents: list[Any]) -> tuple[Any, ...]:
        real, arrays, markers = saved
        varied = {x for x, marker in zip(inputs, markers, strict=True) if marker is not None}
        cotangents = [
            jnp.zeros(x.shape, x.dtype) if isinstance(x, SymbolicZero) else x for x in cotangents
        ]
        if varied & geometry:
            return None, *jax.vjp(lambda *x: portable(real, *x), *arrays)[1](cotangents)
        if all(x.ndim < PARTICLES for x in cotangents) and varied.isdisjoint(private):
            # A jet whose sums get no gradient adds nothing, and is skipped like an empty one.
            real *= jnp.hstack(cotangents).astype(bool).any(axis=1, keepdims=True)
        gradients = translate(arrays, varied).gradients(real, cotangents)
        return None, *map(gradients.get, inputs)

    run.defvjp(forward, backward, symbolic_zeros=True)
    return run(real, *arrays)


class _Translation:
    """The nodes as instructions on a tape. Each operation is the method of its name."""

    def __init__(
        self,
        nodes: Sequence[Node],
        outputs: Sequence[Var],
        tape: Tape,
    ) -> None:
        self.tape, self.outputs = tape, outputs
        self.values: dict[Any, Value] = {}
        self.pools: dict[Var, int] = {}
        """How each pooled output is pooled."""
        uses = Counter([*outputs, *(x for node in nodes for x in node.inputs)])
        # A layer whose only reader is a ReLU applies it itself.
        self.rectified = {
            x.inputs[0] for x in nodes if x.operation == "relu" and uses[x.inputs[0]] == 1
        }
        self.rectified &= {
            x.output for x in nodes if x.operation in ("dense", "pair_dense", "rescale")
        }
        for self.node in nodes:
            self.values[self.node.output] = getattr(self, self.node.operation)(*self.node.inputs)

    def results(self, real: Array) -> list[Array]:
        program = self.tape.program
        for x in self.outputs:
            value, shape = self.values[x], x.aval.shape
            if x in self.pools:
                result = program.number_of_result((shape[0], shape[1] + -shape[1] % LANES))
                program.add(op.POOL, [], [value], [result, self.pools[x]])
            else:
                program.add(
                    op.STORE, [], [value], [program.number_of_result(shape, x in self.tape.private)]
                )
        results = program.run(real)[1:]
        return [y[..., : x.aval.shape[-1]] for x, y in zip(self.outputs, results, strict=True)]

    def gradients(self, real: Array, cotangents: Sequence[Array]) -> dict[Var, Array]:
        tape = self.tape
        # Pools come last, since they add to a gradient as they go.
        for x, cotangent in sorted(
            zip(self.outputs, cotangents, strict=True), key=lambda x: x[0] in self.pools
        ):
            value = self.values[x]
            if x in self.pools:
                tape.unpool(value, cotangent, self.pools[x])
            else:
                tape.add_gradient(
                    value, tape.emit(op.LOAD, value, [], [tape.program.number_of_array(cotangent)])
                )
        return tape.gradients(real)

    def _value(self, x: Var, shape: tuple[int, ...] | None = None) -> Value:
        """A node's result, or else XLA's array, broadcast to the shape."""
        of_pairs = self.node.of_pairs or self.node.operation in TAKE_PAIRS
        key = x if x in self.values else (x, shape or x.aval.shape, of_pairs)
        if key not in self.values:
            self.values[key] = self.tape.load(*key)
        return self.values[key]

    def _like_output(self, x: Var) -> Value:
        shape = self.node.output.aval.shape
        of_edges = len(shape) == PAIRS_OR_EDGES and not self.node.of_pairs
        if of_edges and shape != x.aval.shape == (*shape[:2], 1, shape[3]):
            return self.tape.gather(self._value(x), NONE, NONE, shape[2])
        return self._value(x, shape)

    def dense(self, x: Var, kernel: Var, bias: Var | None = None) -> Value:
        return self.tape.dense(self._value(x), kernel, bias, self.node.output in self.rectified)

    pair_dense = dense

    def normalise(self, x: Var) -> Value:
        return self.tape.normalise(self._value(x), **self.node.settings)

    def rescale(self, x: Var, scale: Var, bias: Var | None = None) -> Value:
        return self.tape.rescale(self._value(x), scale, bias, self.node.output in self.rectified)

    def pair_features(self, *coordinates: Var) -> Value:
        return self.tape.emit(
            op.PAIR_FEATURES, Value(0, True, 3), list(map(self._value, coordinates))
        )

    def outer_sum(self, own: Var, other: Var) -> Value:
        return self.tape.outer_sum(self._value(own), self._value(other))

    def sum_pairs(self, pairs: Var, weights: Var) -> Value:
        return self.tape.sum_pairs(self._value(pairs), self._value(weights))

    def weighted_sums(self, weights: Var, values: Var) -> Value:
        return self.tape.weighted_sums(self._value(weights), self._value(values))

    def gather(self, other: Var, neighbours: Var, own: Var | None = None) -> Value:
        added = NONE if own is None else self._value(own)
        return self.tape.gather(
            added, self._value(other), self._value(neighbours), neighbours.aval.shape[2]
        )

    def reduce_sum(self, edges: Var) -> Value:
        return self.tape.sum_edges(self._value(edges))

    def attend(self, projected: Var, bias: Var | None = None) -> Value:
        logits = NONE if bias is None else self._value(bias)
        return self.tape.attend(self._value(projected), logits, **self.node.settings)

    def pool(self, x: Var) -> Value:
        self.pools[self.node.output] = op.POOLINGS.index(self.node.settings["by"])
        return self._value(x)

    def concatenate(self, *parts: Var) -> Value:
        return self.tape.concatenate(list(map(self._value, parts)))

    def relu(self, x: Var) -> Value:
        return self._value(x) if x in self.rectified else self.tape.relu(self._value(x))

    def logistic(self, x: Var) -> Value:
        return self.tape.logistic(self._value(x))

    def silu(self, x: Var) -> Value:
        return self.tape.multiply(self._value(x), self.logistic(x))

    def tanh(self, x: Var) -> Value:
        doubled = self.tape.affine(self._value(x), 2.0)
        return self.tape.affine(self.tape.logistic(doubled), 2.0, -1.0)

    def neg(self, x: Var) -> Value:
        return self.mul(x, -1.0)

    def square(self, x: Var) -> Value:
        return self.mul(x, x)

    def integer_pow(self, x: Var) -> Value:
        return reduce(self.tape.multiply, [self._value(x)] * self.node.settings["y"])

    def add(self, a: Any, b: Any, sign: float = 1.0) -> Value:
        if isinstance(b, float):
            return self.tape.affine(self._like_output(a), 1.0, sign * b)
        other = a if isinstance(a, float) else self._like_output(a)
        return self.tape.affine(self._like_output(b), sign, other)

    def sub(self, a: Any, b: Any) -> Value:
        return self.add(a, b, -1.0)

    def div(self, a: Var, b: float) -> Value:
        return self.mul(a, 1 / b)

    def mul(self, a: Any, b: Any) -> Value:
        shape = self.node.output.aval.shape
        if isinstance(a, float) or a.aval.shape != shape:
            a, b = b, a
        if isinstance(b, float):
            return self.tape.affine(self._value(a), b)
        if len(shape) == PARTICLES and shape != b.aval.shape == (*shape[:2], 1):
            return self.tape.scale_rows(self._value(a), self._value(b))
        return self.tape.multiply(self._value(a), self._like_output(b))
