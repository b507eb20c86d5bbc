"""Maps the chamber's channels to registers. docs/simulator.md has the map as a table."""

import struct
from math import nan

from simulators.cabinet import OUTPUTS
from simulators.controller import LIMITS, check_setpoint
from simulators.events import SensorFault
from simulators.plant import CHANNELS
from simulators.sensors import FAULT_KINDS, NAMES
from simulators.serving import LivePlant

INTEGERS = 0  # a word for each channel: signed, in hundredths
HEARTBEAT = INTEGERS + len(CHANNELS)
LOOP_OUTPUTS = 20  # a cabinet's, as the integers are
FLOATS = 100  # two words for each channel, the high one first
FAULTS = 200  # a word for each sensor: an index into FAULT_KINDS
CLOCK = 300  # two words of simulated seconds
WRITES = 302  # how many set points have been written
SIGNATURE = 900

SIGNATURE_TEXT = b"CHAMBERSIM"
NO_READING = 0x8000
# The first address and the length of each run of registers. Nothing lies between them.
BLOCKS = {
    INTEGERS: len(CHANNELS) + 1,
    LOOP_OUTPUTS: len(OUTPUTS),
    FLOATS: 2 * len(CHANNELS),
    FAULTS: len(NAMES),
    CLOCK: 3,
    SIGNATURE: len(SIGNATURE_TEXT) // 2,
}


def to_words(data: bytes) -> list[int]:
    return list(struct.unpack(f">{len(data) // 2}H", data))


def from_words(code: str, words: list[int]) -> list[float]:
    """Return the numbers that `words` hold, each of the type that `code` names to `struct`."""
    return [value for (value,) in struct.iter_unpack(f">{code}", struct.pack(f">{len(words)}H", *words))]


class Registers:
    """Reads and writes registers. A wrong address raises LookupError, and a bad value ValueError."""

    def __init__(self, live: LivePlant) -> None:
        self._live = live

    def read(self, address: int, count: int) -> list[int]:
        block, offset = self._locate(address, count)
        return self._contents(block)[offset : offset + count]

    def contacts(self) -> int:
        """Return bit 0 for the door, and bit 1 for a relay that is closed while any sensor has no reading."""
        door = 0b01 if self._live.readings().get("door") else 0
        relay = 0b10 if self._live.dead_sensors() else 0
        return door | relay

    def write(self, address: int, words: list[int]) -> None:
        """Write all of the words or none of them."""
        block, offset = self._locate(address, len(words))
        if block == INTEGERS:
            hundredths = from_words("h", words[: HEARTBEAT - address])
            self._write_setpoints(offset, [value / 100 for value in hundredths])
            if len(hundredths) < len(words):
                self._live.heartbeat = words[-1]
        elif block == FLOATS and offset % 2 == 0 and len(words) % 2 == 0:
            self._write_setpoints(offset // 2, from_words("f", words))
        elif block == FAULTS:
            if max(words) >= len(FAULT_KINDS):
                raise ValueError(f"there is no fault {max(words)}")
            faults = zip(NAMES[offset:], words, strict=False)
            self._live.now().schedule(*(SensorFault(0, name, FAULT_KINDS[word]) for name, word in faults))
        else:
            raise LookupError(f"register {address} cannot be written")

    def _locate(self, address: int, count: int) -> tuple[int, int]:
        for block, length in BLOCKS.items():
            if block <= address and address + count <= block + length:
                return block, address - block
        raise LookupError(f"there are not {count} registers at {address}")

    def _contents(self, block: int) -> list[int]:
        plant = self._live.now()
        if block == SIGNATURE:
            return to_words(SIGNATURE_TEXT)
        if block == CLOCK:
            return to_words(struct.pack(">IH", plant.seconds % 2**32, self._live.writes % 2**16))
        if block == FAULTS:
            return [FAULT_KINDS.index(plant.sensors.states[name]) for name in NAMES]
        good = self._live.readings()
        if block == FLOATS:
            return to_words(b"".join(struct.pack(">f", good.get(name, nan)) for name in CHANNELS))
        names = OUTPUTS if block == LOOP_OUTPUTS else CHANNELS
        words = [round(100 * good[name]) & 0xFFFF if name in good else NO_READING for name in names]
        return words if block == LOOP_OUTPUTS else [*words, self._live.heartbeat]

    def _write_setpoints(self, first: int, values: list[float]) -> None:
        changes = dict(zip(CHANNELS[first:], values, strict=False))
        if read_only := changes.keys() - LIMITS.keys():
            raise LookupError(f"{', '.join(read_only)} cannot be written")
        for channel, value in changes.items():
            check_setpoint(channel, value)
        for channel, value in changes.items():
            self._live.write(channel, value)
