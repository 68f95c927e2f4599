"""Sixteen single-precision numbers that a kernel holds in registers.

The compiler's own vectoriser keeps partial sums in memory, which makes scoring Gaussians several
times slower. These operations exist only inside kernels. They are written in LLVM's portable
vector type, so they run on any processor. Indices count elements of a contiguous array, flattened.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

WIDTH = 16
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)


class _Lanes(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="Lanes")


class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


register_model(_Lanes)(_LanesModel)
_LANES = _Lanes()
_ARRAY = object()


def _operation(result: Any, *kinds: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make an intrinsic from a function of LLVM's builder and the values of the arguments."""

    def wrap(build: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Sequence[Any]) -> Any:
            values = [
                context.make_array(given)(context, builder, value).data if kind is _ARRAY else value
                for kind, given, value in zip(kinds, signature.args, values, strict=True)
            ]
            return build(builder, *values)

        def typed(*given: Any) -> tuple[Any, Any]:
            pairs = zip(kinds, given, strict=True)
            return result(*(g if kind is _ARRAY else kind for kind, g in pairs)), generate

        # numba reads the number of arguments from the definition.
        return intrinsic(
            [
                lambda context, a: typed(a),
                lambda context, a, b: typed(a, b),
                lambda context, a, b, c: typed(a, b, c),
            ][len(kinds) - 1]
        )

    return wrap


def _address(builder: Any, data: Any, index: Any) -> Any:
    return builder.bitcast(builder.gep(data, [index]), _FLOATS.as_pointer())


def _spread(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.Constant(_FLOATS, None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.Constant(_INTEGERS, None))


def _multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    kind = ir.FunctionType(_FLOATS, [_FLOATS] * 3)
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{WIDTH}f32")
    return builder.call(function, [a, b, c])


def _maximum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _floats(value: float) -> Any:
    return ir.Constant(_FLOATS, [value] * WIDTH)


def _integers(value: int) -> Any:
    return ir.Constant(_INTEGERS, [value] * WIDTH)


def _polynomial(builder: Any, x: Any, coefficients: Sequence[float]) -> Any:
    total = _floats(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = _multiply_add(builder, total, x, _floats(coefficient))
    return total


def _exp(builder: Any, x: Any) -> Any:
    x = _maximum(builder, x, _floats(-80.0))
    rounder = _floats(1.5 * 2**23)  # Adding it leaves the nearest integer in the low bits.
    shifted = _multiply_add(builder, x, _floats(1 / math.log(2)), rounder)
    rest = _multiply_add(builder, builder.fsub(shifted, rounder), _floats(-math.log(2)), x)
    series = _polynomial(builder, rest, [1 / math.factorial(n) for n in range(6)])
    exponent = builder.shl(builder.bitcast(shifted, _INTEGERS), _integers(23))
    return builder.bitcast(builder.add(builder.bitcast(series, _INTEGERS), exponent), _FLOATS)


def _log(builder: Any, x: Any) -> Any:
    bits = builder.bitcast(x, _INTEGERS)
    exponent = builder.ashr(builder.sub(bits, _integers(0x3F3504F3)), _integers(23))  # Root of 1/2.
    mantissa = builder.bitcast(builder.sub(bits, builder.shl(exponent, _integers(23))), _FLOATS)
    z = builder.fdiv(builder.fsub(mantissa, _floats(1.0)), builder.fadd(mantissa, _floats(1.0)))
    series = builder.fmul(z, _polynomial(builder, builder.fmul(z, z), [2.0, 2 / 3, 2 / 5, 2 / 7]))
    return _multiply_add(builder, builder.sitofp(exponent, _FLOATS), _floats(math.log(2)), series)


def _total(builder: Any, x: Any) -> Any:
    for half in 8, 4, 2, 1:
        turned = ir.Constant(_INTEGERS, [(n + half) % WIDTH for n in range(WIDTH)])
        x = builder.fadd(x, builder.shuffle_vector(x, x, turned))
    return builder.extract_element(x, ir.IntType(32)(0))


def _store(builder: Any, data: Any, index: Any, value: Any) -> None:
    builder.store(value, _address(builder, data, index), align=4)


def _prefetch(builder: Any, data: Any, index: Any) -> None:
    pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    address = builder.bitcast(builder.gep(data, [index]), pointer)
    builder.call(function, [address, number(0), number(3), number(1)])


prefetch = _operation(types.void, _ARRAY, types.intp)(_prefetch)  # A hint: any index is safe.
load = _operation(_LANES, _ARRAY, types.intp)(
    lambda builder, data, index: builder.load(_address(builder, data, index), align=4)
)
store = _operation(types.void, _ARRAY, types.intp, _LANES)(_store)
repeat = _operation(_LANES, _ARRAY, types.intp)(
    lambda builder, data, index: _spread(builder, builder.load(builder.gep(data, [index])))
)
constant = _operation(_LANES, types.float32)(_spread)
add = _operation(_LANES, _LANES, _LANES)(lambda builder, a, b: builder.fadd(a, b))
subtract = _operation(_LANES, _LANES, _LANES)(lambda builder, a, b: builder.fsub(a, b))
multiply = _operation(_LANES, _LANES, _LANES)(lambda builder, a, b: builder.fmul(a, b))
multiply_add = _operation(_LANES, _LANES, _LANES, _LANES)(_multiply_add)
maximum = _operation(_LANES, _LANES, _LANES)(_maximum)
total = _operation(types.float32, _LANES)(_total)
exp = _operation(_LANES, _LANES)(_exp)  # Of numbers up to 0; relative error under 4e-6.
log = _operation(_LANES, _LANES)(_log)  # Of positive numbers.
