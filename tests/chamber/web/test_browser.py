"""The page in real Chromium, over a board that the test sets."""

import re
from dataclasses import replace

import pytest

from chamber.config.standards import find_standard
from chamber.records import Alarm
from chamber.storage.runs import add_note, start_run
from chamber.storage.users import set_password
from tests.browser import FITS_THE_SCREEN, touch_screen
from tests.chamber.views import lab
from tests.chamber.views.lab import HOSTILE, NOW, START
from tests.chamber.web.operators import PASSWORD, store_of, with_operator

REFRESH = "import('./static/live.js').then(live => live.refresh())"
SPAN = "document.getElementById('chart').layout.xaxis.range"


def test_a_refresh_disturbs_no_click_selection_typing_scroll_or_zoom(tmp_path, serve, page):
    config, board = with_operator(tmp_path), lab.board({"hall-a": lab.status()})
    lab.record(config, lab.steady_minutes() + lab.scores())
    server = serve(config, board)
    page.goto(server.url)
    assert "90% interval 47.90 to 48.60" in page.inner_text("#forecast")
    assert "0.081 %RH against 0.254 for no change" in page.inner_text("#scores")
    assert "Stable since 2026-01-01 00:00" in page.inner_text("#stability")
    assert "10.50 °C" in page.text_content("#part-dew_tank")

    plot = page.locator(".nsewdrag[data-subplot=xy3]")
    plot.scroll_into_view_if_needed()
    box = plot.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 4, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 50, steps=3)
    page.mouse.up()
    page.wait_for_selector("#to-now")
    page.wait_for_selector("#chart:not(.loading)")
    zoomed, scrolled = page.evaluate(SPAN), page.evaluate("scrollY")
    assert "01:33" < zoomed[0][11:16] < "01:37" and "02:08" < zoomed[1][11:16] < "02:12"
    assert "from=2026-01-01T01%3A3" in page.get_attribute("#csv", "href")

    page.evaluate("getSelection().selectAllChildren(document.querySelector('#chamber_rh .figure span'))")
    board.statuses = {"hall-a": replace(lab.status(rh=47.5), stable_since=START + 60)}
    page.evaluate(REFRESH)
    assert "00:01" in page.inner_text("#stability")
    assert (page.evaluate("String(getSelection())"), page.evaluate(SPAN)) == ("47.10", zoomed)
    assert page.evaluate("scrollY") == scrolled
    board.statuses = {"hall-a": lab.status(rh=48.4)}  # news that no selection may hold back
    page.evaluate(REFRESH)
    assert (page.evaluate("String(getSelection())"), "Out of tolerance" in page.title()) == ("48.40", True)

    # A timed refresh would wait for the release, and hold up the one below. A hidden tab makes few of those.
    page.evaluate("void Object.defineProperty(document, 'hidden', {value: true})")
    page.evaluate(REFRESH)
    page.hover("[data-open=acknowledge]")
    page.mouse.down()
    other = Alarm(NOW, "fault", "dew_tank", "active", NOW, "A new alarm, which goes above.")
    board.statuses = {"hall-a": lab.status(alarms=(other, lab.WARNING))}
    with page.expect_response(re.compile(r"/\?")):
        page.evaluate(f"void {REFRESH}")
    page.wait_for_timeout(100)
    page.mouse.up()
    page.fill("[name=name]", "Li")
    page.fill("[name=password]", PASSWORD)
    page.keyboard.press("Enter")
    page.wait_for_selector("#acknowledge")
    page.keyboard.type("Door was")
    page.evaluate(REFRESH)
    page.keyboard.type(" ajar")
    assert page.inner_text("#acknowledge .subject") == "Humidity near its limit"
    assert page.input_value("#acknowledge textarea") == "Door was ajar"
    assert all(url.startswith(server.url) for url in page.requested)

    page.keyboard.press("Escape")
    server.stop()
    page.evaluate(REFRESH)
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    assert page.evaluate("scrollY") > 300 and page.locator("#offline").bounding_box()["y"] == 0
    assert page.eval_on_selector("main", "main => getComputedStyle(main).filter") == "grayscale(1)"
    assert page.is_visible("#offline") and page.is_hidden("main .pill")


def test_on_a_phone_in_chinese_everything_fits_a_finger_reads_values_and_text_stays_text(
    tmp_path, serve, browser
):
    config = with_operator(tmp_path, names=("hall-a", HOSTILE))
    lab.record(
        config, [*lab.steady_minutes(), replace(lab.WARNING, state="acknowledged", by=HOSTILE)], HOSTILE
    )
    with store_of(config) as store:
        run = start_run(store, HOSTILE, START, HOSTILE, HOSTILE, None, find_standard("en717-1"))
        add_note(store, run.id, NOW - 3600, "<b>y</b>")
    url = serve(config, lab.board({HOSTILE: lab.status()})).url
    with touch_screen(browser, 390, 800, locale="zh-CN") as phone:
        page = phone.new_page()
        page.goto(url)
        page.tap("a.card.warning")
        assert (page.inner_text("h1"), page.inner_text(".sample")) == (HOSTILE, HOSTILE)
        assert "预计约 18 分钟后相对湿度将高于 48 %RH" in page.inner_text("#banners")
        assert "露点水箱设定值调至 9.5 °C" in page.inner_text("#advice")
        assert page.locator("#journal li span").all_inner_texts() == ["<b>y</b>", "开门"]

        page.locator(".nsewdrag[data-subplot=xy3]").tap(force=True)
        page.wait_for_selector(".hoverlayer :text('45.00 %RH (44.90 – 45.10)')")
        page.locator(".point >> nth=1").tap(force=True)
        page.wait_for_selector(".hoverlayer :text('<b>y</b>')")
        for view in range(5):
            page.tap(f".tabs a >> nth={view}")
            page.wait_for_selector(f".tabs a:nth-child({view + 1})[aria-current]")
            page.wait_for_load_state()
            assert page.evaluate(FITS_THE_SCREEN) and page.locator("main img, #chart a").count() == 0
            assert not re.search(r"\dT\d|chamber_|dew_", page.inner_text("main"))


@pytest.fixture
def phone(browser):
    with touch_screen(browser, 360, 740, is_mobile=True, locale="en-GB") as context:
        yield context.new_page()


def tap_at(page, time):
    """Tap the topmost panel at that time, and return what the chart then says."""
    page.wait_for_selector("#chart:not(.loading) .nsewdrag")
    plot = page.locator(".nsewdrag >> nth=0")
    plot.scroll_into_view_if_needed()
    box, across = plot.bounding_box(), page.evaluate("time => chart._fullLayout.xaxis.d2p(time)", time)
    page.touchscreen.tap(box["x"] + across, box["y"] + 80)
    page.wait_for_timeout(400)  # longer than a double click takes
    return " | ".join(page.locator(".hoverlayer tspan.line").all_text_contents())


def test_a_tap_on_a_past_span_gives_that_minutes_own_reading_or_none(tmp_path, serve, phone):
    config, spike = lab.write_config(tmp_path), START + 600
    minutes = [lab.minute(time, 52.0 if time == spike else 45.1) for time in range(START + 60, NOW + 1, 60)]
    lab.record(config, [each for each in minutes if not START + 1800 < each.time <= START + 2100])
    url = serve(config, lab.board({"hall-a": lab.status()})).url
    phone.goto(url + "?from=2026-01-01T00:00&to=2026-01-01T01:00")
    limits = "Limits: 42 to 48 %RH"
    assert tap_at(phone, "2026-01-01 00:10") == (
        f"2026-01-01 00:10 | Measured: 45.00 %RH (44.90 – 52.00) | {limits} | Out of tolerance"
    )
    assert tap_at(phone, "2026-01-01 00:31") == "2026-01-01 00:31 | No reading"
    assert (
        tap_at(phone, "2026-01-01 00:11")
        == f"2026-01-01 00:11 | Measured: 45.00 %RH (44.90 – 45.10) | {limits}"
    )
    assert "from=" in phone.url and phone.is_visible("#to-now")

    phone.goto(url + "?from=2025-12-18T00:00&to=2026-01-15T00:00")
    assert tap_at(phone, "2025-12-31 18:00").endswith(":00 | No reading")

    phone.tap("[data-open=dates]")
    for field in phone.locator("#dates input").all():
        given = field.evaluate("field => field.offsetWidth")
        assert given >= field.evaluate("field => (field.style.width = 'max-content', field.offsetWidth)")


def test_what_was_typed_outlives_an_expired_sign_in_and_a_slow_answer(tmp_path, serve, page):
    def sign_in(password):
        page.fill("#sign-in [name=name]", "Li")
        page.fill("[name=password]", password)
        page.keyboard.press("Enter")
        page.wait_for_selector("#sign-in", state="hidden")

    config = with_operator(tmp_path, web="sign_in_to_read = true")
    with store_of(config) as store:
        start_run(store, "hall-a", START, "MDF", "Li", None, find_standard("en717-1"))
    page.goto(serve(config, lab.board({"hall-a": lab.status()})).url)
    page.click("#enter")
    sign_in(PASSWORD)
    page.click("[data-open=note]")
    page.fill("#note textarea", "First")
    with store_of(config) as store:
        set_password(store, "Li", "another password", "root")  # which ends the session
    page.evaluate(REFRESH)
    assert page.is_visible("#locked")
    page.click("#note button.primary")
    sign_in("another password")
    assert page.input_value("#note textarea") == "First"

    held = []
    page.route("**/do/note*", lambda route: held.append(route))
    with page.expect_request("**/do/note*"):
        page.click("#note button.primary")
    page.keyboard.press("Escape")
    page.click("[data-open=note]")
    page.fill("#note textarea", "Second")
    held[0].continue_()
    page.wait_for_selector("#journal :text('First')")
    page.evaluate(REFRESH)
    assert page.is_enabled("#note button.primary") and page.is_visible("#note")
    assert page.input_value("#note textarea") == "Second"
