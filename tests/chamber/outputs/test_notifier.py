from dataclasses import replace

import pytest

from chamber.outputs.notifier import Notifier
from chamber.records import Alarm
from chamber.storage.recorder import record_now
from forecasting.errors import InputError
from tests.chamber.outputs.running import configured, full_disk, running
from tests.http_peer import HttpPeer
from tests.servers import wait_for

START = 1_800_000_000
SECRET = "s3cret-path"


def alarm(number, kind="out_of_tolerance"):
    return Alarm(START + 60 * number, kind, "chamber_rh", "active", START, f"number {number}")


def notifier(folder, *hooks):
    urls = ", ".join(f'"json://lab:{SECRET}@{hook.address}/{SECRET}"' for hook in hooks)
    return Notifier(configured(folder, f'timezone = "Asia/Shanghai"\n[notify]\nurls = [{urls}]'))


def announce(store, output, *numbers):
    for number in numbers:
        record_now(store, "hall-a", [alarm(number)])
        output.offer("hall-a", alarm(number))


def heard(hook):
    return [int(notice["message"].split()[1]) for notice in hook.notices()]


@pytest.fixture
def hook():
    with HttpPeer() as peer:
        yield peer


def test_a_notice_says_what_where_and_when(tmp_path, hook):
    warning = replace(alarm(0, "forecast_excursion"), message="<b>湿度</b> :smile:", expected=START + 1080)
    with running(notifier(tmp_path, hook)) as output:
        output.offer("hall-a", warning)
        output.offer("hall-a", replace(warning, state="cleared"))
    raised, cleared = hook.notices()
    assert (raised["title"], raised["type"]) == (
        "[hall-a] Warning: forecast_excursion (chamber_rh)",
        "warning",
    )
    assert raised["message"].startswith("<b>湿度</b> :smile:")
    assert "Expected: 2027-01-15T16:18:00+08:00" in raised["message"]
    assert cleared["message"].startswith("Cleared: ")


def test_a_warning_that_came_true_is_not_announced_as_cleared(tmp_path, hook):
    with running(notifier(tmp_path, hook)) as output:
        output.offer(
            "hall-a", replace(alarm(1, "forecast_excursion"), state="cleared", details={"came_true": 1})
        )
        output.offer("hall-a", alarm(2))
    assert heard(hook) == [2]


def test_each_destination_gets_every_alarm_once_and_in_order_across_restarts(tmp_path, store, hook, caplog):
    caplog.set_level("INFO")
    record_now(store, "hall-a", [alarm(0)])  # from before there was anyone to tell
    with HttpPeer(lambda _: (503, "")) as broken:
        with running(notifier(tmp_path, broken, hook)) as output:
            announce(store, output, 1, 2)
            wait_for(lambda: heard(hook) == [1, 2] and len(broken.posts) > 2, "one delivery and some retries")
        record_now(store, "hall-a", [alarm(3)])  # stored just before a crash, and never offered
        with running(notifier(tmp_path, broken, hook)) as output:
            announce(store, output, 4)
            broken.answer = hook.answer
            wait_for(lambda: len(heard(broken)) == 4, "the retries to succeed")
        with running(notifier(tmp_path, hook, broken)) as output:
            announce(store, output, 5)
    assert heard(hook) == heard(broken) == [1, 2, 3, 4, 5]
    assert "notify.urls[1] (JSON): cannot deliver" in caplog.text
    assert SECRET not in caplog.text
    assert SECRET not in "".join(store.db.iterdump())


def test_alarms_go_out_while_the_disk_is_full_and_are_not_repeated_later(tmp_path, store, hook, monkeypatch):
    with running(notifier(tmp_path, hook)) as output:
        with full_disk(monkeypatch):
            output.offer("hall-a", alarm(1))
            output.offer("hall-a", alarm(200))
            wait_for(lambda: heard(hook) == [1, 200], "the alarms")
        record_now(store, "hall-a", [alarm(1), alarm(200)])
    with running(notifier(tmp_path, hook)) as output:
        announce(store, output, 201)
    assert heard(hook) == [1, 200, 201]


def test_an_alarm_about_the_daemon_is_told_once_for_all_chambers(tmp_path, store, hook):
    with running(notifier(tmp_path, hook)) as output:
        for chamber in ("hall-a", "hall-b", "hall-c"):
            record_now(store, chamber, [alarm(1, "disk_low"), alarm(2)])
            output.offer(chamber, alarm(1, "disk_low"))
            output.offer(chamber, alarm(2))
    with running(notifier(tmp_path, hook)):
        pass
    assert heard(hook) == [1, 2, 2, 2]


@pytest.mark.parametrize("url", [f"nonsense://{SECRET}", SECRET, ""])
def test_a_bad_url_stops_start_up_without_being_shown(tmp_path, caplog, url):
    caplog.set_level("DEBUG")
    config = configured(tmp_path, f'[notify]\nurls = ["{url}"]')
    with pytest.raises(InputError, match=r"notify.urls\[1\]") as raised:
        Notifier(config)
    assert SECRET not in f"{raised.value} {caplog.text} {config!r}"
