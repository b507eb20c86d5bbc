"""Signs users in and out, and checks every request. No sign-in outlives the daemon."""

import logging
import math
import secrets
from asyncio import to_thread, wrap_future
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from time import monotonic

from starlette.background import BackgroundTask
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from chamber.config.root import Config
from chamber.storage.store import DAEMON, try_store
from chamber.storage.trail import BY_DAEMON, add_entry
from chamber.storage.users import LONGEST_NAME, Users, normalised_name, read_users
from chamber.web import connection
from chamber.web.forms import Form
from chamber.web.words import PageWording, language_of

log = logging.getLogger(__name__)

TOKEN_HEADER = "x-chamber-token"
FREE_TRIES = 3
LONGEST_WAIT_S = 300
FORGET_AFTER_S = 3600
MOST_KEPT = 10_000  # sessions, or names and addresses that have failed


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
    """A throttle slows guessing. After a few failures under one key, each try waits twice as long."""

    def __init__(self) -> None:
        self._failures: dict[str, list[float]] = {}  # their times, by key

    def wait_s(self, keys: Collection[str], now: float) -> float:
        ends = [
            times[-1] + min(2 ** (len(times) - FREE_TRIES + 1), LONGEST_WAIT_S)
            for key in keys
            if len(times := self._failures.get(key, [])) >= FREE_TRIES
        ]
        return max([now, *ends]) - now

    def add_failure(self, keys: Collection[str], now: float) -> None:
        recent = [(key, times) for key, times in self._failures.items() if now - times[-1] < FORGET_AFTER_S]
        self._failures = dict(recent[-MOST_KEPT:])
        for key in keys:
            self._failures[key] = [*self._failures.pop(key, []), now]

    def reset(self, keys: Collection[str]) -> None:
        for key in keys:
            self._failures.pop(key, None)


@dataclass(frozen=True)
class Visitor:
    """Says who has sent a request, and what they may do."""

    say: PageWording
    session: Session | None
    users: Users
    is_private: bool  # a password could travel unseen
    may_read: bool

    @property
    def may_approve(self) -> bool:
        return self.session is not None and self.users.may_approve(self.session.name)

    @property
    def can_sign_in(self) -> bool:
        return bool(self.users.hashes) and self.is_private


class AccessControl:
    def __init__(self, config: Config) -> None:
        self._config, self._web = config, config.web
        self._users = Users()  # the last that were read, in case the store cannot be read
        self._sessions, self._throttle = Sessions(60 * config.web.sign_in_minutes), Throttle()
        self._reading, self._hashing = ThreadPoolExecutor(1), ThreadPoolExecutor(1)

    async def visitor(self, request: Request) -> Visitor:
        stored = await wrap_future(self._reading.submit(try_store, self._config.data_dir, read_users))
        self._users = stored or self._users
        is_private = connection.is_private(request, self._web)
        cookie = request.cookies.get(_cookie_name(request), "") if is_private else ""
        session = self._sessions.find(cookie, self._users, monotonic())
        say = PageWording.of(self._config, language=language_of(request))
        may_read = session is not None or not self._web.sign_in_to_read
        return Visitor(say, session, self._users, is_private, may_read)

    async def authorise_reading(self, request: Request) -> Form:
        """Return the query of a visitor who may read."""
        visitor = await self.visitor(request)
        if not visitor.may_read:
            raise HTTPException(401, visitor.say("web-refusal.signed-out"))
        return Form({**request.query_params, **request.path_params}, visitor.say)

    async def authorise_action(self, request: Request) -> tuple[str, Form]:
        """Return the name of the user who asks for an action, and the form that they filled in."""
        visitor = await self._check_post(request)
        say, session = visitor.say, visitor.session
        if session is None:
            raise HTTPException(401, say("web-refusal.signed-out"))
        if not secrets.compare_digest(request.headers.get(TOKEN_HEADER, "").encode(), session.token.encode()):
            raise HTTPException(403, say("web-refusal.other-site"))
        return session.name, await Form.read(request, say)

    async def sign_in(self, request: Request) -> Response:
        say = (await self._check_post(request)).say
        form, users = await Form.read(request, say), self._users
        address = connection.client_address(request, self._web)
        keys = f"address {address}", f"name {normalised_name(form.text('name'))[:LONGEST_NAME]}"
        if wait_s := math.ceil(self._throttle.wait_s(keys, monotonic())):
            message = say("web-refusal.wait", duration=say.duration(wait_s))
            raise HTTPException(429, message, {"Retry-After": str(wait_s)})
        self._throttle.add_failure(keys, monotonic())  # counted first, so that parallel tries count too
        typed, password = form.text("name"), form.fields.get("password", "")
        name = await wrap_future(self._hashing.submit(users.check, typed, password))
        if name is None:
            # Not the name, which may be a password typed in the wrong box.
            log.warning("A sign-in from %r failed.", address)
            # Entered after the answer, whose timing must not show whether the user exists.
            refusal = PlainTextResponse(say("refusal.wrong-password"), 401)
            if known := users.find(typed):
                refusal.background = BackgroundTask(
                    self._add_to_trail, "sign-in-failed", BY_DAEMON, known, address
                )
            return refusal
        log.info("%s signed in from %r.", name, address)
        await to_thread(self._add_to_trail, "sign-in", name, name, address)
        self._throttle.reset(keys)
        self._sessions.end(request.cookies.get(_cookie_name(request), ""))
        response = PlainTextResponse(say("web.signed-in", name=name))
        response.set_cookie(
            _cookie_name(request),
            self._sessions.begin(name, users, monotonic()),
            secure=connection.is_encrypted(request, self._web),
            httponly=True,
            samesite="strict",
        )
        return response

    async def sign_out(self, request: Request) -> Response:
        name, form = await self.authorise_action(request)
        address = connection.client_address(request, self._web)
        await to_thread(self._add_to_trail, "sign-out", name, name, address)
        self._sessions.end(request.cookies[_cookie_name(request)])
        response = PlainTextResponse(form.say("web.signed-out"))
        response.delete_cookie(_cookie_name(request))
        return response

    def _add_to_trail(self, action: str, by: str, name: str, address: str) -> None:
        """Make the entry if possible. A store that cannot be written must not keep people from alarms."""
        data = {"name": name, "address": address}
        try_store(self._config.data_dir, lambda store: add_entry(store, DAEMON, action, by, data))

    async def _check_post(self, request: Request) -> Visitor:
        visitor = await self.visitor(request)
        if connection.is_from_another_site(request, self._web):
            raise HTTPException(403, visitor.say("web-refusal.other-site"))
        if not visitor.can_sign_in:
            raise HTTPException(403, visitor.say("web.not-private" if self._users.hashes else "web.no-users"))
        return visitor


def _cookie_name(request: Request) -> str:
    """Name the cookie by port: browsers share cookies between ports, and a computer may run two daemons."""
    _, port = request.scope["server"]
    return f"chamber-{port}"
