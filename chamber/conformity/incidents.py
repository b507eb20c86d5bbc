"""Groups the excursions, gaps, doubts, alarms and notes that one mishap caused into one incident."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from chamber.conformity.events import RELAPSE_S, Attribution, PlannedEvent
from chamber.conformity.excursions import Excursion
from chamber.conformity.gaps import Gap
from chamber.conformity.probes import Doubt
from chamber.conformity.verdict import Assessment, Verdict
from chamber.records import Alarm

_BEFORE_S, _AFTER_S = 1800, 900  # in which a warning, an alarm or a note is taken to be about an incident
_OUTAGES = ("downtime", "link_lost", "sensor_lost")
# One of these belongs to every excursion that begins while it stands, however long after it was raised.
_FOREWARNINGS = ("fault", "forecast_excursion", "setpoint_differs", "control_stopped")
_UNRELATED = "test_at_risk", "calibration_due", "sampling_due", "influx_backlog", "disk_low", "output_failed"


@dataclass(eq=False)
class Incident:
    start: int
    end: int
    excursions: list[Excursion] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)
    alarms: list[Alarm] = field(default_factory=list)  # each as it was first raised
    acknowledgements: list[Alarm] = field(default_factory=list)
    notes: list[int] = field(default_factory=list)  # their places in the run's list
    event: PlannedEvent | None = None  # in which it began, whether or not it recovered in time

    @property
    def verdict(self) -> Verdict:
        """Return the verdict that the test would get for this incident alone."""
        if not all(each.allowed for each in self.excursions):
            return "fail"
        is_open = any(each.outcome == "may-hide" for each in self.doubts)
        return "inconclusive" if is_open or not all(each.allowed for each in self.gaps) else "pass"

    @property
    def cause(self) -> str:
        """Return an event's kind, why readings were set aside, or what the alarms blamed, if any is known."""
        causes = [
            self.event.kind if self.event else "",
            *(each.cause for each in self.gaps),
            *(each.cause for each in self.alarms if each.kind == "out_of_tolerance"),
            *(each.kind for each in self.alarms if self.gaps and each.kind in _OUTAGES),
            *(each.reason for each in self.doubts),
            *(each.subject for each in self.alarms if each.kind == "fault"),
        ]
        return next(filter(None, causes), "")


def find_incidents(
    assessment: Assessment, events: Sequence[PlannedEvent], alarms: Sequence[Alarm], note_times: Sequence[int]
) -> list[Incident]:
    """Group what went wrong. `alarms` has every change of an alarm's state, in the order of time."""
    incidents = _grouped(assessment, events)
    histories = defaultdict(list)  # the records of each alarm, from when it was raised until it cleared
    for alarm in alarms:
        if alarm.kind not in _UNRELATED:
            histories[alarm.kind, alarm.subject, alarm.since].append(alarm)
    for history in histories.values():
        for incident, alarm in _incidents_of(history, incidents, assessment.end).items():
            incident.alarms.append(alarm)
            incident.acknowledgements += [each for each in history if each.state == "acknowledged"]
    for incident in incidents:
        incident.alarms.sort(key=lambda each: each.time)
        # One press of the button acknowledges several alarms.
        said = {(each.time, each.by, each.comment): each for each in incident.acknowledgements}
        incident.acknowledgements = [said[key] for key in sorted(said)]
    for place, time in enumerate(note_times):
        if nearest := _nearest(incidents, time):
            nearest.notes.append(place)
    return incidents


def _incidents_of(history: Sequence[Alarm], incidents: Sequence[Incident], end: int) -> dict[Incident, Alarm]:
    """Return each incident that one alarm belongs to, with the alarm's first announcement in it."""
    found: dict[Incident, Alarm] = {}
    until = history[-1].time if history[-1].state == "cleared" else end
    for alarm in (each for each in history if each.state == "active"):
        # Downtime is announced once it is over.
        if nearest := _nearest(incidents, alarm.since if alarm.kind == "downtime" else alarm.time - 60):
            found.setdefault(nearest, alarm)
        for each in incidents if alarm.kind in _FOREWARNINGS else ():
            if each.excursions and alarm.time <= each.start <= until:
                found.setdefault(each, alarm)
    return found


def _grouped(assessment: Assessment, events: Sequence[PlannedEvent]) -> list[Incident]:
    """Group excursions and gaps that are close in time. Doubts and unmeasured channels group nothing."""
    never = [each for each in assessment.gaps if each.cause == "not-measured"]
    spans: list[Excursion | Gap] = [*assessment.excursions, *(g for g in assessment.gaps if g not in never)]
    incidents: list[Incident] = []
    for span in sorted(spans, key=lambda each: each.start):
        if not incidents or span.start > incidents[-1].end + RELAPSE_S:
            event = Attribution().event_behind(span.start, events)
            incidents.append(Incident(span.start, span.end, event=event))
        incident = incidents[-1]
        incident.end = max(incident.end, span.end)
        if isinstance(span, Gap):
            incident.gaps.append(span)
        else:
            incident.excursions.append(span)
            incident.event = incident.event or span.event
    incidents += [Incident(each.start, each.end, gaps=[each]) for each in never]
    for each in assessment.doubts:
        start, end = max(each.start, assessment.start), min(each.end, assessment.end)
        if same := next((other for other in incidents if abs(other.start - start) <= RELAPSE_S), None):
            same.doubts.append(each)
        else:
            incidents.append(Incident(start, end, doubts=[each]))
    return sorted(incidents, key=lambda each: each.start)


def _nearest(incidents: Sequence[Incident], time: int) -> Incident | None:
    near = [each for each in incidents if each.start - _BEFORE_S <= time <= each.end + _AFTER_S]
    # A channel that was never measured spans the whole test, and is not what an alarm or a note was about.
    near = [each for each in near if not (each.gaps and each.gaps[0].cause == "not-measured")]
    return min(near, key=lambda e: (max(e.start - time, time - e.end, 0), e.end - e.start), default=None)
