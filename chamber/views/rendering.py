"""Turns views into HTML and JSON."""

import math
import re
from dataclasses import is_dataclass
from datetime import datetime, tzinfo
from functools import cache
from typing import Any

import numpy as np
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from numpy.typing import ArrayLike
from pydantic import BaseModel

from chamber.channels import REFERENCE_OF, RH, TEMP, unit
from chamber.series import Integers
from chamber.times import iso
from chamber.wording import Wording

# Fields that hold a time, which JSON gives in ISO 8601.
TIME_FIELDS = frozenset(
    {"time", "start", "end", "started", "stopped", "made", "issued", "target", "since", "expected"}
    | {"stable_since", "ready_at", "ready_with", "ready_without", "paused_until", "until"}
    | {"effective", "settle_by", "valid_from", "overdue_from"}
)
_TIME = re.compile(r"\d{4}-\d\d-\d\d(T[\d:]{8}[+-][\d:]{5})?")


@cache
def templates_of(*packages: str) -> Environment:
    """Load each package's folder `templates`. Every value that a template is given is escaped."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(each) for each in packages]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(whole_times=_whole_times, css_text=_css_text)
    environment.globals.update(RH=RH, TEMP=TEMP, unit=unit, REFERENCES=tuple(REFERENCE_OF.values()))
    return environment


def _whole_times(text: str) -> Markup:
    """Keep a line from breaking within a time."""
    return Markup(_TIME.sub(r"<time>\g<0></time>", str(escape(text))))


def _css_text(text: str) -> str:
    return "".join(f"\\{ord(each):06x}" for each in text)


def axis_times(times: ArrayLike, first: int, zone: tzinfo | None) -> tuple[Integers, str]:
    """Return times for a chart, and their zone's name. All take the offset of `first`, so that none jumps."""
    start = datetime.fromisoformat(iso(first, zone))
    elapsed = (np.asarray(times, np.int64) - first).astype("timedelta64[s]")
    return np.asarray(np.datetime64(start.replace(tzinfo=None)) + elapsed), start.tzname() or ""


def to_html(template: str, say: Wording, **context: object) -> str:
    return templates_of("chamber.views").get_template(template).render(say=say, **context)


def to_plain(value: Any, zone: tzinfo | None, field: str = "") -> Any:
    """Convert a value to the lists, dicts and scalars that json.dumps takes."""
    if isinstance(value, float):
        return round(value, 6) if math.isfinite(value) else None
    if isinstance(value, int) and field in TIME_FIELDS:
        return iso(value, zone)
    if isinstance(value, BaseModel):
        value = dict(value)
    elif is_dataclass(value):
        value = fields_of(value)
    if isinstance(value, dict):
        return {key: to_plain(item, zone, key) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_plain(item, zone, field) for item in value]
    return value


def fields_of(record: Any) -> dict[str, Any]:
    """Return a dataclass's fields by name. Unlike dataclasses.asdict, this copies nothing."""
    return {name: getattr(record, name) for name in record.__dataclass_fields__}
