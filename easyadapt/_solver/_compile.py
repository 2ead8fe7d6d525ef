"""How the kernels are compiled."""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.extending import intrinsic

# Sums may be reordered, but infinities keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, release the GIL, and cache on disk if any folder is writable."""
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # numba found no place for its cache
        return numba.njit(**_OPTIONS)(function)


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call, and that is cached as part of them."""
    return numba.njit(forceinline=True, **_OPTIONS)(function)


def _prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Ask the processor to fetch ``array[index]`` ahead of its use. A hint: it cannot fault."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        start = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        byte_pointer, int32 = ir.IntType(8).as_pointer(), ir.IntType(32)
        instruction = builder.module.declare_intrinsic(
            "llvm.prefetch",
            [byte_pointer],
            ir.FunctionType(ir.VoidType(), [byte_pointer, int32, int32, int32]),
        )
        address = builder.bitcast(builder.gep(start, [arguments[1]]), byte_pointer)
        for_reading, keep_in_all_caches, data_cache = int32(0), int32(3), int32(1)
        builder.call(instruction, [address, for_reading, keep_in_all_caches, data_cache])

    return numba.void(array, index), generate


prefetch: Any = intrinsic(_prefetch)
