"""Saying why the first run is slow."""

import logging
import threading

from numba.core import event

_log = logging.getLogger(__name__)


class _Notice(event.Listener):  # type: ignore[misc]
    """Numba sends the event only for a kernel that it did not find in its cache."""

    def __init__(self) -> None:
        self._once = threading.Lock()

    def on_start(self, started: event.Event) -> None:
        module = started.data["dispatcher"].py_func.__module__ or ""
        if module.startswith("phonotrellis.") and self._once.acquire(blocking=False):
            _log.info("compiling the inner loops that this needs; they are kept for later runs")

    def on_end(self, ended: event.Event) -> None:
        pass


def announce() -> None:
    """Log one line if any of our kernels has to be compiled from now on."""
    event.register("numba:compile", _Notice())
