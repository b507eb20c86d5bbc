import sqlite3

import pytest

from chamber.records import Request
from chamber.runtime import inbox
from chamber.storage.store import Store


def test_a_request_is_collected_once_even_if_the_store_fails_at_the_first_try(tmp_path, monkeypatch):
    def fail(_):
        raise sqlite3.OperationalError("disk I/O error")

    with Store.create(tmp_path) as store, Store.open(tmp_path) as other:
        daemons = inbox.Inbox(store, [])
        other.request("a", Request("pause"))
        with monkeypatch.context() as patched, pytest.raises(sqlite3.OperationalError):
            patched.setattr(inbox, "current_versions", fail)
            daemons.collect()
        assert [request.action for _, _, request in daemons.collect().requests] == ["pause"]
        other.save_state("a", "any", 1)
        assert daemons.collect().requests == []
