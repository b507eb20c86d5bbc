"""Who hears of what, and when."""

import socket
from datetime import time
from zoneinfo import ZoneInfo

import pytest

from chamber.config.alarms import KINDS
from chamber.config.root import WebConfig
from chamber.outputs.notices import page_link
from chamber.outputs.summary import last_due
from chamber.times import iso, parse_time
from forecasting.errors import InputError
from tests.chamber.outputs.running import START, Lab, configured

HIGH = {"reason": "above", "details": {"value": 51.25, "low": 42, "high": 48}}


def headings(hook, path="/"):
    return [notice["title"].partition(":")[0] for notice in hook.notices(path)]


def minutes_of(hook, path="/"):
    times = (notice["message"].partition("Time: ")[2][:25] for notice in hook.notices(path))
    return [(parse_time(each, None, "") - START) // 60 for each in times]


def test_a_notice_says_what_where_when_and_what_to_do(lab, hook):
    with lab.daemon(f"notify.urls = [{hook.url()}]"):
        lab.raise_("forecast_excursion", message="<b>湿度</b> :smile:", expected=START + 1080)
    (raised,) = hook.notices()
    assert raised["title"] == "[hall-a] Warning: forecast_excursion (chamber_rh)"
    assert raised["type"] == "warning"
    assert raised["message"].splitlines() == [
        "<b>湿度</b> :smile:",
        "There may still be time to prevent it: check the tanks, and see the advice on the status page.",
        "Now: Humidity 48.50 %RH, Temperature 23.00 °C",
        "State: active",
        "Time: 2027-01-15T16:00:00+08:00",
        "Since: 2027-01-15T16:00:00+08:00",
        "Expected: 2027-01-15T16:18:00+08:00",
    ]


def test_an_acknowledgement_has_the_name_and_comment_and_the_all_clear_the_present_value(lab, hook):
    with lab.daemon(f"notify.urls = [{hook.url()}]"):
        lab.raise_(**HIGH, cause="dew_tank")
        lab.change("acknowledged", by="Li", comment="Chiller {reset}")
        lab.change("cleared", details={"value": 45.1})
    raised, acknowledged, cleared = (notice["message"] for notice in hook.notices())
    assert "51.25 %RH" in raised and "Likely cause: the dew-point tank." in raised
    assert acknowledged.startswith("Acknowledged by Li") and "Comment: Chiller {reset}" in acknowledged
    assert "It is 45.10 %RH now" in cleared and "51.25" not in cleared


@pytest.mark.parametrize("language", ["en", "zh"])
def test_every_kind_of_alarm_makes_a_message(lab, hook, language):
    with lab.daemon(f'language = "{language}"\nnotify.urls = [{hook.url()}]'):
        for kind in KINDS:
            lab.raise_(kind)
    assert all(kind in notice["title"] for kind, notice in zip(KINDS, hook.notices(), strict=True))


@pytest.mark.parametrize("kind", ["link_lost", "sensor_lost"])
@pytest.mark.parametrize(
    ("language", "ending"), [("en", "port. (connection refused)"), ("zh", "该端口无服务应答。")]
)
def test_a_link_alarm_is_all_in_the_labs_language(lab, hook, kind, language, ending):
    with lab.daemon(f'language = "{language}"\nnotify.urls = [{hook.url()}]'):
        lab.raise_(kind, reason="general", cause="refused", remark="connection refused")
    assert hook.notices()[0]["message"].splitlines()[0].endswith(ending)


@pytest.mark.parametrize(
    ("web", "link"),
    [
        ({}, "http://127.0.0.1:8750/?chamber=a+%26+b"),
        ({"host": "0.0.0.0", "port": 80}, f"http://{socket.gethostname()}:80/?chamber=a+%26+b"),
        (
            {"host": "::", "certificate": "c", "key": "k", "public_name": "lab"},
            "https://lab:8750/?chamber=a+%26+b",
        ),
        ({"proxy": "127.0.0.1", "public_name": "lab"}, "https://lab/?chamber=a+%26+b"),
        ({"port": 0}, ""),
    ],
)
def test_the_link_is_to_the_page_as_other_devices_reach_it(web, link):
    assert page_link(WebConfig(**web), "a & b") == link


def test_a_warning_that_came_true_is_not_announced_as_cleared(lab, hook):
    with lab.daemon(f"notify.urls = [{hook.url()}]"):
        lab.raise_("forecast_excursion")
        lab.raise_()
        lab.change("cleared", "forecast_excursion", details={"came_true": 1})
    assert headings(hook) == ["[hall-a] Warning", "[hall-a] Alarm"]


def test_reminders_go_on_across_restarts_until_acknowledged_and_return_with_a_worsening(lab, hook):
    tables = f"notify.urls = [{hook.url()}]"
    with lab.daemon(tables):
        lab.raise_()
        lab.wait(90, 10)
    with lab.daemon(tables):
        lab.wait(40, 10)
        lab.change("acknowledged")
        lab.wait(120, 10)
        lab.change("active")
        lab.wait(70, 10)
        lab.change("cleared")
        lab.wait(120, 10)
    assert [each.split()[1] for each in headings(hook)] == [
        *("Alarm", "Reminder", "Reminder", "Acknowledged", "Alarm", "Reminder", "Cleared")
    ]
    assert minutes_of(hook) == [0, 60, 120, 130, 250, 310, 320]


@pytest.mark.parametrize(("setting", "expected"), [("", [0, 240, 480]), ("remind_minutes = 0", [0])])
def test_a_warning_is_recalled_more_rarely_and_reminders_can_be_turned_off(lab, hook, setting, expected):
    with lab.daemon(f"[notify]\nurls = [{hook.url()}]\n{setting}"):
        lab.raise_("calibration_due")
        lab.wait(600, 60)
    assert minutes_of(hook) == expected


def test_the_second_list_hears_only_of_an_alarm_that_nobody_takes_up_and_then_of_its_end(lab, hook):
    tables = f"[notify]\nurls = [{hook.url()}]\nescalate_to = [{hook.url('/head')}]\nescalate_minutes = 20"
    with lab.daemon(tables):
        lab.raise_("sensor_lost")
        lab.raise_("setpoint_differs")
        lab.raise_()
        lab.wait(10)
        lab.change("acknowledged", "sensor_lost")
        lab.change("active")  # getting worse is no reason to wait longer
    with lab.daemon(tables):
        lab.wait(15)
        lab.change("acknowledged", by="Li")
        for kind in ("out_of_tolerance", "sensor_lost", "setpoint_differs"):
            lab.change("cleared", kind)
    assert headings(hook, "/head") == ["[hall-a] Escalated", "[hall-a] Acknowledged", "[hall-a] Cleared"]
    assert minutes_of(hook, "/head") == [20, 25, 25]
    assert all("out_of_tolerance" in notice["title"] for notice in hook.notices("/head"))


def test_routes_choose_by_chamber_and_severity_and_nobody_hears_a_thing_twice(tmp_path, hook):
    tables = f"""
        [[notify.route]]
        urls = [{hook.url("/a")}, {hook.url("/both")}]
        chambers = ["hall-a"]
        [[notify.route]]
        urls = [{hook.url("/phone")}, {hook.url("/both")}]
        severity = "alarm"
    """
    everywhere = ("hall-a", "hall-b")
    with Lab(tmp_path, ["hall-b"]).daemon(tables) as lab:
        lab.raise_(chambers=everywhere)
        lab.raise_("forecast_excursion", chambers=everywhere)
        lab.raise_("disk_low", "", everywhere)
    daemon = "[Chamber Companion] Alarm"
    assert headings(hook, "/a") == ["[hall-a] Alarm", "[hall-a] Warning", daemon]
    assert headings(hook, "/phone") == ["[hall-a] Alarm", "[hall-b] Alarm", daemon]
    assert headings(hook, "/both") == ["[hall-a] Alarm", "[hall-b] Alarm", "[hall-a] Warning", daemon]


def test_an_alarm_about_the_daemon_is_one_piece_of_news_and_one_acknowledgement_answers_it(tmp_path, hook):
    everywhere = ("hall-a", "hall-b", "hall-c")
    with Lab(tmp_path, everywhere[1:]).daemon(f"notify.urls = [{hook.url()}]") as lab:
        lab.raise_("disk_low", "", everywhere)
        lab.wait(60, 30)
        lab.change("acknowledged", "disk_low", ["hall-b"])
        lab.wait(120, 30)
        lab.change("cleared", "disk_low", everywhere)
        lab.wait(1)
    assert [each.split()[-1] for each in headings(hook)] == ["Alarm", "Reminder", "Acknowledged", "Cleared"]


def test_one_summary_a_day_at_the_labs_hour_even_if_the_daemon_was_off_then(lab, hook):
    tables = f'[notify]\nurls = [{hook.url()}]\nsummary_at = "8:00"'
    for hours_on, hours_off in ((17, 0), (2, 24), (1, 0)):  # from 16:00
        with lab.daemon(tables):
            lab.wait(60 * hours_on, 30)
        lab.now += 3600 * hours_off
    assert [notice["message"].splitlines()[0] for notice in hook.notices()] == [
        f"From 2027-01-{day}T08:00:00+08:00 to 2027-01-{day + 1}T08:00:00+08:00." for day in (15, 16)
    ]
    assert "Humidity: no readings." in hook.notices()[0]["message"]


@pytest.mark.parametrize("day", ["2027-03-28", "2027-10-31"])
def test_the_summary_falls_due_once_on_a_day_when_the_clocks_change(day):
    zone = ZoneInfo("Europe/Berlin")
    midnight = parse_time(day, zone, "")
    due = {last_due(time(2, 30), zone, now) for now in range(midnight, midnight + 80_000, 600)}
    assert [iso(each, zone)[:10] == day for each in sorted(due)] == [False, True]


@pytest.mark.parametrize(
    ("tables", "words"),
    [
        ("[notify]", "at least one destination"),
        ('notify.escalate_to = ["a"]', "at least one destination"),
        ('notify = { urls = ["a"], route = [{ severity = "alarm" }] }', "each route"),
        ('notify.route = [{ urls = ["a"], chambers = ["hall-A"] }]', r"'hall-A'; mend notify.route\[1\]"),
        ('notify.route = [{ urls = ["a"], chambers = ["hall-a"] }]', "nobody would hear.*hall-b"),
        ('notify = { urls = ["a"], severity = "warning" }', "nobody would hear"),
        ('notify = { urls = ["a"], escalate_minutes = 5 }', "without escalate_to"),
        ('notify = { urls = ["a"], summary_at = 8 }', "a time of day"),
        ('notify = { urls = ["a"], summary_at = "25:00" }', "a time of day"),
        ('notify = { urls = ["a"], summary_at = "08:00", severity = "alarm" }', "nobody would get"),
    ],
)
def test_settings_that_would_leave_somebody_untold_are_refused(tmp_path, tables, words):
    with pytest.raises(InputError, match=words):
        configured(tmp_path, tables, ["hall-b"])


def test_a_clock_that_is_put_back_delays_no_reminder_or_escalation(lab, hook):
    with lab.daemon(f"[notify]\nurls = [{hook.url()}]\nescalate_to = [{hook.url('/head')}]"):
        lab.now += 365 * 86400
        lab.raise_()
        lab.now = START
        lab.wait(70, 10)
    assert minutes_of(hook)[1:] == [10, 70]
    assert minutes_of(hook, "/head") == [40]
