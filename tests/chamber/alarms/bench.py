"""Feeds made-up minutes to a chamber's engine."""

import numpy as np

from chamber.config.chamber import ChamberConfig, ControlConfig
from chamber.config.standards import Target
from chamber.conformity.limits import Terms, limits_of
from chamber.engine import Engine, State
from chamber.records import Alarm, Health, Minute, Problem, Request
from chamber.series import Series
from chamber.wording import Wording
from forecasting.saving import dump, load

START = 1_800_000_000
TARGET = Target(rh=45, rh_tolerance=3, temp=23, temp_tolerance=0.5)
HEALTHY = {
    "chamber_rh": 45.0,
    "chamber_temp": 23.0,
    "temp_tank": 23.0,
    "dew_point": 10.4,
    "dew_tank": 10.0,
    "rh_setpoint": 45.0,
    "temp_setpoint": 23.0,
    "dew_tank_setpoint": 10.0,
    "door": (0.0, 0.0, 0.0),
    "air_change": 1.0,
}
NOISE = 0.01
SAY = Wording("en", None)
STOPPED = {"holding": "no-reading", "yielded": "yielded", "fault": "refused"}


def health(**changes):
    usual = {"disk_free_mb": 9000.0, "influx_backlog_s": 0, "unstored_records": 0, "lost_records": 0}
    return Health(time=0, started=0, missed_ticks=0, **usual | changes)


def changes(records):
    return [(record.kind, record.subject, record.state) for record in records if isinstance(record, Alarm)]


class Bench:
    """Made-up minutes obey no physics, so faults raise no alarm here unless a test asks for them."""

    def __init__(
        self, channels=("chamber_rh", "chamber_temp"), devices=None, steered=(), limits=None, **rules
    ):
        self.channels, self.time, self.target = channels, START, TARGET
        self.test, self.events = None, ()
        devices = devices or {name: name for name in channels}
        self._table = {
            "name": "bench",
            "devices": {name: {"url": "modbus-tcp://127.0.0.1"} for name in devices.values()},
            "channels": {
                name: {"device": devices[name], "address": 0, "limits": (limits or {}).get(name)}
                for name in channels
            },
        }
        self._control = (
            ControlConfig(mode="auto", channel=steered[0], min=4, max=60, max_step=9) if steered else None
        )
        self.engine = None
        self.restart(**rules)

    def restart(self, **rules):
        self._table["channels"] = {name: self._table["channels"][name] for name in self.channels}
        self.config = ChamberConfig(**self._table, alarms={"fault": {"enabled": False}} | rules).model_copy(
            update={"control": self._control}
        )
        state = load(State, dump(self.engine.state())) if self.engine else State()
        self.engine = Engine(self.config, Series.empty(), state)
        self.alarms = self.engine.alarms

    @property
    def active(self):
        return tuple(map(SAY.worded, self.alarms.active))

    def run(self, minutes=1, forecast=None, links=None, health=None, mode="advise", polls=60, **values):
        """A value is a mean, a (mean, lowest, highest), or None for silence. Other channels are healthy."""
        rows = [values.get(channel, HEALTHY[channel]) for channel in self.channels]
        count = np.array([0 if row is None else polls for row in rows])
        rows = [np.nan if row is None else row for row in rows]
        table = np.array([row if isinstance(row, tuple) else (row, row - NOISE, row + NOISE) for row in rows])
        records = []
        for _ in range(minutes):
            self.time += 60
            minute = Minute(self.time, self.channels, *table.T, count)
            self.engine.terms = Terms(
                self.target, limits_of(self.target, self.config.channel_limits()), self.test, self.events
            )
            errors = {device: Problem("timeout", text) for device, text in (links or {}).items()}
            interlock = self.engine.controller.interlock
            interlock.mode, interlock.reason, interlock.subject = mode, STOPPED.get(mode, ""), "chamber_rh"
            self.engine.forecast = forecast
            records += self.engine.act_on(minute, False, errors, health)
        return list(map(SAY.worded, records))

    def play(self, channel, values):
        return [record for value in values for record in self.run(**{channel: value})]

    def acknowledge(self, **which):
        return list(map(SAY.worded, self.alarms.acknowledge(self.time + 1, Request("acknowledge", **which))))
