"""The device in use, and the compilation cache of jaxtag's commands."""

import sys
from pathlib import Path

import jax
import loky
import platformdirs

from jaxtag._utils import switches
from jaxtag._utils.writing import is_writable

NVIDIA_DRIVER = Path("/dev/nvidiactl")


def platform() -> str:
    """Return the kind of device that JAX computes on: "cpu", "gpu" or "tpu". It follows ``jax.default_device``."""
    chosen = jax.config.values["jax_default_device"] or jax.default_backend()
    return chosen if isinstance(chosen, str) else chosen.platform


def describe_device() -> str:
    """Return a description of the device that JAX computes on, such as "CPU (8 cores)"."""
    device, count = jax.devices()[0], jax.device_count()
    kind = f"{loky.cpu_count()} cores" if device.platform == "cpu" else device.device_kind
    return f"{device.platform.upper()} ({kind})" + (f", {count} devices" if count > 1 else "")


def is_first_process() -> bool:
    """Return whether this is the first of a job's processes, which is the only one that writes files."""
    return jax.process_index() == 0


def cache_compilations() -> None:
    """Keep compiled programs between runs, in the user's cache folder unless JAX already has one.

    Where that folder cannot be written, as on many batch nodes, each run compiles its own.
    """
    folder = platformdirs.user_cache_path("jaxtag") / "xla"
    if jax.config.values["jax_compilation_cache_dir"] is None and is_writable(folder):
        jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    chosen = jax.config.values["jax_compilation_cache_dir"]
    # JAX's may also be in the cloud.
    if chosen and "://" not in chosen and is_writable(traced := Path(chosen, "jaxtag-traced")):
        switches.program_folder = traced


def prepare_command() -> None:
    """Start a command: `cache_compilations`, and say so if the machine has an NVIDIA GPU that JAX does not use."""
    cache_compilations()
    if NVIDIA_DRIVER.exists() and not jax.config.values["jax_platforms"] and platform() == "cpu":
        print(
            "This machine has an NVIDIA GPU, but JAX is using the CPU. To use the GPU, run: "
            f'pip install "jax[cuda13]=={jax.__version__}" (cuda12 for a driver before version 580)',
            file=sys.stderr,
        )
