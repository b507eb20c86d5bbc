"""Writes the audit trail's entries, and the defects that a check of the record finds, as sentences."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from chamber.wording.figures import catalogue
from chamber.wording.messages import Wording

if TYPE_CHECKING:
    from chamber.storage.integrity import Defect
    from chamber.storage.trail import Entry

# For an action that has several sentences: the key of the entry's data that chooses among them.
_CHOSEN_BY = {
    "user": "change",
    "model": "change",
    "control": "reason",
    "clock": "reason",
    "recovery": "cause",
    "probe-check": "agrees",
    "event": "is_open",
}
_TIMES = ("first", "last", "until")
_TERMS = {"kind": "event-kind", "verdict": "verdict", "was": "verdict"}  # the catalogue's table for each
_EXACT = ("reference", "correction", "uncertainty")


def entry_text(say: Wording, entry: "Entry") -> str:
    """Say what was done. An entry that has no sentence, or was altered, is shown with its raw data."""
    data, texts = entry.data, catalogue(say.language)
    variant = f"trail.{entry.action}-{data.get(_CHOSEN_BY.get(entry.action, ''))}".lower()
    try:
        key = variant if variant in texts else f"trail.{entry.action}"
        values = _values(say, entry)
        sentences = [say(key, **values)]
        sentences += [
            say(f"trail-part.{name}", **values)
            for name in data
            if data[name] and f"trail-part.{name}" in texts
        ]
    except (LookupError, TypeError, ValueError):
        return f"{entry.action} {json.dumps(data, ensure_ascii=False)}"
    if entry.effective < entry.time and "first" not in data:
        sentences.append(say("trail.back-dated", time=say.time(entry.effective)))
    return say("common.space").join(sentences)


def _values(say: Wording, entry: "Entry") -> dict[str, Any]:
    data, channel = entry.data, entry.data.get("channel") or ""
    values = data | {"by": say.person(say.term("author", entry.by))}
    values |= {name: say.time(data[name]) for name in _TIMES if data.get(name)}
    values |= {name: say.term(table, data[name]) for name, table in _TERMS.items() if data.get(name)}
    values |= {key: say.exact(channel, data[key], key == "correction") for key in _EXACT if key in data}
    values["channel"] = say.term("channel", channel)
    values["error"] = say.signed(channel, data.get("error") or 0)
    values["duration"] = say.duration(abs(data.get("seconds", 0)))
    values["changes"] = say("common.semicolon").join(_change(say, each) for each in data.get("changes", ()))
    values["decisions"] = say("common.semicolon").join(map(str, data.get("decisions", ())))
    if "alarm" in data:
        values["title"] = say.title(data["alarm"], data["subject"])
    return values


def _change(say: Wording, change: Mapping[str, Any]) -> str:
    old, new = (json.dumps(change[side], ensure_ascii=False) for side in ("old", "new"))
    return say("trail.setting", key=change["key"], old=old, new=new)


def describe_defect(say: Wording, defect: "Defect") -> str:
    """Say where the defect lies and what it is, as in "hall-a, minutes, at 08:00: edited or added"."""
    source = say.term("defect-source", defect.source).replace("{part}", defect.part)
    first, last = (_time(say, time) for time in (defect.first, defect.last))
    span = "at" if first == last else "between" if first and last else "from" if first else "until"
    when = say(f"defect-time.{span}", first=first, last=last) if first or last else ""
    place = say.listed(filter(None, (defect.chamber, source, when)))
    text = say(f"defect.{defect.fault}", place=place)
    return f"{text} ({defect.detail})" if defect.detail else text


def _time(say: Wording, time: int | None) -> str:
    try:
        return "" if time is None else say.time(time)
    except (OverflowError, OSError, ValueError):  # an edit can leave any number there
        return str(time)
