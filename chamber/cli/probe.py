"""Defines the commands for checks and certificates of probes."""

from typing import Annotated

from typer import Option, Typer

from chamber.cli.context import open_context, print_json, print_reply
from chamber.cli.options import AsJson, By, ChamberName, ConfigPath
from forecasting.errors import InputError

app = Typer(
    name="probe",
    help="Check a probe against a reference, or record its certificate.\n\n"
    "Example: chamber probe check chamber.toml --channel chamber_rh --reference 45.3",
    no_args_is_help=True,
)

Channel = Annotated[str, Option(metavar="NAME", help="The sensor's channel, such as chamber_rh.")]


@app.command()
def check(
    config: ConfigPath,
    channel: Channel,
    reference: Annotated[float, Option(metavar="VALUE", help="What the reference instrument reads now.")],
    comment: Annotated[str, Option(help="Such as which instrument or salt was used.")] = "",
    replace: Annotated[
        bool,
        Option("--replace", help="The last check, within the hour, was mistyped. The report shows both."),
    ] = False,
    confirm: Annotated[bool, Option("--confirm", help="A very large difference is no typing slip.")] = False,
    chamber: ChamberName = None,
    by: By = "",
) -> None:
    """Compare a probe with a reference, in the same air or the same salt cell.

    A check that agrees settles any doubt about the probe. Otherwise the test is judged with the error.

    Example: chamber probe check chamber.toml --channel chamber_rh --reference 45.3
    """
    from chamber.actions.probes import check_probe

    with open_context(config, chamber, by) as context:
        reply = check_probe(context, channel, reference, comment, replaces_last=replace, is_confirmed=confirm)
        print_reply(reply)


@app.command()
def calibrate(
    config: ConfigPath,
    channel: Channel,
    serial: Annotated[str, Option(help="The sensor's serial number.")],
    certificate: Annotated[str, Option(help="The certificate's number.")],
    date: Annotated[str, Option(metavar="YYYY-MM-DD", help="When it was calibrated.")],
    due: Annotated[str, Option(metavar="YYYY-MM-DD", help="The last day on which that holds.")],
    uncertainty: Annotated[float, Option(help="The certificate's expanded uncertainty.")],
    correction: Annotated[
        float | None, Option(help="To be added to its readings: -0.4 if it reads 0.4 too high.")
    ] = None,
    point: Annotated[
        list[str] | None,
        Option(
            metavar="VALUE=CORRECTION", help="In place of --correction: one point, as 75=-0.4. Repeat it."
        ),
    ] = None,
    spare: Annotated[bool, Option("--spare", help="This probe is not in the chamber now.")] = False,
    chamber: ChamberName = None,
    by: By = "",
) -> None:
    """Record a certificate. Alarms and verdicts use its correction; stored readings stay raw.

    If it finds the probe out of tolerance, the tests since its last good certificate are listed.

    Example: chamber probe calibrate chamber.toml --channel chamber_rh --serial S123 --certificate K-26-041
    --date 2026-03-01 --due 2027-03-01 --correction -0.4 --uncertainty 0.8
    """
    from chamber.actions.probes import Certificate, record_calibration

    points = tuple(map(_parse_point, point or ()))
    with open_context(config, chamber, by, create=True) as context:
        given = Certificate(channel, serial, certificate, date, due, correction, uncertainty, points, spare)
        print_reply(record_calibration(context, given))


@app.command("list")
def list_(
    config: ConfigPath,
    chamber: ChamberName = None,
    checks: Annotated[bool, Option("--checks", help="List the checks in place of the certificates.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the certificates or the checks, oldest first.

    Example: chamber probe list chamber.toml
    """
    from chamber.conformity.probes import in_force
    from chamber.storage.settings import calibrations, probe_checks
    from chamber.views.report_probes import calibration_text, check_text

    with open_context(config, chamber) as context:
        name, now, say = context.chamber.name, context.now, context.say
        every, made = calibrations(context.store, name), probe_checks(context.store, name)
    if as_json:
        print_json(made if checks else every, say.zone)
    elif checks:
        print("\n".join(check_text(say, each) for each in made) or say("report.none"))
    else:
        current = in_force(every, now).values()
        lines = (calibration_text(say, each, now if each in current else each.time) for each in every)
        print("\n".join(lines) or say("report.none"))


def _parse_point(text: str) -> tuple[float, float]:
    value, _, correction = text.partition("=")
    try:
        return float(value), float(correction)
    except ValueError:
        raise InputError(f"--point {text}: give the true value and its correction, as in 75=-0.4.") from None
