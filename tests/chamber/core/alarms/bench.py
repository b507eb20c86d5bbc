"""Feeds made-up minutes to a chamber's alarms."""

import json

import numpy as np

from chamber.config.alarms import AlarmConfig
from chamber.config.target import Target
from chamber.core.alarms import Alarms
from chamber.records import Alarm, Health, Minute, Request
from chamber.storage.encoding import dump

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
}
NOISE = 0.01


def health(**changes):
    usual = {"disk_free_mb": 9000.0, "influx_backlog_s": 0, "unstored_records": 0, "lost_records": 0}
    return Health(time=0, started=0, missed_ticks=0, **usual | changes)


def changes(records):
    return [(record.kind, record.subject, record.state) for record in records if isinstance(record, Alarm)]


class Bench:
    def __init__(self, channels=("chamber_rh", "chamber_temp"), devices=None, steered=(), **rules):
        self.channels, self.time, self.target = channels, START, TARGET
        self._wiring = devices, steered
        self.alarms = Alarms(channels, AlarmConfig(**rules), None, *self._wiring)

    def restart(self, **rules):
        state = json.loads(dump(self.alarms.state()))
        self.alarms = Alarms(self.channels, AlarmConfig(**rules), state, *self._wiring)

    def run(self, minutes=1, forecast=None, links=None, health=None, mode="advise", **values):
        """A value is a mean, a (mean, lowest, highest), or None for silence. Other channels are healthy."""
        rows = [values.get(channel, HEALTHY[channel]) for channel in self.channels]
        count = np.array([0 if row is None else 60 for row in rows])
        rows = [np.nan if row is None else row for row in rows]
        table = np.array([row if isinstance(row, tuple) else (row, row - NOISE, row + NOISE) for row in rows])
        records = []
        for _ in range(minutes):
            self.time += 60
            minute = Minute(self.time, self.channels, *table.T, count)
            records += self.alarms.step(minute, forecast, self.target, links or {}, health, mode)
        return records

    def play(self, channel, values):
        return [record for value in values for record in self.run(**{channel: value})]

    def acknowledge(self, **which):
        return self.alarms.acknowledge(self.time + 1, Request("acknowledge", **which))
