"""Reads the alarms, planned events, notes and writes of a span, to mark them on its chart."""

import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from chamber.channels import DOOR
from chamber.conformity.events import PlannedEvent, door_openings, without_repeats
from chamber.conformity.limits import longest_spacing_s
from chamber.records import Alarm, Event, WriteResult
from chamber.storage.runs import declared_events, list_runs
from chamber.storage.store import Store, last_of_each_step
from chamber.web.history import History
from chamber.web.words import PageWording

MOST_MARKS = 100  # of one kind, across the chart. Those that are closer than that are shown as one
_MOST_LISTED = 4  # in one mark
_COLUMNS = {"en": 44, "zh": 22}  # characters that fit a phone
_MOST_LINES = 4


class Mark(NamedTuple):
    time: int
    text: str
    repeats: int = 1  # how many things it stands for


def read_marks(
    store: Store, chamber: str, history: History, planned: Iterable[PlannedEvent], say: PageWording
) -> dict[str, list[Mark]]:
    """Return the marks of each kind in the order of time, with close ones merged."""
    after, until = history.span.after, history.span.until
    step_s = max(history.span.seconds // MOST_MARKS, 1)
    runs = list_runs(store, chamber)
    events = [Mark(max(each.start, after + 1), event_text(each, say)) for each in planned]
    for run in runs:
        events.append(Mark(run.started, say("mark.started", run=run.id, sample=run.sample)))
        events += [Mark(run.stopped, say("mark.stopped", run=run.id))] if run.stopped else []
    events += [Mark(each.time, say("mark.calibrated", channel=each.channel)) for each in history.calibrations]
    events += [
        Mark(each.time, say.event(each))
        for each in store.records(Event, chamber, after, until)
        if each.kind in ("control", "confirmed")
    ]
    writes = last_of_each_step(store, WriteResult, chamber, after, until, step_s)
    raised = [each for each in store.records(Alarm, chamber, after, until) if each.state == "active"]
    found = {
        "alarms": [Mark(each.time, say.title(each.kind, each.subject)) for each in raised],
        "events": events,
        "notes": [Mark(note.time, with_author(note.text, note.author)) for run in runs for note in run.notes],
        "writes": [Mark(result.time, say.write_result(result), count) for result, count in writes],
    }
    return {
        kind: list(_merged([each for each in marks if after < each.time <= until], step_s, say))
        for kind, marks in found.items()
    }


def events_in(store: Store, chamber: str, history: History) -> list[PlannedEvent]:
    """Return the span's events. The door's openings are only as exact as the thinned rows."""
    span, step_s = history.span, history.step_s
    openings = door_openings(history.series(DOOR).shifted(-60), 60, longest_spacing_s(step_s))
    declared = declared_events(store, chamber, span.after, span.until)
    # What is still under way is drawn up to the present.
    shown = [replace(each, end=min(each.end, span.until)) if span.is_live else each for each in declared]
    return without_repeats([*(each for each in shown if each.end > span.after), *openings])


def event_text(event: PlannedEvent, say: PageWording) -> str:
    kind = say(f"event-kind.{event.kind}")
    text = say.listed([kind, say.minutes(event.end - event.start)])
    return with_author(text, event.author) if event.id else kind


def with_author(text: str, author: str) -> str:
    return f"{text} — {author}" if author else text


@lru_cache(4096)  # each refresh of a chart has the same marks
def _wrapped(text: str, language: str) -> str:
    return textwrap.fill(text, _COLUMNS[language], max_lines=_MOST_LINES, placeholder="…")


def _merged(marks: Iterable[Mark], step_s: int, say: PageWording) -> Iterator[Mark]:
    places = defaultdict(list)
    for mark in sorted(marks):
        places[mark.time // step_s].append(mark)
    for group in places.values():
        lines = [
            _wrapped(f"{say.clock(each.time)} {each.text}", say.language) for each in group[:_MOST_LISTED]
        ]
        others = sum(each.repeats for each in group) - len(lines)
        if others:
            lines.append(say("mark.more", count=others))
        yield Mark(group[0].time, "\n".join(lines))
