"""Does the work of `chamber report` and `chamber bundle`, apart from their options, which load quickly."""

import json
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import tzinfo
from pathlib import Path

from chamber.actions.reports import as_preview, issue_report, with_heading, with_number
from chamber.cli.context import open_store
from chamber.cli.files import load_log, parse_length, parse_span, write_text, writing
from chamber.cli.options import ReportOptions
from chamber.config.load import load_config
from chamber.config.root import Config
from chamber.config.standards import MOST_CAP_PERCENT
from chamber.conformity.limits import Policy
from chamber.storage.runs import TestRun, find_run, list_runs
from chamber.storage.store import Store
from chamber.views.report import Criteria, Heading, Report
from chamber.views.report_bundle import write_issued_bundle, write_log_bundle
from chamber.views.report_formats import report_html, report_json, report_summary
from chamber.views.report_issued import copy_of, find_issued, is_outdated, issued_reports, issued_text
from chamber.views.report_log import report_on_log
from chamber.views.report_store import criteria_of, report_on_store
from chamber.wording import Wording
from forecasting.errors import InputError


@contextmanager
def open_reporter(sources: list[Path], options: ReportOptions) -> Iterator["Reporter"]:
    if [source.suffix.lower() for source in sources] == [".toml"]:
        with open_store(sources[0]) as (store, config, _):
            zone = {"timezone": options.zone()} if options.timezone else {}
            yield Reporter(sources, options, config.model_copy(update=zone), store)
    elif options.run is not None or (options.chamber and not options.config):
        raise InputError("--run and --chamber go with a configuration (.toml), not with a log.")
    else:
        yield Reporter(sources, options, load_config(options.config) if options.config else None, None)


class Reporter:
    """Writes reports and bundles, on the record or, with no store, on the logs that `sources` names."""

    def __init__(
        self, sources: list[Path], options: ReportOptions, config: Config | None, store: Store | None
    ) -> None:
        self.sources, self.options, self.config, self.store = sources, options, config, store
        self.language = options.lang or (config.language if config else "en")
        self.say = Wording(self.language, config.timezone if config else None)

    def report(self, as_json: bool, out: Path | None, is_preview: bool) -> None:
        report = draft = self._draft()
        if self.store:
            report = with_number(draft, issued_reports(self.store), self.language)
        if as_json and not out:
            print(json.dumps(report_json(report)))
            return
        # The file is opened first, so that no number is used up on a page that cannot be written.
        with writing(out or Path(f"{self._file_stem(draft)}-report.html"), self.language) as file:
            if self.store and not is_preview:
                report, html = self._issue(draft)
            else:
                html = report_html(as_preview(draft) if self.store else draft, self.language)
            print(json.dumps(report_json(report)) if as_json else report_summary(report, self.language))
            file.write(html.encode(errors="replace"))

    def bundle(self, out: Path | None) -> None:
        """Pack the report on the logs, or the latest on the record. It is issued first if need be."""
        options, draft = self.options, self._draft()
        out = out or Path(f"{self._file_stem(draft)}-bundle.zip")
        if self.store is None:
            print(report_summary(draft, self.language))
            with writing(out, self.language) as file:
                fingerprint = write_log_bundle(file, draft, self.language, self.sources)
            print(self.say("issue.fingerprint", fingerprint=fingerprint))
            return
        earlier = [each for each in issued_reports(self.store, draft.subject) if each.is_about(draft)]
        has_no_own_options = options == ReportOptions(run=options.run, chamber=options.chamber, by=options.by)
        if earlier and earlier[-1].has_copy and has_no_own_options:
            number = earlier[-1].number
        else:
            report, _ = self._issue(draft)
            if not (number := report.heading.number):
                raise InputError(self.say("refusal.only-issued"))
            print(report_summary(report, self.language))
        self.bundle_issued(number, out)

    def list_issued(self) -> None:
        every = issued_reports(self._required_store(), self.options.chamber, self.options.run)
        print("\n".join(issued_text(self.say, each) for each in every) or self.say("report.none"))

    def write_issued(self, number: str, as_json: bool, out: Path | None) -> None:
        issued = find_issued(self._required_store(), number, self.say)
        copy = copy_of(self._required_store(), issued, self.say)
        print(copy.json if as_json else issued_text(self.say, issued))
        if out or not as_json:
            write_text(out or Path(f"{issued.file_stem}.html"), copy.html, self.language)

    def bundle_issued(self, number: str, out: Path | None) -> None:
        store, say = self._required_store(), self.say
        issued = find_issued(store, number, say)
        print(issued_text(say, issued))
        if is_outdated(store, issued):
            print(say("done.warning", text=say("issue.outdated", number=issued.number)), file=sys.stderr)
        with writing(out or Path(f"{issued.file_stem}-bundle.zip"), self.language) as file:
            fingerprint = write_issued_bundle(file, store, issued, say.zone, self.options.by)
        print(say("issue.fingerprint", fingerprint=fingerprint))
        print(say("issue.tell-it"), file=sys.stderr)

    def _required_store(self) -> Store:
        if self.store is None:
            raise InputError("--issued and --list go with a configuration (.toml), not with a log.")
        return self.store

    def _file_stem(self, report: Report) -> str:
        return f"test-{report.run.id}" if report.run else "record" if self.store else self.sources[0].stem

    def _draft(self) -> Report:
        options, config = self.options, self.config
        if self.store and config:
            report = _on_store(self.store, config, options)
        else:
            report = _on_logs(self.sources, config, options, self.language)
        typed = Heading(
            **{key: getattr(options, key) for key in ("customer", "number", "author", "authoriser")}
        )
        return with_heading(report, config, self.options.by, typed, self.language)

    def _issue(self, draft: Report) -> tuple[Report, str]:
        report, html = issue_report(self._required_store(), self.options.by, draft, self.language)
        number, supersedes = report.heading.number, report.heading.supersedes
        print(self.say("issue.done" if number else "done.not-entered", number=number), file=sys.stderr)
        if supersedes:
            print(self.say("issue.supersedes", number=supersedes), file=sys.stderr)
        return report, html


def _on_logs(paths: list[Path], config: Config | None, options: ReportOptions, language: str) -> Report:
    standard = options.choose(None, config.standards if config else {})
    is_one_chamber = config and (options.chamber or len(config.chambers) == 1)
    chamber = config.chamber(options.chamber) if config and is_one_chamber else None
    log = load_log(paths, options, options.start, options.end, language, keep_outside=True)
    own, units = (chamber.channel_limits(), chamber.units()) if chamber else ({}, {})
    # A chamber's limit on a channel that a logger does not have is not that log's to meet.
    limits = standard.limits_for(log.headers, {name: own[name] for name in own if name in log.headers})
    usual = Criteria(standard, Policy.of_lab(config.lab) if config else Policy(), limits=limits, units=units)
    # These options decide which of a log's numbers are judged, so the report repeats them.
    lists = {"--column": options.columns, "--scale": options.scales, "--only": options.only}
    words = [word for name, values in lists.items() for each in values or () for word in (name, each)]
    return report_on_log(log, paths, _criteria(options, usual, log.zone), shlex.join(words))


def _on_store(store: Store, config: Config, options: ReportOptions) -> Report:
    run = None if options.run is None else find_run(store, options.run)
    if run and options.chamber not in (None, run.chamber):
        raise InputError(f"Test {run.id} was in {run.chamber}, not {options.chamber}. Leave out --chamber.")
    if not (run or options.start or options.end):
        run = next(reversed(list_runs(store, config.chamber(options.chamber).name)), None)
    if run is None:
        chamber = config.chamber(options.chamber)
        standard = options.choose(chamber.profile(config.standards), config.standards)
        limits = standard.limits_for(chamber.channels, chamber.channel_limits())
        usual = Criteria(standard, Policy.of_lab(config.lab), limits=limits, units=chamber.units())
        return report_on_store(store, config, chamber.name, None, _criteria(options, usual, config.timezone))
    usual = criteria_of(run, config)
    standard = options.choose(usual.standard, config.standards)
    channels = next((each.channels for each in config.chambers if each.name == run.chamber), ())
    limits = standard.limits_for(channels if options.standard else (), usual.limits)
    criteria = _criteria(options, replace(usual, standard=standard, limits=limits), config.timezone)
    if option := _loosening_option(run, criteria.policy):
        say = Wording.of(config, language=options.lang)
        raise InputError(say("refusal.fixed-policy", run=run.id, option=option))
    return report_on_store(store, config, run.chamber, run, criteria)


def _criteria(options: ReportOptions, usual: Criteria, zone: tzinfo | None) -> Criteria:
    """Return the `usual` criteria as the options change them. The standard stays as it is."""
    start, end = parse_span(options.start, options.end, zone)
    excursion, gap, cap, own = options.allow_excursion, options.allow_gap, options.allowance_cap, usual.policy
    if not 0 <= (cap or 0) <= MOST_CAP_PERCENT:
        raise InputError(f"--allowance-cap must be from 0 to {MOST_CAP_PERCENT:g} percent.")
    policy = replace(
        own,
        allowed_excursion_s=own.allowed_excursion_s if excursion is None else 60 * excursion,
        allowed_gap_s=own.allowed_gap_s if gap is None else 60 * gap,
        min_coverage=options.min_coverage / 100,
        cap=own.cap if cap is None else cap / 100,
        allow_events=own.allow_events or options.allow_events,
        accept_imports=options.accept_imports,
        planned_s=max(own.planned_s or 0, parse_length(options.planned, "--planned") or 0) or None,
    )
    limits = {**usual.limits, **options.by_channel()}
    return replace(usual, policy=policy, start=start, end=end, limits=limits)


def _loosening_option(run: TestRun, asked: Policy) -> str | None:
    """Return an option that allows more than the run's own policy does."""
    own = run.policy
    is_looser = {"--allow-events": asked.allow_events and not own.allow_events}
    if run.plan.allowed_gap_s is not None:  # earlier releases left these to each report
        is_looser |= {
            "--allow-gap": asked.allowed_gap_s > own.allowed_gap_s,
            "--allow-excursion": asked.allowed_excursion_s > own.allowed_excursion_s,
            "--allowance-cap": asked.cap > own.cap,
            "--min-coverage": asked.min_coverage < own.min_coverage,
        }
    return next((option for option, loosens in is_looser.items() if loosens), None)
