"""A stack is a named tuple of arrays, perhaps nested, whose first axes run along the outputs.

A call from Python costs by the number of arrays passed, so one call on a stack is far cheaper
than one call per output. A first axis of length one is shared by all outputs.
"""

import operator
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic, overload

from ingp_ros.compiled.simd import aligned_zeros


def _map_arrays(function: Any, tree: Any) -> Any:
    if isinstance(tree, tuple):
        return type(tree)(*(_map_arrays(function, field) for field in tree))
    return function(tree) if isinstance(tree, np.ndarray) else tree


def zeros_like[Stack](one: Stack, count: int) -> Stack:
    """A stack of `count` layers. The system gives it memory only where it is written."""
    return _map_arrays(lambda array: aligned_zeros(count, *array.shape).view(array.dtype), one)


def layer[Stack](stack: Stack, output: int) -> Stack:
    """Views of one output's arrays. Compiled code can call this too."""
    return _map_arrays(lambda array: array[output % len(array)], stack)


def _layer_type(stack: Any) -> Any:
    if isinstance(stack, numba.types.BaseTuple):
        fields = [_layer_type(field) for field in stack]
        return numba.types.BaseTuple.from_types(fields, stack.instance_class)
    return stack.copy(ndim=stack.ndim - 1) if isinstance(stack, numba.types.Array) else stack


def _emit_layer(context: Any, builder: Any, kind: Any, value: Any, output: Any) -> Any:
    if isinstance(kind, numba.types.BaseTuple):
        fields = [
            _emit_layer(context, builder, field, builder.extract_value(value, index), output)
            for index, field in enumerate(kind)
        ]
        return context.make_tuple(builder, _layer_type(kind), fields)
    if not isinstance(kind, numba.types.Array):
        return value
    length = builder.extract_value(context.make_array(kind)(context, builder, value).shape, 0)
    index = builder.select(builder.icmp_signed("<", output, length), output, length.type(0))
    getitem = context.get_function(operator.getitem, _layer_type(kind)(kind, numba.intp))
    return getitem(builder, [value, index])


@intrinsic
def _compiled_layer(_: Any, stack: Any, output: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return _emit_layer(context, builder, stack, *args)

    return _layer_type(stack)(stack, numba.intp), generate


# Not inline="always": numba then takes writes through the views for dead code, and drops them.
@overload(layer, jit_options={"forceinline": True}, strict=False)
def _overload_layer(stack: Any, output: Any) -> Any:
    return lambda stack, output: _compiled_layer(stack, output)
