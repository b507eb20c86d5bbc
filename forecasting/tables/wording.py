"""Words the notes on how a file was read, and small phrases for messages."""

import string
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

ENGLISH_NOTES = tomllib.loads(Path(__file__).with_name("notes.toml").read_text(encoding="utf-8"))


@dataclass(frozen=True)
class Note:
    """A note is a kind from notes.toml with its figures, so that a caller can translate it."""

    kind: str
    figures: Mapping[str, object]

    def __str__(self) -> str:
        return _CountingFormatter().format(ENGLISH_NOTES[self.kind], **self.figures)


class _CountingFormatter(string.Formatter):
    def format_field(self, value: object, format_spec: str) -> str:
        if isinstance(value, int) and format_spec:
            return counted(value, format_spec)
        return format(value, format_spec)


def note(kind: str, /, **figures: object) -> Note:
    return Note(kind, figures)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Iterable[str]) -> str:
    return ", ".join(map(repr, names))
