import os
import platform
import subprocess
import sys

import numpy as np
import pytest
from llvmlite import binding
from numba import njit
from scipy.special import ndtr, softmax

from phonotrellis.decoder.jit import lanes
from phonotrellis.decoder.jit.int8 import TO_CODE
from phonotrellis.decoder.neural import activations, attention
from phonotrellis.decoder.neural.linear import Linear, Quantised, find_offsets, multiply


def test_products_are_exact_even_at_the_extremes():
    random, (rows, terms, columns) = np.random.default_rng(0), (12, 512, 128)
    codes, weights = (
        random.integers(0, 256, (rows, terms)),
        random.integers(-64, 65, (terms, columns)),
    )
    codes[0], codes[1], weights[:, 0], weights[:, 1] = 255, 0, 64, -64
    stored = (codes + TO_CODE).astype("f4").view("u4").astype("u1").ravel()
    panels = weights.reshape(-1, 4, columns // 16, 16).transpose(2, 0, 3, 1).astype("i1").ravel()
    ones, out = np.ones(columns, "f4"), np.zeros(rows * columns, "f4")
    linear = Linear(ones, panels, np.zeros(columns, "i4"), ones, 0 * ones)
    for zero in 0, 128:
        find_offsets(linear, terms, columns, zero)
        shape, place = (rows, terms, 0, columns), (0, columns, 0)
        multiply(Quantised(stored, ones, ones), linear, shape, out, place)
        assert np.array_equal(out.reshape(rows, columns), (codes - zero) @ weights)


@pytest.mark.parametrize(
    "features", ["", "+ssse3", "+avx2", "+avx2,+avxvnni", "+avx512f,+avx512bw"]
)
def test_so_are_those_of_lesser_processors(features):
    host = binding.get_host_cpu_features().flatten() if platform.machine() == "x86_64" else ""
    if not set(features.split(",")) <= {"", *host.split(",")}:
        pytest.skip("this processor cannot run those instructions")
    settings = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": features}
    environment = os.environ | settings | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, __file__], env=environment, check=True)


def test_gelu():
    @njit
    def gelu(values):
        for n in range(0, len(values), lanes.WIDTH):
            lanes.store(values, n, activations.gelu(lanes.load(values, n)))
        return values

    x = np.r_[np.linspace(-8, 8, 1598), -1e6, 100].astype("f4")
    np.testing.assert_allclose(gelu(x.copy()), x * ndtr(x.astype(float)), rtol=0, atol=6e-5)


@pytest.mark.parametrize("count", [16, 32, 48, 64, 80])
def test_softmax_wherever_the_best_score_is(count):
    random = np.random.default_rng(count)
    out = Quantised(np.zeros(count, "u1"), np.zeros(1, "f4"), np.zeros(1, "f4"))
    for best in range(count):
        scores = random.normal(1000, 5, count).astype("f4")
        scores[best] = scores.max() + 1
        attention.softmax(scores, 0, count, out, 0)
        codes = (out.codes.astype(int) - int(TO_CODE)) % 256
        assert codes[best] == 255
        np.testing.assert_allclose(codes * out.scales[0], softmax(scores), atol=1 / 255)


if __name__ == "__main__":
    test_products_are_exact_even_at_the_extremes()
