import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chamber.channels import RH, TEMP
from chamber.conformity.limits import Policy
from chamber.conformity.recording import recording_of_log, recording_of_minutes
from chamber.conformity.second_opinion import with_second_opinions
from chamber.conformity.verdict import assess
from chamber.series import Minutes, Series

BANDS = {RH: (42.0, 48.0), TEMP: (22.5, 23.5)}
START = 1_767_225_600
ROWS = 200
PERIODS = st.sampled_from([1, 10, 60, 300, 900, 3600])


def healthy(period=60, rows=ROWS):
    return Series(START + period * np.arange(rows), (RH, TEMP), np.tile([45.0, 23.0], (rows, 1)))


def without(log, rows):
    return Series(np.delete(log.times, rows), log.channels, np.delete(log.values, rows, axis=0))


def judge(log, bands=BANDS, **policy):
    recording = with_second_opinions(recording_of_log(log, bands), bands)
    return assess(recording, bands, Policy(**policy))


@given(PERIODS, st.integers(0, 99))
def test_a_complete_log_passes_at_any_period_despite_jitter(period, seed):
    log = healthy(period)
    log.times[:] += np.random.default_rng(seed).integers(0, period // 4 + 1, ROWS)
    result = judge(log)
    assert (result.verdict, result.excursions, result.gaps) == ("pass", [], [])
    assert result.channels[RH].coverage == 1


@given(PERIODS, st.integers(0, ROWS - 1), st.sampled_from([(0, 48.01), (0, 41.99), (1, 23.51), (1, 22.49)]))
def test_one_reading_beyond_a_limit_fails(period, row, spike):
    log, (column, value) = healthy(period), spike
    log.values[row, column] = value
    result = judge(log)
    (excursion,) = result.excursions
    assert result.verdict == "fail"
    assert (excursion.channel, excursion.extreme) == (log.channels[column], value)
    assert (excursion.start, excursion.duration_s) == (log.times[row], period)


def test_a_reading_on_a_limit_is_within_it_even_by_way_of_float32_or_fahrenheit():
    log = healthy()
    log.values[:3] = [[48.0, (74.3 - 32) / 1.8], [42.0, 22.5], [np.float32(41.3), 23.0]]
    assert judge(log, BANDS | {RH: (41.3, 48.0)}).verdict == "pass"


@given(st.sampled_from([60, 300, 3600]), st.integers(0, ROWS - 1), st.sampled_from([0, 1]))
def test_one_blank_cell_anywhere_is_never_a_pass(period, row, column):
    log = healthy(period)
    log.values[row, column] = np.nan
    result = judge(log)
    (gap,) = result.gaps
    assert (result.verdict, gap.start, gap.duration_s) == ("inconclusive", log.times[row], period)
    assert result.channels[gap.channel].coverage == pytest.approx(1 - 1 / ROWS)


@given(PERIODS)
def test_missing_rows_are_never_a_pass(period):
    result = judge(without(healthy(period, 5000), np.arange(100, 160)))
    assert result.verdict == "inconclusive"
    assert [gap.duration_s for gap in result.gaps] == [60 * period] * 2


def test_a_few_lost_seconds_pass_but_many_do_not():
    log = healthy(period=1, rows=3600)
    assert judge(without(log, np.arange(100, 110))).verdict == "pass"
    log.values[::3, 0] = np.nan
    assert judge(log).channels[RH].reasons == ["low-coverage"]


@pytest.mark.parametrize("period", [1.06, 1.1, 1.4, 1.5, 2.4])
def test_a_period_between_whole_seconds_loses_no_coverage(period):
    log = healthy(period=1)
    log.times[:] = START + np.round(period * np.arange(ROWS))
    result = judge(log)
    assert (result.verdict, result.channels[RH].coverage) == ("pass", 1)


def test_a_sensor_that_rarely_answers_is_not_taken_for_a_slow_logger():
    log = healthy()
    log.values[np.arange(ROWS) % 10 > 0, 0] = np.nan
    assert judge(log).verdict == "inconclusive"


@pytest.mark.parametrize(("period", "rows"), [(60, 1), (60, 2), (60, 9), (0, 50), (7200, 100), (86_400, 28)])
def test_too_few_or_too_sparse_readings_prove_nothing(period, rows):
    assert judge(healthy(period, rows)).verdict == "inconclusive"


def test_a_known_excursion_fails_however_little_else_is_known():
    log = Series(np.array([START]), (RH,), np.array([[60.0]]))
    assert judge(log).verdict == "fail"


def test_an_unmeasured_temperature_blocks_a_pass_only_if_it_has_limits():
    log = Series(healthy().times, (RH,), healthy().values[:, :1])
    result = judge(log)
    assert (result.verdict, result.channels[RH].verdict) == ("inconclusive", "pass")
    assert result.channels[TEMP].verdict == "not assessed"
    assert judge(log, {RH: BANDS[RH]}).verdict == "pass"


def test_excursions_end_at_a_return_a_gap_or_a_change_of_side():
    log = healthy()
    log.values[10:21, 0] = [49, 51, 50, 45, 49, 41, 40, 45, 49, np.nan, 49]
    found = [(e.side, (e.start - START) // 60, e.duration_s, e.extreme) for e in judge(log).excursions]
    assert found == [
        ("high", 10, 180, 51),
        ("high", 14, 60, 49),
        ("low", 15, 120, 40),
        ("high", 18, 60, 49),
        ("high", 20, 60, 49),
    ]


def test_allowances_excuse_only_what_is_short_enough_and_hide_nothing():
    log = healthy()
    log.values[10:13, 0], log.values[50:52, 1] = 50, np.nan
    result = judge(log, allowed_excursion_s=180, allowed_gap_s=120)
    assert (result.verdict, len(result.excursions), len(result.gaps)) == ("pass", 1, 1)
    assert judge(log, allowed_excursion_s=179, allowed_gap_s=120).verdict == "fail"
    assert judge(log, allowed_excursion_s=180, allowed_gap_s=119).verdict == "inconclusive"


def test_a_span_beyond_the_log_has_gaps_but_one_between_rows_has_none():
    log = healthy(300)
    first, last = int(log.times[0]), int(log.times[-1])
    assert assess(recording_of_log(log, BANDS, first - 299, last + 299), BANDS, Policy()).verdict == "pass"
    gaps = assess(recording_of_log(log, BANDS, first - 3600, last + 3900), BANDS, Policy()).channels[RH].gaps
    assert [gap.duration_s for gap in gaps] == [3600, 3600]


def test_a_minutes_mean_does_not_hide_its_spike():
    log = healthy()
    high = log.values.copy()
    high[7, 0] = 55
    minutes = Minutes(log.times + 60, log.channels, log.values, log.values, high, np.full((ROWS, 2), 60))
    result = assess(recording_of_minutes(minutes, BANDS, START, START + 60 * ROWS), BANDS, Policy())
    (excursion,) = result.excursions
    assert (excursion.start, excursion.end, excursion.extreme) == (START + 420, START + 480, 55)
    statistics = result.channels[RH].statistics
    assert (statistics.mean, statistics.max, statistics.readings) == (45, 55, 60 * ROWS)


def test_what_is_unfinished_cannot_pass():
    assert (
        assess(recording_of_log(healthy(), BANDS), BANDS, Policy(), ["still-running"]).verdict
        == "inconclusive"
    )


def flickering(period=60, rows=ROWS, channels=(RH, TEMP), usual=(45, 23)):
    noise = np.random.default_rng(1).normal(0, 0.05, (rows, len(channels)))
    return Series(START + period * np.arange(rows), channels, (noise + usual).round(2))


@given(st.sampled_from([10, 60, 300]), st.sampled_from([0, 500, 1700]), st.sampled_from([0, 1]))
def test_a_frozen_spell_is_a_gap_wherever_it_lies(period, first, column):
    log = flickering(period, 2000)
    log.values[first : first + 300, column] = log.values[first, column] + 0.001
    result = judge(log)
    (gap,) = result.gaps
    assert (result.verdict, gap.cause, gap.start, gap.duration_s) == (
        "inconclusive",
        "frozen",
        log.times[first],
        300 * period,
    )


def test_a_freeze_shows_in_a_span_that_has_nothing_else():
    log = flickering()
    log.values[100:, 0] = 45.0
    part = recording_of_log(log, BANDS, int(log.times[150]), int(log.times[-1]))
    assert assess(part, BANDS, Policy()).verdict == "inconclusive"


def test_a_sensor_frozen_beyond_a_limit_fails():
    log = flickering()
    log.values[100:130, 0] = 50.0
    assert (
        judge(log, allowed_excursion_s=600, allowed_gap_s=3600, cap=0.25, min_coverage=0.5).verdict == "fail"
    )


def test_a_coarse_logger_that_never_flickered_passes_but_is_remarked_on():
    log = healthy(rows=2000)
    log.values[:, 0] = np.round(45 + np.sin(np.arange(2000) / 300))
    result = judge(log)
    assert (result.verdict, result.channels[RH].steady_s > 3 * 3600) == ("pass", True)
    assert judge(flickering()).channels[RH].steady_s == 0


def test_an_extreme_counts_although_its_rows_mean_is_missing():
    log = flickering(10, channels=(RH, TEMP, "chamber_rh_max"), usual=(45, 23, 46))
    log.values[50] = np.nan, 23, 55
    result = judge(log)
    assert (result.verdict, result.excursions[0].extreme) == ("fail", 55)
    assert result.channels[RH].statistics.readings == ROWS - 1


@pytest.mark.parametrize(("value", "policy"), [(70, "allowed_excursion_s"), (np.nan, "allowed_gap_s")])
@pytest.mark.parametrize("count", [2, 3])
def test_allowances_have_a_cap_on_their_total(value, policy, count):
    log = healthy()
    for first in range(10, 10 + 20 * count, 20):
        log.values[first : first + 2, 0] = value
    spoilt = "fail" if value == 70 else "inconclusive"
    assert judge(log, **{policy: 600}).verdict == ("pass" if count == 2 else spoilt)
    assert judge(log, **{policy: 600}, cap=0.03).verdict == "pass"


def test_time_in_tolerance_leaves_out_any_channels_excursions_and_gaps():
    log = healthy()
    log.values[10:20, 0], log.values[15:25, 1], log.values[50:55, 1] = 50, 25, np.nan
    result = judge(log)
    assert (result.in_tolerance, result.channels[RH].in_tolerance) == (0.9, 0.95)


def test_only_an_excursion_at_the_last_reading_is_still_going_on():
    log = healthy()
    log.values[[10, -1], 0] = 50
    assert [each.ongoing for each in judge(log).excursions] == [False, True]


@pytest.mark.parametrize(
    ("apart", "verdict", "outcomes"),
    [(1.5, "pass", []), (2.5, "pass", ["harmless"]), (5, "inconclusive", ["may-hide"])],
)
def test_a_logs_reference_probe_is_compared(apart, verdict, outcomes):
    log = flickering(channels=(RH, TEMP, "chamber_rh_reference"), usual=(45, 23, 45))
    log.values[100:, 2] += apart
    result = judge(log)
    assert (result.verdict, [each.outcome for each in result.doubts]) == (verdict, outcomes)


@pytest.mark.parametrize(
    ("open_rows", "back_at", "verdict"), [(2, 131, "pass"), (2, 133, "fail"), (500, 161, "fail")]
)
def test_a_logs_door_excuses_what_recovers_in_time_but_not_a_door_left_open(open_rows, back_at, verdict):
    log = flickering(rows=10_000, channels=(RH, TEMP, "door"), usual=(45, 23, 0))
    log.values[:, 2] = 0
    log.values[10 : 10 + open_rows, 2] = 1
    log.values[10:back_at, 0] += 8
    assert judge(log, allow_events=True).verdict == verdict
    assert judge(log).verdict == "fail"


@pytest.mark.parametrize(("period", "hold"), [(10, 6), (60, 10)])
def test_a_sensor_that_is_read_more_often_than_it_measures_can_freeze_too(period, hold):
    log = flickering(period, 3000)
    log.values[:] = np.repeat(log.values, hold, axis=0)[:3000]
    assert judge(log).verdict == "pass"
    log.values[1500:, 0] = 45.0
    assert [gap.cause for gap in judge(log).gaps] == ["frozen"]


def test_a_sensor_that_often_rests_for_45_minutes_is_not_frozen_after_90():
    log = flickering(60, 2000)
    for first, rows in (200, 14), (300, 45), (900, 90), (1500, 60), (1700, 14):
        log.values[first : first + rows, 0] = 45.0
    assert judge(log).verdict == "pass"
