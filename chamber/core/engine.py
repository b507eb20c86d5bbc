"""One chamber's logic: readings in, records out. Live running and lockstep differ only in who calls it."""

from collections.abc import Mapping, Sequence

from chamber.config.chamber import ChamberConfig
from chamber.core.alarms import Alarms
from chamber.core.minutes import OpenMinute
from chamber.core.outlook import Outlook
from chamber.core.readings import Readings
from chamber.core.steering import Steering
from chamber.model.kinds import fitted_moisture
from chamber.records import Forecast, Health, Minute, Record, Request, State, Status
from chamber.series import Series


class Engine:
    def __init__(self, config: ChamberConfig, history: Series, state: State) -> None:
        """`history` holds the recent minutes and `state` what `state()` last gave; both may be empty."""
        self._readings = Readings(
            {name: channel.plausible(name) for name, channel in config.channels.items()}
        )
        self._open_minute = OpenMinute()
        self._forecast: Forecast | None = None
        self.last_minute: int | None = state.get("minute")
        self.target = config.target
        self.channels = self._readings.channels
        self.outlook = Outlook(
            self.channels, config.forecast, history.select(self.channels), state.get("outlook")
        )
        self._skill = self.outlook.skill()
        self.steering = Steering(self.channels, config.control, state.get("steering"))
        devices = {name: channel.device for name, channel in config.channels.items()}
        steered = config.control.written_channels() if config.control else ()
        self.alarms = Alarms(self.channels, config.alarms, state.get("alarms"), devices, steered)

    def reopen_minute(self, seconds: Series) -> list[Minute]:
        """Takes back the stored seconds that no minute held yet when the daemon last stopped."""
        return [
            minute for second in self._readings.replay(seconds) for minute in self._open_minute.add(second)
        ]

    def step(
        self, time: int, raw: Mapping[str, float], link_errors: Mapping[str, str], health: Health | None
    ) -> list[Record]:
        second = self._readings.screen(time, raw)
        records: list[Record] = [second]
        for minute in self._open_minute.add(second):
            records.append(minute)
            self.last_minute = minute.time
            # A minute left open by a long stop is history: nothing may be forecast or set from it now.
            if time - minute.time < 60:
                records += self._act_on(minute, link_errors, health)
        return records

    def handle(self, time: int, request: Request) -> Sequence[Record]:
        if request.action == "resume":
            return self.steering.resume(time, request.by)
        return self.alarms.acknowledge(time, request)

    def stop(self, time: int) -> Sequence[Record]:
        return self.steering.stop(time, self._readings.fresh())

    def status(self, time: int) -> Status:
        return Status(
            time=time,
            readings=self._readings.fresh(),
            forecast=self._forecast,
            skill=self._skill,
            alarms=self.alarms.active,
            stable_since=self.alarms.stable_since,
            ready_at=self.steering.ready_at if self.alarms.stable_since is None else None,
            advice=self.steering.advice,
            control_mode=self.steering.mode,
        )

    def state(self) -> State:
        return {
            "minute": self.last_minute,
            "outlook": self.outlook.state(),
            "steering": self.steering.state(),
            "alarms": self.alarms.state(),
        }

    def _act_on(self, minute: Minute, link_errors: Mapping[str, str], health: Health | None) -> list[Record]:
        balance = fitted_moisture(self.outlook.model)
        # Steering goes first, so that the forecast knows of the move being made now.
        steered = self.steering.step(minute, self._readings.fresh(), self.target, balance)
        foreseen = self.outlook.step(minute, self.steering.plan)
        self._forecast = next((record for record in foreseen if isinstance(record, Forecast)), None)
        self._skill = self.outlook.skill()
        alarms = self.alarms.step(
            minute, self._forecast, self.target, link_errors, health, self.steering.mode
        )
        return [*foreseen, *steered, *alarms]
