"""Saves an engine's state, resumes the engine from it, and moves it back when a wrong clock is put right.

The state is saved in two parts. The durable part belongs to the store's format, so a later release must read
it. All the rest is a cache: any field of it that no longer parses starts afresh, and the others are kept.
"""

import json
import logging
from dataclasses import fields, is_dataclass, replace
from functools import cache
from typing import Any, get_args, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError

from chamber.config.chamber import ChamberConfig
from chamber.engine import Engine, State
from chamber.forecast.forecaster import history_minutes
from chamber.minutes import each_minute
from chamber.records import Event
from chamber.runtime.retraining import LEARNT_MODEL_KEY, recent_minutes
from chamber.storage.chain import UNREADABLE
from chamber.storage.models import current_version, set_aside_damaged
from chamber.storage.packing import set_stray_span_aside
from chamber.storage.recorder import SavedState, record_now
from chamber.storage.runs import declared_events
from chamber.storage.store import FOREVER, Store
from chamber.storage.trail import LEAST_STRAY_S
from chamber.times import Time, iso

log = logging.getLogger(__name__)

ENGINE, CACHE = "engine", "cache"  # the names of the two parts in the store
# The fields of `State`, and of its parts, that are durable. To rename one of them, migrate the store.
DURABLE: dict[str, Any] = {
    "minute": True,
    "diagnosis": {"faults"},
    "alarms": {"latches", "run"},
    "control": {"channel", "interlock", "wired_as", "inputs_as"},
}

_CATCH_UP_S = 86400  # enough for an observer that has nothing else to go by
_LAB_CATCH_UP_S = 5 * _CATCH_UP_S  # shared by all chambers, since none is polled meanwhile
_AROUND_ONSET_S = 4 * 3600  # on each side, which shows what was usual before a fault
_MOST_LAG_S = 120  # a time that was derived from a second lies at most this long before it


def saved_parts(state: State) -> list[SavedState]:
    """Return the durable part and the cache, ready for the recorder."""
    durable = _adapter().dump_json((state,), include={0: DURABLE})
    cached = _adapter().dump_json((state,), exclude={0: DURABLE})
    return [SavedState(ENGINE, durable[1:-1].decode()), SavedState(CACHE, cached[1:-1].decode())]


def stored_state(store: Store, chamber: str) -> State:
    tree = _saved_json(store, chamber, ENGINE)
    # Store formats 1 and 2 kept both parts under the first name.
    for name, cached in (_saved_json(store, chamber, CACHE) if tree else {}).items():
        if name not in DURABLE:
            tree[name] = cached
        elif isinstance(tree.get(name), dict) and isinstance(cached, dict):
            tree[name] = cached | tree[name]
    return _parse_state(tree)


def resume(store: Store, chamber: ChamberConfig, chamber_count: int) -> Engine:
    """Make the chamber's engine. Neither new settings nor an import ends a fault that was standing."""
    history = recent_minutes(store, chamber, history_minutes(chamber.channels, chamber.forecast))
    engine = Engine(chamber, history.means(), stored_state(store, chamber.name))
    _, last = store.span(chamber.name) or (None, None)
    if last is not None and last > engine.observer.time:
        _catch_up(store, chamber.name, engine, last - min(_CATCH_UP_S, _LAB_CATCH_UP_S // chamber_count))
    return engine


def _catch_up(store: Store, chamber: str, engine: Engine, after: int) -> None:
    """Replay the unseen minutes after that time, and those around the beginning of an older fault."""
    onset = min((fault.since for fault in engine.diagnosis.faults.values()), default=FOREVER)
    first = max(engine.observer.time, min(onset - _AROUND_ONSET_S, after))
    engine.terms = replace(engine.terms, events=tuple(declared_events(store, chamber, first, FOREVER)))
    older = store.minutes(chamber, max(first, onset - _AROUND_ONSET_S), min(onset + _AROUND_ONSET_S, after))
    engine.catch_up(each_minute(older) + each_minute(store.minutes(chamber, max(first, after))))


def return_to_true_time(store: Store, now: int) -> Event | None:
    """Move the engines' states back to `now`, or return None unless the record shows that `now` is true.

    The chambers went on as usual, so alarms, acknowledgements, faults and control do too, under the true
    times. What was learnt under the wrong clock is thrown away.
    """
    if (store.last_second() or 0) - now < LEAST_STRAY_S:
        return None
    with store.writing():
        if (stray := set_stray_span_aside(store, now)) is None:
            return None
        first, step = max(stray.first - _MOST_LAG_S, now + 1), -((now - stray.last) // 60) * 60
        for chamber in store.chambers_with_state(ENGINE):
            state = _parse_state(_durable_part(_saved_json(store, chamber, ENGINE)))
            record_now(store, chamber, saved_parts(_moved_back(state, first, step)))
            store.drop_state(chamber, LEARNT_MODEL_KEY)
            while (model := current_version(store, chamber)) and model.trained > now:
                set_aside_damaged(store, chamber)
    figures = {"first": iso(stray.first), "last": iso(stray.last)}
    return Event(now, "clock", reason="returned", figures={"seconds": stray.last - now, **figures})


def _moved_back(value: Any, first: int, step: int) -> Any:
    """Return a copy in which each `Time` field that holds `first` or later is `step` seconds earlier."""
    if isinstance(value, dict):
        return {key: _moved_back(each, first, step) for key, each in value.items()}
    if isinstance(value, list):
        return [_moved_back(each, first, step) for each in value]
    if not is_dataclass(value) or isinstance(value, type):
        return value
    hints, moved = get_type_hints(type(value), include_extras=True), {}
    for name in (each.name for each in fields(value) if each.init):
        own, is_time = getattr(value, name), Time in (hints[name], *get_args(hints[name]))
        is_stray = is_time and isinstance(own, int) and own >= first
        moved[name] = own - step if is_stray else _moved_back(own, first, step)
    return replace(value, **moved)


def _saved_json(store: Store, chamber: str, name: str) -> dict[str, Any]:
    return store.state(dict[str, Any], chamber, name) or {}


@cache
def _adapter() -> TypeAdapter[tuple[State]]:
    # A data class takes these settings only within a tuple.
    return TypeAdapter(tuple[State], config=ConfigDict(ser_json_inf_nan="constants", extra="forbid"))


def _is_durable(path: tuple[int | str, ...]) -> bool:
    fields = DURABLE.get(str(path[0]), ())
    return fields is True or (len(path) > 1 and path[1] in fields)


def _durable_part(tree: dict[str, Any]) -> dict[str, Any]:
    return {
        name: {key: each for key, each in part.items() if key in DURABLE[name]}
        if isinstance(part, dict)
        else part
        for name, part in tree.items()
        if name in DURABLE
    }


def _parse_state(tree: dict[str, Any]) -> State:
    """Parse a saved state. Drop a whole bad field of the cache, but only the bad item of the durable part."""
    while True:
        try:
            return _adapter().validate_json(json.dumps([tree]))[0]
        except ValidationError as error:
            _, *place = error.errors()[0]["loc"]
            path = tuple(place)
        except UNREADABLE:  # a class has raised on its own, which does not tell which field is at fault
            durable = _durable_part(tree)
            return State() if durable == tree else _parse_state(durable)
        log.debug("The saved state's %s starts afresh.", path)
        _remove(tree, path if _is_durable(path) else path[: 2 if path[0] in DURABLE else 1])


def _remove(tree: Any, path: tuple[int | str, ...]) -> None:
    """Remove the deepest item on the path that exists. So an item that lacks a required field goes whole."""
    parent, key = tree, path[0]
    for step in path[1:]:
        child = parent[key]
        keys = range(len(child)) if isinstance(child, list) else child if isinstance(child, dict) else ()
        if step not in keys:
            break
        parent, key = child, step
    del parent[key]
