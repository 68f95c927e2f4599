import numpy as np
import pytest

from phonotrellis.decoder.jit import matrices


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("shape", [(8, 1, 16), (24, 41, 48)])
def test_products_equal_numpys(shape, transposed):
    random, (rows, terms, columns) = np.random.default_rng(0), shape
    left, right = (random.normal(size=(2, *each)).astype("f4") for each in (shape[:2], shape[1:]))
    stored = left.transpose(0, 2, 1).copy() if transposed else left
    layout = (rows * terms, 1, rows) if transposed else (rows * terms, terms, 1)
    out = matrices.aligned(3, rows, columns)
    matrices.multiply(stored, layout, right, terms * columns, out, rows * columns, shape)
    np.testing.assert_allclose(out[1], left[1] @ right[1], atol=1e-4)
    assert not out[::2].any()
    assert matrices.dot(out[1], out[1] + 1) == pytest.approx(np.vdot(out[1], out[1] + 1), rel=1e-5)


@pytest.mark.parametrize(("size", "width"), [(8, 16), (16, 32), (40, 48)])
def test_solving_equals_numpys_with_zeros_on_the_diagonal(size, width):
    random = np.random.default_rng(size)
    square, other = matrices.aligned(2, width, width)
    square[:size, :size] = random.normal(size=(size, size)) * (1 - np.eye(size))
    other[:size] = random.normal(size=(size, width))
    expected = np.linalg.solve(square[:size, :size].astype(float), other[:size])
    matrices.solve(square, other, size)
    np.testing.assert_allclose(other[:size], expected, atol=1e-4 * abs(expected).max())
