"""Finds whatever was back-dated, imported or changed, and touches a report's span."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from chamber.conformity.excursions import find_excursions
from chamber.conformity.probes import ProbeHistory
from chamber.conformity.recording import Recording
from chamber.storage.runs import END, EVENT, EVENT_ACTIONS, NOTE, RESULT, START, STOP, WITHDRAWAL, list_runs
from chamber.storage.settings import CALIBRATION, CHECK, CONFIGURATION, calibrations
from chamber.storage.store import Store
from chamber.storage.trail import Entry, entries
from chamber.views.report import Amendment, Report

_IMPORTS = ("import", "import-withdrawn")
_BEFORE_A_START_S = 86400  # that a late start may have cut off; nobody can tell when the test really began


class AmendmentFinder:
    def __init__(self, store: Store, report: Report, recording_of: Callable[[int, int], Recording]) -> None:
        """Set up the search. `recording_of` gives the recording of any other span of the same chamber."""
        self._store, self._report, self._recording_of = store, report, recording_of
        actions = START, STOP, NOTE, *EVENT_ACTIONS, CALIBRATION, CHECK, CONFIGURATION, *_IMPORTS
        self._trail = entries(store, report.subject, actions)

    def all(self) -> list[Amendment]:
        """Return the amendments in the order in which they were entered."""
        run, (start, end) = self._report.run, self._report.span
        own = {each.number: each for each in self._trail if run and each.data.get("run") == run.id}
        # The number of the run's first entry orders the entries of the same second.
        opening = next((n for n, each in own.items() if each.action == START and not _is_back_dated(each)), 0)
        # The first copy of the settings is no change.
        first_settings = next((each for each in self._trail if each.action == CONFIGURATION), None)
        found: list[Amendment] = []
        for entry in self._trail:
            if entry.number in own and not entry.data.get("migrated"):
                found += self._of_the_run(entry)
            is_during = (entry.effective, entry.number) > (start, opening) and entry.effective < end
            if entry is not first_settings and (
                is_during or entry.action not in (CONFIGURATION, CALIBRATION)
            ):
                found += self._of_the_chamber(entry)
        return found

    def _of_the_run(self, entry: Entry) -> Iterator[Amendment]:
        run, action, data, amendment = self._report.run, entry.action, entry.data, _amendment(entry)
        assert run
        is_after_stop = run.stopped is not None and entry.time > run.stopped
        if action == NOTE and (_is_back_dated(entry) or is_after_stop):
            yield replace(amendment, subject=data["text"])
        elif action == STOP and _is_back_dated(entry):
            yield self._with_time_cut_off(amendment, entry.effective // 60 * 60, entry.time)
        elif action == START and _is_back_dated(entry):
            stops = [each.stopped or 0 for each in list_runs(self._store, run.chamber) if each.id < run.id]
            start = min(max([run.started - _BEFORE_A_START_S, *stops]), run.started)
            yield self._with_time_cut_off(amendment, start, run.started + -run.started % 60)
        elif (action == END and _is_back_dated(entry)) or (action == WITHDRAWAL and is_after_stop):
            yield replace(amendment, subject=str(data["sampling"]))
        elif action == RESULT:
            earlier = (
                each.data for each in self._trail if each.action == RESULT and each.number < entry.number
            )
            values = [each["value"] for each in earlier if each["event"] == data["event"]]
            if values and values[-1] != data["value"]:
                yield replace(amendment, subject=str(data["sampling"]), old=values[-1], new=data["value"])

    def _of_the_chamber(self, entry: Entry) -> Iterator[Amendment]:
        report, recording = self._report, self._report.recording
        action, data, amendment = entry.action, entry.data, _amendment(entry)
        if action == EVENT and _is_back_dated(entry):
            for event in (each for each in recording.events if each.id == entry.number):
                excused = [e for e in report.assessment.excursions if e.allowed and e.event == event]
                amendment = replace(amendment, subject=event.kind, start=event.start, end=event.end)
                yield replace(amendment, excursions=excused)
        elif action in _IMPORTS and data["first"] - 60 < recording.end and data["last"] > recording.start:
            yield replace(amendment, subject=data["source"], start=data["first"] - 60, end=data["last"])
        elif action == CONFIGURATION:
            for change in data["changes"]:
                yield replace(amendment, subject=change["key"], old=change["old"], new=change["new"])
        elif action == CALIBRATION and data["channel"] in recording.tracks:
            yield self._with_new_correction(amendment, data["channel"])
        elif action == CHECK and data["replaces"] and any(c.number == entry.number for c in report.checks):
            old = next((e.data["reference"] for e in self._trail if e.number == data["replaces"]), None)
            yield replace(amendment, subject=data["channel"], old=old, new=data["reference"])

    def _with_time_cut_off(self, amendment: Amendment, start: int, end: int) -> Amendment:
        excursions = find_excursions(self._recording_of(start, end), self._report.criteria.bands)
        return replace(amendment, start=start, end=end, excursions=excursions)

    def _with_new_correction(self, amendment: Amendment, channel: str) -> Amendment:
        """Add the two corrections, and the excursions that there would have been under the old one."""
        recording, bands, time = self._report.recording, self._report.criteria.bands, amendment.effective
        history = ProbeHistory(channel, calibrations(self._store, self._report.subject))
        old, new = (each.correction if each else 0.0 for each in map(history.in_force, (time - 1, time)))
        amendment = replace(amendment, subject=channel, old=old, new=new)
        if channel not in bands or new == old:
            return amendment
        since, band = recording.within(time - 59, recording.end), {channel: bands[channel]}
        as_before = replace(since, tracks={channel: since.tracks[channel].plus(old - new)})
        counted, before = find_excursions(since, band), find_excursions(as_before, band)
        hidden = [e for e in before if not any(e.start < c.end and c.start < e.end for c in counted)]
        return replace(amendment, excursions=hidden)


def _amendment(entry: Entry) -> Amendment:
    return Amendment(entry.action, entry.time, entry.by, entry.effective)


def _is_back_dated(entry: Entry) -> bool:
    return entry.effective < entry.time
