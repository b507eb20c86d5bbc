"""Defines the commands that try the alarms and the forecast on a log, with no store."""

import json
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from chamber.cli.context import print_json
from chamber.cli.files import HTML, check_output, load_log, write_text
from chamber.cli.options import AsJson, From, LimitOptions, LogFiles, OutputLanguage, To
from chamber.logs.options import LogOptions
from forecasting.errors import InputError
from forecasting.tables.options import with_options

ModelName = Literal["default", "paper", "physics", "no-change", "bilstm"]
SearchName = Literal["ipso", "pso", "ga", "random", "none"]


@dataclass(frozen=True)
class ReplayOptions(LimitOptions, LogOptions):
    """A replay's options say how to read the log, and what to judge it by."""


@with_options
def replay(
    logs: LogFiles,
    as_json: AsJson = False,
    plot: Annotated[Path | None, Option(metavar="F.html", help="Draw the log with its alarms.")] = None,
    lang: OutputLanguage = "en",
    start: From = None,
    end: To = None,
    *,
    options: ReplayOptions,
) -> None:
    """Show the alarms that the daemon would have raised for a log. Nothing is stored.

    Without limits, only faults and missing readings are looked for.

    Example: chamber replay logger.csv --standard en717-1 --plot alarms.html
    """
    from rich.console import Console
    from rich.progress import Progress

    from chamber.replay import replay
    from chamber.views.replay import replay_page, replay_summary
    from chamber.wording import Wording

    check_output("--plot", plot, logs, *HTML)
    given = options.standard, options.rh, options.rh_tolerance, options.temp, options.temp_tolerance
    standard = options.choose(None, {}) if any(each is not None for each in given) else None
    limits, log = options.by_channel(), load_log(logs, options, start, end)
    if unknown := sorted(limits.keys() - set(log.every_row.channels)):
        raise InputError(f"--limit names {unknown[0]}, but the channels are {', '.join(log.headers)}.")
    limits = standard.limits_for(log.headers, limits) if standard else limits
    say, name, console = Wording(lang, log.zone), logs[0].name, Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        bar = progress.add_task(say("replay.progress"), total=1)
        alarms = replay(log.every_row, standard, limits, lambda share: progress.update(bar, completed=share))
        changes = [say.worded(alarm) for alarm in alarms]
    if as_json:
        print_json([{"chamber": name} | asdict(alarm) for alarm in changes], log.zone)
    for alarm in () if as_json else changes:
        print(say.alarm_listing(name, alarm, is_change=True))
    print(replay_summary(say, log.every_row, changes), file=sys.stderr if as_json else sys.stdout)
    if plot:
        bands = standard.bands() if standard else {}
        write_text(plot, replay_page(say, name, log.every_row, bands, changes), lang)


@with_options
def backtest(
    logs: LogFiles,
    model: Annotated[
        ModelName,
        Option(help="paper is the published IPSO-SVR; physics has no SVR; bilstm needs torch."),
    ] = "default",
    search: Annotated[SearchName, Option(help="What tunes the SVR; none leaves it untuned.")] = "ipso",
    horizon: Annotated[int, Option(min=1, max=240, metavar="MINUTES", help="How far ahead.")] = 20,
    seed: Annotated[
        int, Option(min=0, max=2**32 - 1, metavar="N", help="The same seed gives the same numbers.")
    ] = 0,
    compare: Annotated[
        bool, Option("--compare", help="Add the SVR untuned, the physics alone, and the paper's SVR.")
    ] = False,
    predictions: Annotated[Path | None, Option(metavar="F.csv", help="Write every forecast.")] = None,
    plot: Annotated[Path | None, Option(metavar="F.html", help="Draw forecasts and fitness curves.")] = None,
    as_json: AsJson = False,
    lang: OutputLanguage = "en",
    start: From = None,
    end: To = None,
    *,
    reading: LogOptions,
) -> None:
    """Learn from the first 60% of a log, forecast RH from each later row, and score that beside no change.

    Example: chamber backtest logger.csv --predictions forecasts.csv

    Example: chamber backtest logger.csv --column chamber_rh=HumRead --compare --plot compare.html
    """
    from threadpoolctl import threadpool_limits

    from chamber.forecast import backtest as runs
    from chamber.forecast.rows import split_log
    from chamber.forecast.training import MIN_SEARCH_MINUTES
    from chamber.views import backtest as output
    from chamber.wording import Wording

    if compare and model != "default":
        raise InputError("--compare sets the default model beside the paper's. Leave out --model.")
    check_output("--predictions", predictions, logs)
    check_output("--plot", plot, [*logs, predictions], *HTML)
    log = load_log(logs, reading, start, end, language=lang)
    name, say = ", ".join(path.name for path in logs), Wording(lang, log.zone)
    try:
        rows = split_log(log.series, horizon)
        print(
            say("backtest.starting", learnt=rows.first, later=len(rows.issued) - rows.first), file=sys.stderr
        )
        # The matrices are small: more threads would only wait for each other.
        with threadpool_limits(1):
            results = (
                list(runs.compare(rows, search, seed))
                if compare
                else [runs.backtest(rows, model, search, seed)]
            )
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    chosen, *_ = results  # the others are its rivals
    if model == "default" and search != "none" and chosen.search is None:
        print(say("backtest.untuned", days=MIN_SEARCH_MINUTES / 1440), file=sys.stderr)
    for event in chosen.events:
        print(f"{say.time(event.time)} {say.event(event)}", file=sys.stderr)
    report = output.as_json(rows, results, log.zone)
    print(json.dumps(report) if as_json else output.as_text(report, say))
    if predictions:
        output.write_predictions(predictions, rows, chosen, log.zone)
        print(say("done.wrote", path=predictions), file=sys.stderr)
    if plot:
        write_text(plot, output.as_page(name, rows, results, say), lang)
