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
_SINGLES = _Lanes(types.float32, WIDTH)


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


def _maximum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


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
maximum = _pairwise(_maximum)
multiply_add = _operation(lambda a, b, c: a(a, a, a), _multiply_add)  # a * b + c
total = _operation(lambda x: x.dtype(x), _total)  # The sum of the lanes.

# These three are for `WIDTH` lanes of single precision only.
constant = _operation(lambda value: _SINGLES(types.float32), _spread)
exp = _operation(lambda x: _SINGLES(_SINGLES), _exp)  # Of numbers up to 0; right to 4 in a million.
log = _operation(lambda x: _SINGLES(_SINGLES), _log)  # Of positive numbers.

# The position of an integer's lowest set bit, or its number of bits if it is 0.
trailing_zeros = _operation(lambda n: n(n), lambda builder, n: builder.cttz(n, ir.IntType(1)(0)))
