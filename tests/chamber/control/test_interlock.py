import pytest
from pydantic import ValidationError

from chamber.config.chamber import ChamberConfig, ControlConfig
from chamber.control.controller import Controller
from chamber.control.interlock import RETRY_SECONDS, Interlock
from chamber.records import WriteResult
from chamber.wording import Wording
from forecasting.saving import dump, load

SAY = Wording("en", None)
TABLE = {"mode": "auto", "channel": "dew_tank_setpoint", "min": 4.0, "max": 20.0, "max_step": 16.0}


def interlock(setpoint=10.0, **changes):
    made = Interlock(config := ControlConfig(**TABLE | changes), config.mode)
    made.observe(0, setpoint)
    made.holding = 11.0
    return made


def restarted(old, **changes):
    wiring = {
        "dew_tank_setpoint": {"device": "plc", "address": 9},
        "chamber_rh": {"device": "plc", "address": 0},
    }
    table = {"devices": {"plc": {"url": "modbus-tcp://127.0.0.1"}}, "channels": wiring, "standard": "en717-1"}
    chamber = ChamberConfig(name="a", control=TABLE | changes, **table)
    return Controller.resumed(chamber, Controller(TABLE["channel"], load(Interlock, dump(old)))).interlock


def write(lock, time, wish, read_back="same"):
    (command,) = lock.permit(time, wish)
    lock.confirm(WriteResult(time, command, command.value if read_back == "same" else read_back))
    return command


@pytest.mark.parametrize(
    ("changes", "wish", "value"),
    [({}, 35, 20), ({}, -3, 4), ({"max_step": 2.0}, 20, 12), ({}, 12.34, 12.3), ({"max": 19.97}, 30, 19.9)],
)
def test_a_wish_is_cut_to_the_bounds_the_step_and_tenths(changes, wish, value):
    assert write(interlock(**changes), 60, wish).value == value


def test_there_is_one_write_a_minute_and_none_that_changes_nothing():
    lock = interlock()
    write(lock, 60, 15)
    assert not lock.permit(90, 16)
    assert not lock.permit(120, 15.02)
    assert lock.permit(120, 16)


def test_nothing_is_written_before_the_set_point_has_been_read():
    assert not Interlock(ControlConfig(**TABLE), "auto").permit(60, 12)


def test_a_set_point_too_far_outside_the_bounds_is_left_to_a_person():
    lock = interlock(30.0, max_step=2.0)
    (event,) = lock.check(60, None)
    assert "outside min and max" in SAY.event(event)
    assert not lock.permit(60, 12) and not lock.stop(60)


def test_a_persons_change_yields_until_resumed_even_across_a_restart():
    lock = interlock()
    write(lock, 60, 20)
    (event,) = lock.observe(120, 13.0)
    assert "from 20 to 13" in SAY.event(event)
    lock = restarted(lock)
    assert lock.mode == "yielded"
    assert not lock.permit(180, 20) and not lock.stop(180) and not lock.check(180, "no sensor")
    assert "Li" in SAY.event(lock.resume(200, "Li")[0])
    assert not lock.observe(240, 14.0)
    assert write(lock, 240, 20).previous == 14.0


def test_a_dial_turned_slowly_is_noticed():
    lock = interlock()
    for minute, setpoint in enumerate((10.03, 10.05, 10.08), start=1):
        lock.observe(60 * minute, setpoint)
    assert lock.mode == "yielded"


@pytest.mark.parametrize(("found", "mode"), [(20.0, "auto"), (10.0, "auto"), (13.0, "yielded")])
def test_a_kill_between_a_write_and_its_answer_is_no_override(found, mode):
    lock = interlock()
    lock.permit(60, 20)
    lock = restarted(lock)
    lock.observe(65, found)
    assert (lock.mode, lock.setpoint) == (mode, found)


def test_a_reading_from_just_before_the_write_is_no_override():
    lock = interlock()
    (command,) = lock.permit(60, 20)
    lock.confirm(WriteResult(118, command, 20.0))
    assert not lock.observe(120, 10.0) and not lock.observe(180, 20.0)


def test_a_controller_that_is_slow_to_show_a_write_is_no_fault():
    lock = interlock()
    write(lock, 60, 20, read_back=10.0)
    assert not lock.observe(120, 20.0)
    assert lock.permit(120, 15)


def test_a_controller_that_stores_whole_degrees_is_sent_whole_degrees():
    lock = interlock()
    write(lock, 60, 12.4, read_back=12.0)
    assert not lock.observe(120, 12.0)
    assert not lock.permit(120, 12.4)
    assert write(lock, 180, 12.6).value == 13


def test_an_unanswered_write_is_not_repeated_until_the_set_point_has_been_read():
    lock = interlock()
    write(lock, 60, 20, read_back=None)
    assert not any(lock.permit(time, 20) for time in range(120, 7200, 60))
    lock.observe(7200, 10.0)
    assert lock.permit(7200, 20)


@pytest.mark.parametrize("found", [10.0, 20.0, 11.0])
def test_a_set_point_that_cannot_be_read_gets_the_holding_value_once(found):
    lock = interlock()
    write(lock, 60, 20, read_back=None)
    lock.check(180, "no usable reading")
    assert write(lock, 180, None, read_back=None).value == 11
    assert not any(lock.permit(time, None) for time in range(240, 7200, 60))
    lock.observe(7200, found)
    assert (lock.mode, lock.setpoint) == ("holding", found)


@pytest.mark.parametrize("shown", [10.0, 17.0], ids=["ignored", "clamped"])
def test_two_refusals_stop_control_after_one_try_at_the_holding_value(shown):
    lock, sent = interlock(), []
    for time in range(60, 7200, 60):
        for command in lock.permit(time, 20):
            sent.append(command)
            lock.confirm(WriteResult(time, command, shown))
        lock.observe(time + 59, shown)
    assert [(command.value, command.reason) for command in sent] == [(20, "control")] * 2 + [(11, "hold")]
    assert sent[1].time - sent[0].time >= RETRY_SECONDS
    assert restarted(lock).mode == "fault"


def test_a_stop_writes_the_holding_value_once():
    lock = interlock()
    write(lock, 60, 20)
    (command,) = lock.stop(61)
    assert (command.value, command.reason) == (11, "stop")
    lock.confirm(WriteResult(61, command, 11.0))
    assert not restarted(lock).stop(200)


def test_the_heartbeat_toggles_only_while_in_control():
    lock = interlock(heartbeat="alive")
    assert [beat for time in range(11) if (beat := lock.heartbeat(time))] == [("alive", n) for n in (1, 0, 1)]
    lock.observe(60, 13.0)
    assert lock.heartbeat(61) is None
    assert interlock(heartbeat="alive", mode="advise").heartbeat(0) is None


def test_going_back_to_advice_ends_writing_whatever_the_stored_mode():
    lock = restarted(interlock(), mode="advise")
    assert not lock.resume(60, "") and not lock.permit(60, 20) and not lock.stop(60)


@pytest.mark.parametrize(
    ("table", "complaint"),
    [
        ({"mode": "auto"}, "needs channel, min, max, max_step"),
        (TABLE | {"min": 25.0}, "min must be below max"),
        (TABLE | {"channel": "chamber_rh"}, "dew_tank_setpoint"),
        (TABLE | {"channel": "rh_setpoint", "max": 120.0}, "between 0 and 100"),
        (TABLE | {"heartbeat": "temp_setpoint"}, "would overwrite"),
    ],
)
def test_a_bad_table_is_refused(table, complaint):
    with pytest.raises(ValidationError, match=complaint):
        ControlConfig(**table)
