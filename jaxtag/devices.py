"""The device in use, and the compilation cache of jaxtag's commands."""

import jax
import loky
import platformdirs


def describe_device() -> str:
    """The device that JAX computes on, in words."""
    device = jax.devices()[0]
    if device.platform == "cpu":
        return f"CPU ({loky.cpu_count()} cores)"
    return f"{device.platform.upper()} ({device.device_kind})"


def cache_compilations() -> None:
    """Keep compiled programs between runs, in the user's cache folder unless JAX already has one."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update(
            "jax_compilation_cache_dir", str(platformdirs.user_cache_path("jaxtag") / "xla")
        )
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
