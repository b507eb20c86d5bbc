"""Defines the content of a conformity report, whether it is on a log or on the record."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import tzinfo
from functools import cached_property
from typing import Any

from chamber.config.standards import DURATION, LOADING, Standard
from chamber.conformity.emission import Emission, NextSampling, Sampling, emission_of, next_sampling
from chamber.conformity.events import PlannedEvent, without_repeats
from chamber.conformity.excursions import Excursion
from chamber.conformity.incidents import Incident, find_incidents
from chamber.conformity.limits import Band, Policy, bands_of
from chamber.conformity.probes import Calibration, ProbeCheck
from chamber.conformity.recording import Recording
from chamber.conformity.verdict import Assessment, SamplingResult, Verdict, assess, assess_sampling
from chamber.records import Alarm, WriteResult
from chamber.storage.integrity import Defect
from chamber.storage.runs import RunNote, TestRun
from chamber.storage.trail import Entry
from chamber.wording import Wording
from forecasting.tables.wording import Note as ReaderNote

_PART_MINUTES_S = 120  # at the two ends of a run, which are not judged


@dataclass(frozen=True)
class Criteria:
    """The criteria say what to judge by, and which part of the record to judge."""

    standard: Standard
    policy: Policy = field(default_factory=Policy)
    start: int | None = None
    end: int | None = None
    limits: Mapping[str, Band] = field(default_factory=dict)  # channels' own
    units: Mapping[str, str] = field(default_factory=dict)

    @property
    def bands(self) -> dict[str, Band]:
        return bands_of(self.standard, self.limits)

    def span(self, first: int, last: int) -> tuple[int, int]:
        """Return the span that was asked for, with these as its default ends."""
        return first if self.start is None else self.start, last if self.end is None else self.end


@dataclass(frozen=True)
class Heading:
    lab: str = ""
    address: str = ""
    customer: str = ""
    number: str = ""
    author: str = ""
    authoriser: str = ""  # labels a line to be signed by hand
    supersedes: str = ""
    is_preview: bool = False


@dataclass(frozen=True)
class Amendment:
    kind: str  # the trail's action
    time: int  # when it was really entered
    by: str
    effective: int  # the time that it claims
    subject: str = ""  # a key, a channel, a note, a kind of event, or the files imported
    old: Any = None
    new: Any = None
    start: int | None = None  # of the time that it cut off, filled or changed
    end: int | None = None
    excursions: Sequence[Excursion] = ()  # in that time, that it keeps out of the verdict


@dataclass(frozen=True)
class Seal:
    text: str
    problems: Sequence[Defect]
    is_migrated: bool  # some of the rows were written by a release that sealed nothing


@dataclass(frozen=True)
class Report:
    subject: str  # the chamber, or the log's name
    zone: tzinfo | None
    criteria: Criteria
    recording: Recording
    heading: Heading = Heading()
    made: int = field(default_factory=lambda: int(time.time()))
    # Only for a log:
    files: Sequence[Mapping[str, str | None]] = ()  # the `name` and the `sha256` of each
    columns: dict[str, str] = field(default_factory=dict)
    remarks: Sequence[ReaderNote] = ()
    objections: Sequence[ReaderNote] = ()  # readings that cannot be judged, and may be beyond a limit
    options: str = ""  # that chose or rescaled its readings
    excursions_left_out: int = 0  # by the span
    # Only for the store:
    run: TestRun | None = None
    span: tuple[int, int] = (0, 0)  # to the second; the recording has only its whole minutes
    samplings: Sequence[Sampling] = ()
    calibrations: Sequence[Calibration] = ()
    narrow_ranges: Sequence[str] = ()  # channels whose `valid_range` may have dropped an excursion
    offsets: Mapping[str, float] = field(default_factory=dict)  # in the configuration
    periods: Mapping[str, float] = field(default_factory=dict)
    imported_minutes: int = 0
    simulated: bool = False
    writes: Sequence[WriteResult] = ()
    alarms: Sequence[Alarm] = ()  # every change of them
    amendments: Sequence[Amendment] = ()
    seal: Seal | None = None
    as_started: Verdict | None = None  # of the whole run by its own terms, where the criteria differ
    earlier_verdicts: Sequence[Entry] = ()  # given when the test was stopped, and in issued reports
    other_runs: Sequence[int] = ()  # earlier ones of the same sample or, with no run, those in the span

    def wording(self, language: str) -> Wording:
        return Wording(language, self.zone, self.criteria.units)

    @property
    def still_running(self) -> bool:
        return self.run is not None and self.run.stopped is None

    @property
    def partial(self) -> bool:
        """Return whether only part of the run or log was asked for."""
        return self.criteria.start is not None or self.criteria.end is not None

    @property
    def notes(self) -> Sequence[RunNote]:
        return self.run.notes if self.run else ()

    @property
    def raised(self) -> list[tuple[Alarm, Alarm | None]]:
        """Return each alarm as it was raised, with its acknowledgement if it has one."""
        rows, acknowledgements = [], {}
        for alarm in reversed(self.alarms):
            if alarm.state == "acknowledged":
                acknowledgements[alarm.kind, alarm.subject] = alarm
            elif alarm.state == "active":
                rows.append((alarm, acknowledgements.pop((alarm.kind, alarm.subject), None)))
        return rows[::-1]

    @property
    def unassessed(self) -> list[str]:
        standard = self.criteria.standard
        has_loading = standard.loading and self.run and self.run.plan.specimen.loading
        recorded = {DURATION: self.criteria.policy.planned_s, LOADING: has_loading}
        return standard.left_unassessed(self.criteria.bands, [name for name in recorded if recorded[name]])

    @property
    def events(self) -> list[PlannedEvent]:
        """Return the events to list: each door opening once, and no other test's sampling."""
        own = {each.event.id for each in self.samplings}
        return [e for e in without_repeats(self.recording.events) if e.kind != "sampling" or e.id in own]

    @property
    def checks(self) -> list[ProbeCheck]:
        return [check for opinion in self.recording.opinions.values() for check in opinion.checks]

    def has_lasted(self, seconds: int | None) -> bool:
        return self.recording.end - self.recording.start + _PART_MINUTES_S >= (seconds or 0)

    def is_overdue(self, calibration: Calibration) -> bool:
        """Return whether the certificate was overdue at any time in the span at which it applied."""
        successors = (each.time for each in self.calibrations if each.channel == calibration.channel)
        until = min((time for time in successors if time > calibration.time), default=self.recording.end)
        return calibration.overdue_from < until

    @cached_property
    def assessment(self) -> Assessment:
        is_long_enough = self.has_lasted(self.criteria.policy.planned_s) or self.emission.steady
        all_withdrawn = self.samplings and all(each.withdrawal for each in self.samplings)
        obstacles = {
            "still-running": self.still_running,
            "too-short": not (self.still_running or is_long_enough),
            "spoilt-sampling": self.spoilt_samplings,
            "no-sampling": all_withdrawn and not self.still_running,
            "unreadable": self.objections,
            "valid-range": self.narrow_ranges,
            "unverified": self.seal and self.seal.problems,
        }
        found = [name for name, is_there in obstacles.items() if is_there]
        return assess(self.recording, self.criteria.bands, self.criteria.policy, found)

    @cached_property
    def sampling_results(self) -> list[SamplingResult]:
        bands, policy = self.criteria.bands, self.criteria.policy
        return [assess_sampling(each, self.recording, bands, policy) for each in self.samplings]

    @property
    def spoilt_samplings(self) -> list[Sampling]:
        """Return the samplings that keep the test from passing until they are withdrawn."""
        spoilt = (each.sampling for each in self.sampling_results if each.is_spoilt)
        return [each for each in spoilt if not (each.withdrawal or each.event.old_rules)]

    @property
    def sound_samplings(self) -> list[Sampling]:
        return [each.sampling for each in self.sampling_results if not each.is_spoilt]

    @cached_property
    def emission(self) -> Emission:
        standard = self.criteria.standard
        is_over = not (self.still_running or self.partial)
        stated_by = self.run.steady_state_by if self.run and is_over else ""
        is_complete = is_over and self.has_lasted(standard.longest_s or self.criteria.policy.planned_s)
        return emission_of(self.sound_samplings, standard, stated_by, is_complete)

    @property
    def next_sampling(self) -> NextSampling | None:
        run, standard = self.run if self.still_running else None, self.criteria.standard
        return next_sampling(self.samplings, standard, run.started, run.plan.planned_s) if run else None

    @cached_property
    def incidents(self) -> list[Incident]:
        note_times = [each.time for each in self.notes]
        return find_incidents(self.assessment, self.recording.events, self.alarms, note_times)
