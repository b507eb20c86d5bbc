"""Puts one plant on the network. Each protocol's module adds its interface to a `Server`."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack, contextmanager

from simulators.live import LivePlant
from simulators.plant import Chamber
from simulators.registers import Registers

MAX_ROUNDS = 50  # of copying readings out in a real second, however fast the plant runs


class Server(AsyncExitStack):
    """Runs a plant on from where it is. Its interfaces close when the `async with` block ends.

    An interface that cannot open raises OSError. One that is given port 0 takes a free port, and returns it.
    """

    def __init__(
        self,
        plant: Chamber,
        speed: float = 1.0,
        host: str = "127.0.0.1",
        unit: int = 1,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        super().__init__()
        self.live = LivePlant(plant, speed, clock)
        self.registers = Registers(self.live)
        self.host, self.unit = host, unit
        self.interfaces: list[str] = []  # described for a person
        # Otherwise the first request after a quiet spell would wait for hours of physics.
        self.repeat(self.live.now, 0.5)

    def repeat(self, work: Callable[[], object], seconds: float | None = None) -> None:
        """Do the work at intervals, by default so short that no simulated second is missed."""

        async def forever() -> None:
            while True:
                work()
                await asyncio.sleep(seconds or min(max(0.25 / self.live.speed, 1 / MAX_ROUNDS), 0.25))

        self.callback(asyncio.create_task(forever()).cancel)

    @contextmanager
    def opening(self, port: int | str) -> Iterator[None]:
        """Give a remedy if this TCP or serial port does not open. Each library has its own error for that."""
        try:
            yield
        except Exception:
            if isinstance(port, str):
                raise OSError(f"cannot open the serial port {port}; check its name and permissions") from None
            raise OSError(
                f"cannot listen on {self.host}:{port}; check the host, or choose a free port"
            ) from None
