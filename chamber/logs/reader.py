"""Reads the files of one run into a series of channels."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from chamber import channels
from chamber.conformity.series import extreme_columns
from chamber.logs.instruments import SeriesSplitter
from chamber.logs.naming import JUDGED, KNOWN, name_channels, stated_unit
from chamber.logs.options import LogOptions, TimeRange
from chamber.logs.unjudged import UnjudgedReadings, find_unjudged, rows_with_clock_set
from chamber.logs.values import Conversion, parse_scales
from chamber.series import Floats, Integers, Series
from forecasting.errors import InputError
from forecasting.tables.headers import find_header, is_label, require_header
from forecasting.tables.reader import as_table, join_frames, naming_file, read_files
from forecasting.tables.wording import Note, listed, note

Files = str | PathLike[str] | Sequence[str | PathLike[str]]
_MAIN_CHANNEL = {reference: channel for channel, reference in channels.REFERENCE_OF.items()}
_SAME_SCAN = pd.Timedelta(seconds=30)  # A reading may be moved back this far, to share a humidity's row.
_ALL_TIME = TimeRange()


@dataclass(frozen=True)
class Log:
    series: Series  # to forecast from: rows that share a second are averaged, and extremes are left out
    every_row: Series  # to judge: nothing is averaged, since a mean could hide an excursion
    headers: dict[str, str]  # the file's name for each channel
    zone: tzinfo
    remarks: tuple[Note, ...]
    unjudged: tuple[UnjudgedReadings, ...] = ()

    @property
    def notes(self) -> tuple[str, ...]:
        """Return the remarks on how the log was read, in English."""
        return tuple(map(str, self.remarks))

    def objections(self, limits: Mapping[str, tuple[float, float]]) -> list[Note]:
        """Say why these limits may not have held, even if every reading in the series is within them."""
        found = (each.objection(*limits[each.channel]) for each in self.unjudged if each.channel in limits)
        return list(filter(None, found))


def read_log(files: Files, options: LogOptions | None = None, span: TimeRange = _ALL_TIME) -> Log:
    """Read the files of one run. Rows outside `span` are kept, but raise no objection."""
    paths = [Path(files)] if isinstance(files, str | PathLike) else list(map(Path, files))
    options = options or LogOptions()
    chosen = _parse_columns(options.columns or [])
    options = replace(options, time_column=chosen.pop("time", options.time_column))
    factors, zone = parse_scales(options.scales or []), options.zone()
    unit = {True: "F", False: "C", None: None}[options.fahrenheit]
    splitter, by_file = SeriesSplitter(options.only or [], chosen.values()), []
    for path, rows in zip(paths, read_files(paths, options, thousands=False), strict=True):
        with naming_file(path):
            by_file.append([as_table(rows, cells, zone) for cells in splitter.split(rows)])
    raws = [{h: t.frame[h].to_numpy() for t in tables for h in t.frame.columns} for tables in by_file]
    available = list(dict.fromkeys(header for raw in raws for header in raw))
    with naming_file(paths[0]):
        for channel, wanted in chosen.items():
            if not any(find_header(wanted, list(raw)) for raw in raws):
                require_header(wanted, available, f"--column {channel}=")
    headers: dict[str, str] = {}
    frames, remarks = [], []
    unjudged: list[UnjudgedReadings] = []
    for path, tables, raw in zip(paths, by_file, raws, strict=True):
        notes = [each for table in tables for each in table.notes]
        with naming_file(path):
            named = _name_columns(raw, chosen, notes)
            conversions = {name: _conversion(name, named, factors, unit) for name in named}
            for name in _alarm_limits(named, raw, chosen):
                limit, header = conversions.pop(name), named.pop(name)
                remark = partial(note, "constant-extreme", file=path.name, header=header, extreme=name)
                unjudged.append(
                    UnjudgedReadings(limit.channel, remark, pd.Series(limit.convert(raw[header])))
                )
                notes.append(note("alarm-limit", header=header))
            for table in tables:
                own = {name: each for name, each in conversions.items() if each.header in table.frame}
                columns = {name: each.clean(table, notes) for name, each in own.items()}
                frames.append(pd.DataFrame(columns, index=table.frame.index, copy=False))
                judged = {
                    own[name]: columns[name] for name in own if not name.startswith(tuple(_MAIN_CHANNEL))
                }
                unjudged += find_unjudged(path.name, table, _seconds(table.frame), judged, span)
        if renamed := [named[n] for n in JUDGED if n in named and headers.get(n) not in (None, named[n])]:
            notes.append(note("renamed", headers=listed(renamed)))
        different = {str(each): each for each in notes}
        remarks += [note("in-file", file=path.name, note=each) for each in different.values()]
        headers = named | headers
    with naming_file(paths[0]):
        _check_channels(headers, factors, available)
        series, every_row = _as_series(_align_with_humidity(frames, remarks), headers, span, remarks)
    headers = {name: headers[name] for name in every_row.channels}
    return Log(series, every_row, headers, zone, tuple(remarks), tuple(unjudged))


def _alarm_limits(named: Mapping[str, str], raw: Mapping[str, Floats], chosen: Collection[str]) -> list[str]:
    """List the extremes that never change, unless they have our own name or the user chose them."""
    guessed = [name for name in named if _mean_of(name, named) and name not in (named[name], *chosen)]
    return [name for name in guessed if np.nanmin(raw[named[name]]) == np.nanmax(raw[named[name]])]


def _mean_of(name: str, names: Collection[str]) -> str | None:
    """Find the channel whose minimum or maximum this is."""
    mean = name.rpartition("_")[0]
    return mean if name in extreme_columns(mean) and (mean in names or mean in JUDGED) else None


def _parse_columns(columns: Sequence[str]) -> dict[str, str]:
    chosen = {}
    for column in columns:
        channel, _, header = (part.strip() for part in column.partition("="))
        if not channel.isidentifier() or not header:
            raise InputError(f"--column {column} is not CHANNEL=HEADER. Write it as chamber_rh=Humidity.")
        if channel in chosen:
            raise InputError(f"--column names {channel} twice. Keep one.")
        chosen[channel] = header
    return chosen


def _name_columns(raw: Mapping[str, Floats], chosen: Mapping[str, str], notes: list[Note]) -> dict[str, str]:
    """Return the header of each channel that is worth keeping."""
    picked = {name: header for name, wanted in chosen.items() if (header := find_header(wanted, list(raw)))}
    empty = [header for header, values in raw.items() if np.isnan(values[0]) and np.isnan(values).all()]
    named = name_channels(list(raw), picked, empty, notes)
    kept = {}
    for channel, header in named.items():
        if header in empty and channel in JUDGED:
            # A sensor that was dead throughout still makes a log, and one that must not pass.
            notes.append(note("empty", header=header, channel=channel))
        elif channel not in picked:
            is_extra = channel not in KNOWN and not _mean_of(channel, named)
            if header in empty or (is_extra and is_label(header, raw[header])):
                continue
        kept[channel] = header
    return kept


def _conversion(
    name: str, named: Mapping[str, str], factors: Mapping[str, float], unit: str | None
) -> Conversion:
    # An extreme has the unit and the scale of its mean.
    mean = _mean_of(name, named) or name
    unit = stated_unit(named.get(mean, "")) or unit
    return Conversion(_MAIN_CHANNEL.get(mean, mean), named[name], factors.get(mean), unit)


def _align_with_humidity(frames: Sequence[pd.DataFrame], notes: list[Note]) -> pd.DataFrame:
    """Make one table, in which quantities that were logged apart share the rows of the humidity.

    A sensor's readings come a moment after each other, and rows of their own would make the log seem
    twice as quick and half empty.
    """
    joined = join_frames([frame for frame in frames if channels.RH in frame], notes)
    others = [frame for frame in frames if channels.RH not in frame and len(frame.columns)]
    if not others:
        return joined
    times, moved = joined.index.unique(), 0
    interval = times.to_series().diff().median() if len(times) > 1 else _SAME_SCAN
    columns = {name: joined[name] for name in joined.columns}
    for name in dict.fromkeys(name for frame in others for name in frame.columns):
        column = join_frames([frame[[name]] for frame in others if name in frame], notes)[name]
        own = pd.DatetimeIndex(column.index)
        rows = times.get_indexer(own - min(interval / 2, _SAME_SCAN), "bfill", tolerance=interval)
        shared = pd.DatetimeIndex(own.where(rows < 0, times[rows]))
        moved += int(np.count_nonzero(np.abs((shared - own).total_seconds()) >= 1))
        aligned = column.set_axis(shared)
        columns[name] = pd.concat([columns[name].dropna(), aligned]) if name in columns else aligned
    if moved:
        notes.append(note("aligned", count=moved))
    # Several readings at one time keep a row each.
    numbered = {name: c.set_axis([c.index, c.groupby(level=0).cumcount()]) for name, c in columns.items()}
    return pd.DataFrame(numbered).sort_index().droplevel(1)


def _check_channels(headers: Mapping[str, str], factors: Mapping[str, float], available: list[str]) -> None:
    if channels.RH not in headers:
        raise InputError(
            f"no column is named like the chamber's humidity; there are "
            f"{listed(available) or 'none'}. Name it with --column {channels.RH}=HEADER. "
            "If the names look garbled, give --encoding."
        )
    if unknown := [channel for channel in factors if channel not in (*KNOWN, *headers)]:
        raise InputError(f"--scale names {listed(unknown)}, but the channels are {listed(headers)}.")


def _seconds(frame: pd.DataFrame) -> Integers:
    return (frame.index.to_numpy("datetime64[ms]").view(np.int64) + 500) // 1000


def _as_series(
    frame: pd.DataFrame, headers: Mapping[str, str], span: TimeRange, notes: list[Note]
) -> tuple[Series, Series]:
    # The order is our own, so that the result does not depend on that of the file's columns.
    order = {name: place for place, name in enumerate(KNOWN)}
    extremes = {name for name in headers if _mean_of(name, headers)}
    names = tuple(sorted(headers, key=lambda name: (name in extremes, order.get(name, len(order)), name)))
    times = _seconds(frame)
    rows = rows_with_clock_set(times, span, notes)
    every_row = Series(times[rows], names, np.array([frame[name].to_numpy()[rows] for name in names]).T)
    mapping = ", ".join(name if headers[name] == name else f"{name} = {headers[name]!r}" for name in names)
    notes.append(note("channels", mapping=mapping))
    # Only the whole file tells an extreme from an alarm limit, and a forecast must not learn from hindsight.
    plain = len(names) - len(extremes)
    series = Series(every_row.times, names[:plain], every_row.values[:, :plain])
    if shared := np.count_nonzero(series.times[1:] == series.times[:-1]):
        means = pd.DataFrame(series.values).groupby(series.times).mean()
        series = Series(means.index.to_numpy(), series.channels, means.to_numpy(copy=True))
        notes.append(note("same-second", count=int(shared)))
    return series, every_row
