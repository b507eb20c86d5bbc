"""Makes every command. Whatever the controller wishes, a write obeys the rules in this file."""

import math
from dataclasses import dataclass, field
from typing import Literal

from chamber.config.chamber import ControlConfig
from chamber.records import Command, Event, WriteResult
from chamber.times import Time

Mode = Literal["advise", "auto", "holding", "paused", "yielded", "fault"]
Trigger = Literal["inputs-lost", "inputs-back", "pause", "override", "refused", "resume"]

# No row leads out of "advise": only the configuration can allow writing.
TRANSITIONS: dict[tuple[Mode, Trigger], Mode] = {
    ("auto", "inputs-lost"): "holding",
    ("auto", "pause"): "paused",
    ("auto", "override"): "yielded",
    ("auto", "refused"): "fault",
    ("holding", "inputs-back"): "auto",
    ("holding", "pause"): "paused",
    ("holding", "override"): "yielded",
    ("holding", "refused"): "fault",
    ("paused", "pause"): "paused",
    ("paused", "resume"): "auto",
    ("paused", "override"): "yielded",
    ("paused", "refused"): "fault",
    ("fault", "override"): "yielded",
    ("fault", "resume"): "auto",
    ("yielded", "resume"): "auto",
}

FINEST_STEP = 0.1  # what nearly every controller can store
HALF_STEP, WHOLE_STEP = 0.5, 1.0  # what the coarser ones can
ROUNDING = 0.06  # two set points closer than this differ by rounding alone
COARSEST_ROUNDING = 0.51  # a controller that stores whole numbers moves a value by up to a half
READ_BACK_SECONDS = 180  # after this long without an answer, a write is judged by the next reading
SETTLING_SECONDS = 10  # a reading this soon after a write may have been taken before it
RETRY_SECONDS = 300  # after a write that the controller did not take
LATE_WRITE_SECONDS = 7200  # for which a write that was never answered may still land
ATTEMPTS = 2
MISWIRED = ("swapped", "strange-setpoint")  # reasons for which nothing at all is written
NEAR_HOLDING = 0.25  # not worth a write on the way out


@dataclass
class Write:
    time: Time
    value: float
    before: list[float]  # what the set point may have been; several after an unconfirmed write
    reason: str
    answered: Time | None = None
    read_back: float | None = None
    open: bool = True  # not yet known to have been taken or refused

    def left_unchanged(self, reading: float) -> bool:
        return any(abs(reading - value) < ROUNDING for value in self.before)

    def may_predate(self, time: int, reading: float) -> bool:
        """Say whether the reading may be older than the write."""
        if not self.left_unchanged(reading):
            return False
        if self.answered is None:
            return time - self.time < READ_BACK_SECONDS
        return time - self.answered < SETTLING_SECONDS


@dataclass
class Interlock:
    """The interlock permits each write, and notices when a person has changed the set point."""

    config: ControlConfig
    mode: Mode
    reason: str = ""  # why it is not in "auto"
    subject: str = ""  # the channel that this concerns
    setpoint: float | None = None  # as the controller last confirmed it
    holding: float | None = None  # the steady value, at which the chamber can be left; None forbids it
    resolution: float = FINEST_STEP
    refusals: int = 0
    last: Write | None = None
    strays: list[Write] = field(default_factory=list)  # writes that were never answered, and may yet land
    paused_until: Time | None = None
    beat: float = 0.0  # the heartbeat's last value
    beat_due: Time = 0

    def handed_over(self, config: ControlConfig) -> "Interlock":
        """Return the interlock for a configuration that steers otherwise, or not at all.

        If a person had taken over, control still yields to them.
        """
        if config.mode == "advise":
            left = self.is_off_holding or self.reason == "left-boosted"
            reason = "left-boosted" if left else ""
            return Interlock(config, "advise", reason, self.config.channel, self.setpoint)
        return (
            Interlock(config, "yielded", "yielded") if self.mode == "yielded" else Interlock(config, "auto")
        )

    def minutes_since_write(self, time: int) -> float:
        return max(time - self.last.time, 0) / 60 if self.last else math.inf

    @property
    def is_off_holding(self) -> bool:
        """Return whether the daemon may have left the set point away from its holding value."""
        holding = self.holding
        if holding is None or self.last is None or self.mode in ("advise", "yielded"):
            return False
        return any(abs(now - holding) >= NEAR_HOLDING for now in self._possible_setpoints())

    def observe(self, time: int, reading: float | None) -> list[Event]:
        """Compare the set point as just read with what it should be."""
        if reading is None or not math.isfinite(reading):
            return []
        if self.mode == "advise":
            self.reason = self.reason if abs(reading - (self.setpoint or 0)) < ROUNDING else ""
            return []
        last = self.last
        if last and last.may_predate(time, reading):
            return []
        expected, self.setpoint = self.setpoint, reading
        if last and last.open:
            return self._resolve_write(last, time, reading)
        if expected is None:
            return []
        if abs(reading - expected) < ROUNDING:
            self.setpoint = expected  # or a slow turn of the dial would never add up
            return []
        return self._explain_change(time, expected, reading)

    def check(self, time: int, reason: str = "", subject: str = "") -> list[Event]:
        """Enter or leave the holding mode. `reason` says why control cannot go on."""
        events = []
        if self.paused_until and time >= self.paused_until and self._transition(time, "resume", ""):
            events.append(self._event(time, "pause-over"))
        if self.mode == "advise":
            return []
        if (
            not reason
            and self.setpoint is not None
            and self._allowed_range(time, after_a_minute=True) is None
        ):
            reason, subject = "out-of-reach", self.config.channel
        if not reason:
            return events + self._transition(time, "inputs-back", "")
        if self.mode == "holding" and reason != self.reason:
            self.mode = "auto"  # so that the new reason is told
        return events + self._transition(time, "inputs-lost", reason, subject)

    def permit(self, time: int, wish: float | None) -> list[Command]:
        """Return this minute's write, if any: toward `wish` in control, or else toward the holding value."""
        last = self.last
        if last and time - last.time < (RETRY_SECONDS if self.refusals else 60):
            return []
        unconfirmed = last is not None and last.open
        if self.mode == "auto":
            return [] if wish is None or unconfirmed else self._command(time, wish, "control")
        # After a fault or an unconfirmed move there is one try at leaving the chamber steady.
        untried = last is not None and last.reason == "control"
        steadying = self.mode in ("holding", "paused")
        if (steadying and not unconfirmed) or ((steadying or self.mode == "fault") and untried):
            return self._hold(time, "hold")
        return []

    def stop(self, time: int) -> list[Command]:
        """Return the write of the holding value, unless it is in force or a person has taken over."""
        return [] if self.mode in ("advise", "yielded") else self._hold(time, "stop")

    def confirm(self, result: WriteResult) -> list[Event]:
        last, command = self.last, result.command
        if not last or not last.open or (last.time, last.value) != (command.time, command.value):
            return []
        if not result.sent:
            self.last = None
            return []
        last.answered, last.read_back = result.time, result.read_back
        if result.read_back is None:
            self.strays = [
                each for each in (*self.strays, last) if result.time - each.time < LATE_WRITE_SECONDS
            ]
            return [self._event(result.time, "unconfirmed", value=last.value, error=result.error)]
        # Any other answer waits for the next reading, since some controllers are slow to show a write.
        if abs(result.read_back - last.value) < ROUNDING:
            self.setpoint, last.open, self.refusals = result.read_back, False, 0
        return []

    def pause(self, time: int, until: int | None, by: str) -> list[Event]:
        events = self._transition(time, "pause", "paused", by=by)
        self.paused_until = until if events else None
        return events

    def resume(self, time: int, by: str) -> list[Event]:
        was_paused = self.mode == "paused"
        events = self._transition(time, "resume", "", by=by)
        if events and not was_paused:
            self.setpoint, self.last, self.refusals, self.resolution = None, None, 0, FINEST_STEP
        return events

    def heartbeat(self, time: int) -> tuple[str, float] | None:
        in_charge = self.mode in ("auto", "holding", "paused") and self.reason not in MISWIRED
        if (
            self.config.heartbeat is None
            or not in_charge
            or 0 < self.beat_due - time <= self.config.heartbeat_seconds
        ):
            return None
        self.beat, self.beat_due = 1 - self.beat, time + self.config.heartbeat_seconds
        return self.config.heartbeat, self.beat

    def _transition(
        self, time: int, trigger: Trigger, reason: str, subject: str = "", **figures: float | str
    ) -> list[Event]:
        if (self.mode, trigger) not in TRANSITIONS:
            return []
        self.mode, self.reason, self.subject = TRANSITIONS[self.mode, trigger], reason, subject
        self.paused_until = None
        return [self._event(time, trigger, why=reason, subject=subject, **figures)]

    def _event(self, time: int, reason: str, **figures: float | str) -> Event:
        return Event(time, "control", reason=reason, figures={"channel": self.config.channel, **figures})

    def _explain_change(self, time: int, expected: float, reading: float) -> list[Event]:
        """Put a change of the set point down to a person, unless it is the daemon's own late write."""
        for unanswered in self.strays:
            if abs(reading - unanswered.value) < ROUNDING and time - unanswered.time < LATE_WRITE_SECONDS:
                self.strays.remove(unanswered)
                # It counts as the last write, so that it is undone like one.
                self.last = Write(time - 60, reading, [expected], "control", time - 60, reading, open=False)
                self.refusals = 0
                if self.mode == "fault":  # the controller does take writes, after all
                    self._transition(time, "resume", "")
                return [self._event(time, "landed-late", value=reading)]
        return self._transition(time, "override", "yielded", expected=expected, value=reading)

    def _resolve_write(self, last: Write, time: int, reading: float) -> list[Event]:
        last.open = False
        miss = abs(reading - last.value)
        if miss < COARSEST_ROUNDING:
            self.refusals = 0
            self.strays = [
                each for each in self.strays if each.time != last.time or last.left_unchanged(reading)
            ]
            if miss > FINEST_STEP + ROUNDING and reading % HALF_STEP == 0:
                self.resolution = max(self.resolution, HALF_STEP if miss <= HALF_STEP / 2 else WHOLE_STEP)
            return []
        altered = last.read_back is not None and abs(reading - last.read_back) < ROUNDING
        if not (last.left_unchanged(reading) or altered):
            return self._explain_change(time, last.value, reading)
        self.refusals += 1
        if self.refusals < ATTEMPTS or self.mode == "fault":
            return [self._event(time, "not-taken", expected=last.value, value=reading)]
        return self._transition(time, "refused", "refused", expected=last.value, value=reading)

    def _hold(self, time: int, reason: str) -> list[Command]:
        if self.holding is None or all(
            abs(now - self.holding) < NEAR_HOLDING for now in self._possible_setpoints()
        ):
            return []
        return self._command(time, self.holding, reason)

    def _possible_setpoints(self) -> list[float]:
        """Return what the set point may be right now."""
        if self.last and self.last.open:
            return sorted({*self.last.before, self.last.value})
        return [] if self.setpoint is None else [self.setpoint]

    def _allowed_range(self, time: int, after_a_minute: bool = False) -> tuple[float, float] | None:
        """Return the values within the bounds, and within one step of each set point of the last minute."""
        config, starts = self.config, self._possible_setpoints()
        if config.min is None or config.max is None or config.max_step is None or not starts:
            return None
        if self.last and time - self.last.time < 60 and not after_a_minute:
            starts += self.last.before
        low = max(config.min, max(starts) - config.max_step)
        high = min(config.max, min(starts) + config.max_step)
        return (low, high) if low <= high else None

    def _command(self, time: int, wish: float, reason: str) -> list[Command]:
        allowed = self._allowed_range(time)
        if allowed is None or self.setpoint is None or not math.isfinite(wish):
            return []
        value = _on_grid(wish, *allowed, self.resolution)
        if all(abs(value - now) < 1e-6 for now in self._possible_setpoints()):
            return []
        # The controller has taken this very value and rounded it. Sending it again would only wear it.
        if self.last and value == self.last.value and not self.last.open and not self.refusals:
            return []
        self.last = Write(time, value, self._possible_setpoints(), reason)
        return [Command(time, self.config.channel, value, self.setpoint, reason)]


def _on_grid(value: float, low: float, high: float, step: float) -> float:
    """Return the nearest multiple of `step` in [low, high], or the nearest value there if there is none."""
    value = min(max(value, low), high)
    first, last = math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9)
    if first <= last:
        value = round(min(max(round(value / step), first), last) * step, 6)
    return float(min(max(value, low), high))
