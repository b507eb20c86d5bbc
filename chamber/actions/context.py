"""Says who is acting on which chamber, and checks the input of every action."""

from collections.abc import Sequence
from dataclasses import dataclass

from chamber.config.chamber import ChamberConfig
from chamber.config.root import Config
from chamber.storage.runs import TestRun, find_run, list_runs, running
from chamber.storage.store import Store
from chamber.storage.trail import record_time
from chamber.wording import Wording
from forecasting.errors import InputError

LONGEST_NAME, LONGEST_TEXT = 200, 4000


class Question(InputError):
    """A question is a refusal that a person can overrule by confirming the action."""


@dataclass(frozen=True)
class Reply:
    """A reply is what an action tells the person, in the terminal or on the page."""

    message: str
    warnings: Sequence[str] = ()
    consequences: Sequence[str] = ()
    tone: str = "ok"  # the CSS class of the message


@dataclass(frozen=True)
class ActionContext:
    store: Store
    config: Config
    chamber: ChamberConfig
    by: str
    language: str | None = None  # of refusals; None is the lab's

    def __post_init__(self) -> None:
        self.check_text("by", self.by)

    @property
    def say(self) -> Wording:
        return Wording.of(self.config, self.chamber, self.language)

    @property
    def now(self) -> int:
        return record_time(self.store)

    def open_test(self) -> TestRun | None:
        return running(self.store, self.chamber.name, with_notes=False)

    def find_test(self, run_id: int | None) -> TestRun:
        """Return the test of that number, or else the chamber's latest."""
        runs = list_runs(self.store, self.chamber.name) if run_id is None else [find_run(self.store, run_id)]
        if not runs:
            raise self.refusal("not-running")
        return runs[-1]

    def reply(self, key: str, warnings: Sequence[str] = (), **values: object) -> Reply:
        labelled = [self.say("done.warning", text=each) for each in warnings]
        return Reply(self.say(f"done.{key}", chamber=self.chamber.name, **values), labelled)

    def refusal(self, key: str, **values: object) -> InputError:
        return InputError(self.say(f"refusal.{key}", chamber=self.chamber.name, **values))

    def check_text(self, what: str, text: str, *, is_needed: bool = True) -> None:
        check_text(self.say, what, text, is_needed=is_needed)

    def check_range(self, what: str, value: float, least: float, most: float) -> None:
        if not least <= value <= most:
            raise self.refusal("range", what=self.say(f"field.{what}"), least=least, most=most)

    def check_channel(self, channel: str) -> None:
        if channel not in self.chamber.channels:
            raise self.refusal("no-channel", channel=channel, channels=", ".join(self.chamber.channels))

    def check_past(self, at: int | None) -> int:
        """Return `at`, or else the present time. A time in the future is refused."""
        now = self.now
        if at is not None and at > now:
            raise self.refusal("future", time=self.say.time(at), now=self.say.time(now))
        return now if at is None else at


def check_text(say: Wording, what: str, text: str, *, is_needed: bool = True) -> None:
    """Refuse typed text that cannot be entered. `what` is a key of the catalogue's `field` table."""
    is_prose = what in ("note", "comment", "reason")
    most = LONGEST_TEXT if is_prose else LONGEST_NAME
    problems = {
        "empty": is_needed and not text.strip(),
        "too-long": len(text) > most,
        "not-utf8": any("\ud800" <= each <= "\udfff" for each in text),
        # They could make a terminal show another verdict than the one printed.
        "control": any(
            (each < " " or "\x7f" <= each <= "\x9f") and not (is_prose and each in "\r\n\t") for each in text
        ),
    }
    if problem := next((name for name, is_there in problems.items() if is_there), None):
        raise InputError(say(f"refusal.{problem}", what=say(f"field.{what}"), most=most))
