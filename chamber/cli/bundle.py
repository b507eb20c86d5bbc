from pathlib import Path
from typing import Annotated

from typer import Option

from chamber.cli.log_options import with_options
from chamber.cli.report_options import ReportOptions, Sources
from forecasting.errors import InputError


@with_options
def command(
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

    if out and (out.suffix.lower() != ".zip" or out.resolve() in map(Path.resolve, sources)):
        raise InputError(f"--out {out}: name a new file that ends in .zip.")
    if pipes := [source for source in sources if source.exists() and not source.is_file()]:
        raise InputError(f"{pipes[0]} is not a file, so it cannot be put in a bundle. Save the log first.")
    with open_reporter(sources, options) as reporter:
        if issued:
            reporter.bundle_issued(issued, out)
        else:
            reporter.bundle(out)
