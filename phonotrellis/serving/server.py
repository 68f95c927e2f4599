"""Running the protocols' servers together, until a signal stops them."""

import asyncio
import ipaddress
import logging
import signal
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress

from phonotrellis.serving.addresses import Address
from phonotrellis.serving.service import Service

_log = logging.getLogger(__name__)
Servers = Mapping[str, AbstractAsyncContextManager[list[Address]]]  # By their URIs' schemes.


@asynccontextmanager
async def running(service: Service, servers: Servers) -> AsyncIterator[dict[str, list[Address]]]:
    """Start some servers of a service, and give the addresses of each."""
    async with AsyncExitStack() as stack:
        stack.callback(service.close)
        bound = {name: await stack.enter_async_context(each) for name, each in servers.items()}
        try:
            yield bound
        finally:
            service.stopping = True


async def run_until_signal(service: Service, servers: Servers) -> None:
    """Serve until Ctrl-C or SIGTERM."""
    stop = asyncio.Event()
    for number in signal.SIGINT, signal.SIGTERM:
        with suppress(NotImplementedError):  # On Windows, Ctrl-C cancels this task instead.
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with running(service, servers) as bound:
        for scheme, addresses in bound.items():
            for address in addresses:
                _log.info("listening on %s://%s", scheme, address)
                if not ipaddress.ip_address(address.host).is_loopback:
                    _log.warning("there is no authentication: all who reach %s can use it", address)
        await stop.wait()
