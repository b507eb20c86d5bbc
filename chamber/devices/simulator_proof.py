"""Accelerated time is for the simulator. Against a real chamber it would falsify record and control."""

import asyncio
import ipaddress
import struct
import time
from pathlib import Path

from chamber.config.devices import DeviceConfig
from chamber.config.links import SERIAL
from chamber.devices.errors import DeviceError, RefusalError
from chamber.devices.modbus import ModbusDevice
from chamber.devices.mqtt import MqttDevice, wait_until
from chamber.devices.registers import Span

_SIGNATURE_SPAN = Span("holding", 900, 5)
_SIGNATURE = list(struct.unpack(">5H", b"CHAMBERSIM"))
_TOPIC_PREFIX = "chamber-sim/"
STATE_TOPIC = f"{_TOPIC_PREFIX}state"
_PATIENCE_S = 5.0


def objection_on_paper(device: ModbusDevice | MqttDevice) -> str:
    """Why the device cannot be the simulator, found without contacting it; empty if it may be."""
    if not _is_local(device.config):
        return "is not on loopback or a pseudo-terminal"
    if isinstance(device, MqttDevice):
        # A broker on loopback may well carry a real chamber too.
        for channel in device.channels.values():
            for topic in (channel.config.topic, channel.config.write_topic):
                if topic is not None and not topic.startswith(_TOPIC_PREFIX):
                    return f"uses the topic {topic}, which is not under {_TOPIC_PREFIX}"
    return ""


async def objection_on_the_wire(device: ModbusDevice | MqttDevice) -> str:
    if isinstance(device, MqttDevice):
        state = device.subscriptions.topics[STATE_TOPIC]
        if await wait_until(lambda: state.latest and not state.latest.retained, _PATIENCE_S):
            return ""
        return f"shows no simulator: {device.subscriptions.broker.error or f'{STATE_TOPIC} is silent'}"
    deadline = time.monotonic() + _PATIENCE_S
    while True:
        try:
            words = await device.read([_SIGNATURE_SPAN])
        except RefusalError:
            words = {}
        except DeviceError as error:
            if time.monotonic() >= deadline:
                return f"shows no simulator: {error}"
            await asyncio.sleep(0.2)  # it may be starting alongside us
            continue
        return "" if words.get(_SIGNATURE_SPAN) == _SIGNATURE else "does not identify itself as the simulator"


def _is_local(config: DeviceConfig) -> bool:
    scheme, host, _ = config.endpoint
    if scheme == SERIAL:
        return Path(host).resolve().is_relative_to("/dev/pts")
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
