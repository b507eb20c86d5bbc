import itertools
import math
import struct
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymodbus.client import ModbusTcpClient

from chamber.config.devices import ModbusChannel
from chamber.devices.decoding import frost_to_dew_point
from chamber.devices.device import BadReadingError, DeviceError
from chamber.devices.modbus import ModbusDecoder, ModbusDevice
from chamber.devices.polled import AddressRange, plan_blocks

LONGEST_READ = ModbusDevice.longest_read
words = st.integers(0, 0xFFFF)
orders = st.sampled_from(["big", "little"])
types = st.sampled_from(["int16", "uint16", "int32", "uint32", "float32"])


def channel(**keys):
    return ModbusDecoder(ModbusChannel(device="plc", address=0, **keys))


def decode(wire, **keys):
    one = channel(**keys)
    return one.value({one.span: struct.pack(f">{len(wire)}H", *wire)})


@pytest.mark.parametrize(
    ("wire", "keys", "expected"),
    [
        ([0x51F0, 0x41BA], {"type": "float32", "word_order": "little"}, 23.290009),
        ([0x7AE1, 0x41F4], {"type": "float32", "word_order": "little"}, 30.56),
        ([0xF441, 0xE17A], {"type": "float32", "byte_order": "little"}, 30.56),
        ([0xFF9C], {"scale": 0.1}, -10.0),
        ([4512], {"scale": 0.01}, 45.12),
        ([235], {"scale": 0.1}, 23.5),
        ([4001], {"scale": 0.01, "offset": -40}, 0.01),
        ([743], {"scale": 0.1, "fahrenheit": True}, 23.5),
        ([0x4292, 0xCCCD], {"type": "float32", "fahrenheit": True}, 23.0),
        ([0xFFFF, 0xFF9C], {"type": "int32", "scale": 0.1}, -10.0),
        ([0x0000, 0x0001], {"type": "uint32", "word_order": "little"}, 65536.0),
        ([0, 0], {"type": "float32"}, 0.0),
        ([0x8000], {"type": "uint16", "usual_fault_codes": False}, 32768.0),
        ([0x8000], {"bit": 15}, 1.0),  # no fault code, in a word of flags
        ([0x7FFF], {"bit": 15}, 0.0),
        ([0x0004], {"bit": 2, "invert": True}, 0.0),
        ([0x0400], {"bit": 2, "byte_order": "little"}, 1.0),
        ([0xBA41, 0xF051], {"type": "float32", "byte_order": "little"}, 23.290009),
        ([0xF051, 0xBA41], {"type": "float32", "byte_order": "little", "word_order": "little"}, 23.290009),
    ],
)
def test_known_words_give_the_decimal_that_the_device_meant(wire, keys, expected):
    value = decode(wire, **keys)
    assert value == expected
    assert isinstance(value, float)


@pytest.mark.parametrize(
    ("wire", "keys"),
    [
        ([0x8000], {}),
        ([0x7FFF], {}),
        ([0x8001], {}),
        ([0x8000], {"type": "uint16"}),
        ([0xFFFF], {"type": "uint16"}),
        ([0x8000, 0], {"type": "int32"}),
        ([0x7FC0, 0], {"type": "float32"}),
        ([0xFF80, 0], {"type": "float32"}),
        ([0x8E52, 0x7DB4], {"type": "float32", "word_order": "little"}),  # 3e37
        ([0x8E52, 0x7DB4], {"type": "float32"}),  # the same, swapped, would pass for 0 °C
        ([0xFFFE], {"fault_codes": [0xFFFE]}),
        ([0xFFFE], {"fault_codes": [-2]}),
        ([0x8000], {"fault_codes": [-2]}),
        (list(struct.unpack(">2H", struct.pack(">f", -999.9))), {"type": "float32", "fault_codes": [-999.9]}),
    ],
)
def test_fault_codes_are_caught_before_scaling_could_disguise_them(wire, keys):
    with pytest.raises(BadReadingError):
        decode(wire, scale=0.001, **keys)


@given(st.integers(-32000, 32000), st.integers(0, 4), st.decimals(-100, 100, places=2))
def test_scaling_agrees_with_decimal_arithmetic(raw, places, offset):
    scale = Decimal(1).scaleb(-places)
    assert decode([raw & 0xFFFF], scale=float(scale), offset=float(offset)) == float(raw * scale + offset)


@given(st.decimals(-999, 999, places=3))
def test_a_float_is_the_decimal_it_was_made_from(number):
    assert decode(struct.unpack(">2H", struct.pack(">f", number)), type="float32") == float(number)


@given(st.floats(2**-29, 2**99, width=32))
def test_a_float_has_the_shortest_decimal_that_numpy_finds(number):
    assert decode(struct.unpack(">2H", struct.pack(">f", number)), type="float32") == float(
        str(np.float32(number))
    )


@pytest.mark.parametrize("frost_point", [-0.5, -10.0, -30.0])
def test_a_frost_point_becomes_the_dew_point_of_the_same_vapour(frost_point):
    """Against Murphy and Koop's (2005) equations 7 and 10, which the product does not use."""
    ice, water = frost_point + 273.15, frost_to_dew_point(frost_point) + 273.15
    over_ice = 9.550426 - 5723.265 / ice + 3.53068 * math.log(ice) - 0.00728332 * ice
    over_water = 54.842763 - 6763.22 / water - 4.210 * math.log(water) + 0.000367 * water
    over_water += math.tanh(0.0415 * (water - 218.8)) * (
        53.878 - 1331.22 / water - 9.44523 * math.log(water) + 0.014025 * water
    )
    assert over_water == pytest.approx(over_ice, abs=0.005)  # 0.05 K
    assert frost_to_dew_point(-frost_point) == -frost_point


@given(words, words, types, orders)
def test_any_words_are_a_fault_or_what_another_decoder_makes_of_them(first, second, kind, order):
    wire = [first] if kind.endswith("16") else [first, second]
    theirs = ModbusTcpClient.convert_from_registers(wire, ModbusTcpClient.DATATYPE[kind.upper()], order)
    try:
        assert decode(wire, type=kind, word_order=order) == pytest.approx(theirs, rel=2e-7)
    except BadReadingError:
        assert not 1e-9 <= abs(theirs) < 32767


@given(st.decimals(0, 99, places=1), types, orders, orders, st.booleans())
def test_what_is_written_reads_back(number, kind, word_order, byte_order, fahrenheit):
    one = channel(type=kind, word_order=word_order, byte_order=byte_order, scale=0.01, fahrenheit=fahrenheit)
    wire = one.codec.encode(one.scaling.raw(float(number)))
    assert one.value({one.span: wire}) == float(number)


@pytest.mark.parametrize(("kind", "raw"), [("int16", 40000), ("uint16", -1), ("float32", 1e40)])
def test_a_value_that_does_not_fit_is_refused_rather_than_wrapped(kind, raw):
    with pytest.raises(DeviceError, match="does not fit"):
        channel(type=kind).codec.encode(raw)


spans = st.builds(AddressRange, st.sampled_from(["holding", "input"]), st.integers(0, 300), st.integers(1, 2))


@given(st.lists(spans, max_size=150), st.sampled_from([0, 3, 120]))
def test_blocks_hold_every_span_and_never_stray_further_than_allowed(wanted, max_gap):
    blocks = plan_blocks(wanted, max_gap, LONGEST_READ)
    assert sorted(span for inside in blocks.values() for span in inside) == sorted(set(wanted))
    for block, inside in blocks.items():
        assert block.size <= LONGEST_READ
        assert {span.area for span in inside} == {block.area}
        listed = sorted({span.address + step for span in inside for step in range(span.size)})
        assert (listed[0], listed[-1]) == (block.address, block.address + block.size - 1)
        assert all(after - before - 1 <= max_gap for before, after in itertools.pairwise(listed))


def test_neighbours_share_a_request_up_to_the_protocols_limit():
    blocks = plan_blocks(
        [AddressRange("holding", address, 2) for address in range(0, 200, 2)], 0, LONGEST_READ
    )
    assert list(blocks) == [AddressRange("holding", 0, 124), AddressRange("holding", 124, 76)]
