"""Tells a misspelt known channel from a lab's own. Under a wrong name, a sensor is never judged."""

import re
from collections.abc import Collection
from difflib import SequenceMatcher
from functools import cache
from itertools import permutations, product

from chamber.channels import KNOWN

_OTHER_FORMS = {
    "temp": ("temperature", "t", "tempc"),
    "rh": ("humidity", "relativehumidity", "relhum", "humid", "humi", "hum", "hr"),
    "setpoint": ("sp", "set"),
    "output": ("op", "power"),
    "reference": ("ref",),
    "ambient": ("amb",),
    "dew": ("dewpoint",),
}
_IGNORED_WORDS = ("degc", "celsius", "pct", "percent", "pv")
_OWN_NAMES = ("odor", "tanktemp", "tankt", "tanktemperature")  # a smell, and some other tank


def likely_channel(name: str, present: Collection[str] = ()) -> str | None:
    """Return the known channel of which `name` is a misspelling, leaving out those already `present`."""
    return next((known for known in _similar_channels(name) if known not in present), None)


@cache
def _similar_channels(name: str) -> list[str]:
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    words = [word for word in words if word not in _IGNORED_WORDS]
    # A number makes it one of several, as chamber_temp_2 is.
    if name in KNOWN or "".join(words) in _OWN_NAMES or re.search(r"\d", name):
        return []
    return [known for known in KNOWN if any(_is_alike(words, each) for each in _spellings(known))]


@cache
def _spellings(known: str) -> list[tuple[str, ...]]:
    forms = product(*((word, *_OTHER_FORMS.get(word, ())) for word in known.split("_")))
    return [order for words in forms for order in permutations(words)]


def _is_alike(words: list[str], spelling: tuple[str, ...]) -> bool:
    if "".join(words) == "".join(spelling):
        return True
    if len(words) == 1 < len(spelling):
        return sorted(words[0]) == sorted("".join(spelling))
    return len(words) == len(spelling) and all(map(_is_typo, words, spelling))


def _is_typo(word: str, right: str) -> bool:
    # One letter makes a short word another: chamber_ah is absolute humidity.
    if word == right or len(right) < 3:
        return word == right
    return abs(len(word) - len(right)) <= 1 and SequenceMatcher(None, word, right).ratio() >= 0.75
