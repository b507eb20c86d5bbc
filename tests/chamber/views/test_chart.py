import re
from datetime import UTC
from zoneinfo import ZoneInfo

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from chamber.conformity.series import ChannelSeries
from chamber.views.chart import COLUMNS, SIZE, SvgChart, SvgLayer

BAND = (42.0, 48.0)


def path(chart, style):
    return next(shape.path for shape in chart.shapes if shape.style == style)


def values(chart, style):
    heights = np.array(re.findall(r",(\d+)", path(chart, style)), dtype=float)
    return chart.top - heights / SIZE * (chart.top - chart.bottom)


@given(st.integers(0, 40_319), st.sampled_from([30.0, 48.5, 70.0]))
def test_thinning_keeps_a_spike_of_one_reading(index, spike):
    readings = np.full(40_320, 45.0)
    readings[index] = spike
    chart = SvgChart(
        [SvgLayer("measured", ChannelSeries.of(np.arange(40_320) * 60, readings))], 0, 40_320 * 60, UTC, BAND
    )
    assert np.abs(values(chart, "area measured") - spike).min() < 0.03
    assert np.allclose(values(chart, "outside"), [spike], atol=0.03)
    assert len(values(chart, "line measured")) <= COLUMNS + 1


def test_the_line_is_not_drawn_across_a_gap():
    times = np.r_[0:600:60, 3000:3600:60]
    chart = SvgChart([SvgLayer("measured", ChannelSeries.of(times, np.full(20, 45.0)))], 0, 3600, UTC)
    assert path(chart, "line measured").count("M") == 2


def test_a_chart_of_nothing_or_of_a_constant_still_has_axes():
    for trace in (
        ChannelSeries.of([], []),
        ChannelSeries.of([60], [0.0]),
        ChannelSeries.of([0, 60], [1e12, 1e12]),
    ):
        chart = SvgChart([SvgLayer("measured", trace)], 0, 3600, UTC)
        assert 2 <= len({tick.label for tick in chart.value_ticks}) == len(chart.value_ticks)
        assert chart.time_ticks


def test_ticks_stay_on_round_local_times_when_the_clocks_change():
    start = 1_774_738_800  # midnight on 2026-03-29 in Berlin, a day of 23 hours
    chart = SvgChart([], start, start + 23 * 3600, ZoneInfo("Europe/Berlin"))
    assert " ".join(tick.label for tick in chart.time_ticks) == "00:00 04:00 08:00 12:00 16:00 20:00 00:00"
    assert [tick.date for tick in chart.time_ticks] == ["03-29"] * 6 + ["03-30"]
    assert chart.time_ticks[-1].percent == 100


def test_numbers_too_close_to_read_apart_share_a_label():
    chart = SvgChart([], 0, 10_000, UTC)
    chart.flag_notes([100, 110, 900, 5000, 99_999])
    assert [(flag.percent, flag.label) for flag in chart.flags] == [(1, "1–3"), (1.1, ""), (9, ""), (50, "4")]
