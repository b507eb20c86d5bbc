"""Adapts the alarms to what the lab has planned: events, samplings and times out of service."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from chamber.alarms.latch import GOOD, UNKNOWN, Finding
from chamber.channels import DOOR
from chamber.conformity.events import Attribution, PlannedEvent, door_open_in, samplings_among
from chamber.conformity.limits import Terms
from chamber.records import Minute

_MOST_OPENINGS = 50
_AFTER_EVENT_S = 1200  # in which the air's swings foretell nothing
_OF_THE_CLIMATE = {
    "out_of_tolerance",
    "forecast_excursion",
    "fault",
    "condensation",
    "setpoint_differs",
    "sensor_steady",
}

Key = tuple[str, str]  # an alarm's kind and subject


@dataclass
class PlannedExcursions:
    """Decides which excursions need no alarm, because the verdict will allow them too."""

    openings: list[PlannedEvent] = field(default_factory=list)  # by the door's contact, until they are over
    door_open: bool = False
    events: list[PlannedEvent] = field(default_factory=list)  # those and the declared ones
    behind: dict[str, PlannedEvent | None] = field(default_factory=dict)  # each excursion under way
    attribution: Attribution = field(default_factory=Attribution)
    run: int | None = None  # whose first whole minute has come
    used_s: dict[str, int] = field(default_factory=dict)  # of the run's allowance, by channel

    def note_door(self, minute: Minute, terms: Terms) -> None:
        door = minute.readings.get(DOOR)
        was_open, self.door_open = self.door_open, door is not None and bool(door.low or door.high)
        if self.door_open:
            self.openings.append(door_open_in(minute.time, self.openings.pop() if was_open else None))
        recent = [each for each in self.openings if self.door_open or each.recovered_by >= minute.time]
        self.openings = recent[-_MOST_OPENINGS:]
        self.events = [*terms.events, *self.openings]

    def is_disturbed(self, minute: int, after_s: int = 0) -> bool:
        """Return whether this minute is in a door opening or a loading, or in the `after_s` after one."""
        return self.door_open or any(e.is_disturbance and e.covers(minute, after_s) for e in self.events)

    def is_recovering(self, minute: int, terms: Terms) -> bool:
        """Return whether the climate is expected to swing, so that an early warning would be no news."""
        if any(each.covers(minute) for each in samplings_among(self.events)):
            return False
        is_settling = terms.run is not None and terms.run.policy.is_settling(minute + _AFTER_EVENT_S)
        return is_settling or any(self.behind.values()) or self.is_disturbed(minute, _AFTER_EVENT_S)

    def follow(self, minute: int, outside: Collection[str], terms: Terms) -> set[str]:
        """Take in the channels that are out of tolerance in this minute, and return the excused ones."""
        if terms.run and terms.run.id != self.run:
            # A verdict knows nothing of what the climate did before its first whole minute.
            self.run = terms.run.id if minute - 60 >= terms.run.started else None
            self.behind, self.used_s = {}, {}
            self.attribution = Attribution.starting_at(minute - 60, self.events)
        self.behind = {
            name: self._as_it_stands(self.behind[name])
            if name in self.behind
            else self.attribution.event_behind(minute - 60, self.events)
            for name in outside
        }
        excused = {name for name, event in self.behind.items() if self._excuse(minute, name, event, terms)}
        return set() if any(each.covers(minute) for each in samplings_among(self.events)) else excused

    def _as_it_stands(self, event: PlannedEvent | None) -> PlannedEvent | None:
        """Bring an opening up to date, since it goes on for as long as the door is open."""
        if event is None or event.author:
            return event
        return next((each for each in self.openings if each.start == event.start), event)

    def _excuse(self, minute: int, channel: str, event: PlannedEvent | None, terms: Terms) -> bool:
        """Say whether this minute of an excursion is allowed, and count it against the cap."""
        run, is_in_time = terms.run, self.attribution.accounts_for(event, minute)
        if run is None:
            # With no test to spoil, a person's word is enough.
            declared = (each for each in self.events if each.author and each.is_disturbance)
            return is_in_time and any(each.covers(minute, each.recovery_s) for each in declared)
        if run.policy.is_settling(minute):
            return True
        if not (is_in_time and run.policy.allow_events):
            return False
        self.used_s[channel] = self.used_s.get(channel, 0) + 60
        return self.used_s[channel] <= run.policy.cap_s(minute - run.started, is_running=True)


def sampling_reminder(minute: int, terms: Terms) -> Finding:
    run = terms.run
    if run is None or run.sampling_due is None or minute <= run.sampling_due:
        return GOOD
    return Finding("bad", details={"seconds": minute - run.sampling_due, "run": run.id})


def unwatched_removed(found: Mapping[Key, Finding], minute: int, terms: Terms) -> Mapping[Key, Finding]:
    """Drop the findings on the climate of an idle chamber, and on a probe that is under calibration."""
    if terms.is_idle(minute):
        return {
            (kind, name): finding for (kind, name), finding in found.items() if kind not in _OF_THE_CLIMATE
        }
    if away := terms.calibrating(minute):
        unknown = [
            (kind, name)
            for kind, name in found
            if kind == "condensation" or (kind, name) == ("sensor_lost", away)
        ]
        return {**found, **dict.fromkeys(unknown, UNKNOWN)}
    return found
