"""Defines the commands that take a test from its loading to its end."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer, confirm

from chamber.cli.context import open_context, open_store, parse_at, print_json, print_reply
from chamber.cli.files import check_output, parse_length, writing
from chamber.cli.options import At, By, ChamberName, ConfigPath, LimitOptions, OnlyChamber, Planned, RunId
from forecasting.tables.options import with_options

SamplingNumber = Annotated[int | None, Option(metavar="N", help="Which sampling. Default: the latest.")]

app = Typer(
    name="test",
    help="Run a test: load, sample, check the probe and stop.\n\n"
    'Example: chamber test start chamber.toml --sample "MDF 16 mm" --loading',
    no_args_is_help=True,
)


@app.command()
@with_options
def start(
    config: ConfigPath,
    sample: Annotated[str, Option(help="What is being tested.")],
    loading: Annotated[
        bool, Option("--loading", help="You are opening the door now. The climate then has time to settle.")
    ] = False,
    lot: Annotated[str, Option(help="The specimen's lot or batch.")] = "",
    area: Annotated[float | None, Option(metavar="M2", help="Its exposed area, in m².")] = None,
    edges: Annotated[str, Option(help="How its edges are sealed.")] = "",
    operator: Annotated[str, Option(metavar="NAME", help="Who is testing it. Default: you.")] = "",
    customer: Annotated[str, Option(metavar="NAME", help="Whom the report is for.")] = "",
    chamber: ChamberName = None,
    planned: Planned = None,
    allow_events: Annotated[
        bool, Option("--allow-events", help="A door opening that recovers in time does not fail it.")
    ] = False,
    guard_band: Annotated[
        bool | None, Option(help="Narrow the limits by the sensors' uncertainty.", show_default=False)
    ] = None,
    at: At = None,
    by: Annotated[str, Option(metavar="NAME", help="Who you are, if not the operator.")] = "",
    *,
    limits: LimitOptions,
) -> None:
    """Begin a test. Until it stops, alarms, advice and control use its limits, by default the chamber's.

    Example: chamber test start chamber.toml --sample "MDF 16 mm" --loading --planned 28d
    """
    from chamber.actions.runs import StartRequest, start_test

    with open_context(config, chamber, by or operator, create=True) as context:
        own = context.config.standards
        request = StartRequest(
            sample,
            limits.standard,
            target=limits.choose(context.chamber.profile(own), own),
            limits=limits.by_channel(),
            operator=operator,
            customer=customer,
            planned_s=parse_length(planned, "--planned"),
            allow_events=allow_events,
            guard_band=guard_band,
            loading=loading,
            lot=lot,
            area_m2=area,
            edges=edges,
        )
        print_reply(start_test(context, request, parse_at(at, context)))


@app.command("sample")
def sample_(
    config: ConfigPath,
    minutes: Annotated[int | None, Option(help="How long it will take. Default: until you end it.")] = None,
    end: Annotated[bool, Option("--end", help="End the sampling that is under way.")] = False,
    chamber: ChamberName = None,
    at: At = None,
    by: By = "",
) -> None:
    """Start or end a sampling. The climate must stay in tolerance throughout.

    Example: chamber test sample chamber.toml --minutes 30
    """
    from chamber.actions.samplings import end_sampling, start_sampling

    with open_context(config, chamber, by) as context:
        time = parse_at(at, context)
        if end and minutes is not None:
            raise context.refusal("either", first="--minutes", second="--end")
        print_reply(end_sampling(context, time) if end else start_sampling(context, minutes, time))


@app.command()
def result(
    config: ConfigPath,
    value: Annotated[float, Option(metavar="MG_PER_M3", help="The concentration that the analysis found.")],
    sampling: SamplingNumber = None,
    run: RunId = None,
    chamber: ChamberName = None,
    by: By = "",
) -> None:
    """Enter a sampling's result, during the test or after it. A second one replaces the first, and is listed.

    Example: chamber test result chamber.toml --value 0.048
    """
    from chamber.actions.samplings import record_result
    from chamber.views.report_findings import Findings
    from chamber.views.report_store import judge_run

    with open_context(config, chamber, by, any_chamber=run is not None) as context:
        print_reply(record_result(context, value, sampling, run))
        report = judge_run(context.store, context.config, context.find_test(run))
        print(*Findings(report, context.say).emission(), sep="\n")


@app.command("withdraw")
def withdraw_sampling(
    config: ConfigPath,
    reason: Annotated[str, Option(help="Why it is of no use. The report prints it.")],
    sampling: SamplingNumber = None,
    run: RunId = None,
    chamber: ChamberName = None,
    by: By = "",
) -> None:
    """Withdraw a sampling, so that it can be taken again. An excursion in it is still judged.

    Example: chamber test withdraw chamber.toml --reason "The pump stalled"
    """
    from chamber.actions import samplings

    with open_context(config, chamber, by, any_chamber=run is not None) as context:
        print_reply(samplings.withdraw_sampling(context, reason, sampling, run))


@app.command("samplings")
def export_samplings(
    config: ConfigPath,
    out: Annotated[Path | None, Option(help="The file to write. Default: print it.")] = None,
    run: RunId = None,
    chamber: ChamberName = None,
) -> None:
    """Export a test's samplings as CSV, with their results and their mean climate.

    Example: chamber test samplings chamber.toml --out samplings.csv
    """
    from chamber.views.report_formats import samplings_csv
    from chamber.views.report_store import judge_run

    check_output("--out", out, [config], ".csv")
    with open_context(config, chamber, any_chamber=run is not None) as context:
        text = samplings_csv(judge_run(context.store, context.config, context.find_test(run)))
    if out is None:
        print(text, end="")
        return
    with writing(out, context.say.language) as file:
        file.write(text.encode("utf-8-sig"))


@app.command()
def note(
    config: ConfigPath,
    text: Annotated[str, Argument(help="What happened.")],
    run: Annotated[
        int | None, Option(min=1, max=10**9, metavar="ID", help="Which test. Default: the running one.")
    ] = None,
    chamber: ChamberName = None,
    at: At = None,
    by: By = "",
) -> None:
    """Add a note for the report. Notes cannot be changed or removed, and excuse nothing.

    Example: chamber test note chamber.toml "Impingers changed"
    """
    from chamber.actions.context import Question
    from chamber.actions.runs import add_note

    with open_context(config, chamber, by, any_chamber=run is not None) as context:
        time = parse_at(at, context)
        try:  # a script cannot be asked, and it has named the test
            reply = add_note(context, text, time, run, is_confirmed=not sys.stdin.isatty())
        except Question as question:
            confirm(str(question), abort=True, err=True)
            reply = add_note(context, text, time, run, is_confirmed=True)
        print_reply(reply)


@app.command()
def event(
    config: ConfigPath,
    kind: Annotated[
        Literal["loading", "door", "sampling", "calibration"], Option(help="What is being done.")
    ],
    minutes: Annotated[int, Option(help="How long it will take.")],
    channel: Annotated[
        str | None, Option(metavar="NAME", help="The probe that a calibration is of. Default: chamber_rh.")
    ] = None,
    chamber: ChamberName = None,
    at: At = None,
    by: By = "",
) -> None:
    """Declare a planned event as it begins. No test need be running.

    Declare a calibration before you take the probe away. Its readings are then left out, for at most an hour.

    Example: chamber test event chamber.toml --kind calibration --minutes 45
    """
    from chamber.actions.events import declare_event

    with open_context(config, chamber, by, create=True) as context:
        print_reply(declare_event(context, kind, minutes, parse_at(at, context), channel))


@app.command()
def stop(
    config: ConfigPath,
    steady_state: Annotated[
        bool,
        Option(
            "--steady-state",
            help="State that the steady state is reached, for a profile with no rule. The report names you.",
        ),
    ] = False,
    chamber: ChamberName = None,
    at: At = None,
    by: By = "",
) -> None:
    """End the running test, and print its verdict. Stop it before you unload.

    Example: chamber test stop chamber.toml
    """
    from chamber.actions.runs import stop_question, stop_test
    from chamber.views.report_formats import report_summary

    with open_context(config, chamber, by) as context:
        checks = {"if_early": not steady_state, "if_unrecovered": not at}
        if sys.stdin.isatty() and (question := stop_question(context, **checks)):
            confirm(question, abort=True, err=True)
        report, say = stop_test(context, parse_at(at, context), steady_state), context.say
    assert report.run and report.run.stopped is not None
    print(say("done.stopped", run=report.run.id, time=say.time(report.run.stopped)))
    print(report_summary(report, say.language))
    command = f"chamber report {config} --run {report.run.id}"
    print(say("done.for-its-report", command=command), file=sys.stderr)


@app.command("list")
def list_(
    config: ConfigPath,
    chamber: OnlyChamber = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON, with limits and notes.")] = False,
) -> None:
    """List the test runs, oldest first.

    Example: chamber test list chamber.toml
    """
    from chamber.storage.runs import list_runs
    from chamber.views.terminal import print_runs

    with open_store(config) as (store, settings, say):
        runs = list_runs(store, chamber and settings.chamber(chamber).name)
    if as_json:
        print_json(runs, settings.timezone)
    else:
        print_runs(runs, say)
