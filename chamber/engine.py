"""Turns one chamber's readings into records. Live running and lockstep differ only in who calls it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from chamber.alarms.diagnosis import Diagnosis
from chamber.alarms.latch import Finding
from chamber.alarms.panel import AlarmInputs, AlarmPanel
from chamber.config.chamber import ChamberConfig
from chamber.conformity.limits import Terms, is_gap, limits_of
from chamber.control.controller import Controller, ControlStep
from chamber.forecast.forecaster import Forecaster, Ledger
from chamber.minutes import OpenMinute
from chamber.physics.observer import Observer
from chamber.physics.priors import ChamberSize
from chamber.readings import Readings
from chamber.records import Forecast, Health, Minute, Problem, Record, Request, Status
from chamber.series import Series
from chamber.times import Time


@dataclass
class State:
    """The state is what an engine needs to resume. A missing part starts afresh. See `runtime/resuming`."""

    minute: Time | None = None
    observer: Observer | None = None
    diagnosis: Diagnosis | None = None
    alarms: AlarmPanel | None = None
    control: Controller | None = None
    forecast: Ledger | None = None


def new_observer(config: ChamberConfig) -> Observer:
    return Observer.of(tuple(config.channels), ChamberSize(config.volume_m3, config.air_change_per_hour))


class Engine:
    def __init__(self, config: ChamberConfig, history: Series, state: State) -> None:
        """Set up one chamber's engine. `history` holds the recent minutes, and may be empty."""
        self._config = config
        self._readings = Readings({name: each.plausible(name) for name, each in config.channels.items()})
        self._open_minute = OpenMinute()
        self.channels = self._readings.channels
        self.terms = Terms(config.target, limits_of(config.target, config.channel_limits()))
        self.last_minute = state.minute
        self.observer, self.diagnosis = new_observer(config), state.diagnosis or Diagnosis()
        # What was learnt through other sensors, or of a chamber of another size, does not carry over.
        if state.observer and state.observer.is_like(self.observer):
            self.observer = state.observer
        else:
            self.diagnosis = Diagnosis(self.diagnosis.faults)
        self.diagnosis.drop_removed(self.channels)
        self.alarms = state.alarms or AlarmPanel()
        self.controller = Controller.resumed(config, state.control)
        self.forecaster = Forecaster(self.channels, config.forecast, history, state.forecast)
        self.forecast: Forecast | None = None
        self._control = ControlStep([])
        self._reopened: list[Minute] = []
        self._is_new = True

    def catch_up(self, minutes: Sequence[Minute]) -> None:
        """Show the observer the stored minutes that it has not seen, such as those of an import."""
        diagnosis, standing = self.diagnosis, self.diagnosis.faults
        # Release 0.2.0 did not note what was usual before a fault. To learn that, the fault is found again.
        diagnosis.faults = {subject: replace(each) for subject, each in standing.items() if each.usual}
        for minute in minutes:
            self._observe(minute)
        for subject, fault in standing.items():
            if not fault.usual and diagnosis.evidence(subject) == fault.evidence:
                fault.usual = diagnosis.faults[subject].usual
        # These minutes teach what is usual. They are no evidence for a fault, or against one.
        diagnosis.faults = standing

    def reopen_minute(self, seconds: Series) -> list[Minute]:
        """Take back the stored seconds that no minute held yet when the daemon last stopped."""
        self._reopened = [
            each for second in self._readings.replay(seconds) for each in self._open_minute.add(second)
        ]
        return self._reopened

    def step(
        self, time: int, raw: Mapping[str, float], link_errors: Mapping[str, Problem], health: Health | None
    ) -> list[Record]:
        second = self._readings.screen(time, raw)
        minutes = self._open_minute.add(second)
        records: list[Record] = [second, *minutes]
        if self._is_new:
            self._is_new, minutes = False, self._reopened + minutes
        for minute in minutes:
            records += self._note_downtime(time, minute.time)
            records += self.act_on(minute, time - minute.time < 60, link_errors, health)
        if self.last_minute is not None and time - self.last_minute > 120:
            records += self._note_downtime(time, time + -time % 60)
        return records

    def handle(self, time: int, request: Request) -> Sequence[Record]:
        interlock = self.controller.interlock
        if request.action == "acknowledge":
            return self.alarms.acknowledge(time, request)
        if request.action == "announce":
            finding = Finding("bad", request.reason, request.details, remark=request.comment)
            return self.alarms.announce(time, request.kind, request.subject, finding, self._config.alarms)
        if request.action == "pause":
            return interlock.pause(time, request.until, request.by)
        return interlock.resume(time, request.by) if request.action == "resume" else []

    def stop(self, time: int) -> Sequence[Record]:
        return self.controller.stop(time, self._readings.fresh())

    def fresh(self) -> dict[str, float]:
        return self._readings.fresh()

    def status(self, time: int) -> Status:
        stable_since, interlock = self.alarms.stable_since, self.controller.interlock
        return Status(
            time=time,
            readings=self.fresh(),
            forecast=self.forecast,
            skill=self.forecaster.skill(),
            alarms=self.alarms.active,
            stable_since=stable_since,
            ready_at=self._control.ready_at if stable_since is None else None,
            advice=self._control.advice,
            control_mode=interlock.mode,
            doubts=self.diagnosis.doubts(),
            control_reason=interlock.reason,
            paused_until=interlock.paused_until,
        )

    def state(self) -> State:
        return State(
            self.last_minute,
            self.observer,
            self.diagnosis,
            self.alarms,
            self.controller,
            self.forecaster.ledger,
        )

    def _observe(self, minute: Minute, is_disturbed: bool = False) -> None:
        diagnosis, terms, time = self.diagnosis, self.terms, minute.time
        if terms.is_idle(time):  # nothing that is done to a chamber out of service is a fault
            self.observer.update(minute, disturbed=True)
            return
        diagnosis.screen(minute, terms)
        doubted = diagnosis.unreliable_channels()
        self.observer.update(minute, doubted, is_disturbed, diagnosis.faults, diagnosis.is_undecided)
        is_declared = any(each.is_disturbance and each.covers(time) for each in terms.events)
        diagnosis.update(minute, self.observer, terms, is_declared or terms.is_idle(time - 60))

    def _note_downtime(self, time: int, minute: int) -> Sequence[Record]:
        """Announce any minutes before `minute` in which the daemon took no reading at all."""
        last, self.last_minute = self.last_minute, max(self.last_minute or 0, minute - 60)
        if last is None or not is_gap(minute - last, 60):
            return []
        for coverage in self.alarms.sources.coverage.values():
            coverage.shortfall = 0.0  # the broken minutes on both sides of it are not the link's fault
        finding = Finding("bad", details={"seconds": minute - 60 - last}, since=last)
        return self.alarms.announce(time, "downtime", "", finding, self._config.alarms)

    def act_on(
        self, minute: Minute, is_present: bool, link_errors: Mapping[str, Problem], health: Health | None
    ) -> list[Record]:
        """Judge a finished minute, and return its records.

        A minute left open by a long stop is judged too, but nothing is forecast or set from it.
        """
        observer, diagnosis, terms = self.observer, self.diagnosis, self.terms
        self.last_minute = minute.time
        self.alarms.planned.note_door(minute, terms)
        away = terms.calibrating(minute.time)
        own = minute.without(away) if away else minute
        disturbed = self.alarms.planned.is_disturbed(minute.time) or terms.is_idle(minute.time)
        self._observe(own, disturbed)

        records: list[Record] = []
        if is_present:
            held_by = "disk" if health and health.store_error else "event" if disturbed or away else ""
            # Control goes first, so that the forecast knows of the move being made now.
            self._control = self.controller.step(observer, diagnosis, terms, self.fresh(), held_by)
            foreseen = self.forecaster.step(own, observer, self._control.plan, disturbed)
            self.forecast = next((record for record in foreseen if isinstance(record, Forecast)), None)
            records = [*foreseen, *self._control.records]
        interlock = self.controller.interlock
        control = interlock.mode, interlock.reason, interlock.subject
        evidence = AlarmInputs(
            minute, terms, observer, diagnosis, self.forecast, link_errors, health, control
        )
        return [*records, *self.alarms.step(self._config, evidence)]
