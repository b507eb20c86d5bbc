import math
from zoneinfo import ZoneInfo

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from chamber.devices.device import BadReadingError
from chamber.devices.payloads import epoch_seconds, field, follow, number, parse

BERLIN = ZoneInfo("Europe/Berlin")
NESTED = b'{"sensors": [{"rh": 45.1}, {"rh": "46.2"}], "a.b": 7, "door": true}'


@pytest.mark.parametrize(
    "payload", [b"45.5", b" 45.5\r\n", b'"45.5"', b"+045.50", b"4.55e1", b"45.5\0", b"\xef\xbb\xbf45.5"]
)
def test_bare_numbers_as_devices_write_them(payload):
    assert number(parse(payload)) == 45.5


@pytest.mark.parametrize(
    ("path", "expected"), [("sensors.0.rh", 45.1), ("$.sensors[1].rh", 46.2), ("a.b", 7), ("door", 1)]
)
def test_json_paths(path, expected):
    assert number(follow(parse(NESTED), path)) == expected


@pytest.mark.parametrize("path", ["$['box.air'].rh", '$["box.air"]["rh"]', "box.air.rh", "$.box.air.rh"])
def test_a_key_may_hold_a_dot(path):
    assert follow(parse(b'{"box.air": {"rh": 48.2}}'), path) == 48.2


def test_a_quoted_key_is_told_from_nested_ones():
    document = parse(b'{"box": {"air": 1}, "box.air": 2}')
    assert (follow(document, "$.box.air"), follow(document, "$['box.air']")) == (1, 2)


@pytest.mark.parametrize(
    ("payload", "separator"),
    [(b"A,,048.7\r\n", ","), (b"A;23,1;48,7;N", ";"), (b" A  23.1\t48.7\0", " "), (b'"A","1", "48.7"', ",")],
)
def test_one_field_of_several(payload, separator):
    assert number(field(payload, 3, separator)) == 48.7
    with pytest.raises(BadReadingError, match="no field 5"):
        field(payload, 5, separator)


@pytest.mark.parametrize("payload", [b"", b"unavailable", b"45,5", b"\xff\xfe\x00", NESTED])
def test_what_is_not_a_number_is_never_zero(payload):
    with pytest.raises(BadReadingError):
        number(parse(payload))


@pytest.mark.parametrize(
    "stamp",
    [
        1_800_000_000,
        1_800_000_000_000,
        "1800000000",
        18 * 10**14,
        18 * 10**17,
        "2027/01/15 03:00:00",
        "2027-01-15T08:00:00Z",
        "2027-01-15 16:00:00+08:00",
    ],
)
def test_times(stamp):
    assert epoch_seconds(stamp, ZoneInfo("America/Lima"), 0) == 1_800_000_000


@pytest.mark.parametrize("now", [1_792_888_200, 1_792_891_800])
def test_a_local_time_in_the_hour_that_comes_twice_is_the_nearer_one(now):
    assert epoch_seconds("2026-10-25T02:30:00", BERLIN, now + 3) == now


@pytest.mark.parametrize("failed", ["nan", "-nan", "NaN", "NAN", "inf", "-Infinity"])
def test_a_bare_nan_costs_only_its_own_key(failed):
    document = parse(f'{{"nan": "a \\" nan", "t": {failed}, "h": 44.4, "x": nan}}'.encode())
    assert (document["nan"], document["h"]) == ('a " nan', 44.4)
    assert math.isnan(number(document["t"]))


@pytest.mark.parametrize(("payload", "state"), [(b"ON", 1), (b'"off"', 0), (b"open\n", 1), (b"CLOSED", 0)])
def test_a_switch_in_words(payload, state):
    assert number(parse(payload)) == state


@given(st.binary() | st.text('0123456789[]{}",:.-ea').map(str.encode), st.text("a0.[]$", min_size=1))
@example(b"[" * 60_000, "0")
@example(b'"\\' * 30_000, "0")
@example(b'["0001-01-01T00:00"]', "0")
@example(b"[" + b"9" * 400 + b"]", "0")
@example(b"[" + b"9" * 5000 + b"]", "0")
def test_no_payload_raises_anything_but_a_bad_reading(payload, path):
    for reader in (number, lambda value: epoch_seconds(value, BERLIN, 0)):
        try:
            assert isinstance(reader(follow(parse(payload), path)), float)
        except BadReadingError as error:
            assert str(error)
