"""Learning from the first part of a log, then forecasting the rest minute by minute as the daemon would."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from chamber.channels import RH
from chamber.config.forecast import ForecastConfig
from chamber.forecast.forecaster import Forecaster
from chamber.forecast.model import Model
from chamber.forecast.rows import SplitLog
from chamber.forecast.training import MAX_TRAINING_ROWS, Candidate, TooLittleData, history_needed
from chamber.minutes import each_minute
from chamber.physics.observer import Observer
from chamber.physics.priors import ChamberSize
from chamber.records import Event, Forecast
from forecasting.backtest import Backtest, Estimate, walk_forward
from forecasting.errors import InputError
from forecasting.optimisers.search import SearchResult

_WARM_ROWS = 450  # before the model arrives, what stands in for it calibrates its intervals
PAPER_SEARCHES = ("ipso", "pso", "ga")


@dataclass(frozen=True)
class ModelBacktest:
    name: str
    backtest: Backtest
    events: list[Event]  # falling back, and returning
    settings: dict[str, float]
    search: SearchResult | None


def backtest(rows: SplitLog, model: str = "default", search: str = "ipso", seed: int = 0) -> ModelBacktest:
    settings = {"horizon_minutes": rows.horizon, "search": search, "model": model.replace("bilstm", "paper")}
    config, observer = (
        ForecastConfig.model_validate(settings),
        Observer.of(rows.minutes.channels, ChamberSize()),
    )
    if model in ("physics", "no-change"):
        first = max(rows.first - MAX_TRAINING_ROWS["default"], 0) if model == "physics" else rows.first
        for minute in each_minute(rows.minutes.rows(slice(first, max(rows.first - _WARM_ROWS, first)))):
            observer.update(minute)
        return ModelBacktest(model, *_replay(rows, config, observer, None), {}, None)
    try:
        learnt = rows.minutes.rows(slice(max(rows.first - MAX_TRAINING_ROWS[config.model], 0), rows.first))
        candidate = Candidate(learnt, observer, config, seed)
    except TooLittleData:
        needed = "about {minutes} minutes with RH, in {rows} rows or more".format(
            **history_needed(rows.horizon)
        )
        raise InputError(
            f"the first 60% of the log is too little to learn from: it takes {needed}. "
            "Give a longer log, or use --model no-change."
        ) from None
    trained = _network(candidate, seed) if model == "bilstm" else candidate.fit().finish()
    return ModelBacktest(
        model, *_replay(rows, config, observer, trained), candidate.settings, candidate.search
    )


def compare(rows: SplitLog, search: str, seed: int) -> Iterator[ModelBacktest]:
    """Backtest the default model, the same without its search, the physics alone, and the paper's table."""
    yield backtest(rows, "default", search, seed)
    yield replace(backtest(rows, "default", "none"), name="default, untuned")
    yield backtest(rows, "physics")
    for name in PAPER_SEARCHES:
        yield replace(backtest(rows, "paper", name, seed), name=f"paper ({name.upper()}-SVR)")


def _network(candidate: Candidate, seed: int) -> Model:
    from chamber.forecast.network import train_network

    model = train_network(candidate.earlier, candidate.physics.horizon, seed)
    paths = model.forecast(candidate.history, candidate.physics.at(candidate.times))
    model.provenance = replace(
        model.provenance, rh_errors=candidate.changes[:, 0] - paths.rh[:, -1], scales=paths.scale
    )
    return model


def _replay(
    rows: SplitLog, config: ForecastConfig, observer: Observer, model: Model | None
) -> tuple[Backtest, list[Event]]:
    series, warm_from = rows.minutes.means(), max(rows.first - _WARM_ROWS, 0)
    history = rows.minutes.rows(slice(warm_from)).means()
    # Only the default has the daemon's safety net; the rivals are scored as they are.
    forecaster = Forecaster(series.channels, config, history, may_fall_back=config.model == "default")
    events: list[Event] = []

    def forecast(row: int, rh: float) -> Estimate | None:
        if row == rows.first and model:
            forecaster.adopt(model, 1)
        (minute,) = each_minute(rows.minutes.rows(slice(row, row + 1)))
        if config.model in ("default", "physics") and minute.time > observer.time:
            observer.update(minute)
        for record in forecaster.step(minute, observer):
            if isinstance(record, Event) and row > rows.first:
                events.append(record)
            elif isinstance(record, Forecast):
                bounds = (
                    math.nan if bound is None else bound for bound in (record.rh.lower, record.rh.upper)
                )
                return Estimate(record.rh.predicted, *bounds)
        return None

    outcome = walk_forward(
        forecast, series.column(RH), 60 * rows.horizon, rows.first, warm_from=warm_from, times=series.times
    )
    return outcome, events
