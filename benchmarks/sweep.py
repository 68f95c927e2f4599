"""What no other benchmark times, small and large: python benchmarks/sweep.py [GROUP...]

The groups are `first`, `commands`, `hearing`, `words`, `files`, `scores`, `recognizer`, `hmm` and
`statistics`. They need ../shared, the `server` extra, and Debian's `irstlm`. `listen` and `record`
need a microphone, and are left out. ONLY=PATTERN in the environment chooses rows by name.

A command's figures are the CPU time and peak memory of its whole process. A function's are those
of one call on one thread, and its memory is what Python and numpy allocate. Growth is the ratio of
the times over the ratio of the sizes, so well above 1 is worse than linear.
"""

import logging
import sys

from hmm import print_row
from measuring import scratch
from sweeps.commands import commands, first, hearing
from sweeps.functions import files, recognizer, scores, words
from sweeps.hmms import hmm, statistics
from threadpoolctl import threadpool_limits

GROUPS = first, commands, hearing, words, files, scores, recognizer, hmm, statistics

if __name__ == "__main__":
    groups = {group.__name__: group for group in GROUPS}
    logging.disable()
    print_row("", "Sizes", "Small", "Large", "Growth", "Peer", "Its small", "Its large")
    print_row(*["---"] * 8)
    with scratch(), threadpool_limits(1):
        for name in sys.argv[1:] or groups:
            groups[name]()
