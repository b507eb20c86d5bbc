"""The only maker of commands. Whatever the controller wishes, a write obeys the rules in this file."""

import math
from dataclasses import asdict, dataclass
from typing import Literal

from chamber.config.control import ControlConfig
from chamber.records import Command, Event, State, WriteResult

Mode = Literal["advise", "auto", "holding", "yielded", "fault"]
Trigger = Literal["inputs-lost", "inputs-back", "override", "refused", "resume"]

# No row leads out of "advise": only the configuration can allow writing.
TRANSITIONS: dict[tuple[Mode, Trigger], Mode] = {
    ("auto", "inputs-lost"): "holding",
    ("auto", "override"): "yielded",
    ("auto", "refused"): "fault",
    ("holding", "inputs-back"): "auto",
    ("holding", "override"): "yielded",
    ("holding", "refused"): "fault",
    ("fault", "override"): "yielded",
    ("fault", "resume"): "auto",
    ("yielded", "resume"): "auto",
}

FINEST_STEP = 0.1  # what nearly every controller can store
SAME = 0.06  # two set points closer than this differ by rounding alone
COARSEST_ROUNDING = 0.51  # a controller that stores whole numbers moves a value by up to a half
READ_BACK_SECONDS = 180  # after this long without an answer, a write is judged by the next reading
SETTLING_SECONDS = 10  # a reading this soon after a write may have been taken before it
PAUSE_SECONDS = 300  # after a write that the controller did not take
ATTEMPTS = 2
NEAR_HOLDING = 0.25  # not worth a write on the way out
RESUME = "Run `chamber control resume` to hand control back."


@dataclass
class _Write:
    time: int
    value: float
    before: list[float]  # what the set point may have been; several after an unconfirmed write
    reason: str
    answered: int | None = None
    read_back: float | None = None
    open: bool = True  # not yet known to have been taken or refused

    def left_unchanged(self, reading: float) -> bool:
        return any(abs(reading - value) < SAME for value in self.before)


class Interlock:
    """Knows what the set point should read, and so who changed it when it reads otherwise."""

    def __init__(self, config: ControlConfig, state: State | None = None) -> None:
        self._config = config
        self.mode: Mode = config.mode
        self.setpoint: float | None = None  # as the controller last confirmed it
        self.holding: float | None = None  # the steady value, at which the chamber can be left
        self.resolution = FINEST_STEP
        self._last: _Write | None = None
        self._refusals = 0
        self._beat = 0.0
        self._beat_due = 0
        if state and state["channel"] == config.channel and "advise" not in (state["mode"], config.mode):
            self.mode, self.setpoint, self.holding = state["mode"], state["setpoint"], state["holding"]
            self.resolution, self._refusals = state["resolution"], state["refusals"]
            # The process that would have heard the answer is gone, so the next reading decides.
            self._last = state["last"] and _Write(**state["last"] | {"answered": 0})

    def state(self) -> State:
        return {
            "channel": self._config.channel,
            "mode": self.mode,
            "setpoint": self.setpoint,
            "holding": self.holding,
            "resolution": self.resolution,
            "refusals": self._refusals,
            "last": self._last and asdict(self._last),
        }

    def minutes_since_write(self, time: int) -> float:
        return max(time - self._last.time, 0) / 60 if self._last else math.inf

    def observe(self, time: int, reading: float | None) -> list[Event]:
        """Compare the set point as just read with what it should be."""
        if self.mode == "advise" or reading is None or not math.isfinite(reading):
            return []
        last = self._last
        if last and self._may_predate(last, time, reading):
            return []
        expected, self.setpoint = self.setpoint, reading
        if last and last.open:
            return self._judge(last, time, reading)
        if expected is None:
            return []
        if abs(reading - expected) < SAME:
            self.setpoint = expected  # or a slow turn of the dial would never add up
            return []
        return self._override(time, expected, reading)

    def check(self, time: int, problem: str | None) -> list[Event]:
        """Enter or leave the holding mode. `problem` says why the inputs cannot be trusted."""
        if problem is None and self.setpoint is not None and self._window(time, rested=True) is None:
            problem = f"{self._config.channel} is {self.setpoint:g}, more than max_step outside min and max"
        if problem is None:
            return self._shift(time, "inputs-back", "Control is back: its inputs are good again.")
        return self._shift(time, "inputs-lost", f"Control is holding steady: {problem}.")

    def permit(self, time: int, wish: float | None) -> list[Command]:
        """This minute's write, if any: toward `wish` in control, and toward the holding value otherwise."""
        last = self._last
        if last and time - last.time < (PAUSE_SECONDS if self._refusals else 60):
            return []
        unconfirmed = last is not None and last.open
        if self.mode == "auto":
            return [] if wish is None or unconfirmed else self._command(time, wish, "control")
        # After a fault or an unconfirmed move there is one try at leaving the chamber steady.
        untried = last is not None and last.reason == "control"
        if (self.mode == "holding" and not unconfirmed) or (self.mode in ("holding", "fault") and untried):
            return self._hold(time, "hold")
        return []

    def stop(self, time: int) -> list[Command]:
        """The write that leaves the chamber steady, unless it is so already or a person has taken over."""
        return [] if self.mode in ("advise", "yielded") else self._hold(time, "stop")

    def confirm(self, result: WriteResult) -> list[Event]:
        last = self._last
        if (
            not last
            or not last.open
            or (last.time, last.value) != (result.command.time, result.command.value)
        ):
            return []
        last.answered, last.read_back = result.time, result.read_back
        if result.read_back is None:
            message = f"Writing {last.value:g} to {self._config.channel} is unconfirmed: {result.error}"
            return [Event(result.time, "control", f"{message}. No move is made until it can be read.")]
        # Any other answer waits for the next reading, since some controllers are slow to show a write.
        if abs(result.read_back - last.value) < SAME:
            self.setpoint, last.open, self._refusals = result.read_back, False, 0
        return []

    def resume(self, time: int, by: str) -> list[Event]:
        events = self._shift(time, "resume", f"Control was resumed by {by or 'an operator'}.")
        if events:
            self.setpoint, self._last, self._refusals, self.resolution = None, None, 0, FINEST_STEP
        return events

    def heartbeat(self, time: int) -> tuple[str, float] | None:
        if self._config.heartbeat is None or self.mode not in ("auto", "holding") or time < self._beat_due:
            return None
        self._beat, self._beat_due = 1 - self._beat, time + self._config.heartbeat_seconds
        return self._config.heartbeat, self._beat

    def _shift(self, time: int, trigger: Trigger, message: str) -> list[Event]:
        if (self.mode, trigger) not in TRANSITIONS:
            return []
        self.mode = TRANSITIONS[self.mode, trigger]
        return [Event(time, "control", message)]

    def _override(self, time: int, expected: float, reading: float) -> list[Event]:
        message = (
            f"Control has yielded: someone changed {self._config.channel} from {expected:g} to {reading:g}."
        )
        return self._shift(time, "override", f"{message} {RESUME}")

    @staticmethod
    def _may_predate(last: _Write, time: int, reading: float) -> bool:
        if not last.left_unchanged(reading):
            return False
        if last.answered is None:
            return time - last.time < READ_BACK_SECONDS
        return time - last.answered < SETTLING_SECONDS

    def _judge(self, last: _Write, time: int, reading: float) -> list[Event]:
        last.open = False
        miss = abs(reading - last.value)
        if miss < COARSEST_ROUNDING:
            self._refusals = 0
            if miss > FINEST_STEP + SAME and reading % 0.5 == 0:
                self.resolution = max(self.resolution, 0.5 if miss <= 0.25 else 1.0)
            return []
        altered = last.read_back is not None and abs(reading - last.read_back) < SAME
        if not (last.left_unchanged(reading) or altered):
            return self._override(time, last.value, reading)
        self._refusals += 1
        message = f"{self._config.channel} reads {reading:g} after {last.value:g} was written."
        if self._refusals < ATTEMPTS or self.mode == "fault":
            return [Event(time, "control", message)]
        advice = "Check that the controller accepts remote writes over this range."
        return self._shift(time, "refused", f"Control has stopped: {message} {advice} {RESUME}")

    def _hold(self, time: int, reason: str) -> list[Command]:
        if self.holding is None or all(abs(now - self.holding) < NEAR_HOLDING for now in self._candidates()):
            return []
        return self._command(time, self.holding, reason)

    def _candidates(self) -> list[float]:
        """What the set point may be right now."""
        if self._last and self._last.open:
            return sorted({*self._last.before, self._last.value})
        return [] if self.setpoint is None else [self.setpoint]

    def _window(self, time: int, rested: bool = False) -> tuple[float, float] | None:
        """The values within the bounds, and within one step of every set point of the last minute."""
        config, starts = self._config, self._candidates()
        if config.min is None or config.max is None or config.max_step is None or not starts:
            return None
        if self._last and time - self._last.time < 60 and not rested:
            starts += self._last.before
        low = max(config.min, max(starts) - config.max_step)
        high = min(config.max, min(starts) + config.max_step)
        return (low, high) if low <= high else None

    def _command(self, time: int, wish: float, reason: str) -> list[Command]:
        window = self._window(time)
        if window is None or self.setpoint is None or not math.isfinite(wish):
            return []
        value = _on_grid(wish, *window, self.resolution)
        if all(abs(value - now) < 1e-6 for now in self._candidates()):
            return []
        # The controller has taken this very value and rounded it. Sending it again would only wear it.
        if self._last and value == self._last.value and not self._last.open and not self._refusals:
            return []
        self._last = _Write(time, value, self._candidates(), reason)
        return [Command(time, self._config.channel, value, self.setpoint, reason)]


def _on_grid(value: float, low: float, high: float, step: float) -> float:
    """The multiple of `step` in [low, high] nearest to `value`, or any value there if there is none."""
    value = min(max(value, low), high)
    first, last = math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9)
    if first <= last:
        value = round(min(max(round(value / step), first), last) * step, 6)
    return min(max(value, low), high)
