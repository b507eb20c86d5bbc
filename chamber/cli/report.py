"""Defines the commands that issue a report, approve it and pack it for an assessor."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, prompt

from chamber.cli.context import open_context
from chamber.cli.files import HTML, check_output
from chamber.cli.options import By, ConfigPath, ReportOptions
from chamber.cli.user import read_password
from forecasting.errors import InputError
from forecasting.tables.options import with_options

Sources = Annotated[
    list[Path], Argument(metavar="CONFIG|LOG...", help="The configuration (.toml), or one run's logs.")
]


@with_options
def report(
    sources: Sources,
    as_json: Annotated[bool, Option("--json", help="Print JSON; write the page only with --out.")] = False,
    out: Annotated[Path | None, Option(help="The page to write. Default: NAME-report.html here.")] = None,
    preview: Annotated[bool, Option("--preview", help="Write a test's page without issuing it.")] = False,
    issued: Annotated[str, Option(metavar="NUMBER", help="Write that report again, as it was issued.")] = "",
    as_list: Annotated[bool, Option("--list", help="List the reports that were issued.")] = False,
    *,
    options: ReportOptions,
) -> None:
    """Judge a test run, or any log, against its limits: pass, fail or inconclusive.

    The page on a test is issued: it gets a number and is kept. A second one is a revision.

    Example: chamber report logger.csv --standard en717-1

    Example: chamber report chamber.toml --run 3 --authoriser "Wang Fang"
    """
    from chamber.cli.reporting import open_reporter

    if out and out.suffix.lower() == ".json":
        raise InputError(f"--out {out}: name a new file that ends in .html. For JSON, use --json > FILE.")
    check_output("--out", out, sources, *HTML)
    with open_reporter(sources, options) as reporter:
        if as_list:
            reporter.list_issued()
        elif issued:
            reporter.write_issued(issued, as_json, out)
        else:
            reporter.report(as_json, out, preview)


def approve(
    config: ConfigPath,
    number: Annotated[str, Argument(help="The issued report's number.")],
    decision: Annotated[
        list[str] | None,
        Option(metavar="TEXT", help="One for each deviation, in their order. Default: you are asked."),
    ] = None,
    by: By = "",
) -> None:
    """Approve an issued report, with a decision on each of its deviations. The verdict stays as it is.

    You sign in as the user that --by names. The password is asked for, or read as the first line of a pipe.

    Example: chamber approve chamber.toml 3-1 --by "Wang Fang" --decision "Accepted"
    """
    from chamber.actions.reports import approve_report, check_approvable
    from chamber.storage.store import DAEMON
    from chamber.storage.trail import BY_DAEMON, add_entry
    from chamber.storage.users import read_users
    from chamber.views.report_issued import issued_text

    decisions = decision or []
    with open_context(config, None, by, any_chamber=True) as context:
        store, say, users = context.store, context.say, read_users(context.store)
        if (name := users.check(context.by, read_password())) is None:
            if known := users.find(context.by):
                add_entry(store, DAEMON, "sign-in-failed", BY_DAEMON, {"name": known})
            raise context.refusal("wrong-password")
        add_entry(store, DAEMON, "sign-in", name, {"name": name})
        context = replace(context, by=name)
        for place, deviation in enumerate(check_approvable(context, number).deviations, start=1):
            print(f"{place}. {deviation}", file=sys.stderr)
            if decision is None and sys.stdin.isatty():
                decisions.append(prompt(say("issue.decision"), err=True))
        print(issued_text(say, approve_report(context, number, decisions)))


@with_options
def bundle(
    sources: Sources,
    out: Annotated[Path | None, Option(help="The file to write. Default: NAME-bundle.zip here.")] = None,
    issued: Annotated[str, Option(metavar="NUMBER", help="Which report. Default: the test's latest.")] = "",
    *,
    options: ReportOptions,
) -> None:
    """Pack an issued report with its data, its trail and a page for the assessor, as one zip file.

    A report is issued first if the test has none, or if you give any of `chamber report`'s own options.

    Example: chamber bundle chamber.toml --run 3
    """
    from chamber.cli.reporting import open_reporter

    check_output("--out", out, sources, ".zip")
    if pipes := [source for source in sources if source.exists() and not source.is_file()]:
        raise InputError(f"{pipes[0]} is not a file, so it cannot be put in a bundle. Save the log first.")
    with open_reporter(sources, options) as reporter:
        if issued:
            reporter.bundle_issued(issued, out)
        else:
            reporter.bundle(out)
