"""Writes the keys of configuration.md from the text under each in the source: python -m docs.reference"""

import ast
import inspect
import json
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from chamber.config.alarms import AlarmConfig, Rule
from chamber.config.chamber import REQUIRED_FOR_AUTO, ChamberConfig, ControlConfig, ForecastConfig
from chamber.config.devices import PROTOCOLS, ChannelSettings, DeviceSettings, Flag
from chamber.config.links import PORTS
from chamber.config.outputs import InfluxConfig, MqttOutputConfig, NotifyConfig, Route
from chamber.config.root import Config, WebConfig
from chamber.config.standards import LabConfig, SamplingPlan, Standard, SteadyRule, Target
from chamber.config.table import Secret

PAGE = Path(__file__).with_name("configuration.md")
MARK = "<!-- Written by `python -m docs.reference` from here on. -->\n"
Table = type[BaseModel]


def tables() -> Iterator[tuple[str, Table]]:
    yield from {
        "## Top level": Config,
        "### A secret": Secret,
        "### `[lab]`": LabConfig,
        "### `[web]`": WebConfig,
        "### `[influxdb]`": InfluxConfig,
        "### `[mqtt]`": MqttOutputConfig,
        "### `[notify]`": NotifyConfig,
        "### `[[notify.route]]`": Route,
        "## `[[chamber]]`": ChamberConfig,
        "### `target`": Target,
        "### `[standards.NAME]`": Standard,
        "#### Its `sampling`": SamplingPlan,
        "#### Its `steady_state`": SteadyRule,
        "### `[chamber.forecast]`": ForecastConfig,
        "### `[chamber.control]`": ControlConfig,
        "## Every device": DeviceSettings,
        "### Every channel": ChannelSettings,
    }.items()
    for protocol, (device, channel) in PROTOCOLS.items():
        schemes = [scheme for scheme in PORTS if scheme.startswith(protocol)]
        yield f"### {', '.join(f'`{scheme}`' for scheme in schemes)}", device
        yield "Its channels:", channel
    yield "### A Modbus flag", Flag
    yield "## Alarms\n\nEach kind has a table, `[chamber.alarms.KIND]`.", Rule


def descriptions(table: Table) -> dict[str, str]:
    texts: dict[str, str] = {}
    for owner in reversed(table.__mro__):
        if owner.__module__.startswith("chamber."):
            definition = ast.parse(inspect.getsource(owner)).body[0]
            for key, text in pairwise(ast.iter_child_nodes(definition)):
                if isinstance(key, ast.AnnAssign) and isinstance(text, ast.Expr):
                    texts[ast.unparse(key.target)] = ast.literal_eval(text.value)
    return texts


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = None if field.default_factory or isinstance(field.default, BaseModel) else field.default
    return "" if value in (None, (), "") else f"`{json.dumps(to_jsonable_python(value))}`"


def _section(heading: str, table: Table, told: set[str]) -> str:
    """A key that an earlier table has in just the same way is only named."""
    texts, rows, known = descriptions(table), [], []
    for name, field in table.model_fields.items():
        choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
        one_of = f" One of {', '.join(f'`{choice}`' for choice in choices)}." if choices else ""
        is_for_auto = table is ControlConfig and name in REQUIRED_FOR_AUTO
        default = "required for `auto`" if is_for_auto else _default(field)
        row = f"| `{field.alias or name}` | {default} | {texts[name]}{one_of} |"
        if row not in told:
            rows.append(row)
        elif name not in DeviceSettings.model_fields | ChannelSettings.model_fields:
            known.append(f"`{name}`")
        told.add(row)
    grid = "\n".join(["| Key | Default | Meaning |", "|---|---|---|", *rows]) if rows else ""
    return "\n\n".join(filter(None, [heading, grid, known and f"As above: {', '.join(known)}."]))


def _alarm_kinds() -> str:
    rows = ["| Kind | Other defaults, and keys of its own |", "|---|---|"]
    for kind, rule in AlarmConfig():
        texts = descriptions(type(rule))
        own = [
            f"`{key} = {value}`." + ("" if key in Rule.model_fields else f" {texts[key]}")
            for key, value in rule
            if value != getattr(Rule(), key, None)
        ]
        if own:
            rows.append(f"| `{kind}` | {' '.join(own)} |")
    return "\n".join(rows)


def page() -> str:
    told: set[str] = set()
    sections = [_section(heading, table, told) for heading, table in tables()]
    by_hand = PAGE.read_text(encoding="utf-8").partition(MARK)[0]
    return by_hand + "\n".join([MARK, "\n\n".join([*sections, _alarm_kinds()]), ""])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
