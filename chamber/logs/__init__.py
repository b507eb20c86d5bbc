"""Humidity logs from any logger or panel, read into channels. `reader.read_log` is the way in."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from chamber.logs.reader import Log, read_log

__all__ = ["Log", "read_log"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that a command can take LogOptions without waiting for pandas.
    if name not in __all__:
        raise AttributeError(name)
    from chamber.logs import reader

    return getattr(reader, name)
