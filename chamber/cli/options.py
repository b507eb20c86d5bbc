"""The arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

ConfigPath = Annotated[Path, Argument(metavar="CONFIG", help="The configuration file.")]
LOGS = Argument(metavar="LOG...", help="A CSV, text or .xlsx log, or the files of one run.")
LogFiles = Annotated[list[Path], LOGS]
ChamberName = Annotated[str | None, Option(metavar="NAME", help="Which chamber, if there are several.")]
OnlyChamber = Annotated[str | None, Option(metavar="NAME", help="Only this chamber, rather than all.")]
RunId = Annotated[int | None, Option(min=1, max=10**9, metavar="ID", help="Which test. Default: the latest.")]
From = Annotated[str | None, Option("--from", metavar="TIME", help="Only from then on.")]
To = Annotated[str | None, Option("--to", metavar="TIME", help="Only up to then.")]
At = Annotated[
    str | None,
    Option(metavar="TIME", help="When it happened, if not just now. Reports list that as an amendment."),
]
By = Annotated[str, Option(metavar="NAME", help="Who you are, for the trail. Default: your login.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Language = Annotated[Literal["en", "zh"] | None, Option(help="In place of the configuration's language.")]
OutputLanguage = Annotated[Literal["en", "zh"], Option(help="The language of what is printed and drawn.")]
