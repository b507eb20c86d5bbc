"""Compares column names as people mean them, and adds the units that a logger writes beside its values."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from forecasting.arrays import Floats
from forecasting.errors import InputError
from forecasting.tables.wording import listed

_TIME = re.compile(
    r"\btime(?!r)|time\b|\bdate|date\b|stamp|epoch|datum|zeit|fecha|\bhora\b|\bheure\b|horodat"
    r"|^(ts|dt|day|week|month|last changed|last updated)$|时间|時間|日期|时刻"
)
_LABEL = re.compile(
    r"|n[or]|id|idx|index|row|line|record|(row|line|record|sample|scan|logger|device)(no|number|id)|sn"
    r"|serial(no|number)?|ms|millis\w*|unnamed\d*|序号|编号|序列号|毫秒"
)

# Devices without a degree sign write one of these. Unicode normalisation turns º into o.
_DEGREES = r"(?:(?:[°º˚o'*\ufffd]|(?:deg|degr[eé]e?s?|grad(?:os?)?)[._]?)\s?)?"
_SPELLINGS = {
    "°C": rf"{_DEGREES}(?:celsius|c)|℃|摄氏度",
    "°F": rf"{_DEGREES}(?:fahrenheit|f)|℉|华氏度",
    "%RH": r"[%％]\s?(?:r\.?\s?[hf]\.?|h\.?r\.?)|(?:r[hf]|hr)\s?[%％]|rh",
    "%": "[%％]",
    "": r"°|度|[hk]?pa|m?bar|pp[mb]|lu?x|m/s|m[3³]/h|l/min|1/h|m?g/m[3³]|g/kg|m?v|ma",
}
UNIT = f"(?i:{'|'.join(_SPELLINGS.values())})"
_AFTER_NUMBER = re.compile(rf"^[\W\d]*\d\s?({UNIT})\s*$")
_UNIT_HEADER = re.compile(r"(?i)(.*?)[ _-]?(?:units?|einheit|unit[ée]s?|unidad(?:es)?|单位)(?: ?#?\d+)?")
_QUANTITY = re.compile(r"(?i)t|r?h|temp\D*|hum\D*|\D*feuchte|[温湿]度")
_NAMELESS = re.compile(
    r"(?i)(?:column|ch(?:annel)?|value|valeur|valor|(?:mess)?wert|数值|测量值|[\W\d_])*[a-z]?\d*"
)


def without_brackets(header: str) -> str:
    return re.sub(r"[(\[【].*?[)\]】]", " ", unicodedata.normalize("NFKC", header)).strip()


def folded(header: str) -> str:
    """Keep only the letters and digits, in lower case."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", header).casefold())


def plain_name(header: str) -> str:
    """Keep only the letters and digits outside brackets."""
    return folded(without_brackets(header))


def is_time_header(header: str) -> bool:
    """Return whether a header is like that of a date or a time."""
    words = re.sub(r"[\W_\d]+", " ", without_brackets(header).casefold())
    return _TIME.search(words.strip()) is not None


def is_label(header: str, values: Floats) -> bool:
    """Return whether a column numbers, names or dates the rows, instead of measuring something."""
    if _LABEL.fullmatch(plain_name(header)):
        return True
    values = values[:100]  # only early rows, so that a backtest's test span cannot affect its training
    if is_time_header(header):
        return not (np.diff(values) < 0).any()
    return is_row_counter(values) and np.nanmin(values) in (0, 1)


def is_row_counter(values: Floats) -> bool:
    """Return whether the values go up or down by one from row to row."""
    steps = np.diff(values[:100])
    return len(steps) > 1 and bool(max(np.mean(steps == 1), np.mean(steps == -1)) > 0.9)


def find_header(wanted: str, headers: Sequence[str]) -> str | None:
    """Return the one header that a user's spelling stands for."""
    for simplify in (str, folded, plain_name):
        matches = [header for header in headers if simplify(header) == simplify(wanted)]
        if len(matches) == 1:
            return matches[0]
    return None


def require_header(wanted: str, headers: Sequence[str], option: str) -> str:
    if header := find_header(wanted, headers):
        return header
    raise InputError(f"no single usable column is named {wanted!r}. Give {option} one of {listed(headers)}.")


def distinct(names: Iterable[str], separator: str = " #") -> list[str]:
    """Number the repeats: RH, RH #2."""
    result: list[str] = []
    for name in names:
        unique, count = name, 1
        while unique in result:
            count += 1
            unique = f"{name}{separator}{count}"
        result.append(unique)
    return result


def standard_unit(text: str) -> str | None:
    """Spell a unit of temperature or humidity in the usual way. Another unit gives "", and no unit None."""
    text = unicodedata.normalize("NFKC", text.replace("˚", "°")).strip(" ()[]")
    return next((unit for unit, forms in _SPELLINGS.items() if re.fullmatch(forms, text, re.I)), None)


def headers_with_units(headers: Sequence[str], written: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """Return the headers of all but the columns of units, each with the unit that its values carry.

    `written` has the different cells of each column that is not plain numbers.
    """
    labels = _label_columns(headers, written)
    beside = [
        header for header, cells in written.items() if header not in labels and _holds_units(header, cells)
    ]
    # "Unit, Value, Unit, Value" has no value before its first unit.
    step = 1 if beside and headers[0] == beside[0] else -1
    if beside and headers.index(beside[-1]) - headers.index(beside[0]) < len(beside):
        step *= len(beside)  # "Value, Value, Unit, Unit"
    units = {}
    for header, cells in written.items():
        unit = _one_unit(header, [match[1] for cell in cells if (match := _AFTER_NUMBER.search(cell))])
        if unit != "%" or _NAMELESS.fullmatch(header):
            units[header] = unit
    for header in beside:
        stem = _UNIT_HEADER.fullmatch(header)
        owner = find_header(stem[1], headers) if stem and stem[1] else None
        neighbour = headers[(headers.index(header) + step) % len(headers)]
        # One column of units after several named values could belong to any of them.
        if owner or len(beside) > 1 or _NAMELESS.fullmatch(neighbour):
            units[owner or neighbour] = _one_unit(header, written[header]) or written[header][0].strip()
    named = {headers[headers.index(header) + 1]: written[header][0].strip() for header in labels}
    kept = {header: named.get(header, header) for header in headers if header not in (*beside, *labels)}
    names = (name if units.get(old, "") in name else f"{name} ({units[old]})" for old, name in kept.items())
    return dict(zip(kept, distinct(names), strict=True))


def _label_columns(headers: Sequence[str], written: Mapping[str, Sequence[str]]) -> list[str]:
    """Find the columns that name the next one in every row, as in "Temp,23.0,RH,45.1"."""
    words = {name: written[name][0].strip() for name in headers[:-1] if len(written.get(name, ())) == 1}
    labels = [name for name, word in words.items() if _QUANTITY.fullmatch(word) and _NAMELESS.fullmatch(name)]
    return labels if any(standard_unit(words[name]) is None for name in labels) else []


def _holds_units(header: str, cells: Sequence[str]) -> bool:
    known = sum(1 for cell in cells[:20] if standard_unit(cell) is not None)
    named = _UNIT_HEADER.fullmatch(header) and not any(re.match(r"[-+ ]*\d", cell) for cell in cells[:20])
    return bool(cells) and (bool(named) or 2 * known > len(cells[:20]))


def _one_unit(header: str, spellings: Sequence[str]) -> str:
    units = [unit for unit in dict.fromkeys(map(standard_unit, dict.fromkeys(spellings))) if unit]
    if len({unit.removesuffix("RH") for unit in units}) > 1:
        raise InputError(
            f"the unit in {header!r} changes between {listed(units)}. "
            "Split the file where it does, and give the parts as separate files."
        )
    return max(units, key=len, default="")
