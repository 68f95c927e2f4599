"""The one kind of exception that bad input raises."""


class PhonotrellisError(ValueError):
    """Input that cannot be used. The message is one line: where, the cause, and the mend."""
