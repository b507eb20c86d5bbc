"""Runs one plant in real time and puts it on the network. Each protocol adds its interface to a `Server`."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack, contextmanager

from simulators.plant import Chamber
from simulators.sensors import FAULT_CODE, NAMES

MAX_SPEED = 10_000
MAX_SCAN_RATE = 50  # times in a real second that readings are copied out, however fast the plant runs


class LivePlant:
    """A live plant runs on from where it is, at `speed` simulated seconds to each second of `clock`."""

    def __init__(self, plant: Chamber, speed: float, clock: Callable[[], float] = time.monotonic) -> None:
        if not 0 < speed <= MAX_SPEED:
            raise ValueError(f"the speed must be above 0 and at most {MAX_SPEED}, not {speed:g}")
        self.speed = speed
        self.writes = 0  # of set points
        self.heartbeat = 0  # the word that a client last wrote there
        self._plant, self._clock = plant, clock
        self._first_second, self._started = plant.seconds, clock()

    def now(self) -> Chamber:
        """Return the plant, brought up to this moment."""
        due = self._first_second + int((self._clock() - self._started) * self.speed)
        self._plant.advance(max(0, due - self._plant.seconds))
        return self._plant

    def readings(self) -> dict[str, float]:
        """Return the readings as a controller shows them, without fault codes or values out of range."""
        return {name: value for name, value in self.now().read().items() if abs(value) < abs(FAULT_CODE)}

    def dead_sensors(self) -> int:
        return len(set(NAMES).intersection(self._plant.channels) - self.readings().keys())

    def write(self, channel: str, value: float) -> None:
        self.now().write(channel, value)
        self.writes += 1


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
        self.host, self.unit = host, unit
        self.interfaces: list[str] = []  # described for a person
        # Otherwise the first request after a quiet spell would wait for hours of physics.
        self.repeat(self.live.now, 0.5)

    def repeat(self, work: Callable[[], object], seconds: float | None = None) -> None:
        """Do the work at intervals, by default so short that no simulated second is missed."""

        async def forever() -> None:
            while True:
                work()
                await asyncio.sleep(seconds or min(max(0.25 / self.live.speed, 1 / MAX_SCAN_RATE), 0.25))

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
