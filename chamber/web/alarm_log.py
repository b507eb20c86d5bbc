"""Each alarm from its raising to its end, with who acknowledged it and who was told."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from chamber.outputs.deliveries import deliveries
from chamber.records import Alarm, Delivery
from chamber.storage.store import Store


@dataclass
class Episode:
    raised: int
    alarm: Alarm  # as it last stood before it cleared
    acknowledgements: list[Alarm] = field(default_factory=list)
    cleared: Alarm | None = None
    deliveries: Sequence[Delivery] = ()
    keys: set[tuple[str, str, int]] = field(default_factory=set)  # of its messages

    @property
    def state(self) -> str:
        return "cleared" if self.cleared else self.alarm.state


def read_episodes(store: Store, chamber: str, present: Sequence[Alarm]) -> list[Episode]:
    """Return the episodes in their order. An alarm that stands has its `present` figures."""
    episodes: list[Episode] = []
    standing: dict[tuple[str, str], Episode] = {}
    for alarm in store.records(Alarm, chamber):
        key = alarm.kind, alarm.subject
        if key not in standing:
            standing[key] = Episode(alarm.time, alarm)
            episodes.append(standing[key])
        episode = standing[key]
        episode.keys.add((*key, alarm.since))
        if alarm.state == "cleared":
            standing.pop(key).cleared = alarm
        else:
            episode.alarm = alarm
        if alarm.state == "acknowledged":
            episode.acknowledgements.append(alarm)
    for alarm in present:
        if (alarm.kind, alarm.subject) in standing:
            standing[alarm.kind, alarm.subject].alarm = alarm
    return episodes


def add_deliveries(store: Store, chamber: str, episodes: Sequence[Episode]) -> None:
    sent = deliveries(store, chamber, min(each.raised for each in episodes) - 1) if episodes else {}
    for episode in episodes:
        episode.deliveries = [each for key in sorted(episode.keys) for each in sent.get(key, ())]
