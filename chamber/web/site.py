"""Defines the routes of the page, its charts, downloads and actions, the JSON API and the health check."""

import re
from asyncio import wrap_future
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO, StringIO
from urllib.parse import quote

from pydantic_core import to_json
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from chamber.actions.context import ActionContext, Question, Reply
from chamber.actions.reports import as_preview, with_heading
from chamber.board import Board
from chamber.config.chamber import ChamberConfig
from chamber.config.root import Config
from chamber.records import Score
from chamber.storage.blocks import DAY_S
from chamber.storage.runs import find_run
from chamber.storage.store import Store, try_store
from chamber.views.export import columns_of, export_readings
from chamber.views.overview import overview_of
from chamber.views.rendering import to_plain
from chamber.views.report import Heading
from chamber.views.report_bundle import write_issued_bundle
from chamber.views.report_formats import report_html, samplings_csv
from chamber.views.report_issued import copy_of, find_issued
from chamber.views.report_store import judge_run, report_on_test
from chamber.web.access import AccessControl
from chamber.web.forms import Form
from chamber.web.history import API_ROWS, History, Span
from chamber.web.operations import OPERATIONS, SLOW
from chamber.web.pages import render_page
from chamber.web.plots import Plotter
from chamber.web.summaries import SummaryCache
from chamber.web.words import PageWording, with_plain_times
from chamber.wording.figures import NOTHING
from forecasting import charts
from forecasting.errors import InputError

_HEADERS = {
    "Cache-Control": "no-store",
    # Plotly and reports bring their own styles.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'self'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Site:
    def __init__(self, config: Config, board: Board) -> None:
        self._config, self._board = config, board
        self._access, self._summaries = AccessControl(config), SummaryCache(config, board)
        # Neither a year's chart nor a report keeps the live readings, or an acknowledgement, waiting.
        self._live, self._acting, self._slow, self._bundling = (ThreadPoolExecutor(1) for _ in range(4))

    def app(self) -> Starlette:
        routes = [
            Route("/", self._page),
            Route("/chart", self._for_readers(self._chart)),
            Route("/history.csv", self._for_readers(self._csv)),
            Route("/samplings.csv", self._for_readers(self._samplings)),
            Route("/report", self._for_readers(self._report)),
            Route("/sign-in", self._access.sign_in, methods=["POST"]),
            Route("/sign-out", self._access.sign_out, methods=["POST"]),
            Route("/do/{action}", self._act, methods=["POST"]),
            Route("/api/chambers", self._for_readers(self._all_chambers)),
            Route("/api/chambers/{chamber:path}", self._for_readers(self._one_chamber)),
            Route("/health", self._health),
            Route("/static/plotly.js", _plotly_script),
            Mount("/static", StaticFiles(packages=[(__package__, "static")])),
        ]
        middleware = [Middleware(BaseHTTPMiddleware, _add_headers)]
        return Starlette(routes=routes, middleware=middleware, exception_handlers={InputError: _refusal})

    async def _page(self, request: Request) -> Response:
        visitor, query = await self._access.visitor(request), request.query_params
        is_named = "chamber" in query or len(self._config.chambers) == 1
        name = self._chamber(query.get("chamber")).name if is_named and visitor.may_read else None
        html = self._live.submit(render_page, self._config, self._summaries, visitor, query, name)
        return HTMLResponse(await wrap_future(html), 200 if visitor.may_read else 401)

    def _for_readers(self, answer: Callable[[Form], Response]) -> Callable[[Request], Awaitable[Response]]:
        """Make an endpoint that checks that the visitor may read, and then answers in its turn."""

        async def endpoint(request: Request) -> Response:
            return await wrap_future(self._slow.submit(answer, await self._access.authorise_reading(request)))

        return endpoint

    def _chart(self, query: Form) -> Response:
        chamber, say, span = self._chamber_and_span(query)
        group, status = query.text("chart"), self._board.statuses.get(chamber.name)
        with Store.open(self._config.data_dir) as store:
            return _as_json(Plotter(store, self._config, chamber, span, group, status, say).figure())

    def _csv(self, query: Form) -> Response:
        """Send the minutes one day at a time, so that other requests get their turns."""
        chamber, say, span = self._chamber_and_span(query)
        with Store.open(self._config.data_dir) as store:
            columns = columns_of(store, chamber, (span.after, span.until))

        def write_day(after: int) -> str:
            out, day = StringIO(), (after, min(after + DAY_S, span.until))
            with Store.open(self._config.data_dir) as store:
                export_readings(out, store, chamber.name, columns, day, say.zone, "statistics")
            return out.getvalue() if after == span.after else out.getvalue().partition("\n")[2]

        days = (self._slow.submit(write_day, day).result() for day in range(span.after, span.until, DAY_S))
        name = f"{chamber.name} {say.time(span.after)} {say.time(span.until)}".replace(":", "")
        return StreamingResponse(days, headers=_download_headers(name, "csv"), media_type="text/csv")

    def _samplings(self, query: Form) -> Response:
        number = query.integer("run") or 0
        with Store.open(self._config.data_dir) as store:
            report = judge_run(store, self._config, find_run(store, number))
        headers = _download_headers(f"{report.subject} test {number} samplings", "csv")
        # The byte-order mark tells Excel that a reason in Chinese is UTF-8.
        return Response(samplings_csv(report).encode("utf-8-sig"), headers=headers, media_type="text/csv")

    def _report(self, query: Form) -> Response:
        """Show an issued report by its `number`, or preview that of a `run`. Neither enters anything."""
        say = query.say
        with Store.open(self._config.data_dir) as store:
            if number := query.text("number"):
                html = copy_of(store, find_issued(store, number, say), say).html
            else:
                report = report_on_test(store, self._config, query.integer("run") or 0)
                report = with_heading(report, self._config, NOTHING, Heading(), say.language)
                html = report_html(as_preview(report), say.language)
        return HTMLResponse(html.encode(errors="replace"))

    async def _act(self, request: Request) -> Response:
        by, form = await self._access.authorise_action(request)
        if (name := request.path_params["action"]) == "bundle":
            return await wrap_future(self._bundling.submit(self._bundle, by, form))
        if name not in OPERATIONS:
            raise HTTPException(404)
        chamber = self._chamber(request.query_params.get("chamber"))
        worker = self._slow if name in SLOW else self._acting
        return await wrap_future(worker.submit(self._perform, name, chamber, by, form))

    def _perform(self, name: str, chamber: ChamberConfig, by: str, form: Form) -> Response:
        """Carry out the action. The page shows its consequences among its warnings."""
        say = form.say
        try:
            with Store.open(self._config.data_dir) as store:
                reply = OPERATIONS[name](ActionContext(store, self._config, chamber, by, say.language), form)
        except Question as question:  # the form is sent again, as `confirmed`, if the person says yes
            return PlainTextResponse(say("web.send-again", question=say.for_the_page(str(question))), 409)
        message, *warnings = map(say.for_the_page, [reply.message, *reply.consequences, *reply.warnings])
        return _as_json(Reply(message, warnings, tone=reply.tone))

    def _bundle(self, by: str, form: Form) -> Response:
        say, out = form.say, BytesIO()
        with Store.open(self._config.data_dir) as store:
            issued = find_issued(store, form.text("number"), say)
            fingerprint = write_issued_bundle(out, store, issued, say.zone, by)
        message = f"{say('issue.fingerprint', fingerprint=fingerprint)}\n{say('issue.tell-it')}"
        headers = _download_headers(issued.file_stem, "zip") | {"X-Message": quote(message)}
        return Response(out.getbuffer(), headers=headers, media_type="application/zip")

    def _all_chambers(self, query: Form) -> Response:
        return _as_json(to_plain(self._summaries.overview(query.say.language).content(), query.say.zone))

    def _one_chamber(self, query: Form) -> Response:
        chamber, say, span = self._chamber_and_span(query)

        def history(store: Store) -> object:
            scores = store.records(Score, chamber.name, span.last_day().after, span.until)
            return History.read(store, self._config, chamber.name, span, API_ROWS).content(scores, say.zone)

        past = try_store(self._config.data_dir, history)
        view = self._summaries.overview(say.language, chamber.name).chambers[chamber.name]
        return _as_json(to_plain(view.content(), say.zone) | {"history": past})

    async def _health(self, request: Request) -> Response:
        """Tell a watchdog whether all is well. It needs no sign-in for that, and waits for no store."""
        overview, is_open = overview_of(self._config, self._board, {}), not self._config.web.sign_in_to_read
        health = overview.health if is_open or (await self._access.visitor(request)).may_read else None
        problems = overview.problems
        content = {"ok": not problems, "problems": problems, "time": overview.time, "health": health}
        return _as_json(to_plain(content, self._config.timezone), 503 if problems else 200)

    def _chamber_and_span(self, query: Form) -> tuple[ChamberConfig, PageWording, Span]:
        chamber = self._chamber(query.fields.get("chamber"))
        say = PageWording.of(self._config, chamber, query.say.language)
        return chamber, say, Span.from_query(query, self._board.now())

    def _chamber(self, name: str | None) -> ChamberConfig:
        try:
            return self._config.chamber(name)
        except InputError:
            raise HTTPException(404, "There is no chamber of that name. /api/chambers lists them.") from None


async def _add_headers(request: Request, call_next: RequestResponseEndpoint) -> Response:
    response = await call_next(request)
    response.headers.update({name: value for name, value in _HEADERS.items() if name not in response.headers})
    return response


async def _plotly_script(request: Request) -> Response:
    return FileResponse(charts.script_file(), headers={"Cache-Control": "max-age=86400"})


async def _refusal(request: Request, error: Exception) -> Response:
    return PlainTextResponse(with_plain_times(str(error)), 400)


def _as_json(content: object, status: int = 200) -> Response:
    return Response(to_json(content, inf_nan_mode="null"), status, media_type="application/json")


def _download_headers(name: str, suffix: str) -> dict[str, str]:
    safe = re.sub(r"[^\w.-]+", "_", name)
    return {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(safe)}.{suffix}"}
