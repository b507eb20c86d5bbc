"""Joins a controller to a model of a chamber minute by minute, without the store, and scores the run."""

import time
from dataclasses import dataclass, field, replace

import numpy as np

from chamber.config.chamber import ChamberConfig, ControlConfig
from chamber.config.standards import Target
from chamber.conformity.limits import limits_of
from chamber.engine import Engine, State
from chamber.records import Advice, Alarm, Command, Event, WriteResult
from chamber.series import Series
from forecasting.saving import dump, load

SETPOINT = "dew_tank_setpoint"
CHANNELS = ("chamber_rh", "chamber_temp", "dew_tank", SETPOINT)
LOW, HIGH = 4.0, 20.0
AUTO = ControlConfig(mode="auto", channel=SETPOINT, min=LOW, max=HIGH, max_step=16.0)


def target_of(rh):
    return Target(rh=rh, rh_tolerance=3.0, temp=23.0, temp_tolerance=0.5)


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


def chamber_of(channels, control, volume=None, model="no-change", period=5):
    wiring = {name: {"device": "plc", "address": n} for n, name in enumerate(channels)}
    devices = {"plc": {"url": "modbus-tcp://127.0.0.1:5020", "period": period}}
    table = {"name": "rig", "devices": devices, "channels": wiring, "volume_m3": volume}
    table |= {"target": target_of(45), "forecast": {"model": model}}
    return ChamberConfig.model_validate(table).model_copy(update={"control": control})


class Rig:
    """The product's engine, with no store, on a plant that is read every five seconds."""

    def __init__(self, plant, config=AUTO, channels=CHANNELS, volume=None, model="no-change"):
        self.plant = plant
        self.config = chamber_of(channels, config, volume, model)
        self.engine = Engine(self.config, Series.empty(), State())
        self.now = 1_767_225_600
        self.records = []
        self.cpu_seconds = 0.0

    @property
    def interlock(self):
        return self.engine.controller.interlock

    @property
    def advice(self):
        return self.engine.status(self.now).advice

    def restart(self):
        self.engine = Engine(self.config, Series.empty(), load(State, dump(self.engine.state())))

    def run(self, rh, minutes, health=None):
        trace, target = Trace(), target_of(rh)
        self.engine.terms = replace(self.engine.terms, target=target, limits=limits_of(target))
        for _ in range(minutes):
            for _ in range(12):
                self.plant.advance(5)
                self.now += 5
                readings = self.plant.read()
                started = time.process_time()
                records = self.engine.step(self.now, readings, {}, health)
            self.cpu_seconds += time.process_time() - started
            trace.writes += self.carry_out(records)
            trace.note(self.plant)
        return trace

    def carry_out(self, records):
        self.records += [record for record in records if isinstance(record, Advice | Alarm | Command | Event)]
        commands = [record for record in records if isinstance(record, Command)]
        for command in commands:
            self.plant.write(command.channel, command.value)
            read_back = self.plant.read().get(command.channel)
            self.records += self.interlock.confirm(WriteResult(self.now, command, read_back))
        return len(commands)


def follow_advice(rig, rh, minutes, every=10):
    """As an operator would who looks at the advice every few minutes."""
    trace = Trace()
    for minute in range(minutes):
        rig.run(rh, 1)
        advice = rig.advice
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
