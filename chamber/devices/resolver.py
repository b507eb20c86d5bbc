"""Host names, looked up apart from asyncio's few shared threads, which hung look-ups would soon fill."""

import asyncio
import ipaddress
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress


class Resolver:
    """A look-up that outlasts its caller's patience goes on, and the next call takes its result."""

    def __init__(self, host: str) -> None:
        self._host = host
        self._thread = ThreadPoolExecutor(1, "resolver")
        self._lookup: asyncio.Future[list[str]] | None = None

    async def addresses(self) -> list[str]:
        """Empty if the name is unknown."""
        with suppress(ValueError):
            return [str(ipaddress.ip_address(self._host))]
        if self._lookup is None:
            self._lookup = asyncio.wrap_future(self._thread.submit(self._look_up))
        found = await asyncio.shield(self._lookup)
        self._lookup = None
        return found

    def _look_up(self) -> list[str]:
        try:
            return [
                str(entry[4][0]) for entry in socket.getaddrinfo(self._host, None, type=socket.SOCK_STREAM)
            ]
        except OSError:
            return []
