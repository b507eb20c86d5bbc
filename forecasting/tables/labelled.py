"""Turns lines such as "2024-01-31 14:30 Temp=23.1°C RH=45%" into a table with a column for each label."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from forecasting.errors import InputError
from forecasting.tables.headers import UNIT, distinct
from forecasting.tables.numbers import FLAG
from forecasting.tables.preview import first_lines
from forecasting.tables.stamps import CLOCK, MONTH, is_stamp, shape_of

_MAX_LABELS = 200
_LEVEL = r"\b(?:DEBUG|INFO|WARN|WARNING)\b"
_NUMBER = r"[<>≤≥]?\s?[-+−]?0+(?:[.,]0+)?"
_WORD_ENDS = r"(?![^\W\d]|\s*[:=：])"
_LABEL = r"(?<![\w°%])[^\W\d_][\w ./()%°-]{0,40}?"
# "CH1:23.5" is no clock time.
_CLOCK = rf"(?i)(?:(?<![a-z])|(?<=0T)){CLOCK.pattern}(?<!\s)(?![.0]|\s*[:=]\s*0)"
_FIELD = rf"(?:0+(?!0)|{MONTH.pattern})"
_MAYBE_DATE = rf"(?i)(?<![0.])(?=({_FIELD}(?:(?:\W|[年月]| del? )*{_FIELD}){{2}}日?))"
_PAIR = (
    rf"""(?P<label>{_LABEL})["']?\s*[:=：]\s*["']?"""
    rf"""(?P<value>{_NUMBER}(?:\s?{UNIT}{_WORD_ENDS})?(?:\s?{FLAG}{_WORD_ENDS})?|[^\s,;|"'}}:=\0]*+(?![:=]))"""
    rf"(?:(?<=[CF])[ /(]+{_NUMBER}\s?[°*]?[CF]{_WORD_ENDS})?"  # the same temperature in the other unit
    # With a unit after it, a number needs no sign between itself and its label.
    rf"|(?P<name>{_LABEL})\s*(?<![-+0.,])(?P<reading>{_NUMBER}\s?{UNIT}{_WORD_ENDS}[*!]?)"
)


def is_labelled(text: bytes) -> bool:
    """Return whether most lines have labelled numbers, and no unlabelled ones but a row number."""
    lines = first_lines(text)
    lines = lines[len(lines) // 2 :][:20]
    # Spare an ordinary table the search: it has few letters besides the T and Z of its times.
    if 2 * sum(bool(re.search(r"[^\W\d_TZ]|T ?[:=]", line)) for line in lines) <= len(lines) / 2:
        return False
    labels: Counter[str] = Counter()
    for cells in map(_cells, lines):
        if len(re.findall(r"\d+", cells.pop("text", ""))) <= 1:
            labels.update(name for name, cell in cells.items() if name != "time" and re.search(r"\d", cell))
    return 3 * max(labels.values(), default=0) > sum(bool(line.strip()) for line in lines)


def labelled_rows(text: bytes) -> Iterator[list[str]]:
    """Yield a header, then a row for each line. Values go by their labels, wherever they stand."""
    rows = [_cells(line) for line in text.decode(errors="replace").removesuffix("\n").split("\n")]
    counts = Counter(name for row in rows for name in row)
    recurring = {name for name, count in counts.items() if count > 2} - {"time", "text"}
    readings = [place for place, row in enumerate(rows) if not recurring.isdisjoint(row)] or [0, len(rows)]
    # A detail such as "Exported: 2024-03-01" has a date too, but none of the labels that recur.
    for row in (*rows[: readings[0]], *rows[readings[-1] + 1 :]):
        row.clear()
    rare = {name for name, count in counts.items() if name not in recurring and count < len(rows) / 2}
    for row in rows:
        # Numbers without a usual label may be the readings that their line lacks.
        stray = [f"{name} {row[name]}" for name in rare.intersection(row) if re.search(r"\d", row[name])]
        if stray and not recurring.isdisjoint(row):
            row.update(dict.fromkeys(sorted(recurring - row.keys()), f"stray <{' '.join(sorted(stray))}>"))
    timed = [row for row in rows if "time" in row] or rows
    headers = list(dict.fromkeys(name for row in timed for name in row))
    if len(headers) > _MAX_LABELS:
        raise InputError(f"its lines have over {_MAX_LABELS} different labels. Keep only the readings.")
    yield headers
    yield from ([row.get(name, "") for name in headers] for row in rows)


def _cells(line: str) -> dict[str, str]:
    places = _label_places(shape_of(line[:2000]))
    labels = (line[label].strip(" -/") if isinstance(label, slice) else label for label, _ in places)
    cells = (" ".join([line[part] for part in parts]) for _, parts in places)
    return dict(zip(distinct(labels), cells, strict=True))


@lru_cache(maxsize=4096)
def _label_places(shape: str) -> list[tuple[slice | str, list[slice]]]:
    """Find where each label and its value lie. What is left over, such as a probe's name, is "text"."""

    def blank_out(pattern: str, count: int = 0) -> list[re.Match[str]]:
        nonlocal shape
        matches = list(re.finditer(pattern, shape))[: count or None]
        shape = re.sub(pattern, lambda match: "\0" * len(match[0]), shape, count=count)
        return matches

    time = [slice(*clock.span()) for clock in blank_out(_CLOCK, 1)]
    if date := next((found for found in re.finditer(_MAYBE_DATE, shape) if is_stamp(found[1])), None):
        start, end = date.span(1)
        # The clock time may stand inside the date, as in "Jan 31 14:05:00 2024".
        time = [slice(start, end), *(clock for clock in time if not start < clock.start < end)]
        shape = shape[:start] + "\0" * (end - start) + shape[end:]
    blank_out(rf"{_LEVEL}|(?<=\0)T(?=\0)")
    places: list[tuple[slice | str, list[slice]]] = [("time", time)] if time else []
    rest = []
    for match in blank_out(_PAIR):
        label, value = ("label", "value") if match["label"] else ("name", "reading")
        if match[value]:
            places.append((slice(*match.span(label)), [slice(*match.span(value))]))
        else:
            rest.append(slice(*match.span(label)))
    rest += [slice(*match.span()) for match in re.finditer(r"\w+", shape)]
    return [*places, ("text", rest)] if rest else places
