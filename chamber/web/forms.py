"""Parses what a person has typed into one of the page's forms."""

import asyncio
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Self
from urllib.parse import parse_qsl

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from chamber.times import AmbiguousTime, parse_time
from chamber.web.words import PageWording
from forecasting.errors import InputError

MOST_BYTES = 64_000  # the longest note fits, in any script
_TIMEOUT_S = 20


@dataclass(frozen=True)
class Form:
    """Reads the fields of a form or a query. An empty field is None or, for text, the empty string."""

    fields: Mapping[str, str]
    say: PageWording

    @classmethod
    async def read(cls, request: Request, say: PageWording) -> Self:
        body = b""
        try:
            async with asyncio.timeout(_TIMEOUT_S):
                async for chunk in request.stream():
                    if len(body := body + chunk) > MOST_BYTES:
                        raise HTTPException(413, say("web-refusal.too-large", most=MOST_BYTES // 1000))
            return cls(dict(parse_qsl(body.decode(), errors="strict")), say)
        except (UnicodeDecodeError, TimeoutError, ClientDisconnect):
            raise InputError(say("web-refusal.unreadable")) from None

    def text(self, name: str) -> str:
        return self.fields.get(name, "").replace("\r\n", "\n").strip()

    def is_given(self, name: str) -> bool:
        return name in self.fields

    def number(self, name: str, label: str = "") -> float | None:
        if not (text := self.text(name)):
            return None
        try:
            number = float(text)
        except ValueError:
            number = math.nan
        if not abs(number) <= 1e12:
            raise self._refusal("not-a-number", name, label)
        return number

    def required_number(self, name: str) -> float:
        if (number := self.number(name)) is None:
            raise self._refusal("not-a-number", name)
        return number

    def integer(self, name: str) -> int | None:
        number = self.number(name)
        if number is not None and not number.is_integer():
            raise self._refusal("not-whole", name)
        return None if number is None else int(number)

    def time(self, name: str, choose: Callable[[list[int]], int] | None = None) -> int | None:
        """Read a time in the lab's zone, unless it has an offset. `choose` picks in an hour that repeats."""
        try:
            return parse_time(self.text(name), self.say.zone, name) if self.text(name) else None
        except AmbiguousTime as error:
            if choose is None:
                raise self._refusal("ambiguous-time", name) from None
            return choose(error.candidates)
        except InputError:
            raise self._refusal("not-a-time", name) from None

    def _refusal(self, key: str, name: str, label: str = "") -> InputError:
        return InputError(self.say(f"web-refusal.{key}", what=label or self.say(f"label.{name}")))
