"""Calls a URL for as long as polling goes on, so that a service elsewhere notices when it stops."""

from collections.abc import Callable
from http.client import HTTPException
from urllib.error import HTTPError, URLError
from urllib.request import Request, urlopen

from chamber.config.links import parse_url
from chamber.config.outputs import HTTP_PORTS, NotifyConfig, revealed
from chamber.config.table import Secret
from chamber.devices.network import diagnose
from chamber.outputs.worker import Worker
from forecasting.errors import InputError

_TIMEOUT_S = 10
_RETRY_S = 60  # the first call waits this long too, so a daemon that keeps crashing never counts as alive
_IDLE_S = 3600.0


class Heartbeat(Worker):
    """Calls the URL when the poll loop's `tick` makes a call due. A missed call is not made up for."""

    def __init__(self, config: NotifyConfig, now: Callable[[], int], speed: float) -> None:
        super().__init__("notify.heartbeat", now, speed)
        self._url = heartbeat_url(config.heartbeat or "")
        self._interval_s = 60 * config.heartbeat_minutes
        self._pause_s = _RETRY_S
        self._last_beat: int | None = None
        self._is_due = False

    def tick(self, now: int) -> None:
        if self._last_beat is None:
            self._last_beat = now
        if not self.is_recent(self._last_beat, self._pause_s):
            self._last_beat, self._is_due = now, True
            self.wake()

    def step(self) -> float:
        if self._is_due:
            self._is_due = False
            error = beat(self._url)
            self._pause_s = _RETRY_S if error else self._interval_s
            if error:
                self.failed(error)
            else:
                self.succeeded()
        return _IDLE_S


def heartbeat_url(entry: Secret | str) -> str:
    url = revealed(entry)
    try:
        parse_url(url.partition("?")[0], HTTP_PORTS, allow_path=True)
        is_usable = url.isascii() and url.isprintable() and " " not in url
    except ValueError:
        is_usable = False
    if not is_usable:
        raise InputError(
            "notify.heartbeat is not a URL that can be called. Write it as https://HOST/PATH, with no login, "
            "and percent-encode spaces and whatever is not ASCII."
        )
    return url


def beat(url: str) -> str:
    """Call the URL once. Return why that failed, if it did, without the URL, which is a secret."""
    try:
        urlopen(Request(url, headers={"User-Agent": "chamber-companion"}), timeout=_TIMEOUT_S).close()
    except HTTPError as error:
        error.close()
        return f"HTTP {error.code}"
    except URLError as error:
        return f"cannot connect: {diagnose(error.reason).detail}"
    except (OSError, HTTPException):
        return "no proper answer"
    return ""
