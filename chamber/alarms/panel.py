"""Gathers each minute's findings for one chamber, and raises and clears its alarms."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from chamber import channels as ch
from chamber.alarms import climate, equipment
from chamber.alarms.diagnosis import Diagnosis
from chamber.alarms.early_warning import early_warning
from chamber.alarms.faults import PARTS, fault_findings, likely_cause
from chamber.alarms.history import ChannelHistory
from chamber.alarms.latch import GOOD, UNKNOWN, Finding, Latch
from chamber.alarms.planned import PlannedExcursions, sampling_reminder, unwatched_removed
from chamber.alarms.sources import SourceMonitor
from chamber.config.alarms import DAEMON_KINDS, KINDS, WARNINGS, AlarmConfig, Rule
from chamber.config.chamber import ChamberConfig
from chamber.conformity.limits import Terms
from chamber.physics.observer import Observer
from chamber.records import Alarm, Event, Forecast, Health, Minute, Problem, Request

LONGEST_RELAPSE_S = 3600
_FLAPPING_S = 900  # the least lull that ends an alarm of a link that has failed twice
_UNSEEN_DOOR_S = 600  # for which a step in both RH and temperature is taken for a door
_PASSING = ("downtime", "test_at_risk")  # once raised, these are over unless a finding says otherwise

KeyedFindings = Iterator[tuple[str, str, Finding]]  # with the kind and the subject of each


class AlarmInputs(NamedTuple):
    """The alarms are given these facts about each minute."""

    minute: Minute
    terms: Terms
    observer: Observer
    diagnosis: Diagnosis
    forecast: Forecast | None = None
    link_errors: Mapping[str, Problem] = {}
    health: Health | None = None
    control: tuple[str, str, str] = ("advise", "", "")  # its mode, why it is not steering, and over what


@dataclass
class AlarmPanel:
    latches: list[Latch] = field(default_factory=list)
    histories: dict[str, ChannelHistory] = field(default_factory=dict)
    sources: SourceMonitor = field(default_factory=SourceMonitor)
    planned: PlannedExcursions = field(default_factory=PlannedExcursions)
    recovered: dict[str, int] = field(default_factory=dict)  # when each alarm's condition was last over
    # The start and the figures of each excursion that an event excuses so far, in case it outlasts that.
    excused: dict[str, dict[str, float]] = field(default_factory=dict)
    run: int | None = None

    @property
    def active(self) -> tuple[Alarm, ...]:
        alarms = (latch.current for latch in self.latches if latch.current)
        return tuple(sorted(alarms, key=lambda alarm: (alarm.kind in WARNINGS, alarm.since)))

    @property
    def stable_since(self) -> int | None:
        """Return the time since which every minute has had readings, all of them in tolerance."""
        times = [each.inside_since for each in self.histories.values() if each.inside_since is not None]
        return max(times) if times and len(times) == len(self.histories) else None

    def step(self, config: ChamberConfig, evidence: AlarmInputs) -> list[Alarm]:
        minute, terms, rules = evidence.minute, evidence.terms, config.alarms
        if terms.run and terms.run.id != self.run:
            for latch in self.latches:  # those who acknowledged it did so for another test
                latch.is_news = latch.kind not in DAEMON_KINDS and latch.current is not None
        self.run = terms.run_id
        faults = {latch.subject for latch in self.latches if latch.kind == "fault"}
        found = {
            (kind, subject): finding
            for kind, subject, finding in (
                *self._check_limits(config, evidence),
                *self.sources.check(config, minute, terms, evidence.link_errors),
                *_check_faults_and_control(evidence, faults),
                *_check_setpoints_surfaces_and_probes(config, evidence),
            )
        }
        if evidence.health:
            found |= equipment.daemon(evidence.health, rules.influx_backlog, rules.disk_low)
        for latch in self.latches:
            if latch.kind == "test_at_risk" and latch.subject:
                continue  # a request for a check ends as soon as the check is made
            if latch.kind in ("fault", *_PASSING, *DAEMON_KINDS):
                unseen = latch.kind in DAEMON_KINDS and evidence.health is None
                found.setdefault((latch.kind, latch.subject), UNKNOWN if unseen else GOOD)
        found["sampling_due", ""] = sampling_reminder(minute.time, terms)
        return self._apply(minute.time, unwatched_removed(found, minute.time, terms), rules)

    def announce(
        self, time: int, kind: str, subject: str, finding: Finding, rules: AlarmConfig
    ) -> list[Alarm]:
        """Raise an alarm for something that is already over."""
        if not getattr(rules, kind).covers(subject):
            return []
        latch = self._find_or_add_latch(time, kind, subject, finding)
        latch.is_news = latch.current is not None
        return latch.step(time, finding, Rule())

    def acknowledge(self, time: int, request: Request) -> list[Alarm | Event]:
        records: list[Alarm | Event] = []
        for latch in self.latches:
            if request.kind in ("", latch.kind) and request.subject in ("", latch.subject):
                for alarm in latch.acknowledge(time, request.by, request.comment):
                    figures = {
                        "by": request.by,
                        "alarm": alarm.kind,
                        "subject": alarm.subject,
                        "comment": request.comment,
                    }
                    records += [alarm, Event(time, "acknowledged", figures=dict(figures))]
        return records

    def _check_limits(self, config: ChamberConfig, evidence: AlarmInputs) -> KeyedFindings:
        minute, rules = evidence.minute, config.alarms
        limits = {name: limit for name, limit in evidence.terms.limits.items() if name in config.channels}
        # What a channel did under other limits says nothing of these.
        kept = {
            name: each
            for name, each in self.histories.items()
            if name in limits and each.band == limits[name].raw
        }
        self.histories = {name: kept.get(name) or ChannelHistory(limit.raw) for name, limit in limits.items()}
        earlier = self.excused | {
            alarm.subject: alarm.details for alarm in self.active if alarm.kind == "out_of_tolerance"
        }
        findings = dict.fromkeys(limits, UNKNOWN)
        away = evidence.terms.calibrating(minute.time)
        for name, history in self.histories.items():
            history.add(minute.time, reading := None if name == away else minute.readings.get(name))
            if reading:
                findings[name] = climate.tolerance(
                    reading, limits[name], history.inside_s, earlier.get(name, {}), rules.out_of_tolerance
                )
        for name, finding in self._as_incidents(findings, evidence).items():
            yield "out_of_tolerance", name, finding

        forecast, cause = evidence.forecast, likely_cause(evidence.diagnosis)
        predictions = (
            {ch.RH: forecast.rh, ch.TEMP: forecast.temp} if forecast and forecast.basis == "model" else {}
        )
        follows_a_door = self.planned.is_recovering(minute.time, evidence.terms) or _looks_like_a_door(
            evidence
        )
        for name in limits.keys() & {ch.RH, ch.TEMP}:
            ahead, history, correction = UNKNOWN, self.histories[name], limits[name].correction
            if name in minute.readings and name != away and not follows_a_door:
                ahead = early_warning(history, predictions.get(name), correction, rules.forecast_excursion)
            yield "forecast_excursion", name, ahead._replace(cause=cause)

    def _as_incidents(self, findings: dict[str, Finding], evidence: AlarmInputs) -> dict[str, Finding]:
        """Drop the excursions that an event excuses, and merge RH and temperature if one event moved both."""
        outside = [name for name, finding in findings.items() if finding.verdict == "bad"]
        excused = self.planned.follow(evidence.minute.time, outside, evidence.terms)
        raised = {latch.subject: latch for latch in self.latches if latch.kind == "out_of_tolerance"}
        began = {name: int(self.excused[name]["since"]) for name in outside if name in self.excused}
        self.excused = {
            name: {**findings[name].details, "since": began.get(name, evidence.minute.time)}
            for name in excused
        }
        cause = "door" if _looks_like_a_door(evidence) else likely_cause(evidence.diagnosis)
        for name in outside:
            event = self.planned.behind[name]
            found = findings[name]._replace(cause=event.kind if event else cause, since=began.get(name))
            findings[name] = UNKNOWN if name in excused else found
        outside = [name for name in outside if name not in excused]
        for name in outside:
            lead = self._lead_for(name, findings, raised, outside)
            if lead is None:
                continue
            own, led = findings[name], findings[lead]
            if led.verdict != "bad":  # the incident goes on, with the figures that it last had
                last = raised[lead].current
                led = Finding("bad", last.reason, last.details) if last else own
            findings[lead], findings[name] = led._replace(consequences=(*led.consequences, name)), UNKNOWN
        return findings

    def _lead_for(
        self, name: str, findings: Mapping[str, Finding], raised: Mapping[str, Latch], outside: list[str]
    ) -> str | None:
        """Return the channel whose alarm also covers this one, if there is one."""
        if name in raised or name not in (ch.RH, ch.TEMP):
            return None
        other = ch.TEMP if name == ch.RH else ch.RH
        alarm = raised[other].current if other in raised else None
        is_event = findings[name].cause not in ("", *PARTS)
        if alarm and other in findings:
            joins = is_event and alarm.cause == findings[name].cause and alarm.state == "active"
            recent = self.histories[name].time - alarm.since < LONGEST_RELAPSE_S
            return other if recent and (joins or name in alarm.consequences) else None
        return other if is_event and name == ch.TEMP and other in outside and other not in raised else None

    def _apply(
        self, time: int, findings: Mapping[tuple[str, str], Finding], rules: AlarmConfig
    ) -> list[Alarm]:
        for (kind, subject), finding in findings.items():
            if finding.verdict == "bad":
                self._find_or_add_latch(time, kind, subject, finding)
        records = []
        # In the order of KINDS, so that a warning sees whether its excursion has just been raised.
        for latch in sorted(self.latches, key=lambda latch: KINDS.index(latch.kind)):
            key, rule = (latch.kind, latch.subject), getattr(rules, latch.kind)
            if key not in findings or not rule.covers(latch.subject):
                records += latch.end(time, {})  # no longer watched
            elif excursion := self._excursion_after(latch):
                records += latch.end(time, {} if _is_other_side(latch, excursion) else {"came_true": 1.0})
            else:
                records += latch.step(time, findings[key], rule)
            if latch.phase == "cleared" and latch.announced:
                self.recovered[" ".join(key)] = latch.good_since or time
        self.latches = [latch for latch in self.latches if latch.phase != "cleared"]
        return records

    def _find_or_add_latch(self, time: int, kind: str, subject: str, finding: Finding) -> Latch:
        for latch in self.latches:
            if (latch.kind, latch.subject) == (kind, subject):
                return latch
        # After a relapse, twice the lull that misled: a cycle that crests a limit is then one alarm.
        lull_s = time - self.recovered.get(f"{kind} {subject}", 0)
        patience_s = max(2 * lull_s, 0 if kind == "out_of_tolerance" else _FLAPPING_S)
        relapsed = lull_s <= LONGEST_RELAPSE_S and kind != "forecast_excursion"
        self.latches.append(
            Latch(kind, subject, finding.since or time, patience_s=patience_s if relapsed else 0)
        )
        return self.latches[-1]

    def _excursion_after(self, warning: Latch) -> Alarm | None:
        """Return the alarm that takes the place of an early warning, if it has been raised."""
        alarms = self.active if warning.kind == "forecast_excursion" else ()
        excursions = (alarm for alarm in alarms if alarm.kind == "out_of_tolerance")
        return next(
            (each for each in excursions if warning.subject in (each.subject, *each.consequences)), None
        )


def _check_faults_and_control(evidence: AlarmInputs, raised: set[str]) -> KeyedFindings:
    diagnosis = evidence.diagnosis
    for subject, finding in fault_findings(diagnosis, evidence.observer, evidence.terms.limits, raised):
        yield "fault", subject, finding
    for name in diagnosis.stillness.keys() & {ch.RH, ch.TEMP}:
        steadiness = equipment.steadiness(name, diagnosis.stillness[name])
        yield "sensor_steady", name, steadiness if name in evidence.minute.readings else UNKNOWN
    yield "control_stopped", "", equipment.control(*evidence.control)


def _check_setpoints_surfaces_and_probes(config: ChamberConfig, evidence: AlarmInputs) -> KeyedFindings:
    terms, readings, rules = evidence.terms, evidence.minute.readings, config.alarms
    steered = config.written_channels
    for channel, band in (terms.target.bands() if terms.target else {}).items():
        # Under control, the chamber's own RH set point is either the daemon's or drives nothing.
        if (name := ch.SETPOINT_OF[channel]) in config.channels and not (steered and channel == ch.RH):
            yield "setpoint_differs", name, climate.setpoint(readings.get(name), band, rules.setpoint_differs)
    surfaces = climate.condensation(config.channels, evidence.minute.means(), rules.condensation)
    for surface, finding in surfaces.items():
        yield "condensation", surface, finding
    for name, due in terms.due.items():
        yield "calibration_due", name, equipment.calibration(evidence.minute.time, due)
    for name, error in terms.unchecked.items() if terms.run or config.is_controlled else ():
        reason = "probe-error" if name in terms.checks and not terms.checks[name].agrees else "check-probe"
        yield "test_at_risk", name, Finding("bad", reason, {"error": error}, aspects=(reason,))
    for name in terms.limits.keys() - config.channels.keys() if terms.run else ():
        yield "test_at_risk", name, Finding("bad", "not-measured")


def _is_other_side(warning: Latch, excursion: Alarm) -> bool:
    """Return whether the warning and the excursion are about opposite limits."""
    if warning.current is None or warning.subject != excursion.subject:
        return False
    middle = (excursion.details["low"] + excursion.details["high"]) / 2
    return (warning.current.details["limit"] > middle) != (excursion.details["limit"] > middle)


def _looks_like_a_door(evidence: AlarmInputs) -> bool:
    return evidence.minute.time - evidence.diagnosis.unseen_door_at < _UNSEEN_DOOR_S
