"""Runs each output in a thread of its own, away from the poll loop."""

import logging
import math
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable

from chamber.records import Trouble

log = logging.getLogger(__name__)

# These are real seconds.
_STOP_TIMEOUT_S = 10.0
_FIRST_RETRY_S = 1.0
_MAX_RETRY_S = 30.0
_MIN_WAIT_S = 0.2
_STUCK_S = 600.0
_SLOW_FAILURE_S = 0.25
# This is on the record's clock, by which alarms are judged once a minute.
_CRASH_SHOWN_S = 120


class Worker(ABC):
    """A worker calls `step` until it is stopped. It then finishes its pending work, up to a time limit."""

    def __init__(self, name: str, now: Callable[[], int], speed: float, first_wait_s: float = 0.0) -> None:
        self.name = name
        self.now = now  # the record's clock
        self.error = ""  # why the output is failing now
        self.failing_since: int | None = None
        self._speed = speed
        first_wait = self.real_seconds(first_wait_s)
        self._thread = threading.Thread(target=self._run, args=[first_wait], name=name, daemon=True)
        self._stepping = threading.Lock()
        self._wake = threading.Event()
        self._stop_by = math.inf
        self._retry_s = _FIRST_RETRY_S
        self._step_began = math.inf
        self._step_duration = 0.0
        self._crash = ""
        self._crashed_at: int | None = None

    @abstractmethod
    def step(self) -> float:
        """Do some work. Return the seconds to wait before the next step, or 0 if more work is pending."""

    def close(self) -> None:  # noqa: B027
        """Release resources. This runs last, in the worker's thread."""

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._wake.set()

    def settle(self) -> None:
        """Do the pending work now, in the caller's thread, unless the other end is slow to fail."""
        if not (self.error and self._step_duration > _SLOW_FAILURE_S):
            self._do_pending_work()

    def ask_to_stop(self) -> None:
        self._stop_by = min(self._stop_by, time.monotonic() + _STOP_TIMEOUT_S)
        self.wake()

    def stop(self) -> None:
        self.ask_to_stop()
        self._thread.join(max(0.0, self._stop_by - time.monotonic()))

    def supervise(self) -> Trouble | None:
        """Report a hang or a recent crash. Call this from another thread."""
        if time.monotonic() - self._step_began > _STUCK_S:
            self.failed("it hangs")
            return Trouble("output_failed", "stuck", self.name)
        if self.is_recent(self._crashed_at, _CRASH_SHOWN_S):
            return Trouble("output_failed", "crashed", self.name, self._crash)
        return None

    def trouble_after(self, grace_s: int, reason: str) -> Trouble | None:
        """Report a failure that has lasted for `grace_s`."""
        since, error = self.failing_since, self.error
        if since is None or self.is_recent(since, grace_s):
            return None
        return Trouble("output_failed", reason, self.name, error)

    def is_recent(self, moment: int | None, seconds: int) -> bool:
        """Return whether the moment is within `seconds` of now.

        One far in the future is not, so that putting the clock back prolongs no wait.
        """
        return moment is not None and abs(self.now() - moment) < seconds

    def real_seconds(self, seconds: float) -> float:
        """Convert a wait on the record's clock, which may be accelerated, to real time."""
        return max(seconds / self._speed, min(seconds, _MIN_WAIT_S))

    def failed(self, error: str) -> float:
        """Log a failure once, however often it recurs, and return how long to back off."""
        if error != self.error:
            log.warning("%s: %s", self.name, error)
        self.error = error
        if self.failing_since is None:
            self.failing_since = self.now()
        wait, self._retry_s = self._retry_s, min(2 * self._retry_s, _MAX_RETRY_S)
        return self.real_seconds(wait)

    def crashed(self, error: Exception) -> float:
        """Note a bug, which must not interrupt the recording, and return how long to back off."""
        self._crash, self._crashed_at = type(error).__name__, self.now()
        if not self.error.endswith(self._crash):
            log.error("%s failed", self.name, exc_info=error)
        return self.failed(f"an internal error: {self._crash}")

    def succeeded(self) -> None:
        if self.error:
            log.info("%s: working again", self.name)
        self.failing_since, self.error, self._retry_s = None, "", _FIRST_RETRY_S

    def _run(self, wait: float) -> None:
        is_last = False
        while not is_last:
            self._wake.wait(wait)
            self._wake.clear()
            is_last = self._stop_by < math.inf
            wait = self._do_pending_work()
        self.close()

    def _do_pending_work(self) -> float:
        wait = 0.0
        with self._stepping:
            while not wait and time.monotonic() < self._stop_by:
                self._step_began = time.monotonic()
                try:
                    wait = self.step()
                except Exception as error:
                    wait = self.crashed(error)
                self._step_duration, self._step_began = time.monotonic() - self._step_began, math.inf
        return wait
