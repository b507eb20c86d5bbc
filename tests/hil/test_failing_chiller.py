"""A chiller fails during a test. Simulator, daemon and webhook meet only over Modbus and HTTP."""

import json
from datetime import datetime

from chamber.records import Alarm
from tests.hil.rig import Daemon, chamber, chamber_table
from tests.http_peer import HttpPeer
from tests.servers import wait_for
from tests.simulator_process import simulator

SEED, SPEED = 11, 300
WARNING = "[hall-a] Warning: forecast_excursion (chamber_rh)"
EXCURSION = "[hall-a] Alarm: out_of_tolerance (chamber_rh)"


def has_excursion(store):
    return ("out_of_tolerance", "chamber_rh") in [
        (each.kind, each.subject) for each in store.records(Alarm, "hall-a")
    ]


def test_the_warning_then_the_excursion_then_a_failed_report(tmp_path):
    with HttpPeer() as webhook, simulator(tmp_path, scenario="test-28d", seed=SEED, speed=SPEED) as healthy:

        def titles():
            return [notice["title"] for notice in webhook.notices()]

        tables = f'notify.urls = ["json://{webhook.address}/"]\n' + chamber_table(healthy.url)
        with Daemon(tmp_path, tables, SPEED) as daemon:
            chamber("test", "start", daemon.config, "--sample", "MDF 16 mm", "--operator", "Li")
            # The fault is swapped in only now, so that none of it is missed however slow the start was.
            healthy.stop()
            fault = {"scenario": "failing-chiller", "onset": 0, "skip": 195}
            with simulator(tmp_path, healthy.port, seed=SEED, speed=SPEED, **fault) as failing:
                wait_for(lambda: EXCURSION in titles(), "the excursion at the webhook", 180)
                assert failing.writes() == 0
            # A test on a simulated record stops at its last stored second, and a notice may be ahead of that.
            daemon.wait_for(has_excursion, "the excursion on record")
            chamber("test", "stop", daemon.config)

    assert titles().index(WARNING) < titles().index(EXCURSION)
    warning = next(
        alarm
        for alarm in daemon.records(Alarm)
        if (alarm.kind, alarm.subject) == ("forecast_excursion", "chamber_rh")
    )
    report = json.loads(chamber("report", daemon.config, "--json").stdout)
    assert report["verdict"] == "fail"
    first = next(each for each in report["excursions"] if each["channel"] == "chamber_rh")
    assert (first["side"], first["limit"]) == ("high", 48)
    began = datetime.fromisoformat(first["start"]).timestamp()
    assert began - warning.time >= 600
    assert abs(warning.expected - began) <= 1200
