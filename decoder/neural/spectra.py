"""From short-time Fourier transforms to the log-mel spectra that Whisper's encoder takes."""

import math

from phonotrellis.decoder.jit import lanes, matrices
from phonotrellis.decoder.jit.kernel import bare_kernel
from phonotrellis.decoder.jit.lanes import WIDTH
from phonotrellis.decoder.jit.matrices import Floats


@bare_kernel
def log_mel(
    spectra: Floats, power: Floats, filters: Floats, floor: float, out: Floats, to: int
) -> None:
    """Write Whisper's scaled log-mel energies, none under the energy `floor`, from row `to` on.

    There are a multiple of eight `spectra`, flat, as pairs of floats. `power` has room for them.
    """
    bins, bands = filters.shape
    frames = len(spectra) // (2 * bins)
    for n in range(frames * bins):
        power[n] = spectra[2 * n] * spectra[2 * n] + spectra[2 * n + 1] * spectra[2 * n + 1]
    matrices.multiply(power, (0, bins, 1), filters, 0, out, to * bands, (frames, bins, bands))
    for n in range(to * bands, (to + frames) * bands, WIDTH):
        logs = lanes.log(lanes.maximum(lanes.load(out, n), lanes.constant(floor)))
        scale = lanes.constant(0.25 / math.log(10))
        lanes.store(out, n, lanes.multiply_add(logs, scale, lanes.constant(1.0)))
