"""What `chamber report` and `chamber bundle` both take, and the report that it asks for."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import tzinfo
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated

from typer import Argument, Option

from chamber.cli.context import By, open_store, who
from chamber.cli.limits import Limits, Planned, planned_s
from chamber.cli.log_options import LogOptions, load_log
from chamber.cli.options import ChamberName, Language
from forecasting.errors import InputError

if TYPE_CHECKING:
    from chamber.config.chamber import ChamberConfig
    from chamber.config.root import Config
    from chamber.config.standards import Standard
    from chamber.conformity.policy import Policy
    from chamber.storage.runs import TestRun
    from chamber.storage.store import Store
    from chamber.views.report import Criteria, Heading, Report

Sources = Annotated[
    list[Path], Argument(metavar="CONFIG|LOG...", help="The configuration (.toml), or one run's logs.")
]


@dataclass(frozen=True)
class _Judging(Limits):
    run: Annotated[
        int | None, Option(min=1, max=10**9, metavar="ID", help="Which test. Default: the latest.")
    ] = None
    chamber: ChamberName = None
    config: Annotated[
        Path | None,
        Option(help="For a log: a configuration, for its profiles, lab, language and channels' limits."),
    ] = None
    start: Annotated[str | None, Option("--from", metavar="TIME", help="Judge only from then on.")] = None
    end: Annotated[str | None, Option("--to", metavar="TIME", help="Judge only up to then.")] = None
    planned: Planned = None
    allow_excursion: Annotated[
        int | None,
        Option(
            min=0, max=10**6, metavar="MINUTES", help="For a log: an excursion up to this long is no fail."
        ),
    ] = None
    allow_gap: Annotated[
        int | None,
        Option(min=0, max=10**6, metavar="MINUTES", help="For a log: a gap up to this long may still pass."),
    ] = None
    allow_events: Annotated[
        bool, Option("--allow-events", help="For a log: a door opening that recovers in time is no fail.")
    ] = False
    allowance_cap: Annotated[
        float | None,
        Option(metavar="PERCENT", help="For a log: the most of it that allowances may cover. Default: 2."),
    ] = None
    min_coverage: Annotated[
        int,
        Option(min=1, max=100, metavar="PERCENT", help="For a log: the least share of its readings."),
    ] = 95
    accept_imports: Annotated[
        bool, Option("--accept-imports", help="Let imported minutes fill gaps. The report says so.")
    ] = False
    lang: Language = None
    number: Annotated[str, Option(help="The report's number. Default: the test's, and a count.")] = ""
    customer: Annotated[str, Option(metavar="NAME", help="Whom it is for. Default: as in the test.")] = ""
    author: Annotated[str, Option(metavar="NAME", help="Who writes it. Default: you.")] = ""
    authoriser: Annotated[
        str,
        Option(
            metavar="NAME", help="Labels the line that is signed by hand. To approve, use `chamber approve`."
        ),
    ] = ""
    by: By = ""


@dataclass(frozen=True)
class ReportOptions(LogOptions, _Judging):
    def criteria(self, usual: "Criteria", zone: tzinfo | None) -> "Criteria":
        """Return `usual`, with all that these options change but its standard."""
        from chamber.config.lab import MOST_CAP_PERCENT
        from chamber.times import parse_time

        start = parse_time(self.start, zone, "--from") if self.start else None
        end = parse_time(self.end, zone, "--to") if self.end else None
        if start is not None and end is not None and start >= end:
            raise InputError("--from is not before --to. Change one of them.")
        if not 0 <= (self.allowance_cap or 0) <= MOST_CAP_PERCENT:
            raise InputError(f"--allowance-cap must be from 0 to {MOST_CAP_PERCENT:g} percent.")
        policy = replace(
            usual.policy,
            allowed_excursion_s=_seconds(self.allow_excursion, usual.policy.allowed_excursion_s),
            allowed_gap_s=_seconds(self.allow_gap, usual.policy.allowed_gap_s),
            min_coverage=self.min_coverage / 100,
            cap=usual.policy.cap if self.allowance_cap is None else self.allowance_cap / 100,
            allow_events=usual.policy.allow_events or self.allow_events,
            accept_imports=self.accept_imports,
            planned_s=max(usual.policy.planned_s or 0, planned_s(self.planned) or 0) or None,
        )
        return replace(
            usual, policy=policy, start=start, end=end, limits={**usual.limits, **self.by_channel()}
        )

    def heading(self) -> "Heading":
        from chamber.views.report import Heading

        return Heading(
            customer=self.customer, number=self.number, author=self.author, authoriser=self.authoriser
        )

    def choosing_readings(self) -> str:
        """Return the options that decide which of a log's numbers are judged, as they were typed."""
        lists = {"--column": self.columns, "--scale": self.scales, "--only": self.only}
        return shlex.join(
            word for name, values in lists.items() for each in values or () for word in (name, each)
        )


@dataclass(frozen=True)
class Draft:
    report: "Report"
    options: ReportOptions
    config: "Config | None"
    store: "Store | None" = None

    @property
    def language(self) -> str:
        return self.options.lang or (self.config.language if self.config else "en")

    @property
    def stem(self) -> str:
        if self.store is None:
            return Path(self.report.subject).stem
        return f"test-{self.report.run.id}" if self.report.run else "record"

    def headed(self) -> "Report":
        """Return the report with its heading and, if it is on the record, with the next free number."""
        from chamber.actions.reports import headed, numbered

        report = headed(self.report, self.config, who(self.options.by), self.options.heading(), self.language)
        return numbered(self.store, report, self.language) if self.store else report

    def page(self, is_preview: bool = False) -> tuple["Report", str]:
        """Return the report and its page. A report on the record is issued, unless it is a preview."""
        from chamber.actions.reports import issue_report, preview_report
        from chamber.views.report_formats import report_html

        by, heading, language = who(self.options.by), self.options.heading(), self.language
        if self.store is None or self.config is None:
            return self.headed(), report_html(self.headed(), language)
        if is_preview:
            return self.headed(), preview_report(self.config, by, self.report, heading, language)
        issued = issue_report(self.store, self.config, by, self.report, heading, language)
        say, heading = self.report.wording(language), issued.report.heading
        outcome = "issue.done" if issued.is_entered else "done.not-entered"
        print(say(outcome, number=heading.number), file=sys.stderr)
        if heading.supersedes:
            print(say("issue.supersedes", number=heading.supersedes), file=sys.stderr)
        return issued.report, issued.html


@contextmanager
def draft_of(sources: list[Path], options: ReportOptions) -> Iterator[Draft]:
    from chamber.config.load import load_config

    if _is_config(sources):
        with open_store(sources[0]) as (store, config):
            if options.timezone:
                config = config.model_copy(update={"timezone": options.zone()})
            yield Draft(_on_store(store, config, options), options, config, store)
    elif options.run is not None or (options.chamber and not options.config):
        raise InputError("--run and --chamber go with a configuration (.toml), not with a log.")
    else:
        own = load_config(options.config) if options.config else None
        yield Draft(_on_logs(sources, own, options), options, own)


def record_of(sources: list[Path]) -> AbstractContextManager[tuple["Store", "Config"]]:
    """Open the store, for an option that is about issued reports."""
    if not _is_config(sources):
        raise InputError("--issued and --list go with a configuration (.toml), not with a log.")
    return open_store(sources[0])


@contextmanager
def writing(out: Path, language: str) -> Iterator[IO[bytes]]:
    """Open a file for writing. If anything goes wrong, the file stays as it was."""
    from chamber.wording import Wording

    partial = out.with_name(f"{out.name}.partial")
    try:
        with partial.open("w+b") as file:
            yield file
        partial.replace(out)
    except OSError as error:
        raise InputError(f"{out} cannot be written: {error.strerror}. Give another with --out.") from None
    finally:
        with suppress(OSError):
            partial.unlink()
    print(Wording(language, None)("done.wrote", path=out), file=sys.stderr)


def _is_config(sources: list[Path]) -> bool:
    return [source.suffix.lower() for source in sources] == [".toml"]


def _seconds(minutes: int | None, default_s: int) -> int:
    return default_s if minutes is None else 60 * minutes


def _usual_criteria(
    config: "Config | None", chamber: "ChamberConfig | None", standard: "Standard"
) -> "Criteria":
    from chamber.conformity.policy import Policy
    from chamber.views.report import Criteria

    policy = Policy.of_lab(config.lab) if config else Policy()
    if chamber is None:
        return Criteria(standard, policy)
    return Criteria(
        standard,
        policy,
        limits=standard.limits_for(chamber.channels, chamber.channel_limits()),
        units=chamber.units(),
    )


def _on_logs(paths: list[Path], config: "Config | None", options: ReportOptions) -> "Report":
    from chamber.views.report_log import report_on_log

    standard = options.choose(None, config.standards if config else {})
    is_meant = config and (options.chamber or len(config.chambers) == 1)
    usual = _usual_criteria(
        config, config.chamber(options.chamber) if config and is_meant else None, standard
    )
    log = load_log(
        paths, options, options.start, options.end, options.lang or (config.language if config else "en")
    )
    # A chamber's limit on a channel that a logger does not have is not that log's to meet.
    own = {name: band for name, band in usual.limits.items() if name in log.headers}
    usual = replace(usual, limits=standard.limits_for(log.headers, own))
    return report_on_log(log, paths, options.criteria(usual, log.zone), options.choosing_readings())


def _on_store(store: "Store", config: "Config", options: ReportOptions) -> "Report":
    from chamber.storage.runs import find_run, list_runs
    from chamber.views.report_store import criteria_of, report_on_store
    from chamber.wording import Wording

    if options.run is not None:
        run = find_run(store, options.run)
        if options.chamber not in (None, run.chamber):
            raise InputError(
                f"Test {run.id} was in {run.chamber}, not {options.chamber}. Leave out --chamber."
            )
    elif options.start or options.end:
        run = None
    else:
        run = next(reversed(list_runs(store, config.chamber(options.chamber).name)), None)
    if run is None:
        chamber = config.chamber(options.chamber)
        default = chamber.profile(config.standards)
        name = chamber.name
        usual = _usual_criteria(config, chamber, options.choose(default, config.standards))
    else:
        name, usual = run.chamber, criteria_of(run, config)
        standard = options.choose(usual.standard, config.standards)
        channels = (chamber.channels for chamber in config.chambers if chamber.name == name)
        limits = standard.limits_for(next(channels, ()), usual.limits) if options.standard else usual.limits
        usual = replace(usual, standard=standard, limits=limits)
    criteria = options.criteria(usual, config.timezone)
    if run and (option := _loosening(run, criteria.policy)):
        say = Wording.of(config, language=options.lang)
        raise InputError(say("refusal.fixed-policy", run=run.id, option=option))
    return report_on_store(store, config, name, run, criteria)


def _loosening(run: "TestRun", asked: "Policy") -> str | None:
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
    return next((option for option, is_so in is_looser.items() if is_so), None)
