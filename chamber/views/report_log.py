"""Makes the report on a log."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from chamber.conformity.excursions import find_excursions
from chamber.conformity.recording import recording_of_log
from chamber.conformity.second_opinion import with_second_opinions
from chamber.conformity.series import extreme_columns
from chamber.times import iso
from chamber.views.report import Criteria, Report
from forecasting.errors import InputError

if TYPE_CHECKING:
    from chamber.logs.reader import Log


def report_on_log(log: "Log", paths: Sequence[Path], criteria: Criteria, options: str = "") -> Report:
    rows, bands = log.every_row, criteria.bands
    first, last = int(rows.times[0]), int(rows.times[-1])
    start, end = criteria.span(first, last)
    if not ((rows.times >= start) & (rows.times <= end)).any():
        raise InputError(
            f"{paths[0]} has no rows in that span: it runs from {iso(first, log.zone)} "
            f"to {iso(last, log.zone)}. Change --from or --to."
        )
    recording = with_second_opinions(recording_of_log(rows, bands, criteria.start, criteria.end), bands)
    everywhere = find_excursions(recording_of_log(rows, bands), bands) if start > first or end < last else []
    judged = [name for channel in recording.tracks for name in (channel, *extreme_columns(channel))]
    return Report(
        subject=paths[0].name,
        zone=log.zone,
        criteria=criteria,
        recording=recording,
        files=[{"name": path.name, "sha256": _sha256(path)} for path in paths],
        columns={name: header for name, header in log.headers.items() if name in judged},
        remarks=log.remarks,
        objections=log.objections(bands),
        options=options,
        excursions_left_out=len([each for each in everywhere if each.end <= start or each.start > end]),
    )


def _sha256(path: Path) -> str | None:
    if not path.is_file():  # a pipe cannot be read again
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
