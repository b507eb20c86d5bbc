"""Advises or steers one chamber. It asks the observer, decides on a set point, and asks the interlock."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from chamber import channels as ch
from chamber.alarms.diagnosis import Diagnosis
from chamber.config.chamber import ChamberConfig, ControlConfig
from chamber.config.standards import Target
from chamber.conformity.limits import Terms
from chamber.control.advice import REVIEW_MINUTES, StandingAdvice
from chamber.control.interlock import MISWIRED, Interlock
from chamber.control.planner import PLANNED_MINUTES, Bounds, Setpoint
from chamber.control.policies import RhSetpointPolicy, Situation, TankPolicy
from chamber.control.wiring import miswiring
from chamber.physics.observer import WORKING_RH, WORKING_TEMPS, Observer, first_of
from chamber.physics.response import HORIZON, Response, minutes_until_within
from chamber.records import Advice, Command, Event
from chamber.series import Floats

LOST_AFTER = 2  # minutes without a reading
_LONGEST_UNANSWERED = 45  # minutes off target, for a probe that has not moved since the start
_LEAST_ANSWER = 0.5  # %RH by which a doubted probe must move, once control holds, to show that it is alive
_SETTLED_MINUTES = 20  # on target, before a holding value is learnt
_HOLDING_MEMORY = 60  # minutes
_CHECKED_S = 6 * 3600  # long enough to learn the offset that a check has borne out, and no later one


def steered_channel(channels: Collection[str], config: ControlConfig) -> str:
    if "channel" in config.model_fields_set:
        return config.channel
    exposed = first_of(channels, ch.DEW_TANK_SETPOINT, ch.RH_SETPOINT, ch.DEW_TANK, ch.DEW_POINT)
    return ch.RH_SETPOINT if exposed in (ch.RH_SETPOINT, None) else ch.DEW_TANK_SETPOINT


class ControlStep(NamedTuple):
    records: list[Advice | Command | Event]
    advice: Advice | None = None
    ready_at: int | None = None
    plan: Floats | None = None  # the tank's course, for the forecast


@dataclass
class SettledState:
    """Holds what the chamber needed when it was last settled and healthy, with no set point at a bound."""

    disturbance: float
    temp: float
    temp_target: float | None
    minutes: int = 0  # for which it has been so now


@dataclass
class Controller:
    channel: str
    interlock: Interlock
    tank: TankPolicy = field(default_factory=TankPolicy)
    loop: RhSetpointPolicy = field(default_factory=RhSetpointPolicy)
    settled: SettledState | None = None
    silent_minutes: dict[str, int] = field(default_factory=dict)
    unanswered_minutes: int = 0
    rh_when_doubted: float | None = None  # until the reading has moved away from it
    wiring_checked: bool = False
    wired_as: str = ""  # where and how the set point was written
    inputs_as: str = ""  # and RH and temperature were read
    standing: StandingAdvice | None = None

    @classmethod
    def resumed(cls, chamber: ChamberConfig, saved: Self | None) -> Self:
        config = chamber.control or ControlConfig()
        channel = steered_channel(chamber.channels, config)
        if saved is None or saved.channel != channel:
            return cls(
                channel, Interlock(config, config.mode), wired_as=_wiring(chamber), inputs_as=_inputs(chamber)
            )
        same_limits = saved.interlock.config.model_dump() == config.model_dump()
        if not saved.fits(chamber):
            saved.interlock = saved.interlock.handed_over(config)
        elif last := saved.interlock.last:
            last.answered = 0  # the process that would have heard the answer is gone
        saved.interlock.config, saved.wiring_checked, saved.wired_as = config, False, _wiring(chamber)
        saved.inputs_as = _inputs(chamber)
        saved.standing = saved.standing if same_limits else None
        return saved

    @property
    def policy(self) -> TankPolicy | RhSetpointPolicy:
        return self.tank if self.channel == ch.DEW_TANK_SETPOINT else self.loop

    def fits(self, chamber: ChamberConfig) -> bool:
        """Return whether the saved controller was steering, and the configuration steers in the same way."""
        was_steering = self.interlock.mode != "advise"
        return was_steering and chamber.is_controlled and self.wired_as in ("", _wiring(chamber))

    def has_steered(self, chamber: ChamberConfig) -> bool:
        """Return whether this wiring has been seen to work."""
        return (
            self.fits(chamber)
            and self.interlock.holding is not None
            and self.inputs_as in ("", _inputs(chamber))
        )

    def step(
        self,
        observer: Observer,
        diagnosis: Diagnosis,
        terms: Terms,
        latest: Mapping[str, float],
        held_by: str,
    ) -> ControlStep:
        """Advise or steer for one minute.

        `latest` holds the fresh readings. `held_by` is any reason from outside not to steer.
        """
        time, interlock, target = observer.time, self.interlock, _as_read(terms)
        current = self._setpoint(latest)
        records: list[Advice | Command | Event] = [*interlock.observe(time, current)]
        reason, subject = self._obstacle(observer, diagnosis, terms, latest)
        records += interlock.check(time, reason or held_by, subject)
        if target is None or reason in MISWIRED or not observer.moisture.minutes:
            interlock.holding = None if target else interlock.holding
            return ControlStep([*records, *interlock.permit(time, None)])

        still = diagnosis.stillness.get(ch.RH)
        proven = still is not None and still.has_just_moved
        stalled = ch.DEW_TANK in diagnosis.faults
        vouched_for = _is_vouched_for(diagnosis, terms, time)
        readings = observer.readings
        can_advise = ch.RH in readings.keys() - diagnosis.unreliable_channels() and not observer.misled
        shown = {name: readings[name] for name in terms.limits if name in readings}
        beyond = [name for name, value in shown.items() if not terms.limits[name].holds(value, value)]
        concerns, standing = [*beyond, *diagnosis.faults], self.standing
        if standing and can_advise and (advice := standing.repeated(observer, current, target, concerns)):
            return ControlStep([*records, advice], advice, advice.ready_without)

        elapsed = (time - standing.advice.time) // 60 if standing else 1
        elapsed, self.standing = min(max(elapsed, 1), REVIEW_MINUTES), None
        now = Situation(interlock.config, observer, target, proven, vouched_for, stalled, elapsed)
        # A chamber that is steered and in tolerance needs no look beyond the plan, which is far cheaper.
        is_held = interlock.mode == "auto" and not beyond
        horizon = PLANNED_MINUTES if is_held else HORIZON
        response = observer.response(horizon, target.temp) if observer.moisture.started else None
        temps = response.temps if response else observer.temps_ahead(HORIZON, target.temp)
        bounds = self.policy.bounds(
            now, temps, self.policy.steady_value(now, temps[-1], observer.moisture.lasting_disturbance)
        )
        settled = self._learn_holding(now, diagnosis, bounds, float(temps[-1]))
        interlock.holding = bounds.clip(self.policy.steady_value(now, settled.temp, settled.disturbance))
        if response is None or not can_advise:
            return ControlStep([*records, *interlock.permit(time, None)])

        step = self._advise(now, response, terms, current, bounds)
        if interlock.mode == "advise" and step.advice:
            self.standing = StandingAdvice(step.advice, readings[ch.RH], observer.temp, target, concerns)
        # One missing minute, or one strange one, is no reason to retreat. But no move is made on it.
        informed = step.advice and not any(self.silent_minutes.values()) and not diagnosis.is_undecided
        commands = interlock.permit(time, step.advice.value if step.advice and informed else None)
        return step._replace(records=[*records, *step.records, *commands])

    def stop(self, time: int, latest: Mapping[str, float]) -> list[Command | Event]:
        """Leave the chamber at the steady holding value, unless a person has just taken over."""
        return [*self.interlock.observe(time, self._setpoint(latest)), *self.interlock.stop(time)]

    def _setpoint(self, latest: Mapping[str, float]) -> float | None:
        # This also leaves out the RH set point of 0 by which controllers say that their loop is off.
        low, high = WORKING_TEMPS if self.channel == ch.DEW_TANK_SETPOINT else WORKING_RH
        value = latest.get(self.channel)
        return value if value is not None and low <= value <= high else None

    def _obstacle(
        self, observer: Observer, diagnosis: Diagnosis, terms: Terms, latest: Mapping[str, float]
    ) -> tuple[str, str]:
        """Return why control cannot go on, if it cannot, and the channel concerned."""
        config, target = self.interlock.config, _as_read(terms)
        steers_tank = self.channel == ch.DEW_TANK_SETPOINT
        inputs = ch.RH, observer.sources["temp"], observer.sources["tank"] if steers_tank else None
        away = terms.calibrating(observer.time)
        heard = {name: name in observer.readings for name in inputs if name and name != away}
        heard |= {self.channel: self._setpoint(latest) is not None} if config.mode == "auto" else {}
        self.silent_minutes = {
            name: 0 if ok else self.silent_minutes.get(name, 0) + 1 for name, ok in heard.items()
        }
        if config.mode == "auto" and not self.wiring_checked:
            if wrong := miswiring(config, target, {**latest, **observer.readings}):
                return wrong.reason, wrong.channel
            self.wiring_checked = all(heard.values())
        rh_doubt = self._doubt_about_rh(observer, diagnosis, terms, target)
        for doubt in diagnosis.doubts():
            if doubt.channel in heard:
                return doubt.reason, doubt.channel
        if rh_doubt:
            return rh_doubt, ch.RH
        if suspect := next((name for name in heard if name in diagnosis.unreliable_channels()), None):
            return "stuck", suspect
        # Once holding, it takes a reading of every input to go on, even just after a restart.
        patience = 1 if self.interlock.mode == "holding" else LOST_AFTER
        if lost := [name for name, minutes in self.silent_minutes.items() if minutes >= patience]:
            return "no-reading", lost[0]
        return "no-target" if target is None else "", ""

    def _doubt_about_rh(
        self, observer: Observer, diagnosis: Diagnosis, terms: Terms, target: Target | None
    ) -> str:
        """Return any reason, other than a standing fault, not to steer by the RH probe."""
        still, rh = diagnosis.stillness.get(ch.RH), observer.readings.get(ch.RH)
        check = terms.checks.get(ch.RH)
        # Holding takes the supply back, which ends a moisture fault even if the probe is dead.
        if self.rh_when_doubted is None and any(each.reason == "drift" for each in diagnosis.doubts()):
            self.rh_when_doubted = rh if self.interlock.mode == "auto" else None
        elif self.rh_when_doubted is not None and rh is not None:
            has_answered = abs(rh - self.rh_when_doubted) > _LEAST_ANSWER
            if has_answered or _is_vouched_for(diagnosis, terms, observer.time):
                self.rh_when_doubted = None
        # A load is compensated until the probe has been checked. Any other unexplained error is not followed.
        is_wrong = ch.RH in terms.unchecked and (
            (check and not check.agrees) or not diagnosis.could_be_loaded()
        )
        # A probe that has never moved has no past to be judged by, so only its failure to answer can tell.
        is_off_target = target and rh is not None and abs(rh - target.rh) > target.rh_tolerance / 3
        has_never_moved = still is not None and not still.rows_seen
        self.unanswered_minutes = self.unanswered_minutes + 1 if is_off_target and has_never_moved else 0
        if is_wrong or self.rh_when_doubted is not None:
            return "drift"
        return "stuck" if self.unanswered_minutes >= _LONGEST_UNANSWERED else ""

    def _learn_holding(
        self, now: Situation, diagnosis: Diagnosis, bounds: Bounds, temp_ahead: float
    ) -> SettledState:
        observer, target = now.observer, now.target
        settled = self.settled = self.settled or SettledState(
            observer.moisture.lasting_disturbance, temp_ahead, None
        )
        if target.temp is not None and target.temp != settled.temp_target:
            settled.temp, settled.temp_target = target.temp, target.temp
        # Control may be steering by a probe that has begun to drift, so only a small part of that is learnt.
        healthy = not diagnosis.faults and abs(diagnosis.unexplained_rh()) < target.rh_tolerance / 3
        # While the walls are far from the air, the disturbance also holds the model's error about them.
        calm = not observer.moisture.mixing_minutes and observer.wall_imbalance < target.rh_tolerance
        on_target = abs(observer.readings.get(ch.RH, np.inf) - target.rh) < target.rh_tolerance / 2
        free = bounds.clip(bounds.steady) == bounds.steady
        settled.minutes = settled.minutes + now.elapsed if healthy and calm and on_target and free else 0
        if settled.minutes >= _SETTLED_MINUTES:
            share = now.elapsed / _HOLDING_MEMORY
            settled.disturbance += share * (observer.moisture.disturbance - settled.disturbance)
            settled.temp += share * (observer.temp - settled.temp)
        return settled

    def _advise(
        self, now: Situation, response: Response, terms: Terms, current: float | None, bounds: Bounds
    ) -> ControlStep:
        time, interlock = now.observer.time, self.interlock
        if interlock.mode == "auto" and current is not None and interlock.holding is not None:
            setpoint = Setpoint(current, interlock.resolution, interlock.minutes_since_write(time))
            decision = self.policy.control(now, response, setpoint, bounds, interlock.holding)
        else:
            decision = self.policy.recommend(now, response, current, bounds)
        ready_with = ready_without = _ready_at(now, terms, response, decision.rh)
        if decision.reason not in ("keep", "stalled"):
            unaided = (
                response.unaided() if current is None else response.at(self.policy.as_tank(now, current))
            )
            ready_without = _ready_at(now, terms, response, unaided)
        value = round(float(decision.value), 2)
        advice = Advice(time, self.channel, value, current, decision.reason, "", ready_with, ready_without)
        return ControlStep(
            [advice], advice, ready_with if interlock.mode == "auto" else ready_without, decision.tank
        )


def _is_vouched_for(diagnosis: Diagnosis, terms: Terms, time: int) -> bool:
    """Return whether the RH probe agrees with its reference, or did so with a recent check."""
    check = terms.checks.get(ch.RH)
    is_checked = check is not None and check.agrees and time - check.time < _CHECKED_S
    return is_checked or ch.RH in diagnosis.vouched_for


def _inputs(chamber: ChamberConfig) -> str:
    return chamber.model_dump_json(include={"channels": {ch.RH, ch.TEMP}}, exclude_defaults=True)


def _wiring(chamber: ChamberConfig) -> str:
    if chamber.control is None or not chamber.is_controlled:
        return "nothing"
    channel = chamber.channels[chamber.control.channel]
    device = chamber.devices[channel.device]
    keys = channel.model_dump_json(exclude={"device", "unit", "limits", "valid_range"}, exclude_defaults=True)
    return f"{chamber.control.channel} {device.identity(device.endpoint.host)} {keys}"


def _as_read(terms: Terms) -> Target | None:
    """Return the target as the uncorrected sensors show it."""
    if terms.target is None or not terms.corrections:
        return terms.target
    rh, temp = terms.target.rh - terms.corrections.get(ch.RH, 0), terms.target.temp
    if temp is not None:
        temp -= terms.corrections.get(ch.TEMP, 0)
    return terms.target.model_copy(update={"rh": rh, "temp": temp})


def _ready_at(now: Situation, terms: Terms, response: Response, rh: Floats) -> int | None:
    """Return when every measured limit will be met for good. Only RH and temperature can be foreseen."""
    waits, paths = [], {ch.RH: rh, ch.TEMP: response.temps}
    for name, limit in terms.limits.items():
        if (reading := now.observer.readings.get(name)) is not None:
            path = paths.get(name, np.array([reading]))
            waits.append(minutes_until_within(reading, path, sum(limit.raw) / 2, limit.tolerance + 1e-9))
    known = [wait for wait in waits if wait is not None]
    return now.observer.time + 60 * max(known, default=0) if len(known) == len(waits) else None
