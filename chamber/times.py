"""How times are shown."""

from datetime import datetime, tzinfo


def iso(time: float, zone: tzinfo | None = None) -> str:
    """ISO 8601 with an offset, in `zone` or else the computer's own."""
    return datetime.fromtimestamp(time, zone).astimezone(zone).isoformat(timespec="seconds")
