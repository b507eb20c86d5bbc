"""When a register decodes to nonsense, the change of configuration that would make sense of it."""

from collections.abc import Iterator
from contextlib import suppress

from chamber.channels import HUMIDITIES, TEMPERATURES, unit
from chamber.config.devices import ChannelConfig, Order
from chamber.devices.errors import BadReadingError
from chamber.devices.registers import RegisterChannel, Words

_OTHER_ORDER: dict[Order, Order] = {"big": "little", "little": "big"}

Change = dict[str, str | float]


def is_likely(name: str, value: float) -> bool:
    """Far stricter than plausible, as it only decides whether to offer advice."""
    if name in HUMIDITIES:
        return 1 <= value <= 105
    if name in TEMPERATURES:
        return value == 0 or (-45 <= value <= 100 and abs(value) >= 1e-3)
    return value == 0 or 1e-4 <= abs(value) <= 1e6


def suggest(name: str, config: ChannelConfig, device_order: Order, words: Words, usual: float | None) -> str:
    """A sentence with the setting that gives a likely value, or nothing. `usual` settles between scales."""
    for changes in _alternatives(config, device_order):
        likely = []
        for change in changes:
            with suppress(BadReadingError):
                value = RegisterChannel(config.model_copy(update=change), device_order).value(words)
                if is_likely(name, value):
                    likely.append((value, change))
        if likely:
            value, change = min(likely, key=lambda pair: abs(pair[0] - (usual or 30)))
            keys = " and ".join(f"{key} = {setting!r}".replace("'", '"') for key, setting in change.items())
            return f"With {keys} it would read {value:g} {unit(name)}".rstrip() + "."
    return ""


def _alternatives(config: ChannelConfig, device_order: Order) -> Iterator[list[Change]]:
    """Groups of changes, the commonest mistakes first."""
    other_words: Change = {"word_order": _OTHER_ORDER[config.word_order or device_order]}
    other_bytes: Change = {"byte_order": _OTHER_ORDER[config.byte_order]}
    if config.width == 2:
        yield [other_words]
    if config.type.startswith("u"):
        yield [{"type": config.type.removeprefix("u")}]
    if config.type != "float32" and config.decimals_address is None:
        yield [{"scale": scale} for scale in (1, 0.1, 0.01, 0.001) if scale != config.scale]
    if config.width == 2:
        yield [other_bytes, other_words | other_bytes]
