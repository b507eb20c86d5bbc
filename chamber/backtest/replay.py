"""Learning from the first part of a log, then forecasting the rest minute by minute as the daemon would."""

import math
from dataclasses import dataclass

from chamber.backtest.rows import Rows
from chamber.channels import RH
from chamber.config.forecast import ForecastConfig
from chamber.core.outlook import Outlook
from chamber.model.forecaster import Model
from chamber.model.history import rows_of
from chamber.model.training import Candidate, TooLittleData, history_needed
from chamber.records import Event, Forecast, Minute
from forecasting.backtest import Backtest, Estimate, walk_forward
from forecasting.errors import InputError
from forecasting.tuning import Tuning

_WARM_ROWS = 450  # before the model arrives, no change is issued and calibrates its intervals


@dataclass(frozen=True)
class Result:
    name: str
    backtest: Backtest
    events: list[Event]  # falling back, and returning
    tuning: Tuning | None


def backtest(
    rows: Rows, model: str = "default", search: str = "ipso", seed: int = 0, tuning: Tuning | None = None
) -> Result:
    settings = {
        "horizon_minutes": rows.horizon,
        "search": search,
        "model": "default" if model == "bilstm" else model,
    }
    config = ForecastConfig.model_validate(settings)
    trained: Model | None = None
    try:
        if model == "bilstm":
            from chamber.model.sequence import train_sequence_model

            trained = train_sequence_model(rows.learnt, rows.horizon, seed)
        elif model != "no-change":
            candidate = Candidate(rows.learnt, config, seed, tuning=tuning)
            trained, tuning = candidate.finish(), candidate.tuning
    except TooLittleData:
        raise InputError(
            "the first 60% of the log is too little to learn from: it takes "
            f"{history_needed(rows.horizon)}. Give a longer log, or use --model no-change."
        ) from None
    # Only the default has the daemon's safety net; the rivals are scored as they are.
    return Result(model, *_replay(rows, config, trained, may_fall_back=model == "default"), tuning)


def _replay(
    rows: Rows, config: ForecastConfig, model: Model | None, may_fall_back: bool
) -> tuple[Backtest, list[Event]]:
    minutes, series = rows.minutes, rows.minutes.means()
    warm_from = max(rows.first - _WARM_ROWS, 0)
    outlook = Outlook(series.channels, config, rows_of(series, slice(warm_from)), may_fall_back=may_fall_back)
    events: list[Event] = []

    def forecast(row: int, rh: float) -> Estimate | None:
        if row == rows.first and model:
            outlook.adopt(model, 1)
        statistics = minutes.mean[row], minutes.low[row], minutes.high[row], minutes.count[row]
        for record in outlook.step(Minute(int(minutes.times[row]), minutes.channels, *statistics)):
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
