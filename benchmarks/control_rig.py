"""Joins a controller to a model of a chamber minute by minute, without the store, and scores the run."""

import time
from dataclasses import dataclass, field

import numpy as np

from chamber.config.control import ControlConfig
from chamber.config.target import Target
from chamber.core.steering import Steering
from chamber.records import Command, Minute, WriteResult

SETPOINT = "dew_tank_setpoint"
CHANNELS = ("chamber_rh", "chamber_temp", "dew_tank", SETPOINT)
LOW, HIGH = 4.0, 20.0
AUTO = ControlConfig(mode="auto", channel=SETPOINT, min=LOW, max=HIGH, max_step=16.0)


def target_of(rh):
    return Target(rh=rh, rh_tolerance=3.0, temp=23.0, temp_tolerance=0.5)


def minute_of(epoch, channels, readings):
    rows = np.array([[reading.get(channel, np.nan) for channel in channels] for reading in readings])
    count = np.isfinite(rows).sum(axis=0)
    mean = np.where(count, np.nansum(rows, axis=0) / np.maximum(count, 1), np.nan)
    return Minute(epoch, channels, mean, np.fmin.reduce(rows), np.fmax.reduce(rows), count)


@dataclass
class Trace:
    """The truth at the end of each minute."""

    rh: list[float] = field(default_factory=list)
    condensed: list[float] = field(default_factory=list)
    writes: int = 0

    def note(self, plant):
        truth = plant.truth()
        self.rh.append(truth.rh)
        self.condensed.append(truth.condensed)

    def settled(self, target, within=1.0):
        """Minutes until RH is within `within` for good; the whole run if it never is."""
        outside = np.flatnonzero(np.abs(np.array(self.rh) - target) > within)
        return min(int(outside[-1]) + 2, len(self.rh)) if len(outside) else 1

    def reached(self, target):
        """Minutes until RH first comes within 1 of the target, or None."""
        near = np.flatnonzero((np.array(self.rh) - target) * np.sign(target - self.rh[0]) >= -1)
        return int(near[0]) + 1 if len(near) else None

    def overshoot(self, target):
        errors = (np.array(self.rh) - target) * np.sign(target - self.rh[0])
        return max(float(errors.max()), 0.0)

    def rms(self, target):
        return float(np.sqrt(np.mean((np.array(self.rh) - target) ** 2)))


class Rig:
    """The product's steering on a plant that is read every five seconds."""

    def __init__(self, plant, config=AUTO, channels=CHANNELS):
        self.plant, self.config, self.channels = plant, config, channels
        self.steering = Steering(channels, config, None)
        self.now = 1_767_225_600
        self.fitted = None
        self.records = []
        self.cpu_seconds = 0.0

    def run(self, rh, minutes):
        trace, target = Trace(), target_of(rh)
        for _ in range(minutes):
            readings = []
            for _ in range(12):
                self.plant.advance(5)
                readings.append(self.plant.read())
            self.now += 60
            minute = minute_of(self.now, self.channels, readings)
            latest = {name: value for name, value in readings[-1].items() if name in self.channels}
            started = time.process_time()
            records = self.steering.step(minute, latest, target, self.fitted)
            self.cpu_seconds += time.process_time() - started
            trace.writes += self.carry_out(records)
            trace.note(self.plant)
        return trace

    def carry_out(self, records):
        self.records += records
        commands = [record for record in records if isinstance(record, Command)]
        for command in commands:
            self.plant.write(command.channel, command.value)
            read_back = self.plant.read().get(command.channel)
            self.records += self.steering.confirm(WriteResult(self.now, command, read_back))
        return len(commands)


def follow_advice(rig, rh, minutes, every=10):
    """As an operator would who looks at the advice every few minutes."""
    trace = Trace()
    for minute in range(minutes):
        rig.run(rh, 1)
        advice = rig.steering.advice
        if minute % every == 0 and advice and advice.value != advice.current:
            rig.plant.write(advice.channel, advice.value)
            trace.writes += 1
        trace.note(rig.plant)
    return trace


def run_law(plant, law, minutes):
    """`law(minute, mean RH)` gives the set point. Like the product, it first acts after one minute."""
    trace, last = Trace(), plant.read()[SETPOINT]
    for minute in range(minutes):
        rh = 0.0
        for _ in range(4):
            plant.advance(15)
            rh += plant.read()["chamber_rh"] / 4
        setpoint = round(law(minute, rh), 1)
        if setpoint != last:
            plant.write(SETPOINT, last := setpoint)
            trace.writes += 1
        trace.note(plant)
    return trace
