"""Which regime is the market in? The daily returns, in percent, are synthetic.

Run `python examples/markets.py [PICTURE.png]`.
"""

import sys
from functools import partial
from itertools import product
from time import perf_counter

from matplotlib.figure import Figure

from phonotrellis import HMM, Gaussian, plot_beliefs

REGIMES = ["bull", "bear", "flat"]
market = HMM(
    [0.5, 0.2, 0.3],
    [[0.96, 0.02, 0.02], [0.04, 0.92, 0.04], [0.03, 0.02, 0.95]],
    Gaussian(means=[0.5, -0.8, 0.0], variances=[0.6, 4.0, 0.1]),
    states=REGIMES,
)
truth, returns = market.sample(250, seed=3)

market.viterbi(returns)  # The first call loads compiled code, and would spoil the timing.
print("days  paths  brute force, ms  Viterbi's sums  Viterbi, ms  same path")
for days in (2, 4, 6, 8):
    begun = perf_counter()
    every_path = product(range(3), repeat=days)
    best = max(every_path, key=partial(market.log_joint, observations=returns[:days]))
    between = perf_counter()
    path, _ = market.viterbi(returns[:days])
    brute, viterbi = 1000 * (between - begun), 1000 * (perf_counter() - between)
    sums, same = 3 * 3 * (days - 1), tuple(path) == best
    print(f"{days:4}  {3**days:5}  {brute:15.2f}  {sums:14}  {viterbi:11.2f}  {same}")

path, _ = market.viterbi(returns)
print(f"Over {len(returns)} days, Viterbi has the regime right on {(path == truth).mean():.0%}")
shares = zip(REGIMES, market.stationary(), strict=True)
print("In the long run:", ", ".join(f"{regime} {share:.3f}" for regime, share in shares))

if len(sys.argv) > 1:
    figure = Figure(figsize=(7, 3.4), layout="constrained")
    above, below = figure.subplots(2, sharex=True)
    above.bar(range(len(returns)), returns[:, 0], width=1, color=[f"C{state}" for state in truth])
    above.set_ylabel("return, %")
    plot_beliefs(market.smooth(returns), states=REGIMES, axes=below)
    figure.savefig(sys.argv[1])
