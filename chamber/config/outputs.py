"""The [influxdb], [mqtt] and [notify] tables."""

from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from chamber.config.links import BrokerLogin, one_topic, parse_url
from chamber.config.table import LocalPath, Secret, Table


def _http_url(url: str) -> str:
    parse_url(url, {"http": 80, "https": 443}, allow_path=True)
    return url.rstrip("/")


class InfluxConfig(Table):
    url: Annotated[str, AfterValidator(_http_url)]
    bucket: str = Field(default="chamber", min_length=1)  # on InfluxDB 1 and 3, the database
    org: str = "-"
    token: Secret | None = None  # on InfluxDB 1, "user:password"
    ca_file: LocalPath | None = None
    timeout: float = Field(default=10.0, gt=0, le=300)


class MqttOutputConfig(BrokerLogin):
    prefix: Annotated[str, AfterValidator(one_topic)] = "chamber"


def _table_as_secret(entry: object, info: ValidationInfo) -> object:
    """Left to the union, a mistake would be reported twice, under pydantic's names for its members."""
    return entry if isinstance(entry, str) else Secret.model_validate(entry, context=info.context)


class NotifyConfig(Table):
    """Apprise destinations. Most of their URLs hold a password or token, and so come as a Secret."""

    urls: tuple[Annotated[Secret | str, BeforeValidator(_table_as_secret)], ...] = Field(repr=False)

    @model_validator(mode="after")
    def _has_a_destination(self) -> Self:
        if not self.urls:
            raise ValueError("list at least one destination in urls, or remove the table")
        return self
