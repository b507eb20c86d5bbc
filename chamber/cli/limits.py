"""The options that choose limits, for `chamber report` and `chamber test start`."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from typer import Option

from forecasting.errors import InputError

if TYPE_CHECKING:
    from chamber.config.standards import Standard

StandardName = Annotated[str | None, Option(metavar="NAME", help="The profile of limits, such as en717-1.")]
Rh = Annotated[float | None, Option(help="Your own target, in %RH.")]
Temp = Annotated[float | None, Option(min=-90, max=200, help="Your own target, in °C.")]
Tolerance = Annotated[float | None, Option(max=100, help="Your own tolerance either side of it.")]
ChannelLimits = Annotated[
    list[str] | None,
    Option(
        "--limit",
        metavar="CHANNEL=LOW:HIGH",
        help="Limits on another channel, such as air_speed=0.1:0.3. Repeatable.",
    ),
]
Planned = Annotated[
    str | None,
    Option(
        metavar="LENGTH",
        help="Such as 28d or 20h; by default the profile's. A shorter test needs its steady state to pass.",
    ),
]

_SECONDS = {"d": 86400, "h": 3600, "min": 60, "m": 60}


def length_s(text: str | None, option: str) -> int | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d{1,4}(?:\.\d+)?) ?(d|h|min|m)", text.strip().lower())
    if not match or float(match[1]) * _SECONDS[match[2]] < 60:
        raise InputError(f"{option} {text} is not a length. Write it as 28d, 20h or 90min.")
    return round(float(match[1]) * _SECONDS[match[2]])


@dataclass(frozen=True)
class Limits:
    standard: StandardName = None
    rh: Rh = None
    rh_tolerance: Tolerance = None
    temp: Temp = None
    temp_tolerance: Tolerance = None
    limit: ChannelLimits = None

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
        """Return the named profile, or else `default`, with the user's own limits in place of its."""
        from pydantic import ValidationError

        from chamber.config.standards import Standard, built_in, find_standard
        from chamber.config.target import Target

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
