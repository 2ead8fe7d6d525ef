"""Processor instructions that numba has no words for: short vectors, and prefetching.

A vector holds one number, or *lane*, for each of several outputs. ``lanes`` is a tuple of zeros
whose type tells the compiler the vector's length and precision. Each function below says in NumPy
what it does, which is what runs under ``NUMBA_DISABLE_JIT``; its machine code follows.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

_INT32 = ir.IntType(32)


def spread(number: float, lanes: Any) -> Any:
    """A vector with the number in every lane."""
    return np.full_like(lanes, number)


def load(array: np.ndarray, row: Any, lanes: Any) -> Any:
    """A row of a C-ordered array, read with one column for each lane, as a vector."""
    return array.reshape(-1, len(lanes))[row].copy()


def store(array: np.ndarray, row: Any, vector: Any) -> None:
    array.reshape(-1, len(vector))[row] = vector


def join(first: Any, second: Any) -> Any:
    return np.concatenate([first, second])


def halve(vector: Any) -> Any:
    """The two vectors that ``join`` would make this of."""
    return np.split(vector, 2)


def prefetch(array: np.ndarray, position: Any) -> None:
    """Ask for ``array.flat[position]`` ahead of its use. A hint: it cannot fault."""


class Vector(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Vector({dtype} x {count})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        number = manager.lookup(vector.dtype).get_value_type()
        # One lane is a plain number, which leaves LLVM free to vectorise along a dense row.
        machine_type = ir.VectorType(number, vector.count) if vector.count > 1 else number
        super().__init__(manager, vector, machine_type)


def _fits(array: Any, lanes: Any) -> bool:
    return array.layout == "C" and array.dtype == lanes.dtype


@type_callable(spread)
def _type_spread(context: Any) -> Any:
    return lambda number, lanes: Vector(lanes.dtype, lanes.count)


@type_callable(load)
def _type_load(context: Any) -> Any:
    return lambda array, row, lanes: (
        Vector(lanes.dtype, lanes.count) if _fits(array, lanes) else None
    )


@type_callable(store)
def _type_store(context: Any) -> Any:
    return lambda array, row, vector: types.void if _fits(array, vector) else None


@type_callable(join)
def _type_join(context: Any) -> Any:
    return lambda first, second: Vector(first.dtype, 2 * first.count) if first == second else None


@type_callable(halve)
def _type_halve(context: Any) -> Any:
    return lambda vector: types.UniTuple(Vector(vector.dtype, vector.count // 2), 2)


@type_callable(prefetch)
def _type_prefetch(context: Any) -> Any:
    return lambda array, position: types.void


@type_callable(operator.add)
@type_callable(operator.mul)
def _type_arithmetic(context: Any) -> Any:
    return lambda left, right: left if isinstance(left, Vector) and left == right else None


@lower_builtin(operator.add, Vector, Vector)
def _add(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.fadd(*arguments, flags=("reassoc", "contract"))


@lower_builtin(operator.mul, Vector, Vector)
def _multiply(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.fmul(*arguments, flags=("reassoc", "contract"))


@lower_builtin(spread, types.Number, types.UniTuple)
def _spread(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    vector = signature.return_type
    number = context.cast(builder, arguments[0], signature.args[0], vector.dtype)
    if vector.count == 1:
        return number
    blank = context.get_value_type(vector)(ir.Undefined)
    first = builder.insert_element(blank, number, _INT32(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(_INT32, vector.count)(None))


@lower_builtin(join, Vector, Vector)
@lower_builtin(halve, Vector)
def _reinterpret(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """The same numbers in another type, through memory that LLVM optimises away."""
    given = context.make_tuple(builder, types.Tuple(signature.args), arguments)
    wanted = context.get_value_type(signature.return_type).as_pointer()
    return builder.load(builder.bitcast(cgutils.alloca_once_value(builder, given), wanted), align=1)


def _row_address(context: Any, builder: Any, signature: Any, arguments: Any, vector: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    row = context.cast(builder, arguments[1], signature.args[1], types.intp)
    if context.enable_boundscheck:
        n_rows = builder.udiv(array.nitems, row.type(vector.count))
        cgutils.do_boundscheck(context, builder, row, n_rows)
    start = builder.gep(array.data, [builder.mul(row, row.type(vector.count))], inbounds=True)
    return builder.bitcast(start, context.get_value_type(vector).as_pointer())


@lower_builtin(load, types.Array, types.Integer, types.UniTuple)
def _load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    vector = signature.return_type
    address = _row_address(context, builder, signature, arguments, vector)
    return builder.load(address, align=vector.dtype.bitwidth // 8)


@lower_builtin(store, types.Array, types.Integer, Vector)
def _store(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    vector = signature.args[2]
    address = _row_address(context, builder, signature, arguments, vector)
    builder.store(arguments[2], address, align=vector.dtype.bitwidth // 8)
    return context.get_dummy_value()


@lower_builtin(prefetch, types.Array, types.Integer)
def _prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    start = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    instruction = builder.module.declare_intrinsic(
        "llvm.prefetch",
        [cgutils.voidptr_t],
        ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32]),
    )
    address = builder.bitcast(builder.gep(start, [arguments[1]]), cgutils.voidptr_t)
    for_reading, keep_in_all_caches, data_cache = _INT32(0), _INT32(3), _INT32(1)
    builder.call(instruction, [address, for_reading, keep_in_all_caches, data_cache])
    return context.get_dummy_value()
