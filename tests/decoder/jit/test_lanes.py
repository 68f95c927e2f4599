import numpy as np
import pytest
from numba import njit

from phonotrellis.decoder.jit import lanes


@pytest.mark.parametrize(
    ("load", "repeat", "width", "dtype"),
    [
        (lanes.load, lanes.repeat, lanes.WIDTH, np.float32),
        (lanes.load, lanes.repeat, lanes.WIDTH, np.float64),
        (lanes.load_four, lanes.repeat_four, 4, np.float64),
    ],
)
def test_arithmetic_equals_numpys(load, repeat, width, dtype):
    @njit
    def compute(values, out):
        lanes.prefetch(values, 10**9)
        a, b = load(values, 1), repeat(values, 0)
        c = lanes.multiply_add(lanes.add(a, b), lanes.subtract(a, b), lanes.multiply(a, b))
        lanes.store(out, 1, lanes.maximum(a, c))
        return lanes.total(a)

    values, out = np.random.default_rng(0).normal(size=20).astype(dtype), np.zeros(20, dtype)
    a, b, tolerance = values[1 : width + 1], values[0], 100 * float(np.finfo(dtype).eps)
    assert compute(values, out) == pytest.approx(a.sum(), abs=tolerance)
    expected = np.pad(np.maximum(a, a * a - b * b + a * b), (1, 19 - width))
    np.testing.assert_allclose(out, expected, rtol=0, atol=tolerance)


def test_exp_and_log():
    @njit
    def compute(values, out):
        lanes.store(out, 0, lanes.exp(lanes.subtract(lanes.constant(0.0), lanes.load(values, 0))))
        lanes.store(out, lanes.WIDTH, lanes.log(lanes.load(values, 0)))

    values, out = np.geomspace(1e-3, 70, lanes.WIDTH, dtype="f4"), np.empty((2, lanes.WIDTH), "f4")
    compute(values, out)
    np.testing.assert_allclose(out, [np.exp(-values), np.log(values)], rtol=1e-5)


def test_trailing_zeros():
    count = njit(lambda number: lanes.trailing_zeros(number))
    assert [count(np.uint64(n)) for n in (1, 12, 2**63, 0)] == [0, 2, 63, 64]


def test_exp_in_double_precision():
    @njit
    def compute(values):
        for at in range(0, len(values), lanes.WIDTH):
            lanes.store(values, at, lanes.exp(lanes.load(values, at)))
        return values

    values = np.r_[-np.geomspace(1e-9, 699, 1595), 0, -701, -1e300, -np.inf, np.nan]
    expected = np.r_[np.exp(values[:-4]), [0] * 4]
    np.testing.assert_allclose(compute(values), expected, rtol=5e-16, atol=0)


def test_choosing_among_lanes():
    @njit
    def compute(values):
        x = lanes.load(values, 0)
        third = lanes.pick(x, 2)
        lanes.store(values, 0, lanes.where(x, third, lanes.divide(x, third), lanes.double(-1)))
        return values

    x = np.arange(float(lanes.WIDTH))
    np.testing.assert_array_equal(compute(x.copy()), np.where(x > 2, x / 2, -1))
