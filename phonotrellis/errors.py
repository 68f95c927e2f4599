"""The one kind of exception that bad input raises."""

from collections.abc import Sequence


class PhonotrellisError(ValueError):
    """Input that cannot be used. The message is one line: where, the cause, and the mend."""


def some(items: Sequence[str], most: int = 10) -> str:
    """The first few items, and how many more there are, for a message."""
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more
