"""Compiling for an A100 that is not there, and counting what the program would launch."""

import os
import re
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.experimental.topologies import get_topology_desc
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxtag import JaxtagError
from jaxtag.training.sharding import AXIS

# The fields of XLA's GpuDeviceInfoProto, for the card with 40 GB.
A100 = {
    "core_count": 108,
    "fpus_per_core": 64,
    "clock_rate_ghz": 1.41,
    "threads_per_warp": 32,
    "threads_per_block_limit": 1024,
    "threads_per_core_limit": 2048,
    "block_dim_limit_x": 2**31 - 1,
    "block_dim_limit_y": 2**16 - 1,
    "block_dim_limit_z": 2**16 - 1,
    "registers_per_block_limit": 2**16,
    "registers_per_core_limit": 2**16,
    "shared_memory_per_block": 48 * 2**10,
    "shared_memory_per_block_optin": 163 * 2**10,
    "shared_memory_per_core": 164 * 2**10,
    "l2_cache_size": 40 * 2**20,
    "device_memory_size": 40 * 2**30,
    "memory_bandwidth": 1555 * 10**9,
    "cuda_compute_capability": "{major: 8}",
}
LAUNCHES = ("fusion", "custom-call", "sort")


@cache
def mesh() -> Mesh:
    """Call it before JAX has computed anything."""
    if not (find_spec("jax_cuda12_plugin") and (assembler := find_spec("nvidia.cuda_nvcc"))):
        raise JaxtagError(
            f"this needs: pip install jax-cuda12-plugin=={jax.__version__} nvidia-cuda-nvcc-cu12"
        )
    os.environ["JAX_SKIP_CUDA_CONSTRAINTS_CHECK"] = "1"
    folder = (assembler.submodule_search_locations or [])[0]
    os.environ["XLA_FLAGS"] = f"--xla_gpu_autotune_level=0 --xla_gpu_cuda_data_dir={folder}"
    jax.config.update("jax_platforms", "cpu")
    jax.devices()
    card = " ".join(f"{name}: {value}" for name, value in A100.items())
    target = (
        f'platform_name: "CUDA" device_description_str: "A100" gpu_device_info {{{card}}} '
        "runtime_version {major: 12 minor: 9} dnn_version_info {major: 9 minor: 10}"
    )
    topology = get_topology_desc(platform="cuda", topology="1x1x1", target_config=target)
    return Mesh(np.array(topology.devices), (AXIS,))


class Launches(NamedTuple):
    kernels: int
    """Those whose number is known beforehand. A branch counts as its longest side."""
    loops: list["Launches"]
    """One turn of each loop whose length depends on the data."""


def launches_and_bytes(function: Callable[..., Any], *arguments: Any) -> tuple[Launches, int]:
    """What the compiled function launches, and its temporary memory."""
    there = NamedSharding(mesh(), PartitionSpec())
    shapes = jax.tree.map(
        lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=there), arguments
    )
    program: Any = jax.jit(function).lower(*shapes).compile()
    return launches_in(program.as_text()), program.memory_analysis().temp_size_in_bytes


def launches_in(program: str) -> Launches:
    """Of a program in HLO's text, whose computations are paragraphs that begin with their names."""
    lines_of: dict[str, list[str]] = {}
    for line in program.splitlines():
        if line.startswith(("%", "ENTRY")):
            lines = lines_of.setdefault(line.split()[0], [])
        elif line.startswith(" ") and lines_of:
            lines.append(line)

    def of_line(line: str) -> Launches:
        if body := re.search(r" while\(.*body=(%[\w.-]+)", line):
            turn = of_computation(body[1])
            if turns := re.search(r'"known_trip_count":\{"n":"(\d+)"', line):
                return Launches(int(turns[1]) * turn.kernels, turn.loops)
            return Launches(0, [turn])
        if called := re.search(r"branch_computations=\{(.*?)\}| call\(.*to_apply=(%[\w.-]+)", line):
            return max(map(of_computation, (called[1] or called[2]).split(", ")))
        return Launches(int(any(f" {kind}(" in line for kind in LAUNCHES)), [])

    def of_computation(name: str) -> Launches:
        parts = list(map(of_line, lines_of[name]))
        return Launches(sum(x.kernels for x in parts), [y for x in parts for y in x.loops])

    return of_computation("ENTRY")
