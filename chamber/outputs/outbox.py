"""Decides which messages one destination is owed, and when. It has no clock, thread or socket."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from chamber.config.alarms import DAEMON_KINDS, WARNINGS
from chamber.config.outputs import Route
from chamber.outputs.destinations import Destination
from chamber.outputs.notices import Notice
from chamber.records import Alarm, AlarmState, Purpose, Status
from chamber.storage.store import DAEMON

NOBODY = "notify"  # the subject of the alarm that no destination can be reached
_UNREACHABLE = ("undelivered", "refused", "nobody")  # the reasons of alarms about a destination
_WARNING_REMINDER_FACTOR = 4


class Topic(NamedTuple):
    """A topic is what a message is about. An alarm about the daemon is one topic for all chambers."""

    chamber: str
    kind: str
    subject: str

    @classmethod
    def of(cls, chamber: str, alarm: Alarm) -> "Topic":
        return cls(DAEMON if alarm.kind in DAEMON_KINDS else chamber, alarm.kind, alarm.subject)


def standing_alarms(statuses: Mapping[str, Status]) -> dict[Topic, Alarm]:
    """Collect the alarms. One about the daemon counts as acknowledged if it is so in any chamber."""
    found: dict[Topic, Alarm] = {}
    for chamber, status in statuses.items():
        for alarm in status.alarms:
            topic = Topic.of(chamber, alarm)
            if topic not in found or alarm.state == "acknowledged":
                found[topic] = alarm
    return found


@dataclass(frozen=True)
class Message:
    number: int
    made: int
    purpose: Purpose
    topic: Topic  # all empty for a summary
    since: int
    notice: Notice


@dataclass
class Notified:
    """Holds what a destination was last told about an alarm that has not cleared."""

    topic: Topic
    state: AlarmState
    time: int  # when the alarm changed to that state
    at: int  # when the destination was last sent something about it


@dataclass
class Outbox:
    name: str
    summarised: int  # the end of the day that the last summary covered
    waiting: list[Message] = field(default_factory=list)
    told: list[Notified] = field(default_factory=list)

    def note_change(self, recipient: Destination, now: int, topic: Topic, alarm: Alarm) -> bool:
        """Note an alarm's change of state, and return whether it calls for a message."""
        told, is_unreachable = self._notified(topic), _is_own_failure(recipient, alarm)
        if told is None:
            if alarm.state == "cleared" or is_unreachable or not _covers(recipient.routes, topic):
                return False
            self.told.append(Notified(topic, alarm.state, alarm.time, now))
            return True
        if alarm.state == "cleared":
            self.told.remove(told)
            return not alarm.came_true
        # Each chamber reports the same change of an alarm about the daemon.
        is_same = told.state == alarm.state and (told.time == alarm.time or alarm.state == "acknowledged")
        if is_unreachable or (topic.chamber == DAEMON and is_same):
            return False
        told.state, told.time, told.at = alarm.state, alarm.time, now
        return True

    def due(
        self,
        recipient: Destination,
        remind_s: int,
        now: int,
        standing: Mapping[Topic, Alarm],
        overdue: set[Topic],
    ) -> Iterator[tuple[Purpose, Topic, Alarm]]:
        """Note and yield the messages that are now due. The `overdue` alarms are to be escalated."""
        self.told = [told for told in self.told if told.topic in standing]
        undelivered = {message.topic for message in self.waiting}
        for topic, alarm in standing.items():
            if _is_own_failure(recipient, alarm):
                continue
            if told := self._notified(topic):
                pause_s = remind_s * _WARNING_REMINDER_FACTOR if alarm.kind in WARNINGS else remind_s
                if topic in undelivered:
                    told.at = max(told.at, now - pause_s // 2)  # no reminder right after a late message
                elif alarm.state == "active" and 0 < pause_s <= abs(now - told.at):
                    told.at = now
                    yield "reminder", topic, alarm
            elif _covers(recipient.routes, topic):
                self.told.append(Notified(topic, alarm.state, alarm.time, now))
                if topic not in undelivered:
                    yield "standing", topic, alarm
            elif topic in overdue and _covers(recipient.escalations, topic):
                self.told.append(Notified(topic, alarm.state, alarm.time, now))
                yield "escalation", topic, alarm

    def _notified(self, topic: Topic) -> Notified | None:
        return next((told for told in self.told if told.topic == topic), None)


def _covers(routes: list[Route], topic: Topic) -> bool:
    return any(route.covers(topic.chamber, topic.kind) for route in routes)


def _is_own_failure(recipient: Destination, alarm: Alarm) -> bool:
    """Return whether the alarm says that this destination is unreachable. It would be untrue on arrival."""
    is_unreachable = alarm.kind == "output_failed" and alarm.reason in _UNREACHABLE
    return is_unreachable and alarm.subject in (recipient.name, NOBODY)
