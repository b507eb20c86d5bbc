import re

import pytest

from chamber.config.standards import Standard, built_in, find_standard, standard_of
from forecasting.errors import InputError


def test_every_profile_covers_temperature_and_humidity():
    assert all(set(standard.bands()) == {"chamber_rh", "chamber_temp"} for standard in built_in().values())
    assert find_standard("en717-1").bands() == {"chamber_rh": (42, 48), "chamber_temp": (22.5, 23.5)}


def test_a_name_may_be_spelt_as_the_standard_is():
    assert find_standard("GB/T 17657") == find_standard("gbt17657")


def test_a_labs_own_profile_comes_first():
    own = {name: Standard(rh=rh, rh_tolerance=2) for name, rh in [("EN 717-1", 44), ("d25", 25), ("d2.5", 3)]}
    assert [find_standard(name, own).rh for name in ("en717-1", "d25", "d2.5")] == [44, 25, 3]
    assert find_standard("d25", own).title == "d25"


def test_an_unknown_name_lists_the_known():
    with pytest.raises(InputError, match="iso16000-9"):
        find_standard("iso9001")


def test_changed_limits_do_not_pass_for_the_standards():
    standard = find_standard("en717-1")
    assert standard.with_limits({"rh": 45}).title == "EN 717-1 (2004)"
    wider = standard.with_limits({"rh_tolerance": 5})
    assert wider.title == standard_of(wider, "en717-1", {}).title == "EN 717-1 (2004) (limits changed)"
    assert standard_of(wider, "removed", {}).bands() == wider.bands()


def test_every_title_names_its_edition():
    # The copy of this code's annex that was read does not say which edition it is.
    dated = (standard for name, standard in built_in().items() if name != "gb50325")
    assert all(re.search(r"\(.*20\d\d.*\)", standard.title) for standard in dated)


@pytest.mark.parametrize(
    ("title", "tolerance", "is_marked"),
    [
        ("EN717-1:2004", 9, True),
        ("DIN EN 717-1", 9, True),
        ("", 9, True),
        ("EN 717-1", 2, False),
        ("House", 9, False),
    ],
)
def test_a_looser_profile_is_marked_if_it_takes_a_standards_name(title, tolerance, is_marked):
    own = {"en717-1": Standard(title=title, rh=45, rh_tolerance=tolerance, temp=23, temp_tolerance=0.5)}
    assert find_standard("en717-1", own).title.endswith("(limits changed)") == is_marked
