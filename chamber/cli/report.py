from pathlib import Path
from typing import Annotated

from typer import Option

from chamber.cli.log_options import with_options
from chamber.cli.report_options import ReportOptions, Sources
from forecasting.errors import InputError


@with_options
def command(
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

    if out and (out.suffix.lower() not in (".html", ".htm") or out.resolve() in map(Path.resolve, sources)):
        raise InputError(f"--out {out}: name a new file that ends in .html. For JSON, use --json > FILE.")
    with open_reporter(sources, options) as reporter:
        if as_list:
            reporter.list_issued()
        elif issued:
            reporter.write_issued(issued, as_json, out)
        else:
            reporter.report(as_json, out, preview)
