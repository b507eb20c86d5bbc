"""Packs a report and its evidence into one zip file, and verifies such a file."""

import hashlib
import json
import sqlite3
import time
import zlib
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from io import BufferedIOBase, TextIOWrapper
from pathlib import Path
from typing import IO, Any, cast
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

from chamber.records import Alarm
from chamber.storage.settings import CALIBRATION, CONFIGURATION
from chamber.storage.store import DAEMON, Store
from chamber.storage.trail import Entry, add_entry, entries
from chamber.views.export import export_readings
from chamber.views.rendering import to_html, to_plain
from chamber.views.report import Report
from chamber.views.report_formats import report_html, report_json
from chamber.views.report_issued import APPROVAL, IssuedReport, copy_of, is_outdated, issued_text
from chamber.views.report_store import REPORT
from chamber.wording import Wording
from forecasting.errors import InputError

BUNDLE = "bundle"  # the action in the trail
_COVER, _PAGE, _JSON, _TRAIL, _SUMS = "README.html", "report.html", "report.json", "trail.json", "SHA256SUMS"
_LARGEST_TEXT, _LARGEST_BUNDLE = 500 * 2**20, 100 * 2**30  # bytes once unpacked; a year of seconds is 3 GB
_DAMAGED_ZIP = (BadZipFile, zlib.error, EOFError, RuntimeError)


def write_issued_bundle(
    out: IO[bytes], store: Store, issued: IssuedReport, zone: tzinfo | None, by: str
) -> str:
    """Pack the report as it was issued, with the record of its span. Return the bundle's fingerprint."""
    say = Wording(issued.language or "en", zone)
    copy, chamber, span = copy_of(store, issued, say), issued.chamber, (issued.start, issued.end)
    status, channels = issued_text(say, issued), store.channels(chamber, *span)
    cover = to_html("bundle.html", say, issued=issued, status=status, is_outdated=is_outdated(store, issued))
    alarms = store.records(Alarm, chamber, issued.start - 1, issued.end)
    with ZipFile(out, "w", ZIP_DEFLATED) as bundle:
        _write_texts(bundle, {_COVER: cover, _PAGE: copy.html, _JSON: copy.json})
        with _open_text(bundle, "minutes.csv") as file:
            export_readings(file, store, chamber, channels, span, zone, "statistics")
        with _open_text(bundle, "seconds.csv") as file:
            export_readings(file, store, chamber, channels, span, zone, "second")
        _write_texts(bundle, {"alarms.json": _json(alarms, zone)})
        sums = _checksums(bundle)
        with suppress(sqlite3.DatabaseError, InputError):  # a read-only copy of the store can be packed too
            add_entry(store, chamber, BUNDLE, by, {"run": issued.run, "number": issued.number, "files": sums})
        _write_texts(bundle, {_TRAIL: _json(_trail_for(store, issued, json.loads(copy.json)), zone)})
        return _write_sums(bundle, sums | {_TRAIL: _sha256(bundle, _TRAIL)})


def write_log_bundle(out: IO[bytes], report: Report, language: str, logs: Sequence[Path]) -> str:
    """Pack the report on some logs, with those logs. Return the bundle's fingerprint."""
    cover = to_html("bundle.html", report.wording(language), issued=None)
    page, content = report_html(report, language), _json(report_json(report))
    with ZipFile(out, "w", ZIP_DEFLATED) as bundle:
        _write_texts(bundle, {_COVER: cover, _PAGE: page, _JSON: content})
        for number, log in enumerate(logs, start=1):
            bundle.writestr(f"logs/{number}-{log.name}", log.read_bytes())
        return _write_sums(bundle, _checksums(bundle))


@dataclass(frozen=True)
class BundleCheck:
    problems: list[tuple[str, str]]  # each a key of the catalogue's table `bundle-problem`, and a file's name
    fingerprint: str = ""
    report: dict[str, str] = field(default_factory=dict)  # its number, subject, verdict and approver


def verify_bundle(path: Path, seal: str | None = None, language: str = "en") -> BundleCheck:
    """Check a bundle without the store. `seal` is the report's seal or the bundle's fingerprint."""
    say = Wording(language, None)
    try:
        with ZipFile(path) as bundle:
            if not {_SUMS, _JSON}.intersection(bundle.namelist()):
                raise InputError(say("refusal.not-a-bundle", path=path))
            if sum(each.file_size for each in bundle.infolist()) > _LARGEST_BUNDLE:
                raise InputError(say("refusal.bundle-too-large", path=path))
            with suppress(LookupError, TypeError, ValueError, AttributeError):  # a file has another form
                return _check(bundle, seal)
    except OSError as error:
        raise InputError(say("refusal.bundle-unreadable", path=path, error=error.strerror)) from None
    except _DAMAGED_ZIP:
        pass
    return BundleCheck([("unreadable", path.name)])


def _check(bundle: ZipFile, seal: str | None) -> BundleCheck:
    names, found = Counter(bundle.namelist()), _checksums(bundle)
    if missing := [("missing", name) for name in (_SUMS, _PAGE, _JSON) if name not in found]:
        return BundleCheck(missing)
    fingerprint = _fingerprint(found.pop(_SUMS))
    lines = (line.split("  ", 1) for line in _read(bundle, _SUMS).splitlines())
    listed = {name: digest for digest, name in lines}
    problems = [("added", name) for name in found if name not in listed or names[name] > 1]
    if problems := problems + _differences(listed, found):
        return BundleCheck(problems)
    # Anyone can write new checksums, so each file must also be the one that the report or the trail names.
    report = json.loads(_read(bundle, _JSON))
    trail = json.loads(_read(bundle, _TRAIL)) if _TRAIL in found else []
    facts = {"number": report["heading"]["number"]} | {key: report[key] for key in ("subject", "verdict")}
    own = {each["action"]: each for each in trail if each["data"].get("number") == facts["number"]}
    expected = {f"logs/{n}-{each['name']}": each["sha256"] for n, each in enumerate(report["files"], 1)}
    if report["seal"] is not None or _TRAIL in found:
        if REPORT not in own or (issue := own[REPORT]["data"])["verdict"] != report["verdict"]:
            return BundleCheck([("not-issued", _JSON)])
        expected |= own[BUNDLE]["data"]["files"] if BUNDLE in own else {}
        expected |= {_PAGE: issue["sha256"], _JSON: issue.get("json_sha256", found[_JSON])}
    problems = _differences(expected, found)
    known_seals = {_alphanumeric(each) for each in (fingerprint, report["seal"]) if each}
    if seal is not None and _alphanumeric(seal) not in known_seals:
        problems.append(("seal", _PAGE))
    return BundleCheck(problems, fingerprint, facts | {"by": own[APPROVAL]["by"] if APPROVAL in own else ""})


def _differences(expected: dict[str, str], found: dict[str, str]) -> list[tuple[str, str]]:
    differing = (name for name, digest in expected.items() if found.get(name) != digest)
    return [("altered" if name in found else "missing", name) for name in differing]


def _trail_for(store: Store, issued: IssuedReport, report: dict[str, Any]) -> list[Entry]:
    """Return what bears on the report. It goes to a customer, so other tests' samples and notes stay out."""
    start, end, trail = issued.start - 60, issued.end + 60, entries(store, issued.chamber)
    settings = [each.number for each in trail if each.action == CONFIGURATION and each.effective < start]
    checks = (check["number"] for probe in report["probes"].values() for check in probe["checks"])
    numbers = {*settings[-1:], *(each["id"] for each in report["events"]), *checks}
    named = (*report["calibrations"], *report["amendments"])
    times = {datetime.fromisoformat(each["time"]).timestamp() for each in named}

    def is_relevant(entry: Entry) -> bool:
        if "run" in entry.data:
            key, value = ("run", issued.run) if issued.run else ("number", issued.number)
            return entry.data.get(key) == value
        is_later_certificate = entry.action == CALIBRATION and entry.time > end
        is_named = entry.number in numbers or entry.time in times
        return start <= entry.effective <= end or is_named or is_later_certificate

    return sorted(filter(is_relevant, [*trail, *entries(store, DAEMON)]), key=lambda each: each.number)


def _write_sums(bundle: ZipFile, sums: dict[str, str]) -> str:
    _write_texts(bundle, {_SUMS: "".join(f"{digest}  {name}\n" for name, digest in sums.items())})
    return _fingerprint(_sha256(bundle, _SUMS))


def _fingerprint(digest: str) -> str:
    return "-".join(digest[place : place + 8] for place in range(0, 32, 8))


def _alphanumeric(seal: str) -> str:
    """Keep only the letters and digits, since a seal may be typed from paper or pasted from a sentence."""
    return "".join(filter(str.isalnum, seal.lower()))


def _json(value: object, zone: tzinfo | None = None) -> str:
    return json.dumps(to_plain(value, zone), indent=1, ensure_ascii=False)


def _write_texts(bundle: ZipFile, texts: dict[str, str]) -> None:
    for name, text in texts.items():
        with _open_text(bundle, name) as file:
            file.write(text)


def _open_text(bundle: ZipFile, name: str) -> TextIOWrapper:
    entry = ZipInfo(name, time.localtime()[:6])
    entry.compress_type, entry.external_attr = ZIP_DEFLATED, 0o644 << 16
    # Its size is not known beforehand, and a year of seconds is more than a plain zip can hold.
    return TextIOWrapper(bundle.open(entry, "w", force_zip64=True), "utf-8", "replace", newline="")


def _read(bundle: ZipFile, name: str) -> str:
    with bundle.open(name) as file:
        return file.read(_LARGEST_TEXT).decode()


def _checksums(bundle: ZipFile) -> dict[str, str]:
    return {each.filename: _sha256(bundle, each.filename) for each in bundle.infolist() if not each.is_dir()}


def _sha256(bundle: ZipFile, name: str) -> str:
    with bundle.open(name) as file:
        return hashlib.file_digest(cast(BufferedIOBase, file), "sha256").hexdigest()
