"""Sends one destination its messages, in order, and checks meanwhile that it can be reached."""

import math
import threading
import time
from collections.abc import Callable

from chamber.config.root import Config
from chamber.outputs.destinations import Destination, Failure
from chamber.outputs.notices import PRODUCT, Notice
from chamber.outputs.outbox import Message, Outbox
from chamber.outputs.worker import Worker
from chamber.records import DeliveryOutcome
from chamber.wording import Wording

_IDLE_S = 60
_AFTER_REFUSAL_S = 600  # mail servers ban a client that keeps asking, and with it the other recipients
_BETWEEN_MAIL_CHECKS_S = 60.0  # for the same reason, in real seconds however fast the record's clock runs
_TRIES_PER_ROUND = 3
_MAX_WAITING = 500
_LATE_S = 300  # a message that has waited this long says so
_NOT_ACCEPTED = Failure("the message was not accepted; test the URL with `chamber check --notify`")


class Sender(Worker):
    """Empties an outbox. It calls `record` with its name, a message, the outcome and any error."""

    def __init__(
        self,
        destination: Destination,
        outbox: Outbox,
        config: Config,
        now: Callable[[], int],
        record: Callable[[str, Message, DeliveryOutcome, str], None],
    ) -> None:
        assert config.notify is not None
        super().__init__(destination.name, now, config.speed)
        self.destination, self.outbox = destination, outbox
        self.is_refused = False  # the server has said that it will not take messages
        self._say = Wording.of(config)
        self._record = record
        self._check_s = 60 * config.notify.check_minutes
        self._lock = threading.Lock()  # for replacing `outbox.waiting`, which is never changed in place
        self._tries = 0
        self._failure: Failure | None = None
        self._recorded_failure: tuple[Message, Failure] | None = None
        self._refused_at: int | None = None
        self._reached_at: int | None = None
        self._checked_at = -math.inf

    def add(self, message: Message) -> None:
        """Queue a message, from any thread. It is tried at once, whatever became of the last."""
        self._record(self.name, message, "waiting", "")
        with self._lock:
            older = self.outbox.waiting
            self.outbox.waiting = [*older, message]
        for place, each in enumerate(reversed(older), 1):
            if place >= _MAX_WAITING or each.purpose == message.purpose == "summary":
                self._remove(each, "dropped")
        self._refused_at = None
        self.wake()

    def step(self) -> float:
        if self.is_recent(self._refused_at, _AFTER_REFUSAL_S):
            return self.real_seconds(_IDLE_S)
        waiting = self.outbox.waiting
        return self._deliver(waiting[0]) if waiting else self._check()

    def _deliver(self, message: Message) -> float:
        say, notice = self._say, message.notice
        if (delay_s := self.now() - message.made) >= _LATE_S:
            late = say("notice.held-up", duration=say.minutes(delay_s))
            notice = notice._replace(body=f"{notice.body}\n{late}")
        if self.destination.send(notice):
            return self._finish(message, "delivered")
        self._tries += 1
        if self._tries % _TRIES_PER_ROUND == 1:
            self._failure = self.destination.check()
        # A filter may object to this message's words, and it must not hold up the rest for ever.
        if self._tries % _TRIES_PER_ROUND == 0 and not self._failure:
            title = f"[{PRODUCT}] {say('notice-heading.stand-in')}"
            substitute = Notice(title, say("notice.stand-in", time=say.time(message.made)), "failure")
            if self.destination.send(substitute):
                return self._finish(message, "delivered" if self.destination.send(notice) else "rejected")
        failure = self._failure or _NOT_ACCEPTED
        with self._lock:
            if message in self.outbox.waiting and (message, failure) != self._recorded_failure:
                self._recorded_failure = message, failure
                self._record(self.name, message, "failing", failure.detail)
        return self._back_off(failure)

    def _finish(self, message: Message, outcome: DeliveryOutcome) -> float:
        self._tries = 0
        self._mark_reached()
        self._remove(message, outcome)
        return 0.0

    def _remove(self, message: Message, outcome: DeliveryOutcome) -> None:
        with self._lock:
            self.outbox.waiting = [each for each in self.outbox.waiting if each is not message]
            self._record(self.name, message, outcome, "")

    def _check(self) -> float:
        too_soon = self.destination.is_mail and time.monotonic() - self._checked_at < _BETWEEN_MAIL_CHECKS_S
        is_due = self._check_s and not too_soon and not self.is_recent(self._reached_at, self._check_s)
        if self.error or is_due:
            self._checked_at = time.monotonic()
            if self._check_s and (failure := self.destination.check()):
                return self._back_off(failure)
            self._mark_reached()
        return self.real_seconds(_IDLE_S)

    def _mark_reached(self) -> None:
        self.is_refused, self._reached_at = False, self.now()
        self.succeeded()

    def _back_off(self, failure: Failure) -> float:
        self.is_refused = failure.is_permanent
        self._refused_at = self.now() if failure.is_permanent else None
        return self.failed(failure.detail)
