from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from chamber.runtime.timeline import Timeline

EPOCH = 1_800_000_000


class Computer:
    """Two fake clocks, and a loop that wakes a little after each deadline."""

    def __init__(self, last_stored=None, speed=1, may_slow=False):
        self.monotonic, self.offset = 50.3, EPOCH - 50.0
        self.timeline = Timeline(self.monotonic, self.wall, last_stored, speed, may_slow)
        self.stamps, self.events = [], []

    @property
    def wall(self):
        return self.monotonic + self.offset

    def run(self, ticks, late=0.001):
        for _ in range(ticks):
            self.monotonic = self.timeline.deadline + late
            before = self.timeline.now
            self.events += self.timeline.tick(self.monotonic, self.wall)
            if self.timeline.now != before:
                self.stamps.append(self.timeline.now)


def test_lateness_does_not_build_up():
    computer = Computer()
    computer.run(1000, late=0.7)
    assert computer.stamps == list(range(EPOCH + 1, EPOCH + 1001))
    assert (computer.events, computer.timeline.missed) == ([], 0)


def test_a_missed_tick_is_a_counted_gap():
    computer = Computer()
    computer.run(1)
    computer.run(1, late=3.2)
    computer.run(1)
    assert computer.stamps == [EPOCH + 1, EPOCH + 5, EPOCH + 6]
    assert computer.timeline.missed == 3
    assert [event.kind for event in computer.events] == ["gap"]


def test_an_accelerated_daemon_makes_up_for_late_ticks():
    computer = Computer(speed=120)
    computer.run(3, late=0.2)
    assert (computer.timeline.missed, computer.events) == (0, [])


def test_a_step_forward_is_followed_at_once_and_logged():
    computer = Computer()
    computer.run(1)
    computer.offset += 3600
    computer.run(2)
    assert computer.stamps == [EPOCH + 1, EPOCH + 3602, EPOCH + 3603]
    assert [(event.reason, event.figures) for event in computer.events] == [("forward", {"seconds": 3600})]
    assert computer.timeline.missed == 0


def test_after_a_step_back_stamps_go_on_without_a_gap_until_the_clock_catches_up():
    computer = Computer()
    computer.run(5)
    computer.offset -= 100
    computer.run(1100)
    assert {later - earlier for earlier, later in pairwise(computer.stamps)} == {1}
    assert abs(computer.stamps[-1] - computer.wall) < 2
    assert [event.kind for event in computer.events] == ["clock"]


def test_starting_with_the_clock_behind_the_record_leaves_a_gap_after_it():
    computer = Computer(last_stored=EPOCH + 86400)
    computer.run(1)
    assert computer.stamps[0] > EPOCH + 86400 + 60
    assert computer.events[0].reason == "behind"


def test_accelerated_time_goes_on_from_the_record():
    computer = Computer(last_stored=EPOCH + 500, speed=100)
    computer.run(200)
    assert computer.stamps == list(range(EPOCH + 501, EPOCH + 701))
    assert computer.monotonic < 52.4


def test_accelerated_time_that_may_slow_down_misses_no_tick_and_does_not_rush_afterwards():
    computer = Computer(speed=100, may_slow=True)
    computer.run(20, late=5)
    assert computer.stamps == list(range(EPOCH + 1, EPOCH + 21))
    assert computer.timeline.missed == 0 and computer.timeline.deadline > computer.monotonic - 1


@given(st.lists(st.tuples(st.floats(-5000, 5000), st.floats(0, 5)), max_size=20))
def test_no_clock_makes_a_stamp_repeat(disturbances):
    computer = Computer()
    for step, late in disturbances:
        computer.offset += step
        computer.run(7, late)
    assert all(earlier < later for earlier, later in pairwise(computer.stamps))
