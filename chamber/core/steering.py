"""Advice and control for one chamber: track it, decide on its set point, and ask the interlock."""

from collections.abc import Mapping, Sequence

from chamber.channels import DEW_POINT, DEW_TANK, DEW_TANK_SETPOINT, RH, RH_SETPOINT
from chamber.config.control import ControlConfig
from chamber.config.target import Target
from chamber.core.advice import describe
from chamber.core.interlock import Interlock, Mode
from chamber.core.policies import RhSetpointPolicy, TankPolicy
from chamber.core.tracker import WORKING_RH, WORKING_TEMPS, Tracker, first_of, usable
from chamber.model.balance import Balance
from chamber.model.control.mpc import Dial
from chamber.model.control.prospect import Limits, Prospect
from chamber.records import Advice, Command, Event, Minute, State, WriteResult
from chamber.series import Floats

STATE_VERSION = 1
LOST_AFTER = 2  # minutes without a reading
PLAN_MINUTES = 240


def steered_channel(channels: Sequence[str], config: ControlConfig) -> str:
    if "channel" in config.model_fields_set:
        return config.channel
    exposed = first_of(channels, DEW_TANK_SETPOINT, RH_SETPOINT, DEW_TANK, DEW_POINT)
    return RH_SETPOINT if exposed in (RH_SETPOINT, None) else DEW_TANK_SETPOINT


class Steering:
    def __init__(self, channels: Sequence[str], config: ControlConfig | None, state: State | None) -> None:
        config = config or ControlConfig()
        self.channel = steered_channel(channels, config)
        self._steers_tank = self.channel == DEW_TANK_SETPOINT
        self._interlock = Interlock(config, state["interlock"] if state else None)
        # Estimates in another format can be learnt again. That a person has taken over cannot.
        state = state if state and state["version"] == STATE_VERSION else {}
        self._tracker = tracker = Tracker(channels, self._steers_tank, state.get("tracker"))
        policy = TankPolicy if self._steers_tank else RhSetpointPolicy
        self._policy = policy(config, tracker, state.get("policy"))
        inputs = (RH, tracker.temp_channel, tracker.tank_channel, self.channel)
        self._silent_minutes = {channel: 0 for channel in inputs if channel and channel in channels}
        self.plan: Mapping[str, Floats] | None = None
        self.advice: Advice | None = None
        self.ready_at: int | None = None

    @property
    def mode(self) -> Mode:
        return self._interlock.mode

    @property
    def holding(self) -> float | None:
        return self._interlock.holding

    def state(self) -> State:
        return {
            "version": STATE_VERSION,
            "interlock": self._interlock.state(),
            "tracker": self._tracker.state(),
            "policy": self._policy.state(),
        }

    def describe_model(self) -> str:
        """What has been learnt of the chamber; empty where there is no tank to model."""
        if not self._steers_tank:
            return ""
        tank, balance = self._tracker.tank, self._tracker.moisture.balance
        lag = balance.source_minutes + balance.dead_minutes
        return (
            f"air change {balance.air_minutes:.0f} min, lag {lag:.0f} min, "
            f"storage {balance.storage_ratio:.1f} × air; "
            f"tank +{tank.rate(True):.2f} and -{tank.rate(False):.2f} K/min"
        )

    def step(
        self, minute: Minute, latest: Mapping[str, float], target: Target | None, fitted: Balance | None
    ) -> list[Advice | Command | Event]:
        """`latest` holds the fresh readings, and `fitted` the forecaster's moisture balance if it has one."""
        time, interlock, tracker = minute.time, self._interlock, self._tracker
        current = self._setpoint(latest.get(self.channel))
        records: list[Advice | Command | Event] = [*interlock.observe(time, current)]
        self._track(minute, target, fitted)
        records += interlock.check(time, self._problem(minute, current, target))

        self.advice = self.plan = self.ready_at = None
        if target is not None and tracker.warmth.recent and tracker.moisture.has_read:
            temps = tracker.temps_ahead(target)
            limits = self._policy.limits(target, temps)
            interlock.holding = limits.holding
            if tracker.moisture.started and not tracker.sensor.stuck and not self._silent_minutes[RH]:
                self.advice = self._advise(time, tracker.project(temps), target, current, limits)
                records.append(self.advice)
        # One missing minute is no reason to retreat, but no move is made without every input.
        informed = self.advice is not None and not any(self._silent_minutes.values())
        return [*records, *interlock.permit(time, self.advice.value if self.advice and informed else None)]

    def confirm(self, result: WriteResult) -> list[Event]:
        return self._interlock.confirm(result)

    def resume(self, time: int, by: str = "") -> list[Event]:
        return self._interlock.resume(time, by)

    def stop(self, time: int, latest: Mapping[str, float]) -> list[Command | Event]:
        """Leave the chamber at the steady holding value, unless a person has just taken over."""
        events = self._interlock.observe(time, self._setpoint(latest.get(self.channel)))
        return [*events, *self._interlock.stop(time)]

    def heartbeat(self, time: int) -> tuple[str, float] | None:
        return self._interlock.heartbeat(time)

    def _setpoint(self, value: float | None) -> float | None:
        # This also leaves out the RH set point of 0 by which controllers say that their loop is off.
        low, high = WORKING_TEMPS if self._steers_tank else WORKING_RH
        return value if value is not None and low <= value <= high else None

    def _track(self, minute: Minute, target: Target | None, fitted: Balance | None) -> None:
        setpoint = self._setpoint(minute.value(self.channel))
        self._tracker.advance(minute, None if setpoint is None else self._policy.as_tank(setpoint), target)
        if fitted is not None and self._steers_tank:
            self._tracker.moisture.consider(fitted)

    def _problem(self, minute: Minute, current: float | None, target: Target | None) -> str | None:
        """Why control cannot go on, if it cannot."""
        silent = self._silent_minutes
        for channel in silent:
            value = current if channel == self.channel else usable(minute, channel)
            silent[channel] = silent[channel] + 1 if value is None else 0
        # Once holding, it takes a reading of every input to go on, even just after a restart.
        patience = 1 if self.mode == "holding" else LOST_AFTER
        if lost := [channel for channel, minutes in silent.items() if minutes >= patience]:
            return f"no usable reading of {', '.join(lost)}"
        if self._tracker.sensor.stuck:
            return f"{RH} has stood still while it should have moved, so its sensor may be stuck"
        if self._tracker.tank.frozen:
            return f"{self._tracker.tank_channel} does not follow its set point at all, so it may be stuck"
        return "there is no target" if target is None else None

    def _advise(
        self, time: int, view: Prospect, target: Target, current: float | None, limits: Limits
    ) -> Advice:
        if self.mode == "auto" and current is not None:
            dial = Dial(current, self._interlock.resolution, self._interlock.minutes_since_write(time))
            decision = self._policy.control(view, target, dial, limits)
        else:
            decision = self._policy.advise(view, target, current, limits)
        if decision.setpoints is not None:
            self.plan = {self.channel: decision.setpoints[:PLAN_MINUTES]}

        wait = unaided = view.minutes_until_within(decision.rh, target.rh, target.rh_tolerance)
        if decision.reason not in ("keep", "stalled"):
            in_force = view.tank.temp - view.tank.offset if current is None else self._policy.as_tank(current)
            unaided = view.minutes_until_within(view.at(in_force), target.rh, target.rh_tolerance)
        ready_with, ready_without = (None if each is None else time + 60 * each for each in (wait, unaided))
        self.ready_at = ready_with if self.mode == "auto" else ready_without
        value = round(float(decision.value), 2)
        message = describe(self.channel, value, current, decision.reason, (wait, unaided))
        return Advice(time, self.channel, value, current, decision.reason, message, ready_with, ready_without)
