"""Vectors of eight doubles, or of 32 singles, for compiled code.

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
from llvmlite import binding, ir
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

from ingp_ros.compiled.jit import Array, helper

LANES, SINGLE_LANES = 8, 32
# A loop's sums must stay in registers. AVX-512 has room for 32 vectors of doubles, and AVX2 and
# NEON for only eight, so there a loop takes half as many rows at once. The results are the same.
HAS_ROOM = bool(binding.get_host_cpu_features().get("avx512f"))
Vector = Any  # Exists in compiled code only.
type Four = tuple[Vector, Vector, Vector, Vector]
type Singles = NDArray[np.float32]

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


def aligned_singles(*shape: int) -> Singles:
    size = math.prod(shape)
    return aligned_zeros(size // 2 + 1).view(np.float32)[:size].reshape(shape)


class _VectorType(numba.types.Type):
    def __init__(self, element: Any, lanes: int) -> None:
        self.element, self.lanes = element, lanes
        super().__init__(name=f"ingp_vector_{element}")


_vector, _singles = _VectorType(numba.float64, LANES), _VectorType(numba.float32, SINGLE_LANES)


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        element = manager.lookup(kind.element).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.lanes))


def _shuffle(builder: Any, value: Any, lanes: list[int]) -> Any:
    order = ir.Constant(ir.VectorType(_LANE, len(lanes)), lanes)
    return builder.shuffle_vector(value, value, order)


def _broadcast(context: Any, builder: Any, value: Any, given: Any, kind: Any) -> Any:
    if given == kind:
        return value
    empty = ir.Constant(context.get_value_type(kind), None)
    number = context.cast(builder, value, given, kind.element)
    return _shuffle(builder, builder.insert_element(empty, number, _LANE(0)), [0] * kind.lanes)


def _vector_in(array: Any) -> Any:
    kinds = {kind.element: kind for kind in (_vector, _singles)}
    return kinds.get(array.dtype) if array.layout == "C" else None


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, args[0])
    is_tuple = isinstance(index_type, numba.types.BaseTuple)
    index = cgutils.unpack_tuple(builder, args[1]) if is_tuple else [args[1]]
    pointer = cgutils.get_item_pointer(context, builder, array_type, array, index)
    return builder.bitcast(pointer, context.get_value_type(_vector_in(array_type)).as_pointer())


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """load(array, index): a vector of the elements from `index` on, along the last axis."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=4)

    return (kind(array, index), generate) if (kind := _vector_in(array)) else None


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """store(array, index, vector): the reverse of `load`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=4)

    return (numba.void(array, index, value), generate) if value == _vector_in(array) else None


def _generate_splat(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return _broadcast(context, builder, args[0], signature.args[0], signature.return_type)


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """splat(number): that number in every lane."""
    return _vector(numba.float64), _generate_splat


@intrinsic
def splat_singles(_: Any, value: Any) -> Any:
    return _singles(numba.float64), _generate_splat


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

    return left(left, left), generate


@intrinsic
def sqrt(_: Any, value: Any) -> Any:
    """sqrt(vector), lane by lane."""

    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        function_type = ir.FunctionType(args[0].type, [args[0].type])
        name = f"llvm.sqrt.v{LANES}f64"
        return builder.call(
            cgutils.get_or_insert_function(builder.module, function_type, name), args
        )

    return _vector(_vector), generate


@intrinsic
def _low_bits_as_exponent(_: Any, value: Any) -> Any:
    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        integers = ir.VectorType(ir.IntType(value.element.bitwidth), value.lanes)
        shift = ir.Constant(integers, [np.finfo(value.element.name).nmant] * value.lanes)
        return builder.bitcast(builder.shl(builder.bitcast(args[0], integers), shift), args[0].type)

    return value(value), generate


def _define_arithmetic(operation: Callable[..., Any], instruction: str) -> None:
    results = {
        pair: kind
        for kind in (_vector, _singles)
        for other in (kind, kind.element, numba.float64)
        for pair in ((kind, other), (other, kind))
    }

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left, right = (
            _broadcast(context, builder, *each, signature.return_type)
            for each in zip(args, signature.args, strict=True)
        )
        return getattr(builder, instruction)(left, right, flags=["contract"])

    type_callable(operation)(lambda _: lambda a, b: results.get((a, b)))
    for pair in results:
        lower_builtin(operation, *pair)(generate)


for _name in ("add", "sub", "mul", "truediv"):
    for _prefix in ("", "i"):
        _define_arithmetic(getattr(operator, _prefix + _name), "f" + _name.removeprefix("true"))

# Adding this rounds to an integer k, and leaves k + 1023, the exponent of 2^k, in the low bits.
_ROUNDER, _SINGLE_ROUNDER = 1.5 * 2.0**52 + 1023.0, 1.5 * 2.0**23 + 127.0
_LN2 = math.log(2.0)
_TAYLOR = tuple(1.0 / math.factorial(power) for power in range(12, -1, -1))
_NODES = 0.5 * np.polynomial.chebyshev.chebpts1(6)
_POWERS_OF_TWO = tuple(np.polyfit(_NODES, 2.0**_NODES, len(_NODES) - 1).tolist())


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
def exp2_singles(x: Vector) -> Vector:
    """2^x for x < 127, to 3e-7. It stops at 2^-40, for the same reason."""
    x = maximum(x, splat_singles(-40.0))
    rounded = x + _SINGLE_ROUNDER
    rest, series = x - (rounded - _SINGLE_ROUNDER), splat_singles(_POWERS_OF_TWO[0])
    for coefficient in _POWERS_OF_TWO[1:]:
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
def ragged_dot(left: Array, right: Array, size: int) -> float:
    """As `dot`, for any size."""
    whole = size // LANES * LANES
    products = dot(left, right, whole)
    for j in range(whole, size):
        products += left[j] * right[j]
    return products


@helper
def four_from(first: int, count: int) -> tuple[int, int, int, int]:
    """Four rows at a time keep the processor busy. At the end, the last one repeats."""
    return first, min(first + 1, count - 1), min(first + 2, count - 1), min(first + 3, count - 1)


@helper
def four_rows(left: Any, right: Any, place: tuple[int, int], size: int, start: Vector) -> Four:
    """`start` plus left[:, :size] @ right: four rows' vectors, from this row and column.

    So many sums at once keep the multipliers busy. Rows past the last repeat it.
    """
    row, column = place
    _, second, third, fourth = four_from(row, len(left))
    a = b = c = d = start
    is_split = right.itemsize == 4 and not HAS_ROOM  # A vector of singles is twice as large.
    for f in range(size):
        vector = load(right, (f, column))
        a, b = a + left[row, f] * vector, b + left[second, f] * vector
        if not is_split:
            c, d = c + left[third, f] * vector, d + left[fourth, f] * vector
    for f in range(size if is_split else 0):
        vector = load(right, (f, column))
        c, d = c + left[third, f] * vector, d + left[fourth, f] * vector
    return a, b, c, d


@helper
def add_scaled(target: Array, factor: float, source: Array, size: int) -> None:
    """target += factor * source, on the first `size` elements, a whole number of vectors."""
    for j in range(0, size, LANES):
        store(target, j, load(target, j) + factor * load(source, j))
