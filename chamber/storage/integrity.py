"""Checks the record against its hash chains, and against a seal that was issued earlier."""

import re
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from heapq import merge
from itertools import groupby
from operator import attrgetter
from typing import Literal, NamedTuple

from chamber.storage import blocks
from chamber.storage.blocks import TRIMMED, Block, Extent
from chamber.storage.chain import (
    APPENDED,
    COLUMNS,
    GENESIS,
    OF_STREAM,
    REPLACED,
    UNREADABLE,
    Row,
    Stream,
    all_heads,
    digest_of,
    head_of,
    is_sound,
    loose_rows,
    replaced_rows,
    root_is_whole,
    seal_of,
)
from chamber.storage.store import DAEMON, FOREVER, Store
from chamber.storage.trail import Entry, add_entry, entries, last_entry
from forecasting.errors import InputError

# "cut" is missing at the end. "seal-ahead" is a seal that was issued later than the record ends.
DamageKind = Literal["edited", "added", "missing", "cut", "unreadable", "seal", "seal-ahead"]


class Defect(NamedTuple):
    """A defect is a place where the record is not as it was written."""

    fault: DamageKind
    source: str  # seconds, minutes, records, trail and so on
    chamber: str = ""
    part: str = ""  # the kind of record, or the name of a state
    first: int | None = None  # it lies between these times, as far as is known
    last: int | None = None
    detail: str = ""

    @property
    def stream(self) -> Stream:
        return Stream(self.source, self.chamber, self.part)

    def overlaps(self, after: int, until: int) -> bool:
        return (self.first is None or self.first <= until) and (self.last is None or self.last > after)


class ChainLink(NamedTuple):
    """A link is a row or a block, as its chain sees it."""

    id: int
    previous: bytes
    digest: bytes
    is_sound: bool
    first: int | None = None  # these two are its times
    last: int | None = None
    name: str = ""


@dataclass(frozen=True)
class Verification:
    problems: tuple[Defect, ...]
    seal: str  # of the store as it stands; empty while it is in an older format and cannot be migrated
    migrated: int | None = None  # what was stored before this time was only sealed then
    new_problems: tuple[Defect, ...] = ()  # those that the trail does not tell of already

    @property
    def ok(self) -> bool:
        return not self.problems


def verify(
    store: Store,
    seal: str | None = None,
    *,
    chamber: str | None = None,
    after: int = -FOREVER,
    until: int = FOREVER,
    is_quick: bool = False,
) -> Verification:
    """Check the whole store or, given a chamber, just its trail and its rows in (after, until].

    Call it inside `store.reading()` if the seal must be that of what is read beside it. Otherwise each chain
    is read in a moment of its own, so that a long check does not hold up the daemon's log. A quick check
    compares packed rows only with their block's digest.
    """
    assert seal is None or (chamber is None and not is_quick)
    seal = None if seal is None else _plain_seal(seal)
    chambers = None if chamber is None else (chamber, DAEMON)
    found: list[Defect] = []
    present, streams, sealed_heads = "", [], []
    with _unreadable_noted(found, Stream("file")), store.reading() as db:
        present, streams = present_seal(store), streams_in(db, chambers)
        if not root_is_whole(db):
            found.append(Defect("edited", "heads"))
    for stream in streams:
        with _unreadable_noted(found, stream), store.reading() as db:
            low, high = _ids_around(db, stream, after, until) if chambers else (None, None)
            unpack = not is_quick and (chamber is None or stream.source == "minutes")
            links = list(links_of(store, stream, low, high, unpack))
            start, head = GENESIS if low is None else None, head_of(db, stream) or GENESIS
            found += chain_defects(stream, links, start, head if high is None else None)
            if seal and (digest := _digest_at(db, stream, links, _last_id_in(seal))):
                sealed_heads.append((stream, digest))
    if chamber is None:
        with _unreadable_noted(found, Stream("file")):
            (finding,) = store.db.execute("PRAGMA integrity_check(1)").fetchone()
            if finding != "ok":
                found.append(Defect("unreadable", "file", detail=finding.split("\n")[-1]))
    if seal and seal_of(_last_id_in(seal), sealed_heads) != seal:
        found.append(Defect("seal-ahead" if _last_id_in(seal) > _last_id_in(present) else "seal", "seal"))
    return _with_earlier_findings(store, found, present, chambers, (after, until))


def _with_earlier_findings(
    store: Store, found: list[Defect], seal: str, chambers: Collection[str] | None, span: tuple[int, int]
) -> Verification:
    """Add the defects that packing and recovery put on the trail, since their evidence is gone."""
    migrated, noted = None, list[Defect]()
    with suppress(sqlite3.DatabaseError):  # which the trail's own chain has shown
        migrated = entry.time if (entry := last_entry(store, DAEMON, "migration")) else None
        for defects in store.decode_each(_defects_in, entries(store, DAEMON, ["damage"]), "trail entries"):
            noted += [each for each in defects if chambers is None or each.chamber in chambers]
    # A loss that was noted before a span began does not tell against it.
    places = {(each.stream, each.first) for each in noted}
    new = dict.fromkeys(each for each in found if (each.stream, each.first) not in places)
    problems = [each for each in found if each in new or (each.last and each.overlaps(*span))]
    problems += [each for each in noted if each.overlaps(*span)]
    return Verification(
        tuple(dict.fromkeys(problems)), "" if store.is_unmigrated else seal, migrated, tuple(new)
    )


def _defects_in(entry: Entry) -> list[Defect]:
    return [Defect(**each) for each in entry.data["problems"]]


def note_damage(store: Store, by: str, problems: Iterable[Defect], now: int | None) -> list[Defect]:
    """Enter defects on the trail, so that `verify` goes on reporting them. Each ends by `now`."""
    ended = [each._replace(last=each.last or now) for each in problems]
    add_entry(store, DAEMON, "damage", by, {"problems": [each._asdict() for each in ended]})
    return ended


def present_seal(store: Store) -> str:
    """Return the seal of the store as it stands, without checking anything."""
    with store.reading() as db:
        (last_id,) = db.execute("SELECT coalesce(max(CAST(last_id AS INTEGER)), 0) FROM root").fetchone()
        return seal_of(last_id, all_heads(db))


@contextmanager
def _unreadable_noted(found: list[Defect], stream: Stream) -> Iterator[None]:
    try:
        yield
    except (sqlite3.DatabaseError, AttributeError) as error:
        if getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_INTERRUPT:
            raise
        found.append(Defect("unreadable", *Stream(*map(str, stream)), detail=str(error)[:80]))


def _last_id_in(seal: str) -> int:
    return int(seal.partition("-")[0] or 0)


def _plain_seal(seal: str) -> str:
    """Return the seal in its plain form, however it was typed from paper or pasted from a sentence."""
    plain = re.sub(r"\s+", "", re.sub("[\u2010-\u2015\u2212]", "-", seal)).strip(".。").lower()
    if not re.fullmatch(r"[0-9]{1,18}(-[0-9a-f]{8}){4}", plain):
        raise InputError(
            f"{seal!r} is not a seal. Copy all of it, as in 4127-9f2c61d0-77ab03e5-c4d81b6a-20fe95c3."
        )
    return plain


def streams_in(db: sqlite3.Connection, chambers: Collection[str] | None = None) -> list[Stream]:
    """Return every chain that has a head or a row."""
    queries = ["SELECT source, chamber, part FROM heads", "SELECT source, chamber, part FROM blocks"]
    for table, columns in COLUMNS.items():
        chamber, part = columns.chamber or "''", f"CAST({columns.part} AS TEXT)" if columns.part else "''"
        queries.append(f"SELECT '{table}' AS source, {chamber} AS chamber, {part} AS part FROM {table}")
    wanted = "1" if chambers is None else f"chamber IN ({', '.join('?' * len(chambers))})"
    rows = (
        db.execute(f"SELECT DISTINCT * FROM ({query}) WHERE {wanted}", tuple(chambers or ()))
        for query in queries
    )
    return sorted({Stream(*row) for found in rows for row in found}, key=repr)


def row_link(source: str, row: Row) -> ChainLink:
    cells = dict(zip(APPENDED[source].content, row.content, strict=False))
    time = _time_or_none(cells.get("time"))
    name = f"#{cells['number']}" if source == "trail" else "" if time else f"#{cells['id']}"
    return ChainLink(cells["id"], row.previous, row.digest, is_sound(source, row), time, time, name)


def links_of(
    store: Store, stream: Stream, low: int | None = None, high: int | None = None, unpack: bool = False
) -> Iterator[ChainLink]:
    """Yield the links from the id `low` to `high`. With `unpack`, the rows in each block are hashed too."""
    db = store.db
    if stream.source in REPLACED:
        head = head_of(db, stream) or b""
        return (
            ChainLink(0, GENESIS, head, is_sound(stream.source, Row(content, GENESIS, head)))
            for content in replaced_rows(db, stream)
        )
    bounds = [f"+id {sign} {each}" for sign, each in ((">=", low), ("<=", high)) if each is not None]
    condition = " AND ".join(bounds) or "1"
    trims = entries(store, stream.chamber, ["trim"]) if stream.source == "seconds" else []
    trimmed = set().union(*store.decode_each(lambda entry: set(entry.data["blocks"]), trims, "trail entries"))
    # Sorting whole blocks would hold all their bodies at once.
    rowids = db.execute(f"SELECT rowid FROM blocks WHERE {OF_STREAM} AND {condition} ORDER BY id", stream)
    packed = (
        _block_link(block, unpack, trimmed)
        for rowid in rowids.fetchall()
        for block in blocks.select(db, "rowid = ?", rowid)
    )
    rows = loose_rows(db, stream, condition) if stream.source in APPENDED else []
    loose = (row_link(stream.source, row) for row in rows)
    return merge(packed, loose, key=lambda link: link.id if isinstance(link.id, int) else 0)


def _block_link(block: Block, unpack: bool, trimmed: Collection[int]) -> ChainLink:
    """Check a block. `trimmed` holds the ids of the blocks of seconds that may have no body."""
    source, extent, is_intact = block.stream.source, block.extent, block.is_sound()
    if is_intact and source == "seconds":
        is_linked = is_sound(source, Row(block.label, block.previous, block.digest))
        is_intact = is_linked and (block.body != TRIMMED or extent.id in trimmed)
    elif is_intact and unpack:
        try:
            contents = block.contents()
            ids, times, *_ = zip(*contents, strict=True)
            is_linked = digest_of(source, block.previous, *contents) == block.digest
            is_intact = is_linked and Extent.of(ids, times) == extent
        except UNREADABLE:
            is_intact = False
    times = _time_or_none(extent.first_time), _time_or_none(extent.last_time)
    return ChainLink(extent.id, block.previous, block.digest, is_intact, *times)


def _digest_at(
    db: sqlite3.Connection, stream: Stream, links: Sequence[ChainLink], last_id: int
) -> bytes | None:
    """Return the chain's head as it was after the row `last_id`, which may since have been packed."""
    around = f"{OF_STREAM} AND source != 'seconds' AND first_id <= {last_id} AND last_id > {last_id}"
    for block in blocks.select(db, around, stream):
        with suppress(*UNREADABLE):
            return digest_of(
                stream.source, block.previous, *(row for row in block.contents() if row[0] <= last_id)
            )
    return next((link.digest for link in reversed(links) if link.is_sound and link.id <= last_id), None)


def _ids_around(
    db: sqlite3.Connection, stream: Stream, after: int, until: int
) -> tuple[int | None, int | None]:
    """Return the ids of the links just before and after the span, with None where the chain ends first."""

    def ids(aggregate: str, condition: str) -> list[int]:
        rows = blocks.select_all(db, stream, f"{aggregate}(id)", condition)
        return [each for (each,) in rows if isinstance(each, int)]

    inside = blocks.overlapping(after, until)
    if stream.source not in blocks.LOOSE or not (firsts := ids("min", inside)):
        return None, None
    first, last = min(firsts), max(firsts + ids("max", inside))
    return max(ids("max", f"+id < {first}"), default=None), min(ids("min", f"+id > {last}"), default=None)


def chain_defects(
    stream: Stream, links: Iterable[ChainLink], start: bytes | None, head: bytes | None
) -> Iterator[Defect]:
    """Yield the defects of one chain.

    The links should lead from the digest `start` to `head`. None stands for an end that is not checked.
    """
    named = Stream(*map(str, stream))
    expected, before, passed = start, ChainLink(0, b"", b"", True), {start}
    for is_intact, run in groupby(links, attrgetter("is_sound")):
        if not is_intact:
            first, *others = run
            # Nothing that an unsound link says is trusted, so it is not blamed on its neighbours.
            expected, before = None, others[-1] if others else first
            names = "–".join(dict.fromkeys(link.name for link in (first, before) if link.name))
            yield Defect("edited", *named, first.first, before.last, names)
            continue
        for link in run:
            if expected not in (None, link.previous):
                if link.previous in passed:
                    yield Defect("added", *named, link.first, link.last, link.name)
                else:
                    yield Defect("missing", *named, *_times_between(before, link), link.name)
            passed.add(link.previous)
            expected, before = link.digest, link
    if None not in (expected, head) and expected != head:
        if head in passed and before.digest:
            yield Defect("added", *named, before.last, before.last, before.name)
        else:
            yield Defect("cut", *named, before.last, None, before.name)


def _times_between(before: ChainLink, after: ChainLink) -> tuple[int | None, int | None]:
    """Return the times between two links, or None for both if they are out of order.

    An import's minutes lie in the chain by when they came, not by their times.
    """
    first, last = before.last, after.first
    return (None, None) if first is not None and last is not None and first > last else (first, last)


def _time_or_none(time: object) -> int | None:
    """Return the value if it is a time, or None if an edit has left something else in its place."""
    return time if isinstance(time, int) else None
