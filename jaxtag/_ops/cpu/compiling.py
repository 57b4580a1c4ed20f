"""Numba's decorators, with a cache of machine code that is never stale and never required."""

import copy
import functools
import hashlib
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core.caching import FunctionCache
from numba.core.ccallback import CFunc
from numba.core.runtime import rtsys

from jaxtag._utils.progress import tell_watcher
from jaxtag._utils.writing import is_writable

OPERATIONS = Path(__file__).parents[1]


def _cache_folder() -> Path | None:
    """The first place that can be written, under a name that changes with the source.

    Numba watches only the file that defines a function, though it compiles helpers and constants
    from other files into it. All of those are in ``jaxtag._ops``.
    """
    source = b"".join(path.read_bytes() for path in sorted(OPERATIONS.rglob("*.py")))
    name, in_package = (
        f"kernels-{hashlib.sha256(source).hexdigest()[:16]}",
        OPERATIONS / "__pycache__",
    )
    for older in set(in_package.glob("kernels-*")) - {in_package / name}:
        shutil.rmtree(older, ignore_errors=True)
    places = (numba.config.CACHE_DIR, in_package, platformdirs.user_cache_path("jaxtag"))
    return next(filter(is_writable, (Path(place, name) for place in places if place)), None)


CACHE = _cache_folder()


# No Python error can cross into XLA, so division follows NumPy's rules and never raises.
NO_ERRORS = {"error_model": "numpy"}

# Helpers are stored as parts of the C functions that call them. Python must call only their ``py_func``.
compiled = partial(numba.njit, no_cpython_wrapper=True, no_cfunc_wrapper=True, **NO_ERRORS)
# These two count no references. Only they may call one of them that returns an array.
borrowing = partial(compiled, _nrt=False)
inlined = partial(borrowing, forceinline=True)


@functools.cache
def _announce() -> None:
    when = "once after installing" if CACHE else "in every process, since no cache can be written"
    tell_watcher(f"Compiling jaxtag's CPU kernels. This takes up to a minute, {when}.")


class _QuickCache(FunctionCache):
    """Numba loads its whole compiler and every installed extension, for a second, before it looks in a cache.

    Stored machine code needs only Numba's allocator. Compiling still loads the rest.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        context = copy.copy(target_context)
        context.refresh = partial(rtsys.initialize, target_context)
        return super().load_overload(sig, context)


class _CFunction(CFunc):
    def enable_caching(self) -> None:
        # Numba reads its cache folder only here. The user's own functions keep theirs.
        users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(CACHE)
        try:
            self._cache = _QuickCache(self.__wrapped__)
        finally:
            numba.config.CACHE_DIR = users_folder

    def _compile_uncached(self) -> Any:
        _announce()
        return super()._compile_uncached()


def c_function(signature: Any) -> Callable[[Callable[..., Any]], Any]:
    """Like ``numba.cfunc``, it decorates a function that C can call, and compiles it at once."""

    def build(function: Callable[..., Any]) -> CFunc:
        built = _CFunction(function, (signature.args, signature.return_type), {}, dict(NO_ERRORS))
        if CACHE:
            built.enable_caching()
        built.compile()
        return built

    return build
