"""A log line that says why the first run is slow: its kernels are being compiled."""

import logging
import threading
from collections.abc import Callable
from typing import Any

from phonotrellis.decoder.jit import internals

_log = logging.getLogger(__name__)


def announce() -> None:
    """Log one line if any of our kernels has to be compiled from now on."""
    once = threading.Lock()

    def notice(function: Callable[..., Any]) -> None:
        if (function.__module__ or "").startswith("phonotrellis.") and once.acquire(blocking=False):
            _log.info("compiling the inner loops that this needs; they are kept for later runs")

    internals.on_compile(notice)
