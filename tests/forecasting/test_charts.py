import json

import numpy as np

from forecasting import charts
from forecasting.charts import Panel

TIMES = np.datetime64("2024-03-01T12:00") + np.arange(5)
VALUES = np.array([1.0, 2.0, np.nan, 4.0, 5.0])


def test_a_gap_breaks_lines_and_bands_and_the_figure_is_plain_json():
    figure = charts.figure(
        [Panel("", [charts.line("a", TIMES, VALUES), charts.interval("b", range(5), VALUES, VALUES + 1)])]
    )

    line, band, _ = json.loads(json.dumps(figure, allow_nan=False))["data"]
    assert (line["x"][0], line["y"]) == ("2024-03-01T12:00:00", [1, 2, None, 4, 5])
    assert band["x"] == [0, 1, 1, 0, None, 3, 4, 4, 3, None]
    assert band["y"] == [2, 3, 2, 1, None, 5, 6, 5, 4, None]


def test_panels_stack_by_height_and_a_name_has_one_legend_entry():
    line = charts.line("a", TIMES, VALUES)

    figure = charts.figure([Panel("upper", [line], height=126), Panel("lower", [line], height=50)])

    axes = [figure["layout"][trace["yaxis"].replace("y", "yaxis")] for trace in figure["data"]]
    assert [axis["domain"] for axis in axes] == [[0.37, 1], [0, 0.25]]
    assert [trace["showlegend"] for trace in figure["data"]] == [True, False]


def test_in_a_browser_text_stays_text_times_stand_and_nothing_can_be_uploaded(tmp_path, browser):
    text = '</script><!--<a href="x">%{y}</a> &amp; $a$'
    layers = [
        charts.interval("b", TIMES, VALUES, VALUES + 1),
        charts.line(text, TIMES, VALUES),
        charts.points("m", TIMES[1:2], [text]),
    ]
    chart = charts.embed(charts.figure([Panel(text, layers), Panel("", layers[1:2])], text), "chart")
    file = tmp_path / "chart.html"
    file.write_text(f'<meta charset="utf-8"><script>{charts.script()}</script>{chart}', encoding="utf-8")

    page = browser.new_page(timezone_id="Asia/Shanghai")
    page.goto(file.as_uri(), timeout=120_000)
    page.locator(".point").hover(force=True)
    page.wait_for_selector(".hoverlayer .legend")

    assert page.locator(".ytitle, .xtitle").all_text_contents() == [text, text]
    assert page.locator(".infolayer .legendtext").all_text_contents() == ["b", text, "m"]
    hovered = page.locator(".hoverlayer").text_content()
    assert all(part in hovered for part in ("12:01", "2 – 3", f"m : {text}"))
    buttons = [button.get_attribute("data-title") for button in page.locator(".modebar-btn").all()]
    assert buttons[:5] == ["Zoom", "Pan", "Zoom in", "Zoom out", "Reset axes"]
    assert len(buttons) == 6 and "Download" in buttons[5]
