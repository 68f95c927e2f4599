"""A robot wanders a maze, and works out where it is from four unreliable wall sensors.

Run `python examples/robot.py [PICTURE.png]`.
"""

import sys
from itertools import product

import numpy as np
from matplotlib.figure import Figure

from phonotrellis import HMM, Categorical, plot_grid, plot_particles

MAZE = [
    "........",
    ".##.##.#",
    ".##.##.#",
    "........",
]
SIDES = [(-1, 0), (0, 1), (1, 0), (0, -1)]  # North, east, south, west.
READINGS = list(product([0, 1], repeat=4))  # 1 is a wall.
ONE_BIT_WRONG = 0.2

cells = [(r, c) for r, row in enumerate(MAZE) for c, square in enumerate(row) if square == "."]
transitions = np.zeros((len(cells), len(cells)))
sensor = np.zeros((len(cells), len(READINGS)))
for state, (row, column) in enumerate(cells):
    around = [(row + down, column + right) for down, right in SIDES]
    exits = [cells.index(cell) for cell in around if cell in cells]
    transitions[state, exits] = 1 / len(exits)
    wrong_bits = (np.array(READINGS) != [cell not in cells for cell in around]).sum(axis=1)
    sensor[state, wrong_bits == 0] = 1 - ONE_BIT_WRONG
    sensor[state, wrong_bits == 1] = ONE_BIT_WRONG / 4

uniform = np.full(len(cells), 1 / len(cells))
robot = HMM(uniform, transitions, Categorical(sensor, symbols=READINGS), states=cells)
path, readings = robot.sample(8, seed=6)

exact, swarm = robot.tracker(), robot.particle_filter(1000, seed=0)
print(f"{len(cells)} cells. The probability of the true cell:")
print("step  reading  true cell  exact  particles")
for step, (state, reading) in enumerate(zip(path, readings, strict=True)):
    belief = exact.step(reading)
    swarm.step(reading)
    estimate = swarm.belief(len(cells))
    bits = "".join(map(str, reading))
    print(f"{step:4}  {bits:7}  {cells[state]!s:9}  {belief[state]:.3f}  {estimate[state]:.3f}")

if len(sys.argv) > 1:
    figure = Figure(figsize=(8, 2.4), layout="constrained")
    first, last = figure.subplots(1, 2)
    plot_grid(robot.filter(readings)[0], cells, axes=first)
    plot_grid(exact.belief, cells, axes=last)
    # Particles are spread along the foot of their cell, or they would hide each other.
    spread = np.random.default_rng(0).uniform([-0.4, 0.2], [0.4, 0.45], (len(swarm.particles), 2))
    plot_particles(np.array(cells)[swarm.particles, ::-1] + spread, swarm.weights, axes=last)
    first.set_title("After one reading")
    last.set_title("After eight, with the particles")
    figure.savefig(sys.argv[1])
