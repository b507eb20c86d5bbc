"""Who is signed in, and how long the next guess at a password must wait. Neither outlives the daemon."""

import secrets
from collections.abc import Collection
from dataclasses import dataclass, field

from chamber.storage.users import Users

FREE_TRIES = 3
LONGEST_WAIT_S = 300
FORGET_AFTER_S = 3600
MOST_KEPT = 10_000


@dataclass(frozen=True)
class Session:
    name: str
    password_hash: str = field(repr=False)  # a new password, or removing the user, ends the session
    ends: float
    # Each action repeats it. Another site can make a browser send its cookie, but cannot read this.
    token: str = field(default_factory=secrets.token_urlsafe, repr=False)


class Sessions:
    def __init__(self, lifetime_s: float) -> None:
        self._lifetime_s = lifetime_s
        self._by_cookie: dict[str, Session] = {}

    def begin(self, name: str, users: Users, now: float) -> str:
        """Start a session, and return its cookie."""
        current = [(key, each) for key, each in self._by_cookie.items() if now < each.ends][-MOST_KEPT:]
        cookie, session = secrets.token_urlsafe(), Session(name, users.hashes[name], now + self._lifetime_s)
        self._by_cookie = dict([*current, (cookie, session)])
        return cookie

    def find(self, cookie: str, users: Users, now: float) -> Session | None:
        session = self._by_cookie.get(cookie)
        is_valid = session and now < session.ends and users.hashes.get(session.name) == session.password_hash
        return session if is_valid else None

    def end(self, cookie: str) -> None:
        self._by_cookie.pop(cookie, None)


class Throttle:
    """After a few failures under any one key, each further try waits twice as long as the last."""

    def __init__(self) -> None:
        self._failures: dict[str, list[float]] = {}  # their times, by key

    def wait_s(self, keys: Collection[str], now: float) -> float:
        ends = [
            times[-1] + min(2 ** (len(times) - FREE_TRIES + 1), LONGEST_WAIT_S)
            for key in keys
            if len(times := self._failures.get(key, [])) >= FREE_TRIES
        ]
        return max([now, *ends]) - now

    def fail(self, keys: Collection[str], now: float) -> None:
        recent = [(key, times) for key, times in self._failures.items() if now - times[-1] < FORGET_AFTER_S]
        self._failures = dict(recent[-MOST_KEPT:])
        for key in keys:
            self._failures[key] = [*self._failures.pop(key, []), now]

    def reset(self, keys: Collection[str]) -> None:
        for key in keys:
            self._failures.pop(key, None)
