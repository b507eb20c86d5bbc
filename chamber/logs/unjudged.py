"""Finds the rows and readings that a file holds but its series lacks, which may prevent a pass."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd

from chamber import channels
from chamber.conformity.limits import ROUNDING
from chamber.logs.options import TimeRange
from chamber.logs.values import Conversion
from forecasting.arrays import Flags, Floats, Integers
from forecasting.errors import InputError
from forecasting.tables.reader import Table
from forecasting.tables.wording import Note, note

DAY_S = 86_400
_CLOCK_JUMP_S = 5 * 365 * DAY_S  # A longer step between rows means that a clock was unset.


def rows_with_clock_set(times: Integers, span: TimeRange, notes: list[Note]) -> slice:
    """If the times leap by years, choose the rows on the side of the leap that the span touches."""
    steps = np.diff(times)
    if not len(steps):
        return slice(None)
    if len(times) > 3 * (np.count_nonzero(steps) + 1) and np.all(steps[steps > 0] >= DAY_S - 3600):
        raise InputError(
            "the rows have a date but no time of day. Export it beside the date, written as 14:30:00."
        )
    edges = [0, *(np.flatnonzero(steps > _CLOCK_JUMP_S) + 1).tolist(), len(times)]
    if len(edges) == 2:
        return slice(None)
    stretches = [slice(*ends) for ends in pairwise(edges)]
    wanted = [rows for rows in stretches if span.covers(times[rows]).any()]
    if len(wanted) == 1:
        notes.append(note("unset-clock", count=len(times) - len(times[wanted[0]])))
        return wanted[0]
    before, after = times[[edges[1] - 1, edges[1]]].astype("datetime64[s]").astype("datetime64[D]")
    raise InputError(
        f"the times leap from {before} to {after}, as when a logger's clock is unset. "
        "Say when the test began with --from, or when it ended with --to."
    )


@dataclass(frozen=True)
class UnjudgedReadings:
    """Holds the readings of one column that were left out for one cause."""

    channel: str
    describe: Callable[..., Note]  # given the line, value, reading and count
    values: "pd.Series[float]"  # by line; infinite where the reading could be of any size
    counted: Floats | float = math.nan  # what the series has for the same cells, if anything

    def objection(self, low: float, high: float) -> Note | None:
        """Describe the first of the readings that may lie beyond these limits, if any may."""

        def beyond(values: Floats | float) -> Flags:
            return np.asarray((values < low - ROUNDING) | (values > high + ROUNDING))

        hidden = self.values.loc[beyond(np.asarray(self.values, np.float64)) & ~beyond(self.counted)]
        if hidden.empty:
            return None
        value, line = float(hidden.iloc[0]), hidden.index[0]
        reading = f"is {value:g} there," if math.isfinite(value) else "there may be"
        return self.describe(line=line, value=value, reading=reading, count=len(hidden))


def find_unjudged(
    file: str, table: Table, times: Integers, cleaned: Mapping[Conversion, Floats], span: TimeRange
) -> Iterator[UnjudgedReadings]:
    """Yield the unjudged readings that may fall in the span, going by the rows on either side of them."""
    if not any(table.omitted.values()) and span == TimeRange():
        return
    # In a file that is newest first, the lines count down.
    sign = -1 if np.sum(np.sign(np.diff(table.lines))) < 0 else 1
    stray = _misdated(times, sign * table.lines, span)
    rows = np.flatnonzero(~stray)[np.argsort(sign * table.lines[~stray])]
    lines, dated = sign * table.lines[rows], times[rows]
    for column, series in cleaned.items():
        omitted = table.omitted[column.header]
        if stray.any():
            misdated = table.frame[column.header][stray].set_axis(table.lines[stray])
            omitted = omitted | {"has a date far from its neighbours'": misdated}
        low, high = channels.plausible_range(column.channel)
        for cause, raw in omitted.items():
            values = column.convert(np.asarray(raw, np.float64))
            # A total or a fault code is no reading.
            is_reading = np.isinf(values) | ((values >= low) & (values <= high))
            within = _may_be_within(span, sign * raw.index.to_numpy(), lines, dated)
            found = pd.Series(values, raw.index)[is_reading & within]
            kept = np.asarray(pd.Series(series[rows], table.lines[rows]).reindex(found.index))
            describe = partial(note, "objection", file=file, header=column.header, cause=cause)
            yield UnjudgedReadings(column.channel, describe, found, kept)


def _may_be_within(span: TimeRange, places: Integers, lines: Integers, times: Integers) -> Flags:
    """Flag the rows that may be in the span. One without a time lies strictly between the lines around it."""
    before, after = np.searchsorted(lines, places, "right"), np.searchsorted(lines, places) + 1
    padded, margin = np.r_[-math.inf, times, math.inf], after - before  # 0 for a row with a time of its own
    earliest, latest = padded[before] + margin, padded[after] - margin
    return np.asarray((np.fmin(earliest, latest) <= span.end) & (np.fmax(earliest, latest) >= span.start))


def _misdated(times: Integers, lines: Integers, span: TimeRange) -> Flags:
    """Flag rows dated long before the span but written after part of it, or the reverse."""
    inside = lines[span.covers(times)]
    if not len(inside):
        return np.zeros(len(times), np.bool_)
    early, late = times < span.start - 30 * DAY_S, times > span.end + 30 * DAY_S
    return np.asarray((early & (lines > inside.min())) | (late & (lines < inside.max())))
