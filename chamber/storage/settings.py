"""Reads a chamber's past settings, certificates and probe checks, by which that past is judged."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any, Self

from chamber.channels import plausible_range
from chamber.config.chamber import ChamberConfig
from chamber.config.root import Config
from chamber.config.standards import Target
from chamber.conformity.limits import Band
from chamber.conformity.probes import Calibration, ProbeCheck
from chamber.storage.store import DAEMON, FOREVER, Store
from chamber.storage.trail import BY_DAEMON, Entry, add_entry, entries, last_entry

CONFIGURATION = "configuration"
# A device's, a broker's or InfluxDB's URL is under this key, where the configuration refuses credentials.
PLAIN_URL_KEY = "url"
CALIBRATION, CHECK, CHECK_REQUEST = "calibration", "probe-check", "check-request"  # actions in the trail


@dataclass(frozen=True)
class Settings:
    """The trail keeps a copy of the settings. It is read leniently, since releases differ in their keys."""

    since: int
    table: Mapping[str, Any]

    @classmethod
    def of(cls, chamber: ChamberConfig | None) -> Self:
        return cls(-FOREVER, chamber.model_dump(mode="json", serialize_as_any=True) if chamber else {})

    @property
    def target(self) -> Target | None:
        target = self.table.get("target")
        return target and Target(**{key: target.get(key) for key in Target.model_fields})

    @property
    def limits(self) -> dict[str, Band]:
        channels = self.table.get("channels", {}).items()
        return {name: (limits[0], limits[1]) for name, each in channels if (limits := each.get("limits"))}

    def channel(self, name: str) -> Mapping[str, Any]:
        return dict(self.table.get("channels", {}).get(name, {}))

    def period_s(self, channel: str) -> float:
        device = self.table.get("devices", {}).get(self.channel(channel).get("device"), {})
        return float(device.get("period", 1))

    def valid_range(self, channel: str) -> Band:
        low, high = self.channel(channel).get("valid_range") or plausible_range(channel)
        return low, high

    def reading_of(self, channel: str, value: float, under: "Settings") -> float:
        """Convert a `value` that was stored under the other settings to what these settings would give."""
        then, own = under.channel(channel), self.channel(channel)
        scaled = value * 1.8 + 32 if then.get("fahrenheit") else value
        raw = (scaled - then.get("offset", 0)) / then.get("scale", 1)
        scaled = raw * own.get("scale", 1) + own.get("offset", 0)
        return float((scaled - 32) / 1.8 if own.get("fahrenheit") else scaled)


def settings_over_time(store: Store, config: Config, chamber: str, after: int, until: int) -> list[Settings]:
    """Return the settings in force during the span. The earliest on the trail stand for all time before."""
    known = [
        Settings(each.effective, each.data["settings"]) for each in entries(store, chamber, (CONFIGURATION,))
    ]
    if not known:
        return [Settings.of(next((each for each in config.chambers if each.name == chamber), None))]
    first = max((place for place, each in enumerate(known) if each.since <= after), default=0)
    return [known[first], *(each for each in known[first + 1 :] if each.since < until)]


def changed_settings(
    store: Store, config: Config, chambers: Sequence[ChamberConfig]
) -> dict[str, dict[str, Any]]:
    """Return the data of a `configuration` entry for the daemon and each chamber whose settings changed."""
    present = {each.name: each.model_dump(mode="json") for each in chambers}
    shared = config.model_dump(mode="json", exclude={"chambers", "data_dir"})
    present[DAEMON] = without_secrets(shared, _url_fingerprint)
    given = {each.name: each.model_dump(mode="json", exclude_unset=True) for each in chambers}
    given[DAEMON] = config.model_dump(mode="json", exclude={"chambers", "data_dir"}, exclude_unset=True)
    changed = {}
    for name, settings in present.items():
        last = last_entry(store, name, CONFIGURATION)
        changes = list(_changes("", last.data.get("settings"), settings, given[name])) if last else []
        if changes or not last:
            changed[name] = {"changes": changes, "settings": settings}
    return changed


def without_secrets(value: Any, stand_in: Callable[[str], object], key: str = "") -> Any:
    """Return a copy of the settings in which each URL that may hold a secret is replaced by its stand-in."""
    if isinstance(value, dict):
        return {name: without_secrets(each, stand_in, name) for name, each in value.items()}
    if isinstance(value, list):
        return [without_secrets(each, stand_in, key) for each in value]
    return stand_in(value) if isinstance(value, str) and "://" in value and key != PLAIN_URL_KEY else value


def _url_fingerprint(url: str) -> str:
    """Return enough to show that the URL has changed, and too little to find it by."""
    return f"{url.partition('://')[0]}://… #{sha256(url.encode()).hexdigest()[:3]}"


def _changes(key: str, old: Any, new: Any, given: Any) -> Iterator[dict[str, Any]]:
    """Yield each difference. `given` is what the file sets, since a new release's default is no edit."""
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old | (given or {}):
            path = f"{key}.{name}" if key else name
            yield from _changes(path, old.get(name), new.get(name), given and given.get(name))
    elif old != new:
        yield {"key": key, "old": old, "new": new}


def calibrations(store: Store, chamber: str) -> list[Calibration]:
    """Return the certificates in the order in which they were entered."""
    return list(store.decode_each(_calibration, entries(store, chamber, (CALIBRATION,)), "calibrations"))


def probe_checks(store: Store, chamber: str) -> list[ProbeCheck]:
    """Return the checks, oldest first, without those that were mistyped and entered again."""
    found = entries(store, chamber, (CHECK,))
    replaced = {each.data.get("replaces") for each in found}
    return list(
        store.decode_each(check_of, [each for each in found if each.number not in replaced], "checks")
    )


def check_of(entry: Entry) -> ProbeCheck:
    data = entry.data
    figures = data["error"], data["agrees"], data["reference"]
    return ProbeCheck(data["channel"], entry.effective, *figures, entry.by, data["comment"], entry.number)


def requested_checks(store: Store, chamber: str) -> dict[str, float]:
    """Return the unexplained error of each probe for which the daemon is asking for a check."""
    entry = last_entry(store, chamber, CHECK_REQUEST)
    if entry is None or not entry.data["errors"]:
        return {}
    checked = {each.channel for each in probe_checks(store, chamber) if each.number > entry.number}
    return {channel: error for channel, error in entry.data["errors"].items() if channel not in checked}


def request_checks(store: Store, chamber: str, errors: Mapping[str, float]) -> None:
    """Replace the daemon's standing request for probe checks. No verdict depends on it."""
    add_entry(store, chamber, CHECK_REQUEST, BY_DAEMON, {"errors": dict(errors)})


def _calibration(entry: Entry) -> Calibration:
    data = entry.data
    day = data.get("valid_from") or int(datetime.fromisoformat(data["date"]).replace(tzinfo=UTC).timestamp())
    points = tuple((value, correction) for value, correction in data.get("points", ()))
    own: dict[str, Any] = {"valid_from": min(day, entry.effective), "points": points}
    return Calibration(time=entry.effective, author=entry.by, **data | own)
