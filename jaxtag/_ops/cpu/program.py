"""A list of the fused kernel's instructions under construction, with the memory that they need."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from jaxtag._ops.cpu.bridge import sum_of_tasks, task_count
from jaxtag._ops.cpu.interpreter import FIRST_ARRAY, FIRST_RESULT, STORE, interpret
from jaxtag._ops.cpu.products import FEW_ROWS
from jaxtag._ops.cpu.simd import LANES

JETS_PER_TASK = 16


class Value(NamedTuple):
    """A buffer that one instruction writes."""

    number: int
    of_pairs: bool
    width: int
    rows: int = 1
    """For each particle. Edges have one for each neighbour."""


NONE = Value(0, False, 0)


class Instruction(NamedTuple):
    operation: int
    outputs: Sequence[Value]
    inputs: Sequence[Value]
    numbers: Sequence[float]


def padded(x: Array, *multiples: int) -> Array:
    """With zeros that fill its last axes up to these multiples."""
    multiples = (1,) * (x.ndim - len(multiples)) + multiples
    return jnp.pad(x, [(0, -size % step) for size, step in zip(x.shape, multiples, strict=True)])


class Program:
    def __init__(self) -> None:
        self.instructions: list[Instruction] = []
        self.values = [NONE]
        self.weights: list[Array] = [jnp.zeros(LANES, np.float32)]
        self.arrays: list[Array] = []
        self.results: list[tuple[int, ...]] = []
        self.cleared = [0.0]
        """For the sums and each result, whether the kernel first fills it with zeros."""
        self.sums = LANES

    def new_value(self, of_pairs: bool, width: int, rows: int = 1) -> Value:
        self.values.append(Value(len(self.values), of_pairs, width, rows))
        return self.values[-1]

    def add(
        self,
        operation: int,
        outputs: Sequence[Value],
        inputs: Sequence[Value],
        numbers: Sequence[float] = (),
    ) -> None:
        self.instructions.append(Instruction(operation, outputs, inputs, numbers))

    def place_of_weights(self, weights: Array | None) -> int:
        """Where the kernel finds a matrix or a vector, with rows of whole vectors; −1 for none."""
        if weights is None:
            return -1
        self.weights.append(padded(weights, LANES).ravel())
        return sum(x.size for x in self.weights[:-1])

    def place_of_sums(self, size: int) -> int:
        self.sums += size
        return self.sums - size

    def number_of_array(self, array: Array) -> int:
        self.arrays.append(array)
        return FIRST_ARRAY + len(self.arrays) - 1

    def number_of_result(self, shape: tuple[int, ...], is_private: bool = False) -> int:
        self.results.append(shape)
        self.cleared.append(float(not is_private))
        return FIRST_RESULT + len(self.results) - 1

    def run(self, real: Float[Array, "jets slots"]) -> list[Array]:
        """The sums, and then the results."""
        tasks = task_count(len(real), JETS_PER_TASK)
        shapes = [jax.ShapeDtypeStruct(x, np.float32) for x in [(tasks, self.sums), *self.results]]
        needed = self._needed()
        operands = (_encoded(needed), self._allocate(needed), jnp.concatenate(self.weights))
        parts, *results = interpret(
            shapes, real, *operands, np.array(self.cleared, np.float32), *self.arrays, tasks=tasks
        )
        return [sum_of_tasks(parts), *results]

    def _needed(self) -> list[Instruction]:
        """The instructions that the results depend on."""
        needed, read = [], set[Value]()
        for instruction in reversed(self.instructions):
            if instruction.operation >= STORE or read.intersection(instruction.outputs):
                needed.append(instruction)
                read.update(instruction.inputs)
        return needed[::-1]

    def _allocate(self, instructions: list[Instruction]) -> Int[np.ndarray, "buffers 4"]:
        """Each value takes the most recently freed buffer of its size, which is still in the cache."""
        last_use = {
            x: i for i, step in enumerate(instructions) for x in (*step.outputs, *step.inputs)
        }
        free: dict[tuple[bool, int], list[int]] = defaultdict(list)
        table, ends = np.zeros((len(self.values), 4), np.int32), [0, 0]

        def room(value: Value) -> tuple[bool, int]:
            step = FEW_ROWS if value.of_pairs else LANES
            return value.of_pairs, (value.width + -value.width % step) * value.rows

        for index, instruction in enumerate(instructions):
            for value in instruction.outputs:
                if not free[room(value)]:
                    free[room(value)].append(ends[value.of_pairs])
                    ends[value.of_pairs] += room(value)[1]
                table[value.number] = (
                    value.of_pairs,
                    free[room(value)].pop(),
                    value.width,
                    value.rows,
                )
            for value in dict.fromkeys((*instruction.outputs, *instruction.inputs)):
                if last_use[value] == index and value is not NONE:
                    free[room(value)].append(int(table[value.number, 1]))
        return table


def _encoded(instructions: list[Instruction]) -> Int[np.ndarray, "instructions 9"]:
    code = np.zeros((len(instructions), 9), np.int32)
    for line, (operation, outputs, inputs, numbers) in zip(code, instructions, strict=True):
        line[0] = operation
        for first, values in (1, outputs), (3, inputs):
            line[first : first + len(values)] = [x.number for x in values]
        for place, number in enumerate(numbers, start=6):
            line.view(np.float32 if isinstance(number, float) else np.int32)[place] = number
    return code
