import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from chamber.forecast.history import latest_readings, rows_of, with_minute
from chamber.forecast.trends import RecentReadings
from chamber.records import Minute
from chamber.series import Series
from tests.chamber.forecast.logs import START, series

NAN = np.nan


def held(values):
    log = series(chamber_rh=values)
    return latest_readings(log, log.times, ("chamber_rh",))[:, 0]


def test_a_reading_is_held_over_a_short_gap():
    np.testing.assert_equal(held([NAN, 1, NAN, NAN, 4, NAN]), [NAN, 1, 1, 1, 4, 4])


def test_a_channel_silent_for_long_is_lost():
    np.testing.assert_equal(held([9, *[NAN] * 40]), [9] * 31 + [NAN] * 10)


def test_a_channel_that_the_history_lacks_is_lost():
    log = series(chamber_rh=[1, 2])
    np.testing.assert_equal(latest_readings(log, log.times, ("dew_tank", "chamber_rh")), [[NAN, 1], [NAN, 2]])


@given(st.lists(st.sampled_from([NAN, NAN, 1.0, 5.0]), min_size=2, max_size=90), st.data())
def test_later_rows_change_no_trend(values, data):
    log = series(chamber_rh=values, dew_tank=values[::-1])
    known = data.draw(st.integers(1, len(values)))
    with_future = RecentReadings(log, log.times, log.channels, 20)
    alone = RecentReadings(rows_of(log, slice(known)), log.times[known - 1 : known], log.channels, 20)
    for name, trends in with_future.trends().items():
        np.testing.assert_allclose(trends[known - 1], alone.trends()[name][0], atol=1e-9)
    np.testing.assert_equal(np.array(with_future.returns())[:, known - 1], np.array(alone.returns())[:, 0])


def test_a_gap_of_years_is_not_filled_in():
    log = Series(np.array([60_000, START, START + 60]), ("chamber_rh",), np.array([[30.0], [40.0], [41.0]]))
    assert RecentReadings(log, log.times, log.channels, 20).trends()["rh"][:, 0].tolist() == [0, 0, 1]


def test_the_latest_minutes_are_kept_in_order():
    recent = series(chamber_rh=np.arange(30)).select(("door", "chamber_rh"))
    np.testing.assert_equal(recent.values[-1], [NAN, 29])
    for minute in range(25, 100):  # it starts inside the history, as after importing a log with a fast clock
        values = np.array([0.0, minute])
        latest = Minute(START + 60 * minute, ("a", "b"), values, values, values, np.ones(2, int))
        recent = with_minute(recent, latest, False, length=10)
        assert np.diff(recent.times).tolist() == [60] * 9
    assert recent.column("chamber_rh").tolist() == list(range(90, 100))
