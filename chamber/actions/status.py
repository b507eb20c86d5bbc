"""Reading from the store what still needs a person, for the page and for `chamber status`."""

import time

from chamber.actions.alarms import unacknowledged_excursions
from chamber.config.root import Config
from chamber.storage.database import daemon_is_running, held_a_store
from chamber.storage.runs import running
from chamber.storage.store import FILE_NAME, Store
from chamber.storage.trail import last_entry, record_time
from chamber.terms import terms_in_force
from chamber.views.overview import OpenItems, Overview, survey
from chamber.views.run_summary import RunSummary, summarise


def open_items(store: Store, chamber: str, test: RunSummary | None) -> OpenItems:
    return OpenItems(test, last_entry(store, chamber, "control"), unacknowledged_excursions(store, chamber))


def survey_store(config: Config, language: str | None = None) -> Overview:
    """Survey the chambers from outside the daemon, which may not be running."""
    is_running, names = daemon_is_running(config.data_dir), [chamber.name for chamber in config.chambers]
    if not (config.data_dir / FILE_NAME).exists() and not held_a_store(config.data_dir):
        return survey(config, {}, {}, {}, None, int(time.time()), is_running)
    with Store.open(config.data_dir) as store:
        statuses = {name: store.status(name) for name in names}
        items = {}
        for name in names:
            run = running(store, name)
            items[name] = open_items(store, name, summarise(store, config, run, language) if run else None)
        terms = terms_in_force(store, config.chambers)
        return survey(config, statuses, terms, items, store.health(), record_time(store), is_running)
