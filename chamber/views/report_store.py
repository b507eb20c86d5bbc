"""The report on a run, or on any span of the record. It reads minutes only, so trimming changes nothing."""

from dataclasses import replace
from operator import itemgetter

from chamber.channels import RH, TEMP
from chamber.config.root import Config
from chamber.config.standards import standard_of
from chamber.conformity.emission import Sampling
from chamber.conformity.limits import Band, hides_excursions
from chamber.conformity.probes import ProbeHistory, in_force
from chamber.records import Alarm, Command, WriteResult
from chamber.storage.integrity import Defect, verify
from chamber.storage.runs import TestRun, find_run, list_runs, samplings_in, samplings_of
from chamber.storage.store import FOREVER, Store
from chamber.storage.trail import entries, record_time
from chamber.views.report import Criteria, EarlierVerdict, Report, ReportedWrite, Seal
from chamber.views.report_amendments import find_amendments
from chamber.views.report_evidence import Evidence
from chamber.wording import Wording
from forecasting.errors import InputError

VERDICT, REPORT = "verdict", "report"  # actions in the trail


def criteria_of(run: TestRun, config: Config) -> Criteria:
    """Return the terms that the run was started with."""
    is_of_first_release = run.plan.title is None
    standard = standard_of(run.target, run.standard, config.standards) if is_of_first_release else run.profile
    return Criteria(standard, run.policy, limits=run.plan.limits, units=run.plan.units)


def judge_run(store: Store, config: Config, run: TestRun) -> Report:
    """Judge a run by its own terms, quickly: this omits verification, amendments, alarms and writes."""
    return judge_span(store, config, run.chamber, criteria_of(run, config), run)


def judge_span(
    store: Store, config: Config, chamber: str, criteria: Criteria, run: TestRun | None = None
) -> Report:
    """Judge what the criteria ask for, as quickly as `judge_run` does."""
    start, end = _span(store, config, chamber, run, criteria)
    return _judged(Evidence(store, config, chamber, start, end, run), criteria)


def report_on_test(store: Store, config: Config, run_id: int) -> Report:
    """Judge a test in full, by the terms that it was started with. This enters nothing."""
    run = find_run(store, run_id)
    return report_on_store(store, config, run.chamber, run, criteria_of(run, config))


def report_on_store(
    store: Store, config: Config, chamber: str, run: TestRun | None, criteria: Criteria
) -> Report:
    with store.reading():  # so that the seal is that of what was judged
        start, end = _span(store, config, chamber, run, criteria)
        evidence = Evidence(store, config, chamber, start, end, run)
        other_runs = [each.id for each in list_runs(store, chamber) if _is_related(each, run, start, end)]
        if run is None and not other_runs and evidence.imported.size and evidence.imported.all():
            # With nothing measured beside them and no test to their name, they are just a log.
            criteria = replace(criteria, policy=replace(criteria.policy, accept_imports=True))
        report = _judged(evidence, criteria)
        is_as_started = run is None or criteria == criteria_of(run, config)
        return replace(
            report,
            writes=_writes(store, chamber, start, end),
            alarms=store.records(Alarm, chamber, start - 1, end),
            amendments=find_amendments(
                evidence, report.recording, criteria.bands, report.assessment.excursions
            ),
            seal=_seal(evidence, report),
            as_started=None
            if run is None or is_as_started
            else judge_run(store, config, run).assessment.verdict,
            earlier_verdicts=_earlier_verdicts(store, run) if run else (),
            other_runs=other_runs,
        )


def _judged(evidence: Evidence, criteria: Criteria) -> Report:
    bands, settings = criteria.bands, evidence.settings
    recording = evidence.recording(bands, criteria.policy.accept_imports)
    history = ProbeHistory(evidence.calibrations)
    applied = sorted((each for name in recording.tracks for each in history.applied(name)), key=itemgetter(0))
    at_the_start = in_force(evidence.calibrations, recording.start)
    calibrations = [each for name, each in at_the_start.items() if name in recording.tracks]
    calibrations += [each for time, each in applied if recording.start < time < recording.end]
    air = [name for name in (RH, TEMP) if name in bands]

    def is_blind(channel: str, band: Band) -> bool:
        is_narrow = any(hides_excursions(each.valid_range(channel), band) for each in settings)
        return is_narrow and bool((recording.tracks[channel].share < 1).any())

    return Report(
        subject=evidence.chamber,
        zone=evidence.config.timezone,
        criteria=criteria,
        recording=recording,
        run=evidence.run,
        samplings=_samplings(evidence, criteria),
        calibrations=calibrations,
        blind=[name for name in air if is_blind(name, bands[name])],
        offsets={name: offset for name in bands if (offset := settings[-1].channel(name).get("offset"))},
        periods={name: max(each.period_s(name) for each in settings) for name in bands},
        imported_minutes=int(evidence.imported.sum()),
        simulated=evidence.store.is_simulated,
    )


def _samplings(evidence: Evidence, criteria: Criteria) -> list[Sampling]:
    """A test's samplings keep their numbers in a report on a part of it."""
    store, run = evidence.store, evidence.run
    if run is None:
        return samplings_in(store, evidence.chamber, evidence.start, evidence.end)
    start, end = criteria.span(run.started, FOREVER)
    return [each for each in samplings_of(store, run) if start <= each.event.start < end]


def _span(
    store: Store, config: Config, chamber: str, run: TestRun | None, criteria: Criteria
) -> tuple[int, int]:
    """Return the start and the end of what the criteria ask for, within the run or the record."""
    say = Wording.of(config)
    if run is not None:
        first = run.started
        last = max(_recorded_until(store, chamber), first) if run.stopped is None else run.stopped
        start, end = criteria.span(first, last)
        start, end = max(start, first), min(end, last)
    elif stored := store.span(chamber):
        first_minute, last = stored
        first = first_minute - 60
        start, end = criteria.span(first, last)
    else:
        raise InputError(say("refusal.nothing-recorded", chamber=chamber))
    if start > end:
        raise InputError(say("refusal.outside-the-record", first=say.time(first), last=say.time(last)))
    return start, end


def _recorded_until(store: Store, chamber: str) -> int:
    """Return the present time, less the moment that the daemon takes to store a minute."""
    now, (_, last) = record_time(store), store.span(chamber) or (0, 0)
    return min(max(now - 5, last), now)


def _seal(evidence: Evidence, report: Report) -> Seal:
    first, last = evidence.whole_minutes
    found = verify(evidence.store, chamber=evidence.chamber, after=first - 86400, until=last)
    is_lost = any(each.reason == "lost" for each in report.assessment.doubts)
    problems = [*found.problems, *([Defect("missing", "trail", evidence.chamber)] if is_lost else [])]
    return Seal(found.seal, problems, found.migrated is not None and first < found.migrated)


def _earlier_verdicts(store: Store, run: TestRun) -> list[EarlierVerdict]:
    found = (each for each in entries(store, run.chamber, (VERDICT, REPORT)) if each.data["run"] == run.id)
    return [EarlierVerdict(each.time, each.data["verdict"], each.data.get("number")) for each in found]


def _is_related(other: TestRun, run: TestRun | None, start: int, end: int) -> bool:
    if run is None:
        return other.started < end and (other.stopped is None or other.stopped > start)
    is_same_sample = other.sample.casefold().split() == run.sample.casefold().split()
    return other.id < run.id and is_same_sample and run.started - (other.stopped or 0) < 7 * 86400


def _writes(store: Store, chamber: str, start: int, end: int) -> list[ReportedWrite]:
    results = {result.command: result for result in store.records(WriteResult, chamber, start - 1, end + 60)}
    writes = []
    for command in store.records(Command, chamber, start - 1, end):
        result = results.get(command, WriteResult(command.time, command, None))
        writes.append(
            ReportedWrite(
                command.time,
                command.channel,
                command.value,
                command.previous,
                command.reason,
                result.read_back,
                result.error,
            )
        )
    return writes
