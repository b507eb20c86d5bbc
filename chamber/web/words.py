"""Adapts the wording to the page: it shortens times, translates channels, and names buttons for commands."""

import math
import re
from collections.abc import Callable
from datetime import datetime, tzinfo
from functools import cache, lru_cache, partial

from starlette.requests import Request

from chamber.channels import DOOR, RH, TEMP
from chamber.config.standards import Standard
from chamber.records import Advice, Alarm, Status, WriteResult
from chamber.storage.blocks import DAY_S
from chamber.wording import LANGUAGES, Wording
from chamber.wording.figures import NOTHING, catalogue

_ISO_TIME = re.compile(r"(\d{4}-\d\d-\d\d)T(\d\d:\d\d):\d\d[+-]\d\d:\d\d")
_ISO_PARTS = re.compile(r"(.{10})T(.{8})")  # the date and the time, without the offset
_CODE = re.compile("`(.*?)`")
_BUTTONS = {"chamber control resume": "do.resume", "chamber probe check": "do.check"}


def language_of(request: Request) -> str:
    wishes = [request.query_params.get("lang", ""), *request.headers.get("accept-language", "").split(",")]
    return next((code for wish in wishes if (code := wish.strip()[:2].lower()) in LANGUAGES), "en")


def with_plain_times(text: str) -> str:
    return _ISO_TIME.sub(r"\1 \2", text)


def _with_buttons(text: str, language: str) -> str:
    """Name a button in place of each command that has one."""
    for command, button in _BUTTONS.items():
        text = re.sub(f"`{command}[^`]*`", f"“{catalogue(language)[button]}”", text)
    return text


@cache
def _page_text(key: str, language: str) -> str:
    return _CODE.sub(r"“\1”", _with_buttons(catalogue(language)[key], language))


@lru_cache(4096)  # each panel of a chart, and each refresh of it, has the same times
def _short_time(time: int, zone: tzinfo | None) -> str:
    """Leave out the seconds and the offset, unless the clocks show this time twice."""
    moment = datetime.fromtimestamp(time, zone)
    is_repeated = moment.fold or moment.replace(fold=1).timestamp() != time
    return moment.astimezone(zone).isoformat(" ", "minutes") if is_repeated else str(moment)[:16]


class PageWording(Wording):
    def __call__(self, key: str, /, **values: object) -> str:
        channels = values.keys() & {"channel", "subject"}
        labels = {name: self.term("channel", str(values[name])) for name in channels}
        return _page_text(key, self.language).format(**values | labels)

    def for_the_page(self, text: str) -> str:
        """Adapt a sentence that was written for the terminal and reports too."""
        return _with_buttons(with_plain_times(text), self.language)

    def concentration(self, mg_m3: float | None) -> str:
        return NOTHING if mg_m3 is None else f"{mg_m3:.4g} mg/m³"

    def time(self, time: int) -> str:
        return _short_time(time, self.zone)

    def labelled(self, label: str, text: str) -> str:
        return label + self("common.colon") + text

    def reading_writer(self, label: str, channel: str) -> Callable[..., str]:
        """Return a function that writes a value with its range. A chart calls it thousands of times."""
        start, unit = self.labelled(label, ""), f" {self.unit(channel)}".rstrip()
        number = cache(partial(self.number, channel))

        def write(value: float, low: float | None = None, high: float | None = None) -> str:
            if low == high:
                return f"{start}{number(value)}{unit}"
            return f"{start}{number(value)}{unit} ({number(low)} – {number(high)})"

        return write

    def live_time(self, time: int) -> str:
        """Write the time with its seconds and its zone, which is the zone of every time on the page."""
        return _ISO_PARTS.sub(r"\1 \2 UTC", super().time(time)).removesuffix("+00:00")

    def live_value(self, channel: str, value: float | None) -> str:
        if channel == DOOR and value is not None:
            return self("web.door-open" if value else "web.door-shut")
        return self.quantity(channel, value)

    def day_of_test(self, started: int, planned_s: int | None, now: int) -> str:
        day = max(now - started, 0) // DAY_S + 1
        return self("web.day-of" if planned_s else "web.day", n=day, of=math.ceil((planned_s or 0) / DAY_S))

    def target(self, standard: Standard) -> str:
        aims = (TEMP, standard.temp, standard.temp_tolerance), (RH, standard.rh, standard.rh_tolerance)
        parts = [f"{aim:g} ± {by:g} {self.unit(name)}" for name, aim, by in aims if aim is not None]
        return self.profile(standard.title) + self("common.colon") + self.listed(parts)

    def alarm_span(self, alarm: Alarm, now: int) -> str:
        text = self("web.alarm-since", time=self.time(alarm.since), duration=self.minutes(now - alarm.since))
        return text + self.expected(alarm)

    def past_alarm(self, alarm: Alarm, cleared: Alarm) -> str:
        """Describe an excursion as a whole, since nobody knew how far it would go when it was raised."""
        channel, details = cleared.subject, cleared.details
        if cleared.kind != "out_of_tolerance" or "extreme" not in details:
            told = (alarm, cleared) if cleared.came_true else (alarm,)
            return self("common.space").join(map(self.alarm, told))
        limits, extreme = self.band(channel, (details["low"], details["high"])), details["extreme"]
        text = self("web.excursion", channel=channel, limits=limits, extreme=self.quantity(channel, extreme))
        return text + self.cause(cleared)

    def live_advice(self, advice: Advice, is_in_tolerance: bool) -> str:
        """Write the advice. It may be a minute old, and must not say "ready" against a newer reading."""
        times = advice.ready_with, advice.ready_without
        calls_it_ready = any(ready is not None and ready <= advice.time for ready in times)
        return self.advice(advice, with_outlook=is_in_tolerance or not calls_it_ready)

    def acknowledged_by(self, alarm: Alarm) -> str:
        text = self("web.acknowledged-by", by=self.person(alarm.by))
        return text + self("common.colon") + alarm.comment if alarm.comment else text

    def link_errors(self, status: Status) -> list[str]:
        """Say why each device is failing at this moment, unless an alarm says so already."""
        raised = {alarm.subject for alarm in status.alarms if alarm.kind == "link_lost"}
        return [
            self("web.link-error", device=device, why=self(f"problem.{error.kind}"))
            + self.technical_detail(error.detail)
            for device, error in status.link_errors.items()
            if device not in raised
        ]

    def control_mode(self, status: Status) -> str:
        text = self(f"mode.{status.control_mode}")
        if status.control_mode == "paused" and status.paused_until:
            return text + self("web.until", time=self.time(status.paused_until))
        if status.control_mode == "holding" and status.control_reason:
            why = self.why_stopped(status.control_reason, self("web.a-channel"))
            return text + self("web.holding-why", why=why)
        return text

    def write_result(self, result: WriteResult) -> str:
        command = result.command
        outcome = "written" if result.read_back is not None else "unconfirmed" if result.sent else "unsent"
        value = self.quantity(command.channel, command.value)
        return self(f"mark.{outcome}", channel=command.channel, value=value)
