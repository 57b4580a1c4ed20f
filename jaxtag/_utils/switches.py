"""What holds for a whole process."""

import os
from pathlib import Path

import jax

# JAX keys its caches by this, so that a function traced with one setting is never reused with the other.
LOWERINGS = jax.make_user_context(os.environ.get("JAXTAG_LOWERINGS") != "0")

program_folder: Path | None = None
"""Where traced programs are kept between runs, once `jaxtag.devices.cache_compilations` has chosen it."""

KERNEL_MODULES: dict[str, str] = {}
"""The CPU kernels that XLA has been told of, each with the module that does so when it is imported."""
