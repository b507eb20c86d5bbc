"""Declares the arguments and options that several commands take, such as the limits to judge by."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from chamber.cli.context import name_or_login
from chamber.logs.options import LogOptions
from forecasting.errors import InputError

if TYPE_CHECKING:
    from chamber.config.standards import Standard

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
By = Annotated[str, Option(metavar="NAME", callback=name_or_login, help="Who you are. Default: your login.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Language = Annotated[Literal["en", "zh"] | None, Option(help="In place of the configuration's language.")]
OutputLanguage = Annotated[Literal["en", "zh"], Option(help="The language of what is printed and drawn.")]
Tolerance = Annotated[float | None, Option(max=100, help="Your own tolerance either side of it.")]
Planned = Annotated[
    str | None,
    Option(
        metavar="LENGTH",
        help="Such as 28d or 20h; by default the profile's. A shorter test needs its steady state to pass.",
    ),
]
AllowedMinutes = Annotated[
    int | None, Option(min=0, max=10**6, metavar="MINUTES", help="For a log: allow each one up to this long.")
]


@dataclass(frozen=True)
class LimitOptions:
    standard: Annotated[str | None, Option(metavar="NAME", help="The profile, such as en717-1.")] = None
    rh: Annotated[float | None, Option(help="Your own target, in %RH.")] = None
    rh_tolerance: Tolerance = None
    temp: Annotated[float | None, Option(min=-90, max=200, help="Your own target, in °C.")] = None
    temp_tolerance: Tolerance = None
    limit: Annotated[
        list[str] | None,
        Option(
            metavar="CHANNEL=LOW:HIGH", help="Limits on another channel, as air_speed=0.1:0.3. Repeatable."
        ),
    ] = None

    def by_channel(self) -> dict[str, tuple[float, float]]:
        limits = {}
        for text in self.limit or ():
            channel, _, band = text.rpartition("=")
            try:
                low, high = map(float, band.split(":"))
            except ValueError:
                low = high = math.nan
            if not (channel.strip() and -1e12 <= low <= high <= 1e12):
                raise InputError(f"--limit {text} is not CHANNEL=LOW:HIGH. Write it as air_speed=0.1:0.3.")
            limits[channel.strip()] = low, high
        return limits

    def choose(self, default: "Standard | None", own_standards: Mapping[str, "Standard"]) -> "Standard":
        """Return the named profile, or else `default`, with any limits that the user gave put in."""
        from pydantic import ValidationError

        from chamber.config.standards import Standard, Target, built_in, find_standard

        base = find_standard(self.standard, own_standards) if self.standard else default
        if base is None and (self.rh is None or self.rh_tolerance is None):
            raise InputError(
                f"There are no limits to judge by. Give --standard ({', '.join(built_in())}), "
                "or --rh and --rh-tolerance."
            )
        given = {key: value for key in Target.model_fields if (value := getattr(self, key)) is not None}
        try:
            return base.with_limits(given) if base else Standard.model_validate(given)
        except ValidationError as error:
            problem = error.errors()[0]
            if not problem["loc"]:
                raise InputError("Give --temp and --temp-tolerance together.") from None
            raise InputError(f"--{str(problem['loc'][0]).replace('_', '-')}: {problem['msg']}.") from None


@dataclass(frozen=True)
class _ReportsOwnOptions(LimitOptions):
    run: RunId = None
    chamber: ChamberName = None
    config: Annotated[
        Path | None,
        Option(help="For a log: a configuration, for its profiles, lab, language and channels' limits."),
    ] = None
    start: From = None
    end: To = None
    planned: Planned = None
    allow_excursion: AllowedMinutes = None
    allow_gap: AllowedMinutes = None
    allow_events: Annotated[
        bool, Option("--allow-events", help="For a log: a door opening that recovers in time is no fail.")
    ] = False
    allowance_cap: Annotated[
        float | None,
        Option(metavar="PERCENT", help="For a log: the most of it that allowances may cover. Default: 2."),
    ] = None
    min_coverage: Annotated[
        int, Option(min=1, max=100, metavar="PERCENT", help="For a log: the least share of its readings.")
    ] = 95
    accept_imports: Annotated[
        bool, Option("--accept-imports", help="Let imported minutes fill gaps. The report says so.")
    ] = False
    lang: Language = None
    number: Annotated[str, Option(help="The report's number. Default: the test's, and a count.")] = ""
    customer: Annotated[str, Option(metavar="NAME", help="Whom it is for. Default: as in the test.")] = ""
    author: Annotated[str, Option(metavar="NAME", help="Who writes it. Default: you.")] = ""
    authoriser: Annotated[
        str, Option(metavar="NAME", help="Labels the line for a signature. It is not `chamber approve`.")
    ] = ""
    by: By = ""


@dataclass(frozen=True)
class ReportOptions(LogOptions, _ReportsOwnOptions):
    """A report takes these options. In --help, those for reading a log come last."""
