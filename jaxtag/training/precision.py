"""The precision of a network's products."""

from contextlib import AbstractContextManager
from typing import Any

import jax

JAX_NAMES = {"float32": "highest", "tensorfloat32": "high", "bfloat16": "default"}


def products_in(precision: str = "float32") -> AbstractContextManager[Any]:
    """For code that is traced in the block. JAX's own default is TF32 on a GPU, and bfloat16 on a TPU."""
    return jax.default_matmul_precision(JAX_NAMES[precision])
