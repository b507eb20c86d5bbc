import asyncio
import time
from unittest.mock import Mock

from chamber.runtime.poll_loop import LONGEST_TURN_S, PollLoop
from chamber.runtime.timeline import Timeline

NAMES = [f"chamber-{number}" for number in range(40)]


def test_polling_goes_on_while_the_engines_work_and_a_stop_drops_no_tick():
    """The first second is more than two seconds of work, as the first minute after a restart can be."""
    stop, steps, polls_after = asyncio.Event(), [], []

    def step(name, *_):
        steps.append((runtime.now, name))
        if len(steps) <= len(NAMES):
            time.sleep(LONGEST_TURN_S * 1.1)
        if len(steps) == len(NAMES):
            stop.set()
        return []

    runtime = Mock(engines=dict.fromkeys(NAMES), step=step, stop=dict, heartbeats=list)
    fleet = Mock(poll=lambda: polls_after.append(len(steps)), take=lambda: {name: {} for name in NAMES})
    timeline = Timeline(time.monotonic(), time.time(), None)
    fleet.link_errors.return_value = {}
    asyncio.run(PollLoop(runtime, fleet, timeline, speed=1).run(stop))

    assert any(0 < done < len(NAMES) for done in polls_after)
    assert steps == sorted(steps, key=lambda each: each[0])
    assert len(steps) == (len(polls_after) - 1) * len(NAMES)
    assert steps[-1] == (timeline.now, NAMES[-1])
