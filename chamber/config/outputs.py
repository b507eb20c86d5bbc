"""Declares `[influxdb]`, `[mqtt]` and `[notify]`."""

from collections.abc import Sequence
from datetime import time
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from chamber.config.alarms import DAEMON_KINDS, WARNINGS
from chamber.config.links import BrokerLogin, one_topic, parse_url
from chamber.config.table import ConfigTable, LocalPath, Secret

HTTP_PORTS = {"http": 80, "https": 443}


def _http_url(url: str) -> str:
    parse_url(url, HTTP_PORTS, allow_path=True)
    return url.rstrip("/")


class InfluxConfig(ConfigTable):
    url: Annotated[str, AfterValidator(_http_url)]
    """The server: http://HOST:PORT, or https:// for TLS."""
    bucket: str = Field(default="chamber", min_length=1)
    """The bucket, or on InfluxDB 1 and 3 the database. Create it first."""
    org: str = "-"
    """The organisation, which only InfluxDB 2 needs."""
    token: Secret | None = None
    """Where the token is kept. On InfluxDB 1 it is `user:password`."""
    ca_file: LocalPath | None = None
    """The certificates to trust, in PEM; by default the system's."""
    timeout: float = Field(default=10.0, gt=0, le=300)
    """Seconds for one request."""


class MqttOutputConfig(BrokerLogin):
    prefix: Annotated[str, AfterValidator(one_topic)] = "chamber"
    """The start of every topic."""


def _table_as_secret(entry: object, info: ValidationInfo) -> object:
    """Validate a table as a Secret, since the union would report each mistake twice, in pydantic's terms."""
    if isinstance(entry, dict) and any("://" in str(each) for each in entry.values()):
        # The error about a missing file or variable would quote it.
        raise ValueError("write the URL as plain text, or name the file or variable that holds it")
    return entry if isinstance(entry, str) else Secret.model_validate(entry, context=info.context)


# Most of these hold a password or token, and so come as a Secret.
Url = Annotated[Secret | str, BeforeValidator(_table_as_secret)]


def revealed(url: Secret | str) -> str:
    return url if isinstance(url, str) else url.reveal()


def _time_of_day(value: object) -> time:
    try:
        parsed = time.fromisoformat(value.zfill(5)) if isinstance(value, str) else value
    except ValueError:
        parsed = None
    if not isinstance(parsed, time) or parsed.tzinfo:
        raise ValueError('write a time of day, such as "08:00"')
    return parsed


class Route(ConfigTable):
    """A route says who is told about what. Each list holds Apprise URLs, as text or as secrets."""

    urls: tuple[Url, ...] = Field(default=(), repr=False)
    """These destinations are told at once."""
    escalate_to: tuple[Url, ...] = Field(default=(), repr=False)
    """These are told of an alarm that is unacknowledged after `escalate_minutes`, and of its changes."""
    chambers: tuple[str, ...] = ()
    """Only these chambers; by default all. Trouble in the daemon itself concerns every chamber."""
    severity: Literal["alarm", "warning"] | None = None
    """Only alarms, or only warnings; by default both."""

    def includes(self, chamber: str) -> bool:
        return not self.chambers or chamber in self.chambers

    def covers(self, chamber: str, kind: str) -> bool:
        severity = "warning" if kind in WARNINGS else "alarm"
        return self.severity in (None, severity) and (kind in DAEMON_KINDS or self.includes(chamber))

    @property
    def gets_summary(self) -> bool:
        return bool(self.urls) and self.severity != "alarm"

    @model_validator(mode="after")
    def _has_something_to_escalate(self) -> Self:
        if self.escalate_to and self.severity == "warning":
            raise ValueError("warnings are not escalated: remove escalate_to or severity")
        return self


class NotifyConfig(Route):
    route: tuple[Route, ...] = ()
    """Further lists, each a [[notify.route]]. A destination on several gets each message once."""
    remind_minutes: int = Field(default=60, ge=0, le=10_080)
    """An unacknowledged alarm is repeated this often, and a warning a quarter as often. 0 turns it off."""
    escalate_minutes: int = Field(default=30, ge=1, le=10_080)
    """How long an alarm may go unacknowledged before `escalate_to` is told."""
    summary_at: Annotated[time, BeforeValidator(_time_of_day)] | None = None
    """The time of a daily summary, in `timezone`. It goes to every `urls` that is not for alarms only."""
    check_minutes: int = Field(default=15, ge=0, le=10_080)
    """The daemon checks this often that each destination can be reached, with no message. 0 turns it off."""
    heartbeat: Url | None = Field(default=None, repr=False)
    """A URL to GET while polling goes on, so that a service elsewhere notices when it stops."""
    heartbeat_minutes: int = Field(default=5, ge=1, le=1440)
    """The heartbeat is called this often."""

    def routes(self) -> dict[str, Route]:
        """Return the routes by their names in the file."""
        return {"notify": self} | {f"notify.route[{n}]": each for n, each in enumerate(self.route, 1)}

    def check_against(self, chambers: Sequence[str]) -> None:
        """Refuse a misspelt or forgotten chamber, whose alarms would go to nobody."""
        routes = self.routes()
        for name, route in routes.items():
            if unknown := [each for each in route.chambers if each not in chambers]:
                raise ValueError(f"there is no chamber {unknown[0]!r}; mend {name}.chambers")
        told = [route for route in routes.values() if route.urls]
        for chamber in chambers if told else ():
            if not any(route.covers(chamber, "out_of_tolerance") for route in told):
                raise ValueError(
                    f"nobody would hear the alarms of {chamber!r}; give [notify] a route for it or for all"
                )

    @model_validator(mode="after")
    def _has_a_destination(self) -> Self:
        routes = self.routes().values()
        if not all(each.urls or each.escalate_to for each in self.route):
            raise ValueError("list at least one destination in each route's urls, or remove the route")
        only_beats = self.heartbeat is not None and not any(each.escalate_to for each in routes)
        if not (any(each.urls for each in routes) or only_beats):
            raise ValueError("list at least one destination in urls, or remove the table")
        if self.summary_at is not None and not any(each.gets_summary for each in routes):
            raise ValueError("nobody would get the summary: list a destination that is not for alarms only")
        if not any(each.escalate_to for each in routes):
            self.refuse_keys({"escalate_minutes"}, "without escalate_to")
        if self.heartbeat is None:
            self.refuse_keys({"heartbeat_minutes"}, "without heartbeat")
        return self
