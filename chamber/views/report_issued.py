"""Reads the issued reports from the trail, and keeps an unchanged copy of each."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from chamber.conformity.verdict import Verdict
from chamber.storage.store import Store
from chamber.storage.trail import Entry, entries
from chamber.views.report import Report
from chamber.views.report_findings import Findings
from chamber.views.report_store import REPORT, VERDICT
from chamber.wording import Wording
from forecasting.errors import InputError

APPROVAL = "approval"  # the action in the trail


@dataclass(frozen=True)
class IssuedReport:
    number: str
    entry: int  # the number of its entry in the trail
    chamber: str
    run: int | None
    start: int
    end: int
    time: int
    by: str
    verdict: Verdict
    sha256: str  # of its page
    language: str = ""  # empty if an earlier release issued it, which kept no copy
    deviations: Sequence[str] = ()
    supersedes: str = ""
    superseded_by: str = ""
    approval: Entry | None = None  # its data has the `decisions`, one for each deviation

    @property
    def has_copy(self) -> bool:
        return bool(self.language)

    @property
    def file_stem(self) -> str:
        return re.sub(r"[^\w-]+", "-", f"report-{self.number}")

    def is_about(self, report: Report) -> bool:
        """Return whether the report is on the same test or, if there is no test, on the same span."""
        if report.run:
            return self.run == report.run.id
        span = report.subject, None, report.recording.start, report.recording.end
        return (self.chamber, self.run, self.start, self.end) == span


@dataclass(frozen=True)
class Copy:
    """A copy holds a report's files, as they were issued."""

    html: str
    json: str


def issued_reports(store: Store, chamber: str | None = None, run_id: int | None = None) -> list[IssuedReport]:
    """Return the issued reports in the order of their issue."""
    trail = entries(store, chamber, (REPORT, APPROVAL))
    approvals = {each.data["number"]: each for each in trail if each.action == APPROVAL}
    found = list(store.decode_each(_from_entry, [each for each in trail if each.action == REPORT], "reports"))
    successors = {each.supersedes: each.number for each in found if each.supersedes}
    return [
        replace(each, superseded_by=successors.get(each.number, ""), approval=approvals.get(each.number))
        for each in found
        if run_id in (None, each.run)
    ]


def find_issued(store: Store, number: str, say: Wording) -> IssuedReport:
    for issued in reversed(issued_reports(store)):
        if issued.number.casefold() == number.strip().casefold():
            return issued
    raise InputError(say("refusal.no-report", number=number))


def is_outdated(store: Store, issued: IssuedReport) -> bool:
    """Return whether its test has been stopped, or has got another verdict, since it was issued."""
    later = [each for each in entries(store, issued.chamber, (VERDICT,)) if each.number > issued.entry]
    own = [each.data for each in later if each.data["run"] == issued.run]
    return bool(own) and (own[-1]["verdict"] != issued.verdict or any("was" not in each for each in own))


def keep_copy(store: Store, entry: Entry, copy: Copy) -> None:
    """Keep the copy beside the trail, for which it is too large. The trail has its checksums."""
    store.save_state(entry.chamber, f"report-{entry.number}", copy)


def copy_of(store: Store, issued: IssuedReport, say: Wording) -> Copy:
    if not issued.has_copy:
        raise InputError(say("refusal.no-copy", number=issued.number))
    copy = store.state(Copy, issued.chamber, f"report-{issued.entry}")
    if copy is None or sha256_of(copy.html) != issued.sha256:
        raise InputError(say("refusal.copy-damaged", number=issued.number))
    return copy


def sha256_of(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def deviations_of(report: Report, say: Wording) -> list[str]:
    """Return a sentence for each thing on which the approver must decide."""
    words, semicolon = Findings(report, say), say("common.semicolon")
    incidents = [
        say.span(each.start, each.end) + say("common.colon") + semicolon.join(words.what_happened(each))
        for each in report.incidents
        if each.excursions or each.gaps or each.verdict != "pass"
    ]
    found = [*incidents, *words.overdue_certificates(), *map(words.amendment, report.amendments)]
    if report.assessment.verdict != "pass" and not incidents:
        found.append(say("issue.no-pass", verdict=say(f"verdict.{report.assessment.verdict}")))
    return found


def issued_text(say: Wording, issued: IssuedReport) -> str:
    """Say in one line who issued the report, and how it stands."""
    verdict, time = say(f"verdict.{issued.verdict}"), say.time(issued.time)
    parts = [say("issue.issued", number=issued.number, by=issued.by, time=time, verdict=verdict)]
    if issued.supersedes:
        parts.append(say("issue.supersedes", number=issued.supersedes))
    if approval := issued.approval:
        parts.append(say("issue.approved", by=approval.by, time=say.time(approval.time)))
    else:
        parts.append(say("issue.not-approved"))
    if issued.superseded_by:
        parts.append(say("issue.superseded", number=issued.superseded_by))
    return say("common.space").join(parts)


def _from_entry(entry: Entry) -> IssuedReport:
    data = {key: value for key, value in entry.data.items() if key in IssuedReport.__dataclass_fields__}
    return IssuedReport(**data, entry=entry.number, chamber=entry.chamber, time=entry.time, by=entry.by)
