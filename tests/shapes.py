"""The tests check every call in jaxtag against the shapes and kinds of number in its annotations.

NumPy and JAX arrays count alike, as they do for JAX itself, and so do signed and unsigned integers.
"""

import inspect
import pkgutil
from functools import wraps
from pathlib import Path
from typing import Any, get_args

import jaxtyping

PACKAGE = Path(__file__).parents[1] / "jaxtag"


def _shapes_in(annotation):
    """Those of the annotation itself, or of the members of a union."""
    is_union = "Union" in type(annotation).__name__
    return [
        (jaxtyping.Integer if x.dtype is jaxtyping.Int else x.dtype)[Any, x.dim_str]
        for x in (get_args(annotation) if is_union else [annotation])
        if inspect.isclass(x) and issubclass(x, jaxtyping.AbstractArray)
    ]


def check(function):
    """jaxtyping keeps the sizes of the named axes, which must agree within a call."""
    signature = inspect.signature(function)
    allowed = {name: _shapes_in(x.annotation) for name, x in signature.parameters.items()}
    allowed["return"] = _shapes_in(signature.return_annotation)

    def require(name, value):
        if (
            allowed[name]
            and hasattr(value, "shape")
            and not isinstance(value, tuple(allowed[name]))
        ):
            raise TypeError(f"{name} is {value.dtype}{value.shape}, and not {allowed[name][0]}")
        return value

    @wraps(function)
    def checked(*arguments, **settings):
        for name, value in signature.bind(*arguments, **settings).arguments.items():
            require(name, value)
        return require("return", function(*arguments, **settings))

    return checked if any(allowed.values()) else function


def install():
    """For all but the CPU kernels, which Numba must see undecorated."""
    names = [f"jaxtag.{x.name}" for x in pkgutil.iter_modules([PACKAGE]) if x.name != "_ops"]
    names += [
        f"jaxtag._ops.{x.name}" for x in pkgutil.iter_modules([PACKAGE / "_ops"]) if x.name != "cpu"
    ]
    jaxtyping.install_import_hook(names, "tests.shapes.check")
