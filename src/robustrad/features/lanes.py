"""Arithmetic on 16 numbers at once inside kernels, for recursions whose state should stay in registers.

LLVM turns these into whatever vector instructions the processor has. Each operation rounds as it would on one number.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from robustrad.kernel import inlined

LANES = 16
TILE = 8
_CACHE_LINE = 64  # bytes


class _Lanes(types.Type):
    def __init__(self, dtype: types.Type) -> None:
        super().__init__(f"lanes({dtype})")
        self.dtype = dtype


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), LANES))


@intrinsic
def load(typing: Any, array: Any, start: Any, count: Any) -> Any:
    """Up to 16 neighbours from a flat position of a contiguous float array; the lanes past ``count`` are 0."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        return _masked("load", context, builder, array, values, vector, ir.Constant(vector, None))

    return _Lanes(array.dtype)(array, types.int64, types.int64), build


@intrinsic
def whole_numbers(typing: Any, array: Any, start: Any) -> Any:
    """Exactly 16 neighbours of an array of unsigned 16-bit numbers, as 32-bit ones. Comparing lanes gives 0 or 1."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        narrow = ir.VectorType(context.get_data_type(array.dtype), LANES)
        address = builder.gep(context.make_array(array)(context, builder, values[0]).data, [values[1]])
        loaded = builder.load(builder.bitcast(address, narrow.as_pointer()), align=1, typ=narrow)
        return builder.zext(loaded, context.get_value_type(signature.return_type))

    return _Lanes(types.int32)(array, types.int64), build


@intrinsic
def store(typing: Any, array: Any, start: Any, count: Any, lanes: Any) -> Any:
    """The first ``count`` lanes, converted to the array's type."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        rounded = _convert(context, builder, values[3], lanes, array.dtype)
        _masked("store", context, builder, array, values, ir.VoidType(), rounded)

    return types.void(array, types.int64, types.int64, lanes), build


@intrinsic
def maximum(typing: Any, one: Any, other: Any) -> Any:
    """The greater float in each lane."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *values), *values)

    return one(one, one), build


@intrinsic
def not_below(typing: Any, one: Any, other: Any) -> Any:
    """A number with a bit for each lane, from the lowest: set unless the first float is less than the second."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(builder.fcmp_unordered(">=", *values), ir.IntType(LANES)), ir.IntType(64))

    return types.int64(one, one), build


@inlined
def aligned_zeros(size: int, dtype: Any) -> np.ndarray:
    """An array that starts on a cache line. Lanes that straddle two lines take twice as long to load."""
    room = np.zeros(size + _CACHE_LINE, dtype)
    start = -np.int64(room.ctypes.data) % _CACHE_LINE // room.itemsize
    return room[start : start + size]


@intrinsic
def transpose_tile(typing: Any, source: Any, start: Any, width: Any, target: Any, place: Any, height: Any) -> Any:
    """Copy 8 by 8 numbers from rows of ``width`` to the columns of an array with rows of ``height``."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        row = ir.VectorType(context.get_data_type(source.dtype), TILE)

        def rows(kind: Any, array: Any, first: Any, step: Any) -> list:
            data = context.make_array(kind)(context, builder, array).data
            places = (builder.add(first, builder.mul(step, step.type(number))) for number in range(TILE))
            return [builder.bitcast(builder.gep(data, [at]), row.as_pointer()) for at in places]

        tile = [builder.load(address, align=1, typ=row) for address in rows(source, *values[:3])]
        # Three perfect shuffles of eight rows transpose them.
        halves = [
            ir.VectorType(ir.IntType(32), TILE)([first + n // 2 + n % 2 * TILE for n in range(TILE)])
            for first in (0, 4)
        ]
        for _ in range(3):
            tile = [builder.shuffle_vector(tile[n], tile[n + 4], half) for n in range(4) for half in halves]
        for vector, address in zip(tile, rows(target, *values[3:]), strict=True):
            builder.store(vector, address, align=1)

    return types.void(source, types.int64, types.int64, target, types.int64, types.int64), build


def _masked(action: str, context: Any, builder: Any, array: Any, values: Any, result: Any, vector: Any) -> Any:
    address = builder.gep(context.make_array(array)(context, builder, values[0]).data, [values[1]])
    numbers = ir.Constant(ir.VectorType(ir.IntType(64), LANES), list(range(LANES)))
    active = builder.icmp_signed("<", numbers, _repeat(builder, values[2]))
    arguments = [address, ir.IntType(32)(1), active]
    arguments.insert(3 if action == "load" else 0, vector)
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    name = f"llvm.masked.{action}.v{LANES}{'f' if array.dtype in types.real_domain else 'i'}{array.dtype.bitwidth}.p0"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _repeat(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.Constant(ir.VectorType(value.type, LANES), None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(ir.IntType(32), LANES), None))


def _convert(context: Any, builder: Any, value: Any, kind: Any, dtype: Any) -> Any:
    """Lanes of that type, from other lanes or from one number."""
    if not isinstance(kind, _Lanes):
        return _repeat(builder, context.cast(builder, value, kind, dtype))
    if kind.dtype.bitwidth == dtype.bitwidth:
        return value
    change = {types.float64: builder.fpext, types.float32: builder.fptrunc}.get(dtype, builder.trunc)
    return change(value, context.get_value_type(_Lanes(dtype)))


def _define(symbol: Callable[[Any, Any], Any], of_floats: str, of_integers: str = "") -> None:
    """Gives lanes an operator, by the names of its instructions."""

    @type_callable(symbol)
    def result_type(typing: Any) -> Any:
        return lambda left, right: next((side for side in (left, right) if isinstance(side, _Lanes)), None)

    @lower_builtin(symbol, _Lanes, _Lanes)
    @lower_builtin(symbol, _Lanes, types.Number)
    @lower_builtin(symbol, types.Number, _Lanes)
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = signature.return_type
        sides = [_convert(context, builder, *side, result.dtype) for side in zip(values, signature.args, strict=True)]
        if of_integers in ("==", "<"):
            return builder.zext(builder.icmp_signed(of_integers, *sides), context.get_value_type(result))
        return getattr(builder, of_floats if result.dtype in types.real_domain else of_integers)(*sides)


_define(operator.add, "fadd", "add")
_define(operator.sub, "fsub", "sub")
_define(operator.mul, "fmul", "mul")
_define(operator.truediv, "fdiv")
_define(operator.eq, "", "==")
_define(operator.lt, "", "<")
