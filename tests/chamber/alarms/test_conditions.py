import pytest

from chamber.config.standards import Target
from tests.chamber.alarms.bench import Bench, changes, health

RH, TEMP = "chamber_rh", "chamber_temp"


def test_a_healthy_chamber_is_silent():
    bench = Bench((RH, TEMP, "temp_tank", "dew_point", "rh_setpoint", "temp_setpoint"))
    assert bench.run(600, health=health()) == []
    assert bench.active == ()


@pytest.mark.parametrize(
    ("channel", "value", "limit", "words"),
    [
        (RH, 60.0, 48, "Humidity is above"),
        (RH, 41.0, 42, "Humidity is below"),
        (TEMP, 22.0, 22.5, "Temperature is below"),
    ],
)
def test_out_of_tolerance_needs_no_forecast(channel, value, limit, words):
    (alarm,) = Bench().run(**{channel: value})
    assert (alarm.kind, alarm.subject, alarm.details["limit"]) == ("out_of_tolerance", channel, limit)
    assert alarm.message.startswith(words)


def test_a_reading_on_the_limit_is_inside_even_by_way_of_float32():
    assert Bench().run(chamber_rh=(45.0, 42.0, 48.000004)) == []


def test_a_spike_is_told_as_one_and_again_if_it_stays():
    bench = Bench()
    (spike,) = bench.run(chamber_rh=(45.2, 44.9, 51.0))
    assert (spike.details["spike"], spike.details["value"]) == (1, 51.0)
    assert "part of a minute" in spike.message
    bench.acknowledge()
    assert bench.run(chamber_rh=(45.2, 44.9, 52.0)) == []
    (lasting,) = bench.run(5, chamber_rh=49.0)
    assert (lasting.state, lasting.details["spike"], lasting.since) == ("active", 0, spike.since)


def test_without_a_target_no_limit_applies():
    bench = Bench()
    bench.run(chamber_rh=60.0)
    bench.target = None
    assert changes(bench.run(chamber_rh=60.0)) == [("out_of_tolerance", RH, "cleared")]
    assert bench.alarms.stable_since is None


def test_stable_since_is_the_start_of_the_first_good_minute():
    bench = Bench()
    bench.run(3, chamber_temp=20.0)
    assert bench.alarms.stable_since is None
    began = bench.time
    bench.run(30)
    bench.restart()
    bench.run(30)
    assert bench.alarms.stable_since == began


@pytest.mark.parametrize("upset", [{RH: (45.0, 45.0, 48.1)}, {RH: None}, {TEMP: None}])
def test_a_spike_or_an_empty_minute_ends_stability(upset):
    bench = Bench()
    bench.run(10)
    bench.run(**upset)
    assert bench.alarms.stable_since is None
    bench.run()
    assert bench.alarms.stable_since == bench.time - 60


def test_a_stop_or_a_new_target_restarts_stability():
    bench = Bench()
    bench.run(10)
    bench.time += 60
    bench.run()
    assert bench.alarms.stable_since == bench.time - 60
    bench.target = Target(rh=46, rh_tolerance=3)
    bench.run()
    assert bench.alarms.stable_since == bench.time - 60


def test_humidity_alone_is_enough():
    bench = Bench((RH,))
    assert bench.run(5) == []
    assert bench.alarms.stable_since == bench.time - 300


@pytest.mark.parametrize(
    ("channels", "values", "surface"),
    [
        ((RH, TEMP, "temp_tank"), {"temp_tank": 10.6}, "temp_tank"),  # 23 °C and 45 %RH condense at 10.4 °C
        ((RH, TEMP, "dew_point"), {"dew_point": 24.0}, TEMP),
        ((RH, TEMP, "dew_tank"), {"dew_tank": 22.8}, TEMP),
        ((RH, "temp_tank", "dew_point"), {"temp_tank": 9.0}, "temp_tank"),
        ((RH, TEMP), {RH: 98.0}, TEMP),
        ((RH,), {RH: 103.0}, RH),
    ],
)
def test_condensation_is_judged_from_the_channels_that_exist(channels, values, surface):
    bench = Bench(channels)
    bench.target = None
    assert changes(bench.run(3, **values)) == [("condensation", surface, "active")]
    assert changes(bench.run(5)) == [("condensation", surface, "cleared")]


def test_condensation_does_not_clear_when_the_wet_source_goes_silent():
    bench = Bench((RH, TEMP, "dew_point"))
    bench.run(3, dew_point=24.0)
    assert changes(bench.run(30, dew_point=None)) == [("sensor_lost", "dew_point", "active")]


def test_a_silent_sensor_is_lost_and_found():
    bench = Bench()
    assert changes(bench.run(chamber_rh=None)) == [("sensor_lost", RH, "active")]
    assert changes(bench.run(2)) == [("sensor_lost", RH, "cleared")]


def test_a_sensor_with_no_limits_may_miss_a_minute():
    bench = Bench((RH, "dew_tank"))
    assert bench.run(dew_tank=None) == []
    assert changes(bench.run(dew_tank=None)) == [("sensor_lost", "dew_tank", "active")]


def test_a_sensor_slower_than_a_minute_is_served_by_a_longer_delay():
    bench = Bench(sensor_lost={"delay_minutes": 6})
    every_five_minutes = [45.0, None, None, None, None] * 4
    assert bench.play(RH, every_five_minutes) == []
    assert changes(bench.run(5, chamber_rh=None)) == [("sensor_lost", RH, "active")]
    assert changes(bench.play(RH, every_five_minutes)) == [("sensor_lost", RH, "cleared")]


def test_identical_readings_stay_valid_and_earn_only_a_late_warning():
    bench = Bench()
    assert bench.run(120, chamber_rh=(45.0, 45.0, 45.0)) == []
    assert changes(bench.run(120, chamber_rh=(45.0, 45.0, 45.0))) == [("sensor_steady", RH, "active")]
    assert bench.alarms.stable_since == bench.time - 240 * 60
    assert changes(bench.run(chamber_rh=(45.1, 45.1, 45.1))) == [("sensor_steady", RH, "cleared")]


WIRING = {"channels": (RH, TEMP, "temp_tank"), "devices": {RH: "plc", TEMP: "plc", "temp_tank": "probe"}}
PLC_SILENT = {RH: None, TEMP: None}


@pytest.mark.parametrize(("links", "reason"), [({"plc": "timed out"}, "timed out"), ({}, "Check its cable")])
def test_a_lost_link_is_one_alarm(links, reason):
    bench = Bench(**WIRING)
    (alarm,) = bench.run(30, links=links, **PLC_SILENT)
    assert (alarm.kind, alarm.subject) == ("link_lost", "plc")
    assert reason in alarm.message
    assert changes(bench.run(5)) == [("link_lost", "plc", "cleared")]


def test_a_fault_in_one_channel_is_the_sensors_and_not_the_links():
    (alarm,) = Bench(**WIRING).run(9, links={"plc": "address 1 was refused"}, chamber_temp=None)
    assert (alarm.kind, alarm.subject) == ("sensor_lost", TEMP)
    assert "address 1 was refused" in alarm.message


def test_a_lost_link_hides_no_other_sensor():
    bench = Bench(**WIRING)
    bench.run(5, links={"plc": "timed out"}, **PLC_SILENT)
    records = bench.run(5, links={"plc": "timed out"}, temp_tank=None, **PLC_SILENT)
    assert changes(records) == [("sensor_lost", "temp_tank", "active")]


def test_sensors_speak_for_themselves_if_the_link_alarm_is_off():
    bench = Bench(**WIRING, link_lost={"enabled": False})
    records = bench.run(5, links={"plc": "timed out"}, **PLC_SILENT)
    assert changes(records) == [("sensor_lost", RH, "active"), ("sensor_lost", TEMP, "active")]


def test_a_different_set_point_is_a_warning_and_moves_no_limit():
    bench = Bench((RH, "rh_setpoint"))
    (warning,) = bench.run(20, rh_setpoint=50.0)
    assert (warning.kind, warning.details) == ("setpoint_differs", {"value": 50, "target": 45})
    assert changes(bench.run(rh_setpoint=50.0, chamber_rh=50.0)) == [("out_of_tolerance", RH, "active")]


@pytest.mark.parametrize("steered", ["rh_setpoint", "dew_tank_setpoint"])
def test_the_set_point_may_differ_while_the_daemon_steers_humidity(steered):
    assert Bench((RH, "rh_setpoint", "dew_tank_setpoint"), steered=[steered]).run(60, rh_setpoint=50.0) == []


@pytest.mark.parametrize(
    ("kind", "field", "bad", "marginal"),
    [("influx_backlog", "influx_backlog_s", 1000, 600), ("disk_low", "disk_free_mb", 400, 550)],
)
def test_the_daemons_limits_have_hysteresis(kind, field, bad, marginal):
    bench = Bench()
    assert bench.run(9, health=health(**{field: marginal})) == []
    assert changes(bench.run(health=health(**{field: bad}))) == [(kind, "", "active")]
    assert bench.run(9, health=health(**{field: marginal})) + bench.run(9, health=None) == []
    assert changes(bench.run(5, health=health())) == [(kind, "", "cleared")]


def test_a_failed_store_is_announced_again_when_records_are_lost():
    bench = Bench()
    (failed,) = bench.run(9, health=health(store_error="disk is full", unstored_records=60))
    assert "disk is full" in failed.message
    (losing,) = bench.run(9, health=health(store_error="disk is full", lost_records=5))
    assert losing.details["lost"] == 5


def test_people_hear_when_control_stops_and_again_when_it_needs_them():
    bench = Bench()
    assert bench.run(5, mode="auto") + bench.run(2, mode="holding") + bench.run(mode="auto") == []
    assert changes(bench.run(9, mode="holding")) == [("control_stopped", "", "active")]
    (yielded,) = bench.run(9, mode="yielded")
    assert "chamber control resume" in yielded.message
    assert changes(bench.run(5, mode="auto")) == [("control_stopped", "", "cleared")]
