"""How a test stands, for the page and `chamber status`. Unlike a report, it is small enough to keep."""

from dataclasses import dataclass

from chamber.config.root import Config
from chamber.conformity.emission import Emission, NextSampling, Sampling
from chamber.conformity.events import PlannedEvent
from chamber.conformity.probes import ProbeCheck
from chamber.conformity.verdict import AllowanceUsed, SamplingResult, Verdict
from chamber.storage.runs import TestRun
from chamber.storage.store import Store
from chamber.storage.trail import record_time
from chamber.views.chart import Chart
from chamber.views.report_findings import Findings
from chamber.views.report_formats import emission_curve
from chamber.views.report_store import judge_run


@dataclass(frozen=True)
class RunSummary:
    run: TestRun
    time: int  # at which it was judged
    verdict: Verdict  # while the test runs, "pass" says that nothing has spoilt it yet
    findings: list[str]
    elapsed_s: int
    in_tolerance: float
    allowance: AllowanceUsed | None  # of the channel that has used most, if any has used some
    events: list[PlannedEvent]
    last_check: ProbeCheck | None
    samplings: list[SamplingResult]
    next_sampling: NextSampling | None
    emission: Emission
    emission_text: list[str]
    curve: Chart | None

    def under_way(self, now: int) -> Sampling | None:
        """Return the sampling that is being drawn. The daemon's `now` may be a second behind the store."""
        drawn = (each.sampling for each in self.samplings if each.sampling.is_under_way(max(now, self.time)))
        return next(drawn, None) if self.run.stopped is None else None


def summarise(store: Store, config: Config, run: TestRun, language: str | None = None) -> RunSummary:
    """Judge the test as the record stands now. The record is not verified for this."""
    report = judge_run(store, config, run)
    assessment, say = report.assessment, report.wording(language or config.language)
    findings, results = Findings(report, say), assessment.channels.values()
    used = [each.allowance for each in results if each.allowance and each.allowance.excursions_s]
    checks = [each for each in report.checks if each.time >= run.started]
    return RunSummary(
        run=run,
        time=record_time(store),
        verdict=assessment.verdict_so_far if run.stopped is None else assessment.verdict,
        findings=[each for each in findings.all() if each != say("finding.still-running")],
        elapsed_s=assessment.end - assessment.start,
        in_tolerance=assessment.in_tolerance,
        allowance=max(used, key=lambda each: each.excursions_s, default=None),
        events=[each for each in report.events if each.kind != "sampling"],
        last_check=max(checks, key=lambda each: each.time, default=None),
        samplings=report.sampling_results,
        next_sampling=report.next_sampling,
        emission=report.emission,
        emission_text=findings.emission(),
        curve=emission_curve(report),
    )
