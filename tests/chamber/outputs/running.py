"""Outputs as the daemon runs them."""

import sqlite3
from contextlib import contextmanager

from chamber.config.load import load_config
from chamber.storage.store import Store
from tests.chamber.samples import write_config


def configured(folder, tables):
    return load_config(write_config(folder, tables))


@contextmanager
def running(output):
    output.start()
    try:
        yield output
    finally:
        output.stop()


@contextmanager
def full_disk(monkeypatch):
    def fail(*_):
        raise sqlite3.OperationalError("database or disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(Store, "save_state", fail)
        yield
