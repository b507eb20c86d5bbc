"""Runs a request's work in a thread, so that it delays neither the polling nor the server's loop."""

import asyncio
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import ParamSpec, TypeVar

from chamber.storage.store import Store
from forecasting.errors import InputError

Given = ParamSpec("Given")
Value = TypeVar("Value")


class SerialWorker:
    """Runs one piece of work at a time, however many requests are waiting."""

    def __init__(self) -> None:
        self._lock = asyncio.Lock()

    async def run(self, work: Callable[Given, Value], *given: Given.args, **named: Given.kwargs) -> Value:
        async with self._lock:
            return await asyncio.to_thread(work, *given, **named)


def try_store(data_dir: Path, work: Callable[[Store], Value]) -> Value | None:
    """Return None if the store cannot be used, so that live readings and alarms are still shown."""
    try:
        with Store.open(data_dir) as store:
            return work(store)
    except (InputError, sqlite3.DatabaseError):
        return None
