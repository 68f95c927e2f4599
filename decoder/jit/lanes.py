"""SIMD vectors that a kernel holds in registers, and the operations on them.

The compiler's own vectoriser keeps partial sums in memory, which makes scoring Gaussians and
multiplying by a transition matrix several times slower. These operations exist only inside
kernels. They are written in LLVM's portable vector types, so they run on any processor.

A vector has `WIDTH` lanes, or four, of the precision of the array that it was loaded from. Indices
count the elements of a contiguous array, flattened, and are not checked.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

from phonotrellis.decoder.jit.internals import array_data

WIDTH = 16
_INDEX = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTEGERS = ir.VectorType(_INDEX, WIDTH)
_MINUS_LOG_TWO = -0.6931471803691238, -1.9082149292705877e-10  # In two parts, for more digits.


class _Lanes(types.Type):  # type: ignore[misc]
    """Numba's type for a vector of `width` floating-point numbers."""

    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(name=f"Lanes({dtype}, {width})")


class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        element = {types.float32: ir.FloatType(), types.float64: ir.DoubleType()}[kind.dtype]
        super().__init__(manager, kind, ir.VectorType(element, kind.width))


register_model(_Lanes)(_LanesModel)
_SINGLES, _DOUBLES = _Lanes(types.float32, WIDTH), _Lanes(types.float64, WIDTH)


def _operation(signature: Callable[..., Any], build: Callable[..., Any]) -> Any:
    """Make an intrinsic.

    Args:
        signature: From the types of the arguments given, numba's signature for the call.
        build: From LLVM's builder and the arguments, the result. An array arrives as a pointer.
    """

    def generate(context: Any, builder: Any, chosen: Any, values: Sequence[Any]) -> Any:
        values = [
            array_data(context, builder, kind, value) if isinstance(kind, types.Array) else value
            for kind, value in zip(chosen.args, values, strict=True)
        ]
        return build(builder, *values)

    # numba reads the number of arguments from the definition.
    return intrinsic(
        [
            lambda context, a: (signature(a), generate),
            lambda context, a, b: (signature(a, b), generate),
            lambda context, a, b, c: (signature(a, b, c), generate),
            lambda context, a, b, c, d: (signature(a, b, c, d), generate),
        ][signature.__code__.co_argcount - 1]
    )


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Call one of LLVM's own intrinsics."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = builder.module.globals.get(name) or ir.Function(builder.module, kind, name)
    return builder.call(function, arguments)


def _spread(builder: Any, value: Any, width: int = WIDTH) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, width)(None), value, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, width)(None))


def _readers(width: int) -> tuple[Any, Any]:
    """`load` and `repeat` for vectors of this many lanes."""

    def signature(array: Any, index: Any) -> Any:
        return _Lanes(array.dtype, width)(array, types.intp)

    def load(builder: Any, data: Any, index: Any) -> Any:
        first = builder.gep(data, [index])
        vector = ir.VectorType(builder.load(first).type, width)
        return builder.load(builder.bitcast(first, vector.as_pointer()), align=4)

    def repeat(builder: Any, data: Any, index: Any) -> Any:
        return _spread(builder, builder.load(builder.gep(data, [index])), width)

    return _operation(signature, load), _operation(signature, repeat)


def _store(builder: Any, data: Any, index: Any, value: Any) -> None:
    address = builder.bitcast(builder.gep(data, [index]), value.type.as_pointer())
    builder.store(value, address, align=4)


def _prefetch(builder: Any, data: Any, index: Any) -> None:
    address = builder.bitcast(builder.gep(data, [index]), ir.IntType(8).as_pointer())
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INDEX(0), _INDEX(3), _INDEX(1))


def _multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    name = f"llvm.fmuladd.v{a.type.count}{a.type.element.intrinsic_name}"
    return _call(builder, name, a.type, a, b, c)


def _where(builder: Any, a: Any, b: Any, above: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), above, otherwise)


def _maximum(builder: Any, a: Any, b: Any) -> Any:
    return _where(builder, a, b, a, b)


def _pick(builder: Any, x: Any, lane: Any) -> Any:
    return _spread(builder, builder.extract_element(x, lane), x.type.count)


def _total(builder: Any, x: Any) -> Any:
    half = width = x.type.count
    while half := half // 2:
        turned = ir.VectorType(_INDEX, width)([(n + half) % width for n in range(width)])
        x = builder.fadd(x, builder.shuffle_vector(x, x, turned))
    return builder.extract_element(x, _INDEX(0))


def _floats(value: float) -> Any:
    return ir.Constant(_FLOATS, [value] * WIDTH)


def _integers(value: int) -> Any:
    return ir.Constant(_INTEGERS, [value] * WIDTH)


def _like(x: Any, value: float) -> Any:
    return ir.Constant(x.type, [value] * x.type.count)


def _polynomial(builder: Any, x: Any, coefficients: Sequence[float]) -> Any:
    total = _like(x, coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = _multiply_add(builder, total, x, _like(x, coefficient))
    return total


def _exp(builder: Any, x: Any) -> Any:
    """Take out a power of two, and sum the Taylor series of what is left."""
    single = x.type == _FLOATS
    bits, digits, terms = (32, 23, 6) if single else (64, 52, 14)
    x = _maximum(builder, x, _floats(-80.0)) if single else x
    rounder = _like(x, 1.5 * 2**digits)  # Adding it leaves the nearest integer in the low bits.
    shifted = _multiply_add(builder, x, _like(x, 1 / math.log(2)), rounder)
    rest, twos = x, builder.fsub(shifted, rounder)
    for part in [-math.log(2)] if single else _MINUS_LOG_TWO:
        rest = _multiply_add(builder, twos, _like(x, part), rest)
    taylor = [1 / math.factorial(n) for n in range(terms)]
    if single:
        series = _polynomial(builder, rest, taylor)
    else:  # Even and odd terms make two short chains of dependent steps, in place of a long one.
        square = builder.fmul(rest, rest)
        even, odd = (_polynomial(builder, square, taylor[first::2]) for first in (2, 3))
        series = _multiply_add(builder, _multiply_add(builder, odd, rest, even), square, rest)
        series = builder.fadd(series, _like(x, 1.0))
    integers = ir.VectorType(ir.IntType(bits), x.type.count)
    exponent = builder.bitcast(shifted, integers)
    exponent = builder.shl(exponent, _like(exponent, digits))
    power = builder.bitcast(builder.add(builder.bitcast(series, integers), exponent), x.type)
    return power if single else _where(builder, x, _like(x, -700.0), power, _like(x, 0.0))


def _log(builder: Any, x: Any) -> Any:
    bits = builder.bitcast(x, _INTEGERS)
    exponent = builder.ashr(builder.sub(bits, _integers(0x3F3504F3)), _integers(23))  # Root of 1/2.
    mantissa = builder.bitcast(builder.sub(bits, builder.shl(exponent, _integers(23))), _FLOATS)
    z = builder.fdiv(builder.fsub(mantissa, _floats(1.0)), builder.fadd(mantissa, _floats(1.0)))
    series = builder.fmul(z, _polynomial(builder, builder.fmul(z, z), [2.0, 2 / 3, 2 / 5, 2 / 7]))
    return _multiply_add(builder, builder.sitofp(exponent, _FLOATS), _floats(math.log(2)), series)


def _pairwise(build: Callable[..., Any]) -> Any:
    return _operation(lambda a, b: a(a, a), build)


# load(array, index) reads consecutive elements; repeat(array, index) puts one in every lane.
load, repeat = _readers(WIDTH)
load_four, repeat_four = _readers(4)
store = _operation(
    lambda array, index, x: types.void(array, types.intp, _Lanes(array.dtype, x.width)), _store
)
# A hint that an element will soon be read. Any index is safe.
prefetch = _operation(lambda array, index: types.void(array, types.intp), _prefetch)

add = _pairwise(lambda builder, a, b: builder.fadd(a, b))
subtract = _pairwise(lambda builder, a, b: builder.fsub(a, b))
multiply = _pairwise(lambda builder, a, b: builder.fmul(a, b))
divide = _pairwise(lambda builder, a, b: builder.fdiv(a, b))
maximum = _pairwise(_maximum)  # The second, if either is NaN.
where = _operation(lambda a, b, c, d: a(a, a, a, a), _where)  # c if a > b else d
multiply_add = _operation(lambda a, b, c: a(a, a, a), _multiply_add)  # a * b + c
pick = _operation(lambda x, lane: x(x, types.intp), _pick)  # One lane's value in every lane.
total = _operation(lambda x: x.dtype(x), _total)  # The sum of the lanes.
# Of numbers up to 0. In single precision it is right to 4 in a million. In double precision it is
# right to rounding, but gives 0 for NaN and in place of anything under 1e-304.
exp = _operation(lambda x: x(x), _exp)

# `WIDTH` lanes of one number, in single and in double precision.
constant = _operation(lambda value: _SINGLES(types.float32), _spread)
double = _operation(lambda value: _DOUBLES(types.float64), _spread)
log = _operation(lambda x: _SINGLES(_SINGLES), _log)  # Of positive numbers, in single precision.

# The position of an integer's lowest set bit, or its number of bits if it is 0.
trailing_zeros = _operation(lambda n: n(n), lambda builder, n: builder.cttz(n, ir.IntType(1)(0)))
