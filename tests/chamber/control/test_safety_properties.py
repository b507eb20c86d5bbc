"""Whatever the sensors say and the controller does, writes keep to the table."""

import math
from dataclasses import dataclass

from hypothesis import given, settings
from hypothesis import strategies as st

from chamber.config.chamber import ControlConfig
from chamber.config.standards import Target
from chamber.conformity.limits import Terms, limits_of
from chamber.records import Advice, Command, Request, WriteResult
from tests.control_rig import Rig

SENSORS = ("chamber_rh", "chamber_temp", "dew_tank", "temp_tank", "ambient_temp")
ANYTHING = st.floats() | st.sampled_from([0.0, -327.68, 105.0, 200.0, -90.0, math.nan])


def mostly(low, high):
    return st.one_of(*[st.floats(low, high)] * 5, ANYTHING)


stretches = st.fixed_dictionaries(
    {
        "readings": st.tuples(mostly(1, 100), mostly(5, 40), mostly(0, 30), mostly(5, 40), mostly(5, 40)),
        "drift": st.sampled_from([0.0, 0.01, -0.3, 0.3]),
        "minutes": st.integers(1, 6),
        "gap": st.sampled_from([0, 0, 0, 3, 5000]),
        "target": st.one_of(*[st.floats(1, 100)] * 5, st.none()),
        "device": st.sampled_from(["takes"] * 5 + ["rounds", "ignores", "fails", "killed"]),
        "then": st.sampled_from([None] * 4 + ["restart", "stop", "resume"]) | mostly(0, 60),
    }
)


@st.composite
def tables(draw, mode):
    low = draw(st.floats(0, 40))
    return ControlConfig(
        mode=mode,
        channel=draw(st.sampled_from(["dew_tank_setpoint"] * 3 + ["rh_setpoint"])),
        min=low,
        max=low + draw(st.floats(0.01, 40)),
        max_step=draw(st.floats(0.01, 40)),
        heartbeat="alive",
    )


@dataclass
class Sent:
    command: Command
    found: float  # the set point that it replaced
    overridden: bool  # since the last resume


class Session:
    def __init__(self, config, sensors):
        self.config, self.channels = config, (*SENSORS[:sensors], config.channel)
        self.rig = Rig(None, config, self.channels)
        self.setpoint, self.time = max((config.min + config.max) / 2, 0.5), self.rig.now
        self.sent, self.beats, self.overridden = [], 0, False

    def play(self, stretch):
        self.time += 60 * stretch["gap"]
        target = stretch["target"] and Target(rh=stretch["target"], rh_tolerance=3)
        for minute in range(stretch["minutes"]):
            self.time += 60
            readings = dict(zip(SENSORS, stretch["readings"], strict=True))
            readings["chamber_rh"] += minute * stretch["drift"]
            readings[self.config.channel] = self.setpoint
            self.rig.engine.terms = Terms(target, limits_of(target))
            records = self.rig.engine.step(self.time, readings, {}, None)
            assert all(math.isfinite(record.value) for record in records if isinstance(record, Advice))
            self.carry_out(records, stretch["device"])
            self.beats += self.rig.interlock.heartbeat(self.time) is not None
            self.overridden |= self.rig.interlock.mode == "yielded"
        self.interfere(stretch["then"], stretch["device"])

    def interfere(self, action, device):
        if action == "stop":
            self.carry_out(
                self.rig.engine.controller.stop(self.time + 1, {self.config.channel: self.setpoint}), device
            )
        if action in ("stop", "restart"):
            self.restart()
        elif action == "resume":
            self.rig.engine.handle(self.time, Request("resume"))
            self.overridden = False
        elif action is not None and 0.5 <= action <= 60:
            self.setpoint = action

    def restart(self):
        self.rig.restart()

    def carry_out(self, records, device):
        for command in (record for record in records if isinstance(record, Command)):
            self.sent.append(Sent(command, self.setpoint, self.overridden))
            if device in ("takes", "killed", "rounds"):
                self.setpoint = float(round(command.value)) if device == "rounds" else command.value
            if device == "killed":
                self.restart()
            else:
                read_back = None if device == "fails" else self.setpoint
                self.rig.interlock.confirm(WriteResult(command.time, command, read_back))


def played(config, sensors, story):
    session = Session(config, sensors)
    for stretch in story:
        session.play(stretch)
    return session


stories = st.lists(stretches, min_size=3, max_size=12)


@settings(max_examples=120)
@given(tables("auto"), st.integers(1, len(SENSORS)), stories)
def test_no_readings_yield_a_write_outside_the_limits(config, sensors, story):
    sent = played(config, sensors, story).sent
    for each in sent:
        assert each.command.channel == config.channel
        assert config.min <= each.command.value <= config.max
        # Set points that differ by under 0.06 count as the same one.
        assert abs(each.command.value - each.found) <= config.max_step + 0.06
        assert abs(each.command.value - each.command.previous) <= config.max_step + 1e-9
        assert not each.overridden
    times = [each.command.time for each in sent if each.command.reason != "stop"]
    assert len(set(times)) == len(times)


@given(tables("advise"), st.integers(1, len(SENSORS)), stories)
def test_no_readings_yield_any_write_in_advise_mode(config, sensors, story):
    session = played(config, sensors, story)
    assert (session.sent, session.beats, session.rig.interlock.mode) == ([], 0, "advise")


def test_the_stories_above_can_make_it_write():
    config = ControlConfig(mode="auto", channel="dew_tank_setpoint", min=4, max=20, max_step=16)
    calm = {"drift": 0.01, "minutes": 6, "gap": 0, "target": 60, "device": "takes", "then": "stop"}
    sent = played(config, 3, [calm | {"readings": (45, 23, 12, 23, 21)}]).sent
    assert {each.command.reason for each in sent} == {"control", "stop"}
