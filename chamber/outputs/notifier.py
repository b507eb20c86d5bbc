"""Tells people of alarms: in order, at least once, and at each destination regardless of the others."""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from chamber.board import Board
from chamber.config.alarms import WARNINGS
from chamber.config.root import Config
from chamber.conformity.limits import Terms
from chamber.outputs.destinations import destinations
from chamber.outputs.notices import PRODUCT, Notice, alarm_notice, page_link
from chamber.outputs.outbox import NOBODY, Message, Outbox, Topic, standing_alarms
from chamber.outputs.sender import Sender
from chamber.outputs.summary import last_due, summary_notice, summary_section
from chamber.outputs.worker import Worker
from chamber.records import Alarm, Delivery, DeliveryOutcome, Purpose, Status, Trouble
from chamber.storage.recorder import Recorder, SavedState
from chamber.storage.runs import find_run
from chamber.storage.store import DAEMON, Store
from chamber.wording import Wording
from forecasting.saving import dump

_IDLE_S = 60.0
_GRACE_S = 30
_RECOVERY_S = 120  # after the network returns, each destination finds that out at its own next try
_LOSS_SHOWN_S = 900
_STORE_LAG_S = 900  # the day's last minutes reach the store late, and never while it cannot be written


class Snapshot(NamedTuple):
    """A snapshot holds what the poll loop knew at one second, and the alarms that changed since the last."""

    time: int
    statuses: Mapping[str, Status]
    terms: Mapping[str, Terms]
    changes: Sequence[tuple[str, Alarm]]


@dataclass
class SavedOutboxes:
    outboxes: dict[str, Outbox] = field(default_factory=dict)  # by the destination's identity
    unanswered: list[tuple[Topic, int]] = field(default_factory=list)  # since when each is unacknowledged
    last_number: int = 0


class Notifier(Worker):
    """Fills the outboxes, which the senders empty. The poll loop calls `offer` and `tick`.

    It works from memory, so a full disk holds nothing up. The store serves only to resume after a restart.
    """

    def __init__(self, config: Config, board: Board) -> None:
        assert config.notify is not None
        super().__init__("Notifications", board.now, config.speed)
        self._config, self._notify, self._board = config, config.notify, board
        self._wordings = {each.name: Wording.of(config, each) for each in config.chambers}
        self._wordings[DAEMON] = Wording.of(config)
        recipients = destinations(config.notify)
        self._store = Store.create(config.data_dir)
        self._recorder = Recorder(self._store)
        self._state = self._store.state(SavedOutboxes, DAEMON, "outboxes") or SavedOutboxes()
        self._saved_text = ""
        self._started = board.now()
        self.senders = []
        former, self._state.outboxes = self._state.outboxes, {}
        for each in recipients:
            outbox = former.pop(each.identity, Outbox(each.name, summarised=self._started))
            outbox.name, self._state.outboxes[each.identity] = each.name, outbox
            self.senders.append(Sender(each, outbox, config, board.now, self._record))
        self._dropped = [self._discard(outbox) for outbox in former.values() if outbox.waiting]
        self._changes: list[tuple[str, Alarm]] = []
        self._snapshots: deque[Snapshot] = deque()
        self._minute: int | None = None
        self._reached_nobody_at: int | None = None

    def offer(self, chamber: str, alarm: Alarm) -> None:
        self._changes.append((chamber, alarm))

    def tick(self, now: int) -> None:
        """Take a snapshot if there is news or a new minute. Call this when the board is up to date."""
        if self._changes or now // 60 != self._minute:
            self._snapshots.append(Snapshot(now, self._board.statuses, self._board.terms, self._changes))
            self._changes, self._minute = [], now // 60
            self.wake()

    def step(self) -> float:
        try:
            while self._snapshots:
                snapshot = self._snapshots.popleft()
                self._add_alarms(snapshot)
                self._add_summaries(snapshot)
        finally:
            # While this fails, a restart may repeat a message.
            if (text := dump(self._state)) != self._saved_text:
                self._saved_text = text
                self._recorder.add(DAEMON, [SavedState("outboxes", text)])
            self._recorder.flush()
        self.succeeded()
        return _IDLE_S

    def start(self) -> None:
        super().start()
        for sender in self.senders:
            sender.start()

    def stop(self) -> None:
        self.settle()
        for sender in self.senders:
            sender.ask_to_stop()
        for sender in self.senders:
            sender.stop()
        super().stop()

    def close(self) -> None:
        self._store.close()

    @property
    def reaches_nobody(self) -> bool:
        overdue = (sender.trouble_after(_GRACE_S, "nobody") for sender in self.senders)
        return all(sender.error for sender in self.senders) and any(overdue)

    def troubles(self) -> list[Trouble]:
        found = list(self._dropped) if self.is_recent(self._started, _LOSS_SHOWN_S) else []
        if self.reaches_nobody:
            self._reached_nobody_at = self.now()
            causes = "; ".join(f"{sender.name}: {sender.error}" for sender in self.senders)
            found.append(Trouble("output_failed", "nobody", NOBODY, causes))
        elif not self.is_recent(self._reached_nobody_at, _RECOVERY_S):
            for sender in self.senders:
                reason = "refused" if sender.is_refused else "undelivered"
                if trouble := sender.trouble_after(_GRACE_S, reason):
                    found.append(trouble)
        return found

    def _discard(self, outbox: Outbox) -> Trouble:
        """Drop the messages for a destination that is no longer configured."""
        for message in outbox.waiting:
            self._record(outbox.name, message, "dropped", "")
        return Trouble("output_failed", "dropped", outbox.name, details={"count": len(outbox.waiting)})

    def _add_alarms(self, snapshot: Snapshot) -> None:
        now, standing = snapshot.time, standing_alarms(snapshot.statuses)
        unanswered = dict(self._state.unanswered)
        for chamber, alarm in snapshot.changes:
            topic = Topic.of(chamber, alarm)
            standing[topic] = alarm  # at a stop, changes are newer than the board
            if alarm.state != "active":
                unanswered.pop(topic, None)
            for sender in self.senders:
                if sender.outbox.note_change(sender.destination, now, topic, alarm):
                    sender.add(self._alarm_message(snapshot, "change", topic, alarm))
        standing = {topic: alarm for topic, alarm in standing.items() if alarm.state != "cleared"}
        active = (topic for topic, alarm in standing.items() if alarm.state == "active")
        unanswered = {topic: min(unanswered.get(topic, now), now) for topic in active}
        self._state.unanswered = list(unanswered.items())
        remind_s, raised_by = 60 * self._notify.remind_minutes, now - 60 * self._notify.escalate_minutes
        overdue = {
            each for each, since in unanswered.items() if since <= raised_by and each.kind not in WARNINGS
        }
        for sender in self.senders:
            for due in sender.outbox.due(sender.destination, remind_s, now, standing, overdue):
                sender.add(self._alarm_message(snapshot, *due))

    def _alarm_message(self, snapshot: Snapshot, purpose: Purpose, topic: Topic, alarm: Alarm) -> Message:
        chamber, now, status = topic.chamber, snapshot.time, snapshot.statuses.get(topic.chamber)
        try:
            sample = self._sample(snapshot.terms.get(chamber), alarm)
            readings = status.readings if status else {}
            notice = alarm_notice(self._wordings[chamber], purpose, chamber, alarm, now, sample, readings)
        except Exception as error:  # whatever else is wrong, the alarm must go out
            self.crashed(error)
            notice = Notice(f"[{chamber or PRODUCT}] {alarm.kind}: {alarm.state}", alarm.message, "failure")
        return self._message(now, purpose, topic, alarm.since, notice)

    def _sample(self, terms: Terms | None, alarm: Alarm) -> str:
        if "run" in alarm.details:  # it is about a test that has ended
            return find_run(self._store, int(alarm.details["run"])).sample
        return terms.run.sample if terms and terms.run else ""

    def _add_summaries(self, snapshot: Snapshot) -> None:
        store, config, now, at = self._store, self._config, snapshot.time, self._notify.summary_at
        until = 0 if at is None else last_due(at, config.timezone, now)

        @cache  # each is worked out once, however many people get it
        def section(name: str) -> str:
            return summary_section(
                store, config, name, until, snapshot.statuses[name], snapshot.terms.get(name)
            )

        for sender in self.senders:
            outbox, routes = sender.outbox, [each for each in sender.destination.routes if each.gets_summary]
            outbox.summarised = min(outbox.summarised or now, now) if until and routes else 0
            if 0 < outbox.summarised < until <= max(store.last_second() or 0, now - _STORE_LAG_S):
                outbox.summarised = until
                if names := [name for name in snapshot.statuses if any(one.includes(name) for one in routes)]:
                    notice = summary_notice(store, self._wordings[DAEMON], until, now, map(section, names))
                    sender.add(self._message(now, "summary", Topic(DAEMON, "", ""), until, notice))

    def _message(self, now: int, purpose: Purpose, topic: Topic, since: int, notice: Notice) -> Message:
        notice = notice._replace(link=page_link(self._config.web, topic.chamber))
        if self._board.is_simulated:
            notice = notice._replace(body=f"{self._wordings[DAEMON]('notice.simulated')}\n{notice.body}")
        self._state.last_number += 1
        return Message(self._state.last_number, now, purpose, topic, since, notice)

    def _record(self, destination: str, message: Message, outcome: DeliveryOutcome, error: str) -> None:
        """Note what has become of a message. Any thread may call this, and the next step stores it."""
        delivery = Delivery(
            time=self.now(),
            number=message.number,
            made=message.made,
            destination=destination,
            purpose=message.purpose,
            outcome=outcome,
            kind=message.topic.kind,
            subject=message.topic.subject,
            since=message.since,
            error=error,
        )
        self._recorder.add(message.topic.chamber, [delivery])
        self.wake()
