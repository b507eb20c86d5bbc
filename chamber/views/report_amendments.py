"""Finds whatever was back-dated, imported or changed, and touches a span."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from chamber.conformity.excursions import Excursion, find_excursions
from chamber.conformity.limits import Band
from chamber.conformity.probes import in_force
from chamber.conformity.recording import Recording
from chamber.storage.runs import END, EVENT, EVENT_ACTIONS, NOTE, RESULT, START, STOP, WITHDRAWAL, list_runs
from chamber.storage.settings import CALIBRATION, CHECK, CONFIGURATION
from chamber.storage.trail import Entry, entries
from chamber.views.report_evidence import Evidence

_IMPORTS = ("import", "import-withdrawn")
_BEFORE_A_START_S = 86400  # that a late start may have cut off; nobody can tell when the test really began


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


def find_amendments(
    evidence: Evidence, recording: Recording, bands: Mapping[str, Band], excursions: Sequence[Excursion]
) -> list[Amendment]:
    """Return them in the order in which they were entered. `excursions` are those that the verdict found."""
    actions = START, STOP, NOTE, *EVENT_ACTIONS, CALIBRATION, CHECK, CONFIGURATION, *_IMPORTS
    trail, run = entries(evidence.store, evidence.chamber, actions), evidence.run
    starts = (each for each in trail if run and each.action == START and each.data["run"] == run.id)
    start_entry = next((each.number for each in starts if each.time == each.effective), 0)
    finder = _AmendmentFinder(
        evidence, recording, bands, excursions, start_entry, [e for e in trail if e.action == RESULT]
    )
    # The first copy of the settings is no change.
    first_settings = next((each for each in trail if each.action == CONFIGURATION), None)
    return [found for entry in trail if entry is not first_settings for found in finder.of(entry)]


@dataclass(frozen=True)
class _AmendmentFinder:
    evidence: Evidence
    recording: Recording
    bands: Mapping[str, Band]
    excursions: Sequence[Excursion]
    start_entry: int  # the number of the run's first entry, which orders entries of the same second
    results: Sequence[Entry]  # of samplings

    def of(self, entry: Entry) -> Iterator[Amendment]:
        evidence, data = self.evidence, entry.data
        amendment = Amendment(entry.action, entry.time, entry.by, entry.effective)
        is_after_start = (entry.effective, entry.number) > (evidence.start, self.start_entry)
        is_during = is_after_start and entry.effective < evidence.end
        if entry.action in (START, STOP, NOTE):
            yield from self._of_the_run(entry, amendment)
        elif entry.action == EVENT:
            yield from self._of_an_event(entry, amendment)
        elif entry.action in (END, RESULT, WITHDRAWAL):
            yield from self._of_a_sampling(entry, amendment)
        elif entry.action in _IMPORTS:
            if data["first"] - 60 < self.recording.end and data["last"] > self.recording.start:
                yield replace(amendment, subject=data["source"], start=data["first"] - 60, end=data["last"])
        elif entry.action == CONFIGURATION and is_during:
            for change in data["changes"]:
                yield replace(amendment, subject=change["key"], old=change["old"], new=change["new"])
        elif entry.action == CALIBRATION and is_during and data["channel"] in self.recording.tracks:
            yield self._calibration(entry, amendment)
        elif entry.action == CHECK and data["replaces"]:
            opinion = self.recording.opinions.get(data["channel"])
            if opinion and any(each.number == entry.number for each in opinion.checks):
                checks = entries(evidence.store, evidence.chamber, (CHECK,))
                old = next(
                    (each.data["reference"] for each in checks if each.number == data["replaces"]), None
                )
                yield replace(amendment, subject=data["channel"], old=old, new=data["reference"])

    def _of_the_run(self, entry: Entry, amendment: Amendment) -> Iterator[Amendment]:
        run, is_late = self.evidence.run, entry.effective < entry.time
        if run is None or entry.data["run"] != run.id or entry.data.get("migrated"):
            return
        if entry.action == NOTE:
            if is_late or entry.time > (run.stopped or entry.time):
                yield replace(amendment, subject=entry.data["text"])
        elif is_late and entry.action == STOP:
            yield self._with_time_cut_off(amendment, entry.effective // 60 * 60, entry.time)
        elif is_late:
            stops = [
                each.stopped or 0 for each in list_runs(self.evidence.store, run.chamber) if each.id < run.id
            ]
            start = min(max([run.started - _BEFORE_A_START_S, *stops]), run.started)
            yield self._with_time_cut_off(amendment, start, run.started + -run.started % 60)

    def _of_an_event(self, entry: Entry, amendment: Amendment) -> Iterator[Amendment]:
        for event in self.recording.events:
            if event.id == entry.number and entry.effective < entry.time:
                excused = [each for each in self.excursions if each.allowed and each.event == event]
                yield replace(
                    amendment, subject=event.kind, start=event.start, end=event.end, excursions=excused
                )

    def _of_a_sampling(self, entry: Entry, amendment: Amendment) -> Iterator[Amendment]:
        evidence, run, data = self.evidence, self.evidence.run, entry.data
        if run is None or data.get("run") != run.id:
            return
        amendment = replace(amendment, subject=str(data["sampling"]))
        if entry.action == RESULT:
            earlier = (each for each in self.results if each.number < entry.number)
            values = [each.data["value"] for each in earlier if each.data["event"] == data["event"]]
            if values and values[-1] != data["value"]:
                yield replace(amendment, old=values[-1], new=data["value"])
        elif entry.effective < entry.time or (
            entry.action == WITHDRAWAL and entry.time > evidence.end and run.stopped
        ):
            yield amendment

    def _with_time_cut_off(self, amendment: Amendment, start: int, end: int) -> Amendment:
        recording = replace(self.evidence, start=start, end=end, run=None).recording(self.bands, True)
        return replace(amendment, start=start, end=end, excursions=find_excursions(recording, self.bands))

    def _calibration(self, entry: Entry, amendment: Amendment) -> Amendment:
        channel, every = entry.data["channel"], self.evidence.calibrations
        earlier, later = (
            in_force(every, time).get(channel) for time in (entry.effective - 1, entry.effective)
        )
        old, new, hidden = earlier.correction if earlier else 0.0, later.correction if later else 0.0, []
        if channel in self.bands and new != old:
            since = self.recording.within(entry.effective - 59, self.recording.end)
            track, band = since.tracks[channel], {channel: self.bands[channel]}
            as_before = replace(since, tracks={channel: replace(track, series=track.series.plus(old - new))})
            counted = find_excursions(since, band)
            hidden = [
                each
                for each in find_excursions(as_before, band)
                if not any(each.start < other.end and other.start < each.end for other in counted)
            ]
        return replace(amendment, subject=channel, old=old, new=new, excursions=hidden)
