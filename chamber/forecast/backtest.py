"""Learning from the first part of a log, then forecasting the rest minute by minute as the daemon would."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from chamber.channels import DOOR, RH
from chamber.config.chamber import ForecastConfig
from chamber.forecast.forecaster import Forecaster
from chamber.forecast.history import rows_of, working_channels
from chamber.forecast.model import Model
from chamber.forecast.rows import SplitLog
from chamber.forecast.training import KINDS, MAX_TRAINING_ROWS, Candidate, TooLittleData, history_needed
from chamber.minutes import each_minute
from chamber.physics.observer import Observer
from chamber.physics.priors import ChamberSize
from chamber.records import Event, Forecast
from forecasting.backtest import Backtest, answers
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
    config = ForecastConfig.model_validate(settings)
    # That a channel will have readings later is a fact about the future.
    past = rows.learnt
    channels = (*working_channels(past, past.times), DOOR)
    rows = replace(rows, minutes=rows.minutes.select(channels))
    observer = Observer.of(channels, ChamberSize())
    if config.model not in KINDS:
        return ModelBacktest(model, *_replay(rows, config, observer, None), {}, None)
    try:
        learnt = rows.minutes.rows(slice(max(rows.first - MAX_TRAINING_ROWS[config.model], 0), rows.first))
        candidate = Candidate(learnt, observer, config, seed)
    except TooLittleData:
        needed = history_needed(rows.horizon)
        raise InputError(
            f"the first 60% of the log is too little to learn from: it takes about {needed['minutes']} "
            f"minutes with RH, in {needed['rows']} rows or more. Give a longer log, or use --model no-change."
        ) from None
    trained = _network(candidate, seed) if model == "bilstm" else candidate.fit()
    replayed = _replay(rows, config, observer, trained)
    return ModelBacktest(model, *replayed, candidate.settings, candidate.search)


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
    model.provenance = candidate.try_out(model)
    return model


def _replay(
    rows: SplitLog, config: ForecastConfig, observer: Observer, model: Model | None
) -> tuple[Backtest, list[Event]]:
    series, warm_from = rows.minutes.means(), max(rows.first - _WARM_ROWS, 0)
    # Only the default has the daemon's safety net; the rivals are scored as they are.
    forecaster = Forecaster(
        series.channels, config, rows_of(series, slice(warm_from)), may_fall_back=config.model == "default"
    )
    start = max(rows.first - MAX_TRAINING_ROWS["default"], 0) if config.model == "physics" else warm_from
    issued, events = {}, []
    for row, minute in enumerate(each_minute(rows.minutes.rows(slice(start, None))), start):
        if row == rows.first and model:
            forecaster.adopt(model, 1)
        if config.model in ("default", "physics") and minute.time > observer.time:
            observer.update(minute)
        for record in forecaster.step(minute, observer) if row >= warm_from else ():
            if isinstance(record, Event) and row > rows.first:
                events.append(record)
            elif isinstance(record, Forecast) and row >= rows.first:
                issued[row] = record.rh.predicted, record.rh.lower, record.rh.upper
    rh, scored = series.column(RH), np.array(list(issued), dtype=np.int64)
    predicted, lower, upper = np.array(list(issued.values()), dtype=float).T
    actual = answers(rh, 60 * rows.horizon, series.times)[scored]
    return Backtest(scored, predicted, lower, upper, rh[scored], actual), events
