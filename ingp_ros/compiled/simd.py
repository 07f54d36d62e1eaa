"""Vectors of eight doubles for compiled code.

numba's own vectoriser gives up on exponentials and on loops that write to several arrays.
These are LLVM's generic vectors, which it lowers to AVX-512, AVX2, NEON or scalars as the
processor allows. `+ - * /` work on two vectors, or on a vector and a float.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from ingp_ros.compiled.jit import Array, helper

LANES = 8
Vector = Any  # Exists in compiled code only.

_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(64), LANES)
_LANE = ir.IntType(32)


def padded(count: int) -> int:
    """The next whole number of vectors, in elements."""
    return -(-count // LANES) * LANES


def aligned_zeros(*shape: int) -> Array:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    block = np.zeros(size + LANES)
    start = -block.ctypes.data % (8 * LANES) // 8
    return block[start : start + size].reshape(shape)


class _VectorType(numba.types.Type):
    def __init__(self) -> None:
        super().__init__(name="ingp_vector")


_vector = _VectorType()


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _DOUBLES)


def _shuffle(builder: Any, value: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(value, value, ir.Constant(ir.VectorType(_LANE, LANES), lanes))


def _broadcast(builder: Any, value: Any) -> Any:
    if value.type == _DOUBLES:
        return value
    first = builder.insert_element(ir.Constant(_DOUBLES, None), value, _LANE(0))
    return _shuffle(builder, first, [0] * LANES)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, args[0])
    is_tuple = isinstance(index_type, numba.types.BaseTuple)
    index = cgutils.unpack_tuple(builder, args[1]) if is_tuple else [args[1]]
    pointer = cgutils.get_item_pointer(context, builder, array_type, array, index)
    return builder.bitcast(pointer, _DOUBLES.as_pointer())


def _is_contiguous_doubles(array: Any) -> bool:
    return bool(array.layout == "C" and array.dtype == numba.float64)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """load(array, index): the eight elements from `index` on, along the last axis."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=8)

    return (_vector(array, index), generate) if _is_contiguous_doubles(array) else None


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """store(array, index, vector): the reverse of `load`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=8)

    signature = numba.void(array, index, _vector)
    return (signature, generate) if _is_contiguous_doubles(array) else None


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """splat(number): that number in every lane."""
    return _vector(numba.float64), lambda _, builder, __, args: _broadcast(builder, args[0])


@intrinsic
def total(_: Any, value: Any) -> Any:
    """total(vector): the sum of its lanes."""

    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        folded = args[0]
        for step in (4, 2, 1):
            partner = _shuffle(builder, folded, [lane ^ step for lane in range(LANES)])
            folded = builder.fadd(folded, partner)
        return builder.extract_element(folded, _LANE(0))

    return numba.float64(_vector), generate


@intrinsic
def maximum(_: Any, left: Any, right: Any) -> Any:
    """maximum(vector, vector), lane by lane."""

    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *args), *args)

    return _vector(_vector, _vector), generate


@intrinsic
def sqrt(_: Any, value: Any) -> Any:
    """sqrt(vector), lane by lane."""

    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        function_type = ir.FunctionType(_DOUBLES, [_DOUBLES])
        name = f"llvm.sqrt.v{LANES}f64"
        return builder.call(
            cgutils.get_or_insert_function(builder.module, function_type, name), args
        )

    return _vector(_vector), generate


@intrinsic
def _low_bits_as_exponent(_: Any, value: Any) -> Any:
    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        bits = builder.bitcast(args[0], _INTEGERS)
        return builder.bitcast(builder.shl(bits, ir.Constant(_INTEGERS, [52] * LANES)), _DOUBLES)

    return _vector(_vector), generate


def _define_arithmetic(operation: Callable[..., Any], instruction: str) -> None:
    operands = [(_vector, _vector), (_vector, numba.float64), (numba.float64, _vector)]

    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        left, right = (_broadcast(builder, value) for value in args)
        return getattr(builder, instruction)(left, right, flags=["contract"])

    type_callable(operation)(lambda _: lambda a, b: _vector if (a, b) in operands else None)
    for pair in operands:
        lower_builtin(operation, *pair)(generate)


for _name in ("add", "sub", "mul", "truediv"):
    for _prefix in ("", "i"):
        _define_arithmetic(getattr(operator, _prefix + _name), "f" + _name.removeprefix("true"))

# Adding this rounds to an integer k, and leaves k + 1023, the exponent of 2^k, in the low bits.
_ROUNDER = 1.5 * 2.0**52 + 1023.0
_LN2 = math.log(2.0)
_TAYLOR = tuple(1.0 / math.factorial(power) for power in range(12, -1, -1))


@helper
def exp_minus(x: Vector) -> Vector:
    """exp(-x) for x >= 0, to 1e-15. It stops at exp(-150), as subnormal products are slow."""
    x = maximum(0.0 - x, splat(-150.0))
    rounded = x * (1.0 / _LN2) + _ROUNDER
    rest = x - (rounded - _ROUNDER) * _LN2
    series = splat(0.0)
    for coefficient in _TAYLOR:
        series = series * rest + coefficient
    return series * _low_bits_as_exponent(rounded)


@helper
def dot(left: Array, right: Array, size: int) -> float:
    """The dot product of the first `size` elements, a whole number of vectors."""
    products = splat(0.0)
    for j in range(0, size, LANES):
        products += load(left, j) * load(right, j)
    return total(products)


@helper
def add_scaled(target: Array, factor: float, source: Array, size: int) -> None:
    """target += factor * source, on the first `size` elements, a whole number of vectors."""
    for j in range(0, size, LANES):
        store(target, j, load(target, j) + factor * load(source, j))
