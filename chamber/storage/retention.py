"""Trims old seconds. Minutes, with their extremes, and all other records are kept for good."""

from chamber.config.root import Config
from chamber.storage import feed
from chamber.storage.store import FOREVER, Store

BATCH_ROWS = 5000  # small, so that the recorder never waits long for its turn


def trim_seconds(store: Store, config: Config, now: int) -> int:
    """Returns the number of rows removed."""
    forwarded = feed.cursor(store, "influxdb.seconds") if config.influxdb else FOREVER
    # The newest row stays, or SQLite would hand out its id again, behind the cursor.
    # "+id" makes SQLite search by time.
    query = """DELETE FROM seconds WHERE id IN (
        SELECT id FROM seconds
        WHERE time <= ? AND +id <= ? AND +id < (SELECT max(id) FROM seconds) LIMIT ?)"""
    removed = 0
    while True:
        with store.db:
            count = store.db.execute(
                query, (now - config.keep_seconds_days * 86400, forwarded, BATCH_ROWS)
            ).rowcount
        removed += count
        if count < BATCH_ROWS:
            return removed
