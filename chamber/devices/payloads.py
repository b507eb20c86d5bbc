"""Reads numbers and times out of MQTT payloads."""

import json
import re
from contextlib import suppress
from datetime import datetime, tzinfo
from functools import cache

from chamber.devices.device import BadReadingError

# Later than this as seconds is the year 5138, so the number must be in a finer unit.
_LATEST_SECOND = 1e11
# A string, to be left alone, or what C prints for a failed sensor, which JSON does not allow.
_STRING_OR_NAN = re.compile(
    rb'("(?:[^"\\]|\\.)*+"?)|[-+]?\b(?:nan|inf|infinity)\b', re.IGNORECASE | re.DOTALL
)
# One step of a path: a key in quotes within brackets, or else whatever lies between dots and brackets.
_STEP = re.compile(r"""\['([^']*)'\]|\["([^"]*)"\]|([^.\[\]]+)""")
_SWITCH_WORDS = {"on": 1.0, "off": 0.0, "open": 1.0, "closed": 0.0, "true": 1.0, "false": 0.0}


def parse(payload: bytes) -> object:
    """Return the payload's JSON, or else its text."""
    payload = payload.rstrip(b"\0")  # C programs often send a string's terminator too
    with suppress(ValueError, RecursionError):
        return json.loads(payload)
    with suppress(ValueError, RecursionError):
        return json.loads(_STRING_OR_NAN.sub(lambda found: found[1] or b"null", payload))
    return payload.decode(errors="replace")


@cache
def steps(path: str) -> tuple[str, ...]:
    return tuple("".join(alternatives) for alternatives in _STEP.findall(path.removeprefix("$")))


def follow(document: object, path: str) -> object:
    """Return the value at a path such as `sensors.0.rh`, `$.sensors[0].rh` or `$['box.air'].rh`."""
    if isinstance(document, dict) and path in document:
        return document[path]
    key = ""
    for step in steps(path):
        key += step
        if isinstance(document, dict) and key in document:
            document, key = document[key], ""
        elif isinstance(document, list) and key.isdecimal() and int(key) < len(document):
            document, key = document[int(key)], ""
        else:
            key += "."  # the dot may belong to the key
    if key:
        raise BadReadingError(f"the payload has nothing at {path}", "no_data")
    return document


def field(payload: bytes, position: int, separator: str) -> str:
    """Return one field of a line of text, counted from 1. A comma within a field is a decimal mark."""
    text = payload.decode("utf-8-sig", errors="replace").strip("\0\r\n")
    fields = text.split(None if separator == " " else separator)
    if position > len(fields):
        raise BadReadingError(f"the payload has no field {position}", "no_data")
    return fields[position - 1].strip(' "').replace(",", ".")


def number(value: object) -> float:
    """Read a number, a number in quotes, or a switch's two states as 1 and 0. A null is NaN."""
    if value is None:
        return float("nan")
    if isinstance(value, dict | list):
        raise BadReadingError("the payload holds several values; choose one with json_path")
    if isinstance(value, str) and (state := _SWITCH_WORDS.get(value.strip().lower())) is not None:
        return state
    try:
        return float(value)  # type: ignore[arg-type]
    except (ValueError, OverflowError):
        raise BadReadingError(
            "the value is not a number; if it holds several, choose one with field"
        ) from None


def epoch_seconds(value: object, zone: tzinfo | None, now: float) -> float:
    """Read epoch seconds or a finer unit, or ISO 8601, which without an offset is in `zone`."""
    with suppress(BadReadingError):
        stamp = number(value)
        return next((stamp / unit for unit in (1, 1e3, 1e6) if stamp / unit < _LATEST_SECOND), stamp / 1e9)
    try:
        written = datetime.fromisoformat(str(value).replace("/", "-"))
        # When the clocks go back an hour comes twice, and a fresh message is from the nearer one.
        both = (written.replace(tzinfo=written.tzinfo or zone, fold=fold).timestamp() for fold in (0, 1))
        return min(both, key=lambda stamp: abs(stamp - now))
    except (ValueError, OverflowError):
        raise BadReadingError("the payload's time is neither ISO 8601 nor epoch seconds") from None
