"""Matrix products in 8-bit integers, with the best instructions that the processor has.

The left matrix holds codes from 0 to 255, and the right one weights from -64 to 64. AVX2 adds each
two products in 16 bits, where it would saturate, but 2 * 255 * 64 is under 2 ** 15. So every
processor finds the same, exact sums.

Weights lie in panels of 16 columns. A panel holds four terms of its first column, four of its
second, and so on, then the next four terms of each. These operations exist only inside kernels.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from itertools import product
from typing import Any, NamedTuple

from llvmlite import binding, ir
from numba import config, types
from numba.extending import intrinsic

from phonotrellis.decoder.jit.internals import array_data
from phonotrellis.decoder.jit.lanes import WIDTH, _call, _maximum, _multiply_add, _spread, _store

LARGEST_WEIGHT = 64
_BYTE, _SHORT, _INT, _INDEX = (ir.IntType(bits) for bits in (8, 16, 32, 64))
_FLOAT = ir.FloatType()


def _all(kind: Any, value: float) -> Any:
    return kind([value] * kind.count)


def _as(builder: Any, vector: Any, element: Any) -> Any:
    """The same bits as a vector of other integers."""
    count = vector.type.count * vector.type.element.width // element.width
    return builder.bitcast(vector, ir.VectorType(element, count))


def _pick(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT, len(lanes))(lanes))


# Each of these adds, to each lane of `sums`, the products of that lane's four codes and weights.


def _dot_vnni(builder: Any, sums: Any, codes: Any, weights: Any) -> Any:
    name = f"llvm.x86.avx512.vpdpbusd.{32 * sums.type.count}"
    return _call(builder, name, sums.type, sums, codes, weights)


def _dot_x86(builder: Any, sums: Any, codes: Any, weights: Any) -> Any:
    first, second = {
        4: ("llvm.x86.ssse3.pmadd.ub.sw.128", "llvm.x86.sse2.pmadd.wd"),
        8: ("llvm.x86.avx2.pmadd.ub.sw", "llvm.x86.avx2.pmadd.wd"),
        16: ("llvm.x86.avx512.pmaddubs.w.512", "llvm.x86.avx512.pmaddw.d.512"),
    }[sums.type.count]
    shorts = ir.VectorType(_SHORT, 2 * sums.type.count)
    factors = _as(builder, codes, _BYTE), _as(builder, weights, _BYTE)
    pairs = _call(builder, first, shorts, *factors)
    return builder.add(sums, _call(builder, second, sums.type, pairs, _all(shorts, 1)))


def _dot_arm(builder: Any, sums: Any, codes: Any, weights: Any) -> Any:
    factors = _as(builder, weights, _BYTE), _as(builder, codes, _BYTE)
    return _call(builder, "llvm.aarch64.neon.sdot.v4i32.v16i8", sums.type, sums, *factors)


def _dot_portable(builder: Any, sums: Any, codes: Any, weights: Any) -> Any:
    def halves(vector: Any) -> tuple[Any, Any]:
        half = _all(vector.type, vector.type.element.width // 2)
        return builder.ashr(builder.shl(vector, half), half), builder.ashr(vector, half)

    factors = (halves(_as(builder, vector, _SHORT)) for vector in (codes, weights))
    pairs = builder.add(*map(builder.mul, *factors))
    return builder.add(sums, builder.add(*halves(_as(builder, pairs, _INT))))


class _Instructions(NamedTuple):
    """How to multiply, and the largest tile of a product whose sums fit in the registers."""

    dot: Callable[..., Any]
    lanes: int
    rows: int
    columns: int
    signed: bool = False  # Whether `dot` takes each code less 128, as a signed byte.


def _instructions() -> _Instructions:
    """The best for the processor that numba compiles for."""
    name = binding.get_host_cpu_name() if config.CPU_NAME is None else config.CPU_NAME
    features = (config.CPU_FEATURES or "").split(",")
    if config.CPU_FEATURES is None and config.ENABLE_AVX:
        with suppress(RuntimeError):  # LLVM cannot list them on every system.
            features = binding.get_host_cpu_features().flatten().split(",")
    if "+avx512bw" in features:
        return _Instructions(_dot_vnni if "+avx512vnni" in features else _dot_x86, 16, 6, 64)
    if "+avxvnni" in features:
        return _Instructions(_dot_vnni, 8, 6, 16)
    if "+avx2" in features:
        return _Instructions(_dot_x86, 8, 4, 16)
    if "+ssse3" in features:
        return _Instructions(_dot_x86, 4, 2, 16)
    # LLVM lists few of an ARM processor's features, but knows them from its name.
    if "+dotprod" in features or re.match(
        "apple-m|ampere|neoverse|oryon|cortex-(x|a55|a7[5-8])", name
    ):
        return _Instructions(_dot_arm, 4, 6, 16, signed=True)
    return _Instructions(_dot_portable, 4, 2, 16, signed=True)


_BEST = _instructions()
TILE_ROWS, TILE_COLUMNS = _BEST.rows, _BEST.columns
_SUMS, _FLOATS = ir.VectorType(_INT, _BEST.lanes), ir.VectorType(_FLOAT, _BEST.lanes)

# Adding one of these to a float leaves the nearest weight, or code, in its lowest byte.
TO_WEIGHT = 1.5 * 2**23
TO_CODE = TO_WEIGHT - 128 * _BEST.signed


def _operation(result: Any = types.void) -> Callable[[Callable[..., Any]], Any]:
    """Make an intrinsic from a function of LLVM's builder and of the arguments.

    An array arrives as a pointer. A `result` of None stands for the first argument's type.
    """

    def wrap(build: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            values = [builder.extract_value(packed[0], n) for n in range(len(signature.args[0]))]
            for n, kind in enumerate(signature.args[0]):
                if isinstance(kind, types.Array):
                    values[n] = array_data(context, builder, kind, values[n])
            return build(builder, *values)

        def typed(context: Any, *given: Any) -> Any:
            return (result or given[0])(types.StarArgTuple.from_types(given)), generate

        return intrinsic(typed)

    return wrap


def _at(builder: Any, data: Any, index: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(data, [index]), kind.as_pointer())


def _load(builder: Any, data: Any, index: Any, kind: Any) -> Any:
    return builder.load(_at(builder, data, index, kind), align=4)


def _weights(builder: Any, weights: Any, terms: Any, first: Any, column: int, term: Any) -> Any:
    """Four terms of a vector of columns, which starts `column` past the panel of column `first`."""
    panel = builder.mul(builder.add(first, _INDEX(column - column % WIDTH)), terms)
    within = builder.add(builder.mul(term, _INDEX(WIDTH)), _INDEX(4 * (column % WIDTH)))
    return _load(builder, weights, builder.add(panel, within), _SUMS)


def _sum_over_terms(
    builder: Any, terms: Any, sums: list[Any], factors: Callable[[Any], list[tuple[Any, Any]]]
) -> list[Any]:
    """Loop over the terms by fours. `factors(term)` gives the codes and weights for each sum."""
    before, loop, after = builder.block, builder.append_basic_block(), builder.append_basic_block()
    builder.branch(loop)
    builder.position_at_end(loop)
    firsts = [_INDEX(0), *sums]
    term, *sums = carried = [builder.phi(value.type) for value in firsts]
    sums = [_BEST.dot(builder, x, *pair) for x, pair in zip(sums, factors(term), strict=True)]
    term = builder.add(term, _INDEX(4))
    for phi, first, later in zip(carried, firsts, [term, *sums], strict=True):
        phi.add_incoming(first, before)
        phi.add_incoming(later, loop)
    builder.cbranch(builder.icmp_signed("<", term, terms), loop, after)
    builder.position_at_end(after)
    return sums


@_operation()
def multiply_tile(
    builder: Any,
    codes: Any,
    code_scales: Any,
    row: Any,
    weights: Any,
    offsets: Any,
    scales: Any,
    bias: Any,
    column: Any,
    terms: Any,
    out: Any,
    to: Any,
    step: Any,
    accumulate: Any,
    ahead: Any,
    pace: Any,
) -> None:
    """Find TILE_ROWS by TILE_COLUMNS of `(codes @ weights + offsets) * both scales + bias`.

    The tile starts at `row` and `column`. It is written, or with `accumulate` added, to `out` from
    `to`, in rows `step` apart. Meanwhile weights are prefetched from `ahead`, `pace` for each term.
    """
    columns = range(0, TILE_COLUMNS, _BEST.lanes)
    rows = [builder.add(row, _INDEX(n)) for n in range(TILE_ROWS)]

    def across(data: Any, kind: Any) -> list[Any]:
        return [_load(builder, data, builder.add(column, _INDEX(n)), kind) for n in columns]

    def repeated(data: Any, index: Any, kind: Any) -> Any:
        return _spread(builder, _load(builder, data, index, kind), _BEST.lanes)

    def factors(term: Any) -> list[tuple[Any, Any]]:
        coming = _at(builder, weights, builder.add(ahead, builder.mul(term, pace)), _BYTE)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), coming, _INT(0), _INT(2), _INT(1))
        right = [_weights(builder, weights, terms, column, n, term) for n in columns]
        left = [repeated(codes, builder.add(builder.mul(n, terms), term), _INT) for n in rows]
        return list(product(left, right))

    sums = iter(_sum_over_terms(builder, terms, across(offsets, _SUMS) * TILE_ROWS, factors))
    by_column = list(zip(columns, across(scales, _FLOATS), across(bias, _FLOATS), strict=True))
    results = []
    for down, index in enumerate(rows):
        row_scale = repeated(code_scales, index, _FLOAT)
        start = builder.add(to, builder.mul(step, _INDEX(down)))
        for n, scale, shift in by_column:
            value = builder.fmul(builder.sitofp(next(sums), _FLOATS), row_scale)
            value = _multiply_add(builder, value, scale, shift)
            results.append((builder.add(start, _INDEX(n)), value))
    with builder.if_else(accumulate) as (adding, replacing):
        with adding:
            for index, value in results:
                _store(
                    builder, out, index, builder.fadd(value, _load(builder, out, index, _FLOATS))
                )
        with replacing:
            for index, value in results:
                _store(builder, out, index, value)


@_operation()
def find_offsets(
    builder: Any, weights: Any, column: Any, terms: Any, zero: Any, offsets: Any
) -> None:
    """Set one panel's offsets so that, in a product, the code `zero` stands for nought."""
    columns = range(0, WIDTH, _BEST.lanes)
    ones = _all(_SUMS, 0x01010101)

    def factors(term: Any) -> list[tuple[Any, Any]]:
        return [(ones, _weights(builder, weights, terms, column, n, term)) for n in columns]

    sums = _sum_over_terms(builder, terms, [_SUMS(None)] * len(columns), factors)
    factor = builder.sub(_INT(128 * _BEST.signed), builder.trunc(zero, _INT))
    for n, total in zip(columns, sums, strict=True):
        offset = builder.mul(total, _spread(builder, factor, _BEST.lanes))
        _store(builder, offsets, builder.add(column, _INDEX(n)), offset)


def _lowest_bytes(builder: Any, x: Any) -> Any:
    bits = builder.bitcast(x, ir.VectorType(_INT, WIDTH))
    return builder.trunc(bits, ir.VectorType(_BYTE, WIDTH))


@_operation()
def store_bytes(builder: Any, data: Any, index: Any, x: Any) -> None:
    """Store the lowest byte of each lane."""
    _store(builder, data, index, _lowest_bytes(builder, x))


@_operation()
def store_column(builder: Any, data: Any, index: Any, x: Any) -> None:
    """Store the lowest byte of each lane as 16 terms of one column of a panel."""
    fours = _as(builder, _lowest_bytes(builder, x), _INT)
    for n in range(fours.type.count):
        at = builder.add(index, _INDEX(4 * WIDTH * n))
        _store(builder, data, at, builder.extract_element(fours, _INT(n)))


@_operation()
def store_terms(builder: Any, data: Any, index: Any, *terms: Any) -> None:
    """Store the lowest bytes of four vectors as four terms of a panel."""
    kind = ir.VectorType(_INT, WIDTH)
    packed = kind(None)
    for place, x in enumerate(terms):
        byte = builder.and_(builder.bitcast(x, kind), _all(kind, 0xFF))
        packed = builder.or_(packed, builder.shl(byte, _all(kind, 8 * place)))
    _store(builder, data, index, packed)


@_operation(None)
def hadamard(builder: Any, x: Any) -> Any:
    """The Walsh-Hadamard transform of the lanes, not normalised."""
    for bit in 1, 2, 4, 8:
        signs = x.type([-1.0 if lane & bit else 1.0 for lane in range(WIDTH)])
        partners = _pick(builder, x, [lane ^ bit for lane in range(WIDTH)])
        x = _multiply_add(builder, x, signs, partners)
    return x


@_operation(None)
def absolute(builder: Any, x: Any) -> Any:
    """Each lane's magnitude."""
    return _call(builder, f"llvm.fabs.v{WIDTH}f32", x.type, x)


@_operation(None)
def minimum(builder: Any, a: Any, b: Any) -> Any:
    """The lesser in each lane."""
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


@_operation(types.float32)
def largest(builder: Any, x: Any) -> Any:
    """The largest of the lanes."""
    for bit in 8, 4, 2, 1:
        x = _maximum(builder, x, _pick(builder, x, [lane ^ bit for lane in range(WIDTH)]))
    return builder.extract_element(x, _INT(0))
