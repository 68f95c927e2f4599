"""Where a server listens."""

import re
from typing import NamedTuple

from phonotrellis.errors import PhonotrellisError

_ADDRESS = re.compile(r"(?:(?:\[(?P<ipv6>[^\]\s]+)\]|(?P<host>[\w.-]*)):)?(?P<port>[0-9]{1,5})")


class Address(NamedTuple):
    """A host and a TCP port. Port 0 asks for any free one."""

    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "Address":
        """Read `[HOST:]PORT`. Without a host it is loopback, which only this machine reaches."""
        if not (match := _ADDRESS.fullmatch(text)) or int(match["port"]) > 65535:
            raise PhonotrellisError(f"{text!r} is not PORT, HOST:PORT or [IPV6]:PORT")
        return cls(match["ipv6"] or match["host"] or "127.0.0.1", int(match["port"]))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"
