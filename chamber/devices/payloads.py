"""Numbers and times out of MQTT payloads."""

import json
from datetime import datetime

from chamber.devices.errors import BadReadingError

# Later than this as seconds is the year 5138, so the number must be in milliseconds.
_MILLISECONDS_FROM = 1e11


def parse(payload: bytes) -> object:
    """The payload's JSON, or else its text."""
    try:
        return json.loads(payload)
    except (ValueError, RecursionError):
        return payload.decode(errors="replace")


def follow(document: object, path: str) -> object:
    """The value at a path such as `sensors.0.rh`, which may also be written `$.sensors[0].rh`."""
    if isinstance(document, dict) and path in document:
        return document[path]
    for step in path.removeprefix("$").replace("[", ".").replace("]", "").strip(".").split("."):
        if isinstance(document, dict) and step in document:
            document = document[step]
        elif isinstance(document, list) and step.isdecimal() and int(step) < len(document):
            document = document[int(step)]
        else:
            raise BadReadingError(f"the payload has nothing at {path}")
    return document


def number(value: object) -> float:
    """A number, a number in quotes, or true and false as 1 and 0. A null is NaN."""
    if value is None:
        return float("nan")
    if isinstance(value, dict | list):
        raise BadReadingError("the payload holds several values; choose one with json_path")
    try:
        return float(value)  # type: ignore[arg-type]
    except (ValueError, OverflowError):
        raise BadReadingError("the value is not a number") from None


def epoch_seconds(value: object) -> float:
    """Epoch seconds or milliseconds, or ISO 8601, which without an offset is this computer's local time."""
    try:
        stamp = number(value)
    except BadReadingError:
        try:
            return datetime.fromisoformat(str(value)).timestamp()
        except (ValueError, OverflowError):
            raise BadReadingError("the payload's time is neither ISO 8601 nor epoch seconds") from None
    return stamp / 1000 if stamp >= _MILLISECONDS_FROM else stamp
