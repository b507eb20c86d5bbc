from dataclasses import replace
from datetime import UTC
from string import Formatter

import pytest

from chamber.config.alarms import KINDS
from chamber.config.standards import built_in
from chamber.conformity.excursions import Excursion
from chamber.wording import Wording
from chamber.wording.figures import catalogue
from forecasting.tables.wording import ENGLISH_NOTES
from tests.chamber.views import lab

ENGLISH, CHINESE = Wording("en", UTC), Wording("zh", UTC)


def placeholders(text):
    return {name for _, name, _, _ in Formatter().parse(text) if name}


def test_chinese_has_every_text_with_the_same_values():
    for key, text in catalogue("en").items():
        assert placeholders(catalogue("zh")[key]) == placeholders(text), key


def test_chinese_has_every_alarm_and_every_unassessed_condition():
    assert all(CHINESE.title(kind, "chamber_rh") != ENGLISH.title(kind, "chamber_rh") for kind in KINDS)
    for standard in built_in().values():
        assert all(CHINESE.term("unassessed", name) != name for name in standard.unassessed)


def test_chinese_has_every_reason_for_advice():
    for reason in (key.split(".")[1] for key in catalogue("en") if key.startswith("advice-reason.")):
        assert "9.5 °C" in CHINESE.advice(replace(lab.status().advice, reason=reason))


def test_a_warning_says_which_way_it_will_go():
    falling = replace(lab.WARNING, reason="falling", details=lab.WARNING.details | {"limit": 42})
    assert "高于 48" in CHINESE.alarm(lab.WARNING)
    assert "低于 42" in CHINESE.alarm(falling)
    assert "接近限值 48" in CHINESE.alarm(replace(lab.WARNING, reason="close"))


def test_an_alarm_of_the_first_release_is_shown_as_it_was_stored():
    assert CHINESE.alarm(replace(lab.WARNING, reason="", message="As it was.")) == "As it was."


@pytest.mark.parametrize(
    ("seconds", "text"),
    [
        (0, "0 s"),
        (59, "59 s"),
        (90, "1 min 30 s"),
        (3600, "1 h"),
        (88_200, "1 d 30 min"),
        (90_061, "1 d 1 h 1 min 1 s"),
    ],
)
def test_durations(seconds, text):
    assert ENGLISH.duration(seconds) == text


def test_rounding_never_makes_a_fault_look_like_none():
    assert ENGLISH.share(0.999999) == "99.99%"
    assert ENGLISH.extreme(Excursion("chamber_rh", "high", 0, 60, 60, 48.0, 48.001, False)) == "48.001 %RH"


def test_chinese_has_every_remark_of_the_log_readers():
    assert len(ENGLISH_NOTES) > 20
    for kind, english in ENGLISH_NOTES.items():
        assert placeholders(catalogue("zh")[f"reading.{kind}"]) <= placeholders(english)
