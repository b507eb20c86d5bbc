"""Advice and control for one chamber: track it, decide what its set point should be, and ask the interlock."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from chamber.channels import DEW_POINT, DEW_TANK, DEW_TANK_SETPOINT, RH, RH_SETPOINT, plausible_range
from chamber.config.control import ControlConfig
from chamber.config.target import Target
from chamber.core.advice import LoopOffset, TankAdviser, describe
from chamber.core.interlock import Interlock, Mode
from chamber.core.tracker import Tracker, first_of
from chamber.model.balance import Balance
from chamber.model.control import mpc
from chamber.model.control.prospect import Prospect
from chamber.model.psychrometrics import dew_point, relative_humidity, saturation_pressure, vapour_pressure
from chamber.records import Advice, Command, Event, Minute, State, WriteResult
from chamber.series import Floats

STATE_VERSION = 1
LOST_AFTER = 2  # minutes without a reading
UNPROVEN_REACH = 0.6  # the share of the way to a limit that a sensor may ask for before it has shown life
PLAN_MINUTES = 240
# What is advised where the configuration gives no limits. Water freezes, so the tank stays above that.
USUAL_LIMITS = {DEW_TANK_SETPOINT: (2.0, 60.0), RH_SETPOINT: (5.0, 98.0)}


@dataclass(frozen=True)
class _Decision:
    value: float
    reason: str
    rh: Floats  # to be expected of it
    setpoints: Floats | None = None  # where a course is planned


def steered_channel(channels: Sequence[str], config: ControlConfig) -> str:
    if "channel" in config.model_fields_set:
        return config.channel
    exposed = first_of(channels, DEW_TANK_SETPOINT, RH_SETPOINT, DEW_TANK, DEW_POINT)
    return RH_SETPOINT if exposed in (RH_SETPOINT, None) else DEW_TANK_SETPOINT


class Steering:
    def __init__(self, channels: Sequence[str], config: ControlConfig | None, state: State | None) -> None:
        self._config = config = config or ControlConfig()
        state = state if state and state["version"] == STATE_VERSION else {}
        self._channel = steered_channel(channels, config)
        self._steers_tank = self._channel == DEW_TANK_SETPOINT
        self._interlock = Interlock(config, state.get("interlock"))
        self._tracker = Tracker(channels, self._steers_tank, state.get("tracker"))
        self._adviser = TankAdviser(state.get("adviser"))
        self._loop = LoopOffset(state.get("loop"))
        inputs = (RH, self._tracker.temp_channel, self._tracker.tank_channel, self._channel)
        self._silent_minutes = {channel: 0 for channel in inputs if channel in channels and channel}
        low, high = USUAL_LIMITS[self._channel]
        self._low = low if config.min is None else config.min
        self._high = max(high if config.max is None else config.max, self._low)
        self._fitted: Balance | None = None
        self.plan: Mapping[str, Floats] | None = None
        self.advice: Advice | None = None
        self.ready_at: int | None = None

    @property
    def mode(self) -> Mode:
        return self._interlock.mode

    def state(self) -> State:
        return {
            "version": STATE_VERSION,
            "interlock": self._interlock.state(),
            "tracker": self._tracker.state(),
            "adviser": self._adviser.state(),
            "loop": self._loop.state(),
        }

    def step(
        self, minute: Minute, latest: Mapping[str, float], target: Target | None, fitted: Balance | None
    ) -> list[Advice | Command | Event]:
        """`latest` holds the fresh readings, and `fitted` the forecaster's moisture balance if it has one."""
        time, interlock = minute.time, self._interlock
        current = self._setpoint_in(latest.get(self._channel))
        records: list[Advice | Command | Event] = [*interlock.observe(time, current)]
        self._track(minute, target, fitted)
        problem = self._problem(minute, current, target)
        records += interlock.check(time, problem)

        self.advice = self.plan = self.ready_at = None
        wish = np.nan
        if target is not None and self._sees(minute):
            self.advice = self._advise(time, target, current)
            records.append(self.advice)
            if current is not None and not any(self._silent_minutes.values()):
                wish = self.advice.value
        return [*records, *interlock.permit(time, wish)]

    def confirm(self, result: WriteResult) -> list[Event]:
        return self._interlock.confirm(result)

    def resume(self, time: int) -> list[Event]:
        return self._interlock.resume(time)

    def stop(self, time: int, latest: Mapping[str, float]) -> list[Command | Event]:
        """Leave the chamber at the steady holding value, unless a person has just taken over."""
        events = self._interlock.observe(time, self._setpoint_in(latest.get(self._channel)))
        return [*events, *self._interlock.stop(time)]

    def heartbeat(self, time: int) -> tuple[str, float] | None:
        return self._interlock.heartbeat(time)

    def _setpoint_in(self, value: float | None) -> float | None:
        # Controllers show an RH set point of 0 while they are not controlling humidity.
        low, high = (-40, 95) if self._steers_tank else (0.5, plausible_range(RH_SETPOINT)[1])
        return value if value is not None and low <= value <= high else None

    def _track(self, minute: Minute, target: Target | None, fitted: Balance | None) -> None:
        tracker, setpoint = self._tracker, self._setpoint_in(minute.value(self._channel))
        if not self._steers_tank and target is not None:
            least = 0.15 if self.mode == "auto" else target.rh_tolerance / 3
            believed = tracker.reading(minute, RH) if tracker.sensor.proven else None
            self._loop.observe(believed, setpoint, least)
        if setpoint is not None and not self._steers_tank:
            setpoint = self._as_tank(setpoint) if tracker.warmth.recent else None
        tracker.advance(minute, setpoint, target)
        if fitted is not None and fitted != self._fitted and self._steers_tank:
            tracker.moisture.consider(fitted)
            self._fitted = fitted

    def _as_tank(self, setpoint: float) -> float:
        """A chamber's own humidity loop is modelled as a tank at the dew point that its set point stands for."""
        return (
            setpoint if self._steers_tank else float(dew_point(vapour_pressure(setpoint, self._tracker.temp)))
        )

    def _sees(self, minute: Minute) -> bool:
        tracker = self._tracker
        return (
            tracker.moisture.started and not tracker.sensor.stuck and tracker.reading(minute, RH) is not None
        )

    def _problem(self, minute: Minute, current: float | None, target: Target | None) -> str | None:
        """Why control cannot go on, if it cannot."""
        silent = self._silent_minutes
        for channel in silent:
            value = current if channel == self._channel else self._tracker.reading(minute, channel)
            silent[channel] = silent[channel] + 1 if value is None else 0
        # Once holding, it takes a reading of every input to go on, even just after a restart.
        patience = 1 if self.mode == "holding" else LOST_AFTER
        if lost := [channel for channel, minutes in silent.items() if minutes >= patience]:
            return f"no usable reading of {', '.join(lost)}"
        if self._tracker.sensor.stuck:
            return f"{RH} has stood still while it should have moved, so its sensor may be stuck"
        return "there is no target" if target is None else None

    def _advise(self, time: int, target: Target, current: float | None) -> Advice:
        view = self._tracker.project(target)
        in_force = view.tank.temp - view.tank.offset if current is None else self._as_tank(current)
        decide = self._decide_tank if self._steers_tank else self._decide_rh_setpoint
        decision = decide(view, target, in_force if self._steers_tank else current)
        stays = decision.reason == "keep"
        wait = view.minutes_until_within(decision.rh, target.rh, target.rh_tolerance)
        unaided = (
            wait if stays else view.minutes_until_within(view.at(in_force), target.rh, target.rh_tolerance)
        )
        ready_with, ready_without = (None if each is None else time + 60 * each for each in (wait, unaided))
        self.ready_at = ready_with if self.mode == "auto" else ready_without
        if decision.setpoints is not None:
            self.plan = {self._channel: decision.setpoints[:PLAN_MINUTES]}
        value = round(float(decision.value), 2 if stays and current is not None else 1)
        message = describe(self._channel, value, current, decision.reason, (wait, unaided))
        return Advice(
            time, self._channel, value, current, decision.reason, message, ready_with, ready_without
        )

    def _decide_tank(self, view: Prospect, target: Target, current: float) -> _Decision:
        tracker, low = self._tracker, self._low
        steady = tracker.steady_setpoint(view, target.rh)
        ceiling = tracker.dry_ceiling(view, steady, self._config.condensation_margin)
        high = np.clip(np.floor(ceiling * 10) / 10, low, self._high)
        self._interlock.holding = holding = float(min(max(steady, low), high[0]))
        if self.mode == "auto":
            course = self._control(view, target, current, holding, high)
            value, rh, setpoints = float(course.setpoints[0]), course.rh, course.setpoints
            reason = "keep" if abs(value - current) < 0.05 else "raise" if value > current else "lower"
            if abs(value - steady) > 1 and (value - steady) * (target.rh - view.rh) > 0:
                reason = "boost" if value > steady else "dry"
        else:
            value, reason, rh = self._adviser.advise(view, target, current, steady, low, float(high[0]))
            setpoints = None
        if steady > high[0] + 0.3 and value > high[0] - 0.6:
            reason = "condensation" if high[0] < self._high else "unreachable"
        elif steady < low - 0.3 and value < low + 0.6:
            reason = "unreachable"
        return _Decision(value, reason, rh, setpoints)

    def _control(
        self, view: Prospect, target: Target, current: float, holding: float, high: Floats
    ) -> mpc.Plan:
        # Never further than one write from the holding value, so that a stop can always return to it.
        reach = self._config.max_step or np.inf
        below, above = min(holding - self._low, reach), np.minimum(high - holding, reach)
        if not self._tracker.sensor.proven:
            below = min(below, max(UNPROVEN_REACH * below, holding - current))
            above = np.minimum(above, np.maximum(UNPROVEN_REACH * above, current - holding))
        low = holding - below
        return mpc.plan(
            view, target.rh, current, low, np.maximum(holding + above, low), self._interlock.resolution
        )

    def _decide_rh_setpoint(self, view: Prospect, target: Target, current: float | None) -> _Decision:
        """The chamber's own loop makes the moves, so it is only told the target, less its offset."""
        margin = self._config.condensation_margin
        dry = relative_humidity(saturation_pressure(self._tracker.temp - margin), self._tracker.temp)
        wanted = target.rh - self._loop.offset
        step = 0.1 if self.mode == "auto" else 0.5
        value = max(min(round(wanted / step) * step, self._high, int(dry)), self._low)
        self._interlock.holding = value
        if current is None:
            # With no set point to read, all that is known is where humidity is heading.
            rh = view.at(view.tank.temp - view.tank.offset)
            astray = (
                abs(rh[60] - target.rh) > target.rh_tolerance
                and abs(view.rh - target.rh) > target.rh_tolerance
            )
            return _Decision(value, ("raise" if rh[60] < target.rh else "lower") if astray else "keep", rh)
        if abs(current - value) <= (0.05 if self.mode == "auto" else target.rh_tolerance / 3):
            value, reason = current, "keep"
        else:
            reason = "raise" if value > current else "lower"
        if abs(value - wanted) > target.rh_tolerance:
            reason = "condensation" if value == int(dry) else "unreachable"
        return _Decision(value, reason, view.at(self._as_tank(value)))
