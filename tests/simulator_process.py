"""`chamber-sim serve` as a process of its own, with a hand on its registers."""

from pymodbus.client import ModbusTcpClient

from simulators import registers
from simulators.plant import CHANNELS
from simulators.sensors import FAULT_KINDS
from tests.servers import Server, free_port


class Simulator(Server):
    """Starting it again after `stop` or `kill` is a power cycle: the scenario begins anew."""

    @property
    def url(self):
        return f"modbus-tcp://127.0.0.1:{self.port}"

    def read(self):
        """The channels that have a reading."""
        words = self.registers(registers.INTEGERS, len(CHANNELS))
        values = zip(CHANNELS, words, registers.from_words("h", words), strict=True)
        return {channel: value / 100 for channel, word, value in values if word != registers.NO_READING}

    def write(self, channel, value):
        """Change a set point, as a person at the panel would."""
        self._ask("write_register", CHANNELS.index(channel), round(value * 100))

    def fail(self, channel, kind):
        """Make a sensor "stuck", "drifting", "fault-code", "silent", or "healthy" again."""
        fault = FAULT_KINDS.index(kind)
        self._ask("write_register", registers.FAULTS + CHANNELS.index(channel), fault)

    def seconds(self):
        return registers.from_words("I", self.registers(registers.CLOCK, 2))[0]

    def writes(self):
        """How many set points have been written, by anyone."""
        return self.registers(registers.WRITES, 1)[0]

    def heartbeat(self):
        return self.registers(registers.HEARTBEAT, 1)[0]

    def registers(self, address, count):
        return self._ask("read_holding_registers", address, count=count).registers

    def _ask(self, request, *arguments, **options):
        with ModbusTcpClient("127.0.0.1", port=self.port, timeout=30, retries=0) as client:
            reply = getattr(client, request)(*arguments, **options)
        assert not reply.isError(), reply
        return reply


def simulator(folder, port=None, **options):
    """Use in `with`. Options are those of the command: `rtu_tcp_port=5021` gives `--rtu-tcp-port 5021`."""
    port = port or free_port()
    flags = [word for name, value in options.items() for word in (f"--{name.replace('_', '-')}", value)]
    command = ["chamber-sim", "serve", "--port", port, *flags]
    return Simulator(command, port, folder / f"simulator-{port}.log")
