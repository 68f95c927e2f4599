"""Is it raining outside? All that you see is whether the director carries an umbrella.

Run `python examples/umbrellas.py [PICTURE.png]`.
"""

import sys

import numpy as np

from phonotrellis import HMM, Categorical, plot_trellis

WEATHER = ["rain", "dry"]
umbrella = Categorical([[0.9, 0.1], [0.2, 0.8]], symbols=["yes", "no"])
np.set_printoptions(precision=3)

persistent = HMM([0.5, 0.5], [[0.7, 0.3], [0.3, 0.7]], umbrella, states=WEATHER)
print("Two umbrellas, P(rain)")
print("  filtered:", persistent.filter(["yes", "yes"])[:, 0])
print("  smoothed:", persistent.smooth(["yes", "yes"])[:, 0])

# A model starts at its first observation, so the belief about day 0 is moved on to day 1.
transitions = np.array([[0.7, 0.3], [0.2, 0.8]])
drier = HMM([0.1, 0.9] @ transitions, transitions, umbrella, states=WEATHER)
seen = ["yes", "yes", "no", "yes", "yes"]
path, log_probability = drier.viterbi(seen)
print("Five days in a drier place, P(rain)")
print(f"  day 1, before looking: {drier.start[0]:.3f}")
print("  filtered:", drier.filter(seen)[:, 0])
print("  smoothed:", drier.smooth(seen)[:, 0])
print(f"  day 6: {drier.predict(seen)[0]:.3f}")
print(f"  in the long run: {drier.stationary()[0]:.3f}")
print("Best path:", *drier.names(path), f"(joint probability {np.exp(log_probability):.5f})")

if len(sys.argv) > 1:
    plot_trellis(drier, seen).savefig(sys.argv[1])
