"""One row of the table: what a command or a function costs on each size of input."""

import gc
import os
import re
from functools import partial

from hmm import measure, peak_bytes, print_row
from measuring import OURS, run

ONLY = re.compile(os.environ.get("ONLY", ""))


def cell(cost):
    return f"{1000 * cost[0]:,.1f} ms, {cost[1]:,.1f} MB" if cost else ""


def row(name, unit, sizes, make, ours, peer=("", None), *, cost):
    """Print what `ours` and the peer cost on the input that `make` gives for each size."""
    if not ONLY.search(name):
        return
    inputs, (peer_name, theirs) = [make(size) for size in sizes], peer
    cost(ours, inputs[0])  # To compile what it needs.
    costs = [cost(ours, each) for each in inputs]
    growth = f"{costs[-1][0] / costs[0][0] / (sizes[-1] / sizes[0]):.2f}" if unit else ""
    costs += [cost(theirs, each) for each in inputs] if theirs else [None] * len(sizes)
    cells = list(map(cell, costs))
    small, large, *peers = cells if unit else [cells[0], "", "", ""]
    span = f"{sizes[0]:,} and {sizes[-1]:,} {unit}" if unit else ""
    print_row(name, span, small, large, growth, peer_name, *peers)


def process_cost(arguments, given):
    """In `arguments`, {} stands for the input."""
    words = [word.replace("{}", str(given)) for word in arguments.split()]
    cost = run(words if words[0] == "irstlm" else [*OURS, *words])
    return cost.cpu, cost.megabytes


def call_cost(function, given):
    call = partial(function, given)
    gc.freeze()  # Otherwise a collection during the call would go through all the other inputs.
    return measure(call)[1], peak_bytes(call) / 2**20


function = partial(row, cost=call_cost)


def command(arguments, unit, sizes, make, peer=("", None)):
    name = arguments.replace("{}/", "").replace("{}", "INPUT")
    row(f"`{name}`", unit, sizes, make, arguments, peer, cost=process_cost)
