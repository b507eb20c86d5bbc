import pytest

from chamber.config.standards import find_standard
from chamber.conformity.emission import Sampling, Withdrawal, emission_of, next_sampling
from chamber.conformity.events import PlannedEvent

GB, HOUR = find_standard("gb50325"), 3600


def taken(values, hours=(25, 29, 49, 53, 73)):
    events = (PlannedEvent("sampling", HOUR * hour, HOUR * hour + 1800, 0) for hour in hours)
    return [
        Sampling(n, event, value=value)
        for n, (event, value) in enumerate(zip(events, values, strict=False), 1)
    ]


@pytest.mark.parametrize(
    ("values", "value"),
    [
        ([0.2, 0.2, 0.2], None),
        ([0.5, 0.21, 0.2, 0.2, 0.19], 0.2),  # exactly 5%
        ([0.212, 0.2, 0.2, 0.188], None),
        ([0.025, 0.02, 0.02, 0.015], 0.02),  # 25%, but exactly 0.005 mg/m³
        ([0.026, 0.02, 0.02, 0.014], None),
        ([0.2, 0.2, 0.2, 0.2, 0.3], None),
    ],
)
def test_the_last_four_results_must_agree_with_their_mean(values, value):
    emission = emission_of(taken(values), GB)
    assert (emission.steady, emission.value) == (value is not None, pytest.approx(value))


def test_without_a_steady_state_the_result_is_that_of_the_last_day():
    emission = emission_of(taken([0.5, 0.4, 0.3, 0.2]), GB, is_complete=True)
    assert (emission.steady, emission.value, emission.is_final) == (False, 0.2, True)


def test_results_that_were_taken_close_together_show_no_steady_state():
    assert not emission_of(taken([0.2] * 4, hours=(25, 26, 27, 28)), GB).steady


@pytest.mark.parametrize(
    ("hours", "earliest", "due"), [((), 24, 42), ((25,), 28, 45), ((25, 29), 32, 49), ((25, 29, 49), 52, 53)]
)
def test_the_next_sampling_is_due_in_time_for_two_a_day(hours, earliest, due):
    upcoming = next_sampling(taken([None] * 4, hours), GB, 0, None)
    assert (upcoming.earliest / HOUR, upcoming.due / HOUR) == (earliest, due)


def test_none_is_due_after_the_steady_state_or_the_planned_end_and_a_withdrawn_one_is_owed():
    assert next_sampling(taken([0.2] * 4), GB, 0, None) is None
    assert next_sampling(taken([0.2] * 2), GB, 0, 48 * HOUR) is None
    (first,) = taken([0.2])
    withdrawn = Sampling(1, first.event, withdrawal=Withdrawal(0, "Li", "Leak"))
    assert next_sampling([withdrawn], GB, 0, None) == next_sampling([], GB, 0, None)
