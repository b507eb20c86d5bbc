from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Exit, Option

if TYPE_CHECKING:
    from chamber.config.root import Config
    from chamber.storage.integrity import Defect

MOST_LISTED = 50


def command(
    source: Annotated[Path, Argument(metavar="CONFIG|BUNDLE.zip", help="The configuration, or a bundle.")],
    seal: Annotated[str | None, Option(metavar="TEXT", help="A seal from a report or a message.")] = None,
    lang: Annotated[Literal["en", "zh"], Option(help="For a bundle: the language of the answer.")] = "en",
) -> None:
    """Check that no row of the record was edited, added or deleted. Exits 1 if one was, and says where.

    Someone who rewrites the whole chain is caught only by a seal that was kept elsewhere.
    A bundle is checked without the store; its --seal is the report's, or the bundle's fingerprint.

    Example: chamber verify chamber.toml --seal 4127-9f2c61d0-77ab03e5-c4d81b6a-20fe95c3

    Example: chamber verify test-3-bundle.zip
    """
    if source.suffix.lower() == ".zip":
        _verify_bundle(source, seal, lang)
    else:
        _verify_store(source, seal)


def _verify_bundle(path: Path, seal: str | None, language: str) -> None:
    from chamber.views.report_bundle import verify_bundle
    from chamber.wording import Wording
    from chamber.wording.figures import printable

    say = Wording(language, None)
    found = verify_bundle(path, seal, language)
    if found.problems:
        print(say("bundle-check.not-intact"))
        for problem, name in found.problems[:MOST_LISTED]:
            print(" ", say(f"bundle-problem.{problem}", name=printable(name)))
        raise Exit(1)
    # A bundle comes from outside, so its text must not steer the terminal.
    named = {key: printable(text) for key, text in found.report.items()}
    print(say("bundle-check.intact"))
    print(say("bundle-check.report", **named | {"verdict": say.term("verdict", named["verdict"])}))
    if named["by"]:
        print(say("bundle-check.approved", by=named["by"]))
    print(say("issue.fingerprint", fingerprint=found.fingerprint))
    print(say("bundle-check.compare"))


def _verify_store(config: Path, seal: str | None) -> None:
    from chamber.config.load import load_config
    from chamber.storage.database import DamageError
    from chamber.storage.integrity import verify
    from chamber.storage.store import Store
    from chamber.wording import Wording

    settings = load_config(config)
    say = Wording.of(settings)
    try:
        with Store.open(settings.data_dir) as store:
            found = verify(store, seal)
            is_simulated = found.ok and store.is_simulated
    except DamageError as error:
        print(say("record-check.damaged", error=error))
        raise Exit(1) from None
    if not found.ok:
        print(say("record-check.not-intact"))
        print_problems(found.problems, settings)
        if any(each.fault == "unreadable" for each in found.new_problems):
            print(say("record-check.recover"))
        raise Exit(1)
    if store.is_unmigrated:
        print(say("record-check.unmigrated", error=store.write_error))
        return
    print(say("record-check.intact-with-seal" if seal else "record-check.intact"))
    if is_simulated:
        print(say("record-check.simulated"))
    if found.migrated is not None:
        print(say("record-check.migrated", time=say.time(found.migrated)))
    print(say("record-check.seal", seal=found.seal))


def print_problems(problems: "Sequence[Defect]", config: "Config") -> None:
    from chamber.wording import Wording
    from chamber.wording.defects import describe_defect

    say = Wording.of(config)
    for problem in problems[:MOST_LISTED]:
        print(" ", describe_defect(say, problem))
    if len(problems) > MOST_LISTED:
        print(" ", say("record-check.more", count=len(problems) - MOST_LISTED))
