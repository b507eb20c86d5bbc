"""The report in real Chromium."""

from dataclasses import replace

import pytest

from chamber.config.load import load_config
from chamber.config.standards import find_standard
from chamber.storage.runs import add_note, start_run, stop_run
from chamber.storage.store import Store
from chamber.views.report import Criteria, Heading
from chamber.views.report_formats import report_html
from chamber.views.report_store import report_on_store
from tests.browser import FITS_THE_SCREEN
from tests.chamber.actions.scripted import Lab
from tests.chamber.views import lab
from tests.chamber.views.lab import HOSTILE, NOW, START


def test_names_and_notes_stay_text(tmp_path, page):
    config, standard = lab.write_config(tmp_path, names=("hall-a", HOSTILE)), find_standard("en717-1")
    lab.record(config, lab.steady_minutes(), HOSTILE)
    with Store.open(load_config(config).data_dir) as store:
        run = start_run(store, HOSTILE, START, HOSTILE, HOSTILE, None, standard)
        add_note(store, run.id, START + 600, HOSTILE)
        stopped = stop_run(store, HOSTILE, NOW, HOSTILE)
        report = report_on_store(store, load_config(config), HOSTILE, stopped, Criteria(standard))
    report = replace(report, heading=Heading(*[HOSTILE] * 6))
    (tmp_path / "report.html").write_text(report_html(report, "en"), encoding="utf-8")
    page.goto((tmp_path / "report.html").as_uri())
    assert page.inner_text("main").count(HOSTILE) >= 10
    assert page.locator("img, script").count() == 0


def test_a_report_needs_no_other_file_and_fits_the_paper(tmp_path, page):
    config = lab.write_config(tmp_path)
    lab.record(config, [lab.minute(START + 3600, highest_rh=52.0), *lab.steady_minutes(START + 1800)])
    with Store.open(load_config(config).data_dir) as store:
        report = report_on_store(
            store, load_config(config), "hall-a", None, Criteria(find_standard("en717-1"), start=START)
        )
    file = tmp_path / "report.html"
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 680, "height": 1000})  # A4 within its margins
    for language, verdict in (("en", "FAIL"), ("zh", "不通过")):
        file.write_text(report_html(report, language), encoding="utf-8")
        page.goto(file.as_uri())
        assert page.inner_text("#verdict") == verdict
        assert "52.00 %RH" in page.inner_text("#excursions")
        assert page.locator("#gaps tbody tr").count() == 2
        assert page.evaluate(FITS_THE_SCREEN)
    assert set(page.requested) == {file.as_uri()}
    assert page.pdf(format="A4").count(b"/Type /Page\n") in (1, 2)


OVERFLOWING = """[...document.querySelectorAll("td, li, dd, .time-tick, .flag b")].filter(each =>
    each.getBoundingClientRect().right > innerWidth || each.scrollWidth > each.clientWidth + 1).length"""
OVERLAPPING = """labels => labels.map(each => each.getBoundingClientRect())
    .filter((box, n, all) => n && box.top == all[n - 1].top && box.left < all[n - 1].right).length"""


@pytest.fixture(scope="module")
def eventful(tmp_path_factory):
    """A test that is still running, with an excursion under way and no temperature channel."""
    scripted = Lab(
        tmp_path_factory.mktemp("eventful"), chamber_temp=None, air_change='unit = "1/h", limits = [0.9, 1.1]'
    )
    scripted.run(1)
    scripted.start("--allow-events", sample="A-very-long-name-" * 8)
    scripted.calibrate(0.3, due="2025-12-31")
    scripted.event("sampling", 2)
    for _ in range(3):
        scripted.do("test note", "Seen")
    scripted.run(3)
    scripted.run(3, after=1470, chamber_rh=52)
    return scripted


@pytest.mark.parametrize("language", ["en", "zh"])
def test_nothing_in_a_report_is_clipped_or_overlaps_on_a_phone_or_on_paper(eventful, page, language):
    page.set_content(eventful.page("--lang", language))
    for media, width in ("print", 680), ("screen", 870), ("screen", 390):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 900})
        assert (page.evaluate(FITS_THE_SCREEN), page.evaluate(OVERFLOWING)) == (True, 0)
        assert [page.eval_on_selector_all(labels, OVERLAPPING) for labels in (".time-tick", ".flag b")] == [
            0,
            0,
        ]
    assert all("01-0" in tick for tick in page.locator(".time-tick:visible").all_inner_texts())
    assert page.locator(".flag b").first.inner_text() == "1–3"
    span, ongoing, never = {
        "en": ("1 d 36 min", "still going on", "Never measured"),
        "zh": ("1 天 36 分钟", "仍在持续", "始终未测量"),
    }[language]
    assert span in page.inner_text("#headline")
    assert ongoing in page.inner_text("#excursions")
    assert never in page.inner_text("#gaps")
