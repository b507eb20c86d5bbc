"""The thread that each output runs in, away from the poll loop."""

import logging
import math
import threading
import time
from abc import ABC, abstractmethod

log = logging.getLogger(__name__)

_LAST_ATTEMPT_S = 10.0
_FIRST_RETRY_S = 1.0
_LONGEST_RETRY_S = 30.0


class Worker(ABC):
    """Calls `step` until stopped, and then for as long as it has work in hand, up to a limit."""

    def __init__(self, name: str, first_wait: float = 0.0) -> None:
        self.name = name
        self._first_wait = first_wait
        self.error = ""  # why the output is failing now
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._wake = threading.Event()
        self._give_up_at = math.inf
        self._retry_s = _FIRST_RETRY_S

    @abstractmethod
    def step(self) -> float:
        """Do a piece of work. Returns the seconds to wait before the next: 0 if there is more in hand."""

    @abstractmethod
    def close(self) -> None:
        """Runs last, in the worker's thread."""

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._wake.set()

    def ask_to_stop(self) -> None:
        self._give_up_at = min(self._give_up_at, time.monotonic() + _LAST_ATTEMPT_S)
        self.wake()

    def stop(self) -> None:
        self.ask_to_stop()
        self._thread.join(max(0.0, self._give_up_at - time.monotonic()))

    def failed(self, error: str) -> float:
        """Logs a failure once, however often it recurs, and returns how long to back off."""
        if error != self.error:
            log.warning("%s: %s", self.name, error)
        self.error = error
        wait, self._retry_s = self._retry_s, min(2 * self._retry_s, _LONGEST_RETRY_S)
        return wait

    def succeeded(self) -> None:
        if self.error:
            log.info("%s: working again", self.name)
        self.error, self._retry_s = "", _FIRST_RETRY_S

    def _run(self) -> None:
        self._wake.wait(self._first_wait)
        while time.monotonic() < self._give_up_at:
            self._wake.clear()
            is_last = self._give_up_at < math.inf
            try:
                wait = self.step()
            except Exception:
                # A fault in a copy of the record must not interrupt the record itself.
                log.exception("%s failed", self.name)
                self.error, wait = "an unexpected error", _LONGEST_RETRY_S
            if wait and is_last:
                break
            self._wake.wait(wait)
        self.close()
