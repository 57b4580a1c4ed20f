"""Keeping jaxtag's own traced functions between runs. JAX's cache saves their compilation, but not their tracing.

A user's function or network is never kept, since nothing says when its code, or the data that it reads, has changed.
"""

import hashlib
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import is_dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import jax
import jax.export

from jaxtag._utils import switches
from jaxtag._utils.errors import JaxtagError
from jaxtag._utils.settings import settings_of
from jaxtag._utils.writing import write_atomically

PACKAGE = Path(__file__).parents[1]

Result = TypeVar("Result")


class _Saved(NamedTuple):
    program: bytearray
    structure: Any
    """Of the results."""
    kernels: dict[str, str]
    """Those that it calls, each with its module."""


class _UsersCodeError(Exception):
    pass


def call_saved(function: Callable[..., Any], settings: tuple[Any, ...], *arrays: Any) -> Any:
    """``function(*settings, *arrays)``, inside ``jit``. It must not be differentiated or mapped over."""
    if not (path := _path((function, settings), arrays)):
        return function(*settings, *arrays)
    leaves, structure = jax.tree.flatten(arrays)
    saved = pickle.loads(path.read_bytes()) if path.exists() else None
    if not (saved and _load_kernels(saved.kernels)):
        saved = _traced(lambda *x: function(*settings, *jax.tree.unflatten(structure, x)), leaves)
        _write(path, saved)
    # The first run uses the saved form too, so that later ones find it compiled.
    results = jax.export.deserialize(saved.program).call(*leaves)
    return jax.tree.unflatten(saved.structure, results)


def remembered(function: Callable[..., Result], settings: tuple[Any, ...], *shapes: Any) -> Result:
    """``function(*settings, *shapes)``, for a function that finds something out by tracing."""
    path = _path((function, settings), shapes)
    if path and path.exists():
        return pickle.loads(path.read_bytes())
    result = function(*settings, *shapes)
    if path:
        _write(path, result)
    return result


def _write(path: Path, value: Any) -> None:
    with suppress(JaxtagError):  # the work can do without its cache
        write_atomically(path, pickle.dumps(value))


def _load_kernels(kernels: dict[str, str]) -> bool:
    """Whether they exist here. A processor with other vectors, which shares the cache, has other kernels."""
    for module in kernels.values():
        import_module(module)
    return kernels.keys() <= switches.KERNEL_MODULES.keys()


def _traced(function: Callable[..., Any], leaves: list[Any]) -> _Saved:
    structures = []

    @jax.jit
    def saved_program(*leaves: Any) -> list[Any]:
        results, structure = jax.tree.flatten(function(*leaves))
        structures.append(structure)
        return results

    saved_program.trace(*leaves)  # which loads its kernels
    known = dict(switches.KERNEL_MODULES)
    allowed = list(map(jax.export.DisabledSafetyCheck.custom_call, known))
    exported = jax.export.export(saved_program, disabled_checks=allowed)(*leaves)
    called = {x: known[x] for x in known if x.encode() in exported.mlir_module_serialized}
    return _Saved(exported.serialize(), structures[0], called)


def _path(work: Any, arrays: Any) -> Path | None:
    """Its name changes with all that a trace can depend on. None if the work is not to be kept."""
    if not (switches.program_folder and jax.default_backend() == "cpu"):
        return None
    try:
        described = _described(work)
    except _UsersCodeError:
        return None
    leaves, structure = jax.tree.flatten(arrays)
    parts = (
        [described, structure, *map(jax.typeof, leaves)],
        [jax.__version__, jax.config.values, switches.LOWERINGS.value, _source_checksum()],
    )
    return switches.program_folder / hashlib.sha256(repr(parts).encode()).hexdigest()


def _described(value: Any) -> Any:
    """Plain values for something that consists only of such, and of the functions and classes in jaxtag's source."""
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, tuple | list):
        return list(map(_described, value))
    if is_dataclass(value) and not isinstance(value, type):
        return _described((type(value), *settings_of(value).items()))
    module, name = getattr(value, "__module__", None) or "", getattr(value, "__name__", "")
    if not (module.startswith("jaxtag.") and getattr(sys.modules[module], name, None) is value):
        raise _UsersCodeError
    return module, name


@cache
def _source_checksum() -> str:
    source = b"".join(path.read_bytes() for path in sorted(PACKAGE.rglob("*.py")))
    return hashlib.sha256(source).hexdigest()
