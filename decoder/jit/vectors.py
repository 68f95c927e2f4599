"""A vector times a matrix, in SIMD registers, for use inside kernels.

Left to itself the compiler keeps the sums in memory, and vectorises only long rows. Here the
matrix is cut into panels of 16 columns, whose sums stay in registers from the first row to the
last. LLVM maps them to whatever registers the processor has.
"""

from collections.abc import Callable
from typing import Any, TypeAlias, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from phonotrellis.decoder.hmm.checks import Floats

Unrolled: TypeAlias = tuple[int, ...]
_Product: TypeAlias = Callable[[Floats, Floats, Floats, int], None]

LANES = 16
_FEW_LANES = 4  # A small model fills only the start of its one panel.


def unrolled(states: int) -> Unrolled:
    """A kernel's `few` argument: a tuple as long as a small number of states, or else empty.

    A tuple's length is part of its type. So a kernel is compiled afresh for each small size that
    is used, without its loops over states, which would cost more than the arithmetic in them.
    """
    return (0,) * states if states <= _FEW_LANES else ()


def as_panels(matrices: Floats) -> Floats:
    """Lay (actions, rows, columns) out as (actions, panels, rows, LANES), padded with zeros."""
    actions, rows, columns = matrices.shape
    padded = np.zeros((actions, rows, columns + -columns % LANES))
    padded[:, :, :columns] = matrices
    return padded.reshape(actions, rows, -1, LANES).transpose(0, 2, 1, 3).copy()


def _add(builder: Any, left: Any, right: Any) -> Any:
    return builder.fadd(left, right, flags=["contract"])


def _multiply(builder: Any, left: Any, right: Any) -> Any:
    return builder.fmul(left, right, flags=["contract"])


def _larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _product(combine: Callable[..., Any], gather: Callable[..., Any]) -> _Product:
    """Make `product(vector, panels, out, rows)`. It gathers combine(vector[i], matrix[i, j])."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, panels, out = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[:3], arguments[:3], strict=True)
        )
        panel_count, rows = builder.extract_value(panels.shape, 0), arguments[3]
        number = rows.type

        def fill(panel: Any, lanes: int) -> None:
            register = ir.VectorType(ir.DoubleType(), lanes)
            first_lane = ir.Constant(ir.VectorType(ir.IntType(32), lanes), None)

            def address(array: Any, line: Any) -> Any:
                pointer = builder.gep(array.data, [builder.mul(line, number(LANES))])
                return builder.bitcast(pointer, register.as_pointer())

            def term(row: Any) -> Any:
                value = builder.load(builder.gep(vector.data, [row]))
                spread = builder.insert_element(register(None), value, number(0))
                spread = builder.shuffle_vector(spread, spread, first_lane)
                line = builder.add(builder.mul(panel, rows), row)
                return combine(builder, spread, builder.load(address(panels, line), align=8))

            total = cgutils.alloca_once(builder, register)
            builder.store(term(number(0)), total)
            with cgutils.for_range(builder, rows, start=number(1)) as loop:
                builder.store(gather(builder, builder.load(total), term(loop.index)), total)
            builder.store(builder.load(total), address(out, panel), align=8)

        with builder.if_else(builder.icmp_signed("<=", rows, number(_FEW_LANES))) as (few, many):
            with few:
                fill(number(0), _FEW_LANES)
            with many, cgutils.for_range(builder, panel_count) as panel:
                fill(panel.index, LANES)
        return context.get_dummy_value()

    def product(_context: Any, vector: Any, panels: Any, out: Any, rows: Any) -> Any:
        if all(array.layout == "C" for array in (vector, panels, out)):
            return types.void(vector, panels, out, types.intp), generate
        return None

    return cast(_Product, intrinsic(product))


# `panels` is one action's square matrix, and `out` has room for whole panels.
sum_of_products = _product(_multiply, _add)
best_of_sums = _product(_add, _larger)
