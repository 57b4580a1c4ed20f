"""A C function with its last arguments fixed. They are addresses, which differ between processes."""

import ctypes
from functools import cache
from typing import Any

from llvmlite import binding, ir

from jaxtag._ops.cpu.intrinsics import WORD


@cache  # which keeps the machine code alive
def _engine(address: int, *fixed: int) -> Any:
    """Written in LLVM's own terms, so that it needs none of Numba's compiler."""
    module = ir.Module()
    closure = ir.Function(module, ir.FunctionType(WORD, [WORD]), "closure")
    builder, arguments = (
        ir.IRBuilder(closure.append_basic_block()),
        [*closure.args, *map(WORD, fixed)],
    )
    target = builder.inttoptr(
        WORD(address), ir.FunctionType(WORD, [WORD] * len(arguments)).as_pointer()
    )
    builder.ret(builder.call(target, arguments))
    machine = binding.Target.from_triple(binding.get_process_triple()).create_target_machine(
        jit=True
    )
    engine = binding.create_mcjit_compiler(binding.parse_assembly(str(module)), machine)
    engine.finalize_object()
    return engine


def closure(address: int, *fixed: int) -> Any:
    """A ctypes function of one word, which calls the function at ``address`` with that word and the ``fixed`` ones."""
    start = _engine(address, *fixed).get_function_address("closure")
    return ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)(start)
