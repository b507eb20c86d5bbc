"""Prints the status and the test runs in the terminal."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from chamber.channels import RH, TEMP
from chamber.config.root import Config
from chamber.records import Status
from chamber.storage.runs import TestRun
from chamber.views.overview import ChamberView, Overview, RunSummary
from chamber.wording import Wording
from chamber.wording.figures import printable

# Any other condition is red.
COLOURS = {"ok": "green", "recording": "", "idle": "dim", "settling": "magenta", "calibrating": "magenta"}
COLOURS |= dict.fromkeys(("warning", "test-at-risk", "attention", "unmeasured"), "yellow")
# It finds no markup in users' names and notes.
_console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)


def print_overview(overview: Overview, config: Config, language: str | None) -> None:
    say = Wording.of(config, language=language)
    if not overview.running:
        _console.print(say("terminal.not-running"), style="bold red")
    else:
        _console.print(say("terminal.running"), *([say.health(overview.health)] if overview.health else []))
    if overview.health and "store" in overview.problems:
        _console.print(say.store_trouble(overview.health), style="bold red")
    for chamber in overview.chambers.values():
        condition = say(f"condition.{chamber.condition}"), COLOURS.get(chamber.condition, "red")
        _console.print(Text.assemble("\n", (chamber.name, "bold"), "  ", condition))
        if chamber.stale and chamber.age_s != 0:
            _console.print(say.staleness(chamber.age_s), style="red")
        if chamber.idle:
            _console.print(printable(say.idle(chamber.idle)), style="dim")
        own = Wording.of(config, config.chamber(chamber.name), language)
        rows = [(say("open-item.label"), own.missed_excursion(each)) for each in chamber.missed_excursions]
        rows += _test_rows(chamber.items.test, overview.time, own) if chamber.items.test else ()
        rows += _rows(chamber, chamber.status, own) if chamber.status else ()
        width = max((cell_len(label) for label, _ in rows), default=0) + 2
        for label, text in rows:
            _console.print(Text.assemble((set_cell_size(label, width), "dim"), printable(text)))


def print_runs(runs: Sequence[TestRun], say: Wording) -> None:
    if not runs:
        print(say("terminal.no-runs"))
    for run in runs:
        title, limits = say("report.run", id=run.id), say.profile(run.plan.title or run.standard or "")
        _console.print(Text.assemble((title, "bold"), printable(f"  {run.chamber}  {run.sample}")))
        print("  " + say.span(run.started, run.stopped) + ("" if run.stopped else say("terminal.open")))
        details = say("terminal.run", operator=run.operator, limits=limits, notes=len(run.notes))
        print("  " + printable(details))


def _test_rows(test: RunSummary, now: int, say: Wording) -> Iterator[tuple[str, str]]:
    run, elapsed = test.run, say.duration(test.elapsed_s)
    if run.plan.planned_s:
        elapsed = say("terminal.of", part=elapsed, whole=say.duration(run.plan.planned_s))
    yield say("report.run", id=run.id), f"{run.sample} · {elapsed}"
    in_tolerance = f" · {say('report.in-tolerance')} {say.share(test.in_tolerance)}" if test.elapsed_s else ""
    yield say("terminal.so-far"), say(f"so-far.{test.verdict}") + in_tolerance
    if test.verdict != "pass":
        yield from (("", finding) for finding in test.findings)
    if test.allowance:
        yield say("terminal.allowance"), say.allowance(test.allowance)
    if run.policy.settle_by and run.policy.is_settling(now):
        yield say("step.load"), say("done.settle-by", time=say.time(run.policy.settle_by))
    if sampling := test.under_way(now):
        began = say.time(sampling.event.start)
        yield say("step.sample"), say("web.drawing", number=sampling.number, time=began)
    if test.emission_text:
        yield say("emission.title"), say("common.space").join(test.emission_text)


def _rows(chamber: ChamberView, status: Status, say: Wording) -> Iterator[tuple[str, str]]:
    yield say("column.time"), say.time(status.time)
    for channel in sorted(chamber.channels, key=lambda name: (name != RH, name != TEMP)):
        limits = f"  ({say.band(channel, chamber.bands[channel])})" if channel in chamber.bands else ""
        yield say.term("channel", channel), say.quantity(channel, chamber.reading(channel)) + limits
    for channel in chamber.unmeasured:
        limits = say.band(channel, chamber.bands[channel])
        yield say.term("channel", channel), f"{say('terminal.unmeasured')}  ({limits})"
    if (forecast := chamber.forecast) and (rh := chamber.predicted_rh):
        basis = say(f"basis.{forecast.basis}", version=forecast.model_version)
        yield say.horizon(forecast), f"{say.quantity(RH, rh.predicted)} · {say.interval(RH, rh)} · {basis}"
    else:
        yield say("chart.forecast"), say("forecast.none")
    yield say("terminal.score"), say.skill(status.skill)
    if chamber.bands:
        yield say("stability.title"), " · ".join(say.stability(status))
    for alarm in status.alarms:
        label = say("terminal.fault" if alarm.kind == "fault" else "column.alarm")
        times = say(f"alarm-state.{alarm.state}", time=say.time(alarm.since)) + say.expected(alarm)
        yield label, f"{say.standing_alarm(alarm, status.time)} ({times})"
    if not status.alarms:
        yield say("column.alarm"), say("report.none")
    yield say("page.advice"), say.advice(status.advice) if status.advice else say("page.no-advice")
    if chamber.is_paused:
        yield say("terminal.control"), say.pause(chamber.items.last_control_change, status.paused_until)
    else:
        yield say("terminal.control"), say.term("mode", status.control_mode)
