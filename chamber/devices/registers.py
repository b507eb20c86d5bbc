"""Which registers a channel needs, and how to fetch many channels' registers in few requests."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from chamber.config.devices import ChannelConfig, Flag, Order, RegisterKind
from chamber.devices.decoding import RegisterCodec, Scaling, scaling
from chamber.devices.errors import BadReadingError

LONGEST_READ = 125  # registers; the protocol's limit
_MOST_DECIMALS = 6


class Span(NamedTuple):
    """Registers that are read in one request."""

    kind: RegisterKind
    address: int
    size: int

    def __str__(self) -> str:
        if self.size == 1:
            return f"{self.kind} register {self.address}"
        return f"{self.kind} registers {self.address}-{self.address + self.size - 1}"


Words = Mapping[Span, Sequence[int]]
Blocks = dict[Span, list[Span]]  # each request, and the wanted spans inside it


def plan_blocks(spans: Iterable[Span], max_gap: int) -> Blocks:
    """Join neighbouring spans. No more than `max_gap` unlisted registers in a row are ever read."""
    blocks: Blocks = {}
    block = None
    for span in sorted(set(spans)):
        if block is not None and (joined := _join(block, span, max_gap)):
            blocks[joined] = [*blocks.pop(block), span]
            block = joined
        else:
            block = span
            blocks[block] = [span]
    return blocks


def _join(block: Span, span: Span, max_gap: int) -> Span | None:
    size = max(block.size, span.address + span.size - block.address)
    near = span.kind == block.kind and span.address - block.address - block.size <= max_gap
    return block._replace(size=size) if near and size <= LONGEST_READ else None


class RegisterChannel:
    """One channel: its own registers, and those in which the device says how to read them."""

    def __init__(self, config: ChannelConfig, device_word_order: Order) -> None:
        assert config.address is not None
        self.config = config
        self.codec = RegisterCodec(config, device_word_order)
        self.span = Span(config.registers, config.address, config.width)
        self.write_span = Span(
            "holding", config.address if config.write_address is None else config.write_address, config.width
        )
        addresses = [
            flag.address for flag in (config.fahrenheit, config.valid_when) if isinstance(flag, Flag)
        ]
        if config.decimals_address is not None:
            addresses.append(config.decimals_address)
        self.settings = [Span(config.registers, address, 1) for address in addresses]
        self._fixed_scaling = None if self.settings else self.scaling({})

    def value(self, words: Words) -> float:
        """The reading. Raises BadReadingError for a fault code, KeyError if a register was not read."""
        raw = self.codec.measurement(words[self.span])
        return (self._fixed_scaling or self.scaling(words)).value(raw)

    def scaling(self, words: Words) -> Scaling:
        config = self.config
        if config.valid_when is not None and not self._holds(config.valid_when, words):
            raise BadReadingError(f"register {config.valid_when.address} marks the reading as not valid")
        decimals = 0 if config.decimals_address is None else self._word(config.decimals_address, words)
        if decimals > _MOST_DECIMALS:
            raise BadReadingError(f"register {config.decimals_address} claims {decimals} decimal places")
        unit = config.fahrenheit
        fahrenheit = self._holds(unit, words) if isinstance(unit, Flag) else unit
        return scaling(config.scale, config.offset, decimals, fahrenheit)

    def _holds(self, flag: Flag, words: Words) -> bool:
        return self._word(flag.address, words) == flag.equals

    def _word(self, address: int, words: Words) -> int:
        return words[Span(self.config.registers, address, 1)][0]
