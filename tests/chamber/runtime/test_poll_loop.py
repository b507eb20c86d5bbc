import asyncio
import time
from unittest.mock import Mock

from chamber.runtime import poll_loop
from chamber.runtime.timeline import Timeline

NAMES = [f"chamber-{number}" for number in range(40)]
HASTE = 5  # the loop takes this for real time


def test_polling_goes_on_while_the_engines_work_and_a_stop_drops_no_tick(monkeypatch):
    """The first second is more than two seconds of work, as the first minute after a restart can be."""
    for name in ("LONGEST_TURN_S", "POLLING_TURN_S"):
        monkeypatch.setattr(poll_loop, name, getattr(poll_loop, name) / HASTE)
    stop, steps, polls_after = asyncio.Event(), [], []

    def step(name, *_):
        steps.append((runtime.now, name))
        if len(steps) <= len(NAMES):
            time.sleep(poll_loop.LONGEST_TURN_S * 1.1)
        if len(steps) == len(NAMES):
            stop.set()
        return []

    runtime = Mock(engines=dict.fromkeys(NAMES), step=step, stop=dict, heartbeats=list)
    fleet = Mock(poll=lambda: polls_after.append(len(steps)), take=lambda: {name: {} for name in NAMES})
    timeline = Timeline(time.monotonic(), time.time(), None, HASTE)
    fleet.link_errors.return_value = {}
    asyncio.run(poll_loop.PollLoop(runtime, fleet, timeline, speed=1).run(stop))

    assert any(0 < done < len(NAMES) for done in polls_after)
    assert steps == sorted(steps, key=lambda each: each[0])
    assert len(steps) == (len(polls_after) - 1) * len(NAMES)
    assert steps[-1] == (timeline.now, NAMES[-1])
