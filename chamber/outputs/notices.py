"""Words the messages that people get, in the lab's language."""

import socket
from collections.abc import Mapping
from typing import Literal, NamedTuple
from urllib.parse import urlencode

from chamber.channels import RH, TEMP
from chamber.config.alarms import WARNINGS
from chamber.config.root import WebConfig
from chamber.records import Alarm, Purpose
from chamber.wording import Wording

PRODUCT = "Chamber Companion"

Severity = Literal["info", "success", "warning", "failure"]  # as Apprise names them
_SEVERITY: dict[str, Severity] = {"alarm": "failure", "warning": "warning", "cleared": "success"}


class Notice(NamedTuple):
    title: str
    body: str
    severity: Severity = "info"
    link: str = ""  # to the status page


def alarm_notice(
    say: Wording,
    purpose: Purpose,
    chamber: str,
    alarm: Alarm,
    now: int,
    sample: str,
    readings: Mapping[str, float],
) -> Notice:
    """Word a message about an alarm. `chamber` is empty for an alarm about the daemon itself."""
    is_repeat = purpose in ("reminder", "escalation")
    urgency = alarm.state if alarm.state != "active" else "warning" if alarm.kind in WARNINGS else "alarm"
    if alarm.state == "acknowledged":
        statement = say.acknowledgement(alarm)
    else:
        statement = say.alarm(alarm) if purpose == "change" else say.standing_alarm(alarm, now)
    advice = say.term("notice-advice", alarm.kind)  # only kinds whose own text gives none have this
    present = [
        f"{say.term('channel', channel)} {say.quantity(channel, readings[channel])}"
        for channel in dict.fromkeys((RH, TEMP, alarm.subject, *alarm.consequences))
        if channel in readings
    ]
    lines = [
        statement,
        say("notice.unanswered") if is_repeat else "",
        advice if alarm.state == "active" and advice != alarm.kind else "",
        say("notice.sample", sample=sample) if sample else "",
        say("notice.present", readings=say.listed(present)) if present else "",
        say("notice.state", state=say(f"notice-state.{alarm.state}")),
        say("notice.time", time=say.time(alarm.time if purpose == "change" else now)),
        say("notice.since", time=say.time(alarm.since)),
        say("notice.expected", time=say.time(alarm.expected)) if alarm.expected is not None else "",
    ]
    # Programs match on the alarm's kind, so the title has it in every language.
    code = f"{alarm.kind} ({alarm.subject})" if alarm.subject else alarm.kind
    name = code if say.language == "en" else f"{say.title(alarm.kind, alarm.subject)} {code}"
    heading = say(f"notice-heading.{purpose if is_repeat else urgency}")
    title = say("notice.title", chamber=chamber or PRODUCT, heading=heading, what=name)
    return Notice(title, "\n".join(filter(None, lines)), _SEVERITY.get(urgency, "info"))


def page_link(web: WebConfig, chamber: str = "") -> str:
    """Return the status page's address for other devices, or nothing if its port is not fixed."""
    query = f"?{urlencode({'chamber': chamber})}" if chamber else ""
    if web.proxy and web.public_name:
        return f"https://{web.public_name}/{query}"
    host = web.public_name or (socket.gethostname() if web.host in ("0.0.0.0", "::") else web.host)
    host = f"[{host}]" if ":" in host else host
    return f"{'https' if web.certificate else 'http'}://{host}:{web.port}/{query}" if web.port else ""
