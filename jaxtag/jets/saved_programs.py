"""Keeping jaxtag's own traced functions between runs. JAX's cache saves their compilation, but not their tracing.

A user's function is never kept, since nothing says when its code, or the data that it reads, has changed.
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
from typing import Any, NamedTuple

import jax
import jax.export

from jaxtag._utils import switches
from jaxtag._utils.errors import JaxtagError
from jaxtag._utils.writing import write_atomically

PACKAGE = Path(__file__).parents[1]
# Functions of one jet use only this CPU kernel, whose call is the same on every machine. Importing it tells XLA of it.
KERNEL_MODULE, KERNEL_NAME = "jaxtag._ops.cpu.merge_history", "jaxtag_merge_history"


class _Saved(NamedTuple):
    program: bytearray
    structure: Any
    """Of the results."""
    calls_kernel: bool


def call_saved(function: Callable[..., Any], settings: tuple[Any, ...], *arrays: Any) -> Any:
    """``function(*settings, *arrays)``, inside ``jit``. It must not be differentiated or mapped over."""
    folder = switches.program_folder
    if not (folder and jax.default_backend() == "cpu" and _is_own((function, settings))):
        return function(*settings, *arrays)
    leaves, structure = jax.tree.flatten(arrays)
    path = folder / _name((function, settings), structure, leaves)
    if path.exists():
        saved = pickle.loads(path.read_bytes())
    else:
        saved = _traced(lambda *x: function(*settings, *jax.tree.unflatten(structure, x)), leaves)
        with suppress(JaxtagError):  # the work can do without its cache
            write_atomically(path, pickle.dumps(saved))
    if saved.calls_kernel:
        import_module(KERNEL_MODULE)
    # The first run uses the saved form too, so that later ones find it compiled.
    results = jax.export.deserialize(saved.program).call(*leaves)
    return jax.tree.unflatten(saved.structure, results)


def _traced(function: Callable[..., Any], leaves: list[Any]) -> _Saved:
    structures = []

    def saved_program(*leaves: Any) -> list[Any]:
        results, structure = jax.tree.flatten(function(*leaves))
        structures.append(structure)
        return results

    allowed = jax.export.DisabledSafetyCheck.custom_call(KERNEL_NAME)
    exported = jax.export.export(jax.jit(saved_program), disabled_checks=[allowed])(*leaves)
    calls_kernel = KERNEL_NAME.encode() in exported.mlir_module_serialized
    return _Saved(exported.serialize(), structures[0], calls_kernel)


def _is_own(value: Any) -> bool:
    """Whether it consists only of plain values, and of the functions and classes in jaxtag's source."""
    if value is None or type(value) in (bool, int, float, str):
        return True
    if type(value) is tuple:
        return all(map(_is_own, value))
    if is_dataclass(value) and not isinstance(value, type):
        return _is_own((type(value), *vars(value).values()))
    module, name = getattr(value, "__module__", None) or "", getattr(value, "__name__", "")
    return module.startswith("jaxtag.") and getattr(sys.modules[module], name, None) is value


def _name(work: Any, structure: Any, leaves: list[Any]) -> str:
    """It changes with all that a trace can depend on."""
    parts = (
        [
            (x.__module__, x.__name__) if hasattr(x, "__name__") else x
            for x in jax.tree.leaves(work)
        ],
        [jax.tree.structure(work), structure, *map(jax.typeof, leaves)],
        [jax.__version__, jax.config.values, switches.LOWERINGS.value, _source_checksum()],
    )
    return hashlib.sha256(repr(parts).encode()).hexdigest()


@cache
def _source_checksum() -> str:
    source = b"".join(path.read_bytes() for path in sorted(PACKAGE.rglob("*.py")))
    return hashlib.sha256(source).hexdigest()
