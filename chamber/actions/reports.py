"""Previews, issues and approves a report."""

import json
import sqlite3
from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import count

from chamber.actions.context import ActionContext, check_text
from chamber.config.root import Config
from chamber.storage.store import Store
from chamber.storage.trail import add_entry
from chamber.storage.users import read_users
from chamber.views import report_issued
from chamber.views.report import Heading, Report
from chamber.views.report_formats import report_html, report_json
from chamber.views.report_issued import APPROVAL, Copy, IssuedReport, find_issued, issued_reports, sha256_of
from chamber.views.report_store import REPORT
from chamber.wording import Wording
from forecasting.errors import InputError


def with_heading(report: Report, config: Config | None, by: str, typed: Heading, language: str) -> Report:
    """Return the report with the heading that was typed, and with the lab, the customer and the author."""
    say = Wording(language, None)
    for what in "customer", "number", "author", "authoriser":
        check_text(say, what, getattr(typed, what), is_needed=False)
    check_text(say, "by", by)
    customer = typed.customer or (report.run.plan.customer if report.run else "")
    lab, address = (config.lab.name, config.lab.address) if config else ("", "")
    heading = Heading(lab, address, customer, typed.number.strip(), typed.author or by, typed.authoriser)
    return replace(report, heading=heading)


def with_number(report: Report, issued: Sequence[IssuedReport], language: str) -> Report:
    """Return the report with its number, given the `issued` reports, and with the one that it supersedes."""
    number, taken = report.heading.number, {each.number.casefold() for each in issued}
    if number.casefold() in taken - {""}:
        raise InputError(Wording(language, None)("refusal.number-taken", number=number))
    earlier = [each.number for each in issued if each.is_about(report)]
    prefix, first = (report.run.id, len(earlier) + 1) if report.run else ("R", 1)
    free = (text for place in count(first) if (text := f"{prefix}-{place}").casefold() not in taken)
    heading = replace(report.heading, number=number or next(free), supersedes=earlier[-1] if earlier else "")
    return replace(report, heading=heading)


def as_preview(report: Report) -> Report:
    return replace(report, heading=replace(report.heading, number="", is_preview=True))


def issue_report(store: Store, by: str, draft: Report, language: str) -> tuple[Report, str]:
    """Number the report, enter it in the trail and keep its files. A second one on a test is a revision.

    Return it with its page. On a full or read-only disk, it is only a preview.
    """
    # The page is made outside the transaction, so that the daemon need not wait for it.
    while True:
        issued = issued_reports(store)
        report = with_number(draft, issued, language)
        copy = Copy(
            report_html(report, language), json.dumps(report_json(report), indent=1, ensure_ascii=False)
        )
        data = asdict(report.heading) | {
            "run": report.run and report.run.id,
            "start": report.recording.start,
            "end": report.recording.end,
            "verdict": report.assessment.verdict,
            "seal": report.seal and report.seal.text,
            "sha256": sha256_of(copy.html),
            "json_sha256": sha256_of(copy.json),
            "language": language,
            "deviations": report_issued.deviations_of(report, report.wording(language)),
        }
        try:
            with store.writing():
                if issued_reports(store) == issued:  # or else someone may have taken the number
                    report_issued.keep_copy(store, add_entry(store, report.subject, REPORT, by, data), copy)
                    return report, copy.html
        except (sqlite3.DatabaseError, InputError):
            return as_preview(draft), report_html(as_preview(draft), language)


def approve_report(context: ActionContext, number: str, decisions: Sequence[str]) -> IssuedReport:
    """Record the approver's decision on each deviation, in their order. The verdict stays as it is.

    The caller has made sure that `context.by` is signed in.
    """
    with context.store.writing():
        issued = check_approvable(context, number)
        if len(decisions) != len(issued.deviations) or not all(each.strip() for each in decisions):
            raise context.refusal("decisions", number=issued.number, count=len(issued.deviations))
        for decision in decisions:
            context.check_text("comment", decision)
        data = {"run": issued.run, "number": issued.number, "sha256": issued.sha256, "decisions": decisions}
        return replace(issued, approval=add_entry(context.store, issued.chamber, APPROVAL, context.by, data))


def check_approvable(context: ActionContext, number: str) -> IssuedReport:
    """Return the report, if this person may approve it now."""
    store, say = context.store, context.say
    if not read_users(store).may_approve(context.by):
        raise context.refusal("not-an-approver", name=context.by)
    issued = find_issued(store, number, say)
    if issued.approval:
        raise context.refusal("approved-already", number=issued.number, by=issued.approval.by)
    if issued.superseded_by:
        raise context.refusal("superseded", number=issued.number, successor=issued.superseded_by)
    if report_issued.is_outdated(store, issued):
        raise context.refusal("outdated", number=issued.number)
    report_issued.copy_of(store, issued, say)  # refuses if there is no sound copy
    return issued
