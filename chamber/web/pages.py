"""Gathers what each view shows, and renders it."""

from collections.abc import Mapping
from functools import cache, partial
from typing import Any
from urllib.parse import urlencode
from zlib import crc32

from jinja2 import Environment

from chamber import channels
from chamber.actions.context import LONGEST_NAME, LONGEST_TEXT
from chamber.actions.control import awaits_resume
from chamber.config.alarms import WARNINGS
from chamber.config.root import Config
from chamber.config.standards import built_in, find_standard
from chamber.conformity.events import LONGEST_CALIBRATION_S
from chamber.conformity.probes import in_force
from chamber.records import Status
from chamber.storage.runs import list_runs
from chamber.storage.settings import calibrations, probe_checks
from chamber.storage.store import DAEMON, Store, step_for
from chamber.storage.trail import latest_entries
from chamber.views.overview import ChamberView, Overview
from chamber.views.rendering import templates_of
from chamber.views.report_issued import is_outdated, issued_reports, issued_text
from chamber.views.report_probes import check_text, correction_text
from chamber.views.run_summary import RunSummary
from chamber.web.access import Visitor
from chamber.web.alarm_log import PAGE_ROWS, alarm_log
from chamber.web.forms import Form
from chamber.web.history import Span, run_span
from chamber.web.marks import event_text, signed
from chamber.web.operations import CERTIFICATE_POINTS
from chamber.web.plots import GROUPS, ROWS, is_climate
from chamber.web.summaries import SummaryCache
from chamber.web.words import PageWording
from chamber.web.workers import try_read
from chamber.wording import LANGUAGES
from chamber.wording.trail import entry_text

VIEWS = ("now", "alarms", "tests", "sensors", "trail")
TESTS_PER_PAGE = 10  # each is judged anew
OFFERED_HOURS = (2, 8, 24, 7 * 24, 28 * 24, 365 * 24)
# The part of the schematic that a fault lights, by its subject. Any other subject lights the chamber.
_PART_OF = {
    channels.DEW_TANK: "dew_tank",
    channels.TEMP_TANK: "temp_tank",
    "generator": "generator",
    channels.DEW_POINT: "generator",
    channels.AMBIENT_RH: "room",
    channels.AMBIENT_TEMP: "room",
    "rh_loop": "rh_loop",
    "temp_loop": "temp_loop",
}
_IN_SCHEMATIC = (*_PART_OF, channels.DEW_TANK_SETPOINT, channels.TEMP_TANK_SETPOINT)
_IN_LOOP_DIAGRAM = (channels.AMBIENT_RH, channels.AMBIENT_TEMP, *channels.OUTPUTS)


class Pages:
    def __init__(self, config: Config, summaries: SummaryCache) -> None:
        self._config, self._summaries = config, summaries

    def render(
        self, visitor: Visitor, query: Mapping[str, str], overview: Overview, chamber: ChamberView | None
    ) -> str:
        context: dict[str, Any] = {
            "say": visitor.say,
            "visitor": visitor,
            "overview": overview,
            "config": self._config,
            "link": partial(_link, query),
        }
        if not visitor.may_read:
            template = "locked"
        elif chamber is None:
            template = "overview"
        else:
            template = query["view"] if query.get("view") in VIEWS else "now"
            context |= self._of_chamber(chamber, template, query, visitor.say.language, overview.time)
        return _templates().get_template(f"{template}.html").render(context)

    def _of_chamber(
        self, chamber: ChamberView, view: str, query: Mapping[str, str], language: str, now: int
    ) -> dict[str, Any]:
        config, name = self._config, chamber.name
        settings = config.chamber(name)
        say = PageWording.of(config, settings, language)
        form = Form(query, say)
        span, skip = Span.from_query(query, now, say), max(form.whole("skip") or 0, 0)
        step_s = step_for(span.seconds, ROWS)

        def from_store(store: Store) -> dict[str, Any]:
            if view == "alarms":
                episodes, has_older = alarm_log(store, name, chamber.status, skip)
                return {"episodes": episodes, "has_older": has_older}
            if view == "sensors":
                every, checks = calibrations(store, name), probe_checks(store, name)[::-1]
                shown = {
                    "checks": checks[skip : skip + PAGE_ROWS],
                    "has_older": len(checks) > skip + PAGE_ROWS,
                }
                return shown | {"calibrations": every[::-1], "in_force": list(in_force(every, now).values())}
            if view == "trail":
                found = latest_entries(store, (name, DAEMON), PAGE_ROWS + 1, skip)
                # The daemon enters its start and its stop once for itself, and once for each chamber.
                once = [
                    each
                    for each in found[:PAGE_ROWS]
                    if each.chamber or not each.action.startswith("daemon-")
                ]
                return {"entries": once, "has_older": len(found) > PAGE_ROWS}
            if view == "tests":
                return self._tests(store, chamber, form.whole("run"), skip, language)
            # The chart is fetched again whenever this changes.
            last = min((store.span(name) or (0, 0))[1], span.until) // step_s
            news = crc32(repr(store.trail_mark()).encode())
            return {
                "last_test": None if chamber.terms.run else self._last_test(store, name, language),
                "revision": f"{last}.{news}.{min(now, span.until) // max(600, span.seconds // ROWS)}",
            }

        others = [each for each in chamber.channels if not is_climate(each, each in chamber.bands)]
        return {
            "say": say,
            "chamber": chamber,
            "settings": settings,
            "view": view,
            "span": span,
            "step_s": step_s,
            "skip": skip,
            "group": query["chart"] if query.get("chart") in GROUPS else GROUPS[0],
            "groups": [each for each in GROUPS if others or each != "others"],
            "standards": {key: find_standard(key, config.standards) for key in built_in() | config.standards},
            "stored": try_read(config.data_dir, from_store),
        }

    def _tests(
        self, store: Store, chamber: ChamberView, chosen: int | None, skip: int, language: str
    ) -> dict[str, Any]:
        """Return one page of the chamber's tests, or the chosen one alone."""
        runs, running = list_runs(store, chamber.name)[::-1], chamber.items.test
        named = [run for run in runs if run.id == chosen]
        shown = named or runs[skip : skip + TESTS_PER_PAGE]
        stopped = [run for run in shown if run.stopped is not None]
        open_ids = [run.id for run in shown if run.stopped is None]
        tests = [running] if running and running.run.id in open_ids else []
        tests += self._summaries.stopped_tests(store, chamber.name, stopped, language)
        wanted = {chosen} if named else {None, *(run.id for run in shown)}
        reports = [each for each in issued_reports(store, chamber.name) if each.run in wanted]
        return {
            "tests": tests,
            "chosen": tests[0] if named and tests else None,
            "has_older": len(runs) > skip + TESTS_PER_PAGE,
            "reports": reports,
            "outdated": {
                each.entry for each in reports if not each.superseded_by and is_outdated(store, each)
            },
        }

    def _last_test(self, store: Store, chamber: str, language: str) -> RunSummary | None:
        stopped = [run for run in list_runs(store, chamber) if run.stopped is not None]
        return self._summaries.stopped_tests(store, chamber, stopped[-1:], language)[0] if stopped else None


def _link(query: Mapping[str, str], path: str = "", /, *, keep: bool = True, **changes: object) -> str:
    """Make a relative link, which works behind a proxy. Without `keep`, only chamber and language stay."""
    kept = {key: value for key, value in query.items() if keep or key in ("chamber", "lang")}
    return f"{path}?" + urlencode(
        {key: value for key, value in (kept | changes).items() if value is not None}
    )


def journal(test: RunSummary, say: PageWording) -> list[tuple[int, str, str]]:
    """Return the time, kind and text of each of a test's notes and events, with the newest first."""
    notes = [(note.time, "notes", signed(note.text, note.author)) for note in test.run.notes]
    return sorted(
        notes + [(each.start, "events", event_text(each, say)) for each in test.events], reverse=True
    )


def faulty_parts(status: Status | None) -> set[str]:
    """A fault's consequences are not lit, except a tank: one chiller may cool both tanks."""
    faults = [alarm for alarm in (status.alarms if status else ()) if alarm.kind == "fault"]
    tanks = {name for each in faults for name in each.consequences} & {channels.DEW_TANK, channels.TEMP_TANK}
    return {_PART_OF.get(subject, "chamber") for subject in tanks | {each.subject for each in faults}}


def listed_channels(chamber: ChamberView) -> list[str]:
    """Return the channels that need a line of their own: the schematic lacks them, or they have limits."""
    others = [name for name in chamber.channels if name not in (channels.RH, channels.TEMP)]
    drawn = _IN_SCHEMATIC if chamber.has_tanks else _IN_LOOP_DIAGRAM
    return [name for name in others if name not in drawn or name in chamber.bands] + chamber.unmeasured


@cache
def _templates() -> Environment:
    environment = templates_of("chamber.web", "chamber.views")
    environment.globals.update(
        channels=channels,
        RH=channels.RH,
        TEMP=channels.TEMP,
        LANGUAGES=LANGUAGES,
        WARNINGS=WARNINGS,
        VIEWS=VIEWS,
        OFFERED_HOURS=OFFERED_HOURS,
        PAGE_ROWS=PAGE_ROWS,
        LONGEST_CALIBRATION_S=LONGEST_CALIBRATION_S,
        CERTIFICATE_POINTS=CERTIFICATE_POINTS,
        TESTS_PER_PAGE=TESTS_PER_PAGE,
        check_text=check_text,
        correction_text=correction_text,
        issued_text=issued_text,
        journal=journal,
        LONGEST_NAME=LONGEST_NAME,
        LONGEST_TEXT=LONGEST_TEXT,
        awaits_resume=awaits_resume,
        faulty_parts=faulty_parts,
        listed_channels=listed_channels,
        entry_text=entry_text,
        run_span=run_span,
    )
    return environment
