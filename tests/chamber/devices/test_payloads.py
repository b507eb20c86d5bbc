import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from chamber.devices.errors import BadReadingError
from chamber.devices.payloads import epoch_seconds, follow, number, parse

NESTED = b'{"sensors": [{"rh": 45.1}, {"rh": "46.2"}], "a.b": 7, "door": true}'


@pytest.mark.parametrize(
    "payload", [b"45.5", b" 45.5\r\n", b'"45.5"', b"+045.50", b"4.55e1", b"\xef\xbb\xbf45.5"]
)
def test_bare_numbers_as_devices_write_them(payload):
    assert number(parse(payload)) == 45.5


@pytest.mark.parametrize(
    ("path", "expected"), [("sensors.0.rh", 45.1), ("$.sensors[1].rh", 46.2), ("a.b", 7), ("door", 1)]
)
def test_json_paths(path, expected):
    assert number(follow(parse(NESTED), path)) == expected


@pytest.mark.parametrize("payload", [b"", b"unavailable", b"45,5", b"\xff\xfe\x00", NESTED])
def test_what_is_not_a_number_is_never_zero(payload):
    with pytest.raises(BadReadingError):
        number(parse(payload))


@pytest.mark.parametrize(
    "stamp",
    [1_800_000_000, 1_800_000_000_000, "1800000000", "2027-01-15T08:00:00Z", "2027-01-15 16:00:00+08:00"],
)
def test_times(stamp):
    assert epoch_seconds(stamp) == 1_800_000_000


@given(st.binary() | st.text('0123456789[]{}",:.-ea').map(str.encode), st.text("a0.[]$", min_size=1))
@example(b"[" * 60_000, "0")
@example(b"[" + b"9" * 400 + b"]", "0")
@example(b"[" + b"9" * 5000 + b"]", "0")
def test_no_payload_raises_anything_but_a_bad_reading(payload, path):
    for reader in (number, epoch_seconds):
        try:
            assert isinstance(reader(follow(parse(payload), path)), float)
        except BadReadingError as error:
            assert str(error)
