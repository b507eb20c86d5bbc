import resource
import shutil
import sqlite3
from pathlib import Path

import pytest

from chamber.records import Event, Request
from chamber.storage import database
from chamber.storage.integrity import verify
from chamber.storage.recorder import Recorder, record_now
from chamber.storage.recovery import restore_deleted
from chamber.storage.store import Store
from forecasting.errors import InputError


def test_no_commit_can_come_during_a_checkpoint_and_the_log_stays_small(store, monkeypatch):
    """That is the race by which SQLite before 3.51.3 can corrupt a database."""
    seen = []

    def try_to_write(statement):
        if "wal_checkpoint" in statement:
            with pytest.raises(sqlite3.OperationalError, match="locked"):
                rival.execute("BEGIN IMMEDIATE")
            seen.append(statement)

    def connect(*arguments, real=database.connect):
        db = real(*arguments)
        db.set_trace_callback(try_to_write)
        return db

    rival = sqlite3.connect(store.path, timeout=0)
    monkeypatch.setattr(database, "connect", connect)
    for number in range(100):
        store.save_state("a", "large", str(number) * 10_000)
        assert Path(f"{store.path}-wal").stat().st_size < 1.5 * database.MOST_LOG_BYTES
    rival.close()
    assert len(seen) > 5
    assert store.db.execute("PRAGMA wal_autocheckpoint").fetchone() == (0,)


@pytest.mark.parametrize("kind", ["nfs4", "cifs", "fuse.sshfs"])
def test_a_network_share_is_refused_for_recording_but_can_be_read(tmp_path, monkeypatch, kind):
    share = tmp_path / "lab share"
    Store.create(share / "backup").close()
    mounted = str(share).replace(" ", r"\040")
    (tmp_path / "mounts").write_text(
        f"/dev/a / ext4 rw 0 0\nx {mounted} {kind} rw 0 0\nb {mounted}/own ext4 rw 0 0\n"
    )
    (tmp_path / "link").symlink_to(share)
    monkeypatch.setattr("chamber.storage.folder.MOUNTS", tmp_path / "mounts")
    for folder in (share / "data", tmp_path / "link" / "data"):
        with pytest.raises(InputError, match=f"network share .{kind}"):
            Store.create(folder)
    Store.open(share / "backup").close()
    Store.create(share / "own" / "data").close()


@pytest.mark.parametrize("was_killed", [False, True])
def test_one_that_is_deleted_while_it_cannot_be_written_is_rescued_and_any_loss_is_told(
    data, monkeypatch, was_killed
):
    """What a killed daemon left in the log goes with the log."""
    with Store.create(data) as store:
        store.request("hall-a", Request("resume"))
        copy = shutil.copytree(data, data.with_name("killed"))
    folder = copy if was_killed else data
    with monkeypatch.context() as patched:
        patched.setattr(database.os, "access", lambda *_: False)
        store = Store.create(folder)
    store.follows_new_file = False
    shutil.rmtree(folder)
    assert store.write_error and store.is_deleted_or_replaced
    restore_deleted(store)
    store.reopen()
    with store:
        assert not store.write_error and len(store.minutes("hall-b").times) == 70
        assert (verify(store).ok, len(store.requests(0))) == ((False, 3) if was_killed else (True, 4))


def test_a_commit_is_not_repeated_because_the_checkpoint_after_it_met_damage(store, monkeypatch):
    def checkpoint():
        raise sqlite3.DatabaseError("file is not a database")

    monkeypatch.setattr(store, "checkpoint", checkpoint)
    recorder = Recorder(store)
    recorder.add("a", [Event(1, "start", "x" * database.MOST_LOG_BYTES)])
    recorder.flush()
    recorder.flush()
    assert len(store.records(Event, "a")) == 1


def test_a_full_disk_does_not_make_a_large_record_look_damaged(store):
    """SQLite would sort these rows in a temporary file."""
    record_now(store, "a", [Event(time, "start", "x" * 10_000) for time in range(400)])
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    try:
        problems = verify(store).problems
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert problems == ()
