"""Publishes each chamber's state, forecast, alarms, doubts, advice, limits and planned events."""

import asyncio
import json
import re
import sqlite3
import time
from contextlib import suppress
from urllib.parse import quote

from chamber.board import Board
from chamber.config.root import Config
from chamber.conformity.limits import Terms
from chamber.devices.broker import Broker
from chamber.outputs.summary import latest_seal
from chamber.outputs.worker import Worker
from chamber.records import Status
from chamber.storage.store import Store
from chamber.times import iso
from chamber.views.rendering import to_plain

_INTERVAL_S = 0.25
_PERMISSION_RECHECK_S = 30.0


class MqttPublisher(Worker):
    """Publishes only the present state, so nothing queues up while the broker is away."""

    def __init__(self, config: Config, board: Board) -> None:
        super().__init__("MQTT output", board.now, config.speed)
        assert config.mqtt is not None
        self._prefix = config.mqtt.prefix.rstrip("/")
        self._zone = config.timezone
        self._board = board
        self._published: dict[str, object] = {}
        self._status = f"{self._prefix}/status"
        self._broker = Broker(config.mqtt, self._status)
        self._confirm_at: dict[str, float] = {}  # by topic, when the broker is next asked for its answer
        self._announced_at = 0.0
        self._announced_on: object = None  # the client of that connection
        self._store = Store.create(config.data_dir)
        self._seal_read_at: int | None = None

    def start(self) -> None:
        self._broker.start()
        super().start()

    def step(self) -> float:
        denial = min(self._broker.denials().values(), default=None)
        if problem := self._broker.problem or denial:
            self.failed(problem.detail)
        elif self._broker.connected:
            self.succeeded()
        if self._broker.connected:
            # Denied topics are tried again from time to time, so that mending the broker's rules is enough.
            is_retry_due = denial and time.monotonic() - self._announced_at >= _PERMISSION_RECHECK_S
            if is_retry_due or self._broker.client is not self._announced_on:
                self._announce()
            self._publish(f"{self._prefix}/simulated", self._board.is_simulated)
            for name, status in list(self._board.statuses.items()):
                self._publish_chamber(name, status)
            self._publish(f"{self._prefix}/health", self._board.health, retain=False)
            if not self.is_recent(self._seal_read_at, 60):
                self._publish_seal()
        return _INTERVAL_S

    def close(self) -> None:
        if self._broker.connected:
            self._publish_seal()  # the daemon makes a last seal as it stops
        asyncio.run(self._broker.stop())
        self._store.close()

    def _announce(self) -> None:
        """Start to publish everything again, since a restarted broker has forgotten what was retained."""
        self._published, self._confirm_at, self._seal_read_at = {}, {}, None
        self._announced_at, self._announced_on = time.monotonic(), self._broker.client
        self._broker.publish(self._status, "online", retain=True, confirm=True)

    def _publish_chamber(self, name: str, status: Status) -> None:
        level = re.sub(r"[/+#%]", lambda reserved: quote(reserved.group(), safe=""), name)
        topic = f"{self._prefix}/{level}"
        if self._published.get(topic) is status:
            return
        self._published[topic] = status
        state = {
            "time": status.time,
            "readings": status.readings,
            "stable_since": status.stable_since,
            "ready_at": status.ready_at,
            "control_mode": status.control_mode,
            "simulated": self._board.is_simulated,
        }
        terms = self._board.terms.get(name, Terms())
        events = [
            {"kind": each.kind, "start": each.start, "end": each.end, "by": each.author}
            | {"recovered_by": iso(each.recovered_by, self._zone)}
            for each in (*terms.events, *self._board.openings.get(name, ()))
            if each.recovered_by > status.time
        ]
        limits = {
            channel: {"low": each.low, "high": each.high, "correction": each.correction}
            for channel, each in terms.limits.items()
        }
        # Retained readings would pass for fresh ones long after the daemon had stopped.
        self._publish(f"{topic}/state", state, retain=False)
        self._publish(f"{topic}/forecast", status.forecast)
        self._publish(f"{topic}/alarms", status.alarms)
        self._publish(f"{topic}/doubts", status.doubts)
        self._publish(f"{topic}/advice", status.advice)
        self._publish(f"{topic}/limits", limits)
        self._publish(f"{topic}/events", events)

    def _publish_seal(self) -> None:
        self._seal_read_at = now = self.now()
        with suppress(sqlite3.DatabaseError):  # the store's trouble has an alarm of its own
            if event := latest_seal(self._store, now):
                self._publish(f"{self._prefix}/seal", {"time": event.time, "seal": event.figures["seal"]})

    def _publish(self, topic: str, value: object, *, retain: bool = True) -> None:
        """Publish the value as JSON, unless it is the same as last time."""
        if self._published.get(topic, ...) == value:
            return
        self._published[topic], now = value, time.monotonic()
        # An answer for every message of every second would cost several times the CPU.
        if confirm := retain or now >= self._confirm_at.get(topic, 0.0):
            self._confirm_at[topic] = now + _PERMISSION_RECHECK_S
        payload = json.dumps(to_plain(value, self._zone), ensure_ascii=False)
        self._broker.publish(topic, payload, retain=retain, confirm=confirm)
