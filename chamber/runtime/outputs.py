"""Runs the configured outputs together. Each is imported only if it is used, to keep the daemon small."""

from typing import Self

from chamber.board import Board
from chamber.config.root import Config
from chamber.outputs.worker import Worker
from chamber.records import Alarm, Trouble

_GRACE_S = 300  # in which a broker or a watching service may be away without anybody being told


class Outputs:
    def __init__(self, config: Config, board: Board) -> None:
        self._board = board
        self._influx = self._mqtt = self._notifier = self._heartbeat = None
        if config.influxdb:
            from chamber.outputs.influx import InfluxForwarder

            self._influx = InfluxForwarder(config, board)
        if config.mqtt:
            from chamber.outputs.mqtt import MqttPublisher

            self._mqtt = MqttPublisher(config, board)
        if config.notify and any(route.urls for route in config.notify.routes().values()):
            from chamber.outputs.notifier import Notifier

            self._notifier = Notifier(config, board)
        if config.notify and config.notify.heartbeat is not None:
            from chamber.outputs.heartbeat import Heartbeat

            self._heartbeat = Heartbeat(config.notify, board.now, config.speed)
        # People come first, since a stop may be cut short.
        outputs = (self._notifier, self._heartbeat, self._mqtt, self._influx)
        self._outputs: list[Worker] = [each for each in outputs if each]
        self._workers = [*self._outputs, *(self._notifier.senders if self._notifier else ())]

    def __enter__(self) -> Self:
        for output in self._outputs:
            output.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._notifier:
            self._notifier.tick(self._board.now())
        for output in self._outputs:
            output.stop()

    def offer(self, chamber: str, alarm: Alarm) -> None:
        if self._notifier:
            self._notifier.offer(chamber, alarm)

    def tick(self) -> None:
        """Tell the outputs that the board is up to date. This never waits."""
        notifier, now = self._notifier, self._board.now()
        if notifier:
            notifier.tick(now)
        # When nobody can be told from here, the heartbeat's silence is the one way left to fetch a person.
        if self._heartbeat and not (notifier and (notifier.error or notifier.reaches_nobody)):
            self._heartbeat.tick(now)

    def settle(self) -> None:
        """Let every output do the work in hand, for a clock that would otherwise leave them behind."""
        for worker in self._workers:
            worker.settle()

    def troubles(self) -> tuple[Trouble, ...]:
        """Return what is wrong with the outputs, at most one trouble for each."""
        found = [
            *(self._notifier.troubles() if self._notifier else ()),
            self._heartbeat and self._heartbeat.trouble_after(_GRACE_S, "heartbeat"),
            self._mqtt and self._mqtt.trouble_after(_GRACE_S, "mqtt"),
            self._influx and self._influx.rejection(),
            *(worker.supervise() for worker in self._workers),
        ]
        return tuple({trouble.subject: trouble for trouble in found if trouble}.values())

    def influx_backlog_s(self, now: int) -> int | None:
        return self._influx.backlog_s(now) if self._influx else None
