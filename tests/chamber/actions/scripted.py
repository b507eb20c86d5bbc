"""A lab whose chamber reads what a test tells it to, through lockstep and the commands."""

import io
import json
import random
import sqlite3
from contextlib import redirect_stderr, redirect_stdout
from unittest.mock import patch

import numpy as np
import pytest

from chamber import lockstep
from chamber.config.load import load_config
from chamber.minutes import downsample, each_minute
from chamber.records import Alarm, Second
from chamber.runtime.admission import entries_at_start
from chamber.runtime.resuming import ENGINE
from chamber.series import Series
from chamber.storage.recorder import record_now
from chamber.storage.store import Store
from chamber.storage.trail import add_entry
from chamber.times import iso
from chamber.views import report_formats
from tests.chamber.logs.judging import CHAMBER

NAME, START = "hall-a", lockstep.FIRST_START
RH, TEMP, REFERENCE = "chamber_rh", "chamber_temp", "chamber_rh_reference"
USUAL = {RH: 45.0, TEMP: 23.0, REFERENCE: 45.0, "door": 0.0, "air_change": 1.0}
NOISE = {RH: 0.05, TEMP: 0.02, REFERENCE: 0.05, "air_change": 0.005}

with_daemon = pytest.mark.usefixtures("daemon")


class Exactly(float):
    """A value with no noise on it."""


class Script:
    """A value is a number, None for no reading, or a function of the seconds since `play`."""

    def __init__(self, seed=0):
        self._random, self.values, self.seconds = random.Random(seed), USUAL, 0

    def play(self, values):
        self.values, self.seconds = USUAL | values, 0

    def advance(self, seconds):
        self.seconds += seconds

    def read(self):
        readings = {}
        for name, value in self.values.items():
            value = value(self.seconds) if callable(value) else value
            if value is not None:
                noise = (
                    0 if isinstance(value, Exactly) else NOISE.get(name, 0) * (2 * self._random.random() - 1)
                )
                readings[name] = round(value + noise, 3)
        return readings

    def record(self, seconds):
        """Give the readings of many seconds at once, by channel."""
        columns, noise = {}, np.random.default_rng(self._random.getrandbits(32))
        for name, value in self.values.items():
            values = [value(second + 1) for second in range(seconds)] if callable(value) else [value]
            size = 0 if isinstance(value, Exactly) else NOISE.get(name, 0)
            columns[name] = (np.array(values, float) + noise.uniform(-size, size, seconds)).round(3)
        return columns


class Lab:
    def __init__(self, folder, seed=0, has_daemon=True, **settings):
        self.folder, self.config, self.plant = folder, folder / "chamber.toml", Script(seed)
        self.now, self._settings, self.has_daemon = START, {}, has_daemon
        self._connection = None
        self.configure(**settings)

    def configure(self, **settings):
        """`top`, `device` and `extra` are lines of the file. A channel's name gives its further keys."""
        own = self._settings = self._settings | settings
        channels = {RH: "", TEMP: ""} | {name: keys for name, keys in own.items() if name in USUAL}
        wiring = "".join(
            f'{name} = {{ device = "plc", {"" if "address" in keys else f"address = {place}, "}'
            f'type = "float32"{", " * bool(keys)}{keys} }}\n'
            for place, (name, keys) in zip(range(0, 99, 2), channels.items(), strict=False)
            if keys is not None
        )
        self.config.write_text(
            f'timezone = "UTC"\n{own.get("top", "")}\n[[chamber]]\nname = "{own.get("name", NAME)}"\n'
            'standard = "en717-1"\nforecast.model = "no-change"\n'
            f'[chamber.devices.plc]\nurl = "modbus-tcp://127.0.0.1:5020"\n{own.get("device", "")}\n'
            f"[chamber.channels]\n{wiring}{own.get('extra', '')}\n",
            encoding="utf-8",
        )

    def run(self, minutes, after=0, **values):
        """The daemon runs for `minutes`, having been off for `after`."""
        self.plant.play(values)
        self.now += round(60 * after)
        if self.has_daemon:
            lockstep.run(self.config, {self._settings.get("name", NAME): self.plant}, minutes, self.now)
            self.now += round(60 * minutes)
        elif minutes:
            self.store_minutes(minutes)
        self._keep_the_store_open()

    def _keep_the_store_open(self):
        """Hold a connection as a running daemon does, so that no command has to set up the log anew."""
        if self._connection is None and (path := self.folder / "data" / "chamber.db").exists():
            self._connection = sqlite3.connect(path, check_same_thread=False)
            self._connection.execute("PRAGMA user_version")

    def store_minutes(self, minutes):
        """Store the settings and the minutes that the daemon would have, which is much faster without it."""
        assert self.now % 60 == minutes % 1 == 0, "only the daemon joins the parts of a minute"
        config, columns = load_config(self.config), self.plant.record(60 * minutes)
        (chamber,) = config.chambers
        names, times = tuple(chamber.channels), self.now + 1 + np.arange(60 * minutes)
        values = np.column_stack([columns[name] for name in names])
        last = [Second(int(times[row]), names, values[row].tolist()) for row in range(-30, 0)]
        with Store.create(config.data_dir) as store:
            with store.writing():
                for name, entry in list(entries_at_start(store, config, [chamber], "lockstep", self.now)):
                    if entry.action != "daemon-start":
                        add_entry(store, name, entry.action, entry.by, entry.data, time=self.now)
                store.drop_state(chamber.name, ENGINE)  # which has seen none of these minutes
            record_now(store, chamber.name, [*each_minute(downsample(Series(times, names, values))), *last])
        self.now += 60 * minutes
        self._keep_the_store_open()

    def ago(self, minutes):
        return iso(self.now - 60 * minutes)

    def do(self, command, *arguments):
        """What the command printed. Its warnings are in `warnings`."""
        with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as errors:
            CHAMBER.main([*command.split(), str(self.config), *map(str, arguments)], standalone_mode=False)
        self.warnings = errors.getvalue()
        return out.getvalue()

    def start(self, *options, sample="MDF"):
        if self.now == START:
            self.run(1)
        return self.do("test start", "--sample", sample, "--operator", "Li", *options)

    def stop(self, *options):
        """Stop the test, and return as JSON the report that the command sums up."""
        with patch.object(report_formats, "report_summary", wraps=report_formats.report_summary) as summary:
            self.printed = self.do("test stop", *options)
        report, _ = summary.call_args.args
        return report_formats.report_json(report)

    def event(self, kind, minutes, *options):
        return self.do("test event", "--kind", kind, "--minutes", minutes, "--by", "Li", *options)

    def calibrate(
        self, correction=0.0, uncertainty=0.5, channel=RH, serial="S1", due="2026-12-31", date="2025-06-01"
    ):
        return self.do(
            "probe calibrate",
            *("--channel", channel, "--serial", serial, "--certificate", "K-7", "--by", "Li"),
            *("--date", date, "--due", due, "--correction", correction, "--uncertainty", uncertainty),
        )

    def check(self, reference, *options, channel=RH):
        return self.do("probe check", "--channel", channel, "--reference", reference, *options)

    def report(self, *options):
        return json.loads(self.do("report", "--json", *options))

    def page(self, *options):
        self.do("report", "--out", self.folder / "report.html", *options)
        return (self.folder / "report.html").read_text(encoding="utf-8")

    def store(self):
        return Store.open(self.folder / "data")

    def alarms(self):
        assert self.has_daemon, "only the daemon raises alarms"
        with self.store() as store:
            return store.records(Alarm, NAME)

    def raised(self, kind):
        return [alarm for alarm in self.alarms() if (alarm.kind, alarm.state) == (kind, "active")]


def said(report):
    return " ".join(report["findings"])


def reasons(report, channel=RH):
    return report["verdict"], report["channels"][channel]["reasons"]
