"""Works out from a log's headers which column is which channel.

The values play no part, so that late rows cannot change what a backtest learnt from early ones, and so that
another column never stands in for one that is empty.
"""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from enum import IntEnum
from functools import lru_cache

from chamber import channels
from chamber.conformity.series import extreme_columns
from chamber.logs import vocabulary
from forecasting.errors import InputError
from forecasting.tables.headers import distinct, without_brackets
from forecasting.tables.wording import Note, listed, note

JUDGED = (channels.RH, channels.TEMP)
_CLIMATE = (channels.RH, *channels.TEMPERATURES, channels.AMBIENT_RH, channels.RH_SETPOINT)
CLIMATE = tuple(dict.fromkeys((*_CLIMATE, *channels.REFERENCE_OF.values())))
KNOWN = (*CLIMATE, *channels.OUTPUTS)

_MEANING = {piece: meaning for meaning, pieces in vocabulary.PIECES.items() for piece in pieces.split()}
_PIECE = re.compile("|".join(sorted(_MEANING, key=len, reverse=True)))
_NOT_THE_AIR = {"other", "output", "humidifier", "heater", "loop"}
_QUANTITIES = {"humidity": channels.RH, "temperature": channels.TEMP}
_BY_ROLE = {
    "setpoint": {channels.RH: channels.RH_SETPOINT, channels.TEMP: channels.TEMP_SETPOINT},
    "ambient": {channels.RH: channels.AMBIENT_RH, channels.TEMP: channels.AMBIENT_TEMP},
    "reference": channels.REFERENCE_OF,
}


class _Rank(IntEnum):
    """A rank says how surely a header names its channel. The surest rank comes first."""

    OWN_NAME = 0
    SAYS_CHAMBER = 1
    PLAIN = 2
    QUALIFIED = 3  # as "RH probe 2" or "Chamber B RH"
    PARTLY_UNKNOWN = 4
    PERCENT_ALONE = 5


def name_channels(
    headers: Sequence[str], chosen: Mapping[str, str], empty: Collection[str], notes: list[Note]
) -> dict[str, str]:
    """Find the header of each channel, beginning with those that the user chose."""
    named = dict(chosen)
    guesses = _guesses(headers)
    for channel in KNOWN:
        ranks = {
            h: rank for h, (guess, rank) in guesses.items() if guess == channel and h not in chosen.values()
        }
        if channel in named or not ranks:
            continue
        candidates = _candidates(channel, ranks, empty)
        if len(candidates) == 1:
            named[channel] = candidates[0]
            continue
        example = next((header for header in candidates if header not in empty), candidates[0])
        empties = "".join(f"; {header!r} is empty" for header in candidates if header in empty)
        figures = {"headers": listed(candidates), "empty": empties, "option": f"{channel}={example}"}
        notes.append(note("several-columns", channel=channel, **figures))
        if channel == channels.RH:
            raise InputError(str(notes[-1]))
    extras = [header for header in headers if header not in named.values()]
    taken = list(dict.fromkeys([*KNOWN, *named, "time"]))
    names = distinct([*taken, *map(_extra_name, extras)], "_")[len(taken) :]
    others = dict(zip(extras, names, strict=True))
    means = {_stem("".join(_words(header))): name for header, name in others.items()}
    means |= {_stem("".join(_words(header))): channel for channel, header in named.items()}
    for header in extras:
        if (extreme := _extreme_name(header, means)) and extreme not in (*named, *others.values()):
            others[header] = extreme
    return named | {name: header for header, name in others.items()}


def _guesses(headers: Sequence[str]) -> dict[str, tuple[str, _Rank]]:
    """Guess the channel that each header names, and how surely, in the light of the other headers."""
    guesses = {header: guess for header in headers if (guess := _guess(header))}
    # "No.3 (%)" is a humidity if nothing but its unit sets it apart from a temperature.
    shared = {word for header in headers if stated_unit(header) for word in _words(header)}
    for header in headers:
        unknown = {word for word in _words(header) if _meanings(word) - {"plain", "instrument"}}
        if (
            re.search(r"(?i)(?:[%％]|percent|pct)(?:\W|smp|avg)*$", header)
            and unknown <= shared
            and not _meanings(header) & {*_NOT_THE_AIR, "elsewhere", *_BY_ROLE}
        ):
            guesses.setdefault(header, (channels.RH, _Rank.PERCENT_ALONE))
    if any(header in headers for header in "Tt"):
        guesses |= {header: (channels.RH, _Rank.PERCENT_ALONE) for header in "Hh" if header in headers}
    if channels.RH in headers:
        # The file uses our own names, so any other name in it is a channel in its own right.
        return {header: (name, rank) for header, (name, rank) in guesses.items() if rank <= _Rank.PLAIN}
    if any(channel in JUDGED and "chamber" in _meanings(header) for header, (channel, _) in guesses.items()):
        # The file says which columns are the chamber's, so "Annex RH" is not one of them.
        return {h: (name, rank) for h, (name, rank) in guesses.items() if rank != _Rank.PARTLY_UNKNOWN}
    return guesses


def _candidates(channel: str, ranks: Mapping[str, _Rank], empty: Collection[str]) -> list[str]:
    best = min(ranks.values())
    candidates = [header for header, rank in ranks.items() if rank == best]
    if channel == channels.RH and best > _Rank.SAYS_CHAMBER:
        # The verdict depends on the chamber's humidity, so a plainer name is not enough to choose it.
        worst = _Rank.PARTLY_UNKNOWN if best == _Rank.PLAIN else _Rank.PERCENT_ALONE
        rivals = [header for header, rank in ranks.items() if best < rank <= worst]
        # An unused input is no rival, but an empty "Bay B RH" may be the very one that was wanted.
        unused = [h for h in rivals if h in empty and not _meanings(h) & {"unknown", "chamber"}]
        candidates += [header for header in rivals if header not in unused]
    if len({_extra_name(header) for header in candidates}) == 1:
        # Some loggers write one temperature in both units.
        return [header for header in candidates if stated_unit(header) == "C"] or candidates
    return candidates


def _extreme_name(header: str, means: Mapping[str, str]) -> str | None:
    """Name a minimum or maximum after its mean: "RH max" beside "RH avg" is chamber_rh_max."""
    # A rate, such as "Temp (°C/min)", is no minimum.
    text = "".join(_words(header.replace("/min", " rate")))
    for word in vocabulary.EXTREME_WORDS:
        rest, found = re.subn(word, "", text)
        if found and (channel := means.get(_stem(rest))):
            return dict(zip(vocabulary.EXTREME_WORDS, extreme_columns(channel), strict=True))[word]
    return None


def _stem(text: str) -> str:
    """Remove the words for a mean, and a unit at the end."""
    return re.sub(r"(?<=.)(?:rh|c|f)$", "", re.sub(vocabulary.MEAN_WORDS, "", text))


@lru_cache(maxsize=1024)
def stated_unit(header: str) -> str | None:
    """Return the temperature unit that a header gives: "C", "F" or "K"."""
    # Old code pages and fonts leave these in place of the degree sign.
    text = unicodedata.normalize("NFKC", re.sub("[º˚¡øß*?\ufffd]", "°", header)).lower()
    if match := re.search(r"(?:°|[(/][o']|deg(?:rees?)?|grad(?:os)?)[ ._]?([cf])(?![a-z])", text):
        return match[1].upper()
    for unit, names in (("F", "fahrenheit|华氏"), ("C", "celsius|摄氏"), ("K", "kelvin")):
        if re.search(names, text):
            return unit
    # A bare letter is a unit only after the name of a temperature.
    letter = re.search(
        r"(?:temp|dew|温度|^t\b).*?(?:[(\[]([cfk])[)\]]|[ _,/]([cf])\)?$|(?<=temp)([cf])$)", text
    )
    return letter[letter.lastindex or 0].upper() if letter else None


def is_temperature_header(header: str) -> bool:
    return "temperature" in _meanings(header) or re.search("dew|露点", header.lower()) is not None


def guess_channel(header: str) -> str | None:
    channel, _ = _guess(header) or (None, None)
    return channel


def is_instrument_header(header: str) -> bool:
    """Return whether a column says which probe, logger or room each row is from."""
    return re.fullmatch(vocabulary.INSTRUMENT, "".join(_words(header))[:40]) is not None


@lru_cache(maxsize=1024)
def _words(header: str) -> list[str]:
    """Split at spaces, signs and inner capitals, and remove accents and a logger's serial numbers."""
    text = unicodedata.normalize("NFKD", re.sub(r"\([^)]*S/N[^)]*\)", "", header).replace("º", "°"))
    text = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=\d)(?=[A-Z][a-z])", " ", re.sub(r"[\u0300-\u036f]", "", text))
    return re.findall(r"[^\W_]+", unicodedata.normalize("NFC", text.casefold()))


@lru_cache(maxsize=1024)
def _meanings(header: str) -> frozenset[str]:
    """Return the groups of vocabulary.PIECES that the words belong to. Any other word adds "unknown"."""
    meanings = set()
    # Both words together name the instrument, as in "TempHum1 Humidity".
    header = re.sub(r"(?i)temp(?:erature)?[ _/&]*(?:and[ _])?hum[a-z]*|温湿度", " ", header)
    # Left whole, %rH would be split at its capital. In lower case, "hr" may be hours and "rf" anything.
    header = re.sub(r"(?i:%\s?(?:r\.?\s?[hf]|h\.?r)\b|\b(?:rh|r\.\s?[hf]|h\.r)\b|^rf$)", " rh ", header)
    header = re.sub(r"(?<![A-Za-z/])(?:HR|Hr|rF|RF(?=\W*%))(?![a-z])|^H(?=\W*%)", " rh ", header)
    header = re.sub(r"(?i)^rf(?=[ _-](?:ist|soll))|(?:(?<=ist)|(?<=soll))[ _-]rf\b", " rh ", header)
    header = re.sub(r"(?i)dry[ _-]?bulb|bulbe sec|bulbo seco|\bT\s?[°º](?!\s?[CF])|\bTª", " temp ", header)
    for word in re.findall(r"[a-z]+|[^a-z\d ]+", " ".join(_words(header))):
        if word in vocabulary.FILLERS:
            continue
        pieces = _pieces(word)
        if pieces is None:
            meanings.add("unknown")
            pieces = [] if word.isascii() else _PIECE.findall(word)
        meanings.update(_MEANING[piece] for piece in pieces)
    for short, quantity in (("hr", "humidity"), ("t", "temperature")):
        if short in meanings and not meanings & {"unknown", "humidity", "temperature"}:
            meanings.add(quantity)
    return frozenset(meanings)


@lru_cache(maxsize=4096)
def _pieces(word: str) -> list[str] | None:
    """Split a whole word into known pieces, trying long ones first."""
    if len(word) > 60:
        return None
    for length in range(len(word), 0, -1):
        if word[:length] in _MEANING and (rest := _pieces(word[length:])) is not None:
            return [word[:length], *rest]
    return None if word else []


def _guess(header: str) -> tuple[str, _Rank] | None:
    bare = without_brackets(header).lower()
    name = "_".join(_words(bare))
    meanings = _meanings(header)
    # "Chamber RH (SV)" is not what its name says.
    qualified = (meanings - _meanings(bare)) & {*_NOT_THE_AIR, *_BY_ROLE}
    # "Dew Point" is a logger's own, and "RH output (mV)" a signal, so those names must be spelt exactly.
    is_misspelt = name != bare and name in (channels.DEW_POINT, *channels.OUTPUTS)
    if name in KNOWN and not qualified and not is_misspelt:
        return name, _Rank.OWN_NAME
    for words, tank in vocabulary.CHINESE_TANKS.items():
        if words in header:
            return (f"{tank}_setpoint" if "setpoint" in meanings else tank), _Rank.PLAIN
    elsewhere = "elsewhere" in meanings and "chamber" not in meanings
    if elsewhere or "other" in meanings or re.search(r"g/(m|kg)", header):
        return None
    if meanings & _NOT_THE_AIR:
        return _guess_output(header)
    if stated_unit(header) and "%" not in header:
        meanings = meanings - {"humidity"} | {"temperature"}
    elif "%" in header and "humidity" not in meanings and not stated_unit(header):
        return _guess_output(header)  # "Temperature (%)" is a heater's output.
    channel = next((channel for quantity, channel in _QUANTITIES.items() if quantity in meanings), None)
    if channel is None:
        return None
    if "chamber" in meanings:
        rank = _Rank.QUALIFIED if meanings & {"unknown", "instrument", "elsewhere"} else _Rank.SAYS_CHAMBER
    elif "unknown" in meanings:
        rank = _Rank.PARTLY_UNKNOWN
    else:
        rank = _Rank.QUALIFIED if "instrument" in meanings else _Rank.PLAIN
    return next((table[channel] for role, table in _BY_ROLE.items() if role in meanings), channel), rank


def _guess_output(header: str) -> tuple[str, _Rank] | None:
    """Guess which loop's output a header names, if it names one.

    An output is in percent: "Heater" alone may be a switch, and "Heater power (kW)" is no percentage.
    """
    meanings = _meanings(header)
    in_percent = re.search(r"(?i)[%％](?!\s?(?:r\.?\s?[hf]|h\.?r))|percent|pct", header)
    other_unit = stated_unit(header) or re.search(r"[%％]|(?<![A-Za-z])(?:k?Wh?|m?V|mA)(?![A-Za-z])", header)
    is_output = in_percent or ("output" in meanings and not other_unit)
    if not is_output or "setpoint" in meanings or re.search(r"(?i)sensor|probe|传感器", header):
        return None
    # A loop's own output says more than its heater's, which leaves out the cooling.
    rank = _Rank.QUALIFIED if meanings & {"humidifier", "heater", "instrument", "unknown"} else _Rank.PLAIN
    if meanings & {"humidity", "humidifier"}:
        return channels.RH_OUTPUT, rank
    is_heat = "temperature" in meanings or ("heater" in meanings and "unknown" not in meanings)
    return (channels.TEMP_OUTPUT, rank) if is_heat else None


def _extra_name(header: str) -> str:
    """Make a channel's name for a column that is none of the known channels."""
    words = _words(re.sub(r"[,\s]*°\s?[CF]", "", without_brackets(header))) or _words(header)
    if re.fullmatch(vocabulary.DOOR, "".join(word for word in words if word not in vocabulary.FILLERS)):
        return "door"
    name = "_".join(words)
    # A logger computes its "Dew Point" from the air's RH; the channel of that name is the generator's outlet.
    return "logger_dew_point" if name == channels.DEW_POINT else name or "column"
