"""Takes the manual's pictures of a simulated test, in about two minutes: python -m docs.pictures [en|zh]

The climate and the forecast come from the demo's chamber in lockstep. The samplings' results are made up.
"""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import Page, sync_playwright

from chamber import lockstep
from chamber.actions.context import ActionContext
from chamber.actions.probes import check_probe
from chamber.actions.samplings import record_result, start_sampling
from chamber.board import Board
from chamber.channels import RH
from chamber.config.load import load_config
from chamber.demo.story import NAME, write_config
from chamber.storage.store import Store
from chamber.storage.trail import record_time
from chamber.storage.users import add_user, set_approver
from chamber.web.server import WebServer
from simulators.events import Chiller, Door, Load, Unload
from simulators.scenarios import make_plant

FOLDER = Path(__file__).with_name("pictures")
LOCALES = {"en": "en-GB", "zh": "zh-CN"}
EDGES = {"en": "Aluminium tape", "zh": "铝箔胶带"}
DECISION = {"en": "Accepted. This is usual just after a loading.", "zh": "接受。这是装样后的正常现象。"}
RESULTS = (0.094, 0.071, 0.058, 0.051, 0.049, 0.048)
WIDTH, PASSWORD = 1200, "for the pictures"
_QUIET = ["--disable-background-networking", "--disable-component-update"]


class Lab:
    """A simulated chamber whose time passes only in `wait`."""

    def __init__(self, folder: Path, language: str) -> None:
        self._path = write_config(folder, 502, 0, speed=1)
        self._path.write_text(f'language = "{language}"\n{self._path.read_text()}')
        self.config, self.plant = load_config(self._path), make_plant("steady", 0)
        self._now = 0
        self.board = Board(lambda: self._now)

    def wait(self, minutes: int) -> None:
        lockstep.run(self._path, {NAME: self.plant}, minutes)
        with Store.open(self.config.data_dir) as store:
            self._now, status = record_time(store), store.status(NAME)
        self.board.statuses = {NAME: status} if status else {}

    @contextmanager
    def context(self) -> Iterator[ActionContext]:
        with Store.open(self.config.data_dir) as store:
            yield ActionContext(store, self.config, self.config.chamber(NAME), "Li")


def _shoot(page: Page, name: str, until: str) -> None:
    """Photograph the page from its top to the bottom of that element."""
    bottom = page.eval_on_selector(until, "each => each.getBoundingClientRect().bottom + scrollY")
    page.set_viewport_size({"width": WIDTH, "height": round(bottom) + 10})
    page.evaluate("scrollTo(0, 0); document.getElementById('toasts')?.replaceChildren()")
    page.wait_for_timeout(1000)
    language = page.get_attribute("html", "lang")
    page.screenshot(path=FOLDER / (f"{name}.png" if language == "en" else f"{name}.{language}.png"))


def _fill(page: Page, action: str, **fields: str) -> None:
    page.click(f"main [data-open^={action}] >> nth=0")
    for name, value in fields.items():
        page.fill(f"dialog[open] [name={name}]", value)


def _send(page: Page) -> None:
    page.click("dialog[open] button >> nth=-1")
    page.wait_for_selector("dialog[open]", state="detached")


def _sign_in(page: Page, url: str, name: str) -> None:
    page.request.post(url + "sign-in", form={"name": name, "password": PASSWORD})


def _show_chart(page: Page, address: str) -> None:
    page.goto(address)
    page.wait_for_selector("#chart:not(.loading) .nsewdrag")


def _run_a_test(page: Page, url: str, lab: Lab) -> None:
    _sign_in(page, url, "Li")
    _show_chart(page, url)
    _fill(page, "start", sample="MDF 16 mm", lot="2611-B", area="30", edges=EDGES[lab.config.language])
    page.select_option("[name=standard]", "reach")
    _shoot(page, "start", "dialog[open]")
    _send(page)
    lab.plant.schedule(Door(lab.plant.seconds, 120), Load(lab.plant.seconds, rh=45, temp=23))
    for result in RESULTS:
        lab.wait(6 * 60)
        with lab.context() as context:
            start_sampling(context, minutes=30)
            lab.wait(60)
            record_result(context, result)
    with lab.context() as context:
        check_probe(context, RH, round(lab.plant.truth().rh, 1))
    _show_chart(page, url + "?hours=8")
    _shoot(page, "page", "#history")
    _fill(page, "stop")
    page.check("[name=steady_state]")
    _send(page)


def _sign(page: Page, url: str, language: str) -> None:
    page.goto(url + "?view=tests&run=1")
    _fill(page, "report")
    _send(page)
    _sign_in(page, url, "Wang")
    page.reload()
    _fill(page, "approve")
    for decision in page.locator("dialog[open] textarea").all():
        decision.fill(DECISION[language])
    _send(page)
    if language == "en":  # no Chinese page shows it
        _shoot(page, "sign", "#samplings")
    page.goto(url + "report?number=1-1")
    _shoot(page, "report", "#emission")


def _fail_the_chiller(page: Page, url: str, lab: Lab) -> None:
    lab.plant.schedule(Unload(lab.plant.seconds), Chiller(lab.plant.seconds + 3600, health=0, over=1800))
    while not any(alarm.kind == "fault" for alarm in lab.board.statuses[NAME].alarms):
        lab.wait(10)
    _show_chart(page, url)
    _shoot(page, "alarm", "#history")


def main(language: str = "en") -> None:
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        lab = Lab(Path(folder), language)
        lab.wait(8 * 60)
        with lab.context() as context:
            for name in "Li", "Wang":
                add_user(context.store, name, PASSWORD, "root")
            set_approver(context.store, "Wang", True, "root")
        server = WebServer(lab.config, lab.board)
        server.start()
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_QUIET)
        page = browser.new_page(viewport={"width": WIDTH, "height": 760}, locale=LOCALES[language])
        page.set_default_timeout(120_000)
        _run_a_test(page, server.url, lab)
        _sign(page, server.url, language)
        _fail_the_chiller(page, server.url, lab)
        server.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
