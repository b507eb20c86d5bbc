"""Makes the report on a run or a span of the record. It reads only minutes, so trimming changes nothing."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np

from chamber.channels import REFERENCE_OF
from chamber.config.root import Config
from chamber.config.standards import standard_of
from chamber.conformity.limits import Band, hides_excursions
from chamber.conformity.probes import ProbeHistory
from chamber.conformity.recording import Recording, recording_of_minutes
from chamber.conformity.second_opinion import with_second_opinions
from chamber.records import Alarm, Command, WriteResult
from chamber.series import Minutes
from chamber.storage.integrity import Defect, verify
from chamber.storage.runs import TestRun, declared_events, find_run, list_runs, samplings_in, samplings_of
from chamber.storage.settings import Settings, calibrations, probe_checks, settings_over_time
from chamber.storage.store import DAEMON, FOREVER, Store
from chamber.storage.trail import entries, record_time
from chamber.views.report import Criteria, Report, Seal
from chamber.views.report_amendments import AmendmentFinder
from chamber.wording import Wording
from forecasting.errors import InputError

VERDICT, REPORT = "verdict", "report"  # actions in the trail
# A freeze shows only against what the sensor did before it, which may be long before.
_LOOK_BACK_S, _LONG_LOOK_BACK_S = 86400, 60 * 86400
_LOOK_AHEAD_S = 2 * 3600  # and one that began just before the end shows only after it
_NOT_WIRING = {"limits", "unit", "valid_range"}  # the keys of a channel that change no reading


def criteria_of(run: TestRun, config: Config) -> Criteria:
    """Return the terms that the run was started with."""
    is_of_first_release = run.plan.title is None
    standard = standard_of(run.target, run.standard, config.standards) if is_of_first_release else run.profile
    return Criteria(standard, run.policy, limits=run.plan.limits, units=run.plan.units)


def judge_run(store: Store, config: Config, run: TestRun) -> Report:
    """Judge a run by its own terms, quickly: this omits verification, amendments, alarms and writes."""
    return judge_span(store, config, run.chamber, run, criteria_of(run, config))


def report_on_test(store: Store, config: Config, run_id: int) -> Report:
    """Judge a test in full, by the terms that it was started with. This enters nothing."""
    run = find_run(store, run_id)
    return report_on_store(store, config, run.chamber, run, criteria_of(run, config))


def judge_span(store: Store, config: Config, chamber: str, run: TestRun | None, criteria: Criteria) -> Report:
    """Judge what the criteria ask for, as quickly as `judge_run` does."""
    (start, end), bands = _span(store, config, chamber, run, criteria), criteria.bands
    # Only whole minutes are judged, since one that is partly outside the span may hold a door opening.
    first = start + -start % 60
    last = max(end // 60 * 60, first)
    minutes = _minutes_around(store, chamber, first, last)
    imported = minutes.imported[(first < minutes.times) & (minutes.times <= last)]
    other_runs = [each.id for each in list_runs(store, chamber) if _is_related(each, run, start, end)]
    if run is None and not other_runs and imported.size and imported.all():
        # With nothing measured beside them and no test to their name, they are just a log.
        criteria = replace(criteria, policy=replace(criteria.policy, accept_imports=True))
    settings = settings_over_time(store, config, chamber, start, end)
    history_of = _probe_histories(store, config, chamber, bands, settings, end)
    events, policy = declared_events(store, chamber, first - _LOOK_BACK_S, last), criteria.policy
    recording = recording_of_minutes(minutes, bands, first, last, events, history_of, policy.accept_imports)
    recording = with_second_opinions(recording, bands, history_of).within(first, last)
    if run:  # a test's samplings keep their numbers in a report on a part of it
        asked = range(*criteria.span(run.started, FOREVER))
        samplings = [each for each in samplings_of(store, run) if each.event.start in asked]
    else:
        samplings = samplings_in(store, chamber, start, end)
    histories = [history_of(name) for name in recording.tracks]
    later = [each for history in histories for time, each in history.applied if first < time < last]
    patchy = [name for name in REFERENCE_OF if name in bands and (recording.tracks[name].share < 1).any()]
    return Report(
        subject=chamber,
        zone=config.timezone,
        criteria=criteria,
        recording=recording,
        run=run,
        span=(start, end),
        samplings=samplings,
        calibrations=[*filter(None, (each.in_force(first) for each in histories)), *later],
        narrow_ranges=[
            name
            for name in patchy
            if any(hides_excursions(each.valid_range(name), bands[name]) for each in settings)
        ],
        offsets={name: offset for name in bands if (offset := settings[-1].channel(name).get("offset"))},
        periods={name: max(each.period_s(name) for each in settings) for name in bands},
        imported_minutes=int(np.count_nonzero(imported)),
        simulated=store.is_simulated,
        other_runs=other_runs,
    )


def report_on_store(
    store: Store, config: Config, chamber: str, run: TestRun | None, criteria: Criteria
) -> Report:
    """Judge what the criteria ask for, and add all else that the record says of that span."""

    def recording_of(start: int, end: int) -> Recording:
        return judge_span(store, config, chamber, None, replace(criteria, start=start, end=end)).recording

    if not (run or store.span(chamber)):
        raise InputError(Wording.of(config)("refusal.nothing-recorded", chamber=chamber))
    with store.reading():  # so that the seal is that of what was judged
        report = judge_span(store, config, chamber, run, criteria)
        start, end = report.span
        own_terms = judge_run(store, config, run) if run and criteria != criteria_of(run, config) else None
        results = {each.command: each for each in store.records(WriteResult, chamber, start - 1, end + 60)}
        commands = store.records(Command, chamber, start - 1, end)
        verdicts = entries(store, chamber, (VERDICT, REPORT))
        return replace(
            report,
            writes=[results.get(each, WriteResult(each.time, each, None)) for each in commands],
            alarms=store.records(Alarm, chamber, start - 1, end),
            amendments=AmendmentFinder(store, report, recording_of).all(),
            seal=_seal(store, report),
            as_started=own_terms.assessment.verdict if own_terms else None,
            earlier_verdicts=[each for each in verdicts if run and each.data["run"] == run.id],
        )


def _probe_histories(
    store: Store, config: Config, chamber: str, bands: Mapping[str, Band], settings: list[Settings], end: int
) -> Callable[[str], ProbeHistory]:
    """Return a function that gives each channel's history, for a span with those settings and that end."""
    certificates, checks = calibrations(store, chamber), probe_checks(store, chamber)
    all_settings = settings_over_time(store, config, chamber, -FOREVER, FOREVER)
    may_hold_entries = ("trail", chamber), ("file", DAEMON), ("heads", DAEMON)
    losses = [
        entry.time
        for entry in entries(store, DAEMON, ("damage",))
        for lost in entry.data["problems"]
        if (lost["source"], lost["chamber"]) in may_hold_entries and (lost["first"] or 0) <= end
    ]

    @cache
    def history_of(channel: str) -> ProbeHistory:
        middle, rewirings = sum(bands.get(channel, ())) / 2, []
        for old, new in pairwise(each for each in all_settings if each.channel(channel)):
            before, after = old.channel(channel), new.channel(channel)
            if any(before[key] != after[key] for key in before.keys() & after.keys() - _NOT_WIRING):
                rewirings.append((new.since, new.reading_of(channel, middle, old) - middle))
        periods = [(each.since, each.period_s(channel)) for each in settings]
        return ProbeHistory(channel, certificates, checks, rewirings, periods, max(losses, default=0))

    return history_of


def _minutes_around(store: Store, chamber: str, first: int, last: int) -> Minutes:
    """Return the span's minutes and those around it. If a probe was still all day, look further back."""
    minutes = store.minutes(chamber, first - _LOOK_BACK_S, last + _LOOK_AHEAD_S)
    before = minutes.rows(slice(minutes.times.searchsorted(first) + 30)).select(tuple(REFERENCE_OF))
    if (np.fmin.reduce(before.low, initial=np.inf) == np.fmax.reduce(before.high, initial=-np.inf)).any():
        return store.minutes(chamber, first - _LONG_LOOK_BACK_S, last + _LOOK_AHEAD_S)
    return minutes


def _span(store: Store, config: Config, name: str, run: TestRun | None, asked: Criteria) -> tuple[int, int]:
    """Return the start and the end of what is asked for, within the run or that chamber's record."""
    say, (first_minute, last) = Wording.of(config), store.span(name) or (0, 0)
    first = run.started if run else first_minute - 60
    if run:
        now = record_time(store)  # the daemon takes a moment to store a minute
        last = max(min(max(now - 5, last), now), first) if run.stopped is None else run.stopped
    start, end = asked.span(first, last)
    if run:
        start, end = max(start, first), min(end, last)
    if start > end:
        raise InputError(say("refusal.outside-the-record", first=say.time(first), last=say.time(last)))
    return start, end


def _seal(store: Store, report: Report) -> Seal:
    first, last = report.recording.start, report.recording.end
    found = verify(store, chamber=report.subject, after=first - _LOOK_BACK_S, until=last)
    is_lost = any(each.reason == "lost" for each in report.assessment.doubts)
    problems = [*found.problems, *([Defect("missing", "trail", report.subject)] if is_lost else [])]
    return Seal(found.seal, problems, found.migrated is not None and first < found.migrated)


def _is_related(other: TestRun, run: TestRun | None, start: int, end: int) -> bool:
    if run is None:
        return other.started < end and (other.stopped is None or other.stopped > start)
    is_same_sample = other.sample.casefold().split() == run.sample.casefold().split()
    return other.id < run.id and is_same_sample and run.started - (other.stopped or 0) < 7 * 86400
