"""Raw memory, atomics and calls through pointers, which Numba does not offer by itself."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

WORD = ir.IntType(64)


@intrinsic
def pointer(_: Any, address: Any) -> Any:
    """An integer address as a ``void*``, for ``numba.carray``."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.inttoptr(args[0], cgutils.voidptr_t)

    return types.voidptr(types.int64), codegen


@intrinsic
def fetch_add(_: Any, address: Any, amount: Any) -> Any:
    """Atomically add to the 64-bit integer at an address, and return its old value."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = builder.inttoptr(args[0], WORD.as_pointer())
        return builder.atomic_rmw("add", word, args[1], "seq_cst")

    return types.int64(types.int64, types.int64), codegen


@intrinsic
def call(_: Any, address: Any, arguments: Any) -> Any:
    """Call the C function at an address on a tuple of 64-bit integers; it returns one too."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        prototype = ir.FunctionType(WORD, [WORD] * len(arguments))
        function = builder.inttoptr(args[0], prototype.as_pointer())
        return builder.call(function, cgutils.unpack_tuple(builder, args[1]))

    return types.int64(types.int64, types.UniTuple(types.int64, len(arguments))), codegen
