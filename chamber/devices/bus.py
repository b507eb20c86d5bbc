"""Taking turns on one link, so that a dead device costs its neighbours as little as it can."""

import asyncio
import time

from chamber.devices.errors import DeviceError, SilenceError, UnreachableError
from chamber.devices.modbus import ModbusDevice
from chamber.devices.modbus_link import ModbusLink

# After waiting in vain for a dead device, leave the link to the others for a whole round.
_RETRY_AFTER_S = 1.0


class Bus:
    """Each round reads the devices that answered last time, then spends at most one timeout on the rest."""

    def __init__(self, link: ModbusLink) -> None:
        self.link = link
        self.answering: list[ModbusDevice] = []
        self.round: asyncio.Task[None] | None = None
        self._dead: list[ModbusDevice] = []  # the one tried longest ago comes first
        self._retry_at = 0.0
        self._is_due = False

    def poll(self) -> None:
        """Begin a round, or, if one is under way, another as soon as it ends."""
        self._is_due = True
        if self.round is None or self.round.done():
            if self.round is not None:
                self.round.result()  # a bug must stop the daemon, not just this bus
            self.round = asyncio.create_task(self._rounds())

    async def stop(self) -> None:
        if self.round is not None:
            self.round.cancel()
            await asyncio.wait([self.round])
            self.round = None
        self.link.close()

    async def _rounds(self) -> None:
        while self._is_due:
            self._is_due = False
            retry = self._dead.copy() if time.monotonic() >= self._retry_at else []
            for device in self.answering.copy():
                if device in self.answering:
                    await self._ask(device)
            for device in retry:
                if device in self._dead and not await self._ask(device):
                    break

    async def _ask(self, device: ModbusDevice) -> bool:
        """Poll one device. False if that failed, and so took this round's spare time."""
        try:
            complete = await device.poll()
        except DeviceError as error:
            self._mark_dead(device, error)
            return False
        if complete and device in self._dead:
            self._dead.remove(device)
            self.answering.append(device)
        return True

    def _rest_after(self, timeout: float) -> float:
        """A wait of a whole second costs the neighbours readings, so it gets a small share of their time."""
        return 10 * timeout if timeout >= 1 and self.answering else _RETRY_AFTER_S

    def _mark_dead(self, device: ModbusDevice, error: DeviceError) -> None:
        if isinstance(error, SilenceError) and device in self._dead:
            self._retry_at = time.monotonic() + self._rest_after(device.config.timeout)
        for other in (*self.answering, *self._dead):
            if isinstance(error, UnreachableError) or other.config.unit == device.config.unit:
                other.error = str(error)
                (self._dead if other in self._dead else self.answering).remove(other)
                self._dead.append(other)
