"""Finding the runs of particle operations in a function, and giving each run to one CPU kernel.

The function is traced, and its equations are put in levels. Odd levels are fused: they hold the
operations of `jaxtag._ops.particles`, and simple arithmetic on their results. XLA runs the even
levels, so whatever a network does between two layers is done as written.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend.core import ClosedJaxpr, JaxprEqn, Literal, Var, jaxpr_as_fun

from jaxtag._ops.lowering import lower, uses_cpu_kernels
from jaxtag._ops.particles import TRACED_AS

PARTICLES, PAIRS_OR_EDGES = 3, 4  # the ranks of their arrays
KEEP_ZEROS = ("relu", "silu", "tanh", "neg", "square", "integer_pow")
ARITHMETIC = (*KEEP_ZEROS, "logistic", "add", "sub", "mul", "div", "concatenate", "reduce_sum")
GIVE_PAIRS = ("pair_features", "outer_sum", "pair_dense")
TAKE_PAIRS = ("pair_dense", "sum_pairs", "weighted_sums", "attend")
# The kernel has no gradients for these inputs, which training does not need.
GEOMETRY = {"pair_features": slice(None), "sum_pairs": slice(1, None)}


class Node(NamedTuple):
    """An equation that the kernel can run."""

    operation: str
    inputs: Sequence[Any]
    """Variables of the jaxpr, or numbers."""
    output: Var
    settings: dict[str, Any]
    mask: Var
    is_stored: bool
    """Whether the kernel can hand its result to XLA, which needs the padding to be 0."""
    equation: JaxprEqn
    of_pairs: bool


def fused(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make a function run its consecutive particle layers as one CPU kernel, without the padding.

    `Tagger` does this for every network. Use it where you call ``model.apply`` yourself. The result
    is the same up to rounding. On a GPU or a TPU, and with `lowerings` off, nothing changes.

    Args:
        function: Any JAX function whose positional arguments are arrays, or pytrees of them.

    Returns:
        A function with the same arguments and results.

    Example:
        >>> logits = jax.jit(fused(model.apply))(variables, x)
    """

    def run(*arguments: Any, **settings: Any) -> Any:
        if not uses_cpu_kernels():
            return function(*arguments, **settings)
        traced, shapes = jax.make_jaxpr(lambda *x: function(*x, **settings), return_shape=True)(
            *arguments
        )
        results = _evaluate(traced, jax.tree.leaves(arguments))
        return jax.tree.unflatten(jax.tree.structure(shapes), results)

    return run


def _evaluate(traced: ClosedJaxpr, arguments: list[Any]) -> list[Any]:
    jaxpr = traced.jaxpr
    values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*traced.consts, *arguments], strict=True))

    def run(equations: list[JaxprEqn], known: dict[Var, Any], wanted: list[Var]) -> list[Any]:
        inputs = _free_variables(equations)
        effects = frozenset(effect for equation in equations for effect in equation.effects)
        part = jaxpr.replace(
            constvars=[],
            invars=inputs,
            outvars=wanted,
            eqns=equations,
            effects=effects,
            debug_info=jaxpr.debug_info.with_unknown_names(),
        )
        return jaxpr_as_fun(ClosedJaxpr(part, []))(*(known[x] for x in inputs))

    def run_fused(nodes: list[Node], wanted: list[Var]) -> list[Any]:
        equations, mask = [node.equation for node in nodes], nodes[0].mask
        inputs = [x for x in _free_variables(equations) if x is not mask]

        def portable(real: Array, *arrays: Array) -> list[Any]:
            return run(equations, dict(zip(inputs, arrays, strict=True)) | {mask: real > 0}, wanted)

        def cpu(real: Array, *arrays: Array) -> list[Any]:
            from jaxtag._ops.cpu.fused_layers import run_nodes

            return run_nodes(nodes, inputs, wanted, private, portable, real, arrays)

        operands = (jnp.asarray(values[x], jnp.float32) for x in (mask, *inputs))
        return lower(portable, cpu, *operands)

    parts = _schedule(jaxpr.eqns, jaxpr.outvars)
    if not any(isinstance(steps[0], Node) for steps, _ in parts):
        return jaxpr_as_fun(traced)(*arguments)
    private = _private_values(parts, jaxpr.outvars)
    for steps, wanted in parts:
        is_fused = isinstance(steps[0], Node)
        results = run_fused(steps, wanted) if is_fused else run(steps, values, wanted)
        values |= zip(wanted, results, strict=True)
    return [x.val if isinstance(x, Literal) else values[x] for x in jaxpr.outvars]


def _private_values(parts: list[tuple[list[Any], list[Var]]], results: list[Any]) -> set[Var]:
    """What only kernels of one mask write and read. Nothing reads its padding, which so need not be cleared."""
    masks: dict[Var, set[Var | None]] = defaultdict(set)
    for steps, wanted in parts:
        nodes = [x for x in steps if isinstance(x, Node)]
        mask = nodes[0].mask if nodes and not any(x.operation in GEOMETRY for x in nodes) else None
        for x in (*wanted, *_free_variables([x.equation for x in nodes] or steps)):
            masks[x].add(mask)
    stored = {x for _, wanted in parts for x in wanted if x.aval.ndim >= PARTICLES}
    stored -= {x for x in results if isinstance(x, Var)}
    return {x for x in stored if len(masks[x]) == 1 and None not in masks[x]}


def _variables(equations: Sequence[JaxprEqn]) -> list[Var]:
    """All that the equations read, each once and in order."""
    return list(dict.fromkeys(x for eqn in equations for x in eqn.invars if isinstance(x, Var)))


def _free_variables(equations: Sequence[JaxprEqn]) -> list[Var]:
    """What the equations read, and do not compute themselves."""
    computed = {x for equation in equations for x in equation.outvars}
    return [x for x in _variables(equations) if x not in computed]


def _schedule(equations: list[JaxprEqn], results: list[Any]) -> list[tuple[list[Any], list[Var]]]:
    """The parts to run in turn: each is XLA's equations or a kernel's nodes, and the values that it must give."""
    nodes: dict[Var, Node] = {}
    level: dict[Var, int] = defaultdict(int)
    source = {x: equation for equation in equations for x in equation.outvars}
    place = {id(equation): index for index, equation in enumerate(equations)}
    # By level, and then by mask, which is None for XLA.
    wanted: dict[int, dict[Var | None, dict[Var, None]]] = defaultdict(lambda: defaultdict(dict))

    def after(x: Var, mask: Var | None) -> int:
        """The first level at which a node of this mask, or XLA, can read a value."""
        return level[x] + (x in nodes and (nodes[x].mask is not mask or x.aval.ndim < PARTICLES))

    def require(x: Var) -> None:
        if x in nodes and nodes[x].is_stored:
            wanted[level[x]][nodes[x].mask][x] = None
        elif x in source:
            wanted[after(x, None)][None][x] = None

    for equation in equations:
        node = _as_node(equation, nodes)
        mask = node.mask if node else None
        earliest = max((after(x, mask) for x in _variables([equation])), default=0)
        if node:
            nodes[node.output] = node
        level |= dict.fromkeys(equation.outvars, earliest + (earliest % 2 != bool(node)))
    if not nodes or any(equation.effects for equation in equations if not equation.outvars):
        return []  # a call such as debug.print keeps its place
    for x in results:
        if isinstance(x, Var):
            require(x)

    def is_computed_in(x: Var, at: int, mask: Var | None) -> bool:
        if mask is None:
            return x in source and after(x, None) == at and not (x in nodes and nodes[x].is_stored)
        if x not in nodes or nodes[x].mask is not mask or x.aval.ndim < PARTICLES:
            return False
        is_cheaper_to_repeat = nodes[x].of_pairs or nodes[x].operation == "gather"
        return level[x] == at or is_cheaper_to_repeat or not nodes[x].is_stored

    parts = []
    for at in reversed(range(max(level.values()) + 2)):
        for mask, outputs in list(wanted[at].items()):
            inside, waiting = set(outputs), list(outputs)
            while waiting:
                for x in _variables([source[waiting.pop()]]):
                    if not is_computed_in(x, at, mask):
                        require(x)
                    elif x not in inside:
                        inside.add(x)
                        waiting.append(x)
            steps = {place[id(source[x])]: nodes[x] if mask else source[x] for x in inside}
            parts.append(([steps[index] for index in sorted(steps)], list(outputs)))
    return parts[::-1]


def _as_node(equation: JaxprEqn, nodes: dict[Var, Node]) -> Node | None:
    """The equation as the kernel's operation, if it is one."""
    name = str(equation.params.get("name", equation.primitive.name))
    if name == "custom_jvp_call":  # the form of a ReLU; `_is_jaxs_own` tells whether it is one
        name = "relu"
    if len(equation.outvars) != 1 or not (name in TRACED_AS or name in ARITHMETIC):
        return None
    (output,), operands = equation.outvars, list(equation.invars)
    mask = operands.pop(0) if name in TRACED_AS else None
    arrays = [x.aval for x in (output, *operands)]
    if not all(x.dtype == np.float32 and isinstance(x.size, int) and x.size for x in arrays):
        return None
    if any(isinstance(x, Literal) and x.aval.ndim for x in equation.invars):
        return None
    inputs: list[Any] = [float(x.val) if isinstance(x, Literal) else x for x in operands]
    if mask is None:
        return _arithmetic_node(name, inputs, equation, nodes)
    operation, settings = TRACED_AS[name]
    # Pairs and edges have the same rank, and different places in the kernel's memory.
    kinds = {nodes[x].of_pairs for x in inputs if x in nodes and x.aval.ndim == PAIRS_OR_EDGES}
    ranks = [x.ndim for x in arrays]
    if mask.aval.ndim != 2 or max(ranks) > PAIRS_OR_EDGES or kinds - {operation in TAKE_PAIRS}:
        return None
    return Node(operation, inputs, output, settings, mask, True, equation, operation in GIVE_PAIRS)


def _arithmetic_node(
    name: str, inputs: list[Any], equation: JaxprEqn, nodes: dict[Var, Node]
) -> Node | None:
    (output,), settings = equation.outvars, equation.params
    shape, own = output.aval.shape, [nodes[x] for x in inputs if x in nodes]
    if not own or any(x.output.aval.ndim < PARTICLES or x.mask is not own[0].mask for x in own):
        return None
    of_pairs = own[0].of_pairs
    if any(x.of_pairs != of_pairs for x in own):
        return None
    if name == "reduce_sum":
        is_possible = not of_pairs and len(shape) == PARTICLES and tuple(settings["axes"]) == (2,)
    elif name == "concatenate":
        is_possible = settings["dimension"] + 1 == len(shape)
    else:
        # Only a product of particles' features may have a factor of width 1.
        narrow = (*shape[:2], 1) if name == "mul" and len(shape) == PARTICLES else shape
        shapes = {x.output.aval.shape for x in own}
        is_possible = shapes <= {shape, narrow} and shape in shapes
    is_possible &= name != "div" or (isinstance(inputs[1], float) and inputs[1] != 0)
    is_possible &= name != "integer_pow" or settings["y"] in (2, 3)
    is_possible &= name not in ("relu", "silu") or _is_jaxs_own(name, equation)
    zeros = [x in nodes and nodes[x].is_stored for x in inputs]
    keeps_zeros = name != "logistic" and (any(zeros) if name in ("mul", "div") else all(zeros))
    node = Node(name, inputs, output, settings, own[0].mask, keeps_zeros, equation, of_pairs)
    return node if is_possible else None


def _is_jaxs_own(name: str, equation: JaxprEqn) -> bool:
    """Whether a call is to this activation of `jax.nn`, and not to a user's function of the same name."""
    if len(equation.invars) != 1:
        return False
    shape = jax.ShapeDtypeStruct(equation.invars[0].aval.shape, np.float32)
    (expected,) = jax.make_jaxpr(lambda x: getattr(jax.nn, name)(x))(shape).eqns
    bodies = (str(x.params.get("jaxpr", x.params.get("call_jaxpr"))) for x in (equation, expected))
    return len(set(bodies)) == 1
