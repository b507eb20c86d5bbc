"""Keeps the present state of every chamber in memory, so that it can be shown even if the disk is full."""

from collections.abc import Callable
from dataclasses import dataclass, field

from chamber.conformity.events import PlannedEvent
from chamber.conformity.limits import Terms
from chamber.records import Health, Status


@dataclass
class Board:
    """The board needs no lock, since the poll loop replaces whole values and other threads only read."""

    now: Callable[[], int]
    statuses: dict[str, Status] = field(default_factory=dict)
    health: Health | None = None
    terms: dict[str, Terms] = field(default_factory=dict)
    openings: dict[str, tuple[PlannedEvent, ...]] = field(default_factory=dict)  # recent ones of the door
    is_simulated: bool = False
