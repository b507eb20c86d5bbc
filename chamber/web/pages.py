"""Gathers what each view shows, and renders it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, TypeVar
from urllib.parse import urlencode
from zlib import crc32

from jinja2 import Environment

from chamber import channels
from chamber.actions.context import LONGEST_NAME, LONGEST_TEXT
from chamber.actions.requests import awaits_resume
from chamber.config.alarms import WARNINGS
from chamber.config.root import Config
from chamber.config.standards import built_in, find_standard
from chamber.conformity.events import LONGEST_CALIBRATION_S
from chamber.conformity.probes import in_force
from chamber.outputs.deliveries import deliveries
from chamber.records import Alarm, Delivery
from chamber.storage.runs import TestRun, list_runs
from chamber.storage.settings import calibrations, probe_checks
from chamber.storage.store import DAEMON, Store, step_for, try_store
from chamber.storage.trail import latest_entries
from chamber.views.overview import ChamberView, RunSummary
from chamber.views.rendering import templates_of
from chamber.views.report_issued import is_outdated, issued_reports, issued_text
from chamber.views.report_probes import check_text, correction_text
from chamber.web.access import Visitor
from chamber.web.forms import Form
from chamber.web.history import Span, run_span
from chamber.web.marks import event_text, with_author
from chamber.web.operations import CERTIFICATE_POINTS
from chamber.web.plots import GROUPS, ROWS, is_climate
from chamber.web.summaries import SummaryCache
from chamber.web.words import PageWording
from chamber.wording import LANGUAGES
from chamber.wording.trail import entry_text

Row = TypeVar("Row")

VIEWS = ("now", "alarms", "tests", "sensors", "trail")
PAGE_ROWS, TESTS_PER_PAGE = 40, 10  # tests are fewer, since each is judged anew
JUDGING_S = 1.0  # for each refresh, so that a large lab's readings are not kept waiting
OFFERED_HOURS = (2, 8, 24, 7 * 24, 28 * 24, 365 * 24)
_TANKS = channels.DEW_TANK, channels.TEMP_TANK
# The part of the schematic that a fault lights, by its subject. Any other subject lights the chamber.
_PART_OF = {name: name for name in (*_TANKS, "generator", "rh_loop", "temp_loop")}
_PART_OF |= {channels.DEW_POINT: "generator", channels.AMBIENT_RH: "room", channels.AMBIENT_TEMP: "room"}
_IN_SCHEMATIC = (*_PART_OF, channels.DEW_TANK_SETPOINT, channels.TEMP_TANK_SETPOINT)
_IN_LOOP_DIAGRAM = (channels.AMBIENT_RH, channels.AMBIENT_TEMP, *channels.OUTPUTS)


def render_page(
    config: Config, summaries: SummaryCache, visitor: Visitor, query: Mapping[str, str], name: str | None
) -> str:
    """Render the chamber of that name, or else the overview."""
    say, overview = visitor.say, summaries.overview(visitor.say.language, name, JUDGING_S)
    context = {"visitor": visitor, "overview": overview, "config": config, "link": partial(_link, query)}
    if name is None:
        template = "overview.html" if visitor.may_read else "locked.html"
        return _templates().get_template(template).render(context, say=say)
    chamber, settings = overview.chambers[name], config.chamber(name)
    form = Form(query, PageWording.of(config, settings, say.language))
    span, skip = Span.from_query(form, overview.time), max(form.integer("skip") or 0, 0)
    view = query["view"] if query.get("view") in VIEWS else "now"
    has_others = not all(is_climate(each, each in chamber.bands) for each in chamber.channels)
    context |= {
        "chamber": chamber,
        "settings": settings,
        "view": view,
        "span": span,
        "step_s": step_for(span.seconds, ROWS),
        "skip": skip,
        "group": query["chart"] if query.get("chart") in GROUPS else "climate",
        "groups": [each for each in GROUPS if has_others or each != "others"],
        "standards": {key: find_standard(key, config.standards) for key in built_in() | config.standards},
        "stored": try_store(config.data_dir, getattr(_TabReader(summaries, chamber, form, span, skip), view)),
    }
    return _templates().get_template(f"{view}.html").render(context, say=form.say)


@dataclass(frozen=True)
class _TabReader:
    """Has a method for each of VIEWS, which reads what that tab needs from the store."""

    summaries: SummaryCache
    chamber: ChamberView
    query: Form
    span: Span
    skip: int  # the rows on earlier pages

    def now(self, store: Store) -> dict[str, Any]:
        chamber, span = self.chamber, self.span
        runs = [] if chamber.terms.run else list_runs(store, chamber.name)
        _, last_minute = store.span(chamber.name) or (0, 0)
        last_row = min(last_minute, span.until) // step_for(span.seconds, ROWS)
        period = min(chamber.now, span.until) // max(600, span.seconds // ROWS)
        trail = crc32(repr(store.trail_version()).encode())
        return {
            "last_test": self._summary(store, runs[-1]) if runs else None,
            "revision": f"{last_row}.{trail}.{period}",  # the chart is fetched again when this changes
        }

    def alarms(self, store: Store) -> dict[str, Any]:
        episodes, has_older = self._page_of(_alarm_episodes(store, self.chamber))
        first = min((each.raised for each in episodes), default=self.chamber.now)
        sent = deliveries(store, self.chamber.name, first - 1)
        for episode in episodes:
            episode.deliveries = [each for key in sorted(episode.message_keys) for each in sent.get(key, ())]
        return {"episodes": episodes, "has_older": has_older}

    def tests(self, store: Store) -> dict[str, Any]:
        """Return one page of the chamber's tests, or the chosen one alone."""
        runs, chosen = list_runs(store, self.chamber.name), self.query.integer("run")
        shown, has_older = self._page_of(runs, TESTS_PER_PAGE)
        named = [run for run in runs if run.id == chosen]
        tests = [test for run in named or shown if (test := self._summary(store, run))]
        wanted = {chosen} if named else {None, *(run.id for run in shown)}
        reports = [each for each in issued_reports(store, self.chamber.name) if each.run in wanted]
        current = [each for each in reports if not each.superseded_by]
        return {
            "tests": tests,
            "chosen": tests[0] if named and tests else None,
            "has_older": has_older,
            "reports": reports,
            "outdated": {each.entry for each in current if is_outdated(store, each)},
        }

    def sensors(self, store: Store) -> dict[str, Any]:
        checks, has_older = self._page_of(probe_checks(store, self.chamber.name))
        every = calibrations(store, self.chamber.name)
        current = list(in_force(every, self.chamber.now).values())
        return {"checks": checks, "has_older": has_older, "calibrations": every[::-1], "in_force": current}

    def trail(self, store: Store) -> dict[str, Any]:
        found = latest_entries(store, (self.chamber.name, DAEMON), PAGE_ROWS + 1, self.skip)
        # The daemon enters its start and its stop once for itself, and once for each chamber.
        once = [each for each in found[:PAGE_ROWS] if each.chamber or not each.action.startswith("daemon-")]
        return {"entries": once, "has_older": len(found) > PAGE_ROWS}

    def _page_of(self, rows: list[Row], size: int = PAGE_ROWS) -> tuple[list[Row], bool]:
        """Return this page's rows with the newest first, and whether there are older ones."""
        return rows[::-1][self.skip : self.skip + size], len(rows) > self.skip + size

    def _summary(self, store: Store, run: TestRun) -> RunSummary | None:
        if run.stopped is not None:
            return self.summaries.stopped_test(store, run, self.query.say.language)
        running = self.chamber.items.test
        return running if running and running.run.id == run.id else None


@dataclass
class AlarmEpisode:
    """Follows one alarm from its raising to its end, with who acknowledged it and who was told."""

    raised: int
    alarm: Alarm  # as it last stood before it cleared
    acknowledgements: list[Alarm] = field(default_factory=list)
    cleared: Alarm | None = None
    deliveries: Sequence[Delivery] = ()
    message_keys: set[tuple[str, str, int]] = field(default_factory=set)


def _alarm_episodes(store: Store, chamber: ChamberView) -> list[AlarmEpisode]:
    """Return the episodes in their order. An alarm that still stands has its present figures."""
    episodes: list[AlarmEpisode] = []
    standing: dict[tuple[str, str], AlarmEpisode] = {}
    for alarm in store.records(Alarm, chamber.name):
        key = alarm.kind, alarm.subject
        if key not in standing:
            standing[key] = AlarmEpisode(alarm.time, alarm)
            episodes.append(standing[key])
        episode = standing[key]
        episode.message_keys.add((*key, alarm.since))
        if alarm.state == "cleared":
            standing.pop(key).cleared = alarm
        else:
            episode.alarm = alarm
        if alarm.state == "acknowledged":
            episode.acknowledgements.append(alarm)
    for alarm in chamber.alarms:
        if (alarm.kind, alarm.subject) in standing:
            standing[alarm.kind, alarm.subject].alarm = alarm
    return episodes


def _link(query: Mapping[str, str], path: str = "", /, *, keep: bool = True, **changes: object) -> str:
    """Make a relative link, which works behind a proxy. Without `keep`, only chamber and language stay."""
    kept = {key: value for key, value in query.items() if keep or key in ("chamber", "lang")}
    given = {key: value for key, value in (kept | changes).items() if value is not None}
    return f"{path}?{urlencode(given)}"


def journal(test: RunSummary, say: PageWording) -> list[tuple[int, str, str]]:
    """Return the time, kind and text of each of a test's notes and events, with the newest first."""
    notes = [(note.time, "notes", with_author(note.text, note.author)) for note in test.run.notes]
    events = [(each.start, "events", event_text(each, say)) for each in test.events]
    return sorted(notes + events, reverse=True)


def faulty_parts(chamber: ChamberView) -> set[str]:
    """Return the parts to light up. Of consequences, only a tank is lit, as one chiller may cool both."""
    faults = [alarm for alarm in chamber.alarms if alarm.kind == "fault"]
    tanks = {name for each in faults for name in each.consequences if name in _TANKS}
    return {_PART_OF.get(subject, "chamber") for subject in tanks | {each.subject for each in faults}}


def listed_channels(chamber: ChamberView) -> list[str]:
    """Return the channels that need a line of their own: the schematic lacks them, or they have limits."""
    others = [name for name in chamber.channels if name not in (channels.RH, channels.TEMP)]
    drawn = _IN_SCHEMATIC if chamber.has_tanks else _IN_LOOP_DIAGRAM
    return [name for name in others if name not in drawn or name in chamber.bands] + chamber.unmeasured


@cache
def _templates() -> Environment:
    environment = templates_of("chamber.web", "chamber.views")
    functions = awaits_resume, check_text, correction_text, entry_text, issued_text, run_span
    environment.globals.update(
        {each.__name__: each for each in (*functions, faulty_parts, journal, listed_channels)},
        channels=channels,
        LANGUAGES=LANGUAGES,
        WARNINGS=WARNINGS,
        VIEWS=VIEWS,
        OFFERED_HOURS=OFFERED_HOURS,
        PAGE_ROWS=PAGE_ROWS,
        TESTS_PER_PAGE=TESTS_PER_PAGE,
        CERTIFICATE_POINTS=CERTIFICATE_POINTS,
        LONGEST_CALIBRATION_S=LONGEST_CALIBRATION_S,
        LONGEST_NAME=LONGEST_NAME,
        LONGEST_TEXT=LONGEST_TEXT,
    )
    return environment
